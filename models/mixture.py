"""`Mixture`: a finite mixture of normal, skew-normal, Student-t or skew-t components."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grbmix.models.checks import MAX_COLUMNS, MAX_ROWS, GrbmixError, whole_number
from grbmix.models.draws import draw_mixture
from grbmix.models.expansion import expand
from grbmix.models.kernel.likelihood import each_row, points_of
from grbmix.models.nodes import Box, nodes_of
from grbmix.models.observations import Errors, Observations, checked_matrices
from grbmix.models.parameters import (
    FACTOR,
    Units,
    from_public,
    mean_shifts,
    offsets,
    to_public,
    unpack,
)
from grbmix.models.spec import Family, Model, Scope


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


def public_blocks(theta: np.ndarray, model: Model) -> dict[str, Any]:
    """The model's blocks by their public names, for a `theta` that may have batch axes."""
    public, found = to_public(theta), {}
    for block in model.present(theta.shape[-1]):
        is_one_number = block.scope is Scope.SHARED and not block.pattern.ndim
        found[block.name] = public[block.name][..., 0] if is_one_number else public[block.name]
    return found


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
    nu: Any = None
    """Degrees of freedom: one number for all components, or (K,). May be infinite."""
    background: float | None = None
    """The share of rows that belong to no component, and lie evenly within `box`."""
    box: np.ndarray | None = None
    """(2, d) the background's least and greatest values."""
    weight_slopes: np.ndarray | None = None
    """(K, p): at covariates z, weights are in proportion to w_k exp(slopes_k · z)."""
    location_slopes: np.ndarray | None = None
    """(K, p, d): at covariates z, locations are μ_k + z · slopes_k."""

    def __post_init__(self) -> None:
        k = Model(_numbers("weights", self.weights).size, Family.N).components
        d = max(1, _numbers("locations", self.locations).size // k)
        whole_number("the number of dimensions", d, 1, MAX_COLUMNS)
        weights = _frozen("weights", self.weights, (k,))
        if weights.min() < 0 or abs(weights.sum() - 1) > 1e-4:
            raise GrbmixError(f"weights must be non-negative and sum to 1, not {weights.tolist()}")
        if abs(weights.sum() - 1) > 1e-12:
            weights = _frozen("weights", weights / weights.sum(), (k,))
        given: dict[str, Any] = {"weights": weights}
        slopes: Any = self.weight_slopes, self.location_slopes
        p = max(np.size(slopes[0]) // k, np.size(slopes[1]) // (k * d))
        shapes = {"locations": (k, d), "scales": (k, d, d), "shapes": (k, d), "box": (2, d)}
        shapes |= {"weight_slopes": (k, p), "location_slopes": (k, p, d)}
        for name, shape in shapes.items():
            if (value := getattr(self, name)) is not None:
                given[name] = _frozen(name, value, shape)
        if self.nu is not None:
            nu = np.array(self.nu)
            if nu.dtype.kind not in "iuf" or nu.shape not in ((), (k,)) or not (nu > 0).all():
                raise GrbmixError(f"nu must be one positive number, or {k}, not {self.nu!r}")
            given["nu"] = nu.astype(float) if nu.ndim else float(nu)
        if self.background is not None:
            given["background"] = float(_frozen("background", self.background, ()))
            if not 0 <= given["background"] < 1 or "box" not in given:
                raise GrbmixError("a background needs a share from 0 to under 1, and a box")
            if (np.diff(given["box"], axis=0) <= 0).any():
                raise GrbmixError("a box is its least values, and then its greatest")
        self.__dict__.update(given)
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
    def from_theta(cls, theta: np.ndarray, model: Model, box: Any = None) -> "Mixture":
        """The mixture with these internal parameters; see `models.parameters`."""
        given: dict[str, Any] = public_blocks(theta, model) | {
            "box": box if model.background else None
        }
        try:
            mixture = cls(**given)
        except GrbmixError:  # Multiplied out, a needle-thin scale can round to a singular one.
            given["scales"] = given["scales"] * (1 + 1e-14 * np.eye(theta.shape[-1]))
            mixture = cls(**given)
        mixture.__dict__.update(theta=theta, name=str(model))
        return mixture

    @cached_property
    def theta(self) -> np.ndarray:
        """The internal parameters; see `models.parameters`."""
        names = [field.name for field in fields(self) if field.name != "box"]
        return from_public(**{name: getattr(self, name) for name in names})

    @property
    def model(self) -> Model:
        """The model with full scales that it belongs to."""
        p = (self.theta.shape[1] - FACTOR - self.dimensions) // 2
        return Model(
            len(self.weights),
            Family.of(self.shapes is not None, self.nu is not None),
            own_nu=np.ndim(self.nu) > 0,
            background=self.background is not None,
            on_weights=(self.weight_slopes is not None,) * p,
            on_locations=(self.location_slopes is not None,) * p,
        )

    def belongs_to(self, model: Model, d: int) -> bool:
        """Whether it has just the blocks of that model of d columns."""
        ours, theirs = ([block.name for block in each.present(d)] for each in (self.model, model))
        return ours == theirs and self.theta.shape == model.slots(d).shape

    @cached_property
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
        """As (n, d) standard errors or (n, d, d) covariances."""
        given, d = _numbers("errors", errors), shape[-1]
        if given.shape == (*shape, d) and d > 1:
            return checked_matrices(given.reshape(-1, d, d))
        given = self._rows("errors", given)
        if (given < 0).any():
            raise GrbmixError("errors cannot be negative")
        if given.shape not in (shape, (d,)):
            raise GrbmixError(
                f"errors must have shape {shape} or {(d,)}, or as matrices {(*shape, d)}, not "
                f"{given.shape}"
            )
        return np.broadcast_to(given, shape).reshape(-1, d)

    def _each_row(
        self, x: ArrayLike, errors: ArrayLike | None, classifying: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, plain = self._rows("x", x), self.at()
        flat, units = rows.reshape(-1, self.dimensions), Units.around(plain.theta)
        noise = None if errors is None else Errors.normal(flat, self._errors(errors, rows.shape))
        observed = Observations(flat, errors=noise)
        box = None if self.box is None else Box(self.box, reaches_out=classifying)
        groups = nodes_of(observed, expand(observed, units), box) if len(flat) else []
        points = points_of(groups, len(flat), units)
        logpdf, membership = each_row(points, units.standardise(plain.theta))
        if np.isnan(logpdf).any():
            far = flat[np.isnan(logpdf).argmax()]
            raise GrbmixError(
                f"the point {far}, or its error, is so large that its square overflows"
            )
        logpdf = logpdf.reshape(rows.shape[:-1]) - np.log(units.unit).sum()
        return logpdf, membership.reshape(*rows.shape[:-1], len(self.weights))

    def logpdf(self, x: ArrayLike, errors: ArrayLike | None = None) -> np.ndarray:
        """The log density at (..., d) points, convolved with normal `errors` if they are given:
        as standard errors, or as (..., d, d) covariance matrices."""
        return self._each_row(x, errors, False)[0]

    def membership(self, x: ArrayLike, errors: ArrayLike | None = None) -> np.ndarray:
        """(..., K): the probability that each point came from each component.

        What is left over belongs to the background.
        """
        return self._each_row(x, errors, True)[1]

    def at(self, covariates: ArrayLike = 0.0) -> "Mixture":
        """The mixture at these (p,) covariates. The other methods take them to be zero."""
        if not (p := self.model.covariates):
            return self
        z, parts = np.broadcast_to(_numbers("covariates", covariates), p), unpack(self.theta)
        logits = parts.log_weights + parts.weight_slopes @ z
        return replace(
            self,
            weights=np.exp(logits - np.logaddexp.reduce(logits)),
            locations=self.locations + z @ parts.centre_slopes,
            weight_slopes=None,
            location_slopes=None,
        )

    def rvs(self, n: int, seed: int | np.random.Generator | None = None) -> np.ndarray:
        """(n, d) random draws."""
        rng = np.random.default_rng(seed)
        return draw_mixture(rng, self.theta, whole_number("n", n, 0, MAX_ROWS), box=self.box)

    def component(self, k: int) -> "Mixture":
        """Component k alone."""
        shapes = None if self.shapes is None else self.shapes[k]
        nu = self.nu[k] if np.ndim(self.nu) else self.nu
        return Mixture(np.ones(1), self.locations[k], self.scales[k], shapes, nu)

    def marginal(self, columns: list[int]) -> "Mixture":
        """The distribution of these columns, which is of the same family."""
        scales, shapes = self.scales[:, columns][:, :, columns], None
        if self.shapes is not None:
            sizes, axes = np.linalg.eigh(scales)
            inverse_roots = axes / np.sqrt(sizes)[:, None] @ axes.mT
            deltas = np.einsum("kij,kj->ki", inverse_roots, offsets(self.theta)[:, columns])
            shapes = deltas / np.sqrt(1 - (deltas**2).sum(1, keepdims=True))
        by_column = {name: getattr(self, name) for name in ("locations", "box", "location_slopes")}
        kept = {name: each[..., columns] for name, each in by_column.items() if each is not None}
        return replace(self, scales=scales, shapes=shapes, **kept)

    @property
    def means(self) -> np.ndarray:
        """(K, d) component means; NaN for ν ≤ 1."""
        return self.locations + mean_shifts(self.theta)

    @property
    def covariances(self) -> np.ndarray:
        """(K, d, d) component covariances; NaN for ν ≤ 2."""
        etas, shifts = unpack(self.theta).etas[:, None, None], mean_shifts(self.theta)
        room = np.where(etas < 0.5, 1 - 2 * etas, np.nan)
        return self.scales / room - shifts[:, :, None] * shifts[:, None]

    def __repr__(self) -> str:
        details = f", weights=[{', '.join(f'{weight:.3f}' for weight in self.weights)}]"
        if self.nu is not None:
            details += f", nu={', '.join(f'{nu:.4g}' for nu in np.atleast_1d(self.nu))}"
        if self.background is not None:
            details += f", background={self.background:.3g}"
        return f"Mixture({self.name}, d={self.dimensions}{details})"
