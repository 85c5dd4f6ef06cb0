"""A table on its way to a sample, with what a mission's reader has added to it."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from grbmix.catalogs.meanings import error_of, is_familiar, meaning
from grbmix.catalogs.uncertainty import Noise
from grbmix.tables import headings
from grbmix.tables.cells import Measurements
from grbmix.tables.files import read_table
from grbmix.tables.headings import key
from grbmix.tables.layout import Hints
from grbmix.tables.table import Table


@dataclass(frozen=True, eq=False)
class Catalogue(Table):
    hardness: str = ""
    """The definition of the column "hr", where it was derived."""
    faults: np.ndarray | None = None
    """(n,) why each row has no derived hardness; empty text where it has one."""
    noise: Noise | None = None
    """How the derived hardness was measured."""
    carried: tuple[str, ...] = ()
    """The columns of weights and covariates."""
    added: tuple[str, ...] = ()
    """Columns that were joined or derived."""
    usually_logged: tuple[str, ...] = ()
    """Columns that are logged by default, besides a duration and a hardness."""
    path: Path | None = None
    """Where Swift's tables lie, since another hardness needs them again."""
    is_catalogue: bool = False
    """Whether this is a mission's table, in which a row given twice is one burst."""
    instrument: str = ""
    remarks: dict[str, np.ndarray] = field(default_factory=dict)
    """For the sample's record, which counts them: what is true of some rows, and (n,) of which."""

    @classmethod
    def of(cls, table: Table) -> "Catalogue":
        return cls(**{each.name: getattr(table, each.name) for each in fields(table)})

    def with_column(self, name: str, cells: Measurements) -> "Catalogue":
        """With this column, its errors and its limits, in place of any of that name."""
        new = {name: cells.value}
        if not np.array_equal(cells.lower, cells.upper, equal_nan=True):
            new |= {f"{name}_neg_err": cells.lower, f"{name}_pos_err": cells.upper}
        elif not np.isnan(cells.lower).all():
            new[f"{name}_error"] = cells.lower
        if cells.limit.any():
            new[f"{name}_limit"] = np.array(["", "<", ">", "~"])[cells.limit]
        stale = [x for x in self.labels if x in new or key(headings.error_of(x) or x) == key(name)]
        data = self.data.drop_columns(stale)
        for label, values in new.items():
            data = data.append_column(label, pa.array(values, from_pandas=True))
        units = {**self.units, name: cells.unit}
        return replace(self, data=data, units=units, added=(*self.added, *new))

    def with_hardness(
        self,
        ratio: np.ndarray,
        error: np.ndarray,
        noise: Noise,
        faults: np.ndarray,
        definition: str,
    ) -> "Catalogue":
        """This table with a derived "hr" and "hr_error", in place of any that it had.

        `error` is relative and to first order. A fit of the logarithm uses `noise` instead.
        """
        faults[(faults == "") & ~(np.isfinite(ratio) & (ratio > 0))] = "the hardness is not finite"
        ratio = np.where(faults == "", ratio, np.nan)
        stale = [x for x in self.labels if (error_of(x) or meaning(x)).quantity == "hr"]
        data = self.data.drop_columns(stale).append_column("hr", pa.array(ratio))
        data = data.append_column("hr_error", pa.array(ratio * error))
        return replace(self, data=data, hardness=definition, faults=faults, noise=noise)

    def with_fitted_hardness(
        self, ratio: np.ndarray, sides: np.ndarray, faults: np.ndarray, definition: str
    ) -> "Catalogue":
        """From a spectral fit, whose errors are normal in the index and so in ln `ratio`.

        `sides` are those errors, (2, n): below and above.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            noise = Noise(False, np.log10(ratio), *(sides / np.log(10)))
        return self.with_hardness(ratio, sides.mean(axis=0), noise, faults, definition)


def read_catalogue(
    path: Path, decimal: str | None = None, header: tuple[str, ...] | None = None
) -> Catalogue:
    return Catalogue.of(read_table(path, Hints(decimal, header, is_familiar)))
