"""Text tables, whatever parts their cells: pipes, tabs, semicolons, commas or spaces."""

import codecs
import csv
import io
import re
import warnings
from contextlib import suppress
from statistics import mode

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from grbmix.models.checks import MAX_COLUMNS, MAX_ROWS, GrbmixError, whole_number
from grbmix.tables.cells import is_number
from grbmix.tables.headings import NAME_KEYS, key
from grbmix.tables.layout import LOOK_AHEAD, Layout, find_layout
from grbmix.tables.table import from_frame

type Skipped = list[tuple[str, str]]

_SPACES = " "
_ONE_COLUMN = "\x1f"
_SEPARATORS = ("|", "\t", ";", ",", _SPACES, _ONE_COLUMN)
_LARGE = 1 << 20
"""In bytes."""
_COMMENT = re.compile(rb"\n[ \t]*#([^\r\n]*)")


def _split(line: str, separator: str) -> list[str]:
    if separator == _SPACES:
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _head(data: bytes) -> tuple[list[str], list[int], str]:
    """The first lines that hold anything, where each ends, and the last comment above them."""
    lines: list[str] = []
    ends: list[int] = []
    comment = ""
    for match in re.finditer(rb"[^\r\n]+", data):
        line = match[0].decode()
        if line.lstrip().startswith("#"):
            comment = comment if lines else line.lstrip("# \t") or comment
        elif line.strip(' \t,;|"') and not re.fullmatch(r"sep=.", line):
            lines.append(line)
            ends.append(match.end())
            if len(lines) == LOOK_AHEAD or (len(lines) > 8 and match.end() > _LARGE):
                break
    return lines, ends, comment


def _sniff(lines: list[str], comment: str) -> tuple[str, Layout]:
    """The first separator that makes a table of these lines."""
    for separator in _SEPARATORS:
        if separator not in (_SPACES, _ONE_COLUMN) and not mode(
            separator in line for line in reversed(lines[-7:])
        ):
            continue
        rows = [_split(line, separator) for line in lines]
        exact = separator in (_SPACES, _ONE_COLUMN)
        if layout := find_layout(rows, _split(comment, separator), exact):
            return separator, layout
    if len(lines) == 1:
        raise GrbmixError("it has no rows of numbers")
    raise GrbmixError(
        f"found no header with rows of numbers under it, cell for cell; it begins "
        f"{' and then '.join(repr(line[:60]) for line in lines[:2])}"
    )


def read_text(data: bytes, decimal: str | None) -> tuple[pa.Table, Skipped]:
    """The table, and the lines inside it that are not rows, each with the reason."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\0" in data:
        raise GrbmixError("it is not UTF-8 text: save it as CSV in UTF-8")
    lines, ends, comment = _head(data)
    if not lines:
        raise GrbmixError("it has no rows")
    if len(data) > 16 * MAX_ROWS:  # A smaller file is quick to read, and is counted afterwards.
        whole_number("the number of rows", data.count(b"\n") - LOOK_AHEAD, -LOOK_AHEAD, MAX_ROWS)
    separator, layout = _sniff(lines, comment)

    start = ends[layout.start - 1] if layout.start else ends[0] - len(lines[0].encode())
    skipped = []
    if data.find(b"#", start) >= 0:
        for line in map(bytes.decode, _COMMENT.findall(data, start)):
            if any(map(is_number, _split(line, separator))):
                skipped.append((line.strip()[:40], "commented out"))
        data, start = _COMMENT.sub(b"\n", data[start:]), 0
    if separator == _SPACES:
        return _read_spaced(data[start:], layout.labels, decimal), skipped

    if data.find(b'"', start) >= 0 and data.find(b' "', start) >= 0:
        mark = separator.encode()
        data = re.sub(re.escape(mark) + b' +"', mark + b'"', data[start:])
        start = 0
    types = dict.fromkeys(layout.labels, pa.string())
    if len(data) > _LARGE and len(types) <= MAX_COLUMNS and decimal != ",":
        # Large tables are mostly clean, and Arrow makes numbers sooner than it makes text.
        cells = zip(layout.labels, _split(lines[-1], separator), strict=False)
        numeric = [x for x, cell in cells if is_number(cell) and key(x) not in NAME_KEYS]
        with suppress(pa.ArrowInvalid):
            typed = types | dict.fromkeys(numeric, pa.float64())
            return _read_delimited(data, start, separator, typed, skipped)
    return _read_delimited(data, start, separator, types, skipped)


def _read_delimited(
    data: bytes, start: int, separator: str, types: dict[str, pa.DataType], skipped: Skipped
) -> tuple[pa.Table, Skipped]:
    """The rows from `start` on. Cells read as text are parsed only if their column is used."""
    misfits, skipped, labels = [], skipped.copy(), list(types)

    def judge(row: arrow_csv.InvalidRow) -> str:
        cells = _split(" ".join(row.text.splitlines()), separator)
        if any(map(is_number, cells)) or "\n" in row.text:
            misfits.append(row)
            return "error"
        if any(cells):
            skipped.append((row.text.strip()[:40], "not a row of the table"))
        return "skip"

    quoted = data.find(b'"', start) >= 0
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data)[start:],
            arrow_csv.ReadOptions(column_names=labels, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, invalid_row_handler=judge
            ),
            arrow_csv.ConvertOptions(column_types=types, null_values=["", "N/A"]),
        )
    except pa.ArrowInvalid:
        if not misfits:
            data.decode()  # Bytes that are not UTF-8 get their own message.
            raise
        row = misfits[0]
        raise GrbmixError(
            f"the row {row.text[:60]!r} has {row.actual_columns} cells instead of {len(labels)}"
        ) from None
    last = str(table.columns[-1][-1]) if len(table) else ""
    if "\n" in last and data.count(b'"', start) % 2:
        raise GrbmixError(f"the quotation mark before {last[:40]!r} is never closed")
    return table, skipped


def _read_spaced(body: bytes, labels: list[str], decimal: str | None) -> pa.Table:
    with warnings.catch_warnings():
        # pandas only warns when it cuts the ends off rows that are wider than the header.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        frame = pd.read_csv(
            io.BytesIO(body),
            sep=r"\s+",
            names=labels,
            index_col=False,
            dtype={label: str for label in labels if key(label) in NAME_KEYS},
            keep_default_na=False,
            na_values=[""],
            decimal=decimal or ".",
            float_precision="round_trip",
        )
    if (short := frame[labels[-1]].isna()).any():
        row = " ".join(map(str, frame[short].iloc[0].dropna()))
        raise GrbmixError(
            f"the row {row[:60]!r} has fewer than {len(labels)} cells, and spaces do not show "
            "which is missing: write N/A in its place"
        )
    return from_frame(frame)
