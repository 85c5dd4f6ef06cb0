"""The PyMC model's unconstrained variables as one vector, and as `theta`."""

from math import prod
from typing import Any

import numpy as np

from grbmix.models.parameters import ETA, FACTOR, SHAPE, pack, unpack
from grbmix.models.spec import Family, Model


def _layout(k: Any, d: int, family: Family) -> dict[str, tuple]:
    """The shapes of the model's unconstrained variables, in the vector's order."""
    return {
        "weights_simplex__": (k - 1,),
        "standard_centres": (k, d),
        "log_widths": (k, d),
        "tilts": (k, d * (d - 1) // 2),
        "skews": (k, d * family.skewed),
        "nu_log__": () if family.heavy else (0,),
    }


def split(vector: Any, k: Any, d: int, family: Family) -> dict[str, Any]:
    """The variables in a tensor, or in an array with batch axes."""
    values, first = {}, 0
    batch = vector.shape[:-1] if vector.ndim > 1 else ()
    for name, shape in _layout(k, d, family).items():
        size = prod(shape)
        values[name] = vector[..., first : first + size].reshape((*batch, *shape))
        first += size
    return values


def to_vector(theta: np.ndarray, family: Family) -> np.ndarray:
    """From standardised `theta`."""
    log_weights, centres, factors, skews, eta = unpack(theta)
    widths = np.einsum("kii->ki", factors)
    tilts = (factors / widths[..., None])[:, *np.tril_indices(theta.shape[-1], -1)]
    parts = [(log_weights - log_weights.mean())[:-1], centres, np.log(widths), tilts]
    parts += [skews] * family.skewed + ([-np.log(eta)] if family.heavy else [])
    return np.concatenate([np.ravel(part) for part in parts])


def free_variables(theta: np.ndarray, family: Family) -> dict[str, np.ndarray]:
    """From standardised `theta`, the model's free variables before PyMC's transforms."""
    log_weights, *_, eta = unpack(theta)
    values = split(to_vector(theta, family), len(theta), theta.shape[-1], family)
    if values.pop("weights_simplex__").size:
        values["weights"] = np.exp(log_weights)
    if values.pop("nu_log__").size:
        values["nu"] = 1 / eta
    return {name: value for name, value in values.items() if value.size}


def inside(theta: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """A maximum may lie at ν = ∞, the shape limit or zero width, where no prior mass is."""
    start, diagonal = theta.copy(), np.arange(theta.shape[-1])
    start[0, ETA, 0] = max(start[0, ETA, 0], 0.03)
    start[:, SHAPE] /= np.maximum(1, np.linalg.norm(start[:, SHAPE], axis=1, keepdims=True) / 6)
    widths = start[:, FACTOR + diagonal, diagonal]
    start[:, FACTOR + diagonal, diagonal] = np.maximum(widths, 0.3 * blur)
    return start


def from_vector(vectors: np.ndarray, model: Model, d: int) -> np.ndarray:
    """The inverse of `to_vector`, with batch axes."""
    logits, centres, log_widths, tilts, skews, log_nu = split(
        vectors, model.components, d, model.family
    ).values()
    logits = np.concatenate([logits, -logits.sum(-1, keepdims=True)], axis=-1)
    factors = np.zeros((*centres.shape, d)) + np.eye(d)
    factors[..., *np.tril_indices(d, -1)] = tilts
    return pack(
        logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True),
        centres,
        factors * np.exp(log_widths)[..., None],
        skews if model.family.skewed else 0.0,
        np.exp(-log_nu) if model.family.heavy else 0.0,
    )
