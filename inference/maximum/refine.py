"""Where a pass is costly (many rows, or the quadrature for errors), the search runs on a cheaper
stand-in. Its best maxima are then climbed on the real likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grbmix.inference.maximum.batch import LOGLIK
from grbmix.inference.maximum.crowds import overlooked
from grbmix.inference.maximum.effort import Effort
from grbmix.inference.maximum.peaks import (
    Climber,
    Peak,
    Solution,
    Start,
    generator,
    top,
    with_floor,
)
from grbmix.inference.maximum.shortcut import cheapest_merger
from grbmix.inference.maximum.starts import GIVEN, RESHAPE
from grbmix.inference.problem import Problem
from grbmix.models.spec import Model

_CLOSE = 10.0
"""A model's maxima that are this close to its best on the stand-in are all climbed."""
_OUT_OF_REACH = 100.0
"""A simpler model that is this far behind on the stand-in need not be climbed."""
_GUIDE_SAVES = 15
"""About how many steps a subsample's curvature saves a climb."""


def _given(peaks: list[Peak], components: int) -> list[Start]:
    return [(GIVEN, peak.theta) for peak in peaks if len(peak.theta) == components]


def stand_in(
    problem: Problem, models: Sequence[Model], effort: Effort, seed: Sequence[int]
) -> Problem:
    """The problem itself, if it is cheap enough."""
    if len(problem) > 2 * effort.screen_rows:
        rng, observed = np.random.default_rng(seed), problem.observed
        if observed.weights is None:
            problem = problem.subset(rng.choice(len(problem), effort.screen_rows, replace=False))
        else:
            counts = rng.multinomial(effort.screen_rows, observed.weights / observed.total)
            problem = problem.subset(counts > 0, counts[counts > 0].astype(float))
    heavy = any(model.family.heavy for model in models)
    return replace(problem, rough=True) if problem.has_rough_form(heavy) else problem


@dataclass(frozen=True)
class Refiner:
    """Climbs each model that is asked for, and the simpler ones that could match it, once."""

    climber: Climber
    stand_in: Problem
    screened: dict[Model, Solution]
    ladder: dict[Model, list[Model]]
    seed: Sequence[int]
    solved: dict[Model, Solution] = field(default_factory=dict)

    @property
    def _is_subsample(self) -> bool:
        return len(self.stand_in) < len(self.climber.problem)

    def solve(self, model: Model) -> Solution:
        """Starts on a subsample are not recorded, since they say little of the other rows."""
        if model not in self.solved:
            screened = self.screened[model]
            best, below = top(screened.peaks), [m for m in self.ladder[model] if m in self.screened]
            rivals = [m for m in below if top(self.screened[m].peaks) > best - _OUT_OF_REACH]
            found = self._climb(model, rivals)
            found = found if found.peaks else self._climb(model, below)
            if not self._is_subsample:  # Shift their values, so that the best is the real one.
                records = screened.records.copy()
                records[:, LOGLIK] += (
                    top(found.peaks) - best if found.peaks and screened.peaks else np.nan
                )
                found = replace(found, records=records)
            self.solved[model] = found
        return self.solved[model]

    def _climb(self, model: Model, rivals: list[Model]) -> Solution:
        climber, k = self.climber, model.components
        rng = generator([*self.seed, 1], model)
        inherited = [self.solve(other).peaks for other in rivals]
        own = self.screened[model].peaks
        floor = with_floor([], inherited)
        close = _given([peak for peak in own[:3] if peak.loglik > top(own) - _CLOSE], k)
        price = model.parameters(self.stand_in.columns) * self.stand_in.cost(model)
        pays = self._is_subsample and price < _GUIDE_SAVES * climber.problem.cost(model)
        guide = self.stand_in if pays else None
        first = climber.run(model, close[:2], top(floor), rng, guide)
        first += climber.run(model, close[2:], top(floor + first.peaks), rng, guide)
        starts, target = _given(floor, k), top(floor + first.peaks)
        if self._is_subsample and k > 1:
            smaller, problem = replace(model, components=k - 1), climber.problem
            rare = 8 * len(problem) // len(self.stand_in)  # So few can have escaped the subsample.
            if smaller in self.screened:
                parents = [
                    p.theta for p in self.solved.get(smaller, self.screened[smaller]).peaks[:1]
                ]
            else:  # It took the shortcut.
                parents = [cheapest_merger(peak.theta)[2] for peak in first.peaks[:1]]
            for theta in parents:
                if len(theta) == k - 1:
                    starts += [(GIVEN, t) for t in overlooked(problem, theta, target, rare)]
            if model.family.skewed and first.peaks and climber.settings.starts is None:
                # Maxima that differ only in a shape can be one maximum in the subsample.
                effort = Effort(climber.settings)
                spare = min(effort.round // 2, effort.affordable(problem, model) // 8)
                starts += [(RESHAPE, first.peaks[0].theta)] * spare
        rest = climber.run(model, starts, target, rng)
        found = first + rest
        return replace(found, peaks=with_floor(found.peaks, inherited))
