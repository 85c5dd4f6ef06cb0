"""A file's bytes, unpacked and decoded. What is past the limits is refused before it is kept."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from grbmix.models.checks import MAX_ROWS, GrbmixError

MAX_BYTES = 4 << 30
MAX_LINE = 4 << 20
"""In bytes."""
CUT_SHORT = "it is cut short: download or save it again"
_UNCHECKED = 64 << 20
"""Contents of more bytes than this are measured before they are kept."""
_SPARE_LINES = 10_000
"""For titles, comments and the header."""

# By signature, because browsers often unpack a .gz file and keep its name.
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_WITHOUT_LINES = (b"SIMPLE  =", b"PAR1", b"ARROW1", b"PK\x03", b"\xd0\xcf", b"<?xml")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a reader raises on a damaged file into one line that names the file."""
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:400] or type(error).__name__
        raise GrbmixError(f"cannot read {path.name}: {cause}") from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise GrbmixError(f"it is over the limit of {MAX_BYTES:,} bytes")


def check_line(length: int) -> None:
    if length >= MAX_LINE:
        raise GrbmixError(f"it has a line over the limit of {MAX_LINE:,} bytes")


def _measure(stream: IO[bytes], has_lines: bool) -> int:
    size = lines = 0
    while chunk := stream.read(MAX_LINE):
        size += len(chunk)
        check_size(size)
        if has_lines:
            ends = chunk.count(b"\n") or chunk.count(b"\r")
            check_line(0 if ends else len(chunk))
            lines += ends
            if lines > MAX_ROWS + _SPARE_LINES:
                raise GrbmixError(f"its number of rows is over the limit of {MAX_ROWS:,}")
    return size


def _contents(stream: IO[bytes]) -> bytes:
    with stream:
        data = stream.read(_UNCHECKED)
        check_size(len(data))
        if len(data) < _UNCHECKED:
            return data
        stream.seek(0)
        size = _measure(stream, not data.startswith(_WITHOUT_LINES))
        stream.seek(0)
        return stream.read(size)


def unpack(path: Path) -> tuple[bytes, str, str]:
    """A file's contents, their suffix, and the SHA-256 of the file as it is stored."""
    check_size(path.stat().st_size)
    data, suffix = path.read_bytes(), path.suffix.lower()
    checksum = hashlib.sha256(data).hexdigest()
    if suffix in (".gz", ".bz2", ".xz"):
        suffix = Path(path.stem).suffix.lower()
    stream: IO[bytes] = io.BytesIO(data)
    if opener := _OPENERS.get(data[:3]):
        stream = opener(stream)
    elif suffix == ".zip":
        archive = zipfile.ZipFile(stream)
        members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
        if len(members) != 1:
            raise GrbmixError(f"it holds {len(members)} files: unpack it, and give the folder")
        check_size(members[0].file_size)
        stream, suffix = archive.open(members[0]), Path(members[0].filename).suffix.lower()
    return _contents(stream), suffix, checksum


def as_utf8(data: bytes) -> bytes:
    """Text in UTF-8, UTF-16 or Windows' Western encoding, as UTF-8 with no byte-order mark."""
    if not data.isascii():
        from charset_normalizer import from_bytes

        # A table is not prose, so how much a reading looks like a language must not count.
        readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf"))
        text = str(min(readings, key=lambda match: _ENCODINGS.index(match.encoding)))
        data = text.removeprefix("\ufeff").encode()
    if b"\0" in data:
        raise GrbmixError("it is neither text nor a known format: save it as CSV in UTF-8")
    return data
