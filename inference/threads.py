"""Running compiled work on threads, in a way that Ctrl-C can stop."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

import numpy as np

from grbmix.models.checks import whole_number
from grbmix.models.kernel.linking import cores

type Progress = Callable[[str, int, int], None]
"""Told the current task, how many of its parts are done, and how many there are (0: unknown)."""


def silent(task: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


class Threads:
    """A pool of `workers` threads, or of one for each core. Compiled loops watch `stop`."""

    def __init__(self, workers: int | None = 1, stop: np.ndarray | None = None) -> None:
        self.workers = cores() if workers is None else whole_number("workers", workers, 1, 1024)
        self.stop = np.zeros(1, dtype=bool) if stop is None else stop
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        self._pool = ThreadPoolExecutor(self.workers)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop[0] = True
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        assert self._pool, "only within a with block"
        return self._pool.submit(function, *arguments)

    def map[T](self, function: Callable[[Any], T], items: Iterable[Any]) -> Iterable[T]:
        """Results in order. Outside a `with` block, the calling thread does the work."""
        return self._pool.map(function, items) if self._pool else map(function, items)

    def share[T](self, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """As `map`, for a task that is itself on one of these threads. It does whatever no other
        thread has begun, so it never waits for its own place."""
        futures: list[Future[T]] = []
        with suppress(RuntimeError):  # The pool is closed once the run has been stopped.
            if self._pool and self.workers > 1:
                futures = [self._pool.submit(function, item) for item in items[:-1]]
        own = {
            i: function(items[i])
            for i in reversed(range(len(items)))
            if i >= len(futures) or futures[i].cancel()
        }
        return [own[i] if i in own else futures[i].result() for i in range(len(items))]
