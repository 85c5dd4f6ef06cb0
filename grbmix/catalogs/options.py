"""What a user can ask of `load`, checked once."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any

import numpy as np

from grbmix.catalogs.annotated import Catalogue
from grbmix.models.checks import GrbmixError

type Band = tuple[float, float]
"""Lowest and highest energy, in keV."""

type Names = str | int | Iterable[str | int]

FLUENCES = ("energy", "photon")
SPECTRAL_MODELS = ("best", "plaw", "comp", "band", "sbpl")


@dataclass(frozen=True)
class Hardness:
    """How to derive a hardness ratio. None leaves the choice to the instrument."""

    hard_band: Band | None = None
    soft_band: Band | None = None
    fluence: str | None = None
    spectral_model: str | None = None

    def bands(self, hard: Band, soft: Band) -> tuple[Band, Band]:
        """The hard and soft bands, given an instrument's defaults."""
        hard, soft = self.hard_band or hard, self.soft_band or soft
        if hard == soft or hard[0] < soft[0]:
            raise GrbmixError(
                f"the hard band ({band_name(hard)} keV) must lie above "
                f"the soft band ({band_name(soft)} keV)"
            )
        return hard, soft

    def describe(self, hard: Band, soft: Band) -> str:
        """The definition that a sample carries."""
        return f"({band_name(hard)})/({band_name(soft)}) keV {self.fluence or 'energy'} fluence"


@dataclass(frozen=True)
class Options:
    """The arguments of `load`, which documents them."""

    columns: tuple[str, ...] | None = None
    log: bool | tuple[str, ...] | None = None
    error_columns: tuple[str, ...] | None = None
    hardness: Hardness = Hardness()
    since: date | None = None
    until: date | None = None
    exclude: tuple[str, ...] = ()
    decimal: str | None = None
    header: tuple[str, ...] | None = None
    units: tuple[tuple[str, str], ...] = ()
    weight_column: str | None = None
    keeps_incomplete: bool | None = None
    covariates: tuple[str, ...] = ()
    error_matrices: np.ndarray | None = field(default=None, compare=False)
    only: tuple[str, ...] | None = None
    where: tuple[str, ...] = ()
    derived: tuple[tuple[str, str], ...] = ()
    join: tuple[Catalogue, ...] = ()
    redshifts: Catalogue | None = None

    @property
    def mentioned(self) -> set[str]:
        """Every word that may name a column."""
        texts = [*(self.columns or ()), *self.carried, *self.where, *dict(self.derived).values()]
        return set(re.findall(r"\w+", " ".join(texts).lower()))

    def changed_by(self, new: "Options") -> "Options":
        """Cuts and columns that are carried or added accumulate; other options are replaced."""
        changes = _given(new)
        changes["hardness"] = replace(self.hardness, **_given(new.hardness))
        for name in "exclude", "where", "covariates", "derived", "join", "units":
            changes[name] = tuple(dict.fromkeys(getattr(self, name) + getattr(new, name)))
        if new.columns not in (None, self.columns):  # These belonged to the old columns.
            log = None if isinstance(self.log, tuple) else self.log
            changes = {"log": log, "error_columns": None, "error_matrices": None} | changes
        return replace(self, **changes)

    @property
    def carried(self) -> tuple[str, ...]:
        """The columns that are read, but not fitted unless `columns` names them."""
        return (*self.covariates, *([] if self.weight_column is None else [self.weight_column]))

    @property
    def are_default(self) -> bool:
        return self == _DEFAULTS and self.error_matrices is None


_DEFAULTS = Options()


def _given(options: Options | Hardness) -> dict[str, Any]:
    values = {each.name: getattr(options, each.name) for each in fields(options)}
    return {name: value for name, value in values.items() if value is not None}


def band_name(band: Band) -> str:
    return f"{band[0]:g}-{band[1]:g}"


def as_names(names: Names | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        return (str(names),)
    return tuple(str(name) for name in names)


def as_units(units: Mapping[str, object] | None) -> tuple[tuple[str, str], ...]:
    if not isinstance(units, Mapping | None):
        raise GrbmixError(f'give units by column, as in {{"t90": "ms"}}, not as {units!r}')
    return tuple((str(name), str(unit)) for name, unit in (units or {}).items())


def as_conditions(where: str | Iterable[str] | None) -> tuple[str, ...]:
    conditions = (
        () if where is None else tuple(where) if isinstance(where, list | tuple) else (where,)
    )
    if not all(isinstance(each, str) for each in conditions):
        raise GrbmixError('give where as text, such as "t90 > 2"; a mask goes in sample[mask]')
    return tuple(map(str, conditions))


def as_formulas(derived: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    if not isinstance(derived, Mapping | None):
        raise GrbmixError('give derived columns by name, as in {"rate": "fluence / t90"}')
    return tuple((str(name), str(text)) for name, text in (derived or {}).items())


def as_matrices(matrices: Any) -> np.ndarray | None:
    try:
        return None if matrices is None else np.array(matrices, dtype=float)
    except (TypeError, ValueError):
        raise GrbmixError("give error_matrices as an (n, d, d) array of numbers") from None


def as_band(band: str | Band | None) -> Band | None:
    """Read (50, 300) or "50-300"."""
    if band is None:
        return None
    try:
        low, high = map(float, re.split("[-,:]", band) if isinstance(band, str) else band)
    except (TypeError, ValueError):
        raise GrbmixError(f"a band is two energies in keV, such as 50-300, not {band!r}") from None
    if not 0 < low < high:
        raise GrbmixError(f"a band runs from a positive energy up to a higher one, not {band!r}")
    return low, high


def as_day(day: str | date | None) -> date | None:
    if day is None:
        return None
    try:
        return date.fromisoformat(day.isoformat()[:10] if isinstance(day, date) else day)
    except (TypeError, ValueError):
        raise GrbmixError(f"write a date as YYYY-MM-DD, not {day!r}") from None


def as_choice(name: str, value: str | None, choices: Iterable[str]) -> str | None:
    if value is not None and value not in choices:
        raise GrbmixError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return value
