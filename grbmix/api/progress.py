"""Progress: tqdm's bar in a terminal or a notebook, and plain lines on standard error elsewhere."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from grbmix.models.interrupts import whole_imports

if TYPE_CHECKING:
    from grbmix.inference.threads import Progress

_QUIET_SECONDS = 0.5
"""Work that is over sooner shows nothing."""
_SECONDS_BETWEEN_LINES = 5
_SECONDS_BETWEEN_FRAMES = 0.2
_COMPILING = "compiling"


class _Status:
    """What is going on. The work writes it, from any thread, and a thread of its own shows it."""

    def __init__(self) -> None:
        self.task, self.done, self.total = "", 0, 0
        self.began, self.done_before = time.monotonic(), 0
        self.compilations: list[float] = []
        """When each of those under way began."""

    def __call__(self, task: str, done: int, total: int) -> None:
        if total != self.total or done < self.done or not total:
            self.began, self.done_before = time.monotonic(), done
        self.task, self.done, self.total = task, done, total

    def line(self, bar: bool) -> str:
        from tqdm import tqdm

        now, layout = time.monotonic(), "{desc} [{elapsed}]"
        for began in self.compilations[:1]:
            return tqdm.format_meter(0, None, now - began, prefix=_COMPILING, bar_format=layout)
        if self.total:
            left = ", {remaining} left" if self.total >= 50 and self.done > self.done_before else ""
            layout = ("|{bar:20}| " if bar else "") + "{desc}: {n:,} of {total:,}" + left
        return self.task and tqdm.format_meter(
            self.done,
            self.total,
            now - self.began,
            prefix=self.task,
            ascii="utf" not in str(sys.stderr.encoding).lower(),
            bar_format=layout,
            initial=self.done_before,
        )


def _in_notebook() -> Callable[[str], None]:
    """One output that is rewritten. Standard error would leave a red band under the cell."""
    from IPython.display import DisplayHandle

    handle: Any = DisplayHandle()
    send = handle.display

    def show(line: str) -> None:
        nonlocal send
        send({"text/plain": line} if line else {}, raw=True)
        send = handle.update

    return show


def _in_terminal() -> Callable[[str], None]:
    from tqdm import tqdm

    rewrite = tqdm.status_printer(sys.stderr)

    def show(line: str) -> None:
        rewrite(line[: shutil.get_terminal_size().columns - 1])
        print(end="" if line else "\r", file=sys.stderr, flush=True)

    return show


def _in_log() -> Callable[[str], None]:
    due, said_compiling = 0.0, False

    def show(line: str) -> None:
        nonlocal due, said_compiling
        news = line.startswith(_COMPILING) and not said_compiling
        if line and (news or time.monotonic() >= due):
            print(line, file=sys.stderr, flush=True)
            due, said_compiling = time.monotonic() + _SECONDS_BETWEEN_LINES, said_compiling or news

    return show


def _place() -> Callable[[], Callable[[str], None]]:
    if "ipykernel" in type(sys.stderr).__module__:
        return _in_notebook
    return _in_terminal if sys.stderr and sys.stderr.isatty() else _in_log


def _draw(status: _Status, over: threading.Event) -> None:
    if over.wait(_QUIET_SECONDS):
        return
    with suppress(OSError, ValueError):  # A closed stream must not stop the work.
        show, last = _place()(), ""
        while not over.is_set():
            line = status.line(bar=_place() is not _in_log)
            if line or last:
                show(last := line)
            over.wait(_SECONDS_BETWEEN_FRAMES)
        if last:
            show("")


_open: list[_Status] = []


@contextmanager
def _status(shown: bool | None) -> Iterator[_Status]:
    status, over = _Status(), threading.Event()
    with ExitStack() as stack:
        _open.append(status)
        stack.callback(_open.remove, status)
        if sys.stderr and (_place() is not _in_log if shown is None else shown):
            drawing = threading.Thread(target=_draw, args=(status, over), daemon=True)
            drawing.start()
            stack.callback(drawing.join)
            stack.callback(over.set)
        yield status


@contextmanager
def showing(progress: bool | None) -> Iterator["Progress"]:
    """The block of any long task. With None, progress shows only in a terminal or a notebook."""
    with _status(progress) as status, whole_imports():
        yield status


@contextmanager
def compiling() -> Iterator[None]:
    """Say so in the current task's place, or, outside any task, wherever someone is watching."""
    with ExitStack() as stack:
        status = next(iter(_open[-1:]), None) or stack.enter_context(_status(None))
        status.compilations.append(time.monotonic())
        stack.callback(status.compilations.pop)
        yield
