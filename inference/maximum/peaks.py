"""Where climbs end, and how a list of starts becomes a list of ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from grbmix.inference.maximum.batch import FAULT, KIND, LOGLIK, OUTCOME, SEED, STEPS, run_batch
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, SAME_MAXIMUM
from grbmix.inference.maximum.curvature import guided
from grbmix.inference.maximum.shards import sharded
from grbmix.inference.maximum.starts import VACANT
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Space
from grbmix.models.parameters import ETA, WEIGHT
from grbmix.models.spec import Model

_KEPT = 4
_BRIEF = 20_000
"""Starts whose passes together cost less than this are over too soon to hand to threads."""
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
    """One row a start, with the columns of `batch`."""

    def __add__(self, more: "Solution") -> "Solution":
        peaks = best_distinct(self.peaks + more.peaks)
        return Solution(peaks, np.concatenate([self.records, more.records]))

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


@cache
def ladder(models: tuple[Model, ...]) -> dict[Model, list[Model]]:
    """These models and their submodels, simplest first, each with those one step simpler."""

    def simplicity(model: Model) -> tuple:
        return model.components, model.family.value, model.parameters(2), str(model)

    order = sorted({each for model in models for each in model.submodels()}, key=simplicity)
    within: dict[Model, list[Model]] = {}
    steps = {}
    for model in order:
        within[model] = [other for other in within if model.contains(other)]
        indirect = {each for other in within[model] for each in within[other]}
        steps[model] = [other for other in reversed(within[model]) if other not in indirect]
    return steps


def generator(seed: Sequence[int], model: Model) -> np.random.Generator:
    """Each model has its own, so that its result does not depend on which others are fitted."""
    return np.random.default_rng([*seed, model.components, *model.family.value])


class Batch(NamedTuple):
    """Some starts of one model; see `run_batch`."""

    problem: Problem
    settings: Settings
    model: Model
    space: Space
    target: float
    thetas: np.ndarray
    records: np.ndarray
    traces: np.ndarray
    threads: Threads


type Engine = Callable[[Batch], None]


def climb_by_em(batch: Batch) -> None:
    problem, least = batch.problem, float(batch.settings.min_members)
    arrays = batch.thetas, batch.records, batch.traces, batch.threads.stop
    shape, cost = batch.space.slots.shape, problem.cost(batch.model)
    with sharded(problem.points, shape, cost, batch.threads) as points:
        run_batch(points, problem.census, batch.space, least, batch.target, *arrays)


@dataclass(frozen=True)
class Climber:
    """Runs starts on one set of rows."""

    problem: Problem
    settings: Settings
    threads: Threads
    engine: Engine = climb_by_em
    batch: int = 3
    """Starts are shared among threads so many at a time, so the threads' number changes nothing."""

    def run(
        self,
        model: Model,
        starts: list[Start],
        target: float,
        rng: np.random.Generator,
        stand_in: Problem | None = None,
    ) -> Solution:
        """If the starts are maxima of a `stand_in`, its curvature there guides their climbs."""
        problem, settings = self.problem, self.settings
        space = problem.space(model, settings)
        thetas = np.zeros((len(starts), *space.slots.shape))
        thetas[:, :, WEIGHT, 0] = VACANT
        records = np.zeros((len(starts), FAULT + 1))
        records[:, SEED] = rng.integers(2**32, size=len(starts))
        for i, (kind, parent) in enumerate(starts):
            records[i, KIND] = kind
            if parent is not None:
                thetas[i, : len(parent)] = parent
        traces = np.empty((len(starts), settings.max_iterations + 1))

        def run_from(first: int) -> None:
            part = slice(first, first + self.batch)
            arrays = thetas[part], records[part], traces[part], self.threads
            own = guided(space, stand_in, thetas[first], problem) if stand_in else space
            self.engine(Batch(problem, settings, model, own, target, *arrays))

        cost = problem.cost(model)
        brief = cost * len(starts) < _BRIEF or (len(starts) <= self.batch and cost < 10 * _BRIEF)
        list((map if brief else self.threads.map)(run_from, range(0, len(starts), self.batch)))
        thetas[:, :, ETA, 0] *= thetas[:, :, ETA, 0].max(axis=1, keepdims=True) > _NO_TAILS
        peaks = [
            Peak(thetas[i], traces[i, : int(steps) + 1].copy(), outcome == CONVERGED)
            for i, (outcome, steps) in enumerate(records[:, [OUTCOME, STEPS]].tolist())
            if outcome != COLLAPSED
        ]
        return Solution(best_distinct(peaks), records)
