"""A known chance of detection S, as nodes. With it, a detected row has the density

    S(x) f(x) / α,   where α = ∫ S f is the share of the population that is detected.

So α is one more row, of many nodes, whose weight is −n. S is cut into overlapping pieces on a
grid, and each piece becomes the normal curve with its mass, mean and covariance. A sharp edge is
then followed closely, and a narrow component finds no holes to hide in.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from grbmix.models.checks import GrbmixError
from grbmix.models.parameters import Units

MAX_SELECTED_COLUMNS = 3
_GRIDS = {1: (0.06, 60_000), 2: (0.3, 900), 3: (0.6, 96)}
"""By the number of columns: the pieces' spacing near the middle, in units, and how many values of
S are taken along each column."""
_COARSER = 1.7
_REACH = 9.0
_NEAR = np.arange(-3, 4, dtype=np.int32)
"""A window is negligible beyond its neighbours here."""
_GOLDEN = (5**0.5 - 1) / 2

type Chances = Callable[[np.ndarray], np.ndarray]
"""From (m, d) rows on the fitted scale to the chance that each is detected."""


class Pieces(NamedTuple):
    """m normal curves in the k columns on which S depends."""

    means: np.ndarray
    covariances: np.ndarray
    log_weights: np.ndarray


def _warped(u: np.ndarray) -> np.ndarray:
    """Even steps in u become ever longer ones far from the rows, out to 230 units."""
    return u * np.exp((u / 5) ** 2)


def chances_of(function: Chances, rows: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # It is also asked about rows that are absurdly far out.
        chances = np.asarray(function(rows.copy()), dtype=float)
    if chances.size != len(rows):
        raise GrbmixError(
            f"selection must give one chance for each row: {len(rows):,} rows gave {chances.shape}"
        )
    if (bad := ~((chances >= 0) & (chances <= 1 + 1e-9)).ravel()).any():
        raise GrbmixError(
            f"selection gives {chances.flat[bad.argmax()]:g} at {rows[bad.argmax()]}: a chance "
            "lies from 0 to 1, also far from the data"
        )
    return chances.ravel()


def _columns_used(function: Chances, units: Units) -> list[int]:
    places = _warped(
        2.5 * np.random.default_rng(0).standard_normal((2, 4096, len(units.unit))).clip(-3, 3)
    )
    rows, others = units.shift + units.unit * places
    chances, columns = chances_of(function, rows), np.arange(len(units.unit))
    changed = (chances_of(function, np.where(columns == j, others, rows)) for j in columns)
    return [j for j, each in enumerate(changed) if np.abs(each - chances).max() > 1e-9]


def _on_grid(function: Chances, units: Units, columns: list[int], u: np.ndarray) -> np.ndarray:
    """S in each cell. Neighbours sample different parts of theirs, so an edge averages out."""
    numbers = np.indices((len(u),) * len(columns)).reshape(len(columns), -1)
    rows = np.tile(units.shift, (numbers.shape[1], 1))
    for own, j in zip(numbers, columns, strict=True):
        within = (0.5 + _GOLDEN * (numbers.sum(axis=0) - own)) % 1 - 0.5
        rows[:, j] += units.unit[j] * _warped(u[own] + within * (u[1] - u[0]))
    return chances_of(function, rows).reshape((len(u),) * len(columns))


def _pieces(chances: np.ndarray, u: np.ndarray, spacing: float) -> Pieces:
    """In units. The windows are normal in u, and add up to one."""
    from scipy import sparse

    k, x = chances.ndim, _warped(u)
    centres = np.linspace(-_REACH, _REACH, round(2 * _REACH / spacing) + 1)
    near = np.rint((u + _REACH) / (centres[1] - centres[0])).astype(np.int32)[:, None] + _NEAR
    inside, near = (near >= 0) & (near < len(centres)), near.clip(0, len(centres) - 1)
    windows = inside * np.exp(-0.5 * ((u[:, None] - centres[near]) / (0.55 * spacing)) ** 2)
    windows *= (np.gradient(x) / windows.sum(axis=1))[:, None]
    places, shape = (near.ravel(), len(_NEAR) * np.arange(len(u) + 1)), (len(centres), len(u))
    powers = [
        sparse.csc_array(((windows * x[:, None] ** p).ravel(), *places), shape) for p in range(3)
    ]

    def moment(*axes: int) -> np.ndarray:
        sums = chances
        for axis in range(k):  # Each step sums over the first axis, and puts the result last.
            sums = (powers[axes.count(axis)] @ sums.reshape(len(u), -1)).T
        return sums.ravel()

    mass = moment()
    kept = mass > 1e-12 * spacing**k
    means = np.column_stack([moment(i)[kept] for i in range(k)]) / mass[kept, None]
    squares = np.column_stack([moment(i, j)[kept] for i, j in product(range(k), repeat=2)])
    covariances = (squares / mass[kept, None]).reshape(-1, k, k) - means[:, :, None] * means[
        :, None
    ]
    return Pieces(means, covariances + 1e-10 * np.eye(k), np.log(mass[kept]))


@dataclass(frozen=True, eq=False)
class Selection:
    """S acts on values as they were measured, as a trigger does."""

    columns: tuple[int, ...]
    """Those on which it depends."""
    fine: Pieces
    coarse: Pieces
    """For screening starts."""
    function: Chances | None = None
    """Only mocks need it. A file does not keep it."""

    @classmethod
    def of(cls, function: Chances, units: Units) -> Self:
        columns = _columns_used(function, units) or [0]
        if len(columns) > MAX_SELECTED_COLUMNS:
            raise GrbmixError(
                f"selection depends on {len(columns)} columns, and the most is "
                f"{MAX_SELECTED_COLUMNS}"
            )
        spacing, count = _GRIDS[len(columns)]
        u = np.linspace(-_REACH, _REACH, count)
        chances, unit = _on_grid(function, units, columns, u), units.unit[columns]

        def in_data_units(pieces: Pieces) -> Pieces:
            return Pieces(
                units.shift[columns] + unit * pieces.means,
                pieces.covariances * np.outer(unit, unit),
                pieces.log_weights + np.log(unit).sum(),
            )

        fine, coarse = (_pieces(chances, u, each) for each in (spacing, _COARSER * spacing))
        return cls(tuple(columns), in_data_units(fine), in_data_units(coarse), function)

    def detects(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Which of these rows are seen. One with a gap where S looks is not."""
        if self.function is None:
            raise GrbmixError(
                "a saved fit does not keep its selection function, which mocks need: fit it again"
            )
        known = ~np.isnan(values[:, self.columns]).any(axis=1)
        return known & (rng.random(len(values)) < chances_of(self.function, np.nan_to_num(values)))
