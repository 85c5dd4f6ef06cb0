"""How a change of the components' labels moves the entries of a sampler's vector."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from grbmix.inference.relabel import best_orders

MOST_LISTED = 6
"""The most components whose labellings are ever listed one by one."""


@dataclass(frozen=True, eq=False)
class Labels:
    """A simplex has one entry fewer than it has components, so a vector is first *completed*: the
    missing entry of each, minus the sum of its others, is put at the end. Relabelling then only
    moves entries, and keeps volume."""

    size: int
    places: np.ndarray
    """(K, b): where each component's own entries lie in a completed vector."""
    simplexes: tuple[slice, ...] = ()
    exchangeable: bool = True
    """Whether every labelling has the same density."""

    @classmethod
    def fixed(cls, size: int) -> "Labels":
        """For a model whose components cannot trade places."""
        return cls(size, np.empty((1, 0), int))

    @property
    def count(self) -> int:
        return len(self.places)

    @cached_property
    def orders(self) -> np.ndarray:
        """(K!, K): every labelling, in dictionary order."""
        return np.array(list(permutations(range(self.count))))

    def number(self, orders: np.ndarray) -> np.ndarray:
        """Where each lies in `orders`."""
        digits = self.count ** np.arange(self.count)[::-1]
        return np.searchsorted(self.orders @ digits, orders @ digits)

    def shuffles(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permuted(np.tile(np.arange(self.count), (count, 1)), axis=1)

    def completed(self, vectors: np.ndarray) -> np.ndarray:
        missing = [-vectors[..., each].sum(axis=-1, keepdims=True) for each in self.simplexes]
        return np.concatenate([vectors, *missing], axis=-1)

    def _moved(self, whole: np.ndarray, orders: np.ndarray) -> np.ndarray:
        sources = np.tile(np.arange(whole.shape[-1]), (len(orders), 1))
        sources[:, self.places] = self.places[orders]
        return np.take_along_axis(whole, sources[:, *[None] * (whole.ndim - 2)], axis=-1)

    def permuted(self, vectors: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """(S, ..., p) vectors, in which component k is the one that was `orders[s, k]`."""
        return self._moved(self.completed(vectors), orders)[..., : self.size]

    def permuted_slopes(self, slopes: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """The same for (S, p) gradients."""
        whole = self._moved(np.pad(slopes, [(0, 0), (0, len(self.simplexes))]), orders)
        for i, each in enumerate(self.simplexes):
            whole[:, each] -= whole[:, self.size + i, None]
        return whole[:, : self.size]

    def cheapest(self, costs: np.ndarray) -> np.ndarray:
        """For (S, K, K) costs of giving each label to each component, the best `orders`."""
        if self.count >= MOST_LISTED:
            return best_orders(-costs)
        return self.orders[(costs.reshape(len(costs), -1) @ self._chosen).argmin(axis=1)]

    @cached_property
    def _chosen(self) -> np.ndarray:
        return np.eye(self.count)[self.orders].reshape(len(self.orders), -1).T
