"""The fitted columns of a table: their units, their scale and their errors."""

import re
import shlex
from dataclasses import dataclass, replace

import numpy as np

from grbmix.catalogs import correlations
from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import PEAK_ENERGY, choose, error_columns, is_burst, listed, resolve
from grbmix.catalogs.meanings import DURATIONS, error_of, meaning
from grbmix.catalogs.options import Options
from grbmix.catalogs.uncertainty import Noise
from grbmix.models.checks import MAX_COLUMNS, GrbmixError, whole_number
from grbmix.tables import units
from grbmix.tables.cells import Measurements
from grbmix.tables.headings import error_side
from grbmix.tables.table import Table

_LOG_UNIT = re.compile(r"(?:dex|log(?:10)?)\b[ (]*(.*?)\)?")
_STRAY_UNIT = re.compile(
    r"(?im)(?:^\W*|(?:t_?90|duration).*(?:\bin |[(\[]))(ms|msec|milliseconds?|minutes)\b"
)


@dataclass(frozen=True)
class Column:
    """One fitted quantity, for every row of the table."""

    name: str
    values: np.ndarray
    """(n,) as fitted; NaN for a gap."""
    noise: Noise
    limits: np.ndarray
    """(n,) 1 where the true value lies above the one given, and −1 where below."""
    logged: bool
    unit: str = ""
    note: str = ""

    @property
    def is_known(self) -> np.ndarray:
        return ~(np.isnan(self.values) & np.isnan(self.noise.measured))


def _stated_units(table: Table, label: str) -> list[str]:
    """The column's unit as the source or the user gave it, or else as its heading does."""
    if unit := table.units.get(label):
        logarithm = _LOG_UNIT.fullmatch(unit)
        return list(filter(None, [logarithm[1] if logarithm else unit]))
    return list((error_of(label) or meaning(label)).units)


def _base(table: Table, label: str) -> float | None:
    """The base of the logarithms that a column holds, if it does."""
    return meaning(label).base or (
        10.0 if _LOG_UNIT.fullmatch(table.units.get(label, "")) else None
    )


def _seconds(table: Table, label: str, default: float | None = None) -> float:
    """A duration's unit, in seconds. Where nothing hints at another, it is the second."""
    stated = _stated_units(table, label)
    factors = {units.factor(unit, "s") for unit in stated}
    if len(factors) == 1 and None not in factors and "Ms" not in stated:
        return factors.pop() or 1.0
    if stated:
        doubt = f"is in {' and '.join(stated)}, which is not clearly a unit of time"
    elif default:
        return default
    elif meaning(label).vagueness == 3:
        doubt = "has no unit, and a word in its name that may be one"
    elif stray := _STRAY_UNIT.search(table.preamble):
        doubt = f"has no unit of its own, but the lines above the table say {stray[1]}"
    elif (rows := table.find(f"{label} unit", "unit", "units")) and any(
        units.factor(unit, "s") not in (1, None) for unit in table.text(rows).unique()[:20]
    ):
        doubt = f"has its units in the column {rows}, and can have only one"
    else:
        return 1.0
    raise GrbmixError(
        f"column {label} {doubt}: give it with --units {shlex.quote(f'{label}=s')}, or =ms "
        "(units= in Python)"
    )


def measured(
    table: Catalogue, label: str, error_labels: list[str], sizes: np.ndarray | None = None
) -> Measurements:
    """A column with its errors, on the scale where it was measured. A duration is in seconds.

    `sizes` are errors in the column's own unit, in place of any that the table has.
    """
    cells, base = table.measurements(label), _base(table, label)
    is_duration = meaning(label).quantity in DURATIONS and is_burst(table, label)
    unit = _seconds(table, label) if is_duration else 1.0
    scale, shift = (np.log10(base), np.log10(unit)) if base else (unit, 0.0)
    value = cells.value if (scale, shift) == (1, 0) else cells.value * scale + shift

    sides = []
    for other in sorted(error_labels, key=error_side):
        own, theirs = _stated_units(table, other), _stated_units(table, label)
        factor: float | np.ndarray = scale
        if not base and own == ["%"] != theirs:
            factor = np.abs(value) / 100
        elif not base and is_duration:
            factor = _seconds(table, other, unit)
        elif not base and own and theirs:
            factor = units.factor(own[-1], theirs[-1]) or 1.0
        sides.append(table.numbers(other) * factor)
    if sizes is not None:
        lower = upper = sizes * scale
    elif len(sides) > 1:
        lower, upper = np.abs(sides[0]), np.abs(sides[-1])
    elif sides:
        lower = upper = sides[0]
    elif scale == 1:
        lower, upper = cells.lower, cells.upper
    else:
        lower, upper = cells.lower * scale, cells.upper * scale
    return Measurements(value, lower, upper, cells.limit, "s" if is_duration else cells.unit)


def _looks_logged(values: np.ndarray) -> bool:
    """Whether a positive quantity has too many small negative values for them to be flags."""
    negative = values[values < 0]
    return (
        len(negative) > 0.02 * len(values)
        and len(np.unique(negative)) > 1
        and np.nanmax(np.abs(values)) < 5
    )


def _fitted(
    table: Catalogue, label: str, cells: Measurements, derived: Noise | None, log: bool, keep: bool
) -> Column:
    """The last step: logarithms are taken. What cannot be used, or is not to be kept, is a gap."""
    burst, is_logarithm = is_burst(table, label), _base(table, label) is not None
    note = f"{label} holds logarithms already" if log and is_logarithm else ""
    log = log and not is_logarithm
    limits = cells.sides
    values = np.where(limits, cells.value, cells.exact) if keep else cells.exact
    noise = Noise(log, values, cells.lower, cells.upper)
    if log:
        noise = derived or noise
        if keep and noise.divisor is not None:
            values = noise.measured / np.where(noise.divisor > 0, noise.divisor, np.nan)
        values = np.log10(np.where(values > 0, values, np.nan))
    gaps = np.isnan(values)
    faint = noise.is_informative & (limits == 0) if keep and noise.linear else False
    name, logged = meaning(label).quantity if burst else label, log or (is_logarithm and burst)
    noise = noise.without(gaps & ~np.asarray(faint))
    unit = "" if is_logarithm and not logged else cells.unit
    return Column(name, values, noise, limits * ~gaps, logged, unit, note)


def _blame(table: Catalogue, label: str, column: Column, faults: np.ndarray) -> None:
    if table.faults is not None and label == "hr":
        np.copyto(faults, table.faults, where=faults == "")
    table.blame(faults, label, table.numbers(label), np.isnan(column.values))


def _correlated(
    table: Catalogue, labels: list[str], errors: list[list[str]], options: Options
) -> tuple[list, np.ndarray | None]:
    """For each column, errors that stand in for its error columns, or None; and correlations."""
    if options.error_matrices is not None:
        if options.error_columns is not None:
            raise GrbmixError("give error_matrices or error_columns, not both")
        sizes, found = correlations.from_matrices(options.error_matrices, len(table), len(labels))
        return list(sizes.T), found
    given: list = [None] * len(labels)
    if not (pairs := correlations.pair_columns(table, labels)):
        return given, None
    sizes = np.empty((len(table), len(labels)))
    for i, label in enumerate(labels):
        if not errors[i] and (i, i) in pairs and correlations.is_covariance(pairs[i, i]):
            variances = table.numbers(pairs[i, i])
            given[i] = np.sign(variances) * np.sqrt(np.abs(variances))
        with np.errstate(divide="ignore", invalid="ignore"):
            unit = measured(table, label, [], np.ones(len(table))).lower
            sizes[:, i] = measured(table, label, errors[i], given[i]).lower / unit
    return given, correlations.from_columns(table, pairs, sizes)


def _beyond_noise(table: Catalogue, label: str, errors: list[str], keep: bool) -> np.ndarray:
    """A column, less those negative values that are to be kept and that noise can account for."""
    values = table.numbers(label)
    if not keep:
        return values
    cells = measured(table, label, errors)
    return np.where((values < 0) & (cells.value > -4 * cells.upper), 0, values)


def _to_log(
    table: Catalogue, labels: list[str], errors: list[list[str]], options: Options
) -> list[str]:
    if isinstance(options.log, tuple):
        named = [resolve(table, name) for name in options.log]
        if stray := [label for label in named if label not in labels]:
            raise GrbmixError(f"log names {stray[0]}, but the columns fitted are {listed(labels)}")
        return named
    logs = labels if options.log else []
    if options.log is None:
        logs = [label for label in labels if is_burst(table, label)]
        if logs and options.columns is None:
            logs += [x for x in labels if PEAK_ENERGY.fullmatch(meaning(x).quantity)]
        logs += [x for x in labels if x in table.usually_logged and x not in logs]
    plain = [x for x in logs if not _base(table, x) and x not in table.usually_logged]
    pairs, keep = zip(labels, errors, strict=True), bool(options.keeps_incomplete)
    judged = {x: _beyond_noise(table, x, own, keep) for x, own in pairs if x in plain}
    if suspect := [label for label in plain if _looks_logged(judged[label])]:
        sound = ",".join(label for label in plain if label not in suspect)
        advice = "--no-log (log=False in Python)"
        if sound:
            advice = f"--log-columns {shlex.quote(sound)} (log={sound.split(',')} in Python)"
        raise GrbmixError(
            f"column {suspect[0]} has {np.sum(table.numbers(suspect[0]) < 0)} small negative "
            f"values, so it seems to hold logarithms already: fit it as it is with {advice}. "
            "To leave those rows out instead, name it among the columns to log"
        )
    return logs


def read_columns(
    table: Catalogue, options: Options, faults: np.ndarray
) -> tuple[list[Column], np.ndarray | None, list[str]]:
    """The fitted columns, their errors' correlations, and notes.

    Why a row is unusable is written into `faults`.
    """
    labels, notes = choose(table, options)
    whole_number("the number of columns", len(labels), 1, MAX_COLUMNS)

    if options.error_columns is None:
        errors = [[x for x in error_columns(table, label) if x not in labels] for label in labels]
    elif len(options.error_columns) == len(labels):
        errors = [[resolve(table, name)] if name else [] for name in options.error_columns]
    else:
        raise GrbmixError(f"give one error column, or a blank, for each of {listed(labels)}")

    logs = _to_log(table, labels, errors, options)
    sizes, between = _correlated(table, labels, errors, options)
    columns, keep = [], bool(options.keeps_incomplete)
    for label, error_labels, own in zip(labels, errors, sizes, strict=True):
        is_derived = label == "hr" and error_labels == ["hr_error"] and own is None
        cells, noise = (
            measured(table, label, error_labels, own),
            table.noise if is_derived else None,
        )
        columns.append(_fitted(table, label, cells, noise, label in logs, keep))
    if keep:
        unknown = ~np.any([column.is_known for column in columns], axis=0)
        faults[unknown & (faults == "")] = "no fitted column has a usable value"
    else:
        for label, column in zip(labels, columns, strict=True):
            _blame(table, label, column, faults)
    if len({column.name for column in columns}) < len(columns):
        columns = [replace(c, name=label) for c, label in zip(columns, labels, strict=True)]
    if any(c.name == "t90" and not c.logged and _looks_logged(c.values) for c in columns):
        columns = [_as_logarithms(column) for column in columns]
    if options.log is None:
        vague = [x for x in labels if meaning(x).is_burst and x not in logs]
        notes += [f"{label} is not taken for a burst's T90, so not logged" for label in vague]
        if not table.has_header:
            notes.append("no header, so no logarithms are taken")
    return columns, between, [column.note for column in columns if column.note] + notes


def _as_logarithms(column: Column) -> Column:
    """Label a duration or a hardness that is fitted as it is, and can only be a logarithm."""
    if column.name in ("t90", "hr") and not column.logged and _looks_logged(column.values):
        return replace(column, logged=True, note=f"{column.name} holds logarithms already")
    return column
