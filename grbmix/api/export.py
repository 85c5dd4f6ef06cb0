"""Tables as CSV and LaTeX, in which users' text stays text."""

import csv
import re
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from grbmix.models.checks import GrbmixError
from grbmix.models.storage import replacing

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's closing \\, these two would be read as its options.
    "*": "{*}",
    "\n": " ",
}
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


def _for_latex(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell).translate(str.maketrans(_LATEX))
    if cell != cell:
        return "--"
    text = f"{cell:.2f}" if 100 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return (
        "$" + re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", text).replace("inf", r"\infty") + "$"
    )


def as_latex(table: pd.DataFrame | pd.Series) -> str:
    """A `tabular` that needs no package."""
    frame = _flat(table)
    layout = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in frame.dtypes)
    header, *rows = (
        " & ".join(map(_for_latex, row)) + r" \\"
        for row in [frame.columns, *frame.itertuples(index=False)]
    )
    lines = [
        rf"\begin{{tabular}}{{{layout}}}",
        r"\hline",
        header,
        r"\hline",
        *rows,
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def write_table(table: pd.DataFrame | pd.Series, path: str | PathLike) -> None:
    """Write any of the results' tables as CSV or LaTeX, by the ending of `path`."""
    writer = {".csv": as_csv, ".tex": as_latex}.get(Path(path).suffix.lower())
    if writer is None:
        raise GrbmixError(f"cannot tell the format of {path}: end it in .csv or .tex")
    with replacing(path) as temporary:
        temporary.write_text(writer(table), encoding="utf-8", newline="")
