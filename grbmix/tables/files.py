"""Files as tables: tell the format from the contents, and hand it to its reader."""

import hashlib
import io
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from grbmix.models.checks import MAX_ROWS, GrbmixError, whole_number
from grbmix.tables.fits import fits_tables
from grbmix.tables.frames import from_arrow, from_astropy
from grbmix.tables.headings import headings
from grbmix.tables.layout import Hints
from grbmix.tables.sheets import read_book
from grbmix.tables.table import Table, without_empty_rows
from grbmix.tables.tex import read_latex
from grbmix.tables.text import read_text
from grbmix.tables.unpacking import CUT_SHORT, as_utf8, check_size, reading, unpack

_ASTROPY_TEXT = {
    "ecsv": rb"\A# %ECSV",
    "tdat": rb"\A<HEADER>",
    "mrt": rb"\A\s*Title:(?s:.*)\nByte-by-byte Description",
    "cds": rb"Byte-by-byte Description",
    # Keywords, then names and types between pipes, over rows that have none.
    "ipac": rb"(?i)\A(?:\\.*\n|[ \t]*\n)*\|.*\|\s*\n"
    rb"(?:(?:\|[- ]*(?:c|char|date|i|int|l|long|d|double|f|float|r|real)[- ]*)+\|\s*\n"
    rb"(?:\|.*\|\s*\n){0,2})? [^|\n]*(?:\n|\Z)",
}
_ARROW_ENDS = {b"PAR1": b"PAR1", b"ARROW1": b"ARROW1", b"\xff" * 4: b"\xff" * 4 + bytes(4)}
"""How Parquet, Feather and a stream begin, and how they end."""
_LOOKED_AT = 1 << 15
"""The bytes in which a format's mark is sought."""


def joint_checksum(checksums: Iterable[str]) -> str:
    """One SHA-256 for a table in several files: that of their checksums, one after another."""
    return hashlib.sha256("".join(checksums).encode()).hexdigest()


def read_table(path: Path, hints: Hints | None = None) -> Table:
    hints = hints or Hints()
    with reading(path):
        data, suffix, checksum = unpack(path)
        table = _read(data, suffix, hints)
        whole_number("the number of rows", len(table), 0, MAX_ROWS)
    cells = without_empty_rows(table.data)
    return replace(table, data=cells, source=path.name, checksum=checksum, decimal=hints.decimal)


def _read(data: bytes, suffix: str, hints: Hints) -> Table:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_book(data, hints)
    if data.startswith(b"SIMPLE  ="):
        return renamed(_only(fits_tables(data), hints), hints.header)
    if data.startswith(tuple(_ARROW_ENDS)):
        return renamed(from_arrow(_read_arrow(data), hints.familiar), hints.header)
    if b"<VOTABLE" in data[:_LOOKED_AT]:
        return renamed(_only(_votables(data), hints), hints.header)
    data = as_utf8(data)
    if not data:
        raise GrbmixError("it has no rows")
    start = data[:_LOOKED_AT].replace(b"\r", b"\n")
    if suffix == ".tex" or b"\\startdata" in start or b"\\begin{tabular}" in start:
        return read_latex(data.decode(), hints)
    if re.match(rb"(?i)\s*(<!doctype html|<html|<table|[\[{]\s*[\[{\"])", start):
        raise GrbmixError("it is a web page or JSON: save the table as CSV")
    for form, mark in _ASTROPY_TEXT.items():
        if re.search(mark, start) or (suffix == f".{form}" and form in ("ecsv", "tdat")):
            from astropy.io import ascii

            found = ascii.read(data.decode().splitlines(), format=form, guess=False)
            return renamed(from_astropy(found), hints.header)
    return read_text(data, hints)


def renamed(table: Table, header: tuple[str, ...] | None) -> Table:
    """The table under other headings, if any are given."""
    if header is None:
        return table
    if len(header) != len(table.labels):
        raise GrbmixError(
            f"the header given has {len(header)} names for {len(table.labels)} columns"
        )
    labels = dict(zip(table.labels, headings(header), strict=True))
    units = {labels[label]: unit for label, unit in table.units.items() if label in labels}
    return replace(table, data=table.data.rename_columns(list(labels.values())), units=units)


def _only(tables: list[tuple[str, Table]], hints: Hints) -> Table:
    """The file's one table, or the one among several that has two familiar headings."""
    if not tables:
        raise GrbmixError("it holds no table")
    known = [table for _, table in tables if sum(map(hints.familiar, table.labels)) > 1]
    if len(known) == 1:
        return known[0]
    if len(tables) > 1:
        names = ", ".join(name or "unnamed" for name, _ in tables[:12])
        raise GrbmixError(
            f"it holds {len(tables)} tables ({names}): save the one you mean on its own"
        )
    return tables[0][1]


def _votables(data: bytes) -> list[tuple[str, Table]]:
    from astropy.io import votable

    # Astropy reserves memory for as many rows as a table claims.
    for claimed in re.findall(rb'nrows="(\d+)"', data):
        whole_number("the number of rows", int(claimed), 0, MAX_ROWS)
    # Archives bend the standard in ways that leave the numbers intact.
    tables = votable.parse(io.BytesIO(data), verify="ignore").iter_tables()
    return [(each.name, from_astropy(each.to_table(use_names_over_ids=True))) for each in tables]


def _read_arrow(data: bytes) -> pa.Table:
    """Parquet or Arrow's own format, a batch at a time, since either may be tightly packed."""
    if not any(data.startswith(x) and data.endswith(end) for x, end in _ARROW_ENDS.items()):
        raise GrbmixError(CUT_SHORT)
    source = pa.BufferReader(data)
    if data.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(source)
        whole_number("the number of rows", file.metadata.num_rows, 0, MAX_ROWS)
        check_size(8 * file.metadata.num_rows * file.metadata.num_columns)
        schema, batches = file.schema_arrow, file.iter_batches()
    elif data.startswith(b"ARROW1"):
        file = pa.ipc.open_file(source)
        schema, batches = file.schema, map(file.get_batch, range(file.num_record_batches))
    else:
        batches = pa.ipc.open_stream(source)
        schema = batches.schema
    kept, rows, size = [], 0, 0
    for batch in batches:
        rows, size = rows + len(batch), size + batch.nbytes
        whole_number("the number of rows", rows, 0, MAX_ROWS)
        check_size(size)
        kept.append(batch)
    return pa.Table.from_batches(kept, schema)
