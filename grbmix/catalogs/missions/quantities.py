"""The columns that every mission offers under the same names, where its catalogue has them.

Units: `fluence` erg/cm², `peak_flux` photons/cm²/s over 1024 ms, `epeak` keV, `trigger_mjd` days,
and `ra`, `dec` and `position_error` degrees. `flagged` is 1 where the team doubts the data.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from grbmix.catalogs.annotated import Catalogue
from grbmix.tables.cells import MISSING_WORDS

_MJD_ZERO = pd.Timestamp("1858-11-17", tz="UTC")


def offering(table: Catalogue, **columns: np.ndarray) -> Catalogue:
    """The table with each of these columns that holds a value and that it does not have."""
    data = table.data
    for name, values in columns.items():
        if not table.find(name) and not np.isnan(values).all():
            data = data.append_column(name, pa.array(values, from_pandas=True))
    return replace(table, data=data)


def mjd(table: Catalogue, name: str) -> np.ndarray:
    """A column of MJDs or of times in UTC, as MJDs."""
    label = table.find(name)
    if label is None or table.holds_numbers(label):
        return table.numbers(name)
    times = pd.to_datetime(table.text(label), format="ISO8601", errors="coerce", utc=True)
    return ((times - _MJD_ZERO) / pd.Timedelta(days=1)).to_numpy()


def has_text(table: Catalogue, name: str) -> np.ndarray:
    """1 where a column of comments has one, and 0 elsewhere."""
    if not table.find(name):
        return np.full(len(table), np.nan)
    return (~table.text(name).str.lower().isin(MISSING_WORDS)).to_numpy(dtype=float)
