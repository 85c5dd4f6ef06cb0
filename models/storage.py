"""What all of grbmix's files share: the cache's place, one way to write, and one way to lock."""

import hashlib
import os
import pickle
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path

import platformdirs

from grbmix.models.checks import GrbmixError


def cache_folder() -> Path:
    """Holds compiled code and downloaded catalogues."""
    chosen = os.environ.get("GRBMIX_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("grbmix")


def source_digest(*patterns: str) -> str:
    """A hash of the source files that match, the same wherever they are installed."""
    root = Path(__file__).parents[1]
    paths = sorted((path for each in patterns for path in root.glob(each)), key=Path.as_posix)
    text = b"".join(path.read_bytes() for path in paths).replace(b"\r\n", b"\n")
    return hashlib.sha256(text).hexdigest()[:16]


@contextmanager
def replacing(path: str | PathLike) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise GrbmixError(f"cannot write {path}: its folder does not exist")
    if target.is_dir():
        raise GrbmixError(f"cannot write {path}: it is a folder")
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def kept[T](key: str, make: Callable[[], T]) -> T:
    """What `make` gave for this key before, from the cache. A damaged copy is made again."""
    path = cache_folder() / "graphs" / hashlib.sha256(key.encode()).hexdigest()[:32]
    with suppress(Exception):  # Unpickling damaged bytes can raise anything.
        return pickle.loads(zlib.decompress(path.read_bytes()))
    made = make()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_bytes(zlib.compress(pickle.dumps(made), 1))
    return made


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Threads and processes take turns at the block. A killed one gives up its turn."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(NotImplementedError):  # Some clusters' file systems have no locks.
            stack.enter_context(FileLock(folder / ".grbmix.lock"))
        yield
