"""A mixture over its data: half-maximum contours, and histograms with the fitted curves."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from grbmix.figures.column import Column
from grbmix.figures.contours import above_half
from grbmix.figures.marks import draw_histogram, draw_rows
from grbmix.figures.panels import arrange, explain
from grbmix.figures.scene import Columns, Scene, size_for
from grbmix.figures.style import GREY, INK, PALE, axes

_BAND: dict[str, Any] = {"alpha": 0.28, "zorder": 2.5}


def _middle_and_ends(scene: Scene, draws: np.ndarray) -> np.ndarray:
    tail = (1 - scene.probability) / 2
    return np.quantile(draws, [0.5, tail, 1 - tail], axis=0)


def _contours(scene: Scene, bold: float, ax: Axes, x: Column, y: Column) -> None:
    size = bold * float(np.clip(110 / np.sqrt(len(scene.rows) + 1), 1.5, 4))
    draw_rows(
        ax, scene, x, y, scene.rows, marker="o", ms=size, mew=0, color=GREY, alpha=0.4, zorder=1
    )
    planes = [mixture.marginal([x.index, y.index]) for mixture in scene.mixtures]
    for k, look in enumerate(scene.looks[: len(scene.classes)]):
        grid, heights = above_half([plane.component(k) for plane in planes])
        middle, low, high = _middle_and_ends(scene, heights)
        mesh = x.physical(grid[..., 0]), y.physical(grid[..., 1])
        if len(planes) > 1:  # From 0 to 1 between the two contours, and smooth across them.
            between = high / np.maximum(high - low, 1e-9)
            ax.contourf(*mesh, between, [0, 1], colors=[look.color], **_BAND)
        dashes = [look.linestyle]
        ax.contour(
            *mesh, middle, [0], colors=look.color, linestyles=dashes, linewidths=2 * bold, zorder=3
        )
        peak = [each.flat[middle.argmax()] for each in mesh]
        ax.plot(*peak, **look._asdict(), ms=7 * bold, mec="white", mew=0.5 * bold, zorder=4)


def _curves(scene: Scene, ax: Axes, column: Column, side: str) -> None:
    area, tallest = np.ones(1), np.inf
    if scene.observed:
        tallest = draw_histogram(ax, scene, column, side, fill=True, color=PALE) or np.inf
        measured = scene.weights[~np.isnan(scene.sample.values[:, column.index])].sum()
        area = measured / scene.detected * np.diff(column.edges(len(scene.sample)))[0]
    grid = np.linspace(column.low, column.high, 400)
    parts = np.reshape(area, (-1, 1, 1)) * scene.densities(column, grid)
    along = column.physical(grid)
    fill = ax.fill_between if side == "x" else ax.fill_betweenx
    styles = [(INK, "-"), *((look.color, look.linestyle) for look in scene.looks)]
    for draws, (colour, dashes) in zip([parts.sum(1), *parts.swapaxes(0, 1)], styles, strict=True):
        middle, low, high = _middle_and_ends(scene, draws)
        if len(draws) > 1:
            fill(along, low, high, color=colour, linewidth=0, **_BAND)
        curve = (along, middle) if side == "x" else (middle, along)
        ax.plot(*curve, color=colour, linestyle=dashes, linewidth=1.2, zorder=3)
    # A component far narrower than a bin would flatten the histogram.
    height = "y" if side == "x" else "x"
    ax.set(**{f"{height}lim": (0, min(1.6 * tallest, getattr(ax, f"get_{height}lim")()[1]))})


def plot_mixture(
    result: Any,
    data: Any = None,
    *,
    columns: Columns = None,
    margins: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Each component's half-maximum contour over the rows, and histograms with the fitted curves.

    `result` is a fit; a posterior, which adds bands; or a `Mixture`, with any `data` that `load`
    takes. One column gives a histogram, two a plane (with histograms in its `margins`) and more a
    corner plot. `columns` chooses them, by name or number. Extra panels are `ax.child_axes`.
    """
    scene = Scene.of(result, data)
    shown = scene.columns(columns)
    ax = axes(ax, size_for(len(shown)))
    contours = partial(_contours, scene, 1 if len(shown) < 3 else 0.6)
    arrange(ax, shown, contours, partial(_curves, scene), margins)
    handles: list[Any] = [
        Line2D([], [], label=f"{name}, {weight:.{int(weight < 0.02)}%}", ms=5, **look._asdict())
        for name, weight, look in zip(scene.parts, scene.shares, scene.looks, strict=True)
    ]
    for handle in handles[len(scene.classes) if len(shown) > 1 else 0 :]:
        handle.set_marker("none")
    if len(shown) == 1:
        ax.set_ylabel("Count" if scene.observed else "Density")
        handles.append(Line2D([], [], color=INK, label="sum"))
    if len(scene.mixtures) > 1:
        handles.append(Patch(color=GREY, lw=0, label=f"{scene.probability:.0%} band", **_BAND))
    notes = {
        "deconvolved population": scene.deconvolved,
        "population before selection": scene.sample.selection is not None,
        "contours at average covariates": scene.covariates is not None and len(shown) > 1,
    }
    explain(ax, scene, shown, handles, [note for note, applies in notes.items() if applies])
    return ax
