"""What a sample remembers of its source, so that it can be cut further or loaded again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.options import Options
from grbmix.inference.results.catalogue import as_measured
from grbmix.inference.sample import Sample
from grbmix.tables.cells import Limit, Measurements
from grbmix.tables.frames import from_pandas
from grbmix.tables.headings import headings


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    read: Catalogue
    """The source as it was read."""
    options: Options
    table: Catalogue
    """With the columns that `options` add."""
    names: pd.Index
    """Of every row of those."""
    kept: pd.Index
    """The names of the rows that `options` keep. A slice of the sample has fewer."""


@dataclass(frozen=True, eq=False, repr=False)
class ArraySource:
    """Rows of numbers. Their table is a second copy, so it is made only when it is needed."""

    values: np.ndarray
    labels: tuple[str, ...]
    unit: str
    checksum: str
    keeps_incomplete: bool | None

    @cached_property
    def table(self) -> Catalogue:
        data = pa.table([pa.array(column) for column in self.values.T], names=headings(self.labels))
        return Catalogue(data, "array", self.checksum, units=dict.fromkeys(self.labels, self.unit))

    @cached_property
    def origin(self) -> Origin:
        """That of a sample which holds the whole array as it is."""
        options = Options(self.labels, log=False, keeps_incomplete=self.keeps_incomplete)
        names = pd.RangeIndex(len(self.values))
        return Origin(self.table, options, self.table, names, names)


def origin_of(sample: Sample) -> Origin | None:
    return sample.origin.origin if isinstance(sample.origin, ArraySource) else sample.origin


def _own_table(sample: Sample) -> Catalogue:
    covariates = pd.DataFrame() if sample.covariates is None else sample.covariates
    frame = covariates.reset_index(drop=True).reindex(range(len(sample)))
    table = Catalogue.of(from_pandas(frame.assign(name=np.asarray(sample.names.astype(str)))))
    for i, name in enumerate(sample.columns):
        sides = np.zeros(len(sample), int) if sample.limits is None else sample.limits[:, i]
        limits = np.array([Limit.NONE, Limit.LOWER, Limit.UPPER], np.int8)[sides]
        table = table.with_column(name, Measurements(*as_measured(sample, i), limits))
    return replace(table, source="the sample", added=())


def table_of(sample: Sample) -> Catalogue:
    """The source's rows for this sample; without a source, what the sample itself holds."""
    origin = origin_of(sample)
    if origin is None or ((rows := origin.names.get_indexer(sample.names)) < 0).any():
        return _own_table(sample)
    return replace(origin.table, data=origin.table.data.take(rows))


def source_table(sample: Sample) -> pd.DataFrame:
    """Every column of a sample's source, fitted or not, for the sample's rows.

    Numbers are in the source's units, and a limit is NaN. A sample that was saved or combined has
    only its fitted columns and covariates.
    """
    table = table_of(sample)
    return pd.DataFrame({label: table.series(label).array for label in table.labels}, sample.names)
