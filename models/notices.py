"""How the code that compiles tells whatever shows progress, without importing it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

listeners: list[Callable[[], AbstractContextManager]] = []
"""Each gives a block that is entered for as long as a compilation lasts."""


@contextmanager
def compiling() -> Iterator[None]:
    with ExitStack() as stack:
        for listener in listeners:
            stack.enter_context(listener())
        yield
