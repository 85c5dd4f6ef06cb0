"""The probability of each number of components."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from grbmix.figures.style import INK, axes, legend, literal, look
from grbmix.models.spec import Family

if TYPE_CHECKING:
    from grbmix.inference.bayes.evidence import Evidence


def plot_evidence(found: "Evidence", *, ax: Axes | None = None) -> Axes:
    """P(K) as bars, divided by family, with Monte Carlo errors. Triangles show where it moves when
    the priors are narrower and wider."""
    ax, table, totals = axes(ax), found.table, found.components
    families = [found.targets[name].model.family for name in table.index]
    below = np.zeros(len(totals))
    for i, family in enumerate(Family):
        if family in families:
            own = table[[each is family for each in families]]
            shares = own.groupby("components").probability.sum().reindex(totals.index).fillna(0)
            hatch = ("", "//", "..", "xx")[i]
            style: Any = {
                "color": look(i).color,
                "edgecolor": "white",
                "linewidth": 0,
                "hatch": hatch,
            }
            ax.bar(totals.index, shares, 0.5, below, label=literal(family.name), **style)
            below = below + shares.to_numpy()
    ax.errorbar(totals.index, totals, found.component_errors, fmt="none", color=INK, capsize=3)
    for change, shift, marker in ("narrower", -0.34, "<"), ("wider", 0.34, ">"):
        moved = found.sensitivity[change]
        ax.plot(moved.index + shift, moved, marker, color=INK, ms=5, label=f"{change} priors")
    ax.set(xlabel="Components, K", ylabel="P(K)", xticks=totals.index, ylim=(0, None))
    legend(ax, handlelength=1.5)
    return ax
