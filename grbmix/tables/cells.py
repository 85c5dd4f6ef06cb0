"""Cells as numbers, and why a cell is not one. A column is an Arrow array of numbers or text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grbmix.models.checks import GrbmixError

MISSING_WORDS = frozenset({"", "n/a", "na", "nan", "null", "none", "-", "--", "---", "#n/a", "?"})
NULL_CODES = (-999.0, -9999.0, -99999.0)

_MISSING = pa.array([case(word) for word in MISSING_WORDS for case in (str.lower, str.upper)])
_NULL = pa.scalar(None, pa.string())
_SPACES = " \u00a0\u202f'"


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    return rf"[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+−]?[0-9]+)?"


_NUMBER = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_LIMIT = re.compile(r"[<>~≤≥≈≲≳]")


def is_number(cell: str) -> bool:
    """Whether the text is a number, with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as text without padding; blank where missing."""
    text = column if is_text(column) else column.cast(pa.string())
    return pc.utf8_trim_whitespace(text.fill_null("") if text.null_count else text)


def as_text(column: pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.array(trimmed(column), dtype="str"), copy=False)


def all_differ(text: pa.ChunkedArray) -> bool:
    """Whether no text comes twice.

    Sorting a number made from each text's bytes is much quicker than hashing a million strings.
    Different numbers prove different texts; only a tie needs the exact count.
    """
    words = (pc.max(pc.binary_length(text)).as_py() or 0) // 8 + 1
    if words <= 8:
        padded = pc.ascii_rpad(text, 8 * words).cast(pa.binary(8 * words)).combine_chunks()
        grid = np.frombuffer(padded.buffers()[1], np.uint64, len(text) * words).reshape(-1, words)
        keys = np.sort(grid @ np.uint64(0x9E3779B97F4A7C15) ** np.arange(words, dtype=np.uint64))
        if (keys[1:] != keys[:-1]).all():
            return True
    return len(text.unique()) == len(text)


def holds_numbers(column: pa.ChunkedArray) -> bool:
    """Whether at least half of the cells that say anything are numbers or limits."""
    if not is_text(column):
        return column.null_count < len(column)
    for part in (column[:200], column):
        text = trimmed(part)
        said = text.filter(pc.invert(pc.is_in(text, _MISSING)))[:200].to_pylist()
        if said:
            return 2 * sum(is_number(x) or bool(_LIMIT.match(x)) for x in said) >= len(said)
    return False


def numbers(table: pa.Table, label: str, decimal: str | None) -> np.ndarray:
    """A column as floats: NaN for blanks, null codes, limits, infinities and other text."""
    column = table[label]
    if not is_text(column):
        values = column.to_numpy().astype(float, copy=False)
    elif decimal == "," or (values := _parse_plain(column)) is None:
        cells = as_text(column).rename(label)
        values = _parse(cells, decimal or _decimal_mark(cells, table.columns))
    unreal = np.isinf(values)
    for code in NULL_CODES:
        unreal |= values == code
    return np.where(unreal, np.nan, values) if unreal.any() else values


def _parse_plain(column: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for a column that holds only blanks and numbers as programs write them."""
    text = pc.ascii_trim_whitespace(column)
    missing = pc.is_in(text, _MISSING)
    if pc.any(missing).as_py():
        text = pc.if_else(missing, _NULL, text)
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64()).to_numpy()
    return None


def _parse(cells: pd.Series, decimal: str) -> np.ndarray:
    readable = cells.str.fullmatch(_NUMBER[decimal]).to_numpy()
    cells = cells[readable].str.replace(rf"[^-+−0-9eE{decimal}]", "", regex=True)
    values = np.full(len(readable), np.nan)
    values[readable] = cells.str.replace(",", ".").str.replace("−", "-").astype("float64[pyarrow]")
    return values


def _needs(decimal: str, cells: pd.Series) -> pd.Series:
    """The cells with a comma that are numbers with this decimal mark only."""
    cells = cells[cells.str.contains(",", regex=False)]
    other = "," if decimal == "." else "."
    return cells[cells.str.fullmatch(_NUMBER[decimal]) & ~cells.str.fullmatch(_NUMBER[other])]


def _decimal_mark(cells: pd.Series, columns: Iterable[pa.ChunkedArray]) -> str:
    """The mark that the table's own numbers prove: 1,234 alone could be either."""
    if not cells.str.contains(",", regex=False).any():
        return "."
    numeric = cells[cells.str.fullmatch(f"(?:{_ANY_NUMBER.pattern})")]
    has_comma = numeric.str.contains(",", regex=False)
    if not has_comma.any():
        return "."
    pointed = numeric[~has_comma & numeric.str.contains(".", regex=False)]
    others = (as_text(column) for column in columns if is_text(column) and holds_numbers(column))
    for witness in chain([numeric], others):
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


def why_unusable(label: str, column: pa.ChunkedArray, values: np.ndarray) -> np.ndarray:
    """The reason against each of these cells, which are not numbers or are not positive."""
    text = trimmed(column).combine_chunks().dictionary_encode()
    kinds = text.indices.to_numpy()
    examples = np.empty(len(text.dictionary))
    examples[kinds] = values
    pairs = zip(text.dictionary.to_pylist(), examples, strict=True)
    return np.array([f"{label} {_fault(*pair)}" for pair in pairs], dtype=object)[kinds]


def _fault(text: str, value: float) -> str:
    if value <= 0:
        return f"is {value:g}, not positive"
    is_code = re.split("[.,]", text)[0] in (f"{code:.0f}" for code in NULL_CODES)
    if is_code or text.lower() in MISSING_WORDS:
        return "is missing"
    if _LIMIT.match(text):
        return f"is {text}, a limit or an estimate"
    return f"is {text[:40]!r}, not a finite number"
