"""A sample made ready for the kernel: checked, standardised and laid out in blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from grbmix.inference.maximum.collapse import Ties
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.kernel.points import Points
from grbmix.models.parameters import Units

_ROWS_FOR_SUMMARIES = 20_000


def units_of(values: np.ndarray) -> Units:
    """Medians and quartiles set the units, so that outliers do not."""
    ordered = np.sort(_some_rows(values).T)
    last = ordered.shape[1] - 1
    spread = (ordered[:, last - last // 4] - ordered[:, last // 4]) / 1.349
    return Units(ordered[:, last // 2], spread if spread.all() else values.std(axis=0))


@dataclass(frozen=True)
class Problem:
    """What every fit of one sample shares. Its rows are standardised."""

    values: np.ndarray
    errors: np.ndarray | None
    units: Units
    points: Points
    ties: Ties

    @classmethod
    def of(
        cls, values: np.ndarray, errors: np.ndarray | None = None, units: Units | None = None
    ) -> "Problem":
        units = units or units_of(values)
        values = (values - units.shift) / units.unit
        errors = None if errors is None else errors / units.unit
        ties = Ties(_copies(values), _grain(values, errors))
        return cls(values, errors, units, Points.of(values, errors), ties)

    @property
    def jacobian(self) -> float:
        """What to add to a log-likelihood of the standardised rows."""
        return -len(self.values) * float(np.log(self.units.unit).sum())

    @cached_property
    def blur(self) -> np.ndarray:
        """Each column's median error: zero without errors, or where it is negligible."""
        if self.errors is None:
            return np.zeros(self.values.shape[1])
        medians = np.median(self.errors, axis=0)
        return np.where(medians > 1e-7, medians, 0.0)

    def subset(self, rows: np.ndarray) -> "Problem":
        values = self.values[rows]
        errors = None if self.errors is None else self.errors[rows]
        ties = self.ties._replace(copies=_copies(values))
        return Problem(values, errors, self.units, Points.of(values, errors), ties)


def _some_rows(values: np.ndarray) -> np.ndarray:
    if len(values) <= _ROWS_FOR_SUMMARIES:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=_ROWS_FOR_SUMMARIES)]


def _copies(values: np.ndarray) -> np.ndarray:
    first = np.sort(values[:, 0])
    if (first[1:] != first[:-1]).all():
        return np.empty(0)
    keys = np.einsum("ij,j", values, np.cos(np.arange(values.shape[1])))
    _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[which].astype(float)


def _grain(values: np.ndarray, errors: np.ndarray | None) -> np.ndarray:
    """The square of half of each column's rounding step, less what its errors smooth over.

    A column is rounded if it has at most half as many values as rows, and its step is the median
    distance from a row's value to the next.
    """
    grain = np.zeros(values.shape[1])
    for i, column in enumerate(np.sort(values[:: 1 + len(values) // _ROWS_FOR_SUMMARIES].T)):
        changes = np.flatnonzero(gaps := np.diff(column))
        if 0 < len(changes) < len(column) / 2:
            step = np.median(np.repeat(gaps[changes], np.diff(changes, prepend=-1)))
            smoothing = 0.0 if errors is None else np.median(errors[:, i])
            grain[i] = max(0.0, (step / 2) ** 2 - smoothing**2)
    return grain


def checked_errors(sample: Sample) -> np.ndarray:
    """The sample's errors, none of them negative or infinite."""
    if sample.errors is None:
        raise GrbmixError(
            "the data has no error columns: name them like t90_err, or fit without errors"
        )
    bad = np.argwhere((sample.errors < 0) | np.isinf(sample.errors))
    if len(bad):
        row, column = bad[0]
        kind = "a negative" if sample.errors[row, column] < 0 else "an infinite"
        raise GrbmixError(
            f"row {sample.names[row]} has {kind} error in column {sample.columns[column]}: "
            "correct it, or leave it blank"
        )
    return sample.errors


def usable_errors(sample: Sample) -> np.ndarray:
    """The sample's errors, with each missing one set to its column's median."""
    errors = checked_errors(sample)
    missing = np.isnan(errors)
    if missing.all(axis=0).any():
        name = sample.columns[missing.all(axis=0).argmax()]
        raise GrbmixError(f"column {name} has no errors: give them, as zeros if it is exact")
    return np.where(missing, np.nanmedian(errors, axis=0), errors)


def prepare(sample: Sample, errors: bool = False) -> Problem:
    """The sample's `Problem`, or an error if no mixture can describe it."""
    n, d = sample.values.shape
    if n <= d:
        raise GrbmixError(f"too few rows: {n}, for {d} columns")
    for name, column in zip(sample.columns, sample.values.T, strict=True):
        if (column == column[0]).all():
            raise GrbmixError(f"column {name} is constant: leave it out")
        if not 1e-100 < np.abs(column).max() < 1e100:
            raise GrbmixError(f"column {name} is beyond 1e±100 in size: rescale it, or take logs")
    problem = Problem.of(sample.values, usable_errors(sample) if errors else None)
    if _dependent(_some_rows(problem.values)).any() and (tied := _dependent(problem.values)).any():
        names = " and ".join(np.array(sample.columns)[tied])
        raise GrbmixError(f"columns {names} are proportional or linearly dependent: leave one out")
    return problem


def _dependent(values: np.ndarray) -> np.ndarray:
    """Which columns take part in an exact linear relation. Rows count equally, however far out."""
    rows = np.column_stack([values, np.ones(len(values))])
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    sizes, directions = np.linalg.eigh(rows.T @ rows)
    return (sizes[0] < 1e-13 * sizes[-1]) & (np.abs(directions[:-1, 0]) > 1e-3)
