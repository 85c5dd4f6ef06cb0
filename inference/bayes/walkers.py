"""`Walkers`: many short Markov chains that move in step, on prior × likelihood^β."""

from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from grbmix.inference.bayes.proposal import Proposal, View, choose, log_sum
from grbmix.inference.bayes.target import Target

_SOFTNESS = 0.25
"""A walker takes its metric from a patch with chances that go as the patch's density to this power,
so that it can cross from one patch to the next."""


@dataclass(eq=False)
class Walkers:
    target: Target
    vectors: np.ndarray
    results: np.ndarray
    """What `Target.evaluate` gives for them."""
    rng: np.random.Generator
    stop: np.ndarray
    power: float = 1.0

    @classmethod
    def at(
        cls, target: Target, vectors: np.ndarray, rng: np.random.Generator, stop: np.ndarray
    ) -> "Walkers":
        return cls(target, vectors, target.evaluate(vectors), rng, stop)

    def _height(self, results: np.ndarray) -> np.ndarray:
        return results[:, -2] + self.power * results[:, -1]

    @property
    def heights(self) -> np.ndarray:
        return self._height(self.results)

    def _offer(self, vectors: np.ndarray, results: np.ndarray, bonus: np.ndarray) -> np.ndarray:
        """Metropolis and Hastings' choice. Returns who moved."""
        if self.stop[0]:
            raise CancelledError
        with np.errstate(invalid="ignore"):
            gains = self._height(results) - self.heights + bonus
        moved = gains > -self.rng.exponential(size=len(gains))
        self.vectors[moved], self.results[moved] = vectors[moved], results[moved]
        return moved

    def _evaluate(self, vectors: np.ndarray) -> np.ndarray:
        return self.target.evaluate(vectors, self.power)

    def glide(
        self, proposal: Proposal, view: View, metric: np.ndarray, steps: np.ndarray, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hamiltonian Monte Carlo: `length` leapfrog steps in the metric of a nearby patch, whose
        step is at most `steps[patch]`. Updates `view`, and returns each walker's patch, and the
        chance of a move that the steps' accuracy allowed it."""
        rng, labels, each = self.rng, proposal.labels, np.arange(len(self.vectors))
        which = choose(_SOFTNESS * view.terms, rng)
        orders = view.orders[each, which]
        axes = labels.permuted(metric[which], orders.argsort(axis=1))
        step = (steps[which] * rng.uniform(0.5, 1, len(each)))[:, None]
        step *= np.where(rng.random(step.shape) < 0.15, 0.25, 1)  # A way out of narrow places.
        momenta = rng.standard_normal(self.vectors.shape)
        bonus, vectors, results = (momenta**2).sum(axis=1) / 2, self.vectors, self.results
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            for done in range(length + 1):
                kick = step if 0 < done < length else step / 2
                momenta += kick * (axes @ results[:, :-2, None])[..., 0]
                if done < length:
                    vectors = vectors + step * (momenta[:, None] @ axes)[:, 0]
                    results = self._evaluate(vectors)
            bonus -= (momenta**2).sum(axis=1) / 2
            lost = ~(np.abs(vectors).max(axis=1) < 1e100)
            vectors[lost] = self.vectors[lost]
            after = proposal.view(vectors)
            accuracy = np.exp(np.minimum(self._height(results) - self.heights + bonus, 0))
        for sign, terms in (1, _SOFTNESS * after.terms), (-1, _SOFTNESS * view.terms):
            bonus += sign * (terms[each, which] - log_sum(terms))
        # The way back must use the same metric, and so the same labelling.
        bonus[lost | (after.orders[each, which] != orders).any(axis=1)] = -np.inf
        moved = self._offer(vectors, results, bonus)
        view.terms[moved], view.orders[moved] = after.terms[moved], after.orders[moved]
        return which, np.nan_to_num(accuracy) * ~lost

    def jump(self, proposal: Proposal, view: View) -> tuple[np.ndarray, View, np.ndarray]:
        """Offer each walker a draw from the proposal, which may lie in another mode. Updates
        `view`, and returns the draws, their view and their log densities."""
        vectors, after, counted = proposal.draw(len(self.vectors), self.rng)
        results = self._evaluate(vectors)
        results[~counted, -2:] = -np.inf
        moved = self._offer(vectors, results, log_sum(view.terms) - log_sum(after.terms))
        view.terms[moved], view.orders[moved] = after.terms[moved], after.orders[moved]
        return vectors, after, self._height(results)

    def swap_labels(self) -> None:
        """Offer each walker another labelling, where they differ in density."""
        labels = self.target.labels
        vectors = labels.permuted(self.vectors, labels.shuffles(len(self.vectors), self.rng))
        self._offer(vectors, self._evaluate(vectors), np.zeros(len(vectors)))


def resampled(log_weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling, which keeps the order, so that relatives stay together."""
    ends = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(ends, (np.arange(count) + rng.random()) / count * ends[-1])
