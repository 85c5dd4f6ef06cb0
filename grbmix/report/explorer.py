"""What the page's script needs to list a catalogue's rows, and to find them in the figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from grbmix.figures.marks import ROWS_LABEL
from grbmix.figures.scene import MOST_POINTS, some_rows
from grbmix.inference.sample import Sample

_LEAST_CERTAIN = 500
_MOST_CELLS = 150_000
"""Beyond this, the errors and intervals are left to the files."""
_LONGEST_TEXT = 120


def _cells(column: pd.Series | pd.Index, is_probability: bool = False) -> list[Any]:
    if column.dtype.kind != "f":
        return [None if pd.isna(cell) else str(cell)[:_LONGEST_TEXT] for cell in column]
    spread = np.ptp(column[np.isfinite(column)]) if np.isfinite(column).any() else 0
    # Dates and the like differ only in their later digits.
    offset = np.log10(max(1, np.abs(column).max() / spread)) if spread else 0
    layout = ".3f" if is_probability else f".{5 + int(min(offset, 12))}g"
    return [float(format(cell, layout)) if np.isfinite(cell) else None for cell in column]


def listing(catalogue: pd.DataFrame, sample: Sample | None) -> dict[str, Any]:
    """The rows that figures draw and, if those are not all, the least certain of the rest."""
    measured = list(sample.columns) if sample else []
    chances = [c for c in catalogue if c.startswith("p_") and c not in measured]
    drawn = rows = np.sort(some_rows(len(catalogue), MOST_POINTS))
    if len(drawn) < len(catalogue) and chances:
        doubtful = catalogue[chances].to_numpy().max(axis=1).argsort()[:_LEAST_CERTAIN]
        rows = np.r_[drawn, np.setdiff1d(doubtful, drawn)]
    table = catalogue.iloc[rows]
    if table.size > _MOST_CELLS:
        extras = [c for c in table if c.endswith(("_error", "_low", "_high")) and c not in measured]
        table = table.drop(columns=extras)
    words = [c for c in table if table[c].dtype.kind != "f"]  # First, where a phone shows them.
    names = [*words, *(c for c in table if c not in words)]
    units = catalogue.attrs.get("units", {})
    return {
        "headings": ["name", *(f"{c} ({units[c]})" if units.get(c) else c for c in names)],
        "columns": [_cells(table.index), *(_cells(table[c], c in chances) for c in names)],
        "words": 1 + len(words),
        "measured": [1 + names.index(c) for c in measured],
        "drawn": len(drawn),
        "total": len(catalogue),
    }


def panels(ax: Axes) -> Iterator[dict[str, Any]]:
    """For each panel of a drawn figure that shows rows: its columns, and where its axes lie, as
    shares of the figure from the left and from the top."""
    labels = {str(line.get_label()) for line in ax.lines}
    for label in (each for each in labels if each.startswith(ROWS_LABEL)):
        across, up = map(int, label.split()[1:])
        left, bottom, right, top = map(float, ax.get_position().extents)
        yield {
            "x": [across, ax.get_xscale() == "log", *map(float, ax.get_xlim()), left, right],
            "y": [up, ax.get_yscale() == "log", *map(float, ax.get_ylim()), 1 - bottom, 1 - top],
        }
    for child in ax.child_axes:
        yield from panels(child)  # type: ignore[arg-type]
