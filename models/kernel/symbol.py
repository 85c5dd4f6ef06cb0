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
from grbmix.models.kernel.likelihood import evaluate
from grbmix.models.kernel.points import Points
from grbmix.models.kernel.score import unwhiten
from grbmix.models.parameters import FACTOR

FLOATS = types.CPointer(types.float64)
SIGNATURE = types.float64(*[types.int64] * 4, FLOATS, FLOATS, FLOATS)
"""n, K, d, skewed; the blocks of values and of variances; `theta`, which becomes its gradient."""


_KEPT_ALIVE: list[Any] = []


@cache
def kernel_symbol(noisy: bool) -> str:
    """The C function's name. Call this before loading any code that uses it."""

    def entry(
        n: int, k: int, d: int, skewed: int, x: Any, variances: Any, parameters: Any
    ) -> float:
        shape = (-(-n // WIDTH), d, WIDTH)
        theta = numba.carray(parameters, (k, FACTOR + d, d))
        squares = numba.carray(variances, shape) if noisy else None
        points = Points(n, numba.carray(x, shape), squares, n < 0)
        loglik, local = evaluate(points, theta, skewed > 0, np.zeros((0, 0, 0)))
        for component in range(k):
            unwhiten(theta[component], local[component])
        for i in range(local.size):
            parameters[i] = local.flat[i]
        return loglik

    name = f"grbmix_loglik_{noisy}"
    _KEPT_ALIVE.append(callback(name, SIGNATURE, entry))
    binding.add_symbol(name, _KEPT_ALIVE[-1].address)
    return name
