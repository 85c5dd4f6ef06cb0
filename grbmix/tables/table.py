"""A table as it was read, before any row or column is chosen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_any_real_numeric_dtype

from grbmix.models.checks import GrbmixError
from grbmix.tables import cells
from grbmix.tables.cells import Measurements
from grbmix.tables.headings import headings, key, parts


@dataclass(frozen=True, eq=False)
class Table:
    """Rows under unique text headings, with what is known of their origin."""

    data: pa.Table
    source: str = ""
    checksum: str = ""
    decimal: str | None = None
    skipped: tuple[tuple[str, str], ...] = ()
    """Lines inside the file's table that are not rows: their text, and why."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The units that the source gives apart from the headings, by heading."""
    preamble: str = ""
    """The titles, comments and units above the rows."""
    has_header: bool = True
    categories: tuple[str, ...] = ()
    """Columns that the source declares to be categories, even if they read as numbers."""
    arrays: tuple[str, ...] = ()
    """The source's columns that hold several values in a cell, and so are not in `data`."""

    def __len__(self) -> int:
        return self.data.num_rows

    @cached_property
    def labels(self) -> list[str]:
        return self.data.column_names

    @cached_property
    def _by_key(self) -> dict[str, str]:
        exact = {key(label): label for label in reversed(self.labels)}
        without_units = {
            "".join(parts(label).words): label
            for label in self.labels
            if label.endswith((")", "]")) and not parts(label).base
        }
        return without_units | exact

    @cached_property
    def _parsed(self) -> dict[str, Measurements]:
        return {}

    def find(self, *names: str) -> str | None:
        """The heading of the first of these columns that exists, however it is spelled."""
        return next(filter(None, map(self._by_key.get, map(key, names))), None)

    def _label(self, name: str) -> str | None:
        return name if name in self.labels else self.find(name)

    def refuse_arrays(self, is_needed: Callable[[str], object]) -> None:
        if label := next(filter(is_needed, self.arrays), None):
            raise GrbmixError(
                f"column {label} of {self.source} holds several values in a cell: save the one "
                "you mean as a column of its own"
            )

    def require(self, names: Iterable[str], purpose: str) -> None:
        if missing := [name for name in names if not self.find(name)]:
            raise GrbmixError(f"{self.source} lacks {', '.join(missing)}, needed for {purpose}")

    def measurements(self, label: str) -> Measurements:
        """A column's values, with the errors and limits that its cells or its flags give."""
        if label not in self._parsed:
            found = cells.measurements(self.data, label, self.decimal)
            for flags in filter(None, map(self.find, _limit_labels(label))):
                signs = cells.limits(cells.trimmed(self.data[flags]))
                found = replace(found, limit=np.maximum(found.limit, signs))
            unit = self.units.get(label)
            self._parsed[label] = replace(found, unit=unit) if unit else found
        return self._parsed[label]

    def numbers(self, name: str, default: float = np.nan) -> np.ndarray:
        """A column as floats, NaN where a cell is not one; `default` if there is no such column."""
        label = self._label(name)
        return np.full(len(self), default) if label is None else self.measurements(label).exact

    def text(self, name: str) -> pd.Series:
        return cells.as_text(self.data[self._label(name)])

    def series(self, label: str) -> pd.Series:
        """A column as numbers or else as text, with NaN for what is missing."""
        if self.holds_numbers(label) and label not in self.categories:
            return pd.Series(self.numbers(label))
        text = self.text(label)
        # In a column of categories, "none" or "-" may be one of them.
        text = text.mask(text.str.lower().isin(("", "n/a", "na", "nan", "null", "#n/a")))
        return text if text.notna().any() else pd.Series(np.full(len(self), np.nan))

    def holds_numbers(self, label: str) -> bool:
        return cells.holds_numbers(self.data[label])

    def repeats(self, names: pd.Index) -> np.ndarray:
        """The positions of rows that equal an earlier row of the same name in every cell."""
        shared = np.flatnonzero(names.duplicated(keep=False))
        rows = pd.Index(map(repr, self.data.take(shared).to_pylist()))
        return shared[rows.duplicated()]

    def blame(self, faults: np.ndarray, name: str, values: np.ndarray, bad: np.ndarray) -> None:
        """Write what is wrong with a column's `bad` rows into `faults`, where that is empty."""
        rows = np.flatnonzero(bad)
        rows = rows[faults[rows] == ""]
        if len(rows):
            label = self._label(name) or name
            written = self.measurements(label)
            values = np.where(written.limit[rows], np.inf, values[rows])
            faults[rows] = cells.why_unusable(label, self.data[label].take(rows), values)

    def no_faults(self) -> np.ndarray:
        return np.array([""], dtype=object).repeat(len(self))


def _limit_labels(label: str) -> list[str]:
    """Where journals and VizieR put a column's signs < and >."""
    return [f"l_{label}", f"f_{label}", *(f"{label}_{end}" for end in ("lim", "limit", "flag"))]


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """A DataFrame's columns of numbers as they are, and all others as text."""
    columns = [
        column if is_any_real_numeric_dtype(column) else column.astype(str)
        for _, column in frame.items()
    ]
    return pa.table([pa.array(column) for column in columns], names=headings(frame.columns))


def without_empty_rows(data: pa.Table) -> pa.Table:
    if any(not (cells.is_text(column) or column.null_count) for column in data.itercolumns()):
        return data
    empty = None
    for column in data.itercolumns():
        blank = pc.equal(cells.trimmed(column), "") if cells.is_text(column) else column.is_null()
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return data
    return data if empty is None else data.filter(pc.invert(empty))
