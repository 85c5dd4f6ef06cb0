"""Tables as files, in which users' text stays text."""

import csv
import re
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from grbmix.api.latex import as_latex
from grbmix.models.checks import GrbmixError
from grbmix.models.storage import replacing

_ASTROPY = {".mrt": "write_mrt", ".fits": "write_fits", ".ecsv": "write_ecsv"}
_FORMULA = re.compile(r"\s*[=+\-@\t\r]")


def _flat(table: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """With the index as ordinary columns."""
    frame = pd.DataFrame(table)
    names = [name or "name" for name in frame.index.names]
    return frame.reset_index(names=names, allow_duplicates=True)


def _for_spreadsheet(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_csv(table: pd.DataFrame | pd.Series) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    frame = _flat(table).rename(columns=_for_spreadsheet)
    for i, kind in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            frame.isetitem(i, frame.iloc[:, i].map(_for_spreadsheet))
    text = frame.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # Readers take it for the end of a row, and the writer does not quote it.
        return frame.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text


def write_table(table: pd.DataFrame | pd.Series, path: str | PathLike) -> None:
    """Write any of the results' tables, in the format that the ending of `path` names.

    ".tex" is rounded for print and ".mrt", the AAS journals' machine-readable table, to six digits.
    ".csv", ".ecsv" and ".fits" keep every digit.
    """
    ending = Path(path).suffix.lower()
    if ending not in (endings := [".csv", ".tex", *_ASTROPY]):
        raise GrbmixError(f"cannot tell the format of {path}: end it in {', '.join(endings)}")
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise GrbmixError(
            f"cannot write a {type(table).__name__} as a table: give one of its tables, such as "
            "fit.catalogue or grid.table"
        )
    with replacing(path) as temporary:
        if ending in _ASTROPY:
            from grbmix.api import astropy_formats

            getattr(astropy_formats, _ASTROPY[ending])(_flat(table), table.attrs, temporary)
        elif ending == ".tex":
            text = as_latex(_flat(table), table.index.nlevels, table.attrs.get("units", {}))
            temporary.write_text(text, encoding="ascii")
        else:
            temporary.write_text(as_csv(table), encoding="utf-8", newline="")
