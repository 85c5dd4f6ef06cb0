"""`Column`: one fitted column as an axis, in physical units."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, NullLocator

from grbmix.figures.style import INK, literal, plain_number
from grbmix.inference.sample import Sample

_BURST_LABELS = {"t90": "$T_{90}$ (s)", "hr": "Hardness ratio"}
DIVIDE = {"color": INK, "linestyle": (0, (1, 2)), "linewidth": 1}
"""The line at T90 = 2 s."""


@dataclass(frozen=True)
class Column:
    """`low` and `high` are the ends of the axis, as fitted."""

    index: int
    label: str
    logged: bool
    is_duration: bool
    low: float
    high: float

    @classmethod
    def of(cls, sample: Sample, index: int) -> "Column":
        """The axis holds every row, but for any so remote that the rest would be a dot."""
        values, name = sample.values[:, index], sample.columns[index]
        first, last = np.quantile(values, [0.01, 0.99], method="nearest")
        reach = 1.5 * (last - first) or np.inf
        near = values[(values >= first - reach) & (values <= last + reach)]
        margin = 0.04 * np.ptp(near) or 1.0
        label = _BURST_LABELS.get(name) if sample.is_bursts and sample.logged[index] else None
        return cls(
            index,
            label or literal(name),
            bool(sample.logged[index]),
            sample.is_bursts and index == 0,
            near.min() - margin,
            near.max() + margin,
        )

    def physical(self, values: np.ndarray) -> np.ndarray:
        return 10.0 ** np.clip(values, -300, 300) if self.logged else values

    def edges(self, rows: int) -> np.ndarray:
        """Of a histogram of this many rows."""
        return np.linspace(self.low, self.high, int(np.clip(np.sqrt(rows), 10, 80)) + 1)

    def lay(self, ax: Axes, side: str = "x", small: bool = False, labelled: bool = True) -> None:
        """Make this the "x" or "y" axis of `ax`. A `small` panel gets fewer ticks."""
        axis, decades = getattr(ax, f"{side}axis"), self.high - self.low
        if self.logged:
            ax.set(**{f"{side}scale": "log"})
        ax.set(**{f"{side}lim": self.physical(np.array([self.low, self.high]))})
        if self.logged and decades > 1:
            steps = (1,) if decades > 2.2 else (1, 3) if small else (1, 2, 5)
            axis.set_major_locator(LogLocator(subs=steps, numticks=4 if small else 9))
        elif self.logged or small:
            axis.set_major_locator(MaxNLocator(3 if small else 5))
        if self.logged:
            axis.set_major_formatter(plain_number)
            axis.set_minor_formatter(NullFormatter())
        if small or not labelled:
            axis.set_minor_locator(NullLocator())
        if labelled:
            axis.set_label_text(self.label)
        else:
            axis.set_major_locator(NullLocator())
        if self.is_duration:
            (ax.axvline if side == "x" else ax.axhline)(2, **DIVIDE)
