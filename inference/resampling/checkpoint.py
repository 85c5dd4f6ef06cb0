"""Finished replicates on disk, so that a killed run can resume."""

import zlib
from pathlib import Path

import numpy as np

from grbmix.inference.results import records
from grbmix.models.checks import GrbmixError
from grbmix.models.storage import locked, source_digest

FITTING_CODE = source_digest("models/**/*.py", "inference/**/*.py")


class Checkpoint:
    """NAME.json says which job this is. NAME.rows grows by a record for each replicate: its
    number, its row of float64, and a checksum of both. Runs of one job may share them."""

    def __init__(self, folder: Path, name: str, identity: dict, width: int) -> None:
        self._type = np.dtype([("index", "<i8"), ("row", "<f8", (width,)), ("check", "<u8")])
        self._rows = folder / f"{name}.rows"
        identity = records.plain(identity | {"fitting code": FITTING_CODE})
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            self._claim(folder / f"{name}.json", identity)

    def _claim(self, manifest: Path, identity: dict) -> None:
        if manifest.exists():
            with records.reading(manifest, "checkpoint") as record:
                changed = [key for key in identity if record["job"].get(key) != identity[key]]
            if changed:
                raise GrbmixError(
                    f"{manifest} is the checkpoint of a run with other {', '.join(changed)}: "
                    "use another folder, or delete it"
                )
        elif self._rows.exists():
            raise GrbmixError(
                f"{self._rows} belongs to no known run: use another folder, or delete it"
            )
        else:
            records.write(manifest, "checkpoint", {"job": identity})

    def _checks(self, entries: np.ndarray) -> np.ndarray:
        raw = entries.view(np.uint8).reshape(len(entries), self._type.itemsize)
        return np.array([zlib.crc32(entry[:-8]) for entry in raw], dtype="<u8")

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and rows of the sound records. A torn one at the end is cut off."""
        with locked(self._rows.parent), self._rows.open("ab") as file:
            file.truncate(file.tell() - file.tell() % self._type.itemsize)
            entries = np.fromfile(self._rows, self._type)
        entries = entries[entries["check"] == self._checks(entries)]
        return entries["index"], entries["row"]

    def add(self, indices: list[int], rows: np.ndarray) -> None:
        entries = np.zeros(len(indices), self._type)
        entries["index"], entries["row"] = indices, rows
        entries["check"] = self._checks(entries)
        with locked(self._rows.parent), self._rows.open("ab") as file:
            file.write(entries.tobytes())
