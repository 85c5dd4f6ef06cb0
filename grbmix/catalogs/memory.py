"""Data that is already in memory: arrays, DataFrames and Astropy tables."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.meanings import is_familiar
from grbmix.catalogs.options import Options
from grbmix.catalogs.origin import ArraySource
from grbmix.catalogs.rows import to_sample
from grbmix.inference.sample import Provenance, Sample
from grbmix.models.checks import GrbmixError
from grbmix.tables.files import renamed
from grbmix.tables.frames import from_arrow, from_astropy, from_pandas
from grbmix.tables.headings import headings


def as_table(source: Any, options: Options) -> Catalogue | None:
    """The source as a table, if its columns have names."""
    if hasattr(source, "colnames"):
        table, kind = from_astropy(source), "Astropy table"
    elif isinstance(source, np.ndarray) and source.dtype.names:
        from astropy.table import Table as AstropyTable

        table, kind = from_astropy(AstropyTable(source)), "array"
    elif isinstance(source, pd.DataFrame | pd.Series | dict):
        try:
            frame = pd.DataFrame(source, copy=True)  # The sample keeps it.
        except (TypeError, ValueError) as error:
            raise GrbmixError(f"cannot make a table of this dict: {error}") from None
        table, kind = from_pandas(frame, is_familiar), "DataFrame"
        if isinstance(source, dict):
            pairs = zip(headings(source), source.values(), strict=True)
            units = {label: str(x.unit) for label, x in pairs if hasattr(x, "to_value")}
            table = replace(table, units={**table.units, **units})
    elif hasattr(source, "__arrow_c_stream__"):
        table, kind = from_arrow(pa.table(source), is_familiar), "Arrow table"
    else:
        return None
    table = renamed(table, options.header)
    return Catalogue.of(replace(table, source=kind, decimal=options.decimal))


def _as_rows(source: Any) -> np.ndarray:
    """A read-only (n, d) copy, with NaN for what is masked."""
    try:
        if np.iscomplexobj(source):
            raise TypeError("it is complex")
        if type(source) is np.ndarray:
            values = np.array(source, dtype=float, order="C")
        else:
            values = np.ma.filled(np.ma.array(source, dtype=float, order="C", copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise GrbmixError(f"cannot read this {type(source).__name__} as numbers: {error}") from None
    if values.ndim not in (1, 2):
        raise GrbmixError(
            "give a catalogue's name, a path, a table or an array of rows and columns, "
            f"not a {type(source).__name__} of shape {values.shape}"
        )
    values = np.ascontiguousarray(values[:, None] if values.ndim == 1 else values)
    values.flags.writeable = False
    return values


def _by_label(labels: tuple[str, ...], options: Options) -> tuple[tuple[str, ...], Options]:
    """An array's labels, and options that name its columns by those and not by position."""

    def labelled(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"x{int(x) + 1}" if x.isdigit() else x for x in names)

    options, columns = replace(options, covariates=labelled(options.covariates)), options.columns
    if options.weight_column is not None:
        options = replace(options, weight_column=labelled((options.weight_column,))[0])
    if columns and all(map(str.isdigit, columns)):
        return labels, replace(options, columns=labelled(columns))
    if columns and len(columns) == len(labels) and not set(columns) & set(labels):
        return columns, replace(options, columns=None)
    return labels, options


def from_array(source: Any, options: Options) -> Sample:
    """Rows of numbers, in columns x1, x2... unless `options.columns` names them all."""
    values, keep = _as_rows(source), options.keeps_incomplete
    rows, width = values.shape
    labels = tuple(f"x{position + 1}" for position in range(width))
    if not (is_plain := options.are_default):
        labels, options = _by_label(labels, options)
        is_plain = replace(options, keeps_incomplete=None).are_default and labels[:1] == ("x1",)
    record = Provenance(checksum=hashlib.sha256(values.ravel().data).hexdigest())
    array = ArraySource(
        values, labels, str(getattr(source, "unit", None) or ""), record.checksum, keep
    )
    sample = Sample(
        values, pd.RangeIndex(rows), labels, (False,) * width, provenance=record, origin=array
    )
    if (gaps := np.isnan(values)).any():
        if not keep:
            row, column = np.argwhere(gaps)[0]
            raise GrbmixError(
                f"row {row}, column {labels[column]} is nan: remove rows with NaN or inf, or fit "
                'them with incomplete="keep"'
            )
        is_plain &= not gaps.all(axis=1).any()
    if is_plain:
        return sample
    fitted = options.columns or tuple(x for x in labels if x not in options.carried)
    return to_sample(array.table, replace(options, columns=fitted, log=options.log or False))
