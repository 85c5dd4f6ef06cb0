"""Text tables, whatever parts their cells: pipes, tabs, semicolons, commas or spaces."""

import codecs
import csv
import io
import re
import warnings
from statistics import mode

import pandas as pd

from grbmix.catalogs.headings import NAME_KEYS, key
from grbmix.catalogs.layout import LOOK_AHEAD, Layout, find_layout
from grbmix.models.checks import MAX_ROWS, GrbmixError, whole_number

_SPACES = " "
_ONE_COLUMN = "\x1f"
_SEPARATORS = ("|", "\t", ";", ",", _SPACES, _ONE_COLUMN)
_HEAD_BYTES = 1 << 20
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
            if len(lines) == LOOK_AHEAD or (len(lines) > 8 and match.end() > _HEAD_BYTES):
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


def read_text(data: bytes, decimal: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table, and the lines inside it that are commented out."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\0" in data:
        raise GrbmixError("it is not UTF-8 text: save it as CSV in UTF-8")
    lines, ends, comment = _head(data)
    if not lines:
        raise GrbmixError("it has no rows")
    if len(data) > 2 * MAX_ROWS:
        whole_number("the number of rows", data.count(b"\n") - LOOK_AHEAD, -LOOK_AHEAD, MAX_ROWS)
    separator, layout = _sniff(lines, comment)

    start = ends[layout.start - 1] if layout.start else ends[0] - len(lines[0].encode())
    body, comments = data[start:], []
    if b"#" in body:
        comments = _COMMENT.findall(body)
        body = _COMMENT.sub(b"\n", body)
    frame = _read_body(body, separator, layout.labels, decimal, data.count(b"\n", 0, start))
    notes = (line.decode().strip() for line in comments)
    return frame, tuple(note for note in notes if len(_split(note, separator)) == frame.shape[1])


def _read_body(
    body: bytes, separator: str, labels: list[str], decimal: str | None, lines_above: int
) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            # pandas only warns when it cuts the ends off rows that are wider than the header.
            warnings.simplefilter("error", pd.errors.ParserWarning)
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if separator == _SPACES else separator,
                header=None,
                names=labels,
                index_col=False,
                dtype={label: str for label in labels if key(label) in NAME_KEYS} or None,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""] if separator == _SPACES else ["", "N/A", "N/A ", "NA", "nan"],
                decimal=decimal or ".",
            )
    except pd.errors.ParserWarning:
        raise GrbmixError("its first row has more cells than its header") from None
    except pd.errors.ParserError as error:
        if wide := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            raise GrbmixError(
                f"line {int(wide[2]) + lines_above} has {wide[3]} cells instead of {wide[1]}"
            ) from None
        raise
    if separator == _SPACES and (short := frame[labels[-1]].isna()).any():
        row = " ".join(map(str, frame[short].iloc[0].dropna()))
        raise GrbmixError(
            f"the row {row[:60]!r} has fewer than {len(labels)} cells, and spaces do not show "
            "which is missing: write N/A in its place"
        )
    return frame
