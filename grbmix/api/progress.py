"""Progress on standard error: a live bar in a terminal or a notebook, and plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from numba.core import event

from grbmix.inference.threads import Progress, silent

_QUIET_SECONDS = 0.5
"""Work that is over sooner shows nothing."""
_SECONDS_BETWEEN_LINES = 5


class _Display(event.Listener):
    """Hears from the work, and from Numba when that compiles."""

    def __init__(self, live: bool) -> None:
        self.live, self.width = live, 0
        self.due = time.monotonic() + _QUIET_SECONDS
        self.pace = (0, 0, 0.0)  # A task's total, and its count and the time when first heard from.

    def _show(self, text: str) -> None:
        if (now := time.monotonic()) < self.due:
            return
        self.due = now + (0.1 if self.live else _SECONDS_BETWEEN_LINES)
        self.width = max(self.width, len(text))
        sys.stderr.write(f"\r{text:{self.width}}" if self.live else f"{text}\n")
        sys.stderr.flush()

    def __call__(self, task: str, done: int, total: int) -> None:
        if not total:
            self.due = min(self.due, time.monotonic()) if self.width else self.due
            return self._show(task)
        if total != self.pace[0] or done <= self.pace[1]:
            self.pace = total, done, time.monotonic()
        filled = 20 * done // total
        text = f"{'━' * filled:─<20} " * self.live + f"{task}: {done:,} of {total:,}"
        if total >= 50 and done > self.pace[1]:
            each = (time.monotonic() - self.pace[2]) / (done - self.pace[1])
            text += f", {timedelta(seconds=round(each * (total - done)))} left"
        return self._show(text)

    def on_start(self, compiling: event.Event) -> None:
        name = compiling.data["dispatcher"].py_func.__name__.strip("_")
        self._show(f"compiling, for this run and all later ones: {name[:32]}")

    def on_end(self, compiling: event.Event) -> None:
        pass


@contextmanager
def showing(progress: bool | None) -> Iterator[Progress]:
    """With None, show progress only where someone is watching: a terminal or a notebook."""
    live = sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__
    if not (live if progress is None else progress):
        yield silent
        return
    display = _Display(live)
    try:
        with event.install_listener("numba:compile", display):
            yield display
    finally:
        if live and display.width:
            sys.stderr.write(f"\r{'':{display.width}}\r")
