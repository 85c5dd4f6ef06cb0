"""The PyMC model of a mixture: the one that MAP maximises, NUTS samples and users extend."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from grbmix.models import variables
from grbmix.models.coordinates import LEAST_SHARE, Flat
from grbmix.models.graph.distributions import inverse_root
from grbmix.models.graph.logpdf import natural, rows_logpdf
from grbmix.models.nodes import Nodes
from grbmix.models.observations import Observations
from grbmix.models.parameters import FACTOR, SPREAD, Parts, Units, unpack
from grbmix.models.priors import BETA, DIRICHLET, GAMMA, NORMAL, STUDENT, STUDENT_DEGREES, Priors
from grbmix.models.spec import Model
from grbmix.models.special.scale_grid import LEAST_ETA
from grbmix.models.unseen import strata


def present(parts: Parts, model: Model, d: int) -> Parts:
    """With None for the parts that the model lacks."""
    return Parts(**{block.part: getattr(parts, block.part) for block in model.present(d)})


def packed(parts: Parts, d: int, p: int) -> Tensor:
    """`theta` as a tensor."""
    theta = pt.zeros((parts.log_weights.shape[0], FACTOR + d + 2 * p, d))
    for number, value in enumerate(parts):
        if value is not None:
            theta = pt.set_subtensor(unpack(theta, d, p)[number], value)
    return theta


def flat_parts(flat: Flat, model: Model, d: int) -> Parts:
    """The parameters that the free variable `steps` leads to."""
    data = {name: pm.Data(name, value) for name, value in flat.data.items()}
    steps = pm.Flat("steps", shape=(data["slots"].max() + 1,))
    steps = pt.switch(data["slots"] >= 0, steps[data["slots"]], 0.0)
    point, step = (unpack(each, d, model.covariates) for each in (data["anchor"], steps))
    logits = point.log_weights + step.log_weights
    change = pt.switch(np.eye(d, dtype=bool), pt.exp(step.factors), step.factors)
    u = point.skews + step.skews
    angle = pt.sqrt((u**2).sum(-1, keepdims=True) + 1e-100)
    room = data["max_shape"] ** -2 + SPREAD * pt.cos(angle) ** 2
    parts = Parts(
        logits - pt.log(pt.exp(logits).sum()),
        point.centres + (point.factors * step.centres[:, None]).sum(-1),
        point.factors @ change - np.eye(d) * data["blur"],
        u * pt.sin(angle) / (angle * pt.sqrt(room)),
        (point.etas + step.etas) ** 2 + LEAST_ETA,
        pt.sin(point.background + step.background) ** 2 * (1 - 2 * LEAST_SHARE) + LEAST_SHARE,
        point.weight_slopes + step.weight_slopes,
        point.centre_slopes + (point.factors[:, None] * step.centre_slopes[:, :, None]).sum(-1),
    )
    return present(parts, model, d)


def prior_parts(priors: Priors, model: Model, aspect: Any, d: int) -> Parts:
    """The standardised parameters, from variables with these priors."""
    makers: dict[int, Any] = {
        DIRICHLET: lambda name, a, _, **rest: pm.Dirichlet(name, a, **rest),
        STUDENT: lambda name, a, b, **rest: pm.StudentT(
            name, STUDENT_DEGREES, mu=a, sigma=b, **rest
        ),
        NORMAL: pm.Normal,
        GAMMA: pm.Gamma,
        BETA: pm.Beta,
    }
    values, k = {"weights": pt.ones(1)}, model.components
    for name, (kind, a, b) in priors.laws(model, d).items():
        if kind != DIRICHLET or k > 1:
            dims = ("component", "column")[: a.ndim] if a.shape in ((k,), (k, d)) else None
            values[name] = makers[kind](name, a.copy(), b.copy(), dims=dims)
    return variables.assemble(values, model, aspect, d, pt)


def _restored(parts: Parts, units: Units) -> Parts:
    """`Units.restore` for tensors, with a copy of each shared part for every component."""
    each = pt.ones_like(parts.log_weights)
    gains = {
        "factors": each[:, None, None] * units.unit[:, None],
        "etas": each,
        "weight_slopes": 1 / units.covariate_unit,
        "centre_slopes": units.unit / units.covariate_unit[:, None],
    }
    scaled = {
        n: part * gain for n, gain in gains.items() if (part := getattr(parts, n)) is not None
    }
    return parts._replace(centres=units.shift + units.unit * parts.centres, **scaled)


def _record_public(parts: Parts, model: Model) -> None:
    """Give each block its public name, where no free variable has it already."""
    locations, scales, offsets = natural(parts.centres, parts.factors, parts.skews)
    public = {
        "weights": (pt.exp(parts.log_weights), "component"),
        "locations": (locations, ("component", "column")),
        "scales": (scales, ("component", "column", "other_column")),
    }
    if offsets is not None:
        deltas = (inverse_root(scales) * offsets[:, None]).sum(-1)
        shapes = deltas * pt.sqrt(1 + (parts.skews**2).sum(-1, keepdims=True))
        public["shapes"] = shapes, ("component", "column")
    if parts.etas is not None:
        public["nu"] = (1 / parts.etas, "component") if model.own_nu else (1 / parts.etas[0], ())
    if parts.background is not None:
        public["background"] = parts.background[0], ()
    if parts.weight_slopes is not None:
        slopes = parts.weight_slopes - parts.weight_slopes[:1]
        public["weight_slopes"] = slopes, ("component", "covariate")
    if parts.centre_slopes is not None:
        public["location_slopes"] = parts.centre_slopes, ("component", "covariate", "column")
    for name, (value, dims) in public.items():
        if name not in pm.modelcontext(None).named_vars:
            pm.Deterministic(name, value, dims=dims or None)


def _observe_rows(
    parts: Parts, model: Model, observed: Observations, groups: Sequence[Nodes], units: Units
) -> None:
    """The graph: one log density for each row, times the row's weight."""
    d, p, dims = len(units.unit), model.covariates, ("burst", "column")
    values = np.where(np.isnan(observed.values), units.shift, observed.values)
    is_plain = observed.errors is None and observed.is_complete and not (p or model.background)

    def logp(x: Tensor, theta: Tensor) -> Tensor:
        given, found = present(unpack(theta[0], d, p), model, d), pt.zeros_like(x[:, 0])
        for nodes in groups[: -1 if observed.selection else None]:
            rows = slice(None) if nodes.rows is None else nodes.rows
            means = x if is_plain else x[rows] + (nodes.means - values[rows])
            owners = None
            if nodes.summed and nodes.rows is not None:
                rows, owners = np.unique(nodes.rows, return_inverse=True)
            logs = rows_logpdf(nodes._replace(means=means, rows=owners), given, d)
            found = found[rows].set(logs)
        if observed.selection:  # The last group is the share detected, for each stratum.
            owners = np.unique(np.asarray(groups[-1].rows), return_inverse=True)[1]
            found -= rows_logpdf(groups[-1]._replace(rows=owners), given, d)[strata(observed)]
        return found if observed.weights is None else found * observed.weights

    def random(theta: np.ndarray, rng: np.random.Generator, size: tuple[int]) -> np.ndarray:
        return observed.simulate(theta[0], rng, size[0]).values

    data = pm.Data("rows", values, dims=dims)
    pm.CustomDist(
        "x",
        packed(parts, d, p),
        logp=logp,
        random=random,
        signature="(k,r,d)->(d)",
        observed=data,
        shape=data.shape,
        dims=dims,
    )


def empty_model(model: Model, d: int, labels: Mapping[str, Any] | None = None) -> pm.Model:
    """With the dimensions that the variables use; `labels` may name their entries."""
    coords = {"column": range(d), "component": range(model.components)}
    coords |= {"covariate": range(model.covariates)} if model.covariates else {}
    coords |= labels or {}
    return pm.Model(coords={**coords, "other_column": coords["column"]})


def mixture_model(
    observed: Observations,
    groups: Sequence[Nodes],
    model: Model,
    priors: Priors | Flat,
    units: Units,
    labels: Mapping[str, Any] | None = None,
) -> pm.Model:
    """The model of the rows in their own units, with one observed variable, `x`."""
    d = len(units.unit)
    with empty_model(model, d, labels) as built:
        if isinstance(priors, Flat):
            parts = flat_parts(priors, model, d)
        else:
            parts = _restored(standard := prior_parts(priors, model, units.aspect, d), units)
        _record_public(parts, model)
        _observe_rows(parts, model, observed, groups, units)
    if isinstance(priors, Priors):
        built["x"].tag.standard_theta = packed(standard, d, model.covariates)
    return built
