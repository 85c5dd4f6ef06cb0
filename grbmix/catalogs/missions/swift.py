"""Swift/BAT: the four tables of the BAT catalogue that give T90 and the fluences."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grbmix.catalogs.annotated import Catalogue, read_catalogue
from grbmix.catalogs.choosing import holding
from grbmix.catalogs.missions.quantities import has_text, mjd, offering
from grbmix.catalogs.missions.spectra import MODELS, hardness_ratio
from grbmix.catalogs.options import Band, Options, band_name
from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import MISSING_WORDS, trimmed
from grbmix.tables.files import joint_checksum

HARD_BAND: Band = (50, 100)
SOFT_BAND: Band = (25, 50)
FLUENCE_BAND: Band = (15, 150)
BANDS: tuple[Band, ...] = (
    (15, 25),
    (25, 50),
    (50, 100),
    (100, 150),
    (100, 350),
    (15, 150),
    (15, 350),
)

_GENERAL, _BEST = "summary_general.txt", "best_model.txt"
_FLUENCES = {"plaw": "summary_pow_energy_fluence.txt", "comp": "summary_cutpow_energy_fluence.txt"}
FILES = {
    _GENERAL: "summary_general_info",
    **dict.fromkeys([_BEST, *_FLUENCES.values()], "summary_T100"),
}
"""Each table, and its folder on the catalogue's site."""

_TITLES = {"best": "best-fitting model", "plaw": "power law", "comp": "cutoff power law"}
_SIGMAS_IN_90_PERCENT = 1.6448536
_PLAUSIBLE = (1e-20, 1e-2)
"""Fluences in erg/cm². A fit that fails ends far below, or is written as a flux of exactly 1."""


def _role(path: Path) -> str:
    return path.name.lower().split(".")[0] + ".txt"


def is_part(path: Path) -> bool:
    return _role(path) in FILES


def parts_in(folder: Path) -> list[Path]:
    """The catalogue's tables, side by side or in the site's own folders."""
    places = [folder, *(folder / name for name in sorted(set(FILES.values())))]
    return [p for place in places if place.is_dir() for p in sorted(place.iterdir()) if is_part(p)]


def recognises(table: Catalogue) -> bool:
    return bool(table.find("grbname") and (table.find("trig_id") or not holding(table, "t90")))


def with_quantities(table: Catalogue) -> Catalogue:
    """Those of the general table; `read` adds the fluence."""
    return offering(
        table,
        flagged=has_text(table, "comment"),
        trigger_mjd=mjd(table, "trig_time_utc"),
        ra=table.numbers("ra_ground"),
        dec=table.numbers("dec_ground"),
        position_error=table.numbers("image_position_err") / 60,
    )


def _locate(given: Path, needed: list[str]) -> dict[str, Path]:
    folder = given.parent.parent if given.parent.name in FILES.values() else given.parent
    parts = parts_in(folder)
    found = {}
    for name in needed:
        copies = [path for path in parts if _role(path) == name]
        if len(copies) > 1:
            raise GrbmixError(f"{folder} holds {len(copies)} copies of {name}: keep one")
        if copies:
            found[name] = copies[0]
    if missing := [name for name in needed if name not in found]:
        raise GrbmixError(f"Swift's catalogue also needs {', '.join(missing)} in {folder}")
    return found


def one_row_a_burst(table: Catalogue) -> Catalogue:
    """Of a burst that triggered twice, such as GRB140716A-1 and -2, keep the last trigger."""
    if (label := table.find("grbname")) is None:
        return table
    names = trimmed(table.data[label])
    rows = np.flatnonzero(pc.match_substring_regex(names, r".-\d+$"))
    triggers = [name.rsplit("-", 1) for name in names.take(rows).to_pylist()]
    last = dict(sorted((burst, int(number)) for burst, number in triggers))
    earlier = {
        row: (f"{burst}-{number}", f"the same burst as {burst}-{last[burst]}")
        for row, (burst, number) in zip(rows, triggers, strict=True)
        if int(number) < last[burst]
    }
    kept = np.delete(np.arange(len(table)), list(earlier))
    return replace(table, data=table.data.take(kept), skipped=(*table.skipped, *earlier.values()))


def _aligned(table: Catalogue, names: pa.ChunkedArray) -> Catalogue:
    """The rows of another table for these bursts: blank where it has none."""
    label = table.find("grbname") or table.labels[0]
    own = trimmed(table.data[label])
    if len(own.unique()) < len(own):
        index = pd.Index(table.text(label))
        index = index.delete(table.repeats(index))
        if len(twice := index[index.duplicated()]):
            raise GrbmixError(f"{table.source} gives {twice[0]} twice, with different values")
    return replace(table, data=table.data.take(pc.index_in(names, own.cast(names.type))))


def _best_models(best: Catalogue) -> np.ndarray:
    models = pc.ascii_lower(trimmed(best.data[best.labels[-1]]))
    found = set(models.unique().to_pylist())
    if not found - MISSING_WORDS or found - MISSING_WORDS - {"pl", "cpl"}:
        raise GrbmixError(f"{best.source} should give PL, CPL or N/A for each burst")
    return models.to_numpy().astype(str)


def _column(band: Band) -> str:
    return f"{band[0]:g}_{band[1]:g}kev"


def _relative_error(table: Catalogue, band: Band) -> np.ndarray:
    name = _column(band)
    half_width = (table.numbers(f"{name}_hi") - table.numbers(f"{name}_low")) / 2
    return half_width / _SIGMAS_IN_90_PERCENT / table.numbers(name)


def _relative_sides(table: Catalogue, band: Band) -> np.ndarray:
    """(2, n): below and above."""
    low, value, high = (table.numbers(_column(band) + end) for end in ("_low", "", "_hi"))
    return np.abs([value - low, high - value]) / _SIGMAS_IN_90_PERCENT / value


def _fluence(table: Catalogue) -> np.ndarray:
    """(2, n): the fluence and its error, where the fit did not fail."""
    fluence = table.numbers(_column(FLUENCE_BAND))
    fluence = np.where((fluence > _PLAUSIBLE[0]) & (fluence < _PLAUSIBLE[1]), fluence, np.nan)
    with np.errstate(all="ignore"):
        return np.array([fluence, fluence * _relative_error(table, FLUENCE_BAND)])


def _power_law_error(table: Catalogue, bands: tuple[Band, Band]) -> np.ndarray:
    """The relative error of a power law's hardness, which its index alone decides.

    In a band around x = ln E, var(ln fluence) = a + b x + var(index) x². So three bands' errors
    give the index's error, which the fluence tables do not list.
    """
    probes = ((15, 25), (25, 50), (100, 150))
    x = np.log(probes).mean(axis=1)
    variances = np.array([_relative_error(table, band) ** 2 for band in probes])
    slopes = np.diff(variances, axis=0) / np.diff(x)[:, None]
    index_error = np.sqrt((slopes[1] - slopes[0]) / (x[2] - x[0]))
    # From one octave to the next, energy fluence grows by 2^(index + 2).
    index = np.log2(table.numbers(_column(HARD_BAND)) / table.numbers(_column(SOFT_BAND))) - 2
    return hardness_ratio(MODELS["plaw"], index[None], np.tile(index_error, (2, 1, 1)), bands)[1]


def _ratio(
    table: Catalogue, model: str, bands: tuple[Band, Band], rows: np.ndarray, faults: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One model's hardness and (2, n) relative errors in these `rows`, and their faults."""
    table.require(map(_column, bands), "Swift's hardness")
    hard, soft = fluences = [table.numbers(_column(band)) for band in bands]
    for band, fluence in zip(bands, fluences, strict=True):
        table.blame(faults, _column(band), fluence, rows & ~(fluence > 0))
        failed = (fluence < _PLAUSIBLE[0]) | (fluence > _PLAUSIBLE[1])
        faults[rows & failed & (faults == "")] = "the spectral fit failed"
    with np.errstate(all="ignore"):
        error = np.hypot(_relative_sides(table, bands[0]), _relative_sides(table, bands[1])[::-1])
        if model == "plaw":
            exact = _power_law_error(table, bands)
            error = np.where(np.isnan(exact), error, exact)
        return (hard / soft)[rows], error[:, rows]


def read(given: Path, options: Options) -> Catalogue:
    """The general table with a hardness, from one of the files and the others beside it."""
    hardness = options.hardness
    choice = options.hardness.spectral_model or "best"
    bands = hardness.bands(HARD_BAND, SOFT_BAND)
    if hardness.fluence == "photon" or choice not in _TITLES:
        raise GrbmixError("Swift's tables give energy fluences only, for the models plaw and comp")
    if unknown := [band for band in bands if band not in BANDS]:
        known = ", ".join(map(band_name, BANDS))
        raise GrbmixError(f"Swift has no band {band_name(unknown[0])}: choose among {known} keV")

    needed = list(FILES) if choice == "best" else [_GENERAL, _FLUENCES[choice]]
    tables = {
        x: read_catalogue(path, options.decimal) for x, path in _locate(given, needed).items()
    }
    general = one_row_a_burst(tables[_GENERAL])
    general.require(["GRBname", "T90"], "Swift's durations")
    names = trimmed(general.data[general.find("GRBname")])
    curved, best = np.full(len(names), choice == "comp"), np.full(len(names), "")
    if _BEST in tables:
        best = _best_models(_aligned(tables[_BEST], names))
    else:
        with suppress(GrbmixError):  # Only to be shown, so the table need not be there.
            best = _best_models(_aligned(read_catalogue(_locate(given, [_BEST])[_BEST]), names))
    if choice == "best":
        curved = best == "cpl"
        remarks = {
            "had no best model, and use the power law": ~np.isin(best, ["cpl", "pl", ""]),
            f"had no entry in {_BEST}, and use the power law": best == "",
        }
        general = replace(general, remarks=remarks)

    faults = general.no_faults()
    ratio, fluence, fluence_error = np.full((3, len(names)), np.nan)
    error = np.full((2, len(names)), np.nan)
    for model, rows in (("plaw", ~curved), ("comp", curved)):
        if rows.any():
            fits = _aligned(tables[_FLUENCES[model]], names)
            ratio[rows], error[:, rows] = _ratio(fits, model, bands, rows, faults)
            fluence[rows], fluence_error[rows] = _fluence(fits)[:, rows]
    best_model = np.where(best == "pl", "plaw", np.where(best == "cpl", "comp", np.array(None)))
    general = offering(
        with_quantities(general),
        fluence=fluence,
        fluence_error=fluence_error,
        best_model=best_model,
    )
    checksum = joint_checksum(table.checksum for table in tables.values())
    joined = replace(
        general,
        source="Swift/BAT tables",
        checksum=checksum,
        is_catalogue=True,
        instrument="Swift/BAT",
    )
    definition = f"{hardness.describe(*bands)}, {_TITLES[choice]}"
    return joined.with_fitted_hardness(ratio, error, faults, definition)
