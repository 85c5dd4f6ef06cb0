"""Cells as numbers, and why a cell is not one."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from grbmix.models.checks import GrbmixError

MISSING_WORDS = frozenset({"", "n/a", "na", "nan", "null", "none", "-", "--", "---", "#n/a", "?"})
NULL_CODES = (-999.0, -9999.0, -99999.0)

_SPACES = " \u00a0\u202f'"


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+−]?[0-9]+)?"


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_PLAIN_NUMBER = r"[-+]?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?"
_LIMIT = re.compile(r"[<>~≤≥≈≲≳]")


def is_number(cell: str) -> bool:
    """Whether the text is a number, with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def as_text(column: pd.Series) -> pd.Series:
    """The cells without padding; blank where missing."""
    return column.astype(str).fillna("").str.strip()


def holds_numbers(column: pd.Series) -> bool:
    """Whether most of the cells that say anything are numbers or limits."""
    if is_any_real_numeric_dtype(column):
        return bool(column.notna().any())
    cells = as_text(column.dropna().head(1000))
    cells = cells[~cells.str.lower().isin(MISSING_WORDS)]
    return 2 * sum(is_number(cell) or bool(_LIMIT.match(cell)) for cell in cells) > len(cells)


def numbers(frame: pd.DataFrame, label: str, decimal: str | None) -> np.ndarray:
    """A column as floats: NaN for blanks, null codes, limits, infinities and other text."""
    column = frame[label]
    if is_any_real_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    else:
        values = _parse(as_text(column), frame, decimal)
    values[np.isinf(values) | np.isin(values, NULL_CODES)] = np.nan
    return values


def _parse(cells: pd.Series, frame: pd.DataFrame, decimal: str | None) -> np.ndarray:
    plain = cells.str.fullmatch(_PLAIN_NUMBER).to_numpy()
    if decimal == "," or not MISSING_WORDS.issuperset(map(str.lower, cells[~plain].unique())):
        decimal = decimal or _decimal_mark(cells, frame)
        plain = cells.str.fullmatch(_NUMBER[decimal]).to_numpy()
        cells = cells.str.replace(rf"[^-+−0-9eE{decimal}]", "", regex=True)
        cells = cells.str.replace(",", ".").str.replace("−", "-")
    values = np.full(len(cells), np.nan)
    values[plain] = cells[plain].astype("float64[pyarrow]").to_numpy()
    return values


def _needs(decimal: str, cells: pd.Series) -> pd.Series:
    """The cells with a comma that are numbers with this decimal mark only."""
    cells = cells[cells.str.contains(",", regex=False)]
    other = "," if decimal == "." else "."
    return cells[cells.str.fullmatch(_NUMBER[decimal]) & ~cells.str.fullmatch(_NUMBER[other])]


def _decimal_mark(cells: pd.Series, frame: pd.DataFrame) -> str:
    """The mark that the table's own numbers prove: 1,234 alone could be either."""
    numeric = cells[cells.str.fullmatch(_ANY_NUMBER.pattern)]
    has_comma = numeric.str.contains(",", regex=False)
    if not has_comma.any():
        return "."
    pointed = numeric[~has_comma & numeric.str.contains(".", regex=False)]
    others = (as_text(frame[label]) for label in frame.select_dtypes(exclude="number"))
    for witness in (numeric, *filter(holds_numbers, others)):
        if len(_needs(",", witness)):
            if pointed.empty and _needs(".", numeric).empty:
                return ","
            break
        if len(_needs(".", witness)):
            return "."
    beside = f" beside {pointed.iloc[0]!r}" if len(pointed) else ""
    raise GrbmixError(
        f"column {cells.name} has {numeric[has_comma].iloc[0]!r}{beside}, so its decimal mark is "
        "ambiguous: give it with --decimal , or --decimal . (decimal= in Python)"
    )


def why_unusable(column: pd.Series, values: np.ndarray) -> list[str]:
    """The reason against each of these cells, which are not numbers or are not positive."""
    return [
        f"{column.name} {_fault(cell, value)}"
        for cell, value in zip(column.tolist(), values.tolist(), strict=True)
    ]


def _fault(cell: object, value: float) -> str:
    if value <= 0:
        return f"is {value:g}, not positive"
    text = "" if cell is pd.NA else str(cell).strip()
    if text.lower() in MISSING_WORDS:
        return "is missing"
    if _LIMIT.match(text):
        return f"is {text}, a limit or an estimate"
    if text.split(".")[0] in (f"{code:.0f}" for code in NULL_CODES):
        return "is missing"
    return f"is {text[:40]!r}, not a finite number"
