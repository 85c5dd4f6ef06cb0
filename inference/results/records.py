"""Results as JSON: versioned, and written whole or not at all."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.sample import Landmarks, Provenance, Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.observations import Errors
from grbmix.models.selection import Pieces, Selection
from grbmix.models.storage import replacing

VERSION = 2
_BY_ROW = ("values", "errors", "weights", "limits", "measurements", "selection")
_RELEASED_LANDMARKS = {
    "column": "t90",
    "names": ["short", "intermediate", "long"],
    "divide": 2.0,
    "reach": 20.0,
    "title": "Duration",
    "unit": "s",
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


def _checksum(record: dict) -> str:
    """Of all but a sample's rows, which have a quicker one of their own."""
    content = {key: record[key] for key in record.keys() - {"format", "version", "checksum"}}
    if "sample" in content:
        content["sample"] = {key: v for key, v in record["sample"].items() if key not in _BY_ROW}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def sealed(record: dict) -> dict:
    """In plain types, with a checksum."""
    record = plain(record)
    return record | {"checksum": _checksum(record)}


def check_seal(record: dict, version: int) -> None:
    if version > 1 and record["checksum"] != _checksum(record):
        raise ValueError("it was changed after it was saved, and does not match its checksum")


def write(path: str | PathLike, kind: str, record: dict) -> None:
    text = json.dumps({"format": f"grbmix {kind}", "version": VERSION, **sealed(record)})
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
        check_seal(record, record["version"])


def mixture_record(mixture: Mixture) -> dict:
    given = {field.name: getattr(mixture, field.name) for field in fields(mixture)}
    return {name: v for name, v in given.items() if v is not None or name in ("shapes", "nu")}


def mixture_from(record: dict) -> Mixture:
    given: dict[str, Any] = {name: None if v is None else floats(v) for name, v in record.items()}
    return Mixture(**given)


def _rows_checksum(sample: Sample) -> str:
    errors = sample.measurements
    if errors is None and sample.errors is not None:
        errors = Errors.normal(sample.values, sample.errors)
    return replace(sample.observations(), errors=errors).fingerprint


def _listed(names: pd.Index | pd.Series) -> Any:
    if pd.api.types.is_numeric_dtype(names):
        return np.asarray(names)
    return names.astype(str).to_numpy(dtype=object, na_value=None).tolist()


def sample_record(sample: Sample) -> dict:
    measured, covariates = sample.measurements, sample.covariates
    return {
        "columns": sample.columns,
        "logged": sample.logged,
        "units": sample.units,
        "provenance": asdict(sample.provenance),
        "landmarks": sample.landmarks and asdict(sample.landmarks),
        "fingerprint": sample.fingerprint,
        "rows_checksum": _rows_checksum(sample),
        "names": _listed(sample.names),
        "aliases": None if sample.aliases is None else _listed(sample.aliases),
        "values": sample.values,
        "errors": None if measured else sample.errors,
        "weights": sample.weights,
        "limits": sample.limits,
        "log_chances": sample.log_chances,
        "selection": (seen := sample.selection) and [seen.columns, seen.fine, seen.coarse],
        "measurements": measured
        and {each.name: getattr(measured, each.name) for each in fields(measured)},
        "covariates": None
        if covariates is None
        else {n: _listed(c) for n, c in covariates.items()},
        "dropped": sample.dropped.astype(str).to_dict("list"),
    }


def _selection_from(saved: list) -> Selection:
    columns, fine, coarse = saved
    return Selection(tuple(columns), Pieces(*map(floats, fine)), Pieces(*map(floats, coarse)))


def sample_from(record: dict) -> Sample:
    def optional(name: str, convert: Any = floats, within: dict = record) -> Any:
        return None if within.get(name) is None else convert(within[name])

    def measurements(saved: dict) -> Errors:
        arrays = {name: optional(name, within=saved) for name in saved if name != "linear"}
        return Errors(tuple(saved["linear"]), **arrays)

    provenance = record["provenance"] | {"cuts": tuple(record["provenance"]["cuts"])}
    implied = _RELEASED_LANDMARKS if _RELEASED_LANDMARKS["column"] in record["columns"] else None
    marks, names = record.get("landmarks", implied), pd.Index(record["names"])
    sample = Sample(
        floats(record["values"]),
        names,
        tuple(record["columns"]),
        tuple(record["logged"]),
        optional("errors"),
        pd.DataFrame(record["dropped"], dtype=str),
        Provenance(**provenance),
        landmarks=marks and Landmarks(**marks | {"names": tuple(marks["names"])}),
        aliases=optional("aliases", pd.Index),
        units=tuple(record.get("units", ())),
        weights=optional("weights"),
        selection=optional("selection", _selection_from),
        log_chances=optional("log_chances"),
        limits=optional("limits", np.int8),
        measurements=optional("measurements", measurements),
        covariates=optional("covariates", lambda saved: pd.DataFrame(saved, names)),
    )
    changed = "rows_checksum" in record and record["rows_checksum"] != _rows_checksum(sample)
    if changed or sample.fingerprint != record["fingerprint"] or len(names) != len(sample):
        raise ValueError("its rows do not match their checksum")
    return sample
