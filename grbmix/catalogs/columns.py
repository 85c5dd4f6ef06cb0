"""The fitted columns of a table: their units, their scale and their errors."""

import re
import shlex
from dataclasses import dataclass, replace

import numpy as np

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import PEAK_ENERGY, choose, error_columns, is_burst, listed, resolve
from grbmix.catalogs.meanings import DURATIONS, error_of, meaning
from grbmix.catalogs.options import Options
from grbmix.catalogs.uncertainty import log_errors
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
    """(n,) as fitted; NaN where the row is unusable."""
    errors: np.ndarray | None
    logged: bool
    note: str = ""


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


def measured(table: Table, label: str, error_labels: list[str]) -> Measurements:
    """A column with its errors, on the scale where it was measured. A duration is in seconds."""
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
    if len(sides) > 1:
        lower, upper = np.abs(sides[0]), np.abs(sides[-1])
    elif sides:
        lower = upper = sides[0]
    else:
        lower, upper = (x if scale == 1 else x * scale for x in (cells.lower, cells.upper))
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
    table: Catalogue, label: str, error_labels: list[str], log: bool, faults: np.ndarray
) -> Column:
    """The last step: limits are left out, the two errors become one, and logarithms are taken."""
    burst = is_burst(table, label)
    name = meaning(label).quantity if burst else label
    cells, is_logarithm = measured(table, label, error_labels), _base(table, label) is not None
    values = cells.exact
    errors = cells.lower if cells.lower is cells.upper else (cells.lower + cells.upper) / 2
    known = None if np.isnan(errors).all() else errors
    unusable = ~(values > 0) if log and not is_logarithm else np.isnan(values)
    if table.faults is not None and label == "hr":
        np.copyto(faults, table.faults, where=faults == "")
    table.blame(faults, label, table.numbers(label), unusable)

    if is_logarithm:
        return Column(
            name, values, known, burst, f"{label} holds logarithms already" if log else ""
        )
    values = np.where(unusable, np.nan, values)
    if not log:
        return Column(name, values, known, False)
    return Column(
        name, np.log10(values), None if known is None else log_errors(values, known), True
    )


def _to_log(table: Table, labels: list[str], options: Options) -> list[str]:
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
    plain = [label for label in logs if not _base(table, label)]
    if suspect := [label for label in plain if _looks_logged(table.numbers(label))]:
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
) -> tuple[list[Column], list[str]]:
    """The fitted columns, and notes on them. Why a row is unusable is written into `faults`."""
    given = {resolve(table, name): unit for name, unit in options.units}
    table = replace(table, units={**table.units, **given}) if given else table
    labels, notes = choose(table, options)
    whole_number("the number of columns", len(labels), 1, MAX_COLUMNS)

    if options.error_columns is None:
        errors = [[x for x in error_columns(table, label) if x not in labels] for label in labels]
    elif len(options.error_columns) == len(labels):
        errors = [[resolve(table, name)] if name else [] for name in options.error_columns]
    else:
        raise GrbmixError(f"give one error column, or a blank, for each of {listed(labels)}")

    logs = _to_log(table, labels, options)
    columns = [
        _fitted(table, label, error_labels, label in logs, faults)
        for label, error_labels in zip(labels, errors, strict=True)
    ]
    if len({column.name for column in columns}) < len(columns):
        columns = [replace(c, name=label) for c, label in zip(columns, labels, strict=True)]
    if any(c.name == "t90" and not c.logged and _looks_logged(c.values) for c in columns):
        columns = [_as_logarithms(column) for column in columns]
    if options.log is None:
        vague = [x for x in labels if meaning(x).is_burst and x not in logs]
        notes += [f"{label} is not taken for a burst's T90, so not logged" for label in vague]
        if not table.has_header:
            notes.append("no header, so no logarithms are taken")
    notes += [f"{label} given in {unit}" for label, unit in given.items()]
    return columns, [column.note for column in columns if column.note] + notes


def _as_logarithms(column: Column) -> Column:
    """Label a duration or a hardness that is fitted as it is, and can only be a logarithm."""
    if column.name in ("t90", "hr") and not column.logged and _looks_logged(column.values):
        return replace(column, logged=True, note=f"{column.name} holds logarithms already")
    return column
