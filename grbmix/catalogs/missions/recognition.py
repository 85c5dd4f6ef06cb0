"""Recognise a mission's catalogue, in a table, a file or a folder, and give it a hardness."""

import hashlib
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from grbmix.catalogs.annotated import Catalogue, read_catalogue
from grbmix.catalogs.choosing import holding
from grbmix.catalogs.meanings import meaning
from grbmix.catalogs.missions import batse, fermi, swift
from grbmix.catalogs.options import Hardness, Options
from grbmix.models.checks import GrbmixError

CATALOGUES = ("batse", "swift", "fermi")
LATE = {"fluence", "best_model"}
"""Swift's columns that, like its hardness, come from the tables beside the general one."""
BUNDLED_BATSE = Path(__file__).parents[2] / "data" / "batse.csv"


def refuse_hardness(what: str, options: Options) -> None:
    if options.hardness != Hardness():
        raise GrbmixError(
            f"bands, fluence and spectral model apply where a hardness is derived from a BATSE, "
            f"Swift or Fermi catalogue, and none is for {what}"
        )


def wants_hardness(options: Options) -> bool:
    names = (*(options.columns or ["hr"]), *options.mentioned)
    return any(meaning(name).quantity == "hr" for name in names)


def complete(table: Catalogue, options: Options) -> Catalogue:
    """Derive the hardness if this is a mission's table, and one is wanted that it does not have."""
    has_own = holding(table, "hr") and options.hardness == Hardness()
    for mission, instrument in (batse, "BATSE"), (fermi, "Fermi/GBM"):
        if mission.recognises(table):
            if not table.instrument:
                table = replace(mission.with_quantities(table), is_catalogue=True)
                table = replace(table, instrument=instrument)
            if wants_hardness(options) and not has_own:
                if options.columns is None and not holding(table, "t90"):
                    table.require(["t90"], "a burst's duration")
                return mission.derive(table, options.hardness)
    if swift.recognises(table) and options.columns is None and not holding(table, "hr"):
        lacking = " and ".join(name for name in ("t90", "hr") if not holding(table, name))
        raise GrbmixError(
            f"{table.source} lacks {lacking}. Swift's come from a folder that holds "
            f"{', '.join(swift.FILES)}; to fit other columns, choose them with --columns"
        )
    refuse_hardness(table.source, options)
    return table


def read_bundled(options: Options) -> Catalogue:
    """Our own file needs none of the care that other people's do."""
    data = BUNDLED_BATSE.read_bytes()
    cells = csv.read_csv(pa.py_buffer(data), csv.ReadOptions(use_threads=False))
    table = Catalogue(cells, "batse", hashlib.sha256(data).hexdigest(), instrument="BATSE")
    return batse.derive(batse.with_quantities(table), options.hardness)


def read_path(path: Path, options: Options) -> Catalogue:
    if not path.exists():
        raise GrbmixError(
            f"{path} is neither a file, a folder nor a catalogue ({', '.join(CATALOGUES)})"
        )
    if path.is_dir():
        path = _only_catalogue(path)
    if _is_batse_part(path):
        parts = sorted(filter(_is_batse_part, path.parent.iterdir()))
        return complete(batse.read_team_tables(parts), options)
    if swift.is_part(path) and (wants_hardness(options) or options.mentioned & LATE):
        return replace(swift.read(path, options), path=path.resolve())
    table = read_catalogue(path, options.decimal, options.header)
    if swift.is_part(path):
        table = swift.with_quantities(swift.one_row_a_burst(table))
        table = replace(table, is_catalogue=True, instrument="Swift/BAT", path=path.resolve())
    return complete(table, options)


def _is_batse_part(path: Path) -> bool:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    return path.name.lower().startswith(batse.TEAM_TABLES) and suffixes.isdisjoint(
        {".csv", ".tsv", ".xlsx", ".xls", ".fits", ".ecsv"}
    )


def _lacks_durations(path: Path) -> bool:
    return not path.name.lower().startswith(("duration_table", "summary_general"))


def _holds_bursts(path: Path) -> bool:
    try:
        table = complete(read_catalogue(path), Options())
    except GrbmixError:
        return False
    return bool(holding(table, "t90") and holding(table, "hr"))


def _only_catalogue(folder: Path) -> Path:
    """The file that stands for the one catalogue in a folder."""
    files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    sets = (list(filter(_is_batse_part, files)), swift.parts_in(folder))
    single = [path for path in files if not any(path in parts for parts in sets)]
    if len(files) == 1 and not any(sets):
        return files[0]
    found = [min(parts, key=_lacks_durations) for parts in sets if parts]
    found += list(filter(_holds_bursts, single))
    if len(found) > 1:
        raise GrbmixError(
            f"{folder} holds {len(found)} catalogues: give the path of one of "
            f"{', '.join(path.name for path in found)}"
        )
    if not found:
        raise GrbmixError(f"{folder} holds no burst catalogue: give the path of a table")
    return found[0]
