"""PSIS-LOO by ArviZ, a block of rows at a time, so that memory does not grow with the rows."""

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDDataLOO

from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import over_blocks


def _log_sum_exp(rows: np.ndarray) -> np.ndarray:
    top = rows.max(axis=1)
    return top + np.log(np.exp(rows - top[:, None]).sum(axis=1))


def _relative_efficiency(posterior: xr.DataTree) -> float:
    """As `az.loo` finds it: the parameters' mean effective sample size over the draws."""
    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    if chains == 1:
        return 1.0
    values = np.concatenate(
        [v.values.reshape(chains, draws, -1) for v in posterior.data_vars.values()], axis=2
    )
    return float(
        array_stats.ess(np.moveaxis(values, 2, 0), method="mean").mean() / (chains * draws)
    )


def blockwise_loo(posterior: xr.DataTree, thetas: np.ndarray, fit: Fit) -> ELPDDataLOO:
    """What `az.loo(idata, pointwise=True)` gives, less its draws × rows array of weights.

    One copy of a weighted row is left out at a time, and the result counts once for each copy.
    """
    efficiency, n = _relative_efficiency(posterior), fit.sample.total
    copies = np.ones(len(fit.sample)) if fit.sample.weights is None else fit.sample.weights

    def summarise(_: slice, log_densities: np.ndarray, __: np.ndarray) -> np.ndarray:
        by_row = np.ascontiguousarray(log_densities.T)
        log_weights, pareto_k = array_stats.psislw(by_row, r_eff=efficiency, axis=-1)
        within = _log_sum_exp(by_row) - np.log(len(thetas))
        return np.array([_log_sum_exp(log_weights + by_row), within, pareto_k])

    blocks = over_blocks(summarise, fit.problem, thetas)
    left_out, within, pareto_k = np.concatenate(list(blocks), axis=1)
    good_k = min(1 - 1 / np.log10(len(thetas)), 0.7)
    coords = {"burst": np.asarray(fit.sample.names)}
    return ELPDDataLOO(
        elpd=float(copies @ left_out),
        se=float(np.sqrt(n / (n - 1) * copies @ (left_out - copies @ left_out / n) ** 2)),
        p=float(copies @ (within - left_out)),
        n_samples=len(thetas),
        n_data_points=len(copies),
        scale="log",
        warning=bool((pareto_k > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(copies * left_out, coords),
        pareto_k=xr.DataArray(pareto_k, coords),
    )
