"""Whether a posterior can be trusted."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_DIVERGENT = 0.005
MOST_MISSED = 0.05


@dataclass(frozen=True)
class Diagnostics:
    """The worst values over all relabelled parameters."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergent: float
    """The share of draws that followed a divergence."""
    several_modes: bool
    """Whether two chains settled in places that barely overlap."""
    missed: float = 0.0
    """The weight of the known modes that no chain visited."""

    @classmethod
    def of(cls, arrays: Iterable[np.ndarray], diverging: np.ndarray) -> "Diagnostics":
        """From (chains, draws, ...) arrays. Values that only rounding moves are left out."""
        values = np.concatenate([each.reshape(*diverging.shape, -1) for each in arrays], axis=2)
        moving = np.ptp(values, axis=(0, 1)) > 1e-12 * np.abs(values).max(axis=(0, 1))
        values = np.moveaxis(values[..., moving if moving.any() else slice(1)], 2, 0)
        low, high = np.quantile(values, [0.1, 0.9], axis=2)
        halves = values[..., : values.shape[2] // 2 * 2].reshape(len(values), 2, -1)
        return cls(
            r_hat=float(array_stats.rhat(values if values.shape[1] > 1 else halves).max()),
            ess_bulk=float(array_stats.ess(values, method="bulk").min()),
            ess_tail=float(array_stats.ess(values, method="tail", prob=(0.05, 0.95)).min()),
            divergent=float(diverging.mean()),
            several_modes=bool((low.max(axis=1) > high.min(axis=1)).any()),
        )

    @property
    def problems(self) -> list[str]:
        found = {
            "the chains are in different modes": self.several_modes,
            f"no chain visited modes with {self.missed:.0%} of the weight": self.missed
            > MOST_MISSED,
            f"R-hat is {self.r_hat:.3f}, over {MOST_R_HAT}": not self.r_hat <= MOST_R_HAT,
            f"bulk ESS is {self.ess_bulk:.0f}, under {LEAST_ESS}": not self.ess_bulk >= LEAST_ESS,
            f"{self.divergent:.1%} of draws diverged": self.divergent >= MOST_DIVERGENT,
        }
        return [problem for problem, present in found.items() if present]

    @property
    def trusted(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        figures = (
            f"R-hat {self.r_hat:.3f}, bulk ESS {self.ess_bulk:.0f}, tail ESS {self.ess_tail:.0f}, "
            f"{self.divergent:.1%} divergent."
        )
        if self.trusted:
            return figures
        return f"{figures} THIS POSTERIOR CANNOT BE TRUSTED: {'; '.join(self.problems)}."
