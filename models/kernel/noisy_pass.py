"""One pass over nodes: rows, or parts of rows, with normal errors of known covariance E.

Given the scale U = 1/g, a component convolved with the errors is skew-normal with scale
C = gΣ + E and offset D = √g Δ. With v = C⁻¹(x − μ) and ρ = 1 − D·C⁻¹D,

    q = (x − μ)·v,   a = D·v / √ρ.

N and SN have U = 1. T and ST sum over the scales of `scale_grid`.
"""

from math import expm1

import numpy as np

from grbmix.models.kernel.compiling import inlined, internal
from grbmix.models.kernel.covariates import add_centre_pull, pull_rows, shifted
from grbmix.models.kernel.density import fill_tails, skew_part
from grbmix.models.kernel.elementary import exp, log_of_sum
from grbmix.models.kernel.lanes import (
    Lanes,
    Rows,
    absolute,
    add_product,
    maximum,
    rows_of,
    splat,
    sqrt,
    total,
    where,
)
from grbmix.models.kernel.mixing import KEPT_FACTOR, KEPT_LOG, finish, mix, nothing_yet
from grbmix.models.kernel.points import Group
from grbmix.models.kernel.score import (
    BY_ETA,
    MEMBERS,
    MOMENTS,
    VECTORS,
    Scratch,
    change_basis,
    covariates_of,
    dot,
    sums_each,
    triangle,
)
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT, B
from grbmix.models.special import scale_grid
from grbmix.models.special.scale_grid import LEAST_ETA, LOG_NEGLIGIBLE, MAX_NODES, TOP_NODE

_spacing, _peak = inlined(scale_grid.spacing), inlined(scale_grid.peak)
_GAIN, _LOG_WEIGHT, _WEIGHT_BY_ETA, _NODE_BY_ETA = range(4)


@internal
def _fill_nodes(eta: float, d: int, rough: bool, nodes: np.ndarray) -> int:
    """Fill in g, the log weight, and the derivatives in η of log weight and t; count them."""
    if eta == 0:
        nodes[0, _GAIN] = 1.0
        nodes[0, _LOG_WEIGHT] = nodes[0, _WEIGHT_BY_ETA] = nodes[0, _NODE_BY_ETA] = 0.0
        return 1
    step = _spacing(eta, d)
    stretch = step * step / (5.4 * eta * eta)  # d log(step) / dη
    mass = mean = 0.0
    for node in range(MAX_NODES):
        offset = step * (1.75 * (2 - node) if rough else TOP_NODE - node)
        t = np.log(_peak(eta, d)) + offset
        t_by_eta = d / _peak(eta, d) + offset * stretch
        u_less_1 = expm1(t)
        log_weight = (t - u_less_1) / (2 * eta)
        by_eta = -(log_weight + u_less_1 * t_by_eta / 2) / eta
        nodes[node, _GAIN], nodes[node, _NODE_BY_ETA] = np.exp(-t), t_by_eta
        nodes[node, _LOG_WEIGHT] = log_weight
        nodes[node, _WEIGHT_BY_ETA] = by_eta
        weight = np.exp(log_weight)
        mass, mean = mass + weight, mean + weight * by_eta
    log_mass = np.log(mass)
    for node in range(MAX_NODES):
        nodes[node, _LOG_WEIGHT] -= log_mass
        nodes[node, _WEIGHT_BY_ETA] -= mean / mass
    return MAX_NODES


@internal
def _fill_frames(theta: np.ndarray, frames: np.ndarray) -> None:
    """μ in CENTRE, Δ in SHAPE and Σ in FACTOR."""
    components, _, d = theta.shape
    for k in range(components):
        part, frame = theta[k], frames[k]
        shrink = 1 / np.sqrt(1 + SPREAD * dot(part[SHAPE], part[SHAPE]))
        for i in range(d):
            frame[SHAPE, i] = shrink * dot(part[FACTOR + i], part[SHAPE])
            frame[CENTRE, i] = part[CENTRE, i] - B * frame[SHAPE, i]
            for j in range(i + 1):
                entry = dot(part[FACTOR + i], part[FACTOR + j])
                frame[FACTOR + i, j] = entry + B * B * frame[SHAPE, i] * frame[SHAPE, j]


@inlined
def _unless_negative(value: Lanes) -> Lanes:
    """NaN, which no climb or sampler accepts, where a scale is too near singular to invert."""
    return where(value < 0.0, np.nan, value)


@inlined
def _sweep(matrix: Rows, column: Rows, d: int) -> Lanes:
    """Replace a packed symmetric matrix by minus its inverse, and return its log determinant."""
    determinant, logarithm = splat(1.0), splat(0.0)
    for pivot in range(d):
        for i in range(d):
            column[i] = matrix[triangle(i, pivot)]
        size = _unless_negative(column[pivot])
        determinant, inverse = determinant * size, 1.0 / size
        for i in range(d):
            if i != pivot:
                scaled = column[i] * inverse
                for j in range(i + 1):
                    matrix[triangle(i, j)] -= scaled * column[j]
                matrix[triangle(i, pivot)] = scaled
        matrix[triangle(pivot, pivot)] = 0.0 - inverse
        if pivot % 8 == 7 or pivot == d - 1:  # Before the vast variances of gaps can overflow.
            determinant, logarithm = splat(1.0), logarithm + log_of_sum(0.0, determinant)
    return logarithm


@inlined
def _add_scale(
    x: Rows,
    noise: Rows,
    k: int,
    node: np.ndarray,
    log_weight: float,
    skewed: bool,
    scoring: bool,
    scratch: Scratch,
) -> Lanes:
    """Add one scale to component k's sums for each row. Return a bound on its log density.

    The sums are kept relative to exp of the largest log density so far, which comes before them.
    """
    frame = scratch.frames[k]
    d, gain = frame.shape[1], node[_GAIN]
    root, first = np.sqrt(gain), k * (sums_each(d) + 1)
    head, kept = rows_of(scratch.lanes, first), rows_of(scratch.lanes, first + KEPT_FACTOR)
    spare = len(scratch.frames) * (sums_each(d) + 1)
    v = rows_of(scratch.lanes, spare)
    s = rows_of(scratch.lanes, spare + d)
    matrix = rows_of(scratch.lanes, spare + 2 * d)
    for i in range(d):
        for j in range(i + 1):
            matrix[triangle(i, j)] = noise[triangle(i, j)] + gain * frame[FACTOR + i, j]
    bound = _sweep(matrix, v, d) * -0.5 + (log_weight + node[_LOG_WEIGHT])
    q = a = beta = reach = splat(0.0)
    rho = f = splat(1.0)
    for i in range(d):
        v_i = s_i = splat(0.0)
        for j in range(d):
            v_i -= matrix[triangle(i, j)] * (x[j] - frame[CENTRE, j])
            if skewed:
                s_i -= matrix[triangle(i, j)] * (root * frame[SHAPE, j])
        v[i] = v_i
        q += v_i * (x[i] - frame[CENTRE, i])
        if skewed:
            s[i] = s_i
            a += v_i * (root * frame[SHAPE, i])
            rho -= s_i * (root * frame[SHAPE, i])
    log_f = bound - _unless_negative(q) * 0.5
    if skewed:
        reach = 1.0 / sqrt(rho)
        a *= reach
        shift, f, beta, _ = skew_part(q, a, f, scratch.tails[0])
        log_f += shift

    higher = head[KEPT_LOG] < log_f
    smaller = exp(0.0 - absolute(log_f - head[KEPT_LOG]))
    old, new = where(higher, smaller, 1.0), where(higher, 1.0, smaller)
    head[KEPT_LOG] = maximum(head[KEPT_LOG], log_f)
    f, beta = f * new, beta * new
    kept[MEMBERS] = kept[MEMBERS] * old + f
    if not scoring:
        return bound
    by_gain = splat(0.0)  # g ∂/∂g
    for i in range(d):
        by_location = f * v[i]
        if skewed:
            s[i] *= reach
            by_location -= beta * s[i]
            by_offset = beta * (v[i] + a * s[i]) * reach * root
            kept[VECTORS + d + i] = kept[VECTORS + d + i] * old + by_offset
            by_gain += by_offset * (0.5 * frame[SHAPE, i])
        kept[VECTORS + i] = kept[VECTORS + i] * old + by_location
        for j in range(i + 1):
            by_scale = by_location * v[j] + f * matrix[triangle(i, j)]
            if skewed:
                by_scale -= beta * (v[i] + a * s[i]) * s[j]
            entry = VECTORS + 2 * d + triangle(i, j)
            kept[entry] = kept[entry] * old + by_scale * (0.5 * gain)
            by_gain += by_scale * (gain * frame[FACTOR + i, j] * (0.5 if i == j else 1.0))
    kept[BY_ETA] = kept[BY_ETA] * old + f * node[_WEIGHT_BY_ETA] - by_gain * node[_NODE_BY_ETA]
    kept[MOMENTS] = kept[MOMENTS] * old + f * (1 / gain)
    if skewed:
        kept[MOMENTS + 1] = kept[MOMENTS + 1] * old + (f * a + beta) * rho * reach * (1 / root)
        kept[MOMENTS + 2] = kept[MOMENTS + 2] * old + ((f * a + beta) * a + f) * rho
    return bound


def noisy_pass(
    group: Group, theta: np.ndarray, skewed: bool, scratch: Scratch, pointwise: np.ndarray
) -> float:
    """See `passes`."""
    components, _, d = theta.shape
    nodes, each, scoring = scratch.scale_nodes, sums_each(d) + 1, not len(pointwise)
    sloped, heavy, own_nu, count = covariates_of(theta) > 0, False, False, 1
    for k in range(components):
        heavy |= theta[k, ETA, 0] > 0
        own_nu |= theta[k, ETA, 0] != theta[0, ETA, 0]
    for k in range(components if own_nu else 1):
        count = _fill_nodes(max(theta[k, ETA, 0], heavy * LEAST_ETA), d, group.rough, nodes[k])
    negligible = LOG_NEGLIGIBLE / 4 if group.rough else LOG_NEGLIGIBLE
    fill_tails(scratch.tails[0], 0.0, d, skewed, False)
    _fill_frames(theta, scratch.frames)
    running = nothing_yet(group)
    for block in range(group.blocks):
        cells = rows_of(group.cells, block * group.fields)
        noise = rows_of(group.cells, (block + 1) * group.fields - triangle(d, 0))
        for k in range(components):
            kept = rows_of(scratch.lanes, k * each)
            for entry in range(each if scoring else 2):
                kept[entry] = -np.inf if entry == KEPT_LOG else 0.0
        top = splat(-np.inf)
        for number in range(count):
            bound, widening = splat(-np.inf), True
            for k in range(components):
                x, node = shifted(cells, theta, k, scratch) if sloped else cells, nodes[k * own_nu]
                log_weight = theta[k, WEIGHT, 0] + scratch.tails[0].log_constant
                own = _add_scale(x, noise, k, node[number], log_weight, skewed, scoring, scratch)
                bound = maximum(bound, own)
                top = maximum(top, rows_of(scratch.lanes, k * each)[KEPT_LOG])
                widening &= node[number, _GAIN] > 1
            if widening and not total(where(bound < top + negligible, 0.0, 1.0)):
                break

        normaliser, running = mix(group, block, theta, scratch, each, True, running, pointwise)

        for k in range(components if scoring else 0):
            share = rows_of(scratch.lanes, k * each)[KEPT_LOG] * normaliser
            kept = rows_of(scratch.lanes, k * each + KEPT_FACTOR)
            for entry in range(each - 1):
                add_product(rows_of(scratch.sums, 0), k * (each - 1) + entry, share, kept[entry])
            if sloped:
                for i in range(d):
                    pull_rows(scratch, cells)[i] = share * kept[VECTORS + i]
                add_centre_pull(cells, theta, k, scratch)

    loglik = finish(theta, scratch, running)
    for k in range(components):
        change_basis(scratch.part[k], theta[k, FACTOR : FACTOR + d], scratch.small[0, 0])
    return loglik
