"""`Mixture`: a finite mixture of normal, skew-normal, Student-t or skew-t components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grbmix.models.checks import MAX_COLUMNS, MAX_ROWS, GrbmixError, whole_number
from grbmix.models.draws import draw_mixture
from grbmix.models.kernel.likelihood import each_row
from grbmix.models.kernel.points import Points
from grbmix.models.parameters import Units, from_public, mean_shifts, offsets, to_public
from grbmix.models.spec import Family, Model


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise GrbmixError(f"{name} must be an array of numbers") from None
    if not np.isfinite(array).all():
        raise GrbmixError(f"there is NaN or inf in {name}")
    return array


def _frozen(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A read-only copy with this shape. Axes of length one may be left out."""
    array = _numbers(name, value)
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise GrbmixError(f"{name} must have shape {shape}, not {array.shape}")
    array = array.reshape(shape).copy()
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """The density Σ w_k f_k(x), in d dimensions, where with z = Σ^(−1/2)(x − μ)

        f = 2 t_d(x; μ, Σ, ν) T_(ν+d)(λ·z sqrt((ν + d) / (ν + z·z))).

    Without `shapes` it is symmetric, and without `nu` its tails are normal.
    """

    weights: np.ndarray
    """(K,), summing to one."""
    locations: np.ndarray
    """(K, d) μ. These are the means only for symmetric families."""
    scales: np.ndarray
    """(K, d, d) Σ. These are the covariances only for N."""
    shapes: np.ndarray | None = None
    """(K, d) λ."""
    nu: float | None = None
    """Degrees of freedom, shared by the components. May be infinite."""

    def __post_init__(self) -> None:
        k = Model(_numbers("weights", self.weights).size, Family.N).components
        d = max(1, _numbers("locations", self.locations).size // k)
        whole_number("the number of dimensions", d, 1, MAX_COLUMNS)
        weights = _frozen("weights", self.weights, (k,))
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-4:
            raise GrbmixError(f"weights must be non-negative and sum to 1, not {weights.tolist()}")
        if abs(weights.sum() - 1) > 1e-12:
            weights = _frozen("weights", weights / weights.sum(), (k,))
        fields: dict[str, Any] = {"weights": weights}
        for name, shape in ("locations", (k, d)), ("scales", (k, d, d)), ("shapes", (k, d)):
            if (value := getattr(self, name)) is not None:
                fields[name] = _frozen(name, value, shape)
        if self.nu is not None:
            if isinstance(self.nu, str) or np.ndim(self.nu) or not self.nu > 0:
                raise GrbmixError(f"nu must be one positive number, not {self.nu!r}")
            fields["nu"] = float(self.nu)
        self.__dict__.update(fields)
        widths = np.sqrt(np.abs(np.einsum("kii->ki", self.scales)))
        if (
            np.abs(self.scales - self.scales.mT) > 1e-8 * widths[:, None] * widths[..., None]
        ).any():
            raise GrbmixError("scales must be symmetric matrices")
        try:
            np.linalg.cholesky(self.scales)
        except np.linalg.LinAlgError:
            raise GrbmixError("scales must be positive definite") from None

    @classmethod
    def from_theta(cls, theta: np.ndarray, family: Family) -> "Mixture":
        """The mixture with these internal parameters; see `models.parameters`."""
        weights, locations, scales, shapes, eta = to_public(theta)
        nu = None if not family.heavy else float(1 / eta) if eta else np.inf
        try:
            mixture = cls(weights, locations, scales, shapes if family.skewed else None, nu)
        except GrbmixError:  # Multiplied out, a needle-thin scale can round to a singular one.
            scales = scales * (1 + 1e-14 * np.eye(scales.shape[-1]))
            mixture = cls(weights, locations, scales, shapes if family.skewed else None, nu)
        mixture.__dict__["theta"] = theta
        return mixture

    @cached_property
    def theta(self) -> np.ndarray:
        """The internal parameters; see `models.parameters`."""
        eta = 1 / self.nu if self.nu else 0.0
        return from_public(self.weights, self.locations, self.scales, self.shapes, eta)

    @property
    def model(self) -> Model:
        return Model(len(self.weights), Family.of(self.shapes is not None, self.nu is not None))

    @property
    def name(self) -> str:
        return str(self.model)

    @property
    def dimensions(self) -> int:
        return self.locations.shape[1]

    def _rows(self, name: str, x: ArrayLike) -> np.ndarray:
        """As (..., d). In one dimension the last axis may be left out."""
        rows, d = _numbers(name, x), self.dimensions
        if d == 1 and (rows.ndim < 2 or rows.shape[-1] != 1):
            return rows[..., None]
        if rows.shape[-1:] != (d,):
            raise GrbmixError(f"{name} must have {d} columns, but has shape {rows.shape}")
        return rows

    def _errors(self, errors: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
        rows = self._rows("errors", errors)
        if (rows < 0).any():
            raise GrbmixError("errors cannot be negative")
        if rows.shape not in (shape, shape[-1:]):
            raise GrbmixError(f"errors must have shape {shape} or {shape[-1:]}, not {rows.shape}")
        return np.broadcast_to(rows, shape).reshape(-1, shape[-1])

    def _each_row(self, x: ArrayLike, errors: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows("x", x)
        shift, unit = self.locations[0], np.sqrt(np.diag(self.scales[0]))
        noise = None if errors is None else self._errors(errors, rows.shape) / unit
        points = Points.of((rows.reshape(-1, self.dimensions) - shift) / unit, noise)
        logpdf, membership = each_row(points, Units(shift, unit).standardise(self.theta))
        if np.isnan(logpdf).any():
            far = rows.reshape(-1, self.dimensions)[np.isnan(logpdf).argmax()]
            raise GrbmixError(
                f"the point {far}, or its error, is so large that its square overflows"
            )
        logpdf = logpdf.reshape(rows.shape[:-1]) - np.log(unit).sum()
        return logpdf, membership.reshape(*rows.shape[:-1], len(self.weights))

    def logpdf(self, x: ArrayLike, errors: ArrayLike | None = None) -> np.ndarray:
        """The log density at (..., d) points, convolved with normal `errors` if they are given."""
        return self._each_row(x, errors)[0]

    def membership(self, x: ArrayLike, errors: ArrayLike | None = None) -> np.ndarray:
        """(..., K): the probability that each point came from each component."""
        return self._each_row(x, errors)[1]

    def rvs(self, n: int, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """(n, d) random draws."""
        rng = np.random.default_rng(seed)
        return draw_mixture(rng, self.theta, whole_number("n", n, 0, MAX_ROWS))

    def component(self, k: int) -> "Mixture":
        """Component k alone."""
        shapes = None if self.shapes is None else self.shapes[k]
        return Mixture(np.ones(1), self.locations[k], self.scales[k], shapes, self.nu)

    def marginal(self, columns: list[int]) -> "Mixture":
        """The distribution of these columns, which is of the same family."""
        scales, shapes = self.scales[:, columns][:, :, columns], None
        if self.shapes is not None:
            sizes, axes = np.linalg.eigh(scales)
            inverse_roots = axes / np.sqrt(sizes)[:, None] @ axes.mT
            deltas = np.einsum("kij,kj->ki", inverse_roots, offsets(self.theta)[:, columns])
            shapes = deltas / np.sqrt(1 - (deltas**2).sum(1, keepdims=True))
        return Mixture(self.weights, self.locations[:, columns], scales, shapes, self.nu)

    @property
    def means(self) -> np.ndarray:
        """(K, d) component means; NaN for ν ≤ 1."""
        return self.locations + mean_shifts(self.theta)

    @property
    def covariances(self) -> np.ndarray:
        """(K, d, d) component covariances; NaN for ν ≤ 2."""
        nu, shifts = self.nu or np.inf, mean_shifts(self.theta)
        spread = 1 / (1 - 2 / nu) if nu > 2 else np.nan
        return spread * self.scales - shifts[:, :, None] * shifts[:, None]

    def __repr__(self) -> str:
        tails = "" if self.nu is None else f", nu={self.nu:.4g}"
        weights = ", ".join(f"{weight:.3f}" for weight in self.weights)
        return f"Mixture({self.name}, d={self.dimensions}, weights=[{weights}]{tails})"
