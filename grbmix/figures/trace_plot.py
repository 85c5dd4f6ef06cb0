"""EM's climb."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from grbmix.figures.style import axes, legend, look
from grbmix.inference.results.fit import Fit
from grbmix.models.mixture import Mixture


def plot_trace(climb: Fit | Sequence[tuple[float, Mixture]], *, ax: Axes | None = None) -> Axes:
    """The log-likelihood after each step: of a fit's best start, or of `em_steps`.

    Climbs drawn on the same `ax` get different looks.
    """
    if isinstance(climb, Fit):
        name, logliks = climb.name, climb.trace
    else:
        name = climb[-1][1].name
        logliks = np.array([loglik for loglik, _ in climb])
    ax = axes(ax)
    ax.plot(
        logliks,
        **look(len(ax.lines))._asdict(),
        ms=3.5,
        markevery=1 + len(logliks) // 60,
        label=f"{name}, ending at {logliks[-1]:.2f}".replace("-", "−"),
    )
    ax.set(xlabel="Step", ylabel="Log-likelihood")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    legend(ax, loc="lower right")
    return ax
