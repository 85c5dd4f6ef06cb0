"""`Column`: one fitted column as an axis, in physical units."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullFormatter, NullLocator

from grbmix.figures.style import INK, literal, plain_number
from grbmix.inference.sample import Sample

_BURST_LABELS = {"t90": "$T_{90}$ (s)", "hr": "Hardness ratio"}
_QUANTITIES = {
    **{"fluence": "Fluence", "peak_flux": "Peak flux", "t50": "$T_{50}$", "t90": "$T_{90}$"},
    **{f"flux_{ms}": f"Peak flux in {ms} ms" for ms in (64, 256, 1024)},
    **{"epeak": r"$E_\mathrm{peak}$", "epeak_rest": r"Rest-frame $E_\mathrm{peak}$"},
    "t90_rest": "Rest-frame $T_{90}$",
}
_UNITS = {"erg/cm2": "erg cm$^{-2}$", "ph/(cm2 s)": "ph cm$^{-2}$ s$^{-1}$"}
DIVIDE: dict[str, Any] = {"color": INK, "linestyle": (0, (1, 2)), "linewidth": 1}
"""The line at T90 = 2 s."""


def _with_unit(sample: Sample, index: int) -> str:
    name, unit = sample.columns[index], sample.units[index] if sample.units else ""
    if not unit or name.endswith((")", "]")):
        return literal(name)
    return f"{_QUANTITIES.get(name.lower()) or literal(name)} ({_UNITS.get(unit) or literal(unit)})"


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
    def of(cls, sample: Sample, index: int, trim: float) -> "Column":
        """The axis leaves out a share `trim` of the rows at each end, and any that are so remote
        that the rest would be a dot."""
        values, name = sample.values[:, index], sample.columns[index]
        values = values[~np.isnan(values)]
        shares = [trim, 0.01, 0.99, 1 - trim]
        least, first, last, most = np.quantile(values, shares, method="nearest")
        reach = 2.5 * (last - first) or np.inf
        near = values[(values >= max(least, first - reach)) & (values <= min(most, last + reach))]
        margin = 0.04 * np.ptp(near) or 1.0
        is_burst = sample.is_bursts or bool(sample.provenance.instrument)
        label = _BURST_LABELS.get(name) if is_burst and sample.logged[index] else None
        bands = re.search(r"\(.*?\) keV", sample.provenance.hardness)
        if label and name == "hr" and bands:
            label += ("\n" if len(sample.columns) > 2 else ", ") + bands[0].replace("-", "–")
        return cls(
            index,
            label or _with_unit(sample, index),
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

    def _tick_label(self, value: float, _: object) -> str:
        """In full: a common factor or offset would be printed over the next panel."""
        is_zero = not self.logged and abs(value) < 1e-9 * (self.high - self.low)
        return plain_number(0 if is_zero else value)

    def lay(self, ax: Axes, side: str = "x", small: bool = False, labelled: bool = True) -> None:
        """Make this the "x" or "y" axis of `ax`. A `small` panel gets fewer ticks."""
        axis, span = getattr(ax, f"{side}axis"), self.high - self.low
        if self.logged:
            ax.set(**{f"{side}scale": "log"})
        ax.set(**{f"{side}lim": self.physical(np.array([self.low, self.high]))})
        if self.logged and span > 1:
            steps = (1,) if span > 2.2 else (1, 3) if small else (1, 2, 5)
            most = 4 if small else 9 if span < 7 else 6
            axis.set_major_locator(LogLocator(subs=steps, numticks=most))
        else:
            axis.set_major_locator(MaxNLocator(3 if small else 6, steps=[1, 2, 5, 10]))
        if small:  # A label at the very end would run into the next panel's.
            inner = self.physical(self.low + span * np.array([0.08, 0.92]))
            ticks = np.asarray(axis.get_major_locator().tick_values(*inner))
            axis.set_major_locator(FixedLocator(ticks[(ticks >= inner[0]) & (ticks <= inner[1])]))
        axis.set_major_formatter(self._tick_label)
        axis.set_minor_formatter(NullFormatter())
        if small or not labelled:
            axis.set_minor_locator(NullLocator())
        if labelled:
            axis.set_label_text(self.label)
        else:
            axis.set_major_locator(NullLocator())
        if self.is_duration:
            (ax.axvline if side == "x" else ax.axhline)(2, **DIVIDE)
