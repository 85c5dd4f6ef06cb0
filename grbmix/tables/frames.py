"""Other libraries' tables as ours: pandas', Arrow's and Astropy's, with their units."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_numeric_dtype

from grbmix.tables.headings import headings, is_name, numbered
from grbmix.tables.table import Table, from_frame

_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())


def _with_index(frame: pd.DataFrame, familiar: Callable[[str], bool]) -> pd.DataFrame:
    """An index becomes the column "row", unless it is a plain count or has a familiar name.

    Its levels are columns too if they are familiar, dates, or categories in a MultiIndex.
    """
    index, labels = frame.index, set(headings(frame.columns))
    added = {}
    for position, name in enumerate(index.names):
        level = index.get_level_values(position)
        is_category = index.nlevels > 1 and not is_numeric_dtype(level)
        if name is not None and (familiar(str(name)) or level.dtype.kind == "M" or is_category):
            added[str(name)] = level.array
    is_count = index.equals(pd.RangeIndex(len(index))) and index.name is None
    if not (is_count or any(map(familiar, added))):
        added["row"] = index.to_flat_index().astype(str).array
    added = {name: cells for name, cells in added.items() if name not in labels}
    if not added:
        return frame
    return pd.concat([frame.reset_index(drop=True), pd.DataFrame(added)], axis=1)


def from_pandas(frame: pd.DataFrame, familiar: Callable[[str], bool] = is_name) -> Table:
    """With its index. Time spans are seconds, and headings of several levels are run together."""
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, each)) for each in frame.columns], axis=1)
    frame = _with_index(frame, familiar)
    labels, units = headings(frame.columns), {}
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "m":
            frame = frame.copy(deep=False)
            frame.isetitem(position, frame.iloc[:, position].dt.total_seconds())
            units[labels[position]] = "s"
    kinds = zip(labels, frame.dtypes, strict=True)
    categories = tuple(label for label, kind in kinds if kind == "category")
    return Table(from_frame(frame), units=units, categories=categories)


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column with one number or text in each cell, or None if its cells hold more."""
    kind = column.type
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    if kind in _BYTES or pa.types.is_fixed_size_binary(kind):
        text = pd.Series(column.to_pylist(), dtype=object).str.decode("utf-8", "replace")
        return pa.chunked_array([pa.array(text, pa.string())])
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        cells = pc.list_flatten(column)
        is_single = len(cells) == len(column) and pc.max(pc.list_value_length(column)).as_py() == 1
        return _flat(cells) if is_single else None
    cell = kind.value_type if pa.types.is_dictionary(kind) else kind
    return None if pa.types.is_nested(getattr(cell, "storage_type", cell)) else column


def _as_astropy_meant(table: Table, header: bytes) -> Table:
    """Its Parquet files keep units in a header, and masks and times in columns like x.mask."""
    from astropy.table.meta import get_header_from_yaml

    columns = get_header_from_yaml(header.decode().splitlines())["datatype"]
    units = {headings([x["name"]])[0]: x["unit"] for x in columns if "unit" in x}
    data = table.data
    for name in [name for name in table.labels if f"{name}.mask" in table.labels]:
        values = pc.if_else(pc.equal(data[f"{name}.mask"], "True"), None, data[name])
        data = data.set_column(data.column_names.index(name), name, values)
        data = data.drop_columns(f"{name}.mask")
    days = [name for name in table.labels if name.endswith((".jd1", ".jd2"))]
    return replace(
        table,
        data=data.drop_columns(days),
        units={**table.units, **units},
        arrays=(*table.arrays, *dict.fromkeys(name.rpartition(".")[0] for name in days)),
    )


def from_arrow(data: pa.Table, familiar: Callable[[str], bool] = is_name) -> Table:
    """The columns that hold one value a row."""
    columns, units, arrays = {}, {}, []
    for name, field, column in zip(
        numbered(data.column_names), data.schema, data.columns, strict=True
    ):
        notes = {key.lower(): text for key, text in (field.metadata or {}).items()}
        if unit := notes.get(b"unit") or notes.get(b"units"):
            units[headings([name])[0]] = unit.decode()
        if (cells := _flat(column)) is None:
            arrays.append(name)
        else:
            columns[name] = cells
    frame = pa.table(columns, metadata=data.schema.metadata).to_pandas(
        # As floats, long identifiers with a gap among them would be rounded.
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
    )
    table = from_pandas(frame, familiar)
    # Parquet stores categories that are numbers as plain numbers.
    described = (data.schema.pandas_metadata or {}).get("columns", [])
    categories = headings(x["name"] for x in described if x["pandas_type"] == "categorical")
    table = replace(
        table,
        units={**table.units, **units},
        categories=(*table.categories, *categories),
        arrays=tuple(arrays),
    )
    header = (data.schema.metadata or {}).get(b"table_meta_yaml")
    return _as_astropy_meant(table, header) if header else table


def from_astropy(table: Any) -> Table:
    """The columns that hold one value a row."""
    columns, units, arrays = {}, {}, []
    for label, column in zip(headings(table.colnames), table.columns.values(), strict=True):
        if hasattr(column, "isot"):
            column = column.utc.isot
        elif hasattr(column, "sec"):
            column = column.to("s")
        if not _is_flat(column):
            arrays.append(label)
            continue
        if unit := str(getattr(column, "unit", None) or ""):
            units[label] = unit
        values = np.asarray(column)
        mask = np.broadcast_to(getattr(column, "mask", False), values.shape)
        if values.dtype.kind in "iuf":
            values = values.astype(values.dtype.newbyteorder("="))
        elif values.dtype.kind == "S":
            values = np.strings.decode(values, errors="replace")
        else:
            values = values.astype(str)
        columns[label] = pa.array(values.ravel(), mask=mask.flatten(), from_pandas=True)
    return Table(pa.table(columns), units=units, arrays=tuple(arrays))


def _is_flat(column: Any) -> bool:
    """Whether a column of Astropy's has one value in each cell."""
    if not isinstance(column, np.ndarray) or column.size != len(column) or column.dtype.names:
        return False
    return column.dtype != object or not any(map(np.ndim, np.asarray(column)))
