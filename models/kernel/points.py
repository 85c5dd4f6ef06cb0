"""Nodes, standardised and laid out for the kernel in blocks of this processor's `WIDTH`.

A layout never leaves its process: another processor may have another width.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.nodes import Nodes
from grbmix.models.parameters import Units

# The columns of `Points.groups`. The last four say where in the store a run begins, or are −1.
NODES, FIELDS, NOISY, ROUGH, SUMMED, CELLS_AT, WEIGHTS_AT, LOG_WEIGHTS_AT, ROWS_AT = range(9)
_MOST_SINGLES, _FARTHEST_SINGLE = 1 << 15, 1e4


class Group(NamedTuple):
    """What a pass runs over."""

    cells: np.ndarray
    """For each block, `fields` runs of WIDTH numbers: the d values, the covariates, the
    background's log density if there is one, and the errors' packed covariance if there are any."""
    blocks: int
    fields: int
    nodes: int
    weights: np.ndarray
    """Each node's, with zeros to fill the last block; empty if they are all one."""
    rough: bool
    """Whether a coarse quadrature over the scale will do, as it does to screen starts."""


class Points(NamedTuple):
    """n rows, as groups of nodes in one array."""

    n: int
    total: float
    """The rows' total weight."""
    constant: float
    """What the log-likelihood has from the weights of nodes that are a whole row."""
    groups: np.ndarray
    store: np.ndarray
    singles: np.ndarray
    """The cells and then any weights again, for `quick`; or nothing."""
    delegate: int
    """The address of a C function that scores these points in `data_pass`'s place, or 0."""


def aligned_zeros(size: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    raw = np.zeros(size + 8)
    skip = -raw.__array_interface__["data"][0] % 64 // 8
    return raw[skip : skip + size]


def blocks_for(nodes: int) -> int:
    return -(-nodes // WIDTH)


def from_blocks(blocks: np.ndarray, fields: int, n: int) -> np.ndarray:
    """(..., blocks × fields × WIDTH) as (..., fields, n)."""
    batch = blocks.shape[:-1]
    by_field = blocks.reshape(*batch, blocks_for(n), fields, WIDTH).swapaxes(-2, -3)
    return by_field.reshape(*batch, fields, blocks_for(n) * WIDTH)[..., :n]


def _fields(nodes: Nodes, units: Units) -> list[np.ndarray]:
    """Standardised (nodes, any number) arrays, in the order of `Group.cells`."""
    fields = [units.scaled(nodes.means)]
    if nodes.covariates is not None:
        fields.append(nodes.covariates / units.covariate_unit)
    if nodes.background is not None:
        fields.append(nodes.background[:, None] + np.log(units.unit).sum())
    if nodes.covariances is not None:
        i, j = np.tril_indices(len(units.unit))
        fields.append(nodes.covariances / (units.unit[i] * units.unit[j]))
    return fields


def _fill(blocks: np.ndarray, values: np.ndarray) -> None:
    """Copy (nodes, fields) into (blocks, fields, WIDTH). The last node fills the last block."""
    whole, extra = divmod(len(values), WIDTH)
    blocks[:whole] = values[: whole * WIDTH].reshape(whole, WIDTH, values.shape[1]).mT
    if extra:
        blocks[whole] = values[-1, :, None]
        blocks[whole, :, :extra] = values[-extra:].T


def lay_out(groups: Sequence[Nodes], n: int, units: Units, rough: bool = False) -> Points:
    """Use `likelihood.points_of`, which also links the passes that the groups need."""
    table, size = np.full((len(groups), 9), -1), 0
    total = constant = 0.0
    contents = []
    for entry, nodes in zip(table, groups, strict=True):
        fields, count = _fields(nodes, units), len(nodes.means)
        width, length = sum(field.shape[1] for field in fields), blocks_for(count) * WIDTH
        entry[: CELLS_AT + 1] = count, width, nodes.noisy, rough, nodes.summed, size
        size += length * width
        runs = {WEIGHTS_AT: nodes.weights, LOG_WEIGHTS_AT: nodes.log_weights, ROWS_AT: nodes.rows}
        for column, run in runs.items():
            if run is not None:
                entry[column], size = size, size + length
        contents.append((fields, runs))
        total += nodes.total
        if not nodes.summed and nodes.log_weights is not None:
            constant += np.average(nodes.log_weights, weights=nodes.weights) * nodes.total
    store = aligned_zeros(size)
    for entry, (fields, runs) in zip(table.tolist(), contents, strict=True):
        length = blocks_for(entry[NODES]) * entry[FIELDS] * WIDTH
        blocks = store[entry[CELLS_AT] :][:length].reshape(-1, entry[FIELDS], WIDTH)
        for field in fields:
            _fill(blocks[:, : field.shape[1]], field)
            blocks = blocks[:, field.shape[1] :]
        for column, run in runs.items():
            if run is not None:
                store[entry[column] :][: len(run)] = run
    return Points(n, float(total), float(constant), table, store, np.empty(0, np.float32), 0)


def with_singles(points: Points) -> Points:
    """Add a single-precision copy of one group of exact rows, unless they are too many to sum in
    it or some lie too far out."""
    if points.n > _MOST_SINGLES:
        return points
    pairs, runs = -(-points.n // (2 * WIDTH)), []
    end = blocks_for(points.n) * points.groups[0, FIELDS] * WIDTH
    for run in points.store[:end], points.store[end:]:  # The weights, if any, follow the cells.
        blocks = np.zeros((2 * pairs, len(run) // blocks_for(points.n) // WIDTH, WIDTH))
        blocks.ravel()[: len(run)] = run
        runs.append(blocks.reshape(pairs, 2, *blocks.shape[1:]).swapaxes(1, 2).ravel())
    if np.abs(runs[0]).max() > _FARTHEST_SINGLE:
        return points
    size = len(runs[0]) + len(runs[1])
    singles = aligned_zeros(size // 2).view(np.float32)
    return points._replace(singles=np.concatenate(runs, out=singles))
