"""The rows that are fitted, with the record of where they came from."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from grbmix.inference.results.display import as_html
from grbmix.models.checks import MAX_COLUMNS, MAX_ROWS, GrbmixError, whole_number


@dataclass(frozen=True)
class Provenance:
    """Where a sample came from, in enough detail to make it again."""

    source: str = "array"
    checksum: str = ""
    """SHA-256 of the source's bytes."""
    hardness: str = ""
    """The definition of the hardness ratio, where grbmix derived it."""
    cuts: tuple[str, ...] = ()
    instrument: str = ""
    """Such as "Swift/BAT", where the source is a mission's catalogue."""


@dataclass(frozen=True)
class Landmarks:
    """Places along one column, in its own units, by which classes are named."""

    column: str
    names: tuple[str, str, str]
    """For a class under `divide`; for one from there to `reach` that has a class under `divide`
    on one side and any class on the other; and for the rest."""
    divide: float
    reach: float

    def logged(self) -> "Landmarks":
        return replace(self, divide=np.log10(self.divide), reach=np.log10(self.reach))


_NOTHING_DROPPED = pd.DataFrame({"name": [], "reason": []}, dtype=str)


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """A table of n rows and d columns, ready to fit. `grbmix.load` makes one."""

    values: np.ndarray
    """(n, d) finite floats, as fitted."""
    names: pd.Index
    """(n,) unique row names."""
    columns: tuple[str, ...]
    """The quantities' names. A burst sample has "t90" and "hr"."""
    logged: tuple[bool, ...]
    """For each column, whether `values` holds log10 of the quantity."""
    errors: np.ndarray | None = None
    """(n, d) standard errors of `values`; NaN where the source has none."""
    dropped: pd.DataFrame = field(default_factory=_NOTHING_DROPPED.copy)
    """The source's rows that were left out: `name` and `reason`."""
    provenance: Provenance = Provenance()
    landmarks: Landmarks | None = None
    aliases: pd.Index | None = None
    """(n,) each row's other name, such as "4B 910503" for BATSE's trigger 143."""

    def __post_init__(self) -> None:
        rows, columns = self.values.shape
        if rows == 0 or columns == 0:
            raise GrbmixError(f"the data has no {'columns' if rows else 'rows'}")
        whole_number("the number of rows", rows, 1, MAX_ROWS)
        whole_number("the number of columns", columns, 1, MAX_COLUMNS)
        if not np.isfinite(self.values).all():
            row, column = np.argwhere(~np.isfinite(self.values))[0]
            raise GrbmixError(
                f"row {self.names[row]}, column {self.columns[column]} is "
                f"{self.values[row, column]}: remove rows with NaN or inf"
            )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the fitted values: equal only for the same rows in the same order."""
        return hashlib.sha256(np.ascontiguousarray(self.values).data).hexdigest()

    @property
    def labels(self) -> list[str]:
        """Each column's name as fitted, such as "log10 t90"."""
        pairs = zip(self.columns, self.logged, strict=True)
        return [f"log10 {column}" if logged else column for column, logged in pairs]

    @property
    def is_bursts(self) -> bool:
        """Whether the first column is logged and has the landmarks, as T90 does by default."""
        marks = self.landmarks
        return marks is not None and marks.column == self.columns[0] and self.logged[0]

    @property
    def table(self) -> pd.DataFrame:
        """The fitted values, by row name."""
        return pd.DataFrame(self.values, index=self.names, columns=self.labels)

    def __repr__(self) -> str:
        record = self.provenance
        source = record.source + (f" (sha256 {record.checksum[:12]})" if record.checksum else "")
        counts = f"{len(self):,} rows of {', '.join(self.labels)}; {len(self.dropped):,} left out"
        details = [f"hardness {record.hardness}"] if record.hardness else []
        return f"{source}: {counts}\n{'; '.join([*details, *record.cuts])}".rstrip()

    def _repr_html_(self) -> str:
        return as_html([repr(self)]) + self.table.to_html(max_rows=8)
