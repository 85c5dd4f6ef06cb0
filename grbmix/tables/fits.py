"""The tables in a FITS file, with every null that the standard allows."""

import io
import warnings
from typing import Any

import numpy as np

from grbmix.models.checks import MAX_ROWS, GrbmixError, whole_number
from grbmix.tables.frames import from_astropy
from grbmix.tables.table import Table
from grbmix.tables.unpacking import CUT_SHORT

_BLOCK = 2880
"""A whole file has a multiple of so many bytes."""


def _nulls(part: Any) -> dict[str, np.ndarray]:
    """The null cells, by column. TNULL is a stored value, but Astropy seeks it in scaled ones."""
    stored, found = np.asarray(part.data), {}
    for position, name in enumerate(part.columns.names):
        cells, null = stored[stored.dtype.names[position]], part.header.get(f"TNULL{position + 1}")
        if part.header["XTENSION"] == "TABLE":
            found[name] = np.isin(np.strings.strip(cells), [b"", str(null or "").strip().encode()])
            # Astropy needs the null to convert the text, and then fails on it as a fill value.
            part.data.field(position)
            part.columns[position].null = None
        elif isinstance(null, int | float) and cells.dtype.kind in "iuf":
            found[name] = cells == null
    return found


def _table(part: Any) -> Table:
    from astropy.table import MaskedColumn
    from astropy.table import Table as AstropyTable

    nulls = _nulls(part)
    table = AstropyTable.read(part, unit_parse_strict="silent", astropy_native=_has_times(part))
    for name, cells in nulls.items():
        if cells.any() and isinstance(column := table.columns.get(name), np.ndarray):
            table[name] = MaskedColumn(column, mask=cells | getattr(column, "mask", False))
    return from_astropy(table)


def _has_times(part: Any) -> bool:
    """Whether Astropy wrote a column of its `Time`, as pairs of Julian days."""
    return any(str(x.format) == "2D" and x.coord_type for x in part.columns)


def fits_tables(data: bytes) -> list[tuple[str, Table]]:
    """Each table, with its extension's name."""
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyUserWarning

    tables = []
    # Archives bend the standard in ways that leave the numbers intact.
    with (
        warnings.catch_warnings(action="ignore", category=AstropyUserWarning),
        fits.open(io.BytesIO(data)) as parts,
    ):
        for part in parts:
            if isinstance(part, fits.BinTableHDU | fits.TableHDU):
                whole_number("the number of rows", part.header["NAXIS2"], 0, MAX_ROWS)
                if part.fileinfo()["datLoc"] + part.size > len(data):
                    raise GrbmixError(CUT_SHORT)
                tables.append((part.name, _table(part)))
    if not tables and len(data) % _BLOCK:
        raise GrbmixError(CUT_SHORT)
    return tables
