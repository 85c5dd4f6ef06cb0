"""A posterior's separate modes, weighed by bridge sampling rather than by where chains sit."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from grbmix.inference.bayes.bridge import bridge
from grbmix.inference.bayes.proposal import Patch, Proposal, one_patch, side_by_side
from grbmix.inference.bayes.target import Target
from grbmix.inference.bayes.tempering import temper
from grbmix.inference.bayes.walkers import Walkers, resampled
from grbmix.inference.bayes.weighing import WALKERS
from grbmix.models.checks import GrbmixError

_APART = 4.0
"""Patches whose means lie more standard deviations apart than this, and which no others join, are
different modes. Between two equal normals that far apart, the density dips to a quarter."""
LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Modes:
    """Heaviest first."""

    proposal: Proposal
    of_patch: np.ndarray
    weights: np.ndarray
    draws: np.ndarray
    """(S, p), from the whole posterior, each mode with its right share."""

    def of(self, vectors: np.ndarray) -> np.ndarray:
        """The mode of each of (S, p) vectors."""
        return self.of_patch[self.proposal.view(vectors).terms.argmax(axis=1)]

    def starts(self, chains: int) -> list[tuple[np.ndarray, int]]:
        """Each mode's draws and its number of chains: one if it matters, then more by weight."""
        own, given = self.of(self.draws), np.zeros(len(self.weights))
        weights = np.where(
            (self.weights >= LEAST_WEIGHT) & np.isin(range(len(given)), own), self.weights, 0
        )
        for _ in range(chains):
            given[(weights / (given + 1e-9)).argmax()] += 1
        return [(self.draws[own == mode], int(count)) for mode, count in enumerate(given)]

    def missed(self, vectors: np.ndarray) -> float:
        """The weight of the modes in which none of the chains' `vectors` lie."""
        return float(np.delete(self.weights, self.of(np.concatenate(vectors))).sum())


def _distance(one: Patch, other: Patch) -> float:
    labels, order = one.labels, one.orders(other.mean[None])
    gap = labels.permuted(other.mean[None], order)[0] - one.mean
    turned = labels.permuted(labels.permuted(other.covariance[None], order).mT, order)[0]
    return float(np.sqrt(gap @ np.linalg.solve((one.covariance + turned) / 2, gap)))


def find_modes(target: Target, groups: list[np.ndarray], rng: np.random.Generator) -> Modes:
    """Walkers begin in each of these `groups` of vectors, and where tempering ends."""
    stop, labels = np.zeros(1, bool), target.labels
    with threadpool_limits(1), np.errstate(all="ignore"):
        with suppress(GrbmixError):  # A user's prior may be one that cannot be drawn from.
            groups = [*groups, temper(target, rng, stop)[1]]
        vectors = np.array([rng.choice(groups[i % len(groups)]) for i in range(WALKERS)])
        proposal = side_by_side([one_patch(labels, each) for each in groups])
        last = bridge(Walkers.at(target, vectors, rng, stop), proposal, (8, 8, 16, 32))[-1]
    patches, draws = last.proposal.patches, last.draws.reshape(-1, labels.size)
    close = np.array([[_distance(one, other) < _APART for one in patches] for other in patches])
    count, of_patch = connected_components(close, directed=False)
    own = of_patch[last.proposal.view(draws).terms.argmax(axis=1)]
    weights = np.bincount(own, np.exp(last.log_weights.ravel()), count)
    order = np.argsort(-weights)
    kept = draws[resampled(last.log_weights.ravel(), 2048, rng)]
    return Modes(last.proposal, order.argsort()[of_patch], weights[order], kept)
