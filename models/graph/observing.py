"""The kernel's likelihood as a term of anyone's PyMC model."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold
from pytensor.tensor import TensorVariable as Tensor

from grbmix.models.checks import GrbmixError
from grbmix.models.graph.distributions import inverse_root
from grbmix.models.graph.pytensor_internals import numpy_function
from grbmix.models.parameters import SPREAD, B, Parts, Units
from grbmix.models.spec import Family, Model
from grbmix.models.special.scale_grid import LEAST_ETA


def checked_blocks(given: dict[str, Any], d: int) -> tuple[dict[str, Tensor], Model]:
    """The public blocks as tensors with a row for each component, and the model that they make."""
    tensors = {n: pt.as_tensor(v).astype("float64") for n, v in given.items() if v is not None}
    lengths = constant_fold([each.shape for each in tensors.values()], raise_not_constant=False)
    found = numpy_function([], [pt.as_tensor(each) for each in lengths])()
    shapes = {name: tuple(map(int, shape)) for name, shape in zip(tensors, found, strict=True)}
    if len(shapes["weights"]) != 1:
        raise GrbmixError(f"weights must have shape (K,), not {shapes['weights']}")
    (k,) = shapes["weights"]
    each = {"locations": (d,), "scales": (d, d), "shapes": (d,)}
    for name, shape in shapes.items():
        own = each.get(name, ())
        if shape not in ((k, *own), (1, *own), own) or (name == "background" and shape):
            wanted = own if name == "background" else f"{(k, *own)}, or {own} if they are shared"
            raise GrbmixError(
                f"for {k} components of {d} columns, {name} must have shape {wanted}, not {shape}"
            )
        tensors[name] = pt.broadcast_to(pt.specify_shape(tensors[name], shape), (k, *own))
    family = Family.of("shapes" in tensors, "nu" in tensors)
    own_nu = k > 1 and shapes.get("nu") == (k,)
    return tensors, Model(k, family, own_nu=own_nu, background="background" in tensors)


def _cholesky(matrices: Tensor, d: int) -> Tensor:
    """For one or two columns, a call to LAPACK would cost as much as the likelihood."""
    if d > 2:
        return pt.linalg.cholesky((matrices + matrices.mT) / 2)
    first = pt.sqrt(matrices[:, :1, :1])
    if d == 1:
        return first
    below = (matrices[:, 1:, :1] + matrices[:, :1, 1:]) / (2 * first)
    last = pt.sqrt(matrices[:, 1:, 1:] - below**2)
    return first * np.diag([1.0, 0.0]) + below * np.eye(2, k=-1) + last * np.diag([0.0, 1.0])


def _times_root(matrices: Tensor, vectors: Tensor, d: int) -> Tensor:
    """Σ^(1/2) v, with the symmetric root."""
    if d > 2:
        vectors = (inverse_root(matrices) * vectors[:, None]).sum(-1)
        return (matrices * vectors[:, None]).sum(-1)
    if d == 1:
        return pt.sqrt(matrices[:, 0]) * vectors
    a, b, c = matrices[:, 0, :1], matrices[:, 1, :1], matrices[:, 1, 1:]
    root = pt.sqrt(a * c - b * b)
    return ((matrices * vectors[:, None]).sum(-1) + root * vectors) / pt.sqrt(a + c + 2 * root)


def standard_parts(blocks: dict[str, Tensor], units: Units) -> Parts:
    """`from_public` and then `Units.standardise`, for the tensors of `checked_blocks`."""
    d, centres, scales, skews = len(units.unit), blocks["locations"], blocks["scales"], None
    if "shapes" in blocks:
        square = (blocks["shapes"] ** 2).sum(-1, keepdims=True)
        offsets = _times_root(scales, blocks["shapes"], d) / pt.sqrt(1 + square)
        centres = centres + B * offsets
        scales = scales - B**2 * offsets[:, :, None] * offsets[:, None]
    factors = _cholesky(scales, d)
    if "shapes" in blocks:
        solved: list[Tensor] = []  # L⁻¹Δ
        for i in range(d):
            known = sum(factors[:, i, j] * solved[j] for j in range(i))
            solved.append((offsets[:, i] - known) / factors[:, i, i])
        skews = pt.stack(solved, axis=1) * pt.sqrt(1 + SPREAD * square)
    return Parts(
        pt.log(blocks["weights"] / blocks["weights"].sum()),
        (centres - units.shift) / units.unit,
        factors / units.unit[:, None],
        skews,
        pt.switch(blocks["nu"] > 0, 1 / blocks["nu"] + LEAST_ETA, np.nan)
        if "nu" in blocks
        else None,
        blocks.get("background"),
    )
