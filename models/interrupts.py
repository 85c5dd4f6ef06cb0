"""Ctrl-C waits for work that cannot be begun twice.

An import that is cut short leaves Numba, PyMC or NumPy half registered, and every later import
of it fails. In a notebook that would cost the kernel and all its results.
"""

import inspect
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

_RETRY_SECONDS = 0.05


def at_once(*_: object) -> None:
    """A handler that is never kept waiting, for a process that will end anyway."""
    raise KeyboardInterrupt


def _import_depth(frame: FrameType | None) -> int:
    depth = 0
    while frame:
        depth += frame.f_code.co_filename.startswith("<frozen importlib")
        frame = frame.f_back
    return depth


def _signal_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # This also wakes it, if it is waiting for other threads.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def _holding(busy: Callable[[FrameType | None], bool]) -> Iterator[None]:
    usual = signal.getsignal(signal.SIGINT)
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not (on_main_thread and callable(usual)) or usual is at_once:
        yield
        return
    held, over = False, threading.Event()

    def remind() -> None:
        while not over.wait(_RETRY_SECONDS) and held:
            _signal_main_thread()

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal held
        was_held, held = held, over.is_set() or busy(frame)
        if not held:
            usual(number, frame)
        elif not was_held:
            threading.Thread(target=remind, daemon=True).start()

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        over.set()
        signal.signal(signal.SIGINT, usual)
        if held:
            usual(signal.SIGINT, inspect.currentframe())


def whole_imports() -> AbstractContextManager[None]:
    """Within the block, Ctrl-C takes effect as soon as no module is being imported."""
    before = _import_depth(inspect.currentframe())
    return _holding(lambda frame: _import_depth(frame) > before)


def uninterrupted() -> AbstractContextManager[None]:
    """Ctrl-C takes effect at the end of the block, which must be brief."""
    return _holding(lambda _: True)
