"""How far one fit leads another in BIC, and how much of that the luck of the sample could make.

With d_i the difference of row i's log densities, ΔBIC = 2 Σ d_i + Δp ln n, whose variance over
samples of n rows is about 4 n var(d) (Vuong 1989). That fails as the two densities merge, which
nested models do. 2 Σ d_i is then a real gain λ plus a chance one, of mean g and variance v, from
the parameters that the models do not share. Its variance is 4λ + v, while 4 n var(d) has the mean
4λ + 4g and is 0 where the fits coincide. So for nested models 4g − v is taken off, and no variance
is put below v.

The gain from a shape or from ν is often 0 by chance where λ is enough to win: 4% of samples from
BATSE's 3T give ν over 100. So between nested families λ is taken as no less than would tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grbmix.inference.maximum.climb import SAME_MAXIMUM
from grbmix.inference.results.fit import Fit

SIGMAS = 2
"""A lead of more than this many standard errors is clear."""
_CHANCE = np.array([[1, 3], [2, 4]])
"""g (first row) and v for one spare parameter. Those of a shape, a scale or ν are χ²'s. A spare
component's are larger, as it goes wherever the noise suits it; they are rounded from fits of one
normal component too many in two columns."""
_NEGLIGIBLE = 2
"""A row that moves ΔBIC by less carries nothing: the verbal scale begins here."""
_MOST_CARRIERS = 3


@dataclass(frozen=True)
class Lead:
    """The rival's BIC less the leader's."""

    delta: float
    error: float
    carriers: dict[str, float]
    """The few rows that each supply most of the lead, and how much, strongest first."""

    @property
    def is_clear(self) -> bool:
        return self.delta > max(SIGMAS * self.error, 2 * SAME_MAXIMUM)

    def __str__(self) -> str:
        return f"{self.delta:.1f} ± {self.error:.1f}"


def row_terms(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log density, and the number of times that it counts."""
    weights = fit.sample.weights
    return fit.log_densities, np.ones(len(fit.sample)) if weights is None else weights


def _variance(spread: float, first: Fit, second: Fit) -> float:
    """Of ΔBIC, from `spread` = 4 n var(d)."""
    one, other = first.model, second.model
    k, d = min(one.components, other.components), first.mixture.dimensions
    cut = sum(replace(model, components=k).parameters(d) for model in (one, other))
    shared = sum(
        min(ours.size, theirs.size) * min(ours.copies(k), theirs.copies(k))
        for ours, theirs in zip(one.blocks(d), other.blocks(d), strict=True)
    )
    of_family = cut - 2 * shared
    of_components = first.n_parameters + second.n_parameters - cut
    g, v = _CHANCE @ [of_family, of_components]
    nested = one.contains(other) or other.contains(one)
    tie = of_family * np.log(first.sample.total) - g if nested and not of_components else 0
    return float(max(spread - (4 * g - v) if nested else spread, v + 4 * max(tie, 0)))


def leads_over(leader: Fit, rivals: Sequence[Fit]) -> list[Lead]:
    """The lead over each rival, at the cost of one pass over the rows for each."""
    ours, weights = row_terms(leader)
    leads = []
    for rival in rivals:
        pulls = 2 * (ours - (ours if rival is leader else row_terms(rival)[0]))
        spread = float(weights @ (pulls - np.average(pulls, weights=weights)) ** 2)
        error = _variance(spread, leader, rival) ** 0.5
        delta, pulls = rival.bic - leader.bic, weights * pulls
        rows = np.flatnonzero(pulls > max(delta / 2, _NEGLIGIBLE))
        rows = rows[np.argsort(-pulls[rows], kind="stable")[:_MOST_CARRIERS]]
        carriers = {str(leader.sample.names[row]): float(pulls[row]) for row in rows}
        leads.append(Lead(delta, error, carriers))
    return leads
