"""Redshifts as lists give them, and the rest frame: T90 / (1 + z) and Epeak × (1 + z)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import error_columns, holding, listed
from grbmix.catalogs.columns import measured
from grbmix.catalogs.expressions import formula
from grbmix.catalogs.meanings import meaning
from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import Measurements

REST_FRAME = ("t90_rest", "epeak_rest")
_NUMBER = r"(\d+\.?\d*)"


def read_redshifts(table: Catalogue) -> Measurements:
    """A range is its middle, with the spread of a uniform. One marked "?" is only an estimate,
    and rival values ("0.076 or 0.459") are none. Without an error, a redshift is exact."""
    if (label := table.find("z", "redshift")) is None:
        raise GrbmixError(
            f"{table.source} has no column z or redshift among {listed(table.labels)}: the rest "
            "frame needs one, or a list given with --redshifts (redshifts= in Python)"
        )
    text = table.text(label).str.replace(r"^([<>])\s*~", r"\1", regex=True)
    text = text.str.replace(rf"^{_NUMBER}\s*\(?\?\)?$", r"~\1", regex=True)
    data = table.data.set_column(table.labels.index(label), label, pa.array(text))
    cells = measured(replace(table, data=data), label, error_columns(table, label))
    value, sides = cells.value, np.array([cells.lower, cells.upper])
    if stated := next((x for x in table.labels if meaning(x).quantity == "uncertainty"), None):
        pattern = rf"^[+±]?{_NUMBER}(?:\s+-{_NUMBER})?"
        above, below = table.text(stated).str.extract(pattern).astype(float).to_numpy().T
        sides = np.where(np.isnan(sides), [np.where(np.isnan(below), above, below), above], sides)
    low, high = text.str.extract(rf"^{_NUMBER}\s*[-–]\s*{_NUMBER}$").astype(float).to_numpy().T
    value = np.where(high > low, (low + high) / 2, value)
    lower, upper = np.nan_to_num(np.where(high > low, (high - low) / np.sqrt(12), sides))
    known = value > 0  # Lists write 0 or −1 for a redshift that is not known.
    return Measurements(np.where(known, value, np.nan), lower, upper, cells.limit * known)


def with_rest_frame(table: Catalogue, redshifts: Measurements, names: Collection[str]) -> Catalogue:
    """Adds z, and each of these rest-frame quantities that the table has the observed one for."""
    table = table.with_column("z", redshifts)
    durations, peak = holding(table, "t90"), table.find("epeak", "ep", "epk")
    wanted = {}
    if len(durations) == 1 and "t90_rest" in names:
        wanted["t90_rest"] = f"`{durations[0]}` / (1 + z)", "s"
    if peak and "epeak_rest" in names:
        unit = table.units.get(peak) or "".join(meaning(peak).units[:1])
        wanted["epeak_rest"] = f"`{peak}` * (1 + z)", unit
    for name, (text, unit) in wanted.items():
        cells = formula(table, text)
        if not redshifts.upper.any() and not np.nansum(cells.upper):
            cells = replace(Measurements.plain(cells.value), limit=cells.limit)
        table = table.with_column(name, replace(cells, unit=unit))
    return replace(table, usually_logged=(*table.usually_logged, *wanted))
