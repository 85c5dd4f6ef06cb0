"""What one pass over the data yields, and the gradient that follows from it.

A pass leaves each component's *score* in the layout of `theta`, in coordinates whitened by L: the
log-likelihood's derivatives in the log weight, η, the background, μ, Δ, Σ and the slopes. Its
*moments* are ΣE[U], ΣE[UH] and ΣE[UH²] over the members, and their number. EM's M-step and the
gradient are both made from these.
"""

from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.compiling import allocating, inlined, internal
from grbmix.models.kernel.density import TAILS
from grbmix.models.kernel.lanes import WIDTH, Rows, take_sum
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, B
from grbmix.models.special.scale_grid import MAX_NODES

# A component's running sums: five numbers, then two vectors and a lower triangle.
MEMBERS, BY_ETA, MOMENTS, VECTORS = 0, 1, 2, 5
# The columns of `moments`.
SUM_U, SUM_UH, SUM_UHH, SUM_ONE = range(4)


class Scratch(NamedTuple):
    """The memory of one thread's passes."""

    score: np.ndarray
    moments: np.ndarray
    part: np.ndarray
    part_moments: np.ndarray
    """The score and moments of one group of rows."""
    frames: np.ndarray
    """Each component's constants, in the layout of `theta`."""
    small: np.ndarray
    """Three d × d matrices."""
    tails: np.ndarray
    scale_nodes: np.ndarray
    sums: np.ndarray
    lanes: np.ndarray
    """What a pass keeps of each component while it works on one block."""
    covariate_sums: np.ndarray
    covariate_lanes: np.ndarray
    by_node: np.ndarray
    """Each node's memberships and log density, and then its weight."""


@inlined
def triangle(i: int, j: int) -> int:
    """Where entry (i, j) of a symmetric matrix lies in its packed lower triangle."""
    return (i * (i + 1) >> 1) + j if i >= j else (j * (j + 1) >> 1) + i


@inlined
def sums_each(d: int) -> int:
    return VECTORS + 2 * d + triangle(d, 0)


@inlined
def covariates_of(theta: np.ndarray) -> int:
    return (theta.shape[1] - FACTOR - theta.shape[2]) >> 1


@allocating
def _aligned(rows: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    raw = np.zeros(rows * WIDTH + 8)
    skip = (64 - np.int64(raw.ctypes.data) % 64) // 8
    return raw[skip : skip + rows * WIDTH]


@allocating
def new_scratch(theta: np.ndarray, node_blocks: int) -> Scratch:
    """`node_blocks` is the length of the longest group whose nodes are gathered into rows."""
    components, _, d = theta.shape
    kept = (components + 1) * (sums_each(d) + 1)
    return Scratch(
        np.zeros(theta.shape),
        np.zeros((components, 4)),
        np.zeros(theta.shape),
        np.zeros((components, 4)),
        np.zeros(theta.shape),
        np.zeros((3, d, d)),
        np.zeros(components, TAILS),
        np.empty((components, MAX_NODES, 4)),
        _aligned(kept),
        _aligned(kept),
        _aligned(components * (1 + covariates_of(theta) * (d + 1))),
        _aligned(components + d),
        _aligned(node_blocks * (components + 2)),
    )


@inlined
def dot(left: np.ndarray, right: np.ndarray) -> float:
    value = 0.0
    for i in range(len(left)):
        value += left[i] * right[i]
    return value


@internal
def collect_sums(scratch: Scratch, sums: Rows) -> None:
    """Move the running sums into `part` and `part_moments`."""
    score = scratch.part
    components, _, d = score.shape
    for k in range(components):
        first = k * sums_each(d)
        scratch.part_moments[k, SUM_ONE] = take_sum(sums, first + MEMBERS)
        score[k, ETA, 0] = take_sum(sums, first + BY_ETA)
        for i in range(3):
            scratch.part_moments[k, i] = take_sum(sums, first + MOMENTS + i)
        first += VECTORS
        for i in range(d):
            score[k, CENTRE, i] = take_sum(sums, first + i)
            score[k, SHAPE, i] = take_sum(sums, first + d + i)
            for j in range(i + 1):
                entry = take_sum(sums, first + 2 * d + triangle(i, j))
                score[k, FACTOR + i, j] = score[k, FACTOR + j, i] = entry


@inlined
def is_weight_slope(slab: np.ndarray, row: int) -> bool:
    slopes = FACTOR + slab.shape[1]
    return slopes <= row < (slopes + len(slab)) >> 1


@inlined
def moves_centre(slab: np.ndarray, row: int) -> bool:
    """Whether this row is the centre, or one of its slopes."""
    return row == CENTRE or row >= (FACTOR + slab.shape[1] + len(slab)) >> 1


@internal
def change_basis(score: np.ndarray, basis: np.ndarray, spare: np.ndarray) -> None:
    """With M = `basis`, take one component's vectors to Mᵀv and its matrix to MᵀSM."""
    d = len(basis)
    for row in range(CENTRE, len(score)):
        if is_weight_slope(score, row):
            continue
        for j in range(d):
            spare[j] = 0.0
            for i in range(d):
                spare[j] += score[row, i] * basis[i, j]
        for j in range(d):
            score[row, j] = spare[j]
    for column in range(d):
        for j in range(d):
            spare[j] = 0.0
            for i in range(d):
                spare[j] += score[FACTOR + i, column] * basis[i, j]
        for j in range(d):
            score[FACTOR + j, column] = spare[j]


@internal
def local_gradient(theta: np.ndarray, scratch: Scratch, gradient: np.ndarray) -> None:
    """The score, but in ℓ for Δ, and in v and A where m → m + Lv and L → L(I + A)."""
    score, by_offset = scratch.score, scratch.small[0, 0]
    components, rows, d = theta.shape
    for k in range(components):
        skew = theta[k, SHAPE]
        shrink = 1 / np.sqrt(1 + SPREAD * dot(skew, skew))  # L⁻¹Δ = shrink ℓ
        for row in range(rows):
            for i in range(d):
                gradient[k, row, i] = 0.0 if FACTOR <= row < FACTOR + d else score[k, row, i]
        for i in range(d):
            pull = 2 * B * B * shrink * dot(score[k, FACTOR + i], skew)
            by_offset[i] = score[k, SHAPE, i] - B * score[k, CENTRE, i] + pull
            for j in range(i + 1):
                entry = 2 * score[k, FACTOR + i, j] + by_offset[i] * shrink * skew[j]
                gradient[k, FACTOR + i, j] = entry
        along = SPREAD * shrink * shrink * dot(by_offset, skew)
        for i in range(d):
            gradient[k, SHAPE, i] = shrink * (by_offset[i] - along * skew[i])


@internal
def unwhiten(part: np.ndarray, own: np.ndarray) -> None:
    """Multiply one component's `local_gradient` by L⁻ᵀ, to give the derivatives in m and L."""
    d = part.shape[1]
    for i in range(d - 1, -1, -1):
        for row in range(CENTRE, len(part)):
            if moves_centre(part, row):
                for later in range(i + 1, d):
                    own[row, i] -= part[FACTOR + later, i] * own[row, later]
                own[row, i] /= part[FACTOR + i, i]
        for j in range(i + 1):
            for later in range(i + 1, d):
                own[FACTOR + i, j] -= part[FACTOR + later, i] * own[FACTOR + later, j]
            own[FACTOR + i, j] /= part[FACTOR + i, i]
