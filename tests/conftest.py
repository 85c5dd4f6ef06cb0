import os
from functools import cache
from pathlib import Path

import pytest

import grbmix

# Idle BLAS threads spin, and starve the other test processes. grbmix imports NumPy only when used.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of mission catalogues and reference samples, which the project does not hold."""
    if "GRBMIX_TEST_DATA" not in os.environ:
        pytest.skip("set GRBMIX_TEST_DATA to the folder that holds catalogs/ and reference/")
    return Path(os.environ["GRBMIX_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def batse():
    return grbmix.load("batse")


@pytest.fixture(scope="session")
def batse_grid(batse):
    """The twenty models, with every default."""
    return grbmix.compare(batse)


@pytest.fixture(scope="session")
def batse_posterior(batse):
    """From a model's name to its posterior with every default, sampled once."""
    return cache(lambda name: grbmix.posterior(batse, name))


@pytest.fixture(scope="session")
def mission_grid(shared):
    """From a mission's name to the twenty EM fits of its reference sample."""

    @cache
    def grid(name, seed=0):
        path = shared / "reference" / "samples" / f"{name}.csv"
        return grbmix.compare(path, method="em", seed=seed)

    return grid
