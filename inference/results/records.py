"""Results as JSON: versioned, and written whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.sample import Landmarks, Provenance, Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.storage import replacing

VERSION = 1
_RELEASED_LANDMARKS = {
    "column": "t90",
    "names": ["short", "intermediate", "long"],
    "divide": 2.0,
    "reach": 20.0,
}
"""Files saved by 0.1.0 record no landmarks: a column of this name implied them."""


def plain(value: Any) -> Any:
    """In the types of strict JSON: NaN becomes null, and infinities "inf" and "-inf"."""
    if isinstance(value, np.ndarray | np.generic):
        finite = value.dtype.kind in "iuf" and np.isfinite(value).all()
        return value.tolist() if finite else plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not -np.inf < value < np.inf:
        return None if value != value else str(value)
    return value


def floats(values: Any) -> np.ndarray:
    """The inverse of `plain` for numbers."""
    return np.array(values, dtype=float)


def write(path: str | PathLike, kind: str, record: dict) -> None:
    text = json.dumps({"format": f"grbmix {kind}", "version": VERSION, **plain(record)})
    with replacing(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


@contextmanager
def damage_reported(path: str | PathLike) -> Iterator[None]:
    """Turn whatever a damaged file makes go wrong into one clear error."""
    Path(path).open("rb").close()  # A missing or forbidden file is reported as that.
    try:
        yield
    except _WrongFile as error:
        raise GrbmixError(f"{path} {error}") from None
    except (AttributeError, LookupError, OSError, RecursionError, TypeError, ValueError) as error:
        cause = (
            f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        )
        raise GrbmixError(f"{path} is damaged, or was not saved by grbmix: {cause}") from None


class _WrongFile(Exception):
    """A sound file that is not the one wanted."""


def check_format(header: Any, *kinds: str) -> str:
    """Which of `kinds` the file holds."""
    kind = header["format"].removeprefix("grbmix ")
    if kind not in kinds:
        raise _WrongFile(f"holds a {kind}, not a {' or '.join(kinds)}")
    if header["version"] > VERSION:
        raise _WrongFile(
            f"has format version {header['version']}, and this grbmix reads up to "
            f"{VERSION}: upgrade grbmix"
        )
    return kind


@contextmanager
def reading(path: str | PathLike, *kinds: str) -> Iterator[dict]:
    """The file's record. An error within the block is reported as damage."""
    with damage_reported(path):
        record = json.loads(Path(path).read_bytes())
        check_format(record, *kinds)
        yield record


def mixture_record(mixture: Mixture) -> dict:
    return {field.name: getattr(mixture, field.name) for field in fields(mixture)}


def mixture_from(record: dict) -> Mixture:
    nu = None if record["nu"] is None else float(record["nu"])
    return Mixture(record["weights"], record["locations"], record["scales"], record["shapes"], nu)


def sample_record(sample: Sample) -> dict:
    numbered = pd.api.types.is_integer_dtype(sample.names)
    return {
        "columns": sample.columns,
        "logged": sample.logged,
        "provenance": asdict(sample.provenance),
        "landmarks": sample.landmarks and asdict(sample.landmarks),
        "fingerprint": sample.fingerprint,
        "names": np.asarray(sample.names) if numbered else [str(name) for name in sample.names],
        "values": sample.values,
        "errors": sample.errors,
        "dropped": sample.dropped.astype(str).to_dict("list"),
    }


def sample_from(record: dict) -> Sample:
    provenance = record["provenance"] | {"cuts": tuple(record["provenance"]["cuts"])}
    implied = _RELEASED_LANDMARKS if _RELEASED_LANDMARKS["column"] in record["columns"] else None
    marks = record.get("landmarks", implied)
    sample = Sample(
        floats(record["values"]),
        pd.Index(record["names"]),
        tuple(record["columns"]),
        tuple(record["logged"]),
        None if record["errors"] is None else floats(record["errors"]),
        pd.DataFrame(record["dropped"], dtype=str),
        Provenance(**provenance),
        landmarks=marks and Landmarks(**marks | {"names": tuple(marks["names"])}),
    )
    if sample.fingerprint != record["fingerprint"] or len(sample.names) != len(sample):
        raise ValueError("its rows do not match their checksum")
    return sample
