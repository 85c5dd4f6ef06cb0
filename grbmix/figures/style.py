"""What the figures share: colours with markers and dashes to match, sizes, legends and panels."""

from itertools import count
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from grbmix.inference.results.naming import BACKGROUND, NO_CLASS, OUTLIERS

CHART = (5.2, 3.7)
PLANE = (5.8, 4.8)
"""Sizes in inches."""

INK, GREY, PALE = "#222222", "#777777", "#dddddd"
# From the colour-blind safe palettes of Okabe and Ito, and of Tol.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#332288", "#999933", "#882255", "#000000"),
)
_MARKERS = "os^DvP<X>*"
_DASHES = ("-", "--", "-.", (0, (1, 1)), (0, (6, 1, 1, 1, 1, 1)))
_BURST_CLASSES = {"short": 0, "long": 1, "intermediate": 2}


class Look(NamedTuple):
    """How one series is told from the others. The fields are keywords of `Axes.plot`."""

    color: str
    marker: str
    linestyle: Any


_NOT_CLASSES = {
    OUTLIERS: Look(GREY, "X", _DASHES[3]),
    BACKGROUND: Look(GREY, "P", _DASHES[4]),
    NO_CLASS: Look(INK, "*", (0, (1, 3))),
}


def look(i: int) -> Look:
    """The i-th look. The first fifty all differ."""
    return Look(_COLOURS[i % 10], _MARKERS[(i + i // 10) % 10], _DASHES[i % 5])


def class_looks(classes: list[str]) -> list[Look]:
    """Short is blue, intermediate green, long vermilion and outliers grey, in every figure."""
    kinds = [name.removesuffix(" 1") for name in classes]  # Its namesakes take spare looks.
    numbers = count(len(_BURST_CLASSES) if _BURST_CLASSES.keys() & kinds else 0)
    return [
        _NOT_CLASSES.get(OUTLIERS if name.startswith(OUTLIERS) else name)
        or look(_BURST_CLASSES[name] if name in _BURST_CLASSES else next(numbers))
        for name in kinds
    ]


def literal(text: object) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def axes(ax: Axes | None, size: tuple[float, float] = CHART) -> Axes:
    """`ax`, or else the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1]


def panel(
    host: Axes, row: int, column: int, shape: tuple[int, int], gap: tuple[float, float]
) -> Axes:
    """One cell of a grid that takes the place of `host`. `gap` is in cells: down, then across."""
    host.set_axis_off()
    height, width = (1 / (cells + (cells - 1) * g) for cells, g in zip(shape, gap, strict=True))
    left = column * width * (1 + gap[1])
    top = 1 - row * height * (1 + gap[0])
    return host.inset_axes((left, top - height, width, height))


def legend(ax: Axes, **options: Any) -> None:
    """A quiet legend."""
    defaults = {"fontsize": "small", "title_fontsize": "small", "alignment": "left"}
    ax.legend(**defaults | {"edgecolor": "none", "framealpha": 0.75, "handlelength": 2.8} | options)


def say_empty(ax: Axes, reason: str) -> Axes:
    """In place of a figure that has nothing to show."""
    ax.text(0.5, 0.5, reason, ha="center", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax


def plain_number(value: float, _: object = None) -> str:
    """A tick's label: 0.01 and 1000, but a power of ten beyond those."""
    if value and not 0.999e-3 <= abs(value) < 1e5:
        digits, power = f"{value:.11e}".split("e")
        factor = "" if float(digits) == 1 else rf"{float(digits):.12g}{{\times}}"
        return f"${factor}10^{{{int(power)}}}$"
    return f"{value:.12g}".replace("-", "−")
