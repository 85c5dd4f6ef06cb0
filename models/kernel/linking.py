"""Large functions are compiled once, each on its own, and called by their addresses.

Numba copies a callee's code into each caller and optimises it again there, which costs seconds
every time. Apart, the pieces can also be compiled by two processes at once, and the noisy pass
need not be compiled at all for people who never use it.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from grbmix.models.kernel.compiling import is_on_disk
from grbmix.models.kernel.numba_internals import address_of, is_null, unpack_tuple

LINE, PLANE, SOLID = np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1, 1))
SINGLES = np.zeros(1, np.float32)
"""Examples of arrays, for signatures."""
FLOATS = types.CPointer(types.float64)


class Linked:
    """Compiled code calls `call`, once `link` has run in its process.

    `result` and `arguments` are examples, of the types that the function returns and takes. A
    `result` of `...` is whatever it compiles to. It needs a `name` if its own is not unique.
    """

    def __init__(self, function: Any, result: Any, *arguments: Any, name: str = "") -> None:
        self.function, self._examples = function, (result, *arguments)
        self._symbol = f"grbmix_{name or function.__qualname__}"
        self._address = np.zeros(1, dtype=np.intp)
        binding.add_symbol(self._symbol, self._address.ctypes.data)

        def call(context: Any, *given: Any) -> tuple[Any, Callable]:
            return self._types[0](types.StarArgTuple.from_types(given)), self._lower

        self.call = intrinsic(call)

    @cached_property
    def _types(self) -> tuple:
        result, *arguments = map(numba.typeof, self._examples)
        if result == types.ellipsis:
            result = address_of(self.function, tuple(arguments))[1]
        return result, *arguments

    @property
    def is_linked(self) -> bool:
        return bool(self._address[0])

    def link(self) -> None:
        """Compile or load it."""
        if not self.is_linked:
            self._address[0], result = address_of(self.function, self._types[1:])
            assert result == self._types[0], result

    def _lower(self, context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        result, *arguments = self._types
        given = zip(unpack_tuple(builder, packed[0]), signature.args[0], arguments, strict=True)
        values = [context.cast(builder, *each) for each in given]
        convention, module = context.call_conv, builder.module
        kind = convention.get_function_type(result, arguments).as_pointer()
        cell = module.globals.get(self._symbol) or ir.GlobalVariable(module, kind, self._symbol)
        function = builder.load(cell)
        with builder.if_then(is_null(builder, function)):
            convention.return_user_exc(builder, RuntimeError, (f"{self._symbol} is not linked",))
        status, value = convention.call_function(builder, function, result, arguments, values)
        with builder.if_then(status.is_error):
            convention.return_status_propagate(builder, status)
        return value


def by_address(signature: Any) -> Any:
    """For compiled code: `call(address, *arguments)`, of a C function with this signature."""

    def lower(context: Any, builder: Any, called: Any, packed: Any) -> Any:
        wanted = types.intp, *signature.args
        given = zip(unpack_tuple(builder, packed[0]), called.args[0], wanted, strict=True)
        address, *values = (context.cast(builder, *each) for each in given)
        is_void = signature.return_type == types.void
        result = ir.VoidType() if is_void else context.get_value_type(signature.return_type)
        kind = ir.FunctionType(result, [value.type for value in values])
        value = builder.call(builder.inttoptr(address, kind.as_pointer()), values)
        return context.get_dummy_value() if is_void else value

    def call(context: Any, *given: Any) -> tuple[Any, Callable]:
        return signature.return_type(types.StarArgTuple.from_types(given)), lower

    return intrinsic(call)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _helped(module: str) -> Iterator[None]:
    """While a second process compiles that module's `PIECES` to disk, from the last one back."""
    helper = None
    with suppress(OSError):
        root = str(Path(import_module("grbmix").__file__ or "").parents[1])
        code = f"import gc, sys; gc.disable(); sys.path.insert(0, {root!r})\n"
        code += f"import {module} as m\nfor piece in m.PIECES[::-1]: piece.link()"
        quiet = subprocess.DEVNULL
        helper = subprocess.Popen(
            [sys.executable, "-P", "-c", code], stdin=quiet, stdout=quiet, stderr=quiet
        )
    try:
        yield
    finally:
        if helper:
            helper.kill()
            helper.wait()


def link_together(module: str, pieces: Sequence[Linked]) -> None:
    """Link a module's `PIECES`. On a first run two processes work toward each other."""
    if all(piece.is_linked for piece in pieces):
        return
    missing = [piece for piece in pieces if is_on_disk(piece.function) is False]
    with _helped(module) if len(missing) > 2 and cores() > 1 else nullcontext():
        for piece in pieces:
            piece.link()
