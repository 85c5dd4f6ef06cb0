"""Rows marked by their likeliest class."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from grbmix.figures.column import Column
from grbmix.figures.mixture_plot import draw_histogram, draw_points
from grbmix.figures.panels import arrange, explain
from grbmix.figures.scene import Columns, Scene, size_for
from grbmix.figures.style import GREY, axes
from grbmix.models.checks import GrbmixError

SURE = 0.9


def plot_memberships(
    result: Any, data: Any = None, *, columns: Columns = None, ax: Axes | None = None
) -> Axes:
    """Each row in the colour and marker of its likeliest class: hollow if that is under 90% sure.

    The arguments are those of `plot_mixture`. One column gives each class's histogram.
    """
    scene = Scene.of(result, data)
    if not scene.observed:
        raise GrbmixError("a bare mixture has no rows to classify: give data too")
    values, shown = scene.sample.values, scene.columns(columns)
    chances = np.asarray(result.memberships if data is None else result.membership(values))
    likeliest = chances.argmax(axis=1)
    sure = chances[scene.rows].max(axis=1) >= SURE
    size = float(np.clip(140 / np.sqrt(len(sure)), 2, 5)) * (1 if len(shown) < 3 else 0.65)

    def pair(ax: Axes, x: Column, y: Column) -> None:
        for k, look in enumerate(scene.looks):
            style = {**look._asdict(), "ms": size * (1.8 if look.color == GREY else 1)}
            members = likeliest[scene.rows] == k
            draw_points(ax, x, y, values[scene.rows[members & sure]], mew=0, alpha=0.8, **style)
            draw_points(ax, x, y, values[scene.rows[members & ~sure]], mew=0.5, mfc="none", **style)

    def single(ax: Axes, column: Column, side: str) -> None:
        edges = column.edges(len(values))
        for k, look in enumerate(scene.looks):
            style = {"color": look.color, "linestyle": look.linestyle, "linewidth": 1.3}
            members = values[likeliest == k, column.index]
            draw_histogram(ax, column, side, members, edges, **style)

    ax = axes(ax, size_for(len(shown)))
    arrange(ax, shown, pair, single, margins=True)
    counts = np.bincount(likeliest, minlength=len(scene.classes))
    handles = [
        Line2D([], [], label=f"{name}, {count:,}", ms=5 * (len(shown) > 1), **look._asdict())
        for name, count, look in zip(scene.classes, counts, scene.looks, strict=True)
    ]
    if len(shown) == 1:
        ax.set_ylabel("Count")
    else:
        hollow: dict[str, Any] = {"color": GREY, "marker": "o", "ms": 5, "mfc": "none", "ls": ""}
        handles.append(Line2D([], [], label=f"under {SURE:.0%} sure", **hollow))
    explain(ax, scene, shown, handles)
    return ax
