"""Cells parted by spaces, which also stand inside headings, names and values with errors."""

import csv
import re

import pyarrow as pa
import pyarrow.compute as pc

from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import is_number, is_word
from grbmix.tables.layout import NAME_THE_COLUMNS, Hints, Row, units_in

_PLUS_MINUS = r" ?(±|\+/-) ?"
_BRACKETED = r"[(\[][^()\[\]]*[)\]]"
_HEADING = re.compile(rf'"[^"]*"|{_BRACKETED}|[^\s(\[]+(?: ?{_BRACKETED})*\S*')
_PREFIXED = r"^(\w*[A-Za-z]\w*) ([0-9][\w+-]*) "
"""A name in two parts, such as NGC 4993."""


def split(line: str) -> Row:
    line = re.sub(_PLUS_MINUS, r"\1", " ".join(line.split()))
    return next(csv.reader([line], delimiter=" "))


def _heading_cells(line: str, width: int) -> Row:
    """A line of words as headings: a bracket belongs to the word before it."""
    if line.lstrip().startswith('"'):
        return split(line)
    joined = _HEADING.findall(re.sub(r"(?<=[^\s)\]])\s+(?=[(\[])", " ", line))
    wide = re.split(r"\s{2,}|\t", line.strip())
    return next((cells for cells in (joined, wide) if len(cells) == width), joined)


def first_rows(lines: list[str], comments: list[str], hints: Hints) -> tuple[list[Row], list[Row]]:
    """The cells of a table's first lines, and of the comments above them."""
    rows = list(map(split, lines))
    has_numbers = [any(map(is_number, row)) for row in rows]
    data = [" ".join(row) for row, yes in zip(rows, has_numbers, strict=True) if yes][-7:]
    width = len(split(data[-1])) if data else 0
    prefixes = [re.match(_PREFIXED, line) for line in data]
    titles = [line for line, yes in zip(lines, has_numbers, strict=True) if not yes] + comments
    if len(data) > 1 and all(prefixes) and len({x[1] for x in prefixes if x}) < len(data):
        headers = [_heading_cells(line, width - 1) for line in titles]
        headers = [x for x in headers if any(map(hints.familiar, x))] or headers
        widths = {len(hints.header)} if hints.header else set(map(len, headers))
        if width - 1 in widths and width not in widths:
            width -= 1
            rows = [
                split(re.sub(_PREFIXED, r'"\1 \2" ', " ".join(row))) if yes else row
                for row, yes in zip(rows, has_numbers, strict=True)
            ]
        elif not hints.header and all(x and hints.familiar(x[1]) for x in prefixes):
            second = [x[1] for x in headers if len(x) == width]
            if second and not all(re.search(r"(?i)name|id|n[ou]", cell) for cell in second):
                raise GrbmixError(
                    f"in the row {data[-1][:60]!r}, the first two words may be one name or two "
                    f"cells: {NAME_THE_COLUMNS}"
                )
    for at, line in enumerate(lines):
        if not has_numbers[at] and (len(rows[at]) != width or re.search(_BRACKETED, line)):
            rows[at] = _heading_cells(line, width)
    return rows, [_heading_cells(line, width) for line in comments]


def aligned_units(above: list[str], labels: list[str]) -> dict[str, str]:
    """The units that stand under their headings in a line with gaps."""
    lines = [line.expandtabs() for line in above]
    for at, line in enumerate(lines[:-1]):
        spans = [match.span() for match in _HEADING.finditer(line)]
        if _HEADING.findall(line) != labels:
            continue
        cells = [""] * len(labels)
        for unit in _HEADING.finditer(lines[at + 1]):
            overlaps = [min(end, unit.end()) - max(start, unit.start()) for start, end in spans]
            if not is_word(unit[0]) or max(overlaps) > 0:
                cells[overlaps.index(max(overlaps))] = unit[0]
        if len(_HEADING.findall(lines[at + 1])) < len(labels):
            return units_in(cells, labels)
    return {}


def tidied(body: bytes, prefixed: bool) -> bytes:
    """The rows with one space between cells. With `prefixed`, each begins with a two-part name."""
    lines = pc.split_pattern(pa.array([body.replace(b"\r", b"\n")], pa.large_string()), "\n")
    lines = pc.ascii_trim_whitespace(lines.flatten())
    if b"  " in body or b"\t" in body:
        lines = pc.binary_join(pc.ascii_split_whitespace(lines), pa.scalar(" ", lines.type))
    if "±".encode() in body or b"+/-" in body:
        lines = pc.replace_substring_regex(lines, _PLUS_MINUS, r"\1")
    if prefixed:
        lines = pc.replace_substring_regex(lines, _PREFIXED, r'"\1 \2" ')
    whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(whole, pa.scalar("\n", lines.type))[0].as_buffer().to_pybytes()
