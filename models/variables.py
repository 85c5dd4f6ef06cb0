"""The variables that carry the priors, for standardised columns: their shapes, and the way between
them and `theta`. All of it follows from the model's table of blocks.

The functions that take `xp` work on arrays with batch axes (NumPy) and on tensors (PyTensor).
"""

from math import prod
from typing import Any

import numpy as np

from grbmix.models.parameters import Parts, pack, unpack
from grbmix.models.spec import Block, Model, Scope

TRANSFORMS = {"weights": "_simplex__", "nu": "_log__", "background": "_logodds__"}
"""What PyMC adds to the names of the variables that it transforms."""
_PLAIN = {
    "locations": "standard_centres",
    "shapes": "skews",
    "weight_slopes": "standard_weight_slopes",
    "location_slopes": "standard_location_slopes",
}
"""The blocks whose variable is simply their free entries."""


def _factor_patterns(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Which width each row of L has, and where its tilts lie."""
    widths = np.unique(np.diag(block.pattern), return_inverse=True)[1]
    return widths, np.tril(block.pattern >= 0, -1)


def shapes(model: Model, d: int) -> dict[str, tuple]:
    """The free variables in the sampler's order."""
    k = model.components
    found: dict[str, tuple] = {}
    for block in model.present(d):
        copies = k if block.scope is Scope.EACH else 1
        if block.name in _PLAIN:
            found[_PLAIN[block.name]] = copies, block.size
        elif block.name == "scales":
            widths, tilts = _factor_patterns(block)
            found["log_widths"] = copies, int(widths.max()) + 1
            if tilts.any():
                found["tilts"] = copies, int(tilts.sum())
        else:
            found[block.name] = (copies,) if block.scope is Scope.EACH else ()
    return found


def _spread(entries: Any, free: np.ndarray) -> Any:
    """(..., free.sum()) entries in their places, with zeros between."""
    return entries[..., np.maximum(np.cumsum(free).reshape(free.shape) - 1, 0)] * free


def assemble(values: dict[str, Any], model: Model, aspect: Any, d: int, xp: Any) -> Parts:
    """The parts of standardised `theta`; a shared one has one component, to be broadcast.

    `aspect` (d,) is the standardised width of each column of a sphere.
    """
    parts = {"log_weights": xp.log(values["weights"])}
    for block in model.present(d):
        if block.name in _PLAIN:
            parts[block.part] = _spread(values[_PLAIN[block.name]], block.pattern >= 0)
        elif block.name == "scales":
            widths, tilts = _factor_patterns(block)
            sizes = xp.exp(values["log_widths"])[..., widths] * (aspect if block.size < d else 1)
            tilted = np.eye(d) + (_spread(values["tilts"], tilts) if tilts.any() else 0)
            parts["factors"] = sizes[..., None] * tilted
        elif block.name != "weights":
            value = (
                values[block.name] if block.scope is Scope.EACH else values[block.name][..., None]
            )
            parts[block.part] = 1 / value if block.name == "nu" else value
    return Parts(**parts)


def links(numbers: dict[str, np.ndarray], model: Model, aspect: np.ndarray) -> np.ndarray:
    """`assemble` as a table. Each entry of `theta` is a gain times two values, which are given by
    their `numbers`: (K, rows, d, 3). The number after the last stands for 1.

    The values are the variables' entries, but for log weights, widths and η = 1/ν.
    """
    d, one = len(aspect), sum(each.size for each in numbers.values())
    table = np.zeros((3, *model.slots(d).shape))
    table[1:] = one
    gains, firsts, seconds = map(unpack, table)
    for block in model.present(d):
        gain, first, free = (
            getattr(gains, block.part),
            getattr(firsts, block.part),
            block.pattern >= 0,
        )
        gain[:] = free
        if block.name in _PLAIN:
            first[:, free] = numbers[_PLAIN[block.name]]
        elif block.name == "scales":
            widths, tilts = _factor_patterns(block)
            gain *= aspect[:, None] if block.size < d else 1
            first[:] = numbers["log_widths"][:, widths, None]
            seconds.factors[:, tilts] = numbers.get("tilts", one)
        else:
            first[:] = numbers[block.name]
    return np.moveaxis(table, 0, -1)


def free_variables(theta: np.ndarray, model: Model, aspect: np.ndarray) -> dict[str, np.ndarray]:
    """The inverse of `assemble`, for one `theta`."""
    parts, d = unpack(theta), theta.shape[-1]
    values = {"weights": np.exp(parts.log_weights)}
    for block in model.present(d):
        part = getattr(parts, block.part)[: None if block.scope is Scope.EACH else 1]
        if block.name in _PLAIN:
            values[_PLAIN[block.name]] = part[:, block.pattern >= 0]
        elif block.name == "scales":
            widths, tilts = _factor_patterns(block)
            sizes = np.einsum("kii->ki", part)
            logs = np.log(sizes / (aspect if block.size < d else 1))
            values["log_widths"] = logs[:, : widths.max() + 1]
            if tilts.any():
                values["tilts"] = (part / sizes[..., None])[:, tilts]
        elif block.name != "weights":
            part = part if block.scope is Scope.EACH else part[0]
            values[block.name] = 1 / part if block.name == "nu" else part
    return values


def inside(theta: np.ndarray, model: Model, blur: np.ndarray) -> np.ndarray:
    """A maximum may lie at ν = ∞, the shape limit, zero width or no background, where the priors
    have no mass."""
    start, diagonal = theta.copy(), np.arange(theta.shape[-1])
    parts = unpack(start)
    parts.etas[:] = np.maximum(parts.etas, 0.03)
    parts.background[:] = np.maximum(parts.background, 1e-3) * model.background
    parts.skews[:] /= np.maximum(1, np.linalg.norm(parts.skews, axis=1, keepdims=True) / 6)
    widths = parts.factors[:, diagonal, diagonal]
    parts.factors[:, diagonal, diagonal] = np.maximum(widths, 0.3 * blur)
    return start


def split(vector: Any, model: Model, d: int) -> dict[str, Any]:
    """The unconstrained variables in the sampler's vector, by PyMC's names for them."""
    values, first = {}, 0
    batch = vector.shape[:-1]
    for name, shape in shapes(model, d).items():
        shape = (shape[0] - 1,) if name == "weights" else shape
        entries = vector[..., first : first + prod(shape)]
        values[name + TRANSFORMS.get(name, "")] = entries.reshape((*batch, *shape))
        first += prod(shape)
    return values


def to_vector(theta: np.ndarray, model: Model, aspect: np.ndarray) -> np.ndarray:
    """The sampler's vector for standardised `theta`."""
    values = free_variables(theta, model, aspect)
    logs = {name: np.log(values[name]) for name in TRANSFORMS if name in values}
    logs["weights"] = (logs["weights"] - logs["weights"].mean())[:-1]
    if "background" in logs:
        logs["background"] -= np.log1p(-values["background"])
    return np.concatenate([np.ravel(value) for value in (values | logs).values()])


def constrained(vectors: np.ndarray, model: Model, d: int) -> dict[str, np.ndarray]:
    """The variables' own values, with batch axes."""
    values = split(vectors, model, d)
    logits = values["weights_simplex__"]
    logits = np.concatenate([logits, -logits.sum(-1, keepdims=True)], axis=-1)
    values["weights"] = np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
    values["nu"] = np.exp(values.get("nu_log__", 0.0))
    values["background"] = 1 / (1 + np.exp(-values.get("background_logodds__", 0.0)))
    return values


def from_vector(vectors: np.ndarray, model: Model, aspect: np.ndarray) -> np.ndarray:
    """The inverse of `to_vector`, with batch axes."""
    d = len(aspect)
    return pack(assemble(constrained(vectors, model, d), model, aspect, d, np))
