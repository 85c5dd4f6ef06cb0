"""The parameters that fitting works in: one array `theta`, with a slab for each component.

A slab has d columns. Its rows are

    WEIGHT       the log weight, in the first column; the weights sum to one
    ETA          η = 1/ν, likewise; 0 for N and SN
    BACKGROUND   the share of all rows that belong to no component, likewise
    CENTRE       m = μ + bΔ, with b = √(2/π)
    SHAPE        ℓ, parallel to L⁻¹Δ and as long as λ; 0 for N and T
    FACTOR...    d rows: L, lower triangular, with LLᵀ = Σ − b²ΔΔᵀ

and then, for p covariates, p rows of the log weight's slopes and p rows of the centre's.

Every slab is complete in itself, so components can be reordered or copied freely. A shared
parameter has the same value in every slab, and one coordinate of its own: see `Model.slots`.

For a skew-normal, m and LLᵀ are the mean and covariance, so a change of shape leaves both alone.
That straightens the curved ridge along which μ, Σ and λ trade off, for optimiser and sampler
alike. Gradients use the same layout. The functions here accept leading batch axes.
"""

from math import lgamma
from typing import Any, NamedTuple

import numpy as np

WEIGHT, ETA, BACKGROUND, CENTRE, SHAPE, FACTOR = range(6)
B = (2 / np.pi) ** 0.5
"""E|Z|, for a standard normal Z."""
SPREAD = 1 - B**2
"""Var|Z|. L⁻¹Δ = ℓ / sqrt(1 + SPREAD ℓ·ℓ)."""


class Parts(NamedTuple):
    """The rows of `theta` by name, as arrays or tensors. None stands for zeros."""

    log_weights: Any
    centres: Any
    factors: Any
    skews: Any = None
    etas: Any = None
    background: Any = None
    weight_slopes: Any = None
    """(K, p)."""
    centre_slopes: Any = None
    """(K, p, d)."""


def unpack(theta: Any, d: int | None = None, p: int | None = None) -> Parts:
    """Views of the parts. A tensor needs its numbers of columns and covariates given."""
    d = theta.shape[-1] if d is None else d
    p = (theta.shape[-2] - FACTOR - d) // 2 if p is None else p
    slopes = FACTOR + d
    return Parts(
        theta[..., WEIGHT, 0],
        theta[..., CENTRE, :],
        theta[..., FACTOR:slopes, :],
        theta[..., SHAPE, :],
        theta[..., ETA, 0],
        theta[..., BACKGROUND, 0],
        theta[..., slopes : slopes + p, 0],
        theta[..., slopes + p :, :],
    )


def pack(parts: Parts) -> np.ndarray:
    """`theta` from its parts."""
    *batch, d = parts.centres.shape
    p = 0 if parts.weight_slopes is None else parts.weight_slopes.shape[-1]
    p = p if parts.centre_slopes is None else parts.centre_slopes.shape[-2]
    theta = np.zeros((*batch, FACTOR + d + 2 * p, d))
    for view, value in zip(unpack(theta), parts, strict=True):
        if value is not None:
            view[...] = value
    return theta


class Units(NamedTuple):
    """Standardised values are (x − shift) / unit, and covariates z / covariate_unit."""

    shift: np.ndarray
    unit: np.ndarray
    covariate_unit: np.ndarray = np.empty(0)

    @property
    def aspect(self) -> np.ndarray:
        """(d,) the standardised widths of a sphere in the data's units."""
        return np.exp(np.log(self.unit).mean()) / self.unit

    @classmethod
    def around(cls, theta: np.ndarray) -> "Units":
        """The overall centre and spread of a mixture."""
        parts = unpack(theta)
        weights = np.exp(parts.log_weights)
        shift = weights @ parts.centres
        variances = weights @ ((parts.factors**2).sum(-1) + (parts.centres - shift) ** 2)
        return cls(shift, np.sqrt(variances), np.ones(parts.weight_slopes.shape[-1]))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """(n, d) standardised values. NumPy is far quicker on long rows, so many are joined."""
        if len(values) < 2048:
            return (values - self.shift) / self.unit
        whole, scaled = len(values) // 256 * 256, np.empty(values.shape)
        for rows, times in (slice(whole), 256), (slice(whole, None), 1):
            if len(values[rows]):
                part = scaled[rows].reshape(-1, times * len(self.unit))
                np.subtract(values[rows].reshape(part.shape), np.tile(self.shift, times), out=part)
                part /= np.tile(self.unit, times)
        return scaled

    def restore(self, theta: np.ndarray) -> np.ndarray:
        """The parameters of x, given those of its standardised values."""
        moved = theta.copy()
        parts = unpack(moved)
        parts.centres[...] = self.shift + self.unit * parts.centres
        parts.factors[...] *= self.unit[:, None]
        if len(self.covariate_unit):
            parts.weight_slopes[...] /= self.covariate_unit
            parts.centre_slopes[...] *= self.unit / self.covariate_unit[:, None]
        return moved

    def standardise(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `restore`."""
        return Units(-self.shift / self.unit, 1 / self.unit, 1 / self.covariate_unit).restore(theta)


def _square(vectors: np.ndarray) -> np.ndarray:
    return (vectors**2).sum(-1, keepdims=True)


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., :, None] * vectors[..., None, :]


def _rotation(factors: np.ndarray) -> np.ndarray:
    """The orthogonal R for which F = (FFᵀ)^(1/2) R."""
    left, _, right = np.linalg.svd(factors)
    return left @ right


def _stretch(directions: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The symmetric root of I + gain vvᵀ."""
    root = np.sqrt(1 + gain * _square(directions))
    return np.eye(directions.shape[-1]) + (gain / (1 + root))[..., None] * _outer(directions)


def offsets(theta: np.ndarray) -> np.ndarray:
    """Δ = Σ^(1/2) λ / sqrt(1 + λ·λ) for each component."""
    _, _, factors, skews, *_ = unpack(theta)
    return np.einsum("...ij,...j", factors, skews) / np.sqrt(1 + SPREAD * _square(skews))


def _mean_gain(eta: float) -> float:
    """E[U^(−1/2)]."""
    if eta < 1e-5:
        return 1 + 0.75 * eta
    return (
        np.exp(lgamma((1 / eta - 1) / 2) - lgamma(0.5 / eta)) / np.sqrt(2 * eta)
        if eta < 1
        else np.nan
    )


def mean_shifts(theta: np.ndarray) -> np.ndarray:
    """Each component's mean less its location: NaN for ν ≤ 1."""
    etas = theta[..., ETA, :1]
    return B * (np.vectorize(_mean_gain)(etas) if etas.any() else 1.0) * offsets(theta)


def mean_of_first(theta: np.ndarray) -> np.ndarray:
    """What orders the components: the first column's mean, or its location where it has no mean."""
    if not theta[..., SHAPE, :].any():
        return theta[..., CENTRE, 0]
    return (theta[..., CENTRE, :] - B * offsets(theta) + np.nan_to_num(mean_shifts(theta)))[..., 0]


def to_public(theta: np.ndarray) -> dict[str, np.ndarray]:
    """Each block by its public name, such as locations μ, scales Σ and shapes λ, by component."""
    parts = unpack(theta)
    skews, log_weights = parts.skews, parts.log_weights
    roots = parts.factors @ _stretch(skews, B**2 / (1 + SPREAD * _square(skews)))
    with np.errstate(divide="ignore"):
        nu = 1 / parts.etas
    return {
        "weights": np.exp(log_weights),
        "locations": parts.centres - B * offsets(theta),
        "scales": roots @ roots.mT,
        "shapes": np.einsum("...ij,...j", _rotation(roots), skews) if skews.any() else skews,
        "nu": nu,
        "background": parts.background,
        "weight_slopes": parts.weight_slopes - parts.weight_slopes[..., :1, :],
        "location_slopes": parts.centre_slopes,
    }


def from_public(
    weights: np.ndarray,
    locations: np.ndarray,
    scales: np.ndarray,
    shapes: np.ndarray | None = None,
    nu: Any = None,
    background: Any = None,
    weight_slopes: np.ndarray | None = None,
    location_slopes: np.ndarray | None = None,
) -> np.ndarray:
    """The inverse of `to_public`. ν and the background may lack the axis of components."""

    def by_component(value: Any) -> np.ndarray:
        return np.asarray(value) if np.ndim(value) == weights.ndim else np.asarray(value)[..., None]

    parts = Parts(
        np.log(np.maximum(weights, np.finfo(float).tiny)),
        locations,
        lower := np.linalg.cholesky(scales),
        etas=None if nu is None else 1 / by_component(nu),
        background=None if background is None else by_component(background),
        weight_slopes=weight_slopes,
        centre_slopes=location_slopes,
    )
    if shapes is None:
        return pack(parts)
    turned = np.einsum("...ji,...j", _rotation(lower), shapes)
    deltas = turned / np.sqrt(1 + _square(shapes))
    inner = np.linalg.cholesky(np.eye(shapes.shape[-1]) - B**2 * _outer(deltas))
    stretch = np.sqrt(1 - B**2 * _square(deltas))
    skews = np.linalg.solve(inner, turned[..., None])[..., 0] * stretch
    centres = locations + B * np.einsum("...ij,...j", lower, deltas)
    return pack(parts._replace(centres=centres, factors=lower @ inner, skews=skews))


def permute(theta: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Reorder the components. Both arguments may have batch axes."""
    return np.take_along_axis(theta, order[..., None, None], axis=-3)


def padded(theta: np.ndarray, components: int) -> np.ndarray:
    """The same density with more components: the heaviest is shared among copies of itself."""
    heaviest, extra = theta[:, WEIGHT, 0].argmax(), components - len(theta)
    full = np.concatenate([theta, theta[[heaviest] * extra]])
    full[[heaviest, *range(len(theta), components)], WEIGHT, 0] -= np.log(1 + extra)
    return full
