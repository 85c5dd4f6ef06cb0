"""Each pass is compiled once, on its own, and called through a table of addresses.

Numba copies a callee's code into each caller and optimises it again there, which for a pass
costs seconds every time. It would also compile the noisy pass for people who never need it.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from grbmix.models.kernel.compiling import separate
from grbmix.models.kernel.density import TAILS
from grbmix.models.kernel.exact_pass import exact_pass
from grbmix.models.kernel.noisy_pass import noisy_pass
from grbmix.models.kernel.numba_internals import address_of, is_null
from grbmix.models.kernel.points import Group
from grbmix.models.kernel.score import Scratch

_TABLE = "grbmix_passes"
_ADDRESSES = np.zeros(2, dtype=np.intp)
binding.add_symbol(_TABLE, _ADDRESSES.ctypes.data)
_PASSES = separate(exact_pass), separate(noisy_pass)


@cache
def _arguments() -> tuple:
    line, plane, solid = np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1, 1))
    arrays = solid, plane, solid, plane, solid, solid, np.zeros(1, TAILS), solid, *[line] * 5
    examples = Group(line, 0, 0, 0, line, False), solid, False, Scratch(*arrays), line
    return tuple(numba.typeof(example) for example in examples)


def link(noisy: bool) -> None:
    """Compile or load a pass, before any code that calls it runs."""
    if not _ADDRESSES[int(noisy)]:
        _ADDRESSES[int(noisy)] = address_of(_PASSES[noisy], _arguments())


@intrinsic
def run_pass(
    context: Any, noisy: Any, group: Any, theta: Any, skewed: Any, scratch: Any, pointwise: Any
) -> Any:
    """Return one group's log-likelihood, and leave its score in `scratch.part`.

    Unless `pointwise` is empty, fill it instead: for each block, K rows of memberships and one
    of log densities.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, module = context.call_conv, builder.module
        kind = convention.get_function_type(types.float64, _arguments()).as_pointer()
        table = module.globals.get(_TABLE) or ir.GlobalVariable(module, kind, _TABLE)
        function = builder.load(builder.gep(table, [values[0]]))
        with builder.if_then(is_null(builder, function)):
            convention.return_user_exc(builder, RuntimeError, ("the pass is not linked",))
        status, loglik = convention.call_function(
            builder, function, types.float64, _arguments(), values[1:]
        )
        with builder.if_then(status.is_error):
            convention.return_status_propagate(builder, status)
        return loglik

    return types.float64(types.intp, *_arguments()), lower
