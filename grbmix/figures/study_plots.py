"""What many refits show: mock studies, the bootstrap and the likelihood-ratio test."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from grbmix.figures.style import INK, PALE, axes, legend, look, say_empty
from grbmix.models.checks import GrbmixError

if TYPE_CHECKING:
    from grbmix.inference.resampling.lr_test import LikelihoodRatioTest
    from grbmix.inference.resampling.mocks import MockStudy
    from grbmix.inference.resampling.replicates import Replicates

_MOST_SERIES = 6
_MOST_BARS = 12


def _histograms(ax: Axes, series: dict[str, np.ndarray], mark: float, meaning: str) -> None:
    """Distributions on the same bins, with a line at `mark`. Failed replicates are left out."""
    series = {label: values[np.isfinite(values)] for label, values in series.items()}
    bins = int(np.clip(2 * np.sqrt(max(map(len, series.values()))), 12, 70))
    edges = np.histogram_bin_edges(np.concatenate(list(series.values())), bins)
    for i, (label, values) in enumerate(series.items()):
        counts, (colour, _, dashes) = np.histogram(values, edges)[0], look(i)
        ax.stairs(counts, edges, fill=True, color=colour, alpha=0.2)
        ax.stairs(counts, edges, color=colour, linestyle=dashes, linewidth=1.4, label=label)
    ax.axvline(mark, color=INK, linewidth=1.2, label=meaning)
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.set_ylim(0, max(1, ax.get_ylim()[1]) * (1.25 + 0.1 * len(series)))


def plot_mocks(study: "MockStudy", size: int | None = None, *, ax: Axes | None = None) -> Axes:
    """How far each rival's BIC lies above the true model's, in mocks of `size` (or the largest).

    If the truth was not a candidate, the commonest winner takes its place.
    """
    size = max(study.by_size) if size is None else size
    if size not in study.by_size:
        raise GrbmixError(f"the study has sizes {', '.join(map(str, study.by_size))}, not {size}")
    ax, mocks, truth = axes(ax), study[size], study.truth.name
    base = truth if truth in mocks.bic else mocks.table.index[0]
    rivals = mocks.table.index.drop(base)[:_MOST_SERIES]
    if rivals.empty:
        return say_empty(ax, f"{base} had no rival")
    gaps = {
        f"{name}, which wins {mocks.shares[name]:.1%}": np.array(mocks.bic[name] - mocks.bic[base])
        for name in rivals
    }
    _histograms(ax, gaps, 0, f"tie with {base}")
    rival = rivals[0] if len(rivals) == 1 else "rival"
    ax.set(xlabel=f"BIC({rival}) − BIC({base})", ylabel="Mocks")
    legend(ax, title=f"{len(mocks.bic):,} mocks of {size:,} rows from {truth}", loc="upper right")
    return ax


def plot_detection(study: "MockStudy", *, ax: Axes | None = None) -> Axes:
    """How often each model wins against the size of the mocks, with Monte Carlo errors."""
    ax, curve = axes(ax), 100 * study.curve.sort_index()
    for i, name in enumerate(curve.max().nlargest(_MOST_SERIES).index.sort_values()):
        errors = np.array([100 * study[size].share_errors[name] for size in curve.index])
        bars = np.minimum(errors, [curve[name], 100 - curve[name]])
        label = name + " (true)" * (name == study.truth.name)
        ax.errorbar(curve.index, curve[name], bars, label=label, ms=5, **look(i)._asdict())
    ax.axhline(90, color=PALE, linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel="Rows in a mock", ylabel="Wins by BIC (%)", ylim=(-4, 104))
    ticks = curve.index[:: 1 + len(curve) // 8]
    ax.set_xticks(ticks, [f"{size:,}" for size in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    legend(ax, title=f"Mocks from {study.truth.name}", loc="best")
    return ax


def plot_bootstrap(replicates: "Replicates", *, ax: Axes | None = None) -> Axes:
    """How often each of the leading models wins, with Monte Carlo errors."""
    winners = int((replicates.shares > 0).sum())
    ax = axes(ax)
    table = replicates.table.head(min(winners + 3, _MOST_BARS))
    shares = 100 * table.share.to_numpy()
    errors = 100 * table.share_error.to_numpy()
    bars = np.minimum(errors, [shares, 100 - shares])
    drawn = ax.barh(table.index, shares, 0.7, xerr=bars, color=look(5).color, ecolor=INK)
    ax.bar_label(drawn, fmt="{:.1f}", padding=3, size="small")
    ax.set(xlabel=f"Wins by BIC in {len(replicates.bic):,} replicates (%)", xlim=(0, 112))
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_lr_test(test: "LikelihoodRatioTest", *, ax: Axes | None = None) -> Axes:
    """The observed statistic against its distribution under each model that served as the null."""
    ax, p_values = axes(ax), test.table.p_value
    simulated = {
        f"if {name} is true (p = {p_values[name]:.3g})": values
        for name, values in test.simulated.items()
    }
    _histograms(ax, simulated, test.statistic, f"observed, {test.statistic:.2f}".replace("-", "−"))
    ax.set(xlabel=f"2 ln[L({test.alternative}) / L({test.null})]", ylabel="Simulated samples")
    legend(ax, loc="best")
    return ax
