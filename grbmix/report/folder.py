"""Whether a folder can take a report. Commands ask before they start work."""

import os
from os import PathLike
from pathlib import Path

from grbmix.models.checks import GrbmixError

TABLES, FIGURES = "tables", "figures"


def check(folder: str | PathLike) -> None:
    """Refuse a folder that cannot be made or written to. Nothing is changed."""
    root = Path(folder).absolute()
    for path in root, root / TABLES, root / FIGURES:
        nearest = next(each for each in [path, *path.parents] if os.path.lexists(each))
        if not nearest.is_dir():
            problem = "is not a folder"
        elif not os.access(nearest, os.W_OK | os.X_OK):
            problem = "cannot be written to"
        else:
            continue
        raise GrbmixError(f"cannot put results in {folder}: {nearest} {problem}; choose another")
