import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import grbmix
from grbmix.inference.bayes.idata import parameter_group
from grbmix.models.parameters import CENTRE

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def small_grid():
    return grbmix.compare("batse", ["N", "T"], [1, 2, 3], method="em", starts=8)


@pytest.fixture(scope="session")
def resampled(small_grid):
    return grbmix.bootstrap(small_grid.sample, models=["2N", "3N"], replicates=8)


@pytest.fixture(scope="session")
def mocks(small_grid):
    return grbmix.mock_study(small_grid["3N"], ["2N", "3N"], [200, 3000], replicates=10)


@pytest.fixture(scope="session")
def ratio_test(small_grid):
    return grbmix.lr_test(small_grid.sample, "1N", "2N", replicates=9)


@pytest.fixture(scope="session")
def wobbly(small_grid):
    """A posterior made without sampling: 2N, with the short class's T90 uniform within ±0.2 dex."""
    fit, rng = small_grid["2N"], np.random.default_rng(0)
    thetas = fit.mixture.theta + rng.normal(0, 1e-6, (2, 50, 2, 1, 1)) * (fit.mixture.theta != 0)
    thetas[..., 0, CENTRE, 0] += rng.permutation(np.linspace(-0.2, 0.2, 100)).reshape(2, 50)
    stats = xr.Dataset({"diverging": (("chain", "draw"), np.zeros((2, 50), bool))})
    groups = {"posterior": parameter_group(thetas, fit, fit.classes), "sample_stats": stats}
    return grbmix.Posterior(xr.DataTree.from_dict(groups), fit, grbmix.Priors())
