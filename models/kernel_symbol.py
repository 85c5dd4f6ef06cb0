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

from grbmix.models.blocks import Points
from grbmix.models.compiling import callback, internal
from grbmix.models.kernel import evaluate
from grbmix.models.lanes import WIDTH
from grbmix.models.parameters import CENTRE, FACTOR

FLOATS = types.CPointer(types.float64)
SIGNATURE = types.float64(*[types.int64] * 4, FLOATS, FLOATS, FLOATS)
"""n, K, d, skewed; the blocks of values and of variances; `theta`, which becomes its gradient."""


@internal
def _replace_by_gradient(theta: np.ndarray, local: np.ndarray) -> None:
    """Take a `local_gradient` out of the whitened frames, by multiplying it by L⁻ᵀ."""
    components, rows, d = theta.shape
    for k in range(components):
        own, factor = local[k], theta[k, FACTOR:]
        for i in range(d - 1, -1, -1):
            for later in range(i + 1, d):
                own[CENTRE, i] -= factor[later, i] * own[CENTRE, later]
                for j in range(i + 1):
                    own[FACTOR + i, j] -= factor[later, i] * own[FACTOR + later, j]
            own[CENTRE, i] /= factor[i, i]
            for j in range(i + 1):
                own[FACTOR + i, j] /= factor[i, i]
        for row in range(rows):
            for i in range(d):
                theta[k, row, i] = own[row, i]


_KEPT_ALIVE: list[Any] = []


@cache
def kernel_symbol(noisy: bool) -> str:
    """The C function's name. Call this before loading any code that uses it."""

    def entry(
        n: int, k: int, d: int, skewed: int, x: Any, variances: Any, parameters: Any
    ) -> float:
        shape, theta = (-(-n // WIDTH), d, WIDTH), numba.carray(parameters, (k, FACTOR + d, d))
        squares = numba.carray(variances, shape) if noisy else None
        points = Points(n, numba.carray(x, shape), squares, np.zeros(0), n < 0)
        loglik, local = evaluate(points, theta, skewed > 0, np.zeros((0, 0, 0)))
        _replace_by_gradient(theta, local)
        return loglik

    name = f"grbmix_loglik_{noisy}"
    _KEPT_ALIVE.append(callback(name, SIGNATURE, entry))
    binding.add_symbol(name, _KEPT_ALIVE[-1].address)
    return name
