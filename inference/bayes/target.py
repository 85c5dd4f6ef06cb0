"""The log posterior as the C callbacks that nutpie samples.

`nutpie.compile_pymc_model` would make them afresh on every call, in several seconds. These serve
a whole family and are kept on disk, so the graph is built only when they are first compiled.
"""

import re
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload

from grbmix.inference.bayes.nutpie_internals import BAD_POINT, from_callbacks
from grbmix.models.kernel.compiling import callback
from grbmix.models.kernel.points import Points, aligned_zeros
from grbmix.models.kernel.symbol import FLOATS, flattened, kernel_symbol
from grbmix.models.priors import Priors
from grbmix.models.spec import Model
from grbmix.models.storage import source_digest

_SOURCES = source_digest("models/*.py", "models/graph/*.py", "inference/bayes/target*.py")
_HEADER = 128
"""The callback's data: this many numbers (K, the priors, the aspect, and last the length of what
follows), and then the points."""


_KINDS: dict[str, tuple[Model, int]] = {}
"""Models and their numbers of columns, by the names under which their callbacks are kept."""


def _graph(kind: str, arguments: tuple) -> tuple:
    raise TypeError("only compiled code can call this")


@overload(_graph, prefer_literal=True, strict=False)
def _build_graph(kind: Any, arguments: Any) -> Callable:
    from grbmix.inference.bayes.target_graph import log_posterior

    function = log_posterior(*_KINDS[kind.literal_value])
    return lambda kind, arguments: function(*arguments)


@cache
def _density(model: Model, d: int) -> Any:
    slopes = "".join(str(int(free)) for free in model.on_weights + model.on_locations)
    libraries = "_".join(map(version, ["pymc", "pytensor", "nutpie"]))
    kind = re.sub(r"\W", "_", f"{model}_{slopes}_{d}_{libraries}_{_SOURCES}")
    _KINDS[kind] = model, d

    def density(size: int, vector: Any, gradient: Any, logp: Any, data: Any) -> int:
        numbers = numba.carray(data, _HEADER)
        points = numba.carray(data, _HEADER + int(numbers[-1]))[_HEADER:]
        value, slopes = _graph(kind, (numba.carray(vector, size), numbers, points))
        check = logp[0] = value.item()
        for i in range(size):
            gradient[i] = slopes[i]
            check += slopes[i]
        return 0 if np.isfinite(check) else BAD_POINT

    kernel_symbol()
    return callback(f"posterior_{kind}", types.int64(types.int64, *[FLOATS] * 4), density)


@cache
def _recorder() -> Any:
    def record(size: int, _: int, vector: Any, draw: Any, data: Any) -> int:
        for i in range(size):
            draw[i] = vector[i]
        return 0

    return callback(
        f"record_{_SOURCES}", types.int64(types.int64, types.int64, *[FLOATS] * 3), record
    )


def for_nutpie(
    points: Points,
    model: Model,
    priors: Priors,
    aspect: np.ndarray,
    size: int,
    initial: Callable[[Any], np.ndarray],
) -> Any:
    """The posterior of standardised rows. Its draws are the vectors of `models.variables`."""
    numbers, rows = [model.components, *astuple(priors), *aspect], flattened(points)
    data = aligned_zeros(_HEADER + len(rows))
    data[: len(numbers)], data[_HEADER - 1], data[_HEADER:] = numbers, len(rows), rows
    density = _density(replace(model, components=2), len(aspect))
    return from_callbacks(density, _recorder(), data, size, initial)
