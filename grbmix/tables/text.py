"""Text tables, whatever parts their cells: pipes, tabs, semicolons, commas or spaces."""

import csv
import io
import re
from dataclasses import dataclass, field, replace
from statistics import mode

import pyarrow as pa
from pyarrow import csv as arrow_csv

from grbmix.models.checks import MAX_COLUMNS, GrbmixError
from grbmix.tables import spaced
from grbmix.tables.cells import is_number
from grbmix.tables.layout import (
    LOOK_AHEAD,
    NAME_THE_COLUMNS,
    Hints,
    Layout,
    Row,
    filled_width,
    find_layout,
)
from grbmix.tables.table import Table
from grbmix.tables.unpacking import check_line, check_size

type Skipped = list[tuple[str, str]]

_SPACES = " "
_ONE_COLUMN = "\x1f"
_SEPARATORS = ("|", "\t", ";", ",", _SPACES, _ONE_COLUMN)
_LARGE = 1 << 20
"""In bytes."""
_COMMENT = re.compile(rb"\n[ \t]*#([^\r\n]*)")
_RULE = re.compile(r"(?=[-=_+|:;,\s]*$)(?=.*[-=_]{2}).+")


@dataclass
class _Head:
    """The first lines that hold anything, and the comments among them."""

    lines: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)
    """With spaces for the #, so that their words keep their places."""
    places: list[int] = field(default_factory=list)
    """For each comment, the number of lines above it."""

    def above(self, position: int) -> list[str]:
        """The lines and comments above a line, in their order."""
        comments = [(at, 0, x) for at, x in zip(self.places, self.comments, strict=True)]
        lines = [(at, 1, x) for at, x in enumerate(self.lines[:position])]
        return [x for at, _, x in sorted(comments + lines, key=lambda x: x[:2]) if at <= position]


class _Ragged(Exception):
    """A row of numbers has more or fewer cells than the header."""


def _split(line: str, separator: str) -> Row:
    if separator == _SPACES:
        return spaced.split(line)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _head(data: bytes) -> _Head:
    head = _Head()
    for match in re.finditer(rb"[^\r\n]+", data):
        check_line(match.end() - match.start())
        line = match[0].decode()
        bare = line
        if line.lstrip().startswith("#"):
            bare = line.lstrip().lstrip("#").rjust(len(line))
        if not bare.strip(' \t,;|"') or _RULE.fullmatch(bare) or re.fullmatch(r'"?sep=."?', line):
            continue
        if bare == line:
            head.lines.append(line)
            head.starts.append(match.start())
            if len(head.lines) == LOOK_AHEAD or (len(head.lines) > 8 and match.end() > _LARGE):
                break
        elif len(head.lines) < 8:
            head.comments.append(bare)
            head.places.append(len(head.lines))
            del head.comments[:-200], head.places[:-200]
    return head


def _sniff(head: _Head, hints: Hints) -> tuple[str, Layout]:
    """The first separator that makes a table of these lines."""
    lines = head.lines
    for separator in _SEPARATORS:
        exact = separator in (_SPACES, _ONE_COLUMN)
        if not exact and not mode(separator in line for line in reversed(lines[-7:])):
            continue
        if separator == _SPACES:
            rows, comments = spaced.first_rows(lines, head.comments[-LOOK_AHEAD:], hints)
        else:
            rows = [_split(line, separator) for line in lines]
            comments = [_split(line, separator) for line in head.comments[-LOOK_AHEAD:]]
        if separator == _ONE_COLUMN and not any(is_number(row[0]) for row in rows[-7:]):
            break
        # R quotes its row names. Bare ones before a comma could be the whole part of a number.
        row_names = separator in (_SPACES, "\t") or lines[-1].startswith('"')
        placed = list(zip(head.places[-LOOK_AHEAD:], comments, strict=True))
        if layout := find_layout(rows, hints, placed, exact, row_names):
            return separator, layout
    if len(lines) == 1:
        raise GrbmixError("it has no rows of numbers")
    raise GrbmixError(
        "found no header with rows of numbers under it, cell for cell; it begins "
        f"{' and then '.join(repr(line[:60]) for line in lines[:2])}. If the rows are sound, "
        f"{NAME_THE_COLUMNS}"
    )


def read_text(data: bytes, hints: Hints) -> Table:
    """The table in some UTF-8 text."""
    head = _head(data)
    if not head.lines:
        raise GrbmixError("it has no rows")
    separator, layout = _sniff(head, hints)
    above = head.above(layout.start)
    units = layout.units
    if separator == _SPACES:
        units = spaced.aligned_units(above, layout.labels) | units
    table = Table(
        pa.table({}), units=units, preamble="\n".join(above), has_header=layout.has_header
    )
    if layout.start == len(head.lines):
        return table

    start, skipped = head.starts[layout.start], []
    comments_from = head.starts[max(layout.start - 1, 0)]
    if data.find(b"#", comments_from) >= 0:
        for line in map(bytes.decode, _COMMENT.findall(data, comments_from)):
            if any(map(is_number, _split(line, separator))):
                skipped.append((line.strip()[:40], "commented out"))
        data, start = _COMMENT.sub(b"\n", data[start:]), 0
    last = _split(head.lines[-1], separator)
    if separator == _SPACES:
        data, start = spaced.tidied(data[start:], len(last) > len(layout.labels)), 0
    elif data.find(b'"', start) >= 0 and data.find(b' "', start) >= 0:
        mark = separator.encode()
        data, start = re.sub(re.escape(mark) + b' +"', mark + b'"', data[start:]), 0

    # Large tables are mostly clean, and Arrow makes numbers sooner than it makes text.
    numeric = []
    if len(data) > _LARGE and len(layout.labels) <= MAX_COLUMNS and hints.decimal != ",":
        cells = zip(layout.labels, last, strict=False)
        numeric = [x for x, cell in cells if re.fullmatch(r"-?(0|[1-9]\d*)\.\d*([eE].*)?", cell)]
    try:
        found, others = _read_rows(data, start, separator, layout.labels, numeric)
    except _Ragged:
        data = _evened(data[start:], separator, len(layout.labels))
        found, others = _read_rows(data, 0, separator, layout.labels, numeric)
    return replace(table, data=found, skipped=(*skipped, *others))


def _read_rows(
    data: bytes, start: int, separator: str, labels: list[str], numeric: list[str]
) -> tuple[pa.Table, Skipped]:
    """The rows from `start` on. Cells read as text are parsed only if their column is used."""
    misfits, skipped = [], []

    def judge(row: arrow_csv.InvalidRow) -> str:
        cells = _split(" ".join(row.text.splitlines()), separator)
        if _holds_data(cells, separator) or "\n" in row.text:
            misfits.append(row)
            return "error"
        if any(cells) and not _RULE.fullmatch(row.text):
            skipped.append((row.text.strip()[:40], "not a row of the table"))
        return "skip"

    quoted = data.find(b'"', start) >= 0
    types = dict.fromkeys(labels, pa.string()) | dict.fromkeys(numeric, pa.float64())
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
        if misfits:
            raise _Ragged from None
        if numeric:
            return _read_rows(data, start, separator, labels, [])
        raise
    last = str(table.columns[-1][-1]) if len(table) else ""
    if "\n" in last and data.count(b'"', start) % 2:
        raise GrbmixError(f"the quotation mark before {last[:40]!r} is never closed")
    return table, skipped


def _holds_data(cells: Row, separator: str) -> bool:
    """Whether a line of the wrong width is a row, unlike a footnote or "12 rows"."""
    if separator == _SPACES:
        return any(map(is_number, cells[1:])) and 3 * sum(map(is_number, cells)) >= len(cells)
    return any(map(is_number, cells))


def _evened(body: bytes, separator: str, width: int) -> bytes:
    """The rows, with the blank cells at their ends cut off or filled in.

    Editors strip tabs from the ends of lines, and some programs omit every closing blank. But one
    short row among full ones is a damaged row, and spaces do not show which cell is missing.
    """
    check_size(width * (body.count(b"\n") or body.count(b"\r")))
    evened = io.StringIO()
    writer = csv.writer(evened, delimiter=separator)
    short: list[str] = []
    for row in csv.reader(io.StringIO(body.decode(), newline=""), delimiter=separator):
        cells = [cell.strip() for cell in row]
        broken = any("\n" in cell for cell in row)
        if len(row) != width and (broken or _holds_data(cells, separator)):
            fault = f"the row {separator.join(row)[:60]!r} has {len(row)} cells instead of {width}"
            if separator == _SPACES and len(row) < width:
                raise GrbmixError(
                    f"the row {' '.join(row)[:60]!r} has fewer than {width} cells, and spaces do "
                    "not show which is missing: write N/A in its place"
                )
            if broken:
                raise GrbmixError(f"{fault}: a quotation mark may not be closed")
            if filled_width(cells) > width:
                raise GrbmixError(fault)
            if len(row) < width and len(short) < 2:
                short.append(fault)
            row = (row + [""] * width)[:width]
        writer.writerow(row)
    if len(short) == 1 and separator in ",;":
        raise GrbmixError(short[0])
    return evened.getvalue().encode()
