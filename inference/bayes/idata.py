"""Draws as the `DataTree` that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import over_blocks
from grbmix.models.draws import draw_mixture
from grbmix.models.parameters import from_public, to_public

MOST_CELLS = 50_000_000
"""The most draws × rows that the pointwise log-likelihood holds, unless it is asked for."""
_DRAW = ("chain", "draw")
_PARAMETERS = {
    "weights": ("component",),
    "locations": ("component", "column"),
    "scales": ("component", "column", "other_column"),
    "shapes": ("component", "column"),
    "nu": (),
}


def _dataset(variables: dict, fit: Fit, classes: list[str] | None = None) -> xr.Dataset:
    data = xr.Dataset(variables, attrs={"inference_library": "grbmix", "model": fit.name})
    sample = fit.sample
    labels = {
        "burst": np.asarray(sample.names),
        "column": sample.labels,
        "other_column": sample.labels,
    }
    labels |= {"component": classes} | {dim: np.arange(data.sizes.get(dim, 0)) for dim in _DRAW}
    return data.assign_coords({dim: labels[str(dim)] for dim in data.dims})


def parameter_group(thetas: np.ndarray, fit: Fit, classes: list[str]) -> xr.Dataset:
    """From (chains, draws, K, ...) parameters."""
    *values, eta = to_public(thetas)
    family = fit.model.family
    draws = dict(zip(_PARAMETERS, values, strict=False))
    if not family.skewed:
        del draws["shapes"]
    if family.heavy:
        draws["nu"] = 1 / eta
    return _dataset(
        {name: (_DRAW + _PARAMETERS[name], v) for name, v in draws.items()}, fit, classes
    )


def thetas_of(group: Any) -> np.ndarray:
    """The inverse of `parameter_group`."""
    weights, locations, scales = (group[name].values for name in ("weights", "locations", "scales"))
    shapes = group["shapes"].values if "shapes" in group else None
    return from_public(
        weights, locations, scales, shapes, 1 / group["nu"].values if "nu" in group else 0.0
    )


def predictive_group(thetas: np.ndarray, fit: Fit, rng: np.random.Generator) -> xr.Dataset:
    """A mock of the sample for each of (chains, draws) parameters."""
    rows = np.empty((*thetas.shape[:2], *fit.sample.values.shape))
    for index in np.ndindex(thetas.shape[:2]):
        rows[index] = draw_mixture(rng, thetas[index], len(fit.sample))
        if fit.errors is not None:
            rows[index] += fit.errors * rng.standard_normal(fit.errors.shape)
    return _dataset({"x": ((*_DRAW, "burst", "column"), rows)}, fit)


def _pointwise(thetas: np.ndarray, fit: Fit) -> np.ndarray:
    flat = thetas.reshape(-1, *thetas.shape[2:])
    pointwise = np.empty((len(flat), len(fit.sample)))

    def keep(rows: slice, log_densities: np.ndarray, _: np.ndarray) -> None:
        pointwise[:, rows] = log_densities

    list(over_blocks(keep, fit.sample.values, fit.errors, flat))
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
