"""The support for each number of classes under every choice."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from grbmix.figures.style import INK, PALE, axes, legend, literal, look

if TYPE_CHECKING:
    from grbmix.inference.auditing.findings import Audit

_FILLS = {"best": look(0).color, "allowed": "#a9d6f2", "ruled out": PALE}


def audit_size(found: "Audit") -> tuple[float, float]:
    """In inches, so that every cell has room for its text."""
    counts = found.support.index.get_level_values("classes").nunique()
    return 2.6 + 0.85 * max(counts, 4), 1.1 + 0.3 * len(found.table)


def plot_audit(found: "Audit", *, ax: Axes | None = None) -> Axes:
    """A row for each choice and a column for each number of classes. A cell names the best model,
    or says how far it trails, ± the sampling error. It is empty where there is no such fit."""
    ax, cells = axes(ax, audit_size(found)), found.support.reset_index()
    choices, counts = list(found.table.index), sorted(set(cells.classes))
    for cell in cells.to_dict("records"):
        x, y = counts.index(cell["classes"]), choices.index(cell["choice"])
        is_best = cell["model"] == found.table.best[cell["choice"]]
        fill = _FILLS["best" if is_best else "allowed" if cell["allowed"] else "ruled out"]
        ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white", lw=2))
        ax.text(
            x,
            y,
            literal(cell["model"]) if is_best else f"{cell['delta']:.0f} ± {cell['error']:.0f}",
            color="white" if is_best else INK,
            weight="bold" if cell["allowed"] else "normal",
            size="small",
            ha="center",
            va="center",
        )
    ax.set_xticks(range(len(counts)), map(str, counts))
    ax.set_yticks(range(len(choices)), map(literal, choices), size="small")
    ax.set(xlim=(-0.5, len(counts) - 0.5), ylim=(len(choices) - 0.5, -0.5), xlabel="Classes, K")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    keys = [Patch(facecolor=fill, label=label) for label, fill in _FILLS.items()]
    legend(ax, handles=keys, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), handlelength=1.2)
    return ax
