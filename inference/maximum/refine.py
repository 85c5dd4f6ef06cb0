"""Where a pass is costly (many rows, or the quadrature for errors), the search runs on a cheaper
stand-in. Its best maxima are then climbed on the real likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grbmix.inference.maximum.batch import LOGLIK
from grbmix.inference.maximum.peaks import (
    Climber,
    Peak,
    Solution,
    Start,
    affordable,
    best_distinct,
    generator,
    models_below,
    top,
    with_floor,
)
from grbmix.inference.maximum.starts import GIVEN, RESHAPE
from grbmix.inference.problem import Problem
from grbmix.models.kernel.likelihood import each_row
from grbmix.models.parameters import CENTRE, ETA, SHAPE, WEIGHT
from grbmix.models.spec import Model

SCREEN_ROWS = 8192
_CLOSE = 10.0
"""A model's maxima that are this close to its best on the stand-in are all climbed."""
_OUT_OF_REACH = 100.0
"""A simpler model that is this far behind on the stand-in need not be climbed."""


def _is_large(problem: Problem) -> bool:
    return len(problem.values) > 2 * SCREEN_ROWS


def stand_in(problem: Problem, seed: Sequence[int]) -> Problem:
    """The problem itself, if it is cheap enough."""
    if _is_large(problem):
        rng = np.random.default_rng(seed)
        problem = problem.subset(rng.choice(len(problem.values), SCREEN_ROWS, replace=False))
    if problem.errors is not None:
        problem = replace(problem, points=problem.points._replace(rough=True))
    return problem


def _rare_cluster_start(problem: Problem, theta: np.ndarray, target: float) -> list[Start]:
    """One more component on the worst-fitted row, for a cluster too rare to have been screened.

    There is none if fitting such a cluster's rows as well as the best would not reach `target`.
    """
    n = len(problem.values)
    densities = each_row(problem.points, theta)[0]
    rare = 8 * n // SCREEN_ROWS
    if rare * densities.max() + np.partition(densities, rare)[rare:].sum() < target:
        return []
    extra = theta[theta[:, WEIGHT, 0].argmax()].copy()
    extra[CENTRE] = problem.values[densities.argmin()]
    extra[WEIGHT, 0], extra[ETA], extra[SHAPE] = np.log(10 / n), 0, 0
    return [(GIVEN, np.concatenate([theta, extra[None]]))]


@dataclass(frozen=True)
class Refiner:
    """Climbs each model that is asked for, and the simpler ones that could match it, once."""

    climber: Climber
    screened: dict[Model, Solution]
    seed: Sequence[int]
    solved: dict[Model, Solution] = field(default_factory=dict)

    def solve(self, model: Model) -> Solution:
        if model not in self.solved:
            screened = self.screened[model]
            best, below = top(screened.peaks), models_below(model)
            rivals = [m for m in below if top(self.screened[m].peaks) > best - _OUT_OF_REACH]
            peaks = self._climb(model, rivals) or self._climb(model, below)
            # Shift the stand-in's values so that its best stands at the real one: hits still count.
            records = screened.records.copy()
            records[:, LOGLIK] += top(peaks) - best if peaks and screened.peaks else np.nan
            self.solved[model] = Solution(peaks, records)
        return self.solved[model]

    def _climb(self, model: Model, rivals: list[Model]) -> list[Peak]:
        climber = self.climber
        k = model.components
        rng = generator([*self.seed, 1], model)
        inherited = [self.solve(other).peaks for other in rivals]
        own = self.screened[model].peaks
        floor = with_floor([], inherited)
        close = [peak for peak in own[:3] if peak.loglik > top(own) - _CLOSE] + floor
        starts: list[Start] = [(GIVEN, peak.theta) for peak in close if len(peak.theta) == k]
        first = climber.run(model, starts[:2], top(floor), rng)
        starts, target = starts[2:], top(floor + first.peaks)
        if _is_large(climber.problem) and k > 1:
            smaller = Model(k - 1, model.family)
            for peak in (self.solved if smaller in rivals else self.screened)[smaller].peaks[:1]:
                if len(peak.theta) == k - 1:
                    starts += _rare_cluster_start(climber.problem, peak.theta, target)
            if model.family.skewed and first.peaks and climber.settings.starts is None:
                # Maxima that differ only in a shape can be one maximum in the subsample.
                spare = min(12, affordable(climber.problem, model) // 8)
                starts += [(RESHAPE, first.peaks[0].theta)] * spare
        rest = climber.run(model, starts, target, rng)
        return with_floor(best_distinct(first.peaks + rest.peaks), inherited)
