"""A table as it was read, before any row or column is chosen."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from grbmix.catalogs import cells
from grbmix.catalogs.headings import error_of, key, meaning
from grbmix.models.checks import GrbmixError


@dataclass(frozen=True, eq=False)
class Table:
    """Rows under unique text headings, with what is known of their origin."""

    frame: pd.DataFrame
    source: str
    checksum: str = ""
    decimal: str | None = None
    comments: tuple[str, ...] = ()
    """Rows of the file that were commented out."""
    hardness: str = ""
    """The definition of the column "hr", where it was derived."""
    faults: np.ndarray | None = None
    """(n,) why each row has no derived hardness; empty text where it has one."""
    is_catalogue: bool = False
    """Whether this is a mission's table, in which a row given twice is one burst."""

    @cached_property
    def labels(self) -> list[str]:
        return self.frame.columns.tolist()

    @cached_property
    def _by_key(self) -> dict[str, str]:
        exact = {key(label): label for label in reversed(self.labels)}
        without_units = {meaning(label).quantity: label for label in self.labels if "(" in label}
        return without_units | exact

    def find(self, *names: str) -> str | None:
        """The heading of the first of these columns that exists, however it is spelled."""
        return next((self._by_key[key(name)] for name in names if key(name) in self._by_key), None)

    def require(self, names: Iterable[str], purpose: str) -> None:
        if missing := [name for name in names if not self.find(name)]:
            raise GrbmixError(f"{self.source} lacks {', '.join(missing)}, needed for {purpose}")

    def numbers(self, name: str, default: float = np.nan) -> np.ndarray:
        """A column as floats, NaN where a cell is not one; `default` if there is no such column."""
        label = name if name in self.labels else self.find(name)
        if label is None:
            return np.full(len(self.frame), default)
        return cells.numbers(self.frame, label, self.decimal)

    def text(self, name: str) -> pd.Series:
        return cells.as_text(self.frame[self.find(name)])

    def blame(self, faults: np.ndarray, name: str, values: np.ndarray, bad: np.ndarray) -> None:
        """Write what is wrong with a column's `bad` rows into `faults`, where that is empty."""
        rows = np.flatnonzero(bad)
        rows = rows[faults[rows] == ""]
        if len(rows):
            column = self.frame[name if name in self.labels else self.find(name)]
            faults[rows] = cells.why_unusable(column.take(rows), values[rows])

    def no_faults(self) -> np.ndarray:
        return np.full(len(self.frame), "", dtype=object)

    def with_hardness(
        self, ratio: np.ndarray, relative_error: np.ndarray, faults: np.ndarray, definition: str
    ) -> "Table":
        """This table with a derived "hr" and "hr_error", in place of any that it had."""
        faults[(faults == "") & ~(np.isfinite(ratio) & (ratio > 0))] = "the hardness is not finite"
        ratio = np.where(faults == "", ratio, np.nan)
        derived = pd.DataFrame({"hr": ratio, "hr_error": ratio * relative_error}, self.frame.index)
        stale = [label for label in self.labels if (error_of(label) or meaning(label)).quantity == "hr"]
        frame = pd.concat(
            [self.frame.drop(columns=stale) if stale else self.frame, derived], axis=1
        )
        return replace(self, frame=frame, hardness=definition, faults=faults)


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


def without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty or not frame.iloc[:, frame.shape[1] // 2].hasnans:
        return frame
    suspects = np.flatnonzero(frame.iloc[:, :2].isna().to_numpy().all(axis=1))
    empty = suspects[frame.take(suspects).isna().all(axis=1)] if len(suspects) else suspects
    return frame.drop(index=empty).reset_index(drop=True) if len(empty) else frame
