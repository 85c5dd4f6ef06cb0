"""Rows marked by their likeliest class."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from grbmix.api.burst_classifier import Classifier
from grbmix.figures.column import Column
from grbmix.figures.marks import draw_histogram, draw_rows
from grbmix.figures.panels import arrange, explain
from grbmix.figures.scene import Columns, Scene, size_for
from grbmix.figures.style import GREY, INK, axes, class_looks
from grbmix.inference.results.naming import NO_CLASS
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
    shown, names = scene.columns(columns), [*scene.parts, NO_CLASS]
    if data is None:
        chances, likeliest = result.memberships, result.likeliest
    else:
        table = Classifier.of_mixture(result, scene.classes, scene.sample).classify(
            scene.sample, errors=False
        )
        chances, likeliest = table[scene.parts], table["class"]
    members = {name: np.asarray(likeliest == name) for name in names}
    looks = dict(zip(names, class_looks(names), strict=True))
    if not members[NO_CLASS].any():
        del looks[NO_CLASS]
    sure = ((chances.to_numpy().max(axis=1) >= SURE) | members[NO_CLASS])[scene.rows]
    size = float(np.clip(140 / np.sqrt(len(sure)), 2, 5)) * (1 if len(shown) < 3 else 0.65)

    def pair(ax: Axes, x: Column, y: Column) -> None:
        for name, look in looks.items():
            style = {**look._asdict(), "ms": size * {GREY: 1.8, INK: 2.6}.get(look.color, 1)}
            own = members[name][scene.rows]
            draw_rows(ax, scene, x, y, scene.rows[own & sure], mew=0, alpha=0.8, **style)
            draw_rows(ax, scene, x, y, scene.rows[own & ~sure], mew=0.5, mfc="none", **style)

    def single(ax: Axes, column: Column, side: str) -> None:
        for name, look in looks.items():
            style = {"color": look.color, "linestyle": look.linestyle, "linewidth": 1.3}
            draw_histogram(ax, scene, column, side, members[name], **style)

    ax = axes(ax, size_for(len(shown)))
    arrange(ax, shown, pair, single, margins=True)
    handles = [
        Line2D(
            [],
            [],
            label=f"{name}, {scene.weights[members[name]].sum():,.0f}",
            ms=6 * (len(shown) > 1),
            **look._asdict(),
        )
        for name, look in looks.items()
    ]
    if len(shown) == 1:
        ax.set_ylabel("Count")
    else:
        hollow: dict[str, Any] = {"color": GREY, "marker": "o", "ms": 5, "mfc": "none", "ls": ""}
        handles.append(Line2D([], [], label=f"under {SURE:.0%} sure", **hollow))
    explain(ax, scene, shown, handles, filled=NO_CLASS in looks)  # Such rows lie in the corners.
    return ax
