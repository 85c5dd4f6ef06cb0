"""Files as tables: unpack them, and hand each format to its reader."""

import bz2
import gzip
import hashlib
import io
import lzma
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from grbmix.models.checks import GrbmixError
from grbmix.tables.headings import error_of, is_familiar, meaning
from grbmix.tables.layout import LOOK_AHEAD, find_layout
from grbmix.tables.table import Table, from_frame, headings, without_empty_rows
from grbmix.tables.text import read_text

MAX_BYTES = 4 << 30

# By signature, because browsers often unpack a .gz file and keep its name.
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_ASTROPY_FORMATS = {
    **dict.fromkeys((".fits", ".fit", ".fts"), "fits"),
    **dict.fromkeys((".vot", ".votable", ".xml"), "votable"),
    ".ecsv": "ascii.ecsv",
    ".tdat": "ascii.tdat",
}
_SIGNATURES = {b"SIMPLE  =": ".fits", b"<?xml": ".xml", b"# %ECSV": ".ecsv", b"<HEADER>": ".tdat"}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises on a damaged file into one line that names the file."""
    try:
        yield
    except UnicodeDecodeError:
        raise GrbmixError(f"cannot read {path.name}: it is not UTF-8 text; save it so") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise GrbmixError(f"cannot read {path.name}: {cause}") from error


def unpack(path: Path) -> tuple[bytes, str, str]:
    """A file's contents, their suffix, and the SHA-256 of the file as it is stored."""
    _check_size(path.stat().st_size)
    data, suffix = path.read_bytes(), path.suffix.lower()
    checksum = hashlib.sha256(data).hexdigest()
    if suffix in (".gz", ".bz2", ".xz"):
        suffix = Path(path.stem).suffix.lower()
    if opener := _OPENERS.get(data[:3]):
        with opener(io.BytesIO(data)) as stream:
            unpacked = io.BytesIO()
            while chunk := stream.read(1 << 24):
                unpacked.write(chunk)
                _check_size(unpacked.tell())
        return unpacked.getvalue(), suffix, checksum
    if suffix == ".zip":
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
        if len(members) != 1:
            raise GrbmixError(f"it holds {len(members)} files: unpack it, and give the folder")
        _check_size(members[0].file_size)
        return archive.read(members[0]), Path(members[0].filename).suffix.lower(), checksum
    return data, suffix, checksum


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise GrbmixError(f"it is over the limit of {MAX_BYTES:,} bytes")


def joint_checksum(checksums: Iterable[str]) -> str:
    """One SHA-256 for a catalogue in several files: that of their checksums, one after another."""
    return hashlib.sha256("".join(checksums).encode()).hexdigest()


def read_table(path: Path, decimal: str | None = None) -> Table:
    skipped: list[tuple[str, str]] = []
    with reading(path), warnings.catch_warnings():
        # Archives and spreadsheets bend their standards in ways that leave the numbers intact.
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*multiple tables are present")
        data, suffix, checksum = unpack(path)
        suffix = next((s for start, s in _SIGNATURES.items() if data.startswith(start)), suffix)
        if suffix in _SPREADSHEETS:
            cells = from_frame(_read_spreadsheet(data))
        elif suffix in _ASTROPY_FORMATS:
            cells = _read_with_astropy(data, _ASTROPY_FORMATS[suffix])
        else:
            cells, skipped = read_text(data, decimal)
    return Table(without_empty_rows(cells), path.name, checksum, decimal, tuple(skipped))


def _read_spreadsheet(data: bytes) -> pd.DataFrame:
    """The one sheet that holds a table, or the one among several that holds bursts."""
    sheets = pd.read_excel(
        io.BytesIO(data), sheet_name=None, header=None, dtype=object, engine="calamine"
    )
    tables = {}
    for name, sheet in sheets.items():
        sheet = sheet.dropna(how="all").dropna(how="all", axis=1)
        head = sheet.head(LOOK_AHEAD).fillna("").to_numpy()
        rows = [[str(cell).strip() for cell in row] for row in head]
        if rows and (layout := find_layout(rows)):
            body = sheet.iloc[layout.start :].set_axis(layout.labels, axis=1)
            tables[name] = body.reset_index(drop=True).infer_objects()
    tables = {name: t for name, t in tables.items() if any(map(is_familiar, t))} or tables
    if not tables:
        raise GrbmixError("no sheet holds a table of numbers")
    if len(tables) > 1:
        raise GrbmixError(
            f"the sheets {', '.join(tables)} each hold a table: save the one you mean on its own"
        )
    return next(iter(tables.values()))


def _read_with_astropy(data: bytes, form: str) -> pa.Table:
    from astropy.table import Table as AstropyTable

    source = data.decode("utf-8-sig").splitlines() if "ascii" in form else io.BytesIO(data)
    return from_astropy(AstropyTable.read(source, format=form))


def from_astropy(table: Any) -> pa.Table:
    """The columns of an Astropy table that hold one value a row. A duration keeps its unit."""
    columns = {}
    for name, column in table.columns.items():
        if hasattr(column, "isot"):
            column = column.utc.isot
        if not isinstance(column, np.ndarray) or column.ndim != 1:
            continue
        with_unit = f"{name} ({getattr(column, 'unit', None)})"
        if (error_of(name) or meaning(name)) != (error_of(with_unit) or meaning(with_unit)):
            name = with_unit
        values = np.asarray(column)
        if values.dtype.kind in "iuf":
            values = values.astype(values.dtype.newbyteorder("="))
        elif values.dtype.kind == "S":
            values = np.strings.decode(values, errors="replace")
        else:
            values = values.astype(str)
        columns[name] = pa.array(values, mask=np.ma.getmaskarray(column), from_pandas=True)
    return pa.table(list(columns.values()), names=headings(columns))
