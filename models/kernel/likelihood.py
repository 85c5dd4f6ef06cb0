"""The compiled log-likelihood: its total, its gradient, and its value for each row.

    ln L = Σ_rows weight × ln Σ_nodes node weight × mixture density at the node

Where a row has several nodes, a first pass finds each node's share of its row. By Fisher's
identity, a second pass with those shares for weights gives the score.
"""

from collections.abc import Sequence

import numpy as np
from numba import types

from grbmix.models.kernel.compiling import allocating, compiled, internal, separate
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.linking import FLOATS, LINE, SINGLES, SOLID, Linked, by_address
from grbmix.models.kernel.passes import EXACT, NOISY_PASS, SCRATCH
from grbmix.models.kernel.points import (
    CELLS_AT,
    FIELDS,
    LOG_WEIGHTS_AT,
    NODES,
    NOISY,
    ROUGH,
    ROWS_AT,
    SUMMED,
    WEIGHTS_AT,
    Group,
    Points,
    aligned_zeros,
    blocks_for,
    from_blocks,
    lay_out,
)
from grbmix.models.kernel.score import Scratch, local_gradient, new_scratch
from grbmix.models.nodes import Nodes
from grbmix.models.parameters import SHAPE, Units

_delegated = by_address(types.float64(FLOATS, types.int64, FLOATS, FLOATS))
_blocks_for, _exact, _noisy = internal(blocks_for), EXACT.call, NOISY_PASS.call
POINTS = Points(0, 0.0, 0.0, np.zeros((1, 1), dtype=int), LINE, SINGLES, 0)
"""An example, for signatures."""


def link(noisy: bool) -> None:
    """Compile or load what `data_pass` needs for such nodes."""
    DATA_PASS.link()
    (NOISY_PASS if noisy else EXACT).link()


def points_of(groups: Sequence[Nodes], n: int, units: Units, rough: bool = False) -> Points:
    """n rows, ready for the functions here."""
    for nodes in groups:
        link(nodes.noisy)
    return lay_out(groups, n, units, rough)


@internal
def _run(entry: np.ndarray, column: int) -> slice:
    """Where one of a group's runs lies in the store; empty if it has none."""
    length = _blocks_for(entry[NODES]) * WIDTH * (entry[FIELDS] if column == CELLS_AT else 1)
    first = entry[column]
    return slice(max(first, 0), first + length if first >= 0 else 0)


@internal
def _group(points: Points, entry: np.ndarray, weights: np.ndarray) -> Group:
    cells, nodes = points.store[_run(entry, CELLS_AT)], entry[NODES]
    return Group(cells, _blocks_for(nodes), entry[FIELDS], nodes, weights, entry[ROUGH] > 0)


@internal
def place(row: int, field: int, fields: int) -> int:
    """Where a row's field lies in an array of blocks."""
    return (row // WIDTH * fields + field) * WIDTH + row % WIDTH


@internal
def _gather(
    points: Points,
    entry: np.ndarray,
    components: int,
    by_node: np.ndarray,
    shares: np.ndarray,
    pointwise: np.ndarray,
) -> float:
    """Sum each row's nodes. Fill in their weighted `shares`, and the rows of `pointwise` if it
    has any. Return the log-likelihood."""
    rows, weights = points.store[_run(entry, ROWS_AT)], points.store[_run(entry, WEIGHTS_AT)]
    log_weights, fields = points.store[_run(entry, LOG_WEIGHTS_AT)], components + 1
    loglik, first = 0.0, 0
    while first < entry[NODES]:
        end, top, mass = first, -np.inf, 0.0
        while end < entry[NODES] and rows[end] == rows[first]:
            shares[end] = by_node[place(end, components, fields)]
            shares[end] += log_weights[end] if len(log_weights) else 0.0
            top, end = max(top, shares[end]), end + 1
        for node in range(first, end):
            shares[node] = np.exp(max(shares[node] - top, -300.0))
            mass += shares[node]
        row, weight = int(rows[first]), weights[first] if len(weights) else 1.0
        loglik += weight * (top + np.log(mass))
        if len(pointwise):
            pointwise[place(row, components, fields)] = top + np.log(mass)
            for k in range(components):
                member = 0.0
                for node in range(first, end):
                    member += shares[node] * by_node[place(node, k, fields)]
                pointwise[place(row, k, fields)] = member / mass
        for node in range(first, end):
            shares[node] *= weight / mass
        first = end
    for node in range(entry[NODES], len(shares)):
        shares[node] = 0.0
    return loglik


@internal
def run_pass(
    noisy: bool, group: Group, theta: np.ndarray, skewed: bool, scratch: Scratch, out: np.ndarray
) -> float:
    if noisy:
        return _noisy(group, theta, skewed, scratch, out)
    return _exact(group, theta, skewed, scratch, out)


@internal
def add_part(scratch: Scratch, is_first: bool, is_counted: bool) -> None:
    """Add one group's score to the whole, and its moments if it holds rows."""
    components, rows, d = scratch.score.shape
    for k in range(components):
        for i in range(scratch.moments.shape[1]):
            before = 0.0 if is_first else scratch.moments[k, i]
            scratch.moments[k, i] = before + is_counted * scratch.part_moments[k, i]
        for row in range(rows):
            for i in range(d):
                before = 0.0 if is_first else scratch.score[k, row, i]
                scratch.score[k, row, i] = before + scratch.part[k, row, i]


def over_groups(
    points: Points, theta: np.ndarray, skewed: bool, scratch: Scratch, pointwise: np.ndarray
) -> float:
    """Return the log-likelihood, and leave the score in `scratch`.

    Unless `pointwise` is empty, fill it instead: for each block of rows, K runs of memberships
    and one of log densities.
    """
    if points.delegate and not len(pointwise):
        score, moments = scratch.score.ctypes, scratch.moments.ctypes
        return _delegated(points.delegate, theta.ctypes, skewed, score, moments)
    components, loglik, nothing = len(theta), points.constant, pointwise[:0]
    for number in range(len(points.groups)):
        entry = points.groups[number]
        weights, noisy = points.store[_run(entry, WEIGHTS_AT)], entry[NOISY]
        group, is_counted = _group(points, entry, weights), not len(weights) or weights[0] > 0
        if len(pointwise) and not is_counted:
            continue
        if entry[SUMMED] or (len(pointwise) and entry[ROWS_AT] >= 0):
            length = group.blocks * WIDTH
            shares, by_node = scratch.by_node[:length], scratch.by_node[length:]
            run_pass(noisy, group, theta, skewed, scratch, by_node)
            loglik += _gather(points, entry, components, by_node, shares, pointwise)
            if not len(pointwise):
                run_pass(noisy, _group(points, entry, shares), theta, skewed, scratch, nothing)
        else:
            loglik += run_pass(noisy, group, theta, skewed, scratch, pointwise)
        add_part(scratch, number == 0, is_counted)
    return loglik


DATA_PASS = Linked(separate(over_groups), 0.0, POINTS, SOLID, False, SCRATCH, LINE)
data_pass = DATA_PASS.call


@allocating
def scratch_for(points: Points, theta: np.ndarray) -> Scratch:
    longest = 0
    for entry in points.groups:
        if entry[ROWS_AT] >= 0:
            longest = max(longest, _blocks_for(entry[NODES]))
    return new_scratch(theta, longest)


@compiled
def evaluate_many(
    points: Points, thetas: np.ndarray, skewed: bool, gradients: np.ndarray, pointwise: np.ndarray
) -> np.ndarray:
    """Each draw's log-likelihood. Its `local_gradient` goes in `gradients`, if that has room, and
    its row of `pointwise` is as in `data_pass`."""
    scratch, logliks = scratch_for(points, thetas[0]), np.zeros(len(thetas))
    for draw in range(len(thetas)):
        logliks[draw] = data_pass(points, thetas[draw], skewed, scratch, pointwise[draw])
        if len(gradients):
            local_gradient(thetas[draw], scratch, gradients[draw])
    return logliks


@compiled
def score_of(
    points: Points, theta: np.ndarray, skewed: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, score and moments."""
    scratch = scratch_for(points, theta)
    loglik = data_pass(points, theta, skewed, scratch, points.store[:0])
    return loglik, scratch.score, scratch.moments


def evaluate(points: Points, thetas: np.ndarray, skewed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The log-likelihoods of S parameter draws, and their `local_gradient`s."""
    thetas = np.ascontiguousarray(thetas)
    gradients = np.zeros_like(thetas)
    return evaluate_many(points, thetas, skewed, gradients, np.empty((len(thetas), 0))), gradients


def each_draw(points: Points, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For S parameter draws: standardised log densities (S, n) and memberships (S, K, n)."""
    thetas = np.ascontiguousarray(thetas)
    draws, fields = len(thetas), thetas.shape[1] + 1
    pointwise = aligned_zeros(draws * blocks_for(points.n) * fields * WIDTH).reshape(draws, -1)
    evaluate_many(points, thetas, bool(thetas[:, :, SHAPE].any()), thetas[:0], pointwise)
    rows = from_blocks(pointwise, fields, points.n)
    return rows[:, -1], rows[:, :-1]


def each_row(points: Points, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's standardised log density (n,) and memberships (n, K)."""
    log_densities, memberships = each_draw(points, theta[None])
    return log_densities[0], memberships[0].T
