"""Where climbs end, and how a list of starts becomes a list of ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from grbmix.inference.maximum.batch import KIND, LOGLIK, OUTCOME, SEED, STEPS, run_batch
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, SAME_MAXIMUM
from grbmix.inference.maximum.starts import VACANT
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Space
from grbmix.models.parameters import ETA, FACTOR, WEIGHT
from grbmix.models.spec import Family, Model

_KEPT = 4
_BUDGET = 4e7
"""The work that one model's starts may take, in rows × components of a normal pass."""
_BRIEF = 50_000
"""One batch on fewer values than this is over too soon to hand to a thread."""
_NO_TAILS = 1e-6
"""A smaller η is ν = ∞."""

type Start = tuple[int, np.ndarray | None]
"""A kind of start, and the parent that it changes."""


@dataclass(frozen=True)
class Peak:
    """The end of one climb, on standardised rows."""

    theta: np.ndarray
    """It has fewer components than its model where more of them found nothing better."""
    trace: np.ndarray
    converged: bool

    @property
    def loglik(self) -> float:
        return float(self.trace[-1])


@dataclass(frozen=True)
class Solution:
    """What a number of starts found for one model."""

    peaks: list[Peak]
    """The best few distinct proper maxima, best first. Empty if every start collapsed."""
    records: np.ndarray
    """One row a start, with the columns of `em.batch`."""

    def hits(self, loglik: float) -> int:
        """How many starts reached `loglik`."""
        near = np.abs(self.records[:, LOGLIK] - loglik) <= SAME_MAXIMUM
        return int(np.count_nonzero(near & (self.records[:, OUTCOME] != COLLAPSED)))


def best_distinct(peaks: list[Peak]) -> list[Peak]:
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda peak: -peak.loglik):
        if not kept or kept[-1].loglik - peak.loglik > 5 * SAME_MAXIMUM:
            kept.append(peak)
    return kept[:_KEPT]


def top(peaks: list[Peak]) -> float:
    return max((peak.loglik for peak in peaks), default=-np.inf)


def with_floor(own: list[Peak], inherited: list[list[Peak]]) -> list[Peak]:
    """Put the best simpler fit first, unless the model's own is truly better."""
    floor = best_distinct([peaks[0] for peaks in inherited if peaks])[:1]
    if top(own) > top(floor) + SAME_MAXIMUM / 10:
        return own
    return floor + [peak for peak in own if peak.loglik < top(floor) - SAME_MAXIMUM]


def models_below(model: Model) -> list[Model]:
    """The models one step simpler."""
    k, family = model.components, model.family
    simpler = {Family.of(False, family.heavy), Family.of(family.skewed, False)} - {family}
    nested = [Model(k, other) for other in Family if other in simpler]
    return [*nested, Model(k - 1, family)] if k > 1 else nested


def affordable(problem: Problem, model: Model) -> int:
    """How many starts `_BUDGET` pays for."""
    (n, d), family = problem.values.shape, model.family
    cost = n * model.components * (1 + d * d / 8) * (1 + family.skewed) * (1 + family.heavy)
    cost *= 1 if problem.errors is None else 8 if family.heavy else 3
    return int(_BUDGET / cost)


def generator(seed: Sequence[int], model: Model) -> np.random.Generator:
    """Each model has its own, so that its result does not depend on which others are fitted."""
    return np.random.default_rng([*seed, model.components, *model.family.value])


def space_of(problem: Problem, model: Model, settings: Settings) -> Space:
    return Space(model.family.skewed, model.family.heavy, float(settings.max_shape), problem.blur)


@dataclass(frozen=True)
class Climber:
    """Runs starts on one set of rows."""

    problem: Problem
    settings: Settings
    threads: Threads
    engine: Callable[..., None] = run_batch
    batch: int = 6
    """Starts are shared among threads so many at a time, so the threads' number changes nothing."""

    def run(
        self, model: Model, starts: list[Start], target: float, rng: np.random.Generator
    ) -> Solution:
        problem = self.problem
        settings = self.settings
        d = self.problem.values.shape[1]
        thetas = np.zeros((len(starts), model.components, FACTOR + d, d))
        thetas[:, :, WEIGHT, 0] = VACANT
        records = np.zeros((len(starts), 5))
        records[:, SEED] = rng.integers(2**32, size=len(starts))
        for i, (kind, parent) in enumerate(starts):
            records[i, KIND] = kind
            if parent is not None:
                thetas[i, : len(parent)] = parent
        traces = np.empty((len(starts), settings.max_iterations + 1))
        shared = problem.points, problem.ties, space_of(problem, model, settings)
        limits = float(settings.min_members), target

        def run_from(first: int) -> None:
            part = slice(first, first + self.batch)
            self.engine(
                *shared, *limits, thetas[part], records[part], traces[part], self.threads.stop
            )

        brief = len(starts) <= self.batch and problem.values.size < _BRIEF
        list((map if brief else self.threads.map)(run_from, range(0, len(starts), self.batch)))
        thetas[:, 0, ETA, 0] *= thetas[:, 0, ETA, 0] > _NO_TAILS
        peaks = [
            Peak(thetas[i], traces[i, : int(steps) + 1].copy(), outcome == CONVERGED)
            for i, (outcome, steps) in enumerate(records[:, [OUTCOME, STEPS]].tolist())
            if outcome != COLLAPSED
        ]
        return Solution(best_distinct(peaks), records)
