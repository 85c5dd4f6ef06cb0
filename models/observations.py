"""`Observations`: n rows, and all that is known of how each cell was measured."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from grbmix.models.checks import GrbmixError
from grbmix.models.draws import draw_mixture
from grbmix.models.selection import Selection

LN10 = np.log(10)
_ROWS_FOR_SUMMARIES = 20_000
_MOST_ROUNDS = 3000


def _taken[T: Errors | Observations](whole: T, rows: Any) -> T:
    arrays = {field.name: getattr(whole, field.name) for field in fields(whole)}
    by_row = {name: each[rows] for name, each in arrays.items() if isinstance(each, np.ndarray)}
    return replace(whole, **by_row)


def _joined[T: Errors | Observations](parts: Sequence[T]) -> T:
    names = [f.name for f in fields(parts[0]) if isinstance(getattr(parts[0], f.name), np.ndarray)]
    joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in names}
    return replace(parts[0], **joined)


def checked_matrices(matrices: np.ndarray) -> np.ndarray:
    """(n, d, d) covariances of errors, or an error that names the first that is not one."""
    sizes = np.abs(matrices).max(axis=(1, 2))
    bad = ~(np.abs(matrices - matrices.mT).max(axis=(1, 2)) <= 1e-6 * sizes)
    bad[~bad] = np.linalg.eigvalsh(matrices[~bad])[:, 0] < -1e-9 * sizes[~bad]
    if bad.any():
        raise GrbmixError(
            f"error matrix number {bad.argmax() + 1} is not a covariance: it must be finite, "
            "symmetric and positive semi-definite"
        )
    return matrices


@dataclass(frozen=True, eq=False)
class Errors:
    """1σ errors on the scale where they are normal. Arrays are (n, d); NaN is not known.

    A `linear` column is fitted as log10 of a quantity that was measured as `measured / divisor`.
    Either may be zero or negative. Other columns were measured as they are fitted.
    """

    linear: tuple[bool, ...]
    measured: np.ndarray
    below: np.ndarray
    above: np.ndarray
    """How far the true value may lie below and above `measured`."""
    divisor: np.ndarray | None = None
    divisor_error: np.ndarray | None = None
    """Where the quantity is not a ratio, these are 1 and 0."""
    correlations: np.ndarray | None = None
    """(n, d, d), for errors that are all symmetric and on the fitted scale."""

    @classmethod
    def normal(cls, values: np.ndarray, errors: np.ndarray) -> Self:
        """On the fitted scale, from (n, d) standard errors or (n, d, d) covariance matrices."""
        correlations = None
        if errors.ndim == 3:
            sizes = np.sqrt(np.einsum("nii->ni", errors))
            products = sizes[:, :, None] * sizes[:, None]
            correlations = np.divide(errors, products, where=products > 0, out=0 * errors)
            errors = sizes
        return cls((False,) * values.shape[1], values, errors, errors, correlations=correlations)

    @property
    def divisors(self) -> tuple[np.ndarray, np.ndarray]:
        if self.divisor is None or self.divisor_error is None:
            shape = self.measured.shape
            return np.broadcast_to(1.0, shape), np.broadcast_to(0.0, shape)
        return self.divisor, self.divisor_error

    @cached_property
    def rough(self) -> np.ndarray:
        """(n, d) half-widths on the fitted scale, for figures and for scaling steps, never for
        the likelihood. For a logarithm it is asinh(relative error) / ln 10."""
        sizes, (divisor, divisor_error) = (self.below + self.above) / 2, self.divisors
        if not any(self.linear):
            return sizes
        with np.errstate(divide="ignore", invalid="ignore"):
            relative = np.hypot(sizes / self.measured, divisor_error / divisor)
        relative[(self.measured <= 0) | (divisor <= 0)] = np.nan
        signs = np.where((np.minimum(self.below, self.above) < 0) | (divisor_error < 0), -1, 1)
        return np.where(self.linear, signs * np.arcsinh(relative) / LN10, sizes)

    def subset(self, rows: Any) -> Self:
        return _taken(self, rows)

    def filled(self, typical: np.ndarray) -> Self:
        """With `typical` (d,) errors on the fitted scale in place of those that are not known."""
        divisor, divisor_error = self.divisors
        unknown = np.isnan(self.below + self.above + divisor_error)
        if not unknown.any():
            return self
        relative = np.sinh(np.where(self.linear, typical, 0) * LN10)
        guess = np.where(self.linear, relative * np.abs(self.measured), typical)
        below, above = np.where(unknown, guess, self.below), np.where(unknown, guess, self.above)
        exact = np.where(unknown, 0.0, divisor_error)
        return replace(self, below=below, above=above, divisor=divisor, divisor_error=exact)

    def measure(self, truth: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Self]:
        """Values as fitted, and their errors, for true values that are measured as these were."""
        noise = rng.standard_normal(truth.shape)
        if self.correlations is not None:
            sizes, axes = np.linalg.eigh(self.correlations)
            noise = np.einsum("nij,nj->ni", axes, np.sqrt(np.maximum(sizes, 0)) * noise)
        if (self.below != self.above).any():  # Each side in proportion to its width.
            under = rng.random(truth.shape) * (self.below + self.above) < self.above
            noise = np.abs(noise) * np.where(under, -1, 1)
        noise *= np.where(noise < 0, self.above, self.below)
        if not any(self.linear):
            return truth + noise, replace(self, measured=truth + noise)
        divisor, divisor_error = self.divisors
        true_divisor = np.maximum(divisor, divisor_error)
        measured = np.where(self.linear, true_divisor * 10 ** truth.clip(-99, 99), truth) + noise
        divisor = true_divisor + divisor_error * rng.standard_normal(truth.shape)
        ratio = np.where((measured > 0) & (divisor > 0), measured / divisor, np.nan)
        errors = replace(self, measured=measured, divisor=divisor, divisor_error=divisor_error)
        return np.where(self.linear, np.log10(ratio), measured), errors


@dataclass(frozen=True, eq=False)
class Observations:
    """Plain arrays, which can travel to any machine."""

    values: np.ndarray
    """(n, d) on the fitted scale. NaN is a gap, unless `errors` holds a measurement for it."""
    weights: np.ndarray | None = None
    """(n,) a whole-number weight stands for so many copies of its row."""
    limits: np.ndarray | None = None
    """(n, d) 1 where the true value lies above the one given, −1 where below, and otherwise 0."""
    errors: Errors | None = None
    covariates: np.ndarray | None = None
    """(n, p), each less its mean."""
    selection: Selection | None = None
    log_chances: np.ndarray | None = None
    """(n,) with a selection, the log of each row's chance of detection."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def total(self) -> float:
        """The total weight, which is the n of BIC."""
        return float(len(self) if self.weights is None else self.weights.sum())

    @cached_property
    def is_complete(self) -> bool:
        """Whether every cell has a value, and none is a limit."""
        has_limits = self.limits is not None and bool(self.limits.any())
        return not (has_limits or np.isnan(self.values).any())

    @property
    def arrays(self) -> list[Any]:
        """Everything that is known, with None for what is not there."""
        errors = [getattr(self.errors, each.name) for each in fields(Errors)] if self.errors else []
        pieces = self.selection.fine if self.selection else ()
        return [self.values, self.weights, self.limits, *errors, *pieces, self.covariates]

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the rows, but not of the covariates, which only explain them."""
        digest = hashlib.sha256()
        for array in self.arrays[:-1]:
            if array is not None:
                numbers = np.asarray(array, dtype=float)
                digest.update(np.where(np.isnan(numbers), np.nan, numbers).tobytes())
        return digest.hexdigest()

    def subset(self, rows: Any) -> Self:
        errors = None if self.errors is None else self.errors.subset(rows)
        return replace(_taken(self, rows), errors=errors)

    def placed(self, columns: Sequence[int], d: int) -> "Observations":
        """As these `columns` of d, with gaps in the others."""

        def widened(array: Any, filler: float) -> Any:
            if array is None:
                return None
            wide = np.full((len(self), *[d] * (array.ndim - 1)), filler, dtype=array.dtype)
            places: Any = (slice(None), *np.ix_(*[columns] * (array.ndim - 1)))
            wide[places] = array
            return wide

        errors = self.errors
        if errors is not None:
            linear = dict(zip(columns, errors.linear, strict=True))
            arrays = [widened(getattr(errors, field.name), np.nan) for field in fields(errors)[1:]]
            errors = Errors(tuple(linear.get(j, False) for j in range(d)), *arrays)
        values, limits = widened(self.values, np.nan), widened(self.limits, 0)
        return Observations(values, self.weights, limits, errors, self.covariates)

    def some(self) -> Self:
        """Enough rows for a summary, the same ones every time."""
        if len(self) <= _ROWS_FOR_SUMMARIES:
            return self
        rows = np.random.default_rng(0).integers(len(self), size=_ROWS_FOR_SUMMARIES)
        return self.subset(np.sort(rows))

    def resampled(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The rows that a bootstrap resample holds, and their weights in it."""
        draws = round(self.total)
        if self.weights is None:
            counts = np.bincount(rng.integers(len(self), size=draws), minlength=len(self))
        else:
            counts = rng.multinomial(draws, self.weights / self.total)
        rows = np.flatnonzero(counts)
        return rows, counts[rows] * (self.total / draws)

    def simulate(
        self, theta: np.ndarray, rng: np.random.Generator, size: int | None = None
    ) -> "Observations":
        """Draws from a mixture, each measured as one of these rows was.

        Without `size`, every row serves once. Under a selection, each draws until it is detected.
        """
        donors = self
        if size is not None and (size != len(self) or self.weights is not None):
            chances = None if self.weights is None else self.weights / self.total
            donors = replace(self.subset(rng.choice(len(self), size, p=chances)), weights=None)
        if self.selection is None:
            return donors._measured(theta, rng, self.box)
        waiting, found, served = np.arange(len(donors)), [], []
        for _ in range(_MOST_ROUNDS):
            rows = np.resize(waiting, max(len(donors), 4096))
            tried = donors.subset(rows)._measured(theta, rng, self.box)
            seen = np.flatnonzero(self.selection.detects(tried.values, rng))
            done, first = np.unique(rows[seen], return_index=True)
            found.append(tried.subset(seen[first]))
            served.append(done)
            if not len(waiting := np.setdiff1d(waiting, done)):
                errors = found[0].errors and _joined([each.errors for each in found if each.errors])
                mock = replace(_joined(found), errors=errors, selection=self.selection)
                return mock.subset(np.concatenate(served).argsort())
        raise GrbmixError("the selection detects almost none of this mixture, so it has no mocks")

    def _measured(
        self, theta: np.ndarray, rng: np.random.Generator, box: np.ndarray
    ) -> "Observations":
        """How well a burst is measured goes with where it lies. So unless the errors are simply
        normal, draws and rows are paired by their rank in the first column."""
        donors, values = self, draw_mixture(rng, theta, len(self), self.covariates, box)
        covariates, weights, errors, limits = donors.covariates, donors.weights, None, None
        if not self.is_complete or (self.errors is not None and any(self.errors.linear)):
            order = np.argsort(np.nan_to_num(donors.values[:, 0], nan=-np.inf), kind="stable")
            donors = donors.subset(order[values[:, 0].argsort().argsort()])
        truth, gaps = values, np.isnan(donors.values)
        if donors.errors is not None:
            values, errors = donors.errors.measure(truth, rng)
            gaps &= np.isnan(donors.errors.measured)
            errors.measured[gaps] = np.nan
        values[gaps] = np.nan
        if donors.limits is not None:
            limits = donors.limits * (donors.limits * (truth - donors.values) > 0)
            values = np.where(limits, donors.values, np.where(donors.limits, truth, values))
        return Observations(values, weights, limits, errors, covariates)

    @cached_property
    def box(self) -> np.ndarray:
        """(2, d): the least and the greatest value of each column."""
        return np.array([[np.fmin.reduce(c), np.fmax.reduce(c)] for c in self.values.T]).T
