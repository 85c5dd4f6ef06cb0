"""Read a source the way that a model's own sample was read."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from grbmix.catalogs.loading import load
from grbmix.catalogs.meanings import meaning
from grbmix.catalogs.options import SPECTRAL_MODELS, as_names
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.tables.headings import key

_LOGGED = "log10 "
_DEFINITION = re.compile(r"\((.+?)\)/\((.+?)\) keV (\w+) fluence")


def in_order(sample: Sample, labels: list[str]) -> Sample:
    """The sample with its columns in the order of `labels`, if it has just those."""
    if sample.labels == labels or sorted(sample.labels) != sorted(labels):
        return sample
    return sample.with_columns(list(map(sample.labels.index, labels)))


def _is_another(column: str, name: str, names: list[str]) -> bool:
    """Whether a column is plainly not the model's `name`, and so must not be renamed to it."""
    return column in (*names, "t90_rest") and column not in (name, meaning(name).quantity)


def _by_name(source: Any, labels: list[str], options: dict[str, Any]) -> Sample:
    """The model's columns, or those that `columns` names in their place, logged as its were."""
    names = [label.removeprefix(_LOGGED) for label in labels]
    columns = list(as_names(options.get("columns")) or names)
    if sorted(map(key, columns)) == sorted(map(key, names)):
        columns.sort(key=lambda column: list(map(key, names)).index(key(column)))
    logs = [x for x, label in zip(columns, labels, strict=False) if label.startswith(_LOGGED)]
    # True, unlike a list, refuses a column that seems to hold logarithms already.
    sample = load(source, **{"log": logs == columns or logs, **options, "columns": columns})
    own = list(zip(sample.columns, names, strict=False))
    if len(columns) > len(names) or any(_is_another(x, name, names) for x, name in own):
        return sample
    return replace(sample, columns=tuple(name for _, name in own))


def _with_columns(source: Any, labels: list[str], options: dict[str, Any]) -> Sample:
    try:
        return _by_name(source, labels, options)
    except GrbmixError as error:
        # The table may hold durations alone, or logarithms under plain names.
        for reading in (options, {"log": False, **options}):
            with suppress(GrbmixError):
                sample = in_order(load(source, **reading), labels)
                if sample.labels in (labels, labels[:1]):
                    return sample
        raise GrbmixError(f"the model expects {', '.join(labels)}, but {error}") from None


def load_like(source: Any, labels: list[str], hardness: str, **options: Any) -> Sample:
    """A sample with a model's `labels` and, from a mission's table, its definition of hardness."""
    if isinstance(source, Sample):
        return in_order(load(source, **options), labels)
    sample = _with_columns(source, labels, options)
    if sample.provenance.hardness not in ("", hardness) and (match := _DEFINITION.match(hardness)):
        bands = dict(zip(("hard_band", "soft_band", "fluence"), match.groups(), strict=True))
        for model in SPECTRAL_MODELS:
            with suppress(GrbmixError):
                other = _by_name(source, labels, {**bands, "spectral_model": model, **options})
                if other.provenance.hardness == hardness:
                    return other
    return sample
