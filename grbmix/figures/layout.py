"""One column on its own, two as a plane with margins, and more as a corner plot."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from grbmix.figures.column import DIVIDE, Column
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


def explain(ax: Axes, columns: list[Column], handles: list[Any], title: str) -> None:
    """Put the legend where `arrange` leaves room, or where bursts are rare."""
    if any(column.is_duration for column in columns):
        handles = [*handles, Line2D([], [], label="$T_{90}$ = 2 s", **DIVIDE)]
    place: dict[str, Any]
    if len(columns) > 2:
        place = {"loc": "upper right", "ncols": 1 + len(handles) // 9}
    elif columns[0].is_duration and len(handles) < 8:
        place = {"loc": "upper left" if len(columns) == 1 else "lower left"}
    else:
        place = {"loc": "upper left", "bbox_to_anchor": (1.19 if ax.child_axes else 1, 1)}
    legend(ax, handles=handles, title=title, **place)
