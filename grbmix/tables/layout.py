"""Where a table starts among the first rows of a text file or a spreadsheet."""

from dataclasses import dataclass
from statistics import mode

from grbmix.models.checks import whole_number
from grbmix.tables.cells import MISSING_WORDS, is_number
from grbmix.tables.headings import is_familiar
from grbmix.tables.table import headings

LOOK_AHEAD = 24
"""How many rows are searched for the header, comments and empty rows aside."""
MAX_TABLE_COLUMNS = 10_000


@dataclass(frozen=True)
class Layout:
    labels: list[str]
    start: int
    """The position of the first row below the header."""


def _filled_width(row: list[str]) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _count_numbers(row: list[str]) -> int:
    return sum(map(is_number, row[:50]))


def _count_words(row: list[str]) -> int:
    return sum(cell.lower() not in MISSING_WORDS and not is_number(cell) for cell in row[:50])


def _counts_columns(row: list[str]) -> bool:
    """Whether this is the header 0, 1, 2... that pandas gives to unnamed columns."""
    filled = row[1:] if row[0] == "" else row
    return len(row) > 1 and filled == [str(position) for position in range(len(filled))]


def find_layout(
    rows: list[list[str]], comment: list[str] | None = None, exact: bool = False
) -> Layout | None:
    """The header and the start of the data, or None if these rows are no table of numbers.

    Titles may stand above the header. A table without one takes its headings from the `comment`
    above it, if that fits, or else x1, x2... With `exact`, as for cells parted by spaces, a header
    must be just as wide as the rows.
    """
    whole_number("the table's number of columns", max(map(len, rows)), 0, MAX_TABLE_COLUMNS)
    # The last rows are the likeliest to be data, and a few of them show its shape.
    data = [row for row in rows[-7:] if _count_numbers(row)] or list(filter(_count_numbers, rows))
    if not data and any(is_familiar(cell) for row in rows[:-1] for cell in row[:50]):
        data = rows[-1:]
    if not data:
        return None
    width = mode(map(_filled_width, reversed(data)))
    usual = min(map(_count_numbers, data))
    if _counts_columns(rows[0]) and len(rows) > 1:
        return Layout(headings(rows[0]), 1)

    def fits(row: list[str]) -> bool:
        return len(row) == width if exact else len(row) >= width

    first_data = len(rows)
    candidates = []
    for position, row in enumerate(rows):
        count = _count_numbers(row)
        if count >= usual and _filled_width(row) >= width:
            first_data = position
            break
        if fits(row) and _count_words(row) > count:
            candidates.append((sum(map(is_familiar, row[:50])), _count_words(row), -position))
    # A line such as "Rows,120" above the header of a narrow table looks like data.
    for position, row in enumerate(rows[first_data : first_data + 8], first_data):
        if fits(row) and not (position and _count_numbers(row)) and any(map(is_familiar, row[:50])):
            candidates.append((sum(map(is_familiar, row[:50])), _count_words(row), -position))

    if candidates:
        header = -max(candidates)[2]
        # Either the header or the rows may end in a spare separator.
        length = max(mode(map(len, reversed(data))), _filled_width(rows[header]))
        return Layout(headings((rows[header] + [""] * length)[:length]), header + 1)
    if _count_words(rows[0]) and not _count_numbers(rows[0]):
        return None
    if comment and len(comment) == len(data[-1]) and not _count_numbers(comment):
        return Layout(headings(comment), 0)
    return Layout([f"x{position + 1}" for position in range(len(data[-1]))], 0)
