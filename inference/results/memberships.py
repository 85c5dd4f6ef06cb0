"""Class probabilities over posterior draws, a block of rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.problem import Problem
from grbmix.inference.results.naming import BACKGROUND
from grbmix.inference.threads import Threads, cores
from grbmix.models.checks import GrbmixError
from grbmix.models.kernel.lanes import WIDTH

_CELLS = 1 << 21
"""A block holds about this many draws × rows × components."""


def over_blocks[T](
    summarise: Callable[[slice, np.ndarray, np.ndarray], T],
    problem: Problem,
    thetas: np.ndarray,
) -> Iterator[T]:
    """`summarise(rows, log densities, memberships)` of each block, in order; see `each_draw`."""
    size = WIDTH * max(1, _CELLS // (len(thetas) * (thetas.shape[1] + 1) * WIDTH))

    def block(first: int) -> T:
        rows = slice(first, first + size)
        return summarise(rows, *problem.subset(rows).each_draw(thetas, problem.box is not None))

    with Threads(min(cores(), 8)) as threads:
        yield from threads.map(block, range(0, len(problem), size))


def tails(probability: float) -> list[float]:
    """The quantiles that bound a central interval."""
    if not 0 < probability < 1:
        raise GrbmixError(f"an interval's probability must lie between 0 and 1, not {probability}")
    return [(1 - probability) / 2, (1 + probability) / 2]


@dataclass(frozen=True)
class Memberships:
    """(K, n) means and interval ends of the class probabilities, and (S, K) class counts."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, problem: Problem, thetas: np.ndarray, probability: float) -> "Memberships":
        ranks = np.rint(np.multiply(tails(probability), len(thetas) - 1)).astype(int)

        def summarise(rows: slice, _: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, ...]:
            # Counts come from drawing each row's class, so they carry that uncertainty too.
            rng, weights = np.random.default_rng(rows.start), problem.observed.weights
            if weights is None:
                up_to = (rng.random(shares[:, :1].shape) < shares[:, :-1].cumsum(axis=1)).sum(
                    axis=2
                )
                counts = np.diff(up_to, axis=1, prepend=0, append=shares.shape[2])
            else:
                copies = np.ceil(weights[rows]).astype(int)
                drawn = rng.multinomial(copies, shares.mT / shares.sum(axis=1)[..., None])
                counts = (weights[rows] / copies) @ drawn
            ordered = np.ascontiguousarray(shares.transpose(1, 2, 0))
            ordered.sort()
            return np.array([ordered.mean(axis=2), *ordered[..., ranks].transpose(2, 0, 1)]), counts

        parts, counts = [], 0
        for part, more in over_blocks(summarise, problem, thetas):
            parts.append(part)
            counts = counts + more
        mean, low, high = np.concatenate(parts, axis=2)
        return cls(mean, low, high, np.asarray(counts))

    def labels(self, classes: list[str]) -> list[str]:
        """The classes, and then the background if there is one."""
        return [*classes, BACKGROUND][: len(self.mean)]

    def table(self, likeliest: pd.Series, classes: list[str]) -> pd.DataFrame:
        """Each row's class, and each class's probability with its interval."""
        columns: dict[str, Any] = {"class": likeliest.array}
        for k, name in enumerate(self.labels(classes)):
            columns |= {
                name: self.mean[k],
                f"{name} low": self.low[k],
                f"{name} high": self.high[k],
            }
        return pd.DataFrame(columns, index=likeliest.index)
