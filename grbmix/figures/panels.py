"""One column on its own, two as a plane with margins, and more as a corner plot."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from grbmix.figures.column import DIVIDE, Column
from grbmix.figures.marks import keys
from grbmix.figures.scene import MOST_POINTS, Scene, some_rows
from grbmix.figures.style import legend, panel

type DrawPair = Callable[[Axes, Column, Column], None]
type DrawSingle = Callable[[Axes, Column, str], None]
"""Its last argument is the side, "x" or "y", along which the column runs."""

_MARGINS = {"x": (0, 1.015, 1, 0.22), "y": (1.012, 0, 0.18, 1)}


def _plane(ax: Axes, columns: list[Column], pair: DrawPair, single: DrawSingle | None) -> None:
    for column, side in zip(columns, "xy", strict=True):
        column.lay(ax, side)
        if single:
            margin = ax.inset_axes(_MARGINS[side])
            column.lay(margin, side, labelled=False)
            single(margin, column, side)
            margin.set_axis_off()
            getattr(margin, f"share{side}")(ax)
    pair(ax, *columns)


def _corner(host: Axes, columns: list[Column], pair: DrawPair, single: DrawSingle) -> None:
    count = len(columns)
    for row, down in enumerate(columns):
        for place, across in enumerate(columns[: row + 1]):
            ax = panel(host, row, place, (count, count), (0.07, 0.07))
            ax.tick_params(labelsize="small")
            across.lay(ax, "x", small=True, labelled=row == count - 1)
            if place == row:
                single(ax, across, "x")
                ax.set_yticks([])
                ax.spines[["left", "top", "right"]].set_visible(False)
            else:
                down.lay(ax, "y", small=True, labelled=place == 0)
                pair(ax, across, down)


def arrange(
    ax: Axes, columns: list[Column], pair: DrawPair, single: DrawSingle, margins: bool
) -> None:
    """Lay out the axes that `columns` need, and have each panel drawn."""
    if len(columns) == 1:
        columns[0].lay(ax)
        single(ax, columns[0], "x")
    elif len(columns) == 2:
        _plane(ax, columns, pair, single if margins else None)
    else:
        _corner(ax, columns, pair, single)


def _free_corner(scene: Scene, x: Column, y: Column, lines: int) -> str | None:
    """The corner of the plane where a legend hides fewest points, unless it hides many in each."""
    values = scene.sample.values[some_rows(len(scene.sample), MOST_POINTS)]
    across, up = ((values[:, c.index] - c.low) / (c.high - c.low) for c in (x, y))
    across, up = np.nan_to_num([across, up])  # A row with a gap is a tick on the edge.
    height, width = 0.03 + 0.055 * lines, 0.42
    rows = {"lower": height - up, "upper": up - (1 - height)}
    sides = {"left": width - across, "right": across - (1 - width)}
    depths = {f"{r} {s}": np.minimum(rows[r], sides[s]).clip(0) for r in rows for s in sides}
    corner = min(depths, key=lambda name: depths[name].sum())  # Points on its edge still show.
    return corner if (depths[corner] > 0).mean() < 0.005 and height < 0.6 else None


def explain(
    ax: Axes,
    scene: Scene,
    columns: list[Column],
    handles: list[Any],
    notes: Sequence[str] = (),
    filled: bool = False,
) -> None:
    """Put the legend inside the axes if they have room and are not `filled`, or else beside."""
    title = "\n".join([scene.heading(columns), *notes])
    handles = [*handles, *keys(scene, columns)]
    if any(column.is_duration for column in columns):
        handles = [*handles, Line2D([], [], label="$T_{90}$ = 2 s", **DIVIDE)]
    lines = len(handles) + len(title.splitlines())
    place: dict[str, Any] = {"loc": "upper right", "ncols": 1 + len(handles) // 9}
    if len(columns) == 2:
        place = {"loc": _free_corner(scene, columns[0], columns[1], lines)}
    elif len(columns) == 1:  # Long bursts outnumber short ones.
        place = {"loc": "upper left" if columns[0].is_duration and lines < 9 else None}
    if place["loc"] is None or (filled and len(columns) < 3):
        place = {"loc": "upper left", "bbox_to_anchor": (1.19 if ax.child_axes else 1, 1)}
    legend(ax, handles=handles, title=title, frameon=False, **place)
