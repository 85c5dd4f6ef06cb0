"""Rows as nodes: the form in which both the kernel and the graph take them.

A node is a point with a normal error, and a weight. A row's likelihood is the weighted sum of the
mixture's density over its nodes, which pair every curve of each of its cells; see `expansion`.
"""

from typing import Any, NamedTuple

import numpy as np

from grbmix.models.checks import GrbmixError
from grbmix.models.expansion import LOG_WEIGHT, MEAN, VARIANCE, Expansion
from grbmix.models.observations import Observations

MAX_LIMITS = 2
"""In one row."""
MAX_NODES_EACH, MAX_NODES_IN_ALL = 20_000, 60_000_000


class Nodes(NamedTuple):
    """A group of m nodes, in the data's units. A row's nodes are next to each other."""

    means: np.ndarray
    covariances: np.ndarray | None = None
    """(m, d(d + 1)/2) lower triangles; None where the nodes are exact."""
    log_weights: np.ndarray | None = None
    rows: np.ndarray | None = None
    """The row of each; negative for a term of no row. None if they are the rows, in order."""
    weights: np.ndarray | None = None
    """The weight of each one's row."""
    covariates: np.ndarray | None = None
    background: np.ndarray | None = None
    """The background's log density at each."""
    summed: bool = False
    """Whether a row may have several."""

    @property
    def noisy(self) -> bool:
        return self.covariances is not None

    @property
    def firsts(self) -> np.ndarray:
        """Where each row's nodes begin."""
        if self.rows is None:
            return np.arange(len(self.means))
        return np.flatnonzero(np.diff(self.rows, prepend=0.5))

    @property
    def total(self) -> float:
        """The weight of its rows."""
        if self.weights is None:
            return float(len(self.firsts) if self.summed else len(self.means))
        return float(self.weights[self.firsts].clip(0).sum())

    def part(self, some: slice) -> "Nodes":
        return Nodes._make(each[some] if isinstance(each, np.ndarray) else each for each in self)


class Box(NamedTuple):
    """Where the background lies. Its density is uniform."""

    ends: np.ndarray
    """(2, d)."""
    reaches_out: bool = False
    """Whether that density goes on to a row beyond the box, as it must to classify the row."""

    def log_density(self, means: np.ndarray, variances: Any, values: np.ndarray) -> np.ndarray:
        low, high = self.ends
        log_volume = np.log(high - low).sum()
        if self.reaches_out:
            low, high = np.fmin(low, values), np.fmax(high, values)
        inside = (low <= means) & (means <= high)
        if variances is not None:
            from scipy.special import ndtr

            sizes = np.sqrt(variances + 1e-300)
            beyond = np.maximum(low - means, means - high) / sizes
            inside = np.where(
                variances, ndtr(-beyond) - ndtr(-beyond - (high - low) / sizes), inside
            )
        return np.log(np.maximum(inside, 1e-300)).sum(axis=1) - log_volume


def _check_size(observed: Observations, counts: np.ndarray) -> None:
    if observed.limits is not None and (most := np.abs(observed.limits).sum(1)).max() > MAX_LIMITS:
        raise GrbmixError(
            f"row number {most.argmax() + 1} has {most.max()} limits, and the most in one row is "
            f"{MAX_LIMITS}: leave it out, or leave some of its limits blank"
        )
    if counts.max() > MAX_NODES_EACH:
        raise GrbmixError(
            f"row number {counts.argmax() + 1} has limits or large errors in so many columns that "
            f"it needs {counts.max():,.0f} nodes, over the limit of {MAX_NODES_EACH:,}: fit fewer "
            "columns, or give errors of their logarithms"
        )
    if counts.sum() > MAX_NODES_IN_ALL:
        raise GrbmixError(
            f"the limits and large errors need {counts.sum():,.0f} nodes, over the limit of "
            f"{MAX_NODES_IN_ALL:,}: fit fewer rows or columns"
        )


def _paired(expansion: Expansion, rows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """For rows of several nodes: each node's row, and its (d, 3) curves."""
    each = np.repeat(rows, counts)
    number = np.arange(len(each)) - np.repeat(np.cumsum(counts) - counts, counts)
    curves = expansion.single[each]
    for j in range(curves.shape[1]):
        several = expansion.counts[each, j] > 1
        number, own = np.divmod(number, expansion.counts[each, j])
        curves[several, j] = expansion.pool[(expansion.first[each, j] + own)[several]]
    return each, curves


def _group(
    observed: Observations, rows: np.ndarray | None, curves: np.ndarray | None, box: Box | None
) -> Nodes:
    """Nodes that are exact if they have no `curves`."""

    def of_rows(array: np.ndarray | None) -> Any:
        return array if array is None or rows is None else array[rows]

    means, variances, covariances, log_weights = of_rows(observed.values), None, None, None
    if curves is not None:
        means, variances = curves[..., MEAN], curves[..., VARIANCE]
        i, j = np.tril_indices(means.shape[1])
        covariances = variances[:, i] * (i == j)
        if observed.errors is not None and observed.errors.correlations is not None:
            plain = curves[..., LOG_WEIGHT] == 0  # Neither a gap nor a limit.
            sizes = np.sqrt(variances) * plain
            correlations = np.nan_to_num(of_rows(observed.errors.correlations)[:, i, j])
            covariances += sizes[:, i] * sizes[:, j] * correlations * (i != j)
        log_weights = None if rows is None else curves[..., LOG_WEIGHT].sum(axis=1)
    if observed.log_chances is not None:
        log_weights = of_rows(observed.log_chances) + (0 if log_weights is None else log_weights)
    level = None if box is None else box.log_density(means, variances, of_rows(observed.values))
    by_row = of_rows(observed.weights), of_rows(observed.covariates)
    return Nodes(means, covariances, log_weights, rows, *by_row, level)


def nodes_of(
    observed: Observations, expansion: Expansion | None, box: Box | None, rough: bool = False
) -> list[Nodes]:
    """Up to three groups: exact rows, rows of one node, and rows of several.

    If `rough`, one node stands in for each row's several.
    """
    in_order = None if observed.log_chances is None else np.arange(len(observed))
    if expansion is None:
        return [_group(observed, in_order, None, box)]
    counts = expansion.counts.prod(axis=1, dtype=float)
    _check_size(observed, counts)
    exact, summed = ~expansion.single[..., VARIANCE].any(axis=1), (counts > 1) & (not rough)
    if not (exact.any() or summed.any() or expansion.single[..., LOG_WEIGHT].any()):
        return [_group(observed, in_order, expansion.single, box)]
    groups = []
    if len(rows := np.flatnonzero(exact)):
        groups.append(_group(observed, rows, None, box))
    if len(rows := np.flatnonzero(~exact & ~summed)):
        groups.append(_group(observed, rows, expansion.single[rows], box))
    if len(rows := np.flatnonzero(summed)):
        each, curves = _paired(expansion, rows, counts[rows].astype(int))
        groups.append(_group(observed, each, curves, box)._replace(summed=True))
    return groups
