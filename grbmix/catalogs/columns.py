"""Which columns of a table are fitted, and on what scale."""

import re
from dataclasses import dataclass, replace

import numpy as np

from grbmix.catalogs.options import Options
from grbmix.catalogs.uncertainty import log_errors
from grbmix.models.checks import MAX_COLUMNS, GrbmixError, whole_number
from grbmix.tables.cells import trimmed
from grbmix.tables.headings import NAME_KEYS, Heading, error_of, key, meaning, says_error
from grbmix.tables.table import Table

_HOW_TO_CHOOSE = "choose with --columns (columns= in Python)"


@dataclass(frozen=True)
class Column:
    """One fitted quantity, for every row of the table."""

    name: str
    values: np.ndarray
    """(n,) as fitted; NaN where the row is unusable."""
    errors: np.ndarray | None
    logged: bool
    note: str = ""


def _listed(labels: list[str]) -> str:
    return ", ".join(labels[:12]) + (f" and {len(labels) - 12} more" if len(labels) > 12 else "")


def holding(table: Table, quantity: str) -> list[str]:
    """The columns that hold "t90" or "hr". Plain values are preferred to their logarithms."""
    found = [x for x in table.labels if meaning(x).quantity == quantity and not error_of(x)]
    return [label for label in found if not meaning(label).logarithm] or found


def _only(table: Table, labels: list[str], name: str) -> str:
    if not labels:
        raise GrbmixError(f"{table.source} has no column {name}; it has {_listed(table.labels)}")
    if len(labels) > 1:
        raise GrbmixError(f"{name} could be any of {_listed(labels)}: {_HOW_TO_CHOOSE}")
    return labels[0]


def _resolve(table: Table, name: str) -> str:
    """The column that a user means by `name`."""
    if name in table.labels:
        return name
    alike = [label for label in table.labels if key(label) == key(name)]
    if not alike and key(name) in ("t90", "hr", "hardness"):
        alike = holding(table, meaning(name).quantity)
    plain = [x for x in table.labels if meaning(x).quantity == key(name) and not error_of(x)]
    return _only(table, alike or plain, name)


def _names_rows(table: Table, label: str) -> bool:
    if key(label) in ("index", "source"):  # With fractions, it is a spectral index or a flux.
        return not (table.holds_numbers(label) and np.any(table.numbers(label) % 1 > 0))
    return key(label) in NAME_KEYS


def name_column(table: Table) -> str | None:
    """The column that names the rows: one called so, or a first column of text."""
    first = table.labels[0]
    label = next((x for x in map(table.find, NAME_KEYS) if x and _names_rows(table, x)), None)
    if label is None and not meaning(first).is_burst and not table.holds_numbers(first):
        label = first
    if label == "Unnamed: 0" and not trimmed(table.data[label][:1])[0].as_py():
        return None
    return label


def _error_columns(table: Table, label: str) -> list[str]:
    of = meaning(label)
    found = [
        (other, stem)
        for other in table.labels
        if (stem := error_of(other))
        and (stem.quantity, stem.logarithm) == (of.quantity, of.logarithm)
        and other != label
    ]
    # hr21_err and hr32_err are both errors of a hardness, but of different ones.
    digits = re.findall(r"\d+", label)
    return [other for other, _ in found if len(found) == 1 or re.findall(r"\d+", other) == digits]


def _choose(table: Table, options: Options) -> tuple[list[str], list[str]]:
    """The columns to fit, and those passed over only because they do not hold numbers."""
    if options.columns is not None:
        labels = [_resolve(table, name) for name in options.columns]
        if len(set(labels)) < len(labels):
            raise GrbmixError(f"a column is chosen twice in {_listed(labels)}")
        return labels, []
    durations, ratios = holding(table, "t90"), holding(table, "hr")
    if durations and ratios:
        return [_only(table, durations, "t90"), _only(table, ratios, "hr")], []

    quantities = {meaning(label).quantity for label in table.labels}
    passed_over = [
        name_column(table),
        *(_resolve(table, x) for x in options.error_columns or () if x),
    ]
    candidates = [
        label
        for label in table.labels
        if not (_names_rows(table, label) or says_error(label) or label in passed_over)
        and not ((stem := error_of(label)) and stem.quantity in quantities)
    ]
    labels = list(filter(table.holds_numbers, candidates))
    if not labels:
        raise GrbmixError(f"{table.source} has no column of numbers among {_listed(table.labels)}")
    if durations and len(labels) > 1 and not isinstance(options.log, tuple):
        raise GrbmixError(
            f"{table.source} has {durations[0]} but lacks a hardness ratio, hr: "
            f"add it, or {_HOW_TO_CHOOSE} among {_listed(labels)}"
        )
    return labels, [x for x in candidates if x not in labels and not x.startswith("Unnamed: ")]


def _looks_logged(values: np.ndarray) -> bool:
    """Whether a positive quantity has too many small negative values for them to be flags."""
    negative = values[values < 0]
    return (
        len(negative) > 0.02 * len(values)
        and len(np.unique(negative)) > 1
        and np.nanmax(np.abs(values)) < 5
    )


def _errors(table: Table, labels: list[str], of: Heading) -> np.ndarray | None:
    """One column of errors as it is, or the mean size of an upper and a lower one."""
    sides = []
    for label in labels:
        unit = (error_of(label) or of).seconds or of.seconds or 1.0
        sides.append(table.numbers(label) * (of.to_log10 if of.logarithm else unit))
    errors = np.abs(sides).mean(axis=0) if len(sides) > 1 else sides[0] if sides else None
    return None if errors is None or np.isnan(errors).all() else errors


def _read(
    table: Table, label: str, error_labels: list[str], log: bool, insist: bool, faults: np.ndarray
) -> Column:
    heading = meaning(label)
    name = heading.quantity if heading.is_burst else label
    raw = table.numbers(label)
    errors = _errors(table, error_labels, heading)
    takes_log = log and not heading.logarithm
    unusable = ~(raw > 0) if takes_log else np.isnan(raw)
    if table.faults is not None and label == "hr":
        np.copyto(faults, table.faults, where=faults == "")
    table.blame(faults, label, raw, unusable)

    if heading.logarithm:
        values = raw * heading.to_log10 + np.log10(heading.seconds or 1.0)
        note = f"{label} holds logarithms already" if log else ""
        return Column(name, values, errors, heading.is_burst, note)
    values = np.where(unusable, np.nan, raw * (heading.seconds or 1.0))
    if not log:
        return Column(name, values, errors, False)
    if not insist and _looks_logged(raw):
        raise GrbmixError(
            f"column {label} has {np.sum(raw < 0)} small negative values, so it seems to hold "
            f"logarithms already: fit it as it is with --no-log (log=False in Python), or name "
            "it in --log-columns to leave those rows out"
        )
    return Column(
        name, np.log10(values), errors if errors is None else log_errors(values, errors), True
    )


def read_columns(
    table: Table, options: Options, faults: np.ndarray
) -> tuple[list[Column], list[str]]:
    """The fitted columns, and notes on them. Why a row is unusable is written into `faults`."""
    labels, textual = _choose(table, options)
    whole_number("the number of columns", len(labels), 1, MAX_COLUMNS)

    if options.error_columns is None:
        errors = [[x for x in _error_columns(table, label) if x not in labels] for label in labels]
    elif len(options.error_columns) == len(labels):
        errors = [[_resolve(table, name)] if name else [] for name in options.error_columns]
    else:
        raise GrbmixError(f"give one error column, or a blank, for each of {_listed(labels)}")

    named = []
    if isinstance(options.log, tuple):
        logs = named = [_resolve(table, name) for name in options.log]
        if stray := [label for label in named if label not in labels]:
            raise GrbmixError(f"log names {stray[0]}, but the columns fitted are {_listed(labels)}")
    elif options.log is None:
        logs = [label for label in labels if meaning(label).is_burst]
    else:
        logs = labels if options.log else []

    columns = [
        _read(table, label, error_labels, label in logs, label in named, faults)
        for label, error_labels in zip(labels, errors, strict=True)
    ]
    if len({column.name for column in columns}) < len(columns):
        columns = [replace(c, name=label) for c, label in zip(columns, labels, strict=True)]
    if any(c.name == "t90" and not c.logged and _looks_logged(c.values) for c in columns):
        columns = [_as_logarithms(column) for column in columns]
    notes = [column.note for column in columns if column.note]
    return columns, notes + [f"not numbers, so not fitted: {_listed(textual)}"] * bool(textual)


def _as_logarithms(column: Column) -> Column:
    """Label a duration or a hardness that is fitted as it is, and can only be a logarithm."""
    if column.name in ("t90", "hr") and not column.logged and _looks_logged(column.values):
        return replace(column, logged=True, note=f"{column.name} holds logarithms already")
    return column
