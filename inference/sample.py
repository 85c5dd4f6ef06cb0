"""The rows that are fitted, with the record of where they came from."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.results.display import as_html
from grbmix.models.checks import MAX_COLUMNS, MAX_ROWS, GrbmixError, whole_number
from grbmix.models.observations import Errors, Observations
from grbmix.models.selection import Selection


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
    title: str = ""
    unit: str = ""

    def logged(self) -> "Landmarks":
        return replace(self, divide=np.log10(self.divide), reach=np.log10(self.reach))


def _read_only(array: np.ndarray | None) -> np.ndarray | None:
    """Results and their checksums rest on a sample's arrays, so nothing else may change them."""
    if array is not None and array.flags.writeable:
        array = np.array(array, order="C")
        array.flags.writeable = False
    return array


class _StandardErrors:
    """A field that is as given, or else is worked out from the measurements when first read."""

    def __get__(self, sample: "Sample | None", owner: type | None = None) -> np.ndarray | None:
        if sample is None:
            return None  # The field's default.
        if vars(sample)["errors"] is None and sample.measurements is not None:
            self.__set__(sample, sample.measurements.rough)
        return vars(sample)["errors"]

    def __set__(self, sample: "Sample", errors: np.ndarray | None) -> None:
        vars(sample)["errors"] = _read_only(errors)


_ARRAYS = ("values", "weights", "limits", "log_chances")
_NOTHING_DROPPED = pd.DataFrame({"name": [], "reason": []}, dtype=str)


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """A table of n rows and d columns, ready to fit. `grbmix.load` makes one."""

    values: np.ndarray
    """(n, d) read-only floats, as fitted. NaN is a gap."""
    names: pd.Index
    """(n,) unique row names."""
    columns: tuple[str, ...]
    """The quantities' names."""
    logged: tuple[bool, ...]
    """For each column, whether `values` holds log10 of the quantity."""
    errors: _StandardErrors = _StandardErrors()
    """(n, d) standard errors of `values`; NaN where the source has none. Where there are
    `measurements`, these are only a rough guide."""
    dropped: pd.DataFrame = field(default_factory=_NOTHING_DROPPED.copy)
    """The source's rows that were left out: `name` and `reason`."""
    provenance: Provenance = Provenance()
    landmarks: Landmarks | None = None
    aliases: pd.Index | None = None
    """(n,) each row's other name, such as "4B 910503" for BATSE's trigger 143."""
    weights: np.ndarray | None = None
    """(n,) above zero. A whole-number weight stands for so many copies of its row."""
    limits: np.ndarray | None = None
    """(n, d) 1 where the true value lies above the one given, −1 where below, and otherwise 0."""
    measurements: Errors | None = None
    """The errors as they were measured, unless they are simply normal on the fitted scale."""
    covariates: pd.DataFrame | None = None
    """Columns that are carried along, row for row, but not fitted."""
    units: tuple[str, ...] = ()
    """Each quantity's unit, or blank; none at all where none is known."""
    origin: Any = None
    """What `load` needs to cut the sample or to load it again. It is not saved."""
    selection: Selection | None = None
    """The known chance of detection through which the rows were seen,"""
    log_chances: np.ndarray | None = None
    """and (n,) the log of each row's."""

    def __post_init__(self) -> None:
        rows, columns = self.values.shape
        if rows == 0 or columns == 0:
            raise GrbmixError(f"the data has no {'columns' if rows else 'rows'}")
        whole_number("the number of rows", rows, 1, MAX_ROWS)
        whole_number("the number of columns", columns, 1, MAX_COLUMNS)
        if np.isinf(self.values).any():
            row, column = np.argwhere(np.isinf(self.values))[0]
            raise GrbmixError(
                f"row {self.names[row]}, column {self.columns[column]} is "
                f"{self.values[row, column]}: remove rows with NaN or inf"
            )
        if self.weights is not None and (bad := ~(self.weights > 0) | np.isinf(self.weights)).any():
            row = bad.argmax()
            raise GrbmixError(f"row {self.names[row]} has the weight {self.weights[row]}")
        for name in _ARRAYS:
            object.__setattr__(self, name, _read_only(getattr(self, name)))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def total(self) -> float:
        """The total weight, which is the n of BIC."""
        return Observations(self.values, self.weights).total

    @cached_property
    def problems(self) -> dict:
        """What `problem.prepare` has made of it."""
        return {}

    def subset(self, rows: Any) -> "Sample":
        """These rows, by position or mask, with all that is known of them. The record is kept."""
        by_row = {name: getattr(self, name) for name in (*_ARRAYS, "errors", "names", "aliases")}
        return replace(
            self,
            **{name: each[rows] for name, each in by_row.items() if each is not None},
            measurements=self.measurements and self.measurements.subset(rows),
            covariates=None if self.covariates is None else self.covariates.iloc[rows],
        )

    def less(self, reasons: np.ndarray, *cuts: str) -> "Sample":
        """Without the rows that have a reason against them, and with the record of that."""
        out = reasons != ""
        if out.all():
            raise GrbmixError(f"no row is left to fit: {pd.Series(reasons).mode()[0]}")
        dropped = pd.DataFrame({"name": self.names[out], "reason": reasons[out]}).astype(str)
        return replace(
            self.subset(~out),
            dropped=pd.concat([self.dropped, dropped], ignore_index=True),
            provenance=replace(self.provenance, cuts=(*self.provenance.cuts, *cuts)),
        )

    def __getitem__(self, rows: Any) -> "Sample":
        """The rows of a slice, a mask or a list of positions. The others are listed as left out."""
        if isinstance(rows, pd.Series) and rows.dtype == bool and self.names.isin(rows.index).all():
            rows = rows.loc[self.names]
        try:
            at = np.arange(len(self))[rows if isinstance(rows, slice) else np.asarray(rows)]
        except IndexError as error:
            raise GrbmixError(
                f"give a slice, a mask or positions; rows are named in load(sample, only=): {error}"
            ) from None
        if at.ndim != 1 or np.bincount(at, minlength=1).max() > 1:
            raise GrbmixError("give a slice, a mask, or a list of positions with none repeated")
        reasons = np.full(len(self), "not in the slice", dtype=object)
        reasons[at] = ""
        kept = self.less(reasons, f"a slice of {len(at):,} of {len(self):,} rows")
        return kept.subset(at.argsort().argsort())

    __iter__ = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def with_columns(self, order: list[int]) -> "Sample":
        """These columns, by position, with all that is known of them."""

        def taken(each: Any) -> Any:
            if isinstance(each, tuple):
                return tuple(each[at] for at in order) if each else each
            return None if each is None else each[:, *np.ix_(*[order] * (each.ndim - 1))]

        errors = self.measurements
        by_column = ("values", "columns", "logged", "errors", "limits", "units")
        return replace(
            self,
            **{name: taken(getattr(self, name)) for name in by_column},
            selection=None,
            log_chances=None,
            measurements=errors
            and Errors(*(taken(getattr(errors, x.name)) for x in fields(errors))),
        )

    def checked_errors(self) -> Errors:
        """The errors, none of them negative or infinite."""
        if self.errors is None:
            raise GrbmixError(
                "the data has no error columns: name them like t90_err, or fit without errors"
            )
        errors = self.measurements or Errors.normal(self.values, self.errors)
        sizes = np.array([errors.below, errors.above, errors.divisors[1]])
        for kind, bad in ("a negative", sizes < 0), ("an infinite", np.isinf(sizes)):
            if bad.any():
                _, row, column = np.argwhere(bad)[0]
                raise GrbmixError(
                    f"row {self.names[row]} has {kind} error in column {self.columns[column]}: "
                    "correct it, or leave it blank"
                )
        return errors

    def observations(self, errors: bool = False) -> Observations:
        """What the likelihood sees. With `errors`, a missing one is its column's median."""
        filled = None
        if errors:
            known = self.checked_errors()
            if (missing := np.isnan(known.rough).all(axis=0)).any():
                name = self.columns[missing.argmax()]
                raise GrbmixError(
                    f"column {name} has no errors: give them, as zeros if it is exact"
                )
            filled = known.filled(np.nanmedian(known.rough, axis=0))
        return Observations(
            self.values, self.weights, self.limits, filled, None, self.selection, self.log_chances
        )

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the fitted values: equal only for the same rows in the same order."""
        return Observations(self.values).fingerprint

    @property
    def labels(self) -> list[str]:
        """Each column's name as fitted, such as "log10 x"."""
        pairs = zip(self.columns, self.logged, strict=True)
        return [f"log10 {column}" if logged else column for column, logged in pairs]

    @property
    def is_bursts(self) -> bool:
        """Whether the first column is logged and has the landmarks."""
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
