"""Give a sample the selection through which it was seen: a function, or an efficiency table."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.selection import Chances, Selection, chances_of
from grbmix.tables.files import read_table
from grbmix.tables.table import Table, from_frame

_OTHER_NAMES = {"flux64": "p64", "flux256": "p256", "flux1024": "p1024", "peakflux": "p1024"}
"""BATSE's table calls its peak fluxes P64, P256 and P1024."""


@dataclass(frozen=True)
class Efficiency:
    """Interpolated in one column. Past an end where it is falling it goes on falling by the same
    factor, and past any other it stays as it is."""

    column: int
    places: np.ndarray
    chances: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        x, found = rows[:, self.column], np.interp(rows[:, self.column], self.places, self.chances)
        for end, inner in (0, 1), (-1, -2):
            if 0 < self.chances[end] < self.chances[inner]:
                steps = (x - self.places[end]) / (self.places[end] - self.places[inner])
                found *= (self.chances[end] / self.chances[inner]) ** steps.clip(0)
        return found


def _plain(name: str) -> str:
    key = re.sub(r"[\W_]", "", name.lower())
    return _OTHER_NAMES.get(key, key)


def _from_table(table: Table, sample: Sample) -> Efficiency:
    """The efficiency is in the one or two columns after that which names a fitted quantity."""
    headings = [_plain(label) for label in table.labels]
    matches = [j for j, name in enumerate(sample.columns) if _plain(name) in headings[:-1]]
    if len(matches) != 1:
        raise GrbmixError(
            f"an efficiency table must name just one fitted column ({', '.join(sample.columns)}), "
            f"followed by the efficiency, but it has {', '.join(table.labels)}: fit the quantity "
            "that decides detection as one of the columns, or give a function"
        )
    at = headings.index(_plain(sample.columns[matches[0]]))
    places, chances = (table.numbers(label) for label in table.labels[at : at + 2])
    known = np.isfinite(places + chances)
    order = np.argsort(places[known])
    places, chances = places[known][order], chances[known][order]
    is_logged = sample.logged[matches[0]]
    if len(places) < 2 or not np.diff(places).all() or (is_logged and places[0] <= 0):
        raise GrbmixError(
            f"{table.labels[at]} in the efficiency table needs two or more different values"
            + (", all above zero" if is_logged else "")
        )
    if chances.min() < 0 or chances.max() > 100:
        raise GrbmixError(f"{table.labels[at + 1]} is neither a fraction nor a percentage")
    chances = chances / (100 if chances.max() > 1 else 1)
    return Efficiency(matches[0], np.log10(places) if is_logged else places, chances)


def _as_function(selection: Any, sample: Sample) -> Chances:
    if callable(selection):
        return selection
    if isinstance(selection, str | os.PathLike):
        return _from_table(read_table(Path(selection).expanduser()), sample)
    if isinstance(selection, pd.DataFrame | dict):
        return _from_table(Table(from_frame(pd.DataFrame(selection)), "DataFrame"), sample)
    raise GrbmixError(
        f"selection is a function or an efficiency table, not a {type(selection).__name__}"
    )


def seen_through(sample: Sample, selection: Any) -> Sample:
    """The same rows, known to have been detected with these chances."""
    from grbmix.inference.problem import prepare

    units = prepare(replace(sample, selection=None, log_chances=None)).units
    found = Selection.of(function := _as_function(selection, sample), units)
    values = (
        sample.values if sample.limits is None else np.where(sample.limits, np.nan, sample.values)
    )
    if (unknown := np.isnan(values[:, found.columns])).any():
        row, column = np.argwhere(unknown)[0]
        name = sample.columns[found.columns[column]]
        raise GrbmixError(
            f"selection cannot be used with a gap or a limit in {name}, on which it depends: "
            f"leave out such rows, as {sample.names[row]}"
        )
    chances = chances_of(function, np.where(np.isnan(values), units.shift, values))
    if not chances.all():
        raise GrbmixError(
            f"the selection gives no chance of detection to {np.sum(chances == 0):,} rows that "
            f"were detected, such as {sample.names[chances.argmin()]}: cut them, or correct it"
        )
    on = " and ".join(sample.columns[j] for j in found.columns)
    cuts = (*sample.provenance.cuts, f"seen through a selection on {on}, which fits allow for")
    record = replace(sample.provenance, cuts=cuts)
    return replace(sample, selection=found, log_chances=np.log(chances), provenance=record)
