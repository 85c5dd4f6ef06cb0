"""Covariates z in a pass. They follow a block's d values, and give each row its own

weights ∝ w_k exp(c_k·z)   and   centres m_k + B_kᵀz.
"""

import numpy as np

from grbmix.models.kernel.compiling import inlined, internal
from grbmix.models.kernel.elementary import exp, log_of_sum
from grbmix.models.kernel.lanes import Rows, add_product, maximum, rows_of, splat, take_sum
from grbmix.models.kernel.score import Scratch, covariates_of
from grbmix.models.parameters import FACTOR, WEIGHT

# `covariate_lanes` holds d rows for a vector, and then each component's weight. A component's
# `covariate_sums` are its expected members, then p sums for c_k and p × d for B_k.


@inlined
def pull_rows(scratch: Scratch, cells: Rows) -> Rows:
    """Where a pass leaves each row's derivative in one component's centre."""
    return rows_of(scratch.covariate_lanes, 0, cells)


@internal
def shifted(cells: Rows, theta: np.ndarray, k: int, scratch: Scratch) -> Rows:
    """x − B_kᵀz."""
    d, p, x = theta.shape[2], covariates_of(theta), pull_rows(scratch, cells)
    for i in range(d):
        value = cells[i]
        for j in range(p):
            value -= cells[d + j] * theta[k, FACTOR + d + p + j, i]
        x[i] = value
    return x


@internal
def add_centre_pull(cells: Rows, theta: np.ndarray, k: int, scratch: Scratch) -> None:
    d, p, pull = theta.shape[2], covariates_of(theta), pull_rows(scratch, cells)
    sums, first = rows_of(scratch.covariate_sums, 0, cells), k * (1 + p * (d + 1)) + 1 + p
    for j in range(p):
        for i in range(d):
            add_product(sums, first + j * d + i, pull[i], cells[d + j])


@internal
def reweigh(cells: Rows, theta: np.ndarray, scratch: Scratch, logs: Rows, each: int) -> None:
    """Put each row's own weights in place of w_k, in the log densities `logs[k * each]`."""
    (components, _, d), p = theta.shape, covariates_of(theta)
    weights = rows_of(scratch.covariate_lanes, d, cells)
    top, mass = splat(-np.inf, cells), splat(0.0, cells)
    for k in range(components):
        change = splat(0.0, cells)
        for j in range(p):
            change += cells[d + j] * theta[k, FACTOR + d + j, 0]
        logs[k * each] += change
        weights[k] = change + theta[k, WEIGHT, 0]
        top = maximum(top, weights[k])
    for k in range(components):
        weights[k] = exp(weights[k] - top)
        mass += weights[k]
    log_mass, inverse = top + log_of_sum(0.0, mass), 1.0 / mass
    for k in range(components):
        logs[k * each] -= log_mass
        weights[k] *= inverse


@inlined
def add_weight_pull(
    cells: Rows, theta: np.ndarray, k: int, scratch: Scratch, member: float, classed: float
) -> None:
    """`member` is each row's membership of k, and `classed` of any component, times its weight."""
    d, p = theta.shape[2], covariates_of(theta)
    sums, first = rows_of(scratch.covariate_sums, 0, cells), k * (1 + p * (d + 1))
    expected = rows_of(scratch.covariate_lanes, d, cells)[k] * classed
    add_product(sums, first, expected, 1.0)
    for j in range(p):
        add_product(sums, first + 1 + j, member - expected, cells[d + j])


@internal
def collect_slopes(k: int, scratch: Scratch, cells: Rows) -> float:
    """Move one component's sums into `part`, and return its expected members."""
    score = scratch.part
    d, p = score.shape[2], covariates_of(score)
    sums, first = rows_of(scratch.covariate_sums, 0, cells), k * (1 + p * (d + 1))
    for j in range(p):
        score[k, FACTOR + d + j, 0] = take_sum(sums, first + 1 + j)
        for i in range(d):
            score[k, FACTOR + d + p + j, i] = take_sum(sums, first + 1 + p + j * d + i)
    return take_sum(sums, first)
