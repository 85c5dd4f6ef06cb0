"""Spreadsheets, read by calamine, which holds each sheet as one full rectangle of cells."""

import io
import re
import zipfile
from typing import Any

import pyarrow as pa

from grbmix.models.checks import GrbmixError
from grbmix.tables.layout import LOOK_AHEAD, Hints, find_layout
from grbmix.tables.table import Table

MAX_SHEET_CELLS = 10_000_000
MAX_BOOK_BYTES = 512 << 20

_XLSX_CELL = re.compile(rb' r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)([ /][^>]*)?>")


def _check_extent(rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise GrbmixError(
            f"a sheet reaches row {rows:,} and column {columns:,}, over the limit of "
            f"{MAX_SHEET_CELLS:,} cells: delete any stray cell far from the rest, or save it as CSV"
        )


def _check_xlsx(xml: bytes) -> None:
    if cells := _XLSX_CELL.findall(xml):
        letters, rows = zip(*cells, strict=True)
        last = max(set(letters), key=lambda name: (len(name), name))
        column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last)))
        _check_extent(max(map(int, set(rows))), column)


def _check_ods(xml: bytes) -> None:
    row = column = widest = 0
    for tag in _ODS_TAG.finditer(xml):
        kind, attributes = tag[1], tag[2] or b""
        repeated = re.search(rb'-repeated="(\d+)"', attributes)
        count = int(repeated[1]) if repeated else 1
        if kind == b"table":
            row = widest = 0
        elif kind == b"table-row":
            row, column = row + count, 0
        else:
            column += count
            if b"value-type" in attributes:
                widest = max(widest, column)
                _check_extent(row, widest)


def _check_book(data: bytes) -> None:
    """Refuse a book from its XML, since by the time a sheet is read its memory is spent."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_BOOK_BYTES:
        raise GrbmixError(f"it unpacks past the limit of {MAX_BOOK_BYTES:,} bytes: save it as CSV")
    for name in archive.namelist():
        if name == "content.xml":
            _check_ods(archive.read(name))
        elif "worksheets/" in name and name.endswith(".xml"):
            _check_xlsx(archive.read(name))


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _column(cells: tuple[Any, ...]) -> pa.Array:
    values = [None if cell == "" else cell for cell in cells]
    if set(map(type, values)) <= {float, int, type(None)}:
        return pa.array(values, pa.float64())
    return pa.array(list(map(_text, cells)), pa.string())


def _table(cells: list[list[Any]], hints: Hints) -> Table | None:
    cells = [row for row in cells if row.count("") < len(row)]
    columns = [column for column in zip(*cells, strict=True) if column.count("") < len(column)]
    rows = [list(map(_text, row)) for row in zip(*(x[:LOOK_AHEAD] for x in columns), strict=True)]
    if not rows or not (layout := find_layout(rows, hints)):
        return None
    data = pa.table([_column(column[layout.start :]) for column in columns], names=layout.labels)
    preamble = "\n".join(" ".join(row) for row in rows[: layout.start])
    return Table(data, units=layout.units, preamble=preamble, has_header=layout.has_header)


def read_book(data: bytes, hints: Hints) -> Table:
    """The one sheet that holds a table, or the one among several whose headings are familiar."""
    from python_calamine import CalamineWorkbook

    if data.startswith(b"PK"):
        _check_book(data)
    tables = {}
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            _check_extent(sheet.height, sheet.width)
            if (table := _table(sheet.to_python(), hints)) is not None:
                tables[name] = table
    tables = {name: t for name, t in tables.items() if any(map(hints.familiar, t.labels))} or tables
    if not tables:
        raise GrbmixError("no sheet holds a table of numbers")
    if len(tables) > 1:
        raise GrbmixError(
            f"the sheets {', '.join(tables)} each hold a table: save the one you mean on its own"
        )
    return next(iter(tables.values()))
