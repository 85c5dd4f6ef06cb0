"""How one model's classes divide among another's, as ribbons."""

import numpy as np
from matplotlib.axes import Axes

from grbmix.figures.style import axes, class_looks, literal
from grbmix.inference.results.flow import MembershipFlow


def plot_flow(flow: MembershipFlow, *, ax: Axes | None = None) -> Axes:
    """Ribbons as wide as the number of rows that go from each class to each other.

    `flow` comes from `compare_memberships`.
    """
    ax, counts = axes(ax), flow.counts.to_numpy()
    total, tops = counts.sum(), []
    gap = 0.06 * total
    for side, names in enumerate([flow.counts.index, flow.counts.columns]):
        sizes = counts.sum(axis=1 - side)
        top = np.cumsum(sizes + gap) - (sizes + gap) - gap * (len(sizes) - 1) / 2
        colours = [look.color for look in class_looks(list(names))]
        ax.bar(1.04 * side - 0.02, sizes, 0.04, top, color=colours)
        for name, size, middle in zip(names, sizes, top + sizes / 2, strict=True):
            align = "left" if side else "right"
            ax.text(1.12 * side - 0.06, middle, f"{name}, {size:,}", ha=align, va="center")
        tops.append(top)
    starts = tops[0][:, None] + counts.cumsum(axis=1) - counts
    ends = tops[1] + counts.cumsum(axis=0) - counts
    x, looks = np.linspace(0, 1, 50), class_looks(list(flow.counts.index))
    for i, j in np.argwhere(counts):
        edge = starts[i, j] + (ends[i, j] - starts[i, j]) * x**2 * (3 - 2 * x)
        ax.fill_between(x, edge, edge + counts[i, j], color=looks[i].color, alpha=0.35, lw=0.3)
        if counts[i, j] > 0.04 * total:
            middle = edge[-4] + counts[i, j] / 2
            ax.text(0.98, middle, f"{counts[i, j]:,}", ha="right", va="center", size="small")
    first = min(top[0] for top in tops)
    for side, name in enumerate(flow.names):
        ax.text(1.04 * side - 0.02, first - gap / 2, literal(name), ha="center", weight="bold")
    ax.set(xlim=(-0.6, 1.6), ylim=(total - first + gap / 2, first - 2 * gap))
    ax.set_axis_off()
    return ax
