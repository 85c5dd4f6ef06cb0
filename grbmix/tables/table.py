"""A table as it was read, before any row or column is chosen."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_any_real_numeric_dtype

from grbmix.models.checks import GrbmixError
from grbmix.tables import cells
from grbmix.tables.headings import error_of, key, meaning


@dataclass(frozen=True, eq=False)
class Table:
    """Rows under unique text headings, with what is known of their origin."""

    data: pa.Table
    source: str
    checksum: str = ""
    decimal: str | None = None
    skipped: tuple[tuple[str, str], ...] = ()
    """Lines inside the file's table that are not rows: their text, and why."""
    hardness: str = ""
    """The definition of the column "hr", where it was derived."""
    faults: np.ndarray | None = None
    """(n,) why each row has no derived hardness; empty text where it has one."""
    is_catalogue: bool = False
    """Whether this is a mission's table, in which a row given twice is one burst."""
    remarks: dict[str, np.ndarray] = field(default_factory=dict)
    """For the sample's record, which counts them: what is true of some rows, and (n,) of which."""

    def __len__(self) -> int:
        return self.data.num_rows

    @cached_property
    def labels(self) -> list[str]:
        return self.data.column_names

    @cached_property
    def _by_key(self) -> dict[str, str]:
        exact = {key(label): label for label in reversed(self.labels)}
        without_units = {meaning(label).quantity: label for label in self.labels if "(" in label}
        return without_units | exact

    @cached_property
    def _parsed(self) -> dict[str, np.ndarray]:
        return {}

    def find(self, *names: str) -> str | None:
        """The heading of the first of these columns that exists, however it is spelled."""
        return next((self._by_key[key(name)] for name in names if key(name) in self._by_key), None)

    def _label(self, name: str) -> str | None:
        return name if name in self.labels else self.find(name)

    def require(self, names: Iterable[str], purpose: str) -> None:
        if missing := [name for name in names if not self.find(name)]:
            raise GrbmixError(f"{self.source} lacks {', '.join(missing)}, needed for {purpose}")

    def numbers(self, name: str, default: float = np.nan) -> np.ndarray:
        """A column as floats, NaN where a cell is not one; `default` if there is no such column."""
        label = self._label(name)
        if label is None:
            return np.full(len(self), default)
        if label not in self._parsed:
            self._parsed[label] = cells.numbers(self.data, label, self.decimal)
        return self._parsed[label]

    def text(self, name: str) -> pd.Series:
        return cells.as_text(self.data[self._label(name)])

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
            faults[rows] = cells.why_unusable(label, self.data[label].take(rows), values[rows])

    def no_faults(self) -> np.ndarray:
        return np.array([""], dtype=object).repeat(len(self))

    def with_hardness(
        self, ratio: np.ndarray, relative_error: np.ndarray, faults: np.ndarray, definition: str
    ) -> "Table":
        """This table with a derived "hr" and "hr_error", in place of any that it had."""
        faults[(faults == "") & ~(np.isfinite(ratio) & (ratio > 0))] = "the hardness is not finite"
        ratio = np.where(faults == "", ratio, np.nan)
        stale = [x for x in self.labels if (error_of(x) or meaning(x)).quantity == "hr"]
        data = self.data.drop_columns(stale).append_column("hr", pa.array(ratio))
        data = data.append_column("hr_error", pa.array(ratio * relative_error))
        return replace(self, data=data, hardness=definition, faults=faults)


def numbered(names: Iterable[str]) -> list[str]:
    """Make names unique: the second "a" becomes "a (2)"."""
    names = list(names)
    taken = set(names)
    counts: dict[str, int] = {}
    for position, name in enumerate(names):
        if name not in counts:
            counts[name] = 1
            continue
        while names[position] in taken:
            counts[name] += 1
            names[position] = f"{name} ({counts[name]})"
        taken.add(names[position])
    return names


def headings(labels: Iterable[object]) -> list[str]:
    """Unique text headings. A blank one is named as pandas names it."""
    texts = (" ".join(str(label).split()) for label in labels)
    return numbered(text or f"Unnamed: {position}" for position, text in enumerate(texts))


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """A DataFrame's columns of numbers as they are, and all others as text."""
    columns = [
        column if is_any_real_numeric_dtype(column) else column.astype(str)
        for _, column in frame.items()
    ]
    return pa.table([pa.array(column) for column in columns], names=headings(frame.columns))


def without_empty_rows(data: pa.Table) -> pa.Table:
    empty = None
    for column in data.itercolumns():
        blank = pc.equal(cells.trimmed(column), "") if cells.is_text(column) else column.is_null()
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return data
    return data if empty is None else data.filter(pc.invert(empty))
