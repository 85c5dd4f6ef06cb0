"""The PyMC model of a mixture: the one that MAP maximises, NUTS samples and users extend."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from grbmix.models.coordinates import LEAST_ETA, Space, as_point
from grbmix.models.draws import draw_mixture
from grbmix.models.graph.distributions import inverse_root
from grbmix.models.graph.kernel_op import KernelLoglik
from grbmix.models.graph.logpdf import mixture_logpdf, natural
from grbmix.models.kernel.points import Points
from grbmix.models.parameters import SPREAD, Units, pack, unpack
from grbmix.models.priors import Priors
from grbmix.models.spec import Family, Model


class Flat(NamedTuple):
    """No priors. The free variables are a step from `anchor`, as in `models.steps`."""

    anchor: np.ndarray
    space: Space


class _Parts(NamedTuple):
    """The parameters of `models.parameters`, as tensors."""

    log_weights: Any
    centres: Any
    factors: Any
    skews: Any
    eta: Any


def _lower(entries: Tensor, d: int, offset: int) -> Tensor:
    """(K, d, d) matrices with `entries` on and below diagonal number `offset`."""
    rows, columns = np.tril_indices(d, offset)
    return pt.zeros((entries.shape[0], d, d))[:, rows, columns].set(entries)


def _flat_parts(flat: Flat, family: Family, d: int) -> _Parts:
    point = pm.Data("anchor", as_point(flat.anchor, flat.space))
    logits, centres, factors, u, s = unpack(point)
    logits += pm.Flat("weight_steps", dims="component")
    centres += (factors * pm.Flat("centre_steps", dims=("component", "column"))[:, None]).sum(-1)
    steps = _lower(pm.Flat("factor_steps", shape=(point.shape[0], d * (d + 1) // 2)), d, 0)
    factors = factors @ pt.switch(np.eye(d, dtype=bool), pt.exp(steps), steps)
    factors -= np.eye(d) * pm.Data("blur", flat.space.blur)
    skews = eta = None
    if family.skewed:
        u += pm.Flat("shape_steps", dims=("component", "column"))
        angle = pt.sqrt((u**2).sum(-1, keepdims=True) + 1e-100)
        room = (
            pm.Data("max_shape", np.float64(flat.space.max_shape)) ** -2
            + SPREAD * pt.cos(angle) ** 2
        )
        skews = u * pt.sin(angle) / (angle * pt.sqrt(room))
    if family.heavy:
        eta = (s + pm.Flat("tail_step")) ** 2 + LEAST_ETA
        pm.Deterministic("nu", 1 / eta)
    weights = pt.exp(logits) / pt.exp(logits).sum()
    log_weights = pt.log(pm.Deterministic("weights", weights, dims="component"))
    return _Parts(log_weights, centres, factors, skews, eta)


def _prior_parts(priors: Priors, model: Model, units: Units) -> _Parts:
    k = pm.modelcontext(None).dim_lengths["component"]
    d = len(units.unit)
    each = ("component", "column")
    prior = {name: pm.Data(name, np.float64(value)) for name, value in asdict(priors).items()}
    if model.components > 1:
        weights = pm.Dirichlet("weights", prior["concentration"] * pt.ones((k,)), dims="component")
    else:
        weights = pm.Deterministic("weights", pt.ones(1), dims="component")
    centres = pm.StudentT("standard_centres", nu=4, sigma=prior["centre_sd"], dims=each)
    widths = pm.Normal(
        "log_widths", pt.log(prior["width_median"]), prior["width_spread"], dims=each
    )
    factors: Any = np.eye(d)
    if d > 1:
        tilts = pm.StudentT("tilts", nu=4, sigma=prior["tilt_sd"], shape=(k, d * (d - 1) // 2))
        factors += _lower(tilts, d, -1)
    factors *= (units.unit * pt.exp(widths))[:, :, None]
    skews = eta = None
    if model.family.skewed:
        skews = pm.Normal("skews", 0, prior["shape_sd"], dims=each)
    if model.family.heavy:
        eta = 1 / pm.Gamma("nu", prior["nu_shape"], prior["nu_rate"])
    return _Parts(pt.log(weights), units.shift + units.unit * centres, factors, skews, eta)


def _record_public(parts: _Parts) -> None:
    locations, scales, offsets = natural(parts.centres, parts.factors, parts.skews)
    pm.Deterministic("locations", locations, dims=("component", "column"))
    pm.Deterministic("scales", scales, dims=("component", "column", "other_column"))
    if offsets is not None:
        deltas = (inverse_root(scales) * offsets[:, None]).sum(-1)
        shapes = deltas * pt.sqrt(1 + (parts.skews**2).sum(-1, keepdims=True))
        pm.Deterministic("shapes", shapes, dims=("component", "column"))


def _filled(parts: _Parts) -> list[Tensor]:
    """With zeros for the parts that the family lacks."""
    skews = pt.zeros_like(parts.centres) if parts.skews is None else parts.skews
    return [*parts[:3], skews, pt.zeros(()) if parts.eta is None else parts.eta]


_SIGNATURE = "(k),(k,d),(k,d,d),(k,d),()"


def _observe_rows(
    parts: _Parts, family: Family, values: np.ndarray, errors: np.ndarray | None
) -> None:
    """The graph: one log density for each row."""
    d, dims = values.shape[1], ("burst", "column")

    def logp(x: Tensor, *given: Tensor) -> Tensor:
        log_weights, centres, factors, skews, eta = (each[0] for each in given[:5])
        skews = skews if family.skewed else None
        eta = eta if family.heavy else None
        noise = None if errors is None else given[5]
        return mixture_logpdf(x, noise, log_weights, centres, factors, skews, eta, d)

    def random(*given: np.ndarray, rng: np.random.Generator, size: tuple[int]) -> np.ndarray:
        rows = draw_mixture(rng, pack(*(each[0] for each in given[:5])), size[0])
        return rows + given[5] * rng.standard_normal(rows.shape)

    noise = np.zeros(d) if errors is None else pm.Data("errors", errors, dims=dims)
    data = pm.Data("rows", values, dims=dims)
    pm.CustomDist(
        "x",
        *_filled(parts),
        noise,
        logp=logp,
        random=random,
        signature=f"{_SIGNATURE},(d)->(d)",
        observed=data,
        shape=data.shape,
        dims=dims,
    )


def kernel_data(points: Points) -> dict[str, Any]:
    """The values of the kernel model's data variables."""
    variances = points.values[:0] if points.variances is None else points.variances
    return {"n": np.float64(points.n), "blocks": points.values, "variances": variances}


def _observe_table(
    parts: _Parts, family: Family, values: np.ndarray, errors: np.ndarray | None
) -> None:
    """The kernel: one log density for the whole table, held in blocks."""
    op = KernelLoglik(family.skewed, errors is not None)
    n, blocks, variances = (
        pm.Data(*item) for item in kernel_data(Points.of(values, errors)).items()
    )
    pm.CustomDist(
        "x",
        *_filled(parts),
        n,
        variances,
        blocks,  # It gives the variable its shape.
        logp=lambda x, *given: op(given[5], x, given[6], *given[:5]),
        signature=f"{_SIGNATURE},(),(v,d,w),(b,d,w)->(b,d,w)",
        observed=blocks,
    )


def mixture_model(
    values: np.ndarray,
    errors: np.ndarray | None,
    model: Model,
    priors: Priors | Flat,
    units: Units,
    *,
    kernel: bool = False,
    labels: Mapping[str, Any] | None = None,
) -> pm.Model:
    """The model of (n, d) `values`, with one observed variable, `x`.

    `labels` may name the entries of the dimensions "burst", "column" and "component".
    """
    d = values.shape[1]
    coords = {"column": range(d), "component": range(model.components), **(labels or {})}
    with pm.Model(coords={**coords, "other_column": coords["column"]}) as built:
        if isinstance(priors, Flat):
            parts = _flat_parts(priors, model.family, d)
        else:
            parts = _prior_parts(priors, model, units)
        if kernel:
            _observe_table(parts, model.family, values, errors)
        else:
            _record_public(parts)
            _observe_rows(parts, model.family, values, errors)
    return built
