"""How grbmix compiles with Numba, and where it keeps the result."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

from grbmix.models.kernel.lanes import CHECKED, WIDTH
from grbmix.models.kernel.numba_internals import NO_ALLOCATION, ForCallers
from grbmix.models.storage import cache_folder, source_digest

SOURCES = (
    *("models/kernel/**/*.py", "models/special/**/*.py"),
    *(f"models/{name}.py" for name in ("parameters", "coordinates")),
    *(f"inference/maximum/{name}.py" for name in ("batch", "census", "climb", "collapse")),
    *(f"inference/maximum/{name}.py" for name in ("em", "kmeans", "starts")),
    "inference/bayes/target.py",
)
VERSION = f"{source_digest(*SOURCES)}-{WIDTH}{'-checked' if CHECKED else ''}"
"""Changes with any compiled source. Numba alone misses changes to a function's callees."""

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_CALLEE = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": ForCallers}


def is_on_disk(function: Any) -> bool | None:
    """Whether a compiled function has been kept; None if nothing can be."""
    with _our_cache() as writable:
        kept = Path(numba.config.CACHE_DIR).glob(f"*/*.{function.__qualname__}-*.nbc")
        return any(kept) if writable else None


@contextmanager
def _our_cache() -> Iterator[bool]:
    """Point Numba at our folder, and say whether it can be written."""
    users_choice = numba.config.CACHE_DIR
    folder = Path(users_choice or cache_folder()) / "compiled" / VERSION
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    numba.config.CACHE_DIR = str(folder)
    try:
        yield os.access(folder, os.W_OK)
    finally:
        numba.config.CACHE_DIR = users_choice


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It is kept on disk and releases the GIL."""
    with _our_cache() as writable:
        return numba.njit(cache=writable, nogil=True, **_OPTIONS)(function)


def separate(function: Any, name: str | None = None) -> Any:
    """Compile a function that is called by its address and allocates nothing, to disk.

    With a `name` it is a copy, which is compiled and kept apart from the function itself.
    """
    if name:
        function = FunctionType(function.__code__, function.__globals__)
        function.__qualname__ = name
    with _our_cache() as writable:
        return numba.njit(cache=writable, no_cpython_wrapper=True, **NO_ALLOCATION, **_OPTIONS)(
            function
        )


def callback(name: str, signature: Any, function: Callable[..., Any]) -> Any:
    """Compile a function that C calls. It is kept on disk under `name`, which must change with
    any of its sources that are not among `SOURCES`."""
    function.__qualname__ = name
    with _our_cache() as writable:
        return numba.cfunc(signature, cache=writable, error_model="numpy")(function)


def allocating[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls, and that makes arrays."""
    return numba.njit(**_CALLEE)(function)


def internal[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls, and that allocates nothing."""
    return numba.njit(**NO_ALLOCATION, **_CALLEE)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile part of a hot loop into the loop."""
    return numba.njit(forceinline=True, **NO_ALLOCATION, **_CALLEE)(function)
