"""The kernel's log-likelihood and gradient as a C function, for compiled graphs to call.

Were it called as a Numba function, its code would be copied into every graph and optimised again
there, at a cost of many seconds for each.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba import types

from grbmix.models.kernel.compiling import callback
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.likelihood import data_pass, scratch_for
from grbmix.models.kernel.linking import FLOATS
from grbmix.models.kernel.points import ROWS_AT, Points, aligned_zeros
from grbmix.models.kernel.score import local_gradient, unwhiten

SIGNATURE = types.float64(*[types.int64] * 5, FLOATS, FLOATS)
"""The shape of `theta`, skewed, and the length of the data; the data, as `flattened` gives it; and
`theta`, which becomes its gradient."""

LAID_OUT_FOR, _CONSTANT, _GROUPS, _TABLE = range(4)
_HEADER, _COLUMNS = 64, ROWS_AT + 1
_KEPT_ALIVE: list[Any] = []


def flattened(points: Points) -> np.ndarray:
    """The points as one vector of floats."""
    data = aligned_zeros(_HEADER + len(points.store))
    header = [WIDTH, points.constant, len(points.groups), *points.groups.flat]
    data[: len(header)], data[_HEADER:] = header, points.store
    return data


@cache
def kernel_symbol() -> str:
    """The C function's name. Call this before loading any code that uses it."""

    def entry(k: int, rows: int, d: int, skewed: int, size: int, data: Any, slabs: Any) -> float:
        theta, gradient = numba.carray(slabs, (k, rows, d)), np.zeros((k, rows, d))
        groups = np.zeros((int(data[_GROUPS]), _COLUMNS), np.int64)
        for i in range(groups.size):
            groups[i // _COLUMNS, i % _COLUMNS] = data[_TABLE + i]
        store, no_singles = numba.carray(data, size)[_HEADER:], np.empty(0, np.float32)
        points = Points(size, 0.0, data[_CONSTANT], groups, store, no_singles, 0)
        scratch = scratch_for(points, theta)
        loglik = data_pass(points, theta, skewed > 0, scratch, points.store[:0])
        local_gradient(theta, scratch, gradient)
        for component in range(k):
            unwhiten(theta[component], gradient[component])
            for i in range(rows * d):
                theta[component, i // d, i % d] = gradient[component, i // d, i % d]
        return loglik

    name = "grbmix_loglik"
    _KEPT_ALIVE.append(callback(name, SIGNATURE, entry))
    binding.add_symbol(name, _KEPT_ALIVE[-1].address)
    return name
