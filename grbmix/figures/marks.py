"""Rows as they were measured: points, arrowheads for limits, and ticks for rows with a gap."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from grbmix.figures.column import Column
from grbmix.figures.scene import Scene
from grbmix.figures.style import GREY

ROWS_LABEL = "_rows"
"""Marks the lines that are rows, with the columns' numbers, for a report to find."""
_ARROWS = {"x": {1: 9, -1: 8}, "y": {1: 10, -1: 11}}
"""Matplotlib's carets that stand on their base, so that they begin at the limit."""
_TICKS = {"x": "|", "y": "_"}


def _on_edge(ax: Axes, side: str, places: np.ndarray, **style: Any) -> None:
    """Markers just inside the axis along which a column runs."""
    edge = np.full(len(places), 0.015 if style["marker"] in _TICKS.values() else 0.05)
    transform = getattr(ax, f"get_{side}axis_transform")()
    points = (places, edge) if side == "x" else (edge, places)
    ax.plot(*points, transform=transform, linestyle="none", scalex=False, scaley=False, **style)


def draw_rows(ax: Axes, scene: Scene, x: Column, y: Column, rows: np.ndarray, **style: Any) -> None:
    """A heavier row is larger. A vector file holds the points as an image if they are many."""
    across, up = (c.physical(scene.sample.values[rows, c.index]) for c in (x, y))
    sides = {"x": scene.sides(x)[rows], "y": scene.sides(y)[rows]}
    many = len(rows) > 3000 or ax.get_subplotspec() is None  # A corner plot's panels add up.
    style |= {"linestyle": "none", "rasterized": many, "label": f"{ROWS_LABEL} {x.index} {y.index}"}
    steps = np.rint(np.log2(scene.weights[rows] / scene.weights.mean())).clip(-2, 3)
    for step in np.unique(steps):
        chosen = (steps == step) & (sides["x"] == 0) & (sides["y"] == 0)
        ax.plot(across[chosen], up[chosen], **style | {"ms": style["ms"] * 2 ** (step / 2)})
    plain = {"color": style["color"], "rasterized": many}
    for side, own, other in ("x", across, up), ("y", up, across):
        for sign, arrow in _ARROWS[side].items():
            if (chosen := sides[side] == sign).any():
                arrowhead: dict[str, Any] = style | {"marker": arrow, "ms": 5, "alpha": 1}
                ax.plot(across[chosen], up[chosen], **arrowhead)
                _on_edge(ax, side, own[chosen & np.isnan(other)], marker=arrow, ms=5, **plain)
        if (chosen := np.isnan(other) & (sides[side] == 0)).any():
            _on_edge(ax, side, own[chosen], marker=_TICKS[side], mew=0.5, alpha=0.6, **plain)


def tally(values: np.ndarray, sides: Any, weights: Any, edges: np.ndarray) -> np.ndarray:
    """A histogram of the values that are neither gaps nor limits."""
    weights = (np.isfinite(values) & (sides == 0)) * (1 if weights is None else weights)
    return np.histogram(values, len(edges) - 1, (edges[0], edges[-1]), weights=weights * 1.0)[0]


def draw_histogram(
    ax: Axes, scene: Scene, column: Column, side: str, rows: Any = slice(None), **style: Any
) -> float:
    """Limits are not counted, but marked along the axis. Returns the greatest count."""
    values, sides = scene.sample.values[rows, column.index], scene.sides(column)[rows]
    edges = column.edges(len(scene.sample))
    counts = tally(values, sides, scene.weights[rows], edges)
    orientation: Any = "vertical" if side == "x" else "horizontal"
    ax.stairs(counts, column.physical(edges), orientation=orientation, **style)
    for sign, arrow in _ARROWS[side].items():
        if len(limits := np.unique(values[sides == sign])):
            colour = GREY if style.get("fill") else style["color"]
            _on_edge(ax, side, column.physical(limits), marker=arrow, ms=5, color=colour)
    return float(counts.max())


def keys(scene: Scene, columns: list[Column]) -> list[Line2D]:
    """For a legend: the marks of limits and gaps, if there are any."""
    limits = np.any([scene.sides(column) for column in columns], axis=0).sum()
    gaps = np.isnan(scene.sample.values[:, [column.index for column in columns]]).any(axis=1).sum()
    marks: list[tuple[Any, ...]] = [
        (limits, "with a limit", _ARROWS["x"][1]),
        (gaps, "with a gap", _TICKS["x"] if len(columns) > 1 else "none"),
    ]
    return [
        Line2D([], [], color=GREY, marker=marker, linestyle="none", label=f"{count:,} {words}")
        for count, words, marker in marks
        if count
    ]
