"""Which maximum counts. EM, MAP and every resampling study ask here.

**A component must earn its narrowness.** It can be laid through any d + 1 rows as tightly as one
likes, so what those gain is no evidence. It must have more rows, and they must add to ln L twice
what d + 1 rows get from its narrowing: ln(how much less room it takes than the other components).

    gain without its best d + 1 rows ≥ 2 (d + 1) × narrowing.

Copies of a row count once in the gain, and rows that share one value of a column do not count if
they supply most of it. Measurement errors are added to the widths. A broad component pays nothing,
and a tight cluster pays with its members. None of this depends on units.

Rounding hides what is narrower than half its step, so such a component is *unresolved* and cannot
be judged. It counts only if it is normal and lies apart, when it is just its rows' moments.
"""

import numpy as np

from grbmix.inference.maximum.census import Census
from grbmix.inference.maximum.em import SINGULAR, cholesky
from grbmix.models.kernel.compiling import compiled, internal
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.likelihood import data_pass, place, scratch_for
from grbmix.models.kernel.points import Points
from grbmix.models.kernel.score import covariates_of, dot
from grbmix.models.parameters import BACKGROUND, CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT

FAULTS = (
    "",
    "a component collapsed onto a few rows or onto tied values",
    "a component was narrower than its few distinct rows can justify",
    "a component was narrower than the rounding of the data",
    "a component had fewer members than min_members",
)
SOUND, DEGENERATE, UNEARNED, UNRESOLVED, TOO_SMALL = range(5)
_APART = 3.0
"""Two components lie apart at this many of their joint standard deviations."""
_FLATTENED = 1e-4
"""Errors let a width go to zero. If the width with them is under this share of the typical error,
the component lies flat on some exact rows, where the likelihood has no bound."""


@internal
def _log_volume(matrix: np.ndarray) -> float:
    """Half the log determinant, or NaN if the matrix is not positive definite. It is spent."""
    if not cholesky(matrix):
        return np.nan
    total = 0.0
    for i in range(len(matrix)):
        total += np.log(matrix[i, i])
    return total


@internal
def _covariance(theta: np.ndarray, k: int, i: int, j: int) -> float:
    return dot(theta[k, FACTOR + i], theta[k, FACTOR + j])


@internal
def _is_unresolved(theta: np.ndarray, k: int, grain: np.ndarray, matrix: np.ndarray) -> bool:
    """Γ, which is as narrow as a skewed component's edge, is what the rounding must resolve."""
    d, part = len(grain), theta[k]
    square = dot(part[SHAPE], part[SHAPE])
    for i in range(d):
        for j in range(i + 1):
            along = dot(part[FACTOR + i], part[SHAPE]) * dot(part[FACTOR + j], part[SHAPE])
            matrix[i, j] = _covariance(theta, k, i, j) - along * SPREAD / (1 + SPREAD * square)
        matrix[i, i] -= grain[i]
    if cholesky(matrix[:d]):
        return False
    for other in range(len(theta)):
        # With the gap as its last row, this is positive definite if the gap is too short.
        for i in range(d):
            for j in range(i + 1):
                matrix[i, j] = _covariance(theta, k, i, j) + _covariance(theta, other, i, j)
            matrix[i, i] += grain[i]
            matrix[d, i] = part[CENTRE, i] - theta[other, CENTRE, i]
        matrix[d, d] = _APART**2
        if other != k and cholesky(matrix):
            return True
    return square > 0 or part[ETA, 0] > 1e-6


@internal
def _free_rows(theta: np.ndarray) -> int:
    """How many rows a component can be laid through: d + 1, and one more for each covariate."""
    return theta.shape[2] + 1 + covariates_of(theta)


@internal
def _price(theta: np.ndarray, k: int, noise: np.ndarray, matrix: np.ndarray) -> float:
    """The narrowing is ln of the volume of (its own + the others' covariance)/2 over its own.

    A background is among the others, and is as wide as the data.
    """
    (components, _, d), narrowing = theta.shape, 0.0
    odds = theta[k, BACKGROUND, 0] / (1 - theta[k, BACKGROUND, 0])
    rest = 1 - np.exp(theta[k, WEIGHT, 0]) + odds + 1e-300
    for own_share in (0.5, 1.0):
        for i in range(d):
            for j in range(i + 1):
                matrix[i, j] = noise[i] + (1 - own_share) * odds / rest if i == j else 0.0
                for other in range(components):
                    share = (1 - own_share) * np.exp(theta[other, WEIGHT, 0]) / rest
                    share = own_share if other == k else share
                    matrix[i, j] += share * _covariance(theta, other, i, j)
        narrowing = _log_volume(matrix[:d]) - narrowing
    return -2 * _free_rows(theta) * narrowing


@internal
def _forget_best(counts: np.ndarray, gains: np.ndarray, rows: int) -> None:
    """From the gain of one copy of each row to that of all its counted copies, less the best."""
    left, ceiling = float(rows), np.inf
    for _ in range(rows):
        best = found = 0.0
        for row in range(len(gains)):
            if best <= gains[row] < ceiling:
                found = (found if gains[row] == best else 0.0) + (counts[row] if len(counts) else 1)
                best = gains[row]
        for row in range(len(gains)):
            if gains[row] == best:
                gains[row] *= max(0.0, 1 - left / found)
        left, ceiling = max(0.0, left - found), best
    for row in range(len(counts)):
        gains[row] *= counts[row]


@internal
def _gain(census: Census, gains: np.ndarray) -> float:
    """From each row's gain. A value that supplies most is found by Boyer and Moore's vote."""
    total = tied = 0.0
    for gain in gains:
        total += gain
    for column in range(census.values.shape[1]):
        leader = lead = votes = 0.0
        for row in range(len(gains)):
            lead += gains[row] if census.values[row, column] == leader else -gains[row]
            if lead < 0:
                leader, lead = census.values[row, column], -lead
        for row in range(len(gains)):
            votes += gains[row] if census.values[row, column] == leader else 0.0
        tied = max(tied, votes)
    return total - tied if tied > total / 2 else total


@internal
def _has_earned(
    census: Census,
    theta: np.ndarray,
    k: int,
    pointwise: np.ndarray,
    gains: np.ndarray,
    noise: np.ndarray,
    matrix: np.ndarray,
) -> bool:
    """A row with membership r gains −ln(1 − r), and pays r for the weight that others give up.

    The noise is the harmonic mean over the members, since needles are made of the precise ones.
    It is taken beside the widths of L, one of which shows a needle at any angle.
    """
    members = 0.0
    for i in range(len(noise)):
        noise[i] = 0.0
    for row in range(len(gains)):
        share = pointwise[place(row, k, len(theta) + 1)]
        count = census.counts[row] if len(census.counts) else 1.0
        gain = share * share / 2 if share < 0.01 else -np.log(max(1 - share, 1e-15)) - share
        gains[row], members = gain, members + count * share
        for i in range(len(noise) if len(census.variances) else 0):
            noise[i] += count * share / (census.variances[row, i] + theta[k, FACTOR + i, i] ** 2)
    for i in range(len(noise) if len(census.variances) else 0):
        if members / noise[i] < (_FLATTENED * census.blur[i]) ** 2:
            return False
        noise[i] = max(members / noise[i] - theta[k, FACTOR + i, i] ** 2, 0.0)
    _forget_best(census.counts, gains, _free_rows(theta))
    price = _price(theta, k, noise, matrix)
    return members > _free_rows(theta) and _gain(census, gains) >= price


@compiled
def fault_of(
    points: Points, census: Census, theta: np.ndarray, skewed: bool, min_members: float
) -> int:
    """Why a maximum does not count, as an index of `FAULTS`; `SOUND` if it does."""
    components, _, d = theta.shape
    pointwise, matrix = np.zeros(0), np.zeros((d + 1, d + 1))
    for k in range(components):
        for i in range(d):
            if not theta[k, FACTOR + i, i] > SINGULAR:
                return DEGENERATE
        if components == 1 and not theta[k, BACKGROUND, 0]:
            break
        members, noise = points.total * np.exp(theta[k, WEIGHT, 0]), np.zeros(d)
        if members < min_members:
            return TOO_SMALL
        if dot(census.grain, census.grain) > 0 and _is_unresolved(theta, k, census.grain, matrix):
            return UNRESOLVED
        # Each row gains at least r²/2, so a large component needs no look at the rows.
        least_gain = max(members - (_free_rows(theta) + 1) * census.most_tied, 0.0) ** 2 / (
            2 * points.total
        )
        if least_gain * census.least_counted > max(_price(theta, k, noise, matrix), 0.0):
            continue
        if not len(pointwise):
            pointwise = np.zeros((points.n // WIDTH + 1) * WIDTH * (components + 1))
            data_pass(points, theta, skewed, scratch_for(points, theta), pointwise)
        if not _has_earned(census, theta, k, pointwise, np.zeros(points.n), noise, matrix):
            return UNEARNED
    return SOUND
