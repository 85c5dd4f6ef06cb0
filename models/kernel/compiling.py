"""How grbmix compiles with Numba, and where it keeps the result."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs

from grbmix.models.kernel.lanes import WIDTH


def _source_digest() -> str:
    """Changes with any compiled source. Numba alone misses changes to a function's callees."""
    root = Path(__file__).parents[2]
    patterns = "models/**/*.py", "inference/maximum/*.py", "inference/bayes/target*.py"
    paths = sorted(path for pattern in patterns for path in root.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


VERSION = f"{_source_digest()}-{WIDTH}"
CACHE = Path(os.environ.get("GRBMIX_CACHE") or platformdirs.user_cache_path("grbmix"))

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}


@contextmanager
def _our_cache() -> Iterator[bool]:
    """Point Numba at our folder, and say whether it can be written."""
    users_choice = numba.config.CACHE_DIR
    folder = Path(users_choice or CACHE) / "compiled" / VERSION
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


def callback(name: str, signature: Any, function: Callable[..., Any]) -> Any:
    """Compile a function that C calls. It is kept on disk under `name`."""
    function.__qualname__ = name
    with _our_cache() as writable:
        return numba.cfunc(signature, cache=writable, error_model="numpy")(function)


def allocating[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls, and that makes arrays."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def internal[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls, and that allocates nothing."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile part of a hot loop into the loop."""
    return numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(function)
