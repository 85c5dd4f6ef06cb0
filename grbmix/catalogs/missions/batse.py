"""CGRO/BATSE: HEASARC's `batsegrb` table, or the instrument team's own tables."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.missions.quantities import has_text, mjd, offering
from grbmix.catalogs.options import Band, Hardness, band_name
from grbmix.catalogs.uncertainty import Noise, in_quadrature
from grbmix.models.checks import GrbmixError
from grbmix.tables.files import joint_checksum
from grbmix.tables.table import from_frame
from grbmix.tables.unpacking import reading, unpack

HARD_BAND: Band = (100, 300)
SOFT_BAND: Band = (50, 100)
TEAM_TABLES = ("duration_table", "flux_table", "basic_table")

_CHANNEL_EDGES = (20, 50, 100, 300, np.inf)
FLUENCES = [f"fluence_{channel}{part}" for channel in "1234" for part in ("", "_error")]
_PEAKS = [f"flux_{ms}{part}" for ms in (64, 256, 1024) for part in ("", "_error", "_time")]
_DURATIONS = [f"{time}{part}" for time in ("t50", "t90") for part in ("", "_error", "_start")]
_MJD_OF_TJD_ZERO = 40_000


def recognises(table: Catalogue) -> bool:
    return bool(table.find("trigger_num", "fluence_2", "fluence_3"))


def with_quantities(table: Catalogue) -> Catalogue:
    """The fluence is the sum of the four channels', and the peak flux is in 50-300 keV."""
    values = np.array([table.numbers(name) for name in FLUENCES])
    return offering(
        table,
        fluence=values[::2].sum(axis=0),
        fluence_error=np.linalg.norm(values[1::2], axis=0),
        peak_flux=table.numbers("flux_1024"),
        peak_flux_error=table.numbers("flux_1024_error"),
        flagged=has_text(table, "comments_quality"),
        trigger_mjd=mjd(table, "time"),
        position_error=table.numbers("error_radius"),
    )


def _channels(band: Band) -> list[str]:
    if not set(band) <= set(_CHANNEL_EDGES):
        raise GrbmixError(
            f"BATSE has no band {band_name(band)}: its channels are 20-50, 50-100, 100-300 and "
            "300-inf keV, and neighbours can be joined, as in 20-100"
        )
    low, high = map(_CHANNEL_EDGES.index, band)
    return [f"fluence_{channel + 1}" for channel in range(low, high)]


def _fluence(
    table: Catalogue, names: list[str], faults: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sum of some channels, and its error. A zero without an error is no measurement."""
    total, error = np.zeros((2, len(faults)))
    for name in names:
        fluence, own = table.numbers(name), table.numbers(f"{name}_error")
        table.blame(faults, name, fluence, ~(fluence > 0))
        total += np.where((fluence > 0) | (own > 0), fluence, np.nan)
        error = in_quadrature(error, own)
    return total, error


def derive(table: Catalogue, hardness: Hardness) -> Catalogue:
    """Add the ratio of two bands' fluences, whose errors are taken as independent."""
    if hardness.fluence == "photon" or hardness.spectral_model not in (None, "best"):
        raise GrbmixError("BATSE's catalogue gives energy fluences only, with no spectral model")
    bands = hardness.bands(HARD_BAND, SOFT_BAND)
    above, below = map(_channels, bands)
    table.require([*below, *above], "BATSE's hardness ratio")
    faults = table.no_faults()
    soft, soft_error = _fluence(table, below, faults)
    hard, hard_error = _fluence(table, above, faults)
    noise = Noise(True, hard, hard_error, hard_error, soft, soft_error)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, error = hard / soft, in_quadrature(hard_error / hard, soft_error / soft)
    return table.with_hardness(ratio, error, noise, faults, hardness.describe(*bands))


def _records(data: bytes, cells_per_line: tuple[int, ...], columns: list[str]) -> pd.DataFrame:
    """The leading numbers of each burst's lines, by trigger."""
    lines = pd.read_csv(
        io.BytesIO(data), sep=r"\s+", names=range(max(cells_per_line)), comment="#", dtype=float
    )
    cells = lines.to_numpy()
    filled = ~np.isnan(cells)
    expected = np.tile(cells_per_line, len(cells) // len(cells_per_line))
    if not isinstance(lines.index, pd.RangeIndex) or not np.array_equal(filled.sum(1), expected):
        counts = ", ".join(map(str, cells_per_line))
        raise GrbmixError(f"each burst should have lines of {counts} numbers")
    records = cells[filled].reshape(-1, sum(cells_per_line))
    return pd.DataFrame(records[:, 1 : len(columns) + 1], records[:, 0].astype(int), columns)


def _basics(data: bytes) -> pd.DataFrame:
    columns = ["trigger", "prefix", "name", "day", "seconds", "ra", "dec", "l", "b", "error_radius"]
    basic = pd.read_csv(
        io.BytesIO(data), sep=r"\s+", names=columns, usecols=range(10), comment="#", index_col=0,
        dtype={"name": str},
    )  # fmt: skip
    time = _MJD_OF_TJD_ZERO + basic["day"] + basic["seconds"] / 86_400
    name = basic["prefix"] + " " + basic["name"]
    return basic[["ra", "dec", "error_radius"]].assign(name=name, time=time)


def read_team_tables(files: list[Path]) -> Catalogue:
    """Join the duration table, every part of the flux table, and the basic table if any."""
    readers = {
        "duration_table": lambda data: _records(data, (7,), _DURATIONS),
        "flux_table": lambda data: _records(data, (5, 4, 3, 3, 3), FLUENCES + _PEAKS),
        "basic_table": _basics,
    }
    tables, checksums = [], []
    for kind, reader in readers.items():
        parts = []
        for path in (path for path in files if path.name.lower().startswith(kind)):
            with reading(path):
                data, _, checksum = unpack(path)
                parts.append(reader(data))
            checksums.append(checksum)
        if parts:
            tables.append(_one_row_a_trigger(pd.concat(parts), kind))
        elif kind != "basic_table":
            raise GrbmixError(f"BATSE's own tables need {kind}.txt in the same folder")
    frame = pd.concat(tables, axis=1, sort=True).reset_index(names="trigger_num")
    return Catalogue(from_frame(frame), "BATSE team tables", joint_checksum(checksums))


def _one_row_a_trigger(frame: pd.DataFrame, kind: str) -> pd.DataFrame:
    if frame.index.is_unique:
        return frame
    frame = frame[~frame.reset_index().duplicated().to_numpy()]
    if len(twice := frame.index[frame.index.duplicated()]):
        raise GrbmixError(f"the {kind} files give trigger {twice[0]} twice, with different values")
    return frame
