"""Other libraries' tables as ours: pandas', Arrow's and Astropy's, with their units."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grbmix.tables.headings import headings
from grbmix.tables.table import Table, from_frame


def from_pandas(frame: pd.DataFrame, label: str = "row") -> Table:
    """An index that is not a plain count becomes the column `label`; time spans are seconds."""
    labels, units = headings(frame.columns), {}
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "m":
            frame = frame.copy(deep=False)
            frame.isetitem(position, frame.iloc[:, position].dt.total_seconds())
            units[labels[position]] = "s"
    data, index = from_frame(frame), frame.index
    is_count = index.equals(pd.RangeIndex(len(index))) and index.name is None
    if not is_count and label not in data.column_names:
        data = data.append_column(label, pa.array(index.to_flat_index().astype(str)))
    kinds = zip(labels, frame.dtypes, strict=True)
    return Table(data, units=units, categories=tuple(x for x, kind in kinds if kind == "category"))


def from_arrow(data: pa.Table) -> Table:
    """The columns that hold one value a row. Astropy's Parquet files keep units in a header."""
    flat = [field for field in data.schema if not pa.types.is_nested(field.type)]
    decimals = [f.with_type(pa.float64()) if pa.types.is_decimal(f.type) else f for f in flat]
    data = data.select([field.name for field in flat])
    table = from_pandas(data.cast(pa.schema(decimals, data.schema.metadata)).to_pandas())
    units = {}
    for field in flat:
        notes = field.metadata or {}
        if unit := notes.get(b"unit") or notes.get(b"units"):
            units[field.name] = unit.decode()
    if header := (data.schema.metadata or {}).get(b"table_meta_yaml"):
        from astropy.table.meta import get_header_from_yaml

        columns = get_header_from_yaml(header.decode().splitlines())["datatype"]
        units |= {column["name"]: column["unit"] for column in columns if "unit" in column}
        for name in [name for name in table.labels if f"{name}.mask" in table.labels]:
            values = pc.if_else(data[f"{name}.mask"], None, table.data[name])
            masked = table.data.set_column(table.data.column_names.index(name), name, values)
            table = replace(table, data=masked.drop_columns(f"{name}.mask"))
    return replace(table, units={**table.units, **units})


def from_astropy(table: Any) -> Table:
    """The columns that hold one value a row."""
    columns, units = {}, {}
    for label, column in zip(headings(table.colnames), table.columns.values(), strict=True):
        if hasattr(column, "isot"):
            column = column.utc.isot
        elif hasattr(column, "sec"):
            column = column.to("s")
        if not isinstance(column, np.ndarray) or column.ndim != 1:
            continue
        if unit := str(getattr(column, "unit", None) or ""):
            units[label] = unit
        values = np.asarray(column)
        if values.dtype.kind in "iuf":
            values = values.astype(values.dtype.newbyteorder("="))
        elif values.dtype.kind == "S":
            values = np.strings.decode(values, errors="replace")
        else:
            values = values.astype(str)
        mask = np.broadcast_to(getattr(column, "mask", False), values.shape)
        columns[label] = pa.array(values, mask=np.array(mask), from_pandas=True)
    return Table(pa.table(columns), units=units)
