"""The log posterior as the C callbacks that nutpie samples.

`nutpie.compile_pymc_model` would make them afresh on every call, in several seconds. These serve
a whole family and are kept on disk, so the graph is built only when they are first compiled.
"""

from collections.abc import Callable
from dataclasses import astuple
from functools import cache
from importlib.metadata import version
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from grbmix.inference.bayes.nutpie_internals import BAD_POINT, from_callbacks
from grbmix.models.kernel.compiling import callback
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.points import Points, aligned_zeros
from grbmix.models.kernel.symbol import FLOATS, kernel_symbol
from grbmix.models.priors import Priors
from grbmix.models.spec import Family, Model

_HEADER = 16
"""The callback's data: this many numbers (K, n, the priors), the blocks, then the variances."""


def _graph(skewed: int, heavy: int, d: int, noisy: int, arguments: tuple) -> tuple:
    raise TypeError("only compiled code can call this")


@overload(_graph, prefer_literal=True, strict=False)
def _build_graph(skewed: Any, heavy: Any, d: Any, noisy: Any, arguments: Any) -> Callable:
    from grbmix.inference.bayes.target_graph import log_posterior

    family = Family.of(skewed.literal_value, heavy.literal_value)
    function = log_posterior(family, d.literal_value, bool(noisy.literal_value))
    return lambda skewed, heavy, d, noisy, arguments: function(*arguments)


@cache
def _density(skewed: int, heavy: int, d: int, noisy: int) -> Any:
    def density(size: int, vector: Any, gradient: Any, logp: Any, data: Any) -> int:
        numbers = numba.carray(data, _HEADER)
        count = -(-int(numbers[1]) // WIDTH)
        rows = numba.carray(data, _HEADER + (1 + noisy) * count * d * WIDTH)[_HEADER:].reshape(
            -1, d, WIDTH
        )
        arguments = numba.carray(vector, size), numbers, rows[:count], rows[count:]
        value, slopes = _graph(skewed, heavy, d, noisy, arguments)
        check = logp[0] = value.item()
        for i in range(size):
            gradient[i] = slopes[i]
            check += slopes[i]
        return 0 if np.isfinite(check) else BAD_POINT

    kernel_symbol(bool(noisy))
    libraries = "_".join(map(version, ["pymc", "pytensor", "nutpie"]))
    name = f"posterior_{skewed}{heavy}{noisy}_{d}_{libraries}"
    return callback(name.replace(".", "_"), types.int64(types.int64, *[FLOATS] * 4), density)


@cache
def _recorder() -> Any:
    def record(size: int, _: int, vector: Any, draw: Any, data: Any) -> int:
        for i in range(size):
            draw[i] = vector[i]
        return 0

    return callback("record", types.int64(types.int64, types.int64, *[FLOATS] * 3), record)


def for_nutpie(
    points: Points, model: Model, priors: Priors, initial: Callable[[Any], np.ndarray]
) -> Any:
    """The posterior of standardised rows. Its draws are the vectors of `target_vector`."""
    d, noisy = points.values.shape[1], points.variances is not None
    numbers = [model.components, points.n, *astuple(priors)]
    size = model.parameters(d)
    data = aligned_zeros(_HEADER + (1 + noisy) * points.values.size)
    data[: len(numbers)] = numbers
    data[_HEADER:] = np.ravel([points.values, points.variances] if noisy else points.values)
    density = _density(int(model.family.skewed), int(model.family.heavy), d, int(noisy))
    return from_callbacks(density, _recorder(), data, size, initial)
