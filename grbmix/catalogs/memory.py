"""Data that is already in memory: arrays, DataFrames and Astropy tables."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from grbmix.catalogs.options import Options
from grbmix.catalogs.rows import to_sample
from grbmix.inference.sample import Provenance, Sample
from grbmix.models.checks import GrbmixError
from grbmix.tables.files import from_astropy
from grbmix.tables.headings import NAME_KEYS, key
from grbmix.tables.table import Table, from_frame


def as_table(source: Any, decimal: str | None) -> Table | None:
    """The source as a table, if its columns have names."""
    if hasattr(source, "colnames"):
        return Table(from_astropy(source), "Astropy table", decimal=decimal)
    if isinstance(source, np.ndarray) and source.dtype.names:
        from astropy.table import Table as AstropyTable

        return Table(from_astropy(AstropyTable(source)), "array", decimal=decimal)
    if not isinstance(source, pd.DataFrame | pd.Series | dict):
        return None
    try:
        frame = pd.DataFrame(source)
    except ValueError as error:
        raise GrbmixError(f"cannot make a table of this dict: {error}") from None
    data, index = from_frame(frame), frame.index
    if not index.equals(pd.RangeIndex(len(index))) or index.name is not None:
        label = str(index.name) if key(str(index.name)) in NAME_KEYS else "row"
        if label not in data.column_names:
            data = data.append_column(label, pa.array(index.to_flat_index().astype(str)))
    return Table(data, "DataFrame", decimal=decimal)


def from_array(source: Any, options: Options) -> Sample:
    """Rows of numbers, in columns x1, x2... unless `options.columns` names them all."""
    try:
        if np.iscomplexobj(source):
            raise TypeError("it is complex")
        values = np.ma.filled(np.ma.array(source, dtype=float, order="C", copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise GrbmixError(f"cannot read this {type(source).__name__} as numbers: {error}") from None
    if values.ndim not in (1, 2):
        raise GrbmixError(
            "give a catalogue's name, a path, a table or an array of rows and columns, "
            f"not a {type(source).__name__} of shape {values.shape}"
        )
    values = np.asarray(values[:, None] if values.ndim == 1 else values)
    rows, width = values.shape
    labels = tuple(f"x{position + 1}" for position in range(width))
    if options.columns and all(map(str.isdigit, options.columns)):
        options = replace(options, columns=tuple(f"x{int(x) + 1}" for x in options.columns))
    elif (
        options.columns and len(options.columns) == width and not set(options.columns) & set(labels)
    ):
        labels = options.columns
    provenance = Provenance(checksum=hashlib.sha256(values.ravel().data).hexdigest())
    sample = Sample(values, pd.RangeIndex(rows), labels, (False,) * width, provenance=provenance)
    if options == Options():
        return sample
    table = Table(from_frame(pd.DataFrame(values, columns=labels)), "array", provenance.checksum)
    return to_sample(table, replace(options, log=options.log or False))
