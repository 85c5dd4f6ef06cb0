"""The observed histograms against those of samples drawn from the model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from grbmix.figures.scene import Columns, Scene, some_rows
from grbmix.figures.style import CHART, INK, axes, legend, look, panel
from grbmix.inference.results.memberships import tails
from grbmix.models.checks import GrbmixError

MOST_PANELS = 4
_SAMPLES = 200
_MOST_ROWS = 10_000


def predictive_size(columns: int) -> tuple[float, float]:
    return CHART[0], max(CHART[1], 0.5 + 2.1 * columns)


def plot_predictive(
    result: Any, *, columns: Columns = None, seed: int = 0, ax: Axes | None = None
) -> Axes:
    """Each column's histogram, over the range of those simulated from a posterior or a fit.

    If the model used measurement errors, the simulated rows get them too.
    """
    scene = Scene.of(result)
    if not scene.observed:
        raise GrbmixError("a bare mixture has no rows to check: give a posterior or a fit")
    shown = scene.columns(columns, MOST_PANELS)
    rng = np.random.default_rng(seed)
    rows = some_rows(len(scene.sample), _MOST_ROWS)
    edges = [column.edges(len(rows)) for column in shown]

    def counts(values: np.ndarray) -> list[np.ndarray]:
        return [np.histogram(values[:, c.index], e)[0] for c, e in zip(shown, edges, strict=True)]

    def simulate(i: int) -> np.ndarray:
        values = scene.mixtures[i % len(scene.mixtures)].rvs(len(rows), rng)
        return rng.normal(values, result.errors[rows]) if scene.deconvolved else values

    observed = counts(scene.sample.values[rows])
    simulated = [counts(simulate(i)) for i in range(_SAMPLES)]
    low, high = np.quantile(simulated, tails(scene.probability), axis=0)
    host = axes(ax, predictive_size(len(shown)))
    label = "observed" + f", {len(rows):,} at random" * (len(rows) < len(scene.sample))
    for i, column in enumerate(shown):
        ax = host if len(shown) == 1 else panel(host, i, 0, (len(shown), 1), (0.32, 0))
        column.lay(ax)
        steps = column.physical(edges[i])
        band: dict[str, Any] = {"fill": True, "color": look(5).color, "alpha": 0.6, "lw": 0}
        ax.stairs(
            high[i], steps, baseline=low[i], label=f"{scene.probability:.0%} of simulations", **band
        )
        ax.stairs(observed[i], steps, color=INK, linewidth=1.1, label=label)
        room = 1.6 if i == 0 and not column.is_duration else 1.08  # For the legend.
        ax.set(ylabel="Count", ylim=(0, room * max(high[i].max(), observed[i].max())))
        if i == 0:
            legend(ax, title=scene.title, loc="best")
    return host
