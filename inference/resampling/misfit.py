"""Where a sample has more or fewer rows than its fitted model would give it.

The model's side is simulated, and measured as the sample was, so errors, gaps, limits and
covariates need no formulas of their own. Both sets of rows are counted under normal bumps
b(x) = exp(−|x − c|² / 2h²), and each bump gets a score z: the signed root of the Poisson deviance
of its two counts, scaled by their dispersion. Unlike a difference over its standard error, that
is still close to normal where few rows are expected.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from grbmix.models.observations import Observations
from grbmix.models.parameters import unpack

_BUMPS = 192
_WIDEST, _WIDTHS = 1.0, 3
"""The widest h is this many times √d, in widths of a class. Each next one is half as wide."""
_AT_ONCE = 1 << 15
_FLOOR = np.float32(1e-8)
"""Keeps powers of b from becoming subnormal numbers, which are slow."""


class Cloud(NamedTuple):
    """(n, d) points, and how many rows each stands for."""

    points: np.ndarray
    weights: np.ndarray

    def some(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Evenly spread along the first column, so that the choice adds little noise."""
        order = np.argsort(self.points[:, 0])
        ends = np.cumsum(self.weights[order])
        wanted = (np.arange(count) + rng.random()) / count * ends[-1]
        return self.points[order[np.searchsorted(ends, wanted)]]

    def sums(self, centres: np.ndarray, width: float, widths: int) -> np.ndarray:
        """(widths, 2, m) totals of b and of b², for h = `width` and its successive halves."""
        totals, centres = np.zeros((widths, 2, len(centres))), centres / width
        points, weights = self.points / width, self.weights.astype(np.float32)
        # −|x − c|² / 2 as one product.
        left = np.column_stack([points, (points**2).sum(1), np.ones(len(points))])
        right = np.vstack([centres.T, np.full(len(centres), -0.5), -0.5 * (centres**2).sum(1)])
        step = max(1, _AT_ONCE // len(centres))
        for first in range(0, len(points), step):
            some = slice(first, first + step)
            bumps = np.exp((left[some] @ right).astype(np.float32).clip(-15, 0))
            for total in totals:
                bumps += _FLOOR
                total[0] += weights[some] @ bumps
                bumps *= bumps
                total[1] += weights[some] @ bumps
                bumps *= bumps
        return totals


@dataclass(frozen=True)
class Contrast:
    """A sample beside rows simulated from its fit. A gap holds a random simulated value."""

    seen: Cloud
    expected: Cloud
    scatter: np.ndarray
    """(d, d) the covariance of a typical class, as measured."""

    @classmethod
    def of(
        cls,
        observed: Observations,
        simulated: Observations,
        theta: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        def cloud(rows: Observations) -> Cloud:
            points = rows.values.copy()
            for column, pool in zip(points.T, simulated.values.T, strict=True):
                if (gaps := np.isnan(column)).any():
                    known = pool[~np.isnan(pool)]
                    column[gaps] = rng.choice(known if len(known) else [0.0], gaps.sum())
            return Cloud(points, np.ones(len(rows)) if rows.weights is None else rows.weights)

        parts = unpack(theta)
        scatter = np.tensordot(np.exp(parts.log_weights), parts.factors @ parts.factors.mT, 1)
        if observed.errors is not None:
            scatter += np.diag(np.median(np.nan_to_num(observed.errors.rough), axis=0) ** 2)
        return cls(cloud(observed), cloud(simulated), scatter)

    def of_columns(self, columns: list[int]) -> "Contrast":
        seen, expected = (
            Cloud(c.points[:, columns], c.weights) for c in (self.seen, self.expected)
        )
        return Contrast(seen, expected, self.scatter[np.ix_(columns, columns)])

    def scores(self, centres: np.ndarray) -> np.ndarray:
        """z for bumps at (m, d) `centres`: (widths, m), the widest first."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.scatter)).T
        origin, width = np.median(centres, axis=0), _WIDEST * len(whiten) ** 0.5
        seen, expected = (
            Cloud((points - origin) @ whiten, weights).sums(
                (centres - origin) @ whiten, width, _WIDTHS
            )
            for points, weights in (self.seen, self.expected)
        )
        n, m = self.seen.weights.sum(), self.expected.weights.sum()
        total, squares = (seen + expected).swapaxes(0, 1)
        # One more row at the centre keeps the far edge of a bump from counting as a whole row.
        dispersion = (squares - total**2 / (n + m) + 1) / (total + 1)
        deviance = sum(
            2 * sums[:, 0] * np.log(sums[:, 0] / total * (n + m) / size)
            for sums, size in ((seen, n), (expected, m))
        )
        signs = np.sign(seen[:, 0] / n - expected[:, 0] / m)
        return signs * np.sqrt(np.maximum(deviance / dispersion, 0))

    def statistic(self, rng: np.random.Generator) -> float:
        """The mean z², over bumps on both seen and simulated rows."""
        centres = [cloud.some(_BUMPS // 2, rng) for cloud in (self.seen, self.expected)]
        return float(np.mean(self.scores(np.concatenate(centres)) ** 2))
