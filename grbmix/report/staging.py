"""Files are made aside and then moved in, over nothing but an earlier report's untouched files."""

import hashlib
import json
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from grbmix.models.storage import locked, replacing

LEDGER = ".grbmix-report.json"
"""The checksums of the files that reports have written in a folder."""


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_ledger(folder: Path) -> dict[str, list[str]]:
    """Without a sound ledger, no file is known to be a report's."""
    try:
        return {
            name: list(sums) for name, sums in json.loads((folder / LEDGER).read_bytes()).items()
        }
    except (AttributeError, OSError, TypeError, ValueError):
        return {}


class Stage:
    """The files of one report, by their paths within its folder."""

    def __init__(self, folder: Path, aside: Path) -> None:
        self._folder = folder
        self._aside = aside
        self._ledger = _read_ledger(folder)
        self.names: list[str] = []

    def _is_foreign(self, name: str) -> bool:
        path = self._folder / name
        if not os.path.lexists(path):
            return False
        if name not in self._ledger or path.is_symlink() or not path.is_file():
            return True
        return not os.access(path, os.R_OK) or _checksum(path) not in self._ledger[name]

    def add(self, wanted: str) -> Path:
        """Where to write a new file. If its name is taken it gets a number: fit-2.json."""
        path = PurePosixPath(wanted)
        choices = (str(path.with_stem(f"{path.stem}-{i}")) if i > 1 else wanted for i in count(1))
        name = next(n for n in choices if n not in self.names and not self._is_foreign(n))
        if name != wanted and self._is_foreign(wanted):
            warnings.warn(
                f"{self._folder / wanted} is not as a report left it, so it is kept: the new one "
                f"is {name}",
                stacklevel=2,
            )
        self.names.append(name)
        (self._aside / name).parent.mkdir(exist_ok=True)
        return self.path(name)

    def path(self, name: str) -> Path:
        """Where a file that was added lies, until it is moved in."""
        return self._aside / name

    def move_in(self) -> None:
        """The ledger goes first and knows both versions, so a kill at any point strands no file."""
        for name in self.names:
            old = self._folder / name
            both = [self._aside / name] + [old] * old.exists()
            self._ledger[name] = [_checksum(path) for path in both]
        with replacing(self._folder / LEDGER) as temporary:
            temporary.write_text(json.dumps(self._ledger, indent=1), encoding="utf-8")
        for name in self.names:
            (self._folder / name).parent.mkdir(exist_ok=True)
            with replacing(self._folder / name) as temporary:
                shutil.move(self._aside / name, temporary)


@contextmanager
def staged(folder: Path) -> Iterator[Stage]:
    """If the block fails, no file in `folder` changes. Reports into one folder take turns."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder), TemporaryDirectory(prefix=".grbmix-", dir=folder) as aside:
        stage = Stage(folder, Path(aside))
        yield stage
        stage.move_in()
