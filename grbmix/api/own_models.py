"""`observe` and `build_model`: the mixture in a PyMC model of your own."""

from dataclasses import asdict
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor

from grbmix.api.maximum_likelihood import choose_model, fit
from grbmix.catalogs.loading import load_taking
from grbmix.inference.bayes.own_target import Observation
from grbmix.inference.maximum.solve import pose
from grbmix.inference.results.fit import Fit
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError
from grbmix.models.coordinates import Flat
from grbmix.models.graph.kernel_op import KernelLoglik
from grbmix.models.graph.observing import checked_blocks, standard_parts
from grbmix.models.graph.pymc_model import mixture_model, packed
from grbmix.models.kernel.symbol import flattened
from grbmix.models.mixture import Mixture
from grbmix.models.priors import Priors
from grbmix.models.spec import Model
from grbmix.models.variables import free_variables, inside


def observe(
    bursts: Any,
    weights: Any,
    locations: Any,
    scales: Any,
    shapes: Any = None,
    nu: Any = None,
    *,
    background: Any = None,
    name: str = "x",
    **settings: Any,
) -> Any:
    """Add the rows' log-likelihood under this mixture to the open `pm.Model`, as a potential.

    The parameters are those of `Mixture`, as tensors or numbers: `weights` (K), `locations` (K, d),
    `scales` (K, d, d), `shapes` (K, d) and `nu` (K). Without its first axis, one is shared by all
    components. `background` is the share of rows in a flat component. `settings` takes `errors`,
    `selection` and the options of `load`.
    """
    if pm.Model.get_context(error_if_none=False) is None:
        raise GrbmixError("call observe inside `with pm.Model():`")
    sample = load_taking(bursts, settings)
    options, d = Settings(**settings), len(sample.columns)
    if options.weights_on or options.locations_on:
        raise GrbmixError("observe takes no covariates: extend build_model(..., weights_on=...)")
    if isinstance(background, bool):
        raise GrbmixError("here background is a share of the rows, such as pm.Beta('share', 1, 20)")
    given = {"weights": weights, "locations": locations, "scales": scales, "shapes": shapes}
    blocks, model = checked_blocks(given | {"nu": nu, "background": background}, d)
    problem, (model,) = pose(sample, [model], options)
    theta = packed(standard_parts(blocks, problem.units), d, 0)
    points = pytensor.shared(flattened(problem.points), f"{name}_points", borrow=True)
    kernel = KernelLoglik(model.family.skewed, any(nodes.noisy for nodes in problem.groups))
    term = pm.Potential(name, kernel(points, theta) + problem.jacobian)
    term.tag.grbmix = Observation(sample, options, model, theta)
    return term


def build_model(
    bursts: Any,
    model: str,
    *,
    priors: Priors | Literal["flat"] | None = None,
    errors: bool = False,
    start: Mixture | None = None,
    max_shape: float = Settings.max_shape,
    **settings: Any,
) -> pm.Model:
    """The model as a plain `pm.Model`, whose observed variable `x` holds the rows.

    With `priors="flat"` its log density is the log-likelihood, and its free variables are a step
    from `start` (by default, EM's best maximum), so `pm.find_MAP` climbs from there.
    """
    sample = load_taking(bursts, settings)
    model = str(choose_model(model, settings))
    options = Settings(errors=errors, max_shape=max_shape, **settings)
    problem, (wanted,) = pose(sample, [Model.parse(model)], options)
    chosen: Priors | Flat
    if priors == "flat":
        start = start or fit(sample, model, **asdict(options) | {"method": "em"}).mixture
        d = len(sample.columns)
        if not isinstance(start, Mixture) or not start.belongs_to(wanted, d):
            raise GrbmixError(f"start must be a {wanted} mixture of {d} columns")
        space = problem.space(wanted, options)
        chosen = Flat(start.theta, space._replace(blur=space.blur * problem.units.unit))
    elif start is not None:
        raise GrbmixError("start is for flat priors: give pm.sample initvals=initial_values(fit)")
    elif priors is None or isinstance(priors, Priors):
        chosen = priors or Priors()
    else:
        raise GrbmixError(f'priors must be a Priors or "flat", not {priors!r}')
    labels = {"burst": sample.names, "column": sample.labels}
    built = mixture_model(problem.observed, problem.groups, wanted, chosen, problem.units, labels)
    if isinstance(chosen, Priors):
        built["x"].tag.grbmix = Observation(sample, options, wanted, built["x"].tag.standard_theta)
    return built


def initial_values(fit: Fit) -> dict[str, np.ndarray]:
    """The `initvals` that begin `pm.sample` at a fit, in `build_model` of its rows and model."""
    if not isinstance(fit, Fit):
        raise GrbmixError(f"initial_values takes a Fit, not a {type(fit).__name__}")
    problem, model = fit.problem, fit.model
    theta = inside(problem.units.standardise(fit.mixture.theta), model, problem.census.blur)
    values = free_variables(theta, model, problem.units.aspect)
    return {name: v for name, v in values.items() if name != "weights" or model.components > 1}
