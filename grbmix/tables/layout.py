"""Where a table starts among the first rows of a text file or a spreadsheet, and its headings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import mode

from grbmix.models.checks import GrbmixError, whole_number
from grbmix.tables import units
from grbmix.tables.cells import is_number, is_word
from grbmix.tables.headings import headings, is_name, key

LOOK_AHEAD = 24
"""How many rows are searched for the header, comments and empty rows aside."""
MAX_TABLE_COLUMNS = 10_000
NAME_THE_COLUMNS = "name the columns with --header A,B,C (header= in Python)"
_JUDGED = 50
"""A row is told from a header by this many cells."""

type Row = list[str]


@dataclass(frozen=True)
class Hints:
    """What a caller knows of a table that its file may not say."""

    decimal: str | None = None
    header: tuple[str, ...] | None = None
    """Headings for all the columns, in place of the file's."""
    familiar: Callable[[str], bool] = is_name
    """Whether a cell reads like a heading in the kind of table that is expected."""


@dataclass(frozen=True)
class Layout:
    labels: list[str]
    start: int
    """The position of the first row of data."""
    units: dict[str, str] = field(default_factory=dict)
    has_header: bool = True


def filled_width(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _count_numbers(row: Row) -> int:
    return sum(map(is_number, row[:_JUDGED]))


def _count_words(row: Row) -> int:
    return sum(map(is_word, row[:_JUDGED]))


def _counts_columns(row: Row) -> bool:
    """Whether this is the header 0, 1, 2... that pandas gives to unnamed columns."""
    filled = row[1:] if row[0] == "" else row
    return len(row) > 1 and filled == [str(position) for position in range(len(filled))]


def _is_bracketed(cell: str) -> bool:
    return cell.startswith(("(", "[")) and cell.endswith((")", "]"))


def is_annotation(row: Row, numeric: set[int]) -> bool:
    """Whether a row under the header holds units or column numbers, and so is not data."""
    said = {at: cell for at, cell in enumerate(row) if is_word(cell)}
    if not said or any(is_number(cell) and cell != "1" for cell in row[:_JUDGED]):
        return False
    if all(map(_is_bracketed, said.values())):
        return True
    above = [cell for at, cell in said.items() if at in numeric]
    beside = [cell for at, cell in said.items() if at not in numeric]
    if not above or all(key(cell) in ("unit", "units") for cell in beside):
        return bool(above)
    return any(_is_bracketed(cell) or units.parse(cell) is not None for cell in above)


def units_in(row: Row, labels: list[str]) -> dict[str, str]:
    pairs = zip(labels, row, strict=False)
    return {
        label: cell[1:-1].strip() if _is_bracketed(cell) else cell
        for label, cell in pairs
        if is_word(cell) and not re.fullmatch(r"\(\d+\)", cell)
    }


def _row_names(header: Row, data: list[Row]) -> bool:
    """Whether each row begins with a name that has no heading, as R's `write.table` has it."""
    first = [row[0] for row in data]
    if {len(row) for row in data} != {len(header) + 1} or len(set(first)) < len(first):
        return False
    if is_name(header[0]) or key(header[0]).endswith(("name", "id")):
        return not any(is_number(row[1]) and not row[1].isdigit() for row in data)
    counted = all(map(str.isdecimal, first)) and first == sorted(first, key=int)
    return counted or all(map(is_word, first))


def find_layout(
    rows: list[Row],
    hints: Hints,
    comments: Sequence[tuple[int, Row]] = (),
    exact: bool = False,
    row_names: bool = False,
) -> Layout | None:
    """The header and the start of the data, or None if these rows are no table of numbers.

    Titles may stand above the header, and units under it. A table without one takes its headings
    from the one of the `comments` above it that fits, or else x1, x2... With `exact`, as for cells
    parted by spaces, a header must be just as wide as the rows, or with `row_names` one narrower.
    Each comment comes with the number of rows above it.
    """
    whole_number("the table's number of columns", max(map(len, rows)), 0, MAX_TABLE_COLUMNS)

    def familiar(row: Row) -> int:
        return sum(map(hints.familiar, row[:_JUDGED]))

    # The last rows are the likeliest to be data, and a few of them show its shape.
    data = [row for row in rows[-7:] if _count_numbers(row)] or list(filter(_count_numbers, rows))
    if not data and any(map(familiar, rows[:-1])):
        data = rows[-1:]
    if not data:
        return None
    width, length = (mode(map(size, reversed(data))) for size in (filled_width, len))
    usual = min(map(_count_numbers, data))
    numeric = {at for row in data for at, cell in enumerate(row[:_JUDGED]) if is_number(cell)}
    alike = [row for row in data if len(row) == length]

    def placed(row: Row) -> Row | None:
        """The row as a header, cell for cell above the data, if it can be one."""
        if row_names and len(row) == width - 1 > 0 and _row_names(row, alike):
            return ["", *row]
        return row if (len(row) == width if exact else len(row) >= width) else None

    def heads(row: Row) -> bool:
        """Whether it has words where the data has numbers, unlike a row with gaps."""
        return not numeric or any(is_word(row[at]) for at in numeric if at < len(row))

    first_data = next(
        (at for at, row in enumerate(rows) if _count_numbers(row) >= usual and len(row) >= width),
        len(rows),
    )
    candidates = {}
    for at, row in enumerate(rows[: first_data + 8]):
        if at < first_data:
            is_header = _count_words(row) > _count_numbers(row)
        else:  # A line such as "Rows,120" above the header of a narrow table looks like data.
            is_header = not (at and _count_numbers(row)) and familiar(row) > 0
        if is_header and (cells := placed(row)) and (heads(cells) or familiar(row)):
            candidates[at] = cells
    if any(familiar(rows[at]) for at in candidates):  # No comment can outrank it.
        comments = [(place, row) for place, row in comments if place]
    commented = {
        at: cells
        for at, (place, row) in enumerate(comments)
        if place <= first_data and (not place or familiar(row))
        if not _count_numbers(row) and (cells := placed(row)) and heads(cells)
        if (len(cells) == length or filled_width(cells) == width or familiar(cells))
        and not all(map(_is_bracketed, filter(is_word, cells)))
    }

    def outranked(at: int) -> bool:
        """Whether a row is the title above a commented header, or the units under one."""
        return any(comments[x][0] > at or _are_units(rows[at]) for x in commented)

    header: Row | None = None
    start, under = 0, []
    best = max(
        candidates, key=lambda at: (familiar(rows[at]), _count_words(rows[at]), -at), default=None
    )
    if _counts_columns(rows[0]) and len(rows) > 1:
        header, start = rows[0], 1
    elif best is not None and (familiar(rows[best]) or not outranked(best)):
        header, start = candidates[best], best + 1
        under = [row for place, row in comments if place == start and _are_units(row)]
    elif commented:
        best = max(
            commented, key=lambda at: (familiar(commented[at]), not _are_units(commented[at]), at)
        )
        header, start = commented[best], comments[best][0]
        under = [row for place, row in comments[best + 1 : best + 3] if place == start]
    elif (
        _count_words(rows[0])
        and not _count_numbers(rows[0])
        and (heads(rows[0]) or len(rows[0]) < width)
    ):
        if not hints.header:
            return None
        start = first_data

    # Either the header or the rows may end in a spare separator.
    length = max(length, filled_width(header or []))
    if hints.header:
        if not width <= len(hints.header) <= length:
            raise GrbmixError(f"the header given has {len(hints.header)} names for {width} columns")
        header = list(hints.header)
    cells = header or [f"x{position + 1}" for position in range(length)]
    labels = headings((cells + [""] * length)[:length])
    for at in range(start, len(rows) - 1 if header else 0):
        row = rows[at]
        with_gaps = exact and len(row) < width and not _count_numbers(row) and _are_units(row)
        if with_gaps or is_annotation(row, numeric):
            under.append(row)
            start = at + 1
        elif _count_numbers(row) or _count_words(row):
            break
    found: dict[str, str] = {}
    for row in under:
        if (len(row) == width if exact else len(row) > 1) and is_annotation(row, numeric):
            found = units_in(row, labels) | found
    return Layout(labels, start, found, header is not None)


def _are_units(row: Row) -> bool:
    """Whether every word is a unit, and one at least is not also a likely name, as x or m is."""
    said = list(filter(is_word, row))
    return all(_is_bracketed(x) or units.parse(x) is not None for x in said) and any(
        len(x) > 1 or x == "s" for x in said
    )
