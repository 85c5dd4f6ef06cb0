"""`Target`: a posterior as one C function of an unconstrained vector, whoever wrote the model.

The samplers call that function by its address, so each of them is compiled once for all models.
"""

import sys
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numba
import numpy as np
from numba import types

from grbmix.inference.bayes.labels import Labels
from grbmix.inference.problem import Problem
from grbmix.models.interrupts import whole_imports
from grbmix.models.kernel.compiling import callback, compiled
from grbmix.models.kernel.linking import FLOATS, by_address
from grbmix.models.kernel.points import aligned_zeros
from grbmix.models.priors import Priors
from grbmix.models.spec import Model
from grbmix.models.storage import source_digest

DENSITY = types.void(types.int64, types.float64, *[FLOATS] * 3)
"""The vector's length p, a power β, the vector, the result, and the data. The result has p + 2
numbers: the gradient of ln prior + β ln L, then ln prior and ln L."""
ADDRESS, START = 0, 8
"""The data begin with the function's address. What the function reads begins at `START`."""
_call = by_address(DENSITY)


class Target:
    """The likelihood is that of the standardised rows; the prior has its transforms' Jacobians.

    A target may travel to another machine. It compiles and lays out its rows where it is used.
    """

    problem: Problem
    model: Model
    labels: Labels
    priors: Priors | None
    """None for a user's own model."""

    @property
    def data(self) -> np.ndarray:
        """What `with_function` gives."""
        raise NotImplementedError

    def draw_prior(self, count: int, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def thetas(self, vectors: np.ndarray) -> np.ndarray:
        """Standardised parameters of (S, p) vectors."""
        raise NotImplementedError

    def near(self, theta: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Vectors a few standard errors from standardised `theta`."""
        raise NotImplementedError

    def describe(self) -> str:
        """What differs between two targets of the same rows."""
        raise NotImplementedError

    def log_priors(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """(S,) each variable's log prior density, without the Jacobian of its transform."""
        raise NotImplementedError

    def variables(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        """(S, ...) the values of a user's own variables."""
        return {}

    def dimensions(self, name: str) -> dict[str, Any]:
        """The names of such a variable's dimensions, with their labels."""
        return {}

    @cached_property
    def prior_median(self) -> np.ndarray:
        return np.median(self.draw_prior(2048, np.random.default_rng(0)), axis=0)

    def evaluate(self, vectors: np.ndarray, power: float = 1.0) -> np.ndarray:
        """(S, p + 2) results of `DENSITY`. Where one is not finite, both densities are −∞."""
        results = np.empty((len(vectors), vectors.shape[1] + 2))
        _evaluate(self.data, power, np.ascontiguousarray(vectors), results)
        return results

    def log_density(self, vectors: np.ndarray) -> np.ndarray:
        return self.evaluate(vectors)[:, -2:].sum(axis=1)


def is_pymc_model(value: Any) -> bool:
    """Without importing PyMC, which takes seconds."""
    return "pymc" in sys.modules and isinstance(value, sys.modules["pymc"].Model)


def own_target(built: Any) -> Any:
    """The `OwnTarget` of a PyMC model."""
    with whole_imports():
        from grbmix.inference.bayes.own_target import OwnTarget
    return OwnTarget(built)


def with_function(function: Any, numbers: np.ndarray) -> np.ndarray:
    """The data of a `DENSITY` function, which the caller must keep alive."""
    data = aligned_zeros(START + len(numbers))
    data[ADDRESS], data[START:] = function.address, numbers
    return data


@compiled
def _evaluate(data: np.ndarray, power: float, vectors: np.ndarray, results: np.ndarray) -> None:
    size = vectors.shape[1]
    for i in range(len(vectors)):
        result, check = results[i], 0.0
        for j in range(size):
            check += vectors[i, j]
        result[size] = np.nan
        if np.isfinite(check):
            _call(int(data[ADDRESS]), size, power, vectors[i].ctypes, result.ctypes, data.ctypes)
        for j in range(size + 2):
            check += result[j]
        if not np.isfinite(check):
            for j in range(size + 2):
                result[j] = 0.0 if j < size else -np.inf


@cache
def nutpie_callbacks() -> tuple[Callable, Callable]:
    """The log density, and the function that records a draw, as nutpie calls them."""

    from grbmix.inference.bayes.nutpie_internals import BAD_POINT

    def density(size: int, vector: Any, gradient: Any, logp: Any, data: Any) -> int:
        result = np.empty(size + 2)
        result[size] = np.nan
        _call(int(data[ADDRESS]), size, 1.0, vector, result.ctypes, data)
        check = logp[0] = result[size] + result[size + 1]
        for i in range(size):
            gradient[i] = result[i]
            check += result[i]
        return 0 if np.isfinite(check) else BAD_POINT

    def record(size: int, _: int, vector: Any, draw: Any, data: Any) -> int:
        for i in range(size):
            draw[i] = vector[i]
        return 0

    version, whole = source_digest("inference/bayes/target.py"), numba.int64
    return (
        callback(f"density_{version}", whole(whole, *[FLOATS] * 4), density),
        callback(f"record_{version}", whole(whole, whole, *[FLOATS] * 3), record),
    )
