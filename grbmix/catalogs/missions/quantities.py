"""The columns that every mission offers under the same names, where its catalogue has them.

Units: `fluence` erg/cm², `peak_flux` photons/cm²/s over 1024 ms, `epeak` keV, `trigger_mjd` days,
and `ra`, `dec` and `position_error` degrees. `flagged` is 1 where the team doubts the data, and
`best_model` names the spectral model that fits best, as `spectral_model=` does.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from grbmix.catalogs.annotated import Catalogue
from grbmix.tables.cells import is_blank, trimmed

_MJD_ZERO = np.datetime64("1858-11-17")
_LOGGED = {
    "fluence": "erg/cm2",
    "epeak": "keV",
    "t50": "s",
    **dict.fromkeys(("peak_flux", "flux_64", "flux_256", "flux_1024"), "ph/(cm2 s)"),
}
"""The quantities that are usually logged, with their units."""


def offering(table: Catalogue, **columns: np.ndarray) -> Catalogue:
    """The table with each of these columns that holds a value and that it does not have."""
    data = table.data
    for name, values in columns.items():
        if not table.find(name) and not pd.isna(values).all():
            data = data.append_column(name, pa.array(values, from_pandas=True))
    table = replace(table, data=data)
    units = {label: unit for name, unit in _LOGGED.items() if (label := table.find(name))}
    return replace(table, units={**units, **table.units}, usually_logged=tuple(units))


def degrees_of(table: Catalogue, name: str) -> np.ndarray:
    """The column "ra" or "dec" in degrees, from degrees or from sexagesimal text."""
    label = table.find(name, f"{name}j2000", f"{name}_deg")
    if label is None or table.holds_numbers(label):
        return table.numbers(label or name)
    parts = table.text(label).str.extract(r"^([-+]?)(\d+)[ :hd]+(\d+)[ :m]+(\d+\.?\d*)")
    size = parts[[1, 2, 3]].astype(float).to_numpy() @ [1, 1 / 60, 1 / 3600]
    return np.where(parts[0] == "-", -size, size) * (15 if name == "ra" else 1)


def mjd(table: Catalogue, name: str) -> np.ndarray:
    """A column of MJDs or of times in UTC, as MJDs."""
    label = table.find(name)
    if label is None or table.holds_numbers(label):
        return table.numbers(name)
    text = trimmed(table.data[label]).to_numpy()
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True, cache=False)
    return (times.tz_localize(None).to_numpy() - _MJD_ZERO) / np.timedelta64(1, "D")


def has_text(table: Catalogue, name: str) -> np.ndarray:
    """1 where a column of comments has one, and 0 elsewhere."""
    if (label := table.find(name)) is None:
        return np.full(len(table), np.nan)
    return (~is_blank(table.data[label])).astype(float)
