"""Draws as the `DataTree` that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import over_blocks
from grbmix.models.mixture import public_blocks
from grbmix.models.parameters import from_public

MOST_CELLS = 50_000_000
"""The most draws × rows that the pointwise log-likelihood holds, unless it is asked for."""
_DRAW = ("chain", "draw")
_PARAMETERS = {
    "weights": ("component",),
    "locations": ("component", "column"),
    "scales": ("component", "column", "other_column"),
    "shapes": ("component", "column"),
    "nu": ("component",),
    "background": (),
    "weight_slopes": ("component", "covariate"),
    "location_slopes": ("component", "covariate", "column"),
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
    labels |= {"component": classes} | {dim: np.arange(data.sizes.get(dim, 0)) for dim in _DRAW}
    return data.assign_coords({dim: labels[str(dim)] for dim in data.dims})


def parameter_group(thetas: np.ndarray, fit: Fit, classes: list[str]) -> xr.Dataset:
    """From (chains, draws, K, ...) parameters."""
    draws = public_blocks(thetas, fit.model)
    variables = {name: ((_DRAW + _PARAMETERS[name])[: v.ndim], v) for name, v in draws.items()}
    return _dataset(variables, fit, classes)


def thetas_of(group: Any) -> np.ndarray:
    """The inverse of `parameter_group`."""
    return from_public(**{name: group[name].values for name in _PARAMETERS if name in group})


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
        "observed_data": _dataset({"x": (rows, fit.sample.values)}, fit),
    }
    if fit.errors is not None:
        groups["constant_data"] = _dataset({"errors": (rows, fit.errors)}, fit)
    if pointwise or (
        pointwise is None and thetas[..., 0, 0, 0].size * len(fit.sample) <= MOST_CELLS
    ):
        groups["log_likelihood"] = _dataset(
            {"x": ((*_DRAW, "burst"), _pointwise(thetas, fit))}, fit
        )
    return xr.DataTree.from_dict(groups)
