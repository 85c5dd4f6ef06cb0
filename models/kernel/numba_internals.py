"""All that grbmix uses of Numba beyond its published interface."""

from contextlib import ExitStack
from typing import Any

from numba.core import caching, cgutils, codegen, compiler, event

from grbmix.models import notices
from grbmix.models.interrupts import uninterrupted

NO_ALLOCATION: dict[str, Any] = {"_nrt": False}
"""The option that leaves out reference counting."""

get_or_insert_function, unpack_tuple = cgutils.get_or_insert_function, cgutils.unpack_tuple
make_struct, is_negative, is_null = (
    cgutils.make_anonymous_struct,
    cgutils.is_neg_int,
    cgutils.is_null,
)


class _Unfinished(codegen.JITCodeLibrary):
    """Code that is only linked into its callers, which optimise it and make the machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class ForCallers(compiler.Compiler):
    """The pipeline of a function that only compiled code calls. Numba's own would optimise it and
    make machine code that never runs, which takes a third of a first run."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        # Numba knows each compiled version by a built-in callable, so it gets one of its own.
        result = super().compile_extra(function)._replace(entry_point=[].copy)
        result.target_context.insert_user_function(
            result.entry_point, result.fndesc, [result.library]
        )
        return result


def address_of(function: Any, arguments: tuple) -> tuple[int, Any]:
    """Compile or load a function: its address, for Numba's calling convention, and result type."""
    arguments = function.fold_argument_types(arguments, {})[1]
    function.compile(arguments)
    result = function.overloads[arguments]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return address, result.signature.return_type


_load = caching.Cache.load_overload


def _load_or_forget(cache: Any, signature: Any, context: Any) -> Any:
    """Numba raises if a cached file is damaged. Here it counts as absent, and is compiled again."""
    with uninterrupted():  # The first load also fills Numba's registries.
        try:
            return _load(cache, signature, context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            try:
                cache.flush()
            except OSError:
                cache.disable()
            return None


class _Compiling(event.Listener):
    """Passes on when our functions or PyTensor's compile. Numba's lock lets one thread in."""

    def __init__(self) -> None:
        self.nested: list[ExitStack] = []

    def on_start(self, started: Any) -> None:
        self.nested.append(ExitStack())
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.partition(".")[0] in ("grbmix", "pytensor"):
            self.nested[-1].enter_context(notices.compiling())

    def on_end(self, ended: Any) -> None:
        if self.nested:
            self.nested.pop().close()


# On the class, so that it also mends PyTensor's cache, from which posteriors are compiled.
caching.Cache.load_overload = _load_or_forget
event.register("numba:compile", _Compiling())
