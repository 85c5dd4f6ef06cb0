"""The stage that both passes share: from components' densities to memberships and ln L.

    density = (1 − b) Σ_k w_k f_k + b × the background's density

For each component a pass keeps w_k f_k as exp(KEPT_LOG) × KEPT_FACTOR.
"""

from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.compiling import inlined, internal
from grbmix.models.kernel.covariates import add_weight_pull, collect_slopes, reweigh
from grbmix.models.kernel.elementary import exp, log_of_sum
from grbmix.models.kernel.lanes import (
    Lanes,
    maximum,
    row_numbers,
    rows_of,
    splat,
    total,
    where,
)
from grbmix.models.kernel.points import Group
from grbmix.models.kernel.score import SUM_ONE, Scratch, collect_sums, covariates_of
from grbmix.models.parameters import BACKGROUND, WEIGHT

KEPT_LOG, KEPT_FACTOR = range(2)


class Running(NamedTuple):
    """Totals over the blocks so far."""

    loglik: Lanes
    product: Lanes
    """Of densities whose logarithm is yet to be taken."""
    outliers: float
    """The background's members."""


@inlined
def nothing_yet(group: Group) -> Running:
    return Running(splat(0.0, group.cells), splat(1.0, group.cells), 0.0)


@inlined
def mix(
    group: Group,
    block: int,
    theta: np.ndarray,
    scratch: Scratch,
    each: int,
    has_factor: bool,
    running: Running,
    pointwise: np.ndarray,
) -> tuple[Lanes, Running]:
    """Mix one block, whose components keep `each` rows of `scratch.lanes`.

    Afterwards a row's weight times its membership is KEPT_LOG × KEPT_FACTOR × the value returned.
    """
    (components, _, d), p = theta.shape, covariates_of(theta)
    cells = rows_of(group.cells, block * group.fields)
    kept, share = rows_of(scratch.lanes, 0, cells), theta[0, BACKGROUND, 0]
    if p:
        reweigh(cells, theta, scratch, kept, each)
    top, outlying = kept[KEPT_LOG], splat(0.0, cells)
    for k in range(1, components):
        top = maximum(top, kept[k * each + KEPT_LOG])
    if share > 0:
        level = cells[d + p] + np.log(share / (1 - share))
        top = maximum(top, level)
        outlying = exp(level - top)
    density = outlying
    for k in range(components):
        kept[k * each + KEPT_LOG] = term = exp(kept[k * each + KEPT_LOG] - top)
        density += term * kept[k * each + KEPT_FACTOR] if has_factor else term

    loglik, product, outliers = running
    if len(group.weights) or len(pointwise):
        weight = splat(1.0, cells) if len(pointwise) else rows_of(group.weights, block)[0]
        log_density = top + log_of_sum(0.0, density)
        loglik += weight * log_density
        if len(pointwise):
            out = rows_of(pointwise, block * (components + 1), cells)
            out[components] = log_density + np.log1p(-share)
    else:
        real = row_numbers(block, cells) < group.nodes
        weight = where(real, 1.0, 0.0)
        loglik += where(real, top, 0.0)
        product *= where(real, density, 1.0)
        if block % 8 == 7:  # One logarithm serves eight blocks.
            loglik, product = loglik + log_of_sum(0.0, product), splat(1.0, cells)
    normaliser = weight / density
    if share > 0:
        outliers += total(outlying * normaliser)
    for k in range(components if p or len(pointwise) else 0):
        member = kept[k * each + KEPT_LOG] * normaliser
        if has_factor:
            member *= kept[k * each + KEPT_FACTOR]
        if len(pointwise):
            rows_of(pointwise, block * (components + 1), cells)[k] = member
        else:
            add_weight_pull(cells, theta, k, scratch, member, weight - outlying * normaliser)
    return normaliser, Running(loglik, product, outliers)


@internal
def finish(theta: np.ndarray, scratch: Scratch, running: Running) -> float:
    """Collect the group's sums, with the derivatives in weights and background. Return its ln L."""
    sums = rows_of(scratch.sums, 0, running.loglik)
    collect_sums(scratch, sums)
    members, share, classed = scratch.part_moments[:, SUM_ONE], theta[0, BACKGROUND, 0], 0.0
    for k in range(len(theta)):
        classed += members[k]
    for k in range(len(theta)):
        expected = classed * np.exp(theta[k, WEIGHT, 0])
        if covariates_of(theta):
            expected = collect_slopes(k, scratch, sums)
        scratch.part[k, WEIGHT, 0] = members[k] - expected
    slope = running.outliers / share - classed / (1 - share) if share > 0 else 0.0
    scratch.part[0, BACKGROUND, 0] = slope
    loglik = total(running.loglik + log_of_sum(0.0, running.product))
    return loglik + (classed + running.outliers) * np.log1p(-share)
