"""Which maximum counts. EM, MAP and every resampling study ask here.

A component has collapsed when it is singular, when it is sharper than half the step to which the
data are rounded, or when any two of these hold:

- *thin*: in some direction its variance is under `THIN` of the other components' pooled variance;
- *few*: counting copies of a row once, it has fewer than 3(d + 3) members or, if its rows repeat
  as a resample's do, adds less to the log-likelihood than BIC charges for it;
- *tied*: over half of its members share one value of some column.

Measurement errors are added to the variances. None of this depends on units.
"""

from typing import NamedTuple

import numpy as np

from grbmix.inference.maximum.em import SINGULAR, cholesky
from grbmix.models.kernel.compiling import compiled, inlined, internal
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.likelihood import evaluate
from grbmix.models.kernel.points import Points
from grbmix.models.kernel.score import dot
from grbmix.models.parameters import FACTOR, SHAPE, SPREAD, WEIGHT

THIN = 0.02
REPEATED = 1.25
"""A component's rows repeat if it has this many members for each distinct one."""


class Ties(NamedTuple):
    """How the rows repeat."""

    copies: np.ndarray
    """How often each row occurs; empty where none repeats."""
    grain: np.ndarray
    """(d,) the least variance that each column's rounding resolves; zero if it has none."""


@internal
def _is_unresolved(part: np.ndarray, grain: np.ndarray, matrix: np.ndarray) -> bool:
    """Whether Γ is under `grain` in some direction. Γ is as narrow as a skewed component's edge."""
    squeeze = SPREAD / (1 + SPREAD * dot(part[SHAPE], part[SHAPE]))
    for i in range(len(grain)):
        for j in range(i + 1):
            along = dot(part[FACTOR + i], part[SHAPE]) * dot(part[FACTOR + j], part[SHAPE])
            matrix[i, j] = dot(part[FACTOR + i], part[FACTOR + j]) - squeeze * along
        matrix[i, i] -= grain[i]
    return not cholesky(matrix)


@internal
def _is_thin(theta: np.ndarray, k: int, noise: np.ndarray, matrix: np.ndarray) -> bool:
    """Whether component k's covariance less `THIN` of the others' fails to be positive definite."""
    components, _, d = theta.shape
    rest = 1 - np.exp(theta[k, WEIGHT, 0]) + 1e-300
    for i in range(d):
        for j in range(i + 1):
            matrix[i, j] = (1 - THIN) * noise[i] if i == j else 0.0
            for other in range(components):
                share = 1.0 if other == k else -THIN * np.exp(theta[other, WEIGHT, 0]) / rest
                matrix[i, j] += share * dot(theta[other, FACTOR + i], theta[other, FACTOR + j])
    return not cholesky(matrix)


@internal
def _is_tied(points: Points, pointwise: np.ndarray, k: int, members: float) -> bool:
    """Boyer and Moore's majority vote, with memberships for votes."""
    for column in range(points.values.shape[1]):
        leader = lead = votes = 0.0
        for row in range(points.n):
            value = points.values[row // WIDTH, column, row % WIDTH]
            vote = pointwise[row // WIDTH, k, row % WIDTH]
            lead += vote if value == leader else -vote
            if lead < 0:
                leader, lead = value, -lead
        for row in range(points.n):
            if points.values[row // WIDTH, column, row % WIDTH] == leader:
                votes += pointwise[row // WIDTH, k, row % WIDTH]
        if votes > members / 2:
            return True
    return False


@internal
def _mean_variances(
    variances: np.ndarray | None,
    n: int,
    pointwise: np.ndarray,
    k: int,
    members: float,
    out: np.ndarray,
) -> None:
    if variances is not None:
        for column in range(len(out)):
            for row in range(n):
                share = pointwise[row // WIDTH, k, row % WIDTH] / members
                out[column] += share * variances[row // WIDTH, column, row % WIDTH]


@inlined
def _handful(d: int) -> int:
    return 3 * (d + 3)


@internal
def _census(
    n: int, pointwise: np.ndarray, k: int, copies: np.ndarray, d: int
) -> tuple[float, bool]:
    """Its members, which short of a maximum the weight can misstate, and whether they are few."""
    members = distinct = gain = 0.0
    for row in range(n):
        share = pointwise[row // WIDTH, k, row % WIDTH]
        members += share
        if len(copies):
            distinct += share / copies[row]
            gain -= (np.log(max(1 - share, 1e-16)) + share) / copies[row]  # Against leaving it out.
        else:
            distinct += share
    price = (d + 1) * (d + 2) / 4 * np.log(n)
    return members, distinct < _handful(d) or (members > REPEATED * distinct and gain < price)


@compiled
def is_proper(
    points: Points, ties: Ties, theta: np.ndarray, skewed: bool, min_members: float
) -> bool:
    """Whether no component has collapsed, or has fewer than `min_members` members."""
    (components, _, d), (copies, grain) = theta.shape, ties
    most_copies = 1.0
    for count in copies:
        most_copies = max(most_copies, count)
    pointwise, small = np.zeros((0, 0, 0)), np.zeros((d + 1, d))
    for k in range(components):
        members, noise = points.n * np.exp(theta[k, WEIGHT, 0]), small[d]
        for i in range(d):
            noise[i] = 0.0
            if not theta[k, FACTOR + i, i] > SINGULAR:
                return False
        if components == 1:
            break
        if members < min_members or (
            dot(grain, grain) > 0 and _is_unresolved(theta[k], grain, small[:d])
        ):
            return False
        if members > _handful(d) * most_copies and not _is_thin(theta, k, noise, small[:d]):
            continue
        if not len(pointwise):
            pointwise = np.zeros((len(points.values), components + 1, WIDTH))
            evaluate(points, theta, skewed, pointwise)
        members, few = _census(points.n, pointwise, k, copies, d)
        _mean_variances(points.variances, points.n, pointwise, k, members, noise)
        thin = _is_thin(theta, k, noise, small[:d])
        if (thin and few) or ((thin or few) and _is_tied(points, pointwise, k, members)):
            return False
    return True
