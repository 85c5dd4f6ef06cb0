"""Draws as the `DataTree` that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from grbmix.inference.bayes.modes import LEAST_WEIGHT, Modes
from grbmix.inference.bayes.target import Target
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import over_blocks
from grbmix.models.mixture import public_blocks
from grbmix.models.parameters import CENTRE, WEIGHT, from_public, mean_of_first, permute

MOST_CELLS = 50_000_000
"""The most draws × rows that the pointwise log-likelihood holds, unless it is asked for."""
CLASS = "class_name"
"""The components' dimension. ArviZ's `psense_summary` fails on one that is called "component"."""
_WHOLE_ROWS = {
    "observed_data": "observed_rows",
    "posterior_predictive": "predicted_rows",
    "prior_predictive": "prior_rows",
}
"""ArviZ's `loo_pit` needs one number for each row. So its groups hold one column, and these all."""
_DRAW = ("chain", "draw")
_PARAMETERS = {
    "weights": (CLASS,),
    "locations": (CLASS, "column"),
    "scales": (CLASS, "column", "other_column"),
    "shapes": (CLASS, "column"),
    "nu": (CLASS,),
    "background": (),
    "weight_slopes": (CLASS, "covariate"),
    "location_slopes": (CLASS, "covariate", "column"),
}


def _dataset(variables: dict, fit: Fit, classes: list[str] | None = None) -> xr.Dataset:
    data = xr.Dataset(variables, attrs={"inference_library": "grbmix", "model": fit.name})
    sample = fit.sample
    labels = {
        "burst": np.asarray(sample.names),
        "column": sample.labels,
        "other_column": sample.labels,
        "covariate": fit.design.labels,
    }
    labels |= {CLASS: classes} | {dim: np.arange(data.sizes.get(dim, 0)) for dim in _DRAW}
    return data.assign_coords({dim: labels[str(dim)] for dim in data.dims})


def parameter_group(thetas: np.ndarray, fit: Fit, classes: list[str]) -> xr.Dataset:
    """From (chains, draws, K, ...) parameters."""
    draws = public_blocks(thetas, fit.model)
    variables = {name: ((_DRAW + _PARAMETERS[name])[: v.ndim], v) for name, v in draws.items()}
    return _dataset(variables, fit, classes)


def thetas_of(group: Any) -> np.ndarray:
    """The inverse of `parameter_group`."""
    return from_public(**{name: group[name].values for name in _PARAMETERS if name in group})


def set_rows(tree: xr.DataTree, group: str, rows: xr.Dataset, column: int = 0) -> None:
    """Put rows in their own group, and one column of them in ArviZ's `group`."""
    tree[_WHOLE_ROWS[group]] = rows
    tree[group] = rows.isel(column=column, drop=True)


def with_column(tree: xr.DataTree, column: int) -> xr.DataTree:
    """A copy whose ArviZ groups hold this column."""
    tree = tree.copy()
    for group, whole in _WHOLE_ROWS.items():
        if whole in tree.children:
            set_rows(tree, group, tree[whole].to_dataset(), column)
    return tree


def upgraded(tree: xr.DataTree) -> xr.DataTree:
    """Files saved by 0.1.0 call the classes "component", and have whole rows in ArviZ's groups."""
    for name, group in list(tree.children.items()):
        if "component" in group.dims:
            tree[name] = group.to_dataset().rename(component=CLASS)
        if name in _WHOLE_ROWS and "column" in group.dims:
            set_rows(tree, name, group.to_dataset())
    return tree


def own_names(group: Any) -> list[str]:
    """The user's own variables in a posterior group."""
    return [str(name) for name in group.data_vars if name not in _PARAMETERS]


def own_variables(
    group: xr.Dataset, variables: dict[str, np.ndarray], target: Target
) -> xr.Dataset:
    """With a user's variables beside the mixture's. A name that means something else here, for a
    variable or a dimension, gets "own_" in front."""
    for name, values in variables.items():
        same = name in group and group[name].shape == values.shape
        if same and np.allclose(group[name], values, 1e-6, 0):
            continue
        named, dims = target.dimensions(name), []
        label = name.replace("/", "_")
        label = f"own_{label}" if label in _PARAMETERS or label in group.variables else label
        if len(named) != values.ndim - 2:
            named = {f"{label}_dim_{i}": None for i in range(values.ndim - 2)}
        for (dim, entries), size in zip(named.items(), values.shape[2:], strict=True):
            dim = CLASS if dim == "component" and group.sizes[CLASS] == size else dim
            dims.append(dim if group.sizes.get(dim, size) == size else f"own_{dim}")
            if dims[-1] not in group.coords:
                group = group.assign_coords({dims[-1]: list(entries or range(size))})
        group[label] = (*_DRAW, *dims), values
    return group


def mode_group(modes: Modes, target: Target, fit: Fit) -> xr.Dataset:
    """The weight of each mode that matters, and its likeliest draw's weights and first centres."""
    own, heights = modes.of(modes.draws), target.log_density(modes.draws)
    kept = np.intersect1d(np.flatnonzero(modes.weights >= LEAST_WEIGHT), own)
    best = [np.where(own == mode, heights, -np.inf).argmax() for mode in kept]
    thetas = target.problem.units.restore(target.thetas(modes.draws[best]))
    thetas = permute(thetas, mean_of_first(thetas).argsort())
    variables = {
        "weight": ("mode", modes.weights[kept]),
        "weights": (("mode", "place"), np.exp(thetas[..., WEIGHT, 0])),
        "centres": (("mode", "place"), thetas[..., CENTRE, 0]),
    }
    return xr.Dataset(variables, {"mode": kept + 1}, {"model": fit.name})


def predictive_group(thetas: np.ndarray, fit: Fit, rng: np.random.Generator) -> xr.Dataset:
    """A mock of the sample for each of (chains, draws) parameters."""
    rows = np.empty((*thetas.shape[:2], *fit.sample.values.shape))
    for index in np.ndindex(thetas.shape[:2]):
        rows[index] = fit.problem.observed.simulate(thetas[index], rng).values
    return _dataset({"x": ((*_DRAW, "burst", "column"), rows)}, fit)


def _pointwise(thetas: np.ndarray, fit: Fit) -> np.ndarray:
    flat = thetas.reshape(-1, *thetas.shape[2:])
    pointwise = np.empty((len(flat), len(fit.sample)))

    def keep(rows: slice, log_densities: np.ndarray, _: np.ndarray) -> None:
        pointwise[:, rows] = log_densities

    list(over_blocks(keep, fit.problem, flat))
    return pointwise.reshape(*thetas.shape[:2], -1)


def build_idata(
    thetas: np.ndarray,
    statistics: dict[str, np.ndarray],
    log_priors: dict[str, np.ndarray],
    fit: Fit,
    classes: list[str],
    pointwise: bool | None,
) -> xr.DataTree:
    rows = ("burst", "column")
    groups = {
        "posterior": parameter_group(thetas, fit, classes),
        "sample_stats": _dataset(
            {name: (_DRAW, values) for name, values in statistics.items()}, fit
        ),
        "log_prior": _dataset({name: (_DRAW, values) for name, values in log_priors.items()}, fit),
    }
    if fit.errors is not None:
        groups["constant_data"] = _dataset({"errors": (rows, fit.errors)}, fit)
    if pointwise or (
        pointwise is None and thetas[..., 0, 0, 0].size * len(fit.sample) <= MOST_CELLS
    ):
        groups["log_likelihood"] = _dataset(
            {"x": ((*_DRAW, "burst"), _pointwise(thetas, fit))}, fit
        )
    tree = xr.DataTree.from_dict(groups)
    set_rows(tree, "observed_data", _dataset({"x": (rows, fit.sample.values)}, fit))
    return tree
