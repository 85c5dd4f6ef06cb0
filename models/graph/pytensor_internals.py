"""All that grbmix uses of PyTensor beyond its published interface."""

from collections.abc import Callable
from typing import Any

import pytensor
from pytensor.link.numba.dispatch import basic
from pytensor.link.vm import VMLinker

from grbmix.models import notices

register_for_numba = basic.register_funcify_and_cache_key


def callable_from_python(function: Callable) -> Callable:
    """Compiled as PyTensor compiles its own Ops, for use both in a graph and on its own."""
    return basic.numba_njit(function, final_function=True)


def numba_function(inputs: list[Any], outputs: list[Any]) -> Callable:
    """The graph as a function that compiled code can call."""
    with notices.compiling():
        return pytensor.function(inputs, outputs, mode="NUMBA").vm.jit_fn


def numpy_function(inputs: list[Any], outputs: list[Any]) -> Any:
    """The graph as a function that runs on NumPy, with no C compiler and no Numba."""
    mode = pytensor.compile.Mode(VMLinker(use_cloop=False, c_thunks=False), "merge")
    with notices.compiling():
        return pytensor.function(inputs, outputs, mode=mode)
