"""BIC against the number of components."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from grbmix.figures.style import GREY, INK, PALE, axes, legend, look, plain_number, say_empty
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.verdict import is_proper
from grbmix.models.checks import GrbmixError
from grbmix.models.spec import Family, Model

if TYPE_CHECKING:
    from grbmix.inference.resampling.bootstrap import Bootstrap

_LOOKS = dict(zip(Family, (0, 4, 2, 8), strict=True))
_TICKS = [0, 2, 6, 10, *(step * 10**power for power in range(1, 9) for step in (3, 10))]
"""The first few are the steps of the scale of evidence."""


def _lines(grid: Comparison) -> dict[Model, Any]:
    """A line for each kind of model. A family's variants keep its colour, and change marker."""
    kinds = dict.fromkeys(replace(fit.model, components=1) for fit in grid.fits.values())
    lines = {}
    for family, first in _LOOKS.items():
        for number, kind in enumerate(kind for kind in kinds if kind.family is family):
            lines[kind] = look(first + number)._replace(color=look(first).color)
    return lines


def _band(bands: "Bootstrap", names: list[str], zero: float) -> np.ndarray:
    """(2, models). A resample's BIC means nothing beside the data's, but its ΔBIC does."""
    values = bands.delta_bic if bands.thetas else bands.bic - zero
    return values.reindex(columns=names).quantile([0.05, 0.95]).to_numpy()


def _mark_uncertainty(ax: Axes, grid: Comparison) -> list[Line2D]:
    """Draw the error bars and the contenders' rings, and return their keys."""
    for fit in filter(is_proper, grid.ranked[1:]):
        lead, colour = grid.leads[fit.name], look(_LOOKS[fit.model.family]).color
        bar = {"fmt": "none", "ecolor": colour, "elinewidth": 0.8, "capsize": 2, "alpha": 0.6}
        ax.errorbar(fit.model.components, lead.delta, lead.error, **bar)  # type: ignore[arg-type]
    places = [(grid[name].model.components, grid.leads[name].delta) for name in grid.contenders]
    rings = ax.plot(*np.transpose(places), "o", ms=12, mfc="none", mec=INK, mew=0.8)
    rings[0].set_label("contender")
    ax.annotate(grid.best.name, places[0], (9, 0), textcoords="offset points", va="center")
    return [*rings, Line2D([], [], c=GREY, marker="|", ms=10, ls="", label="sampling error")]


def plot_bic(grid: Comparison, bands: "Bootstrap | None" = None, *, ax: Axes | None = None) -> Axes:
    """Each family's BIC above the best, on an axis that is linear up to 10 and then logarithmic.

    Bars show each ΔBIC's sampling error, and rings mark the contenders. A hollow marker is a model
    that did not converge or has no proper fit.

    `bands`, from `bootstrap` or `repeated_starts` of the same rows, adds 5 to 95% ranges.
    """
    if bands is not None and bands.observed.sample.fingerprint != grid.sample.fingerprint:
        raise GrbmixError("the bands were made from different rows than the comparison")
    ax = axes(ax)
    if not grid.fits:
        return say_empty(ax, "No model could be fitted")
    zero = min(fit.bic for fit in grid.ranked or grid.fits.values())
    ax.set_yscale("symlog", linthresh=10, linscale=0.9)
    handles: list[Any] = []
    for kind, style in _lines(grid).items():
        fits = [fit for fit in grid.fits.values() if replace(fit.model, components=1) == kind]
        fits.sort(key=lambda fit: fit.model.components)
        counts = np.array([fit.model.components for fit in fits])
        deltas = np.array([f.bic - zero for f in fits])
        ranked = [f.converged and (is_proper(f) or f is grid.best) for f in fits]
        line: dict[str, Any] = {**style._asdict(), "ms": 5, "linewidth": 1.4}
        handles += ax.plot(counts, np.where(ranked, deltas, np.nan), label=str(kind)[1:], **line)
        ax.plot(counts, np.where(ranked, np.nan, deltas), **line)[0].set(ls="", mfc="none")
        if bands is not None:
            ends = _band(bands, [fit.name for fit in fits], zero)
            ax.fill_between(counts, *ends, color=style.color, alpha=0.15, linewidth=0)
            ax.vlines(counts, *ends, color=style.color, alpha=0.3, linewidth=1)
    if grid.ranked:
        handles += _mark_uncertainty(ax, grid)
    hollow = {
        "not converged": len(grid.ranked) < len(grid.fits),
        "no proper fit": not all(map(is_proper, grid.ranked[1:])),
    }
    if label := " or ".join(cause for cause, occurs in hollow.items() if occurs):
        handles.append(Line2D([], [], c=GREY, marker="o", mfc="none", ls="", label=label))
    if bands is not None:
        what = "resamples" if bands.thetas else "starts"
        handles.append(Patch(color=GREY, alpha=0.25, linewidth=0, label=f"90% of {what}"))
    low, high = ax.get_ylim()
    ax.set(xlabel="Number of components", ylabel=f"ΔBIC = BIC − {zero:.2f}".replace("− -", "+ "))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_locator(FixedLocator([-tick for tick in _TICKS[2:]] + _TICKS))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(plain_number)
    ax.set_ylim(min(low, -1.5), max(high, 12))
    for step in _TICKS[1:4]:
        ax.axhline(step, color=PALE, linewidth=0.8, zorder=0)
    title = grid.sample.provenance.instrument
    legend(ax, handles=handles, title=title, loc="best", ncols=2 if len(handles) > 3 else 1)
    return ax
