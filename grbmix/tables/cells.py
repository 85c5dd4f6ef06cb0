"""Cells as numbers, and why a cell is not one. A column is an Arrow array of numbers or text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grbmix.models.checks import GrbmixError

MISSING_WORDS = frozenset(
    {"", "n/a", "na", "nan", "null", "none", "#n/a", "?", "-", "--", "---", "–", "—", "...", "…"}
)
NULL_CODES = (-999.0, -9999.0, -99999.0)

_MISSING = pa.array(
    [case(word) for word in MISSING_WORDS for case in (str.lower, str.upper)] + ["NaN", "None"]
)
_NULL = pa.scalar(None, pa.string())
_SPACES = " \u00a0\u2009\u202f'’"


class Limit(IntEnum):
    """What a cell's number says of the true value."""

    NONE = 0
    UPPER = 1
    """The truth is below it, as in <0.1."""
    LOWER = 2
    ROUGH = 3
    """An estimate, as in ~60."""


_LIMITS = {
    **dict.fromkeys(("<=", "<", "≤", "≲"), Limit.UPPER),
    **dict.fromkeys((">=", ">", "≥", "≳"), Limit.LOWER),
    **dict.fromkeys(("~", "∼", "≈"), Limit.ROUGH),
}


@dataclass(frozen=True)
class Measurements:
    """A column's cells, each as it was written: 12.3, >360, 12.3 ± 0.4 or 12.3 +0.4 -0.2."""

    value: np.ndarray
    """(n,) NaN for blanks, null codes, infinities and other text. A limit has its number here."""
    lower: np.ndarray
    """(n,) the error below the value, on its scale; NaN where there is none."""
    upper: np.ndarray
    limit: np.ndarray
    """(n,) of `Limit`."""
    unit: str = ""

    @classmethod
    def plain(cls, value: np.ndarray) -> "Measurements":
        unknown = np.broadcast_to(np.nan, value.shape)
        return cls(value, unknown, unknown, np.zeros(len(value), np.int8))

    @property
    def sides(self) -> np.ndarray:
        """1 where the truth lies above the value, −1 where below, and otherwise 0."""
        return (self.limit == Limit.LOWER).astype(np.int8) - (self.limit == Limit.UPPER)

    @property
    def exact(self) -> np.ndarray:
        """The values, with NaN for limits and estimates."""
        return np.where(self.limit, np.nan, self.value) if self.limit.any() else self.value


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    power = r"(?:(?:[eEdD]| ?[x×] ?10\^)[-+−]?[0-9]+)?"
    return rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){power}"


def _cell_grammar(size: str) -> str:
    """A number with a limit's sign before it or errors after it. The groups are read by name."""
    gap = r"[\s^_/,(]*"
    return (
        rf"(?P<sign>{'|'.join(_LIMITS)})?\s*(?P<value>[-+−]?{size})"
        rf"(?:\s*(?:±|\+/?[-−])\s*(?P<both>{size})"
        rf"|{gap}\+(?P<up>{size}){gap}[-−](?P<down>{size})\)?"
        rf"|{gap}[-−](?P<down_first>{size}){gap}\+(?P<up_last>{size})\)?)?"
    )


_SIZE = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_CELL = {mark: _cell_grammar(size) for mark, size in _SIZE.items()}
_NUMBER = {mark: re.sub(r"\(\?P<\w+>", "(?:", cell) for mark, cell in _CELL.items()}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_LIMIT = re.compile("|".join(_LIMITS))


@lru_cache(maxsize=2048)
def is_number(cell: str) -> bool:
    """Whether the text is a number, with either decimal mark and any limit's sign or errors."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS and not is_number(cell)


def is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells as text without padding; blank where missing."""
    text = column if is_text(column) else column.cast(pa.string())
    return pc.utf8_trim_whitespace(text.fill_null("") if text.null_count else text)


def as_text(column: pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.array(trimmed(column), dtype="str"), copy=False)


def is_blank(column: pa.ChunkedArray) -> np.ndarray:
    """Which cells are empty, or say N/A or the like."""
    return pc.is_in(pc.ascii_lower(trimmed(column)), _MISSING).to_numpy()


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
            return 2 * sum(map(is_number, said)) >= len(said)
    return False


def measurements(table: pa.Table, label: str, decimal: str | None) -> Measurements:
    column = table[label]
    if not is_text(column):
        values = column.to_numpy().astype(float, copy=False)
    elif decimal == "," or (values := _parse_plain(column)) is None:
        cells = as_text(column).rename(label)
        return _parse(cells, decimal or _decimal_mark(cells, table.columns))
    return Measurements.plain(_real(values))


def limits(signs: pa.ChunkedArray | pa.Array) -> np.ndarray:
    """The `Limit` that each cell's sign, such as <, stands for."""
    kinds = np.array([*_LIMITS.values(), Limit.NONE], np.int8)
    return kinds[pc.index_in(signs, pa.array(_LIMITS.keys(), signs.type)).fill_null(-1).to_numpy()]


def _real(values: np.ndarray) -> np.ndarray:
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


def _floats(text: pa.Array, decimal: str) -> np.ndarray:
    """Text that fits the grammar of a number, or is blank."""
    text = pc.if_else(pc.equal(text, ""), _NULL, text)
    if text.null_count < len(text):
        text = pc.replace_substring_regex(text, r"[dD]|[x×] ?10\^", "e")
        text = pc.replace_substring_regex(text, f"[^-+−0-9eE{decimal}]", "")
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
    return _real(text.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _parse(cells: pd.Series, decimal: str) -> Measurements:
    text = pa.chunked_array(pa.array(cells)).combine_chunks()
    # Taking a cell apart is far slower than matching it, so only those that need it are.
    bare = pc.match_substring_regex(text, f"^[-+−]?{_SIZE[decimal]}$")
    value = _floats(pc.if_else(bare, text, ""), decimal).copy()
    rows = np.flatnonzero(~bare.to_numpy(zero_copy_only=False))
    found = pc.extract_regex(text.take(rows), f"^{_CELL[decimal]}$")

    def group(*names: str) -> np.ndarray:
        return np.fmax.reduce([_floats(pc.struct_field(found, x), decimal) for x in names])

    lower, upper = np.full((2, len(text)), np.nan)
    limit = np.zeros(len(text), np.int8)
    value[rows], limit[rows] = group("value"), limits(pc.struct_field(found, "sign"))
    lower[rows], upper[rows] = group("both", "down", "down_first"), group("both", "up", "up_last")
    return Measurements(value, lower, upper, limit)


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
    """The reason against each of these cells: no number (NaN), a limit (inf), or not positive."""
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
    if _LIMIT.match(text) or value == np.inf:
        return f"is {text}, a limit or an estimate"
    return f"is {text[:40]!r}, not a finite number"
