"""More columns for a table: another table's, the rest frame's, and formulas."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import holding, name_column, resolve
from grbmix.catalogs.coincidence import coincidences
from grbmix.catalogs.expressions import formula
from grbmix.catalogs.lookup import partners
from grbmix.catalogs.meanings import error_of, meaning
from grbmix.catalogs.options import Options
from grbmix.catalogs.redshifts import REST_FRAME, read_redshifts, with_rest_frame
from grbmix.catalogs.row_names import given_names, other_names
from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import Measurements
from grbmix.tables.headings import key


def _by_name(table: Catalogue, other: Catalogue) -> np.ndarray:
    label = name_column(other)
    if label is None or name_column(table) is None:
        nameless = other if label is None else table
        raise GrbmixError(f"{nameless.source} needs a column of names, such as name, to be joined")
    names = given_names(other)
    if key(label) == "grb":  # Read as a number, 090510 has lost its zero.
        names = names.str.replace(r"^(\d{5})$", r"0\1", regex=True)
    rows = np.delete(np.arange(len(other)), other.repeats(names))
    names, own = names[rows], [given_names(table), *other_names(table)]
    theirs = [names, *(each[rows] for each in other_names(other))]
    if len(twice := names[names.duplicated()].unique()):
        needed = partners(own, [twice], "trig" in key(label))
        if (needed >= 0).any():
            raise GrbmixError(
                f"{other.source} gives {twice[needed.max()]} twice, with different values: keep one"
            )
    found = partners(own, theirs, "trig" in key(label))
    return np.where(found < 0, -1, rows[found])


def _rows_in(table: Catalogue, other: Catalogue) -> tuple[np.ndarray, str]:
    """For each row, its position in `other` or −1; and a line for the record."""
    if table.instrument and other.instrument not in ("", table.instrument):
        pairs, how = coincidences(table, other), "time and position"
        rows = np.full(len(table), -1)
        rows[pairs["first"]] = pairs["second"]
    else:
        rows, how = _by_name(table, other), "name"
    if (rows < 0).all():
        raise GrbmixError(f"no row of {other.source} matches one of {table.source} by {how}")
    source = other.source + (f" (sha256 {other.checksum[:12]})" if other.checksum else "")
    return (
        rows,
        f"{source}, {len(np.unique(rows[rows >= 0])):,} of its {len(other):,} rows by {how}",
    )


def _joined(table: Catalogue, other: Catalogue, rows: np.ndarray) -> Catalogue:
    """A quantity that both tables have gets the prefix "joined_", and so do its errors."""
    data, units, added = table.data, dict(table.units), {}
    ours = {meaning(label).quantity for label in table.labels}
    at = pa.array(rows, mask=rows < 0)
    for label in other.labels:
        if label == name_column(other):
            continue
        stem = error_of(label)
        follows = stem and any(meaning(x).quantity == stem.quantity for x in other.labels)
        name = label
        if (stem if stem and follows else meaning(label)).quantity in ours:
            name = f"joined_{label}"
        while name in data.column_names:
            name = f"joined_{name}"
        column = other.data[label]
        if other.holds_numbers(label) and other.decimal != table.decimal:
            column = pa.array(other.numbers(label), from_pandas=True)
        data, added[label] = data.append_column(name, column.take(at)), name
        units |= {name: other.units[label]} if label in other.units else {}
    return replace(
        table,
        data=data,
        units=units,
        added=(*table.added, *added.values()),
        categories=(*table.categories, *(added[x] for x in other.categories if x in added)),
        usually_logged=(*table.usually_logged, *(added[x] for x in other.usually_logged)),
    )


def _taken(cells: Measurements, rows: np.ndarray) -> Measurements:
    value, lower, upper = (
        np.where(rows < 0, np.nan, each[rows]) for each in (cells.value, cells.lower, cells.upper)
    )
    return Measurements(value, lower, upper, cells.limit[rows] * (rows >= 0))


def extended(table: Catalogue, options: Options) -> tuple[Catalogue, list[str]]:
    """The table with all that `options` add to it, and notes for the record."""
    notes: list[str] = []
    for other in options.join:
        rows, note = _rows_in(table, other)
        table, notes = _joined(table, other, rows), [*notes, f"joined to {note}"]
    if units := {resolve(table, name): unit for name, unit in options.units}:
        table = replace(table, units={**table.units, **units})
        notes += [f"{label} given in {unit}" for label, unit in units.items()]
    lacking = {x for x in REST_FRAME if not (table.find(x) or holding(table, x))}
    lacking -= set(dict(options.derived))
    if options.redshifts is not None:
        rows, note = _rows_in(table, options.redshifts)
        table = with_rest_frame(table, _taken(read_redshifts(options.redshifts), rows), REST_FRAME)
        notes.append(f"redshifts from {note}")
    elif options.mentioned & lacking:
        table = with_rest_frame(table, read_redshifts(table), lacking)
    for name, text in options.derived:
        if table.find(name):
            raise GrbmixError(f"{table.source} has a column {name} already: derive another name")
        table, notes = table.with_column(name, formula(table, text)), [*notes, f"{name} = {text}"]
    return table, notes
