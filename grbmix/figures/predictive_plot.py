"""The observed histograms against those of samples drawn from the model."""

from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from grbmix.figures.marks import tally
from grbmix.figures.scene import Columns, Scene
from grbmix.figures.style import CHART, INK, axes, legend, look, panel
from grbmix.inference.results.memberships import tails
from grbmix.models.checks import GrbmixError
from grbmix.models.observations import Observations

MOST_PANELS = 4
_SAMPLES = 200
_MOST_ROWS = 10_000


def predictive_size(columns: int) -> tuple[float, float]:
    return CHART[0], max(CHART[1], 0.5 + 2.1 * columns)


def _some_copies(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers, drawn without replacement from the copies that the weights stand for."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends, rng.choice(int(ends[-1]), size, replace=False), side="right")


def plot_predictive(
    result: Any, *, columns: Columns = None, seed: int = 0, ax: Axes | None = None
) -> Axes:
    """Each column's histogram, over the range of those simulated from a posterior or a fit.

    The simulated rows are measured as the real ones were: with their errors if the model used
    them, and with their gaps, limits, covariates and selection. Limits are not counted.
    """
    scene = Scene.of(result)
    if scene.problem is None:
        raise GrbmixError("a bare mixture has no rows to check: give a posterior or a fit")
    shown = scene.columns(columns, MOST_PANELS)
    rng, real = np.random.default_rng(seed), scene.problem.observed
    size = min(max(round(real.total), 1), _MOST_ROWS)
    edges = [column.edges(min(len(real), size)) for column in shown]

    def counts(rows: Observations) -> list[np.ndarray]:
        sides = np.zeros(rows.values.shape) if rows.limits is None else rows.limits
        pairs = zip((column.index for column in shown), edges, strict=True)
        return [tally(rows.values[:, j], sides[:, j], rows.weights, e) for j, e in pairs]

    some = real
    if real.total > _MOST_ROWS + 1:
        rows, copies = np.unique(_some_copies(scene.weights, size, rng), return_counts=True)
        some = replace(real.subset(rows), weights=copies)
    observed = counts(some)
    thetas = islice(cycle(scene.thetas), _SAMPLES)
    simulated = [counts(real.simulate(theta, rng, size)) for theta in thetas]
    low, high = np.quantile(simulated, tails(scene.probability), axis=0)
    host = axes(ax, predictive_size(len(shown)))
    label = "observed" + ("" if some is real else f", {size:,} at random")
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
