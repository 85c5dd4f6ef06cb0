"""What starts and the collapse rule need to know: where the rows lie, and how they repeat."""

from typing import NamedTuple

import numpy as np

from grbmix.models.expansion import VARIANCE, Expansion
from grbmix.models.observations import Observations
from grbmix.models.parameters import Units


class Census(NamedTuple):
    """In standardised units."""

    values: np.ndarray
    """(n, d); NaN for a gap or a limit."""
    counts: np.ndarray
    """(n,) how much each row counts as evidence: its copies count once. Empty if all are 1."""
    least_counted: float
    """The least share of its weight that any row counts for. It is 0 under a selection, where a
    component's weight says nothing of its members."""
    most_tied: float
    """The most weight that one value of one column has."""
    variances: np.ndarray
    """(n, d) of the errors; empty if all rows are exact."""
    blur: np.ndarray
    """(d,) the median error: zero without errors, or where it is negligible."""
    grain: np.ndarray
    """(d,) the least variance that each column's rounding resolves; zero if it has none."""


def _rounding(column: np.ndarray, weights: np.ndarray | None) -> tuple[float, bool, float]:
    """A column's step, whether its values lie on a lattice, and its commonest value's share.

    It is rounded if it has at most half as many values as rows, and its step is then the median
    distance from a row's value to the next.
    """
    known = np.count_nonzero(~np.isnan(column))
    ordered = np.sort(column)[:known]
    changes = np.flatnonzero(gaps := ordered[1:] - ordered[:-1])
    if weights is None and len(changes) == known - 1:
        return 0.0, False, 1 / known
    if not len(changes):
        return 0.0, False, 1.0
    ends = (
        np.arange(1.0, known + 1) if weights is None else weights[column.argsort()[:known]].cumsum()
    )
    shares = np.diff(ends[np.append(changes, -1)], prepend=0)
    if len(changes) >= ends[-1] / 2:
        return 0.0, False, shares.max() / ends[-1]
    step = float(np.quantile(gaps[changes], 0.5, weights=shares[:-1], method="inverted_cdf"))
    return (
        step,
        bool(np.isclose(gaps[changes], step, rtol=0.01).mean() > 0.5),
        shares.max() / ends[-1],
    )


def _counts(values: np.ndarray, weights: np.ndarray | None, on_lattice: bool) -> np.ndarray:
    """On a lattice all rows have copies, so only those past the usual number are discounted."""
    first = np.sort(values[:, 0])
    if weights is None and (first[1:] != first[:-1]).all():
        return np.empty(0)
    keys = np.einsum("ij,j", values, np.cos(np.arange(values.shape[1])))
    which = np.unique(keys, return_inverse=True, equal_nan=False)[1]
    copies = np.bincount(which, weights)
    usual = max(1.0, float(np.median(copies))) if on_lattice else 1.0
    return np.minimum(1, usual / copies)[which] * (1.0 if weights is None else weights)


def take_census(observed: Observations, expansion: Expansion | None, units: Units) -> Census:
    values, d = units.scaled(observed.values), len(units.unit)
    if observed.limits is not None:
        values[observed.limits != 0] = np.nan
    variances, blur = np.empty((0, d)), np.zeros(d)
    if expansion is not None:
        variances = expansion.single[..., VARIANCE] / units.unit**2
    if observed.errors is not None:
        blur = np.sqrt(np.median(np.where(np.isnan(values), 0, variances), axis=0))
    some = slice(None, None, 1 + len(values) // 20_000)
    weights = None if observed.weights is None else observed.weights[some]
    steps, lattices, shares = np.array([_rounding(each, weights) for each in values[some].T]).T
    counts = _counts(values, observed.weights, lattices.all())
    least = (counts / (1 if observed.weights is None else observed.weights)).min(initial=1.0)
    return Census(
        np.ascontiguousarray(values),
        counts,
        0.0 if observed.selection else float(least),
        float(shares.max() * observed.total),
        np.ascontiguousarray(variances),
        np.where(blur > 1e-7, blur, 0.0),
        np.maximum((steps / 2) ** 2 - blur**2, 0.0),
    )
