"""Where a model has too many or too few rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from grbmix.figures.column import Column
from grbmix.figures.marks import draw_rows
from grbmix.figures.panels import arrange, explain
from grbmix.figures.scene import Columns, Scene, size_for
from grbmix.figures.style import INK, axes

if TYPE_CHECKING:
    from grbmix.inference.resampling.goodness import GoodnessOfFit

MOST_MAPPED = 4
_BANDS = {
    "over 3σ more": (3, np.inf, "#D55E00"),
    "2 to 3σ more": (2, 3, "#F3C9A5"),
    "2 to 3σ fewer": (-3, -2, "#B5D7EC"),
    "over 3σ fewer": (-np.inf, -3, "#0072B2"),
}


def map_size(columns: int) -> tuple[float, float]:
    width, height = size_for(min(columns, MOST_MAPPED))
    return width + 1.2 * (columns < 3), height  # The legend stands beside the axes.


def plot_goodness(
    test: "GoodnessOfFit", *, columns: Columns = None, ax: Axes | None = None
) -> Axes:
    """The rows, over a map of where there are more or fewer of them than the model expects.

    `test` comes from `goodness_of_fit`. A true model leaves a few pale patches too, so judge by the
    p-value, and use the map to see what is wrong.
    """
    scene = Scene.of(test.fit)
    shown = scene.columns(columns, MOST_MAPPED)

    def pair(ax: Axes, x: Column, y: Column) -> None:
        steps = 56 if len(shown) == 2 else 32
        grid = np.stack(np.meshgrid(*(np.linspace(c.low, c.high, steps) for c in (x, y))), axis=-1)
        z = test.excess(grid.reshape(-1, 2), [x.index, y.index]).reshape(steps, steps)
        mesh = x.physical(grid[..., 0]), y.physical(grid[..., 1])
        for low, high, colour in _BANDS.values():
            ax.contourf(*mesh, z, np.clip([low, high], -1e9, 1e9), colors=[colour], alpha=0.8)
        draw_rows(ax, scene, x, y, scene.rows, marker="o", ms=1.6, mew=0, color=INK, alpha=0.4)

    def single(ax: Axes, column: Column, _: str) -> None:
        grid = np.linspace(column.low, column.high, 200)
        z = test.excess(grid[:, None], [column.index])
        reach = max(4, 1.1 * np.abs(z).max())
        for low, high, colour in _BANDS.values():
            ax.axhspan(max(low, -reach), min(high, reach), color=colour, alpha=0.5, lw=0)
        ax.plot(column.physical(grid), z, color=INK)
        ax.set_ylim(-reach, reach)

    ax = axes(ax, map_size(len(shown)))
    arrange(ax, shown, pair, single, margins=False)
    handles: list[Any] = [Patch(color=band[2], label=label) for label, band in _BANDS.items()]
    if len(shown) == 1:
        ax.set_ylabel("Rows seen less expected (σ)")
    explain(
        ax,
        scene,
        shown,
        handles,
        [f"p = {test.p_value:.3g}", "Rows, against the model:"],
        filled=True,
    )
    return ax
