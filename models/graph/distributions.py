"""The multivariate skew-normal and skew-t as PyMC distributions."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.compile.builders import OpFromGraph
from pytensor.tensor import TensorVariable as Tensor
from pytensor.tensor.random.op import RandomVariable

from grbmix.models.draws import draw_components
from grbmix.models.graph.logpdf import log_standard_density
from grbmix.models.parameters import B, from_public
from grbmix.models.special.scale_grid import LEAST_ETA


def inverse_root(matrices: Tensor) -> Tensor:
    """The symmetric Σ^(−1/2), with a gradient that is finite where eigenvalues coincide."""

    def pullback(inputs: list[Tensor], _: list[Tensor], cotangents: list[Tensor]) -> list[Tensor]:
        sizes, axes = pt.linalg.eigh(inputs[0])
        left = pt.sqrt(sizes)[..., :, None]
        right = pt.sqrt(sizes)[..., None, :]
        turned = axes.mT @ cotangents[0] @ axes
        return [axes @ (-(turned + turned.mT) / (2 * left * right * (left + right))) @ axes.mT]

    inner = matrices.type()
    sizes, axes = pt.linalg.eigh(inner)
    root = axes / pt.sqrt(sizes)[..., None, :] @ axes.mT
    return OpFromGraph([inner], [root], pullback=pullback, inline=True)(matrices)


def _logp(value: Tensor, mu: Tensor, scale: Tensor, lam: Tensor, nu: Tensor | None) -> Tensor:
    root = inverse_root(scale)
    z = (root * (value - mu)[..., None, :]).sum(-1)
    eta = None if nu is None else 1 / nu + LEAST_ETA
    d = value.shape[-1].astype("float64")
    diagonal = pt.diagonal(pt.linalg.cholesky(scale), axis1=-2, axis2=-1)
    logp = log_standard_density((z**2).sum(-1), (lam * z).sum(-1), eta, d) - pt.log(diagonal).sum(
        -1
    )
    conditions = [diagonal > 0] if nu is None else [diagonal > 0, nu > 0]
    return check_parameters(logp, *conditions, msg="scale is positive definite, and nu > 0")


def _draw(
    rng: np.random.Generator, mu: Any, scale: Any, lam: Any, nu: Any, size: Any
) -> np.ndarray:
    batch = np.broadcast_shapes(mu.shape[:-1], scale.shape[:-2], lam.shape[:-1])
    d = mu.shape[-1]
    size = np.broadcast_shapes(batch, np.shape(nu)) if size is None else tuple(size)
    mu, lam = (np.broadcast_to(vector, (*batch, d)).reshape(-1, d) for vector in (mu, lam))
    scale = np.broadcast_to(scale, (*batch, d, d)).reshape(-1, d, d)
    theta = from_public(np.ones(len(mu)), mu, scale, lam)
    which = np.broadcast_to(np.arange(len(mu)).reshape(batch), size).ravel()
    return draw_components(rng, theta, which, 1 / np.broadcast_to(nu, size).ravel()).reshape(
        *size, d
    )


def _support_point(size: Tensor, mu: Tensor, scale: Tensor, lam: Tensor, *nu: Tensor) -> Tensor:
    """The skew-normal's mean."""
    direction = (inverse_root(scale) * lam[..., None, :]).sum(-1)
    offset = (scale * direction[..., None, :]).sum(-1) / pt.sqrt(
        1 + (lam**2).sum(-1, keepdims=True)
    )
    point = pt.broadcast_arrays(mu + B * offset, *(each[..., None] for each in nu))[0]
    return point if rv_size_is_none(size) else pt.full((*size, point.shape[-1]), point)


class _SkewNormalRV(RandomVariable):
    name = "mv_skew_normal"
    signature = "(d),(d,d),(d)->(d)"
    dtype = "floatX"
    _print_name = ("MvSkewNormal", r"\operatorname{MvSkewNormal}")

    @classmethod
    def rng_fn(cls, rng: Any, mu: Any, scale: Any, lam: Any, size: Any) -> np.ndarray:
        return _draw(rng, mu, scale, lam, np.inf, size)


class _SkewTRV(RandomVariable):
    name, signature, dtype = "mv_skew_t", "(d),(d,d),(d),()->(d)", "floatX"
    _print_name = ("MvSkewT", r"\operatorname{MvSkewT}")

    @classmethod
    def rng_fn(cls, rng: Any, mu: Any, scale: Any, lam: Any, nu: Any, size: Any) -> np.ndarray:
        return _draw(rng, mu, scale, lam, nu, size)


def _tensors(*values: Any) -> list[Tensor]:
    return [pt.as_tensor(value).astype("float64") for value in values]


class MvSkewNormal(pm.Continuous):
    """2 φ_d(x; μ, Σ) Φ(λ·z), where z = Σ^(−1/2)(x − μ) with the symmetric root.

    `mu` and `lam` have shape (..., d), and `scale` (..., d, d).
    """

    rv_op = _SkewNormalRV()

    @classmethod
    def dist(cls, mu: Any, scale: Any, lam: Any, **kwargs: Any) -> Tensor:
        return super().dist(_tensors(mu, scale, lam), **kwargs)

    def support_point(rv: Any, size: Tensor, *parameters: Tensor) -> Tensor:
        return _support_point(size, *parameters)

    def logp(value: Any, mu: Tensor, scale: Tensor, lam: Tensor) -> Tensor:
        return _logp(value, mu, scale, lam, None)


class MvSkewT(pm.Continuous):
    """2 t_d(x; μ, Σ, ν) T_(ν+d)(λ·z sqrt((ν + d) / (ν + z·z))), after Azzalini and Capitanio.

    The parameters are those of `MvSkewNormal`, and `nu`.
    """

    rv_op = _SkewTRV()

    @classmethod
    def dist(cls, mu: Any, scale: Any, lam: Any, nu: Any, **kwargs: Any) -> Tensor:
        return super().dist(_tensors(mu, scale, lam, nu), **kwargs)

    def support_point(rv: Any, size: Tensor, *parameters: Tensor) -> Tensor:
        return _support_point(size, *parameters)

    def logp(value: Any, mu: Tensor, scale: Tensor, lam: Tensor, nu: Tensor) -> Tensor:
        return _logp(value, mu, scale, lam, nu)
