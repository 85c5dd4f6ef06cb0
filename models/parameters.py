"""The parameters that fitting works in: one array `theta` of shape (K, FACTOR + d, d).

For component k,

    theta[k, WEIGHT, 0]   the log weight
    theta[0, ETA, 0]      η = 1/ν, shared by all components; 0 for N and SN
    theta[k, CENTRE]      m = μ + bΔ, with b = √(2/π)
    theta[k, FACTOR:]     L, lower triangular, with LLᵀ = Σ − b²ΔΔᵀ
    theta[k, SHAPE]       ℓ, parallel to L⁻¹Δ and as long as λ; 0 for N and T

For a skew-normal, m and LLᵀ are the mean and covariance, so a change of shape leaves both alone.
That straightens the curved ridge along which μ, Σ and λ trade off, for optimiser and sampler
alike. Gradients and steps use the same layout. The functions here accept leading batch axes.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np

WEIGHT, ETA, CENTRE, SHAPE, FACTOR = range(5)
B = (2 / np.pi) ** 0.5
"""E|Z|, for a standard normal Z."""
SPREAD = 1 - B**2
"""Var|Z|. L⁻¹Δ = ℓ / sqrt(1 + SPREAD ℓ·ℓ)."""


def pack(
    log_weights: np.ndarray,
    centres: np.ndarray,
    factors: np.ndarray,
    skews: np.ndarray | float,
    eta: np.ndarray | float,
) -> np.ndarray:
    """`theta` from its parts."""
    d = centres.shape[-1]
    theta = np.zeros((*centres.shape[:-1], FACTOR + d, d))
    theta[..., WEIGHT, 0] = log_weights
    theta[..., 0, ETA, 0] = eta
    theta[..., CENTRE, :] = centres
    theta[..., SHAPE, :] = skews
    theta[..., FACTOR:, :] = factors
    return theta


def unpack(theta: np.ndarray) -> tuple[np.ndarray, ...]:
    """Views of log weights, centres, factors, skews and η."""
    return (
        theta[..., WEIGHT, 0],
        theta[..., CENTRE, :],
        theta[..., FACTOR:, :],
        theta[..., SHAPE, :],
        theta[..., 0, ETA, 0],
    )


class Units(NamedTuple):
    """Standardised values are (x − shift) / unit."""

    shift: np.ndarray
    unit: np.ndarray

    def restore(self, theta: np.ndarray) -> np.ndarray:
        """The parameters of x, given those of its standardised values."""
        moved = theta.copy()
        moved[..., CENTRE, :] = self.shift + self.unit * theta[..., CENTRE, :]
        moved[..., FACTOR:, :] *= self.unit[:, None]
        return moved

    def standardise(self, theta: np.ndarray) -> np.ndarray:
        """The inverse of `restore`."""
        return Units(-self.shift / self.unit, 1 / self.unit).restore(theta)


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
    _, _, factors, skews, _ = unpack(theta)
    return np.einsum("...ij,...j", factors, skews) / np.sqrt(1 + SPREAD * _square(skews))


@np.vectorize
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
    return B * _mean_gain(theta[..., :1, ETA, :1]) * offsets(theta)


def mean_of_first(theta: np.ndarray) -> np.ndarray:
    """What orders the components: the first column's mean, or its location where it has no mean."""
    return (theta[..., CENTRE, :] - B * offsets(theta) + np.nan_to_num(mean_shifts(theta)))[..., 0]


def to_public(theta: np.ndarray) -> tuple[np.ndarray, ...]:
    """Weights, locations μ, scales Σ, shapes λ and η."""
    log_weights, centres, factors, skews, eta = unpack(theta)
    roots = factors @ _stretch(skews, B**2 / (1 + SPREAD * _square(skews)))
    shapes = np.einsum("...ij,...j", _rotation(roots), skews) if skews.any() else skews
    return np.exp(log_weights), centres - B * offsets(theta), roots @ roots.mT, shapes, eta


def from_public(
    weights: np.ndarray,
    locations: np.ndarray,
    scales: np.ndarray,
    shapes: np.ndarray | None,
    eta: np.ndarray | float,
) -> np.ndarray:
    """The inverse of `to_public`."""
    log_weights = np.log(np.maximum(weights, np.finfo(float).tiny))
    lower = np.linalg.cholesky(scales)
    if shapes is None:
        return pack(log_weights, locations, lower, 0.0, eta)
    turned = np.einsum("...ji,...j", _rotation(lower), shapes)
    deltas = turned / np.sqrt(1 + _square(shapes))
    inner = np.linalg.cholesky(np.eye(shapes.shape[-1]) - B**2 * _outer(deltas))
    stretch = np.sqrt(1 - B**2 * _square(deltas))
    skews = np.linalg.solve(inner, turned[..., None])[..., 0] * stretch
    centres = locations + B * np.einsum("...ij,...j", lower, deltas)
    return pack(log_weights, centres, lower @ inner, skews, eta)


def first_column(theta: np.ndarray) -> np.ndarray:
    """The parameters of the first column's marginal distribution."""
    log_weights, centres, factors, skews, eta = unpack(theta)
    skew = skews[..., :1] / np.sqrt(1 + SPREAD * _square(skews[..., 1:]))
    return pack(log_weights, centres[..., :1], factors[..., :1, :1], skew, eta)
