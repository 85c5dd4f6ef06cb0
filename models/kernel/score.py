"""What one pass over the data yields, and the gradient that follows from it.

A pass leaves each component's *score* in the layout of `theta`, in coordinates whitened by L:
members in WEIGHT, and the log-likelihood's derivatives in η, μ, Δ and Σ in ETA, CENTRE, SHAPE
and FACTOR. Its *moments* are ΣE[U], ΣE[UH] and ΣE[UH²] over the members. EM's M-step and the
gradient are both made from these.
"""

from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.compiling import allocating, inlined, internal
from grbmix.models.kernel.lanes import WIDTH, rows_of, take_sum
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT, B
from grbmix.models.special.scale_grid import MAX_NODES
from grbmix.models.special.tail_table import TERMS

# A component's running sums: five numbers, then two vectors and a lower triangle.
MEMBERS, BY_ETA, MOMENTS, VECTORS = 0, 1, 2, 5


class Scratch(NamedTuple):
    """The memory of one thread's passes."""

    score: np.ndarray
    moments: np.ndarray
    frames: np.ndarray
    """Each component's constants, in the layout of `theta`."""
    small: np.ndarray
    """Three d × d matrices."""
    polynomials: np.ndarray
    nodes: np.ndarray
    sums: np.ndarray
    lanes: np.ndarray


@inlined
def triangle(i: int, j: int) -> int:
    """Where entry (i, j) of a symmetric matrix lies in its packed lower triangle."""
    return (i * (i + 1) >> 1) + j if i >= j else (j * (j + 1) >> 1) + i


@inlined
def sums_each(d: int) -> int:
    return VECTORS + 2 * d + triangle(d, 0)


@allocating
def new_scratch(theta: np.ndarray) -> Scratch:
    components, _, d = theta.shape
    size = (components + 1) * (sums_each(d) + 1) * WIDTH
    raw = np.zeros(2 * size + 8)
    skip = (64 - np.int64(raw.ctypes.data) % 64) // 8
    return Scratch(
        np.zeros(theta.shape),
        np.zeros((components, 3)),
        np.zeros(theta.shape),
        np.zeros((3, d, d)),
        np.zeros((2, TERMS)),
        np.empty((MAX_NODES, 4)),
        raw[skip : skip + size],
        raw[skip + size :],
    )


@inlined
def dot(left: np.ndarray, right: np.ndarray) -> float:
    value = 0.0
    for i in range(len(left)):
        value += left[i] * right[i]
    return value


@internal
def collect_sums(scratch: Scratch) -> None:
    """Move the running sums into `score` and `moments`."""
    score, sums = scratch.score, rows_of(scratch.sums, 0)
    components, _, d = score.shape
    for k in range(components):
        first = k * sums_each(d)
        score[k, WEIGHT, 0] = take_sum(sums, first + MEMBERS)
        score[k, ETA, 0] = take_sum(sums, first + BY_ETA)
        for i in range(3):
            scratch.moments[k, i] = take_sum(sums, first + MOMENTS + i)
        first += VECTORS
        for i in range(d):
            score[k, CENTRE, i] = take_sum(sums, first + i)
            score[k, SHAPE, i] = take_sum(sums, first + d + i)
            for j in range(i + 1):
                entry = take_sum(sums, first + 2 * d + triangle(i, j))
                score[k, FACTOR + i, j] = score[k, FACTOR + j, i] = entry


@internal
def change_basis(score: np.ndarray, basis: np.ndarray, spare: np.ndarray) -> None:
    """With M = `basis`, take one component's two vectors to Mᵀv and its matrix to MᵀSM."""
    d = len(basis)
    for row in range(CENTRE, FACTOR + d):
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
    """The derivatives in log weights, η, ℓ, and in v and A where m → m + Lv and L → L(I + A)."""
    score, by_offset = scratch.score, scratch.small[0, 0]
    components, _, d = theta.shape
    gradient[0, ETA, 0] = 0.0
    for k in range(components):
        skew = theta[k, SHAPE]
        shrink = 1 / np.sqrt(1 + SPREAD * dot(skew, skew))  # L⁻¹Δ = shrink ℓ
        gradient[k, WEIGHT, 0] = score[k, WEIGHT, 0]
        gradient[0, ETA, 0] += score[k, ETA, 0]
        for i in range(d):
            gradient[k, CENTRE, i] = score[k, CENTRE, i]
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
        for later in range(i + 1, d):
            own[CENTRE, i] -= part[FACTOR + later, i] * own[CENTRE, later]
            for j in range(i + 1):
                own[FACTOR + i, j] -= part[FACTOR + later, i] * own[FACTOR + later, j]
        own[CENTRE, i] /= part[FACTOR + i, i]
        for j in range(i + 1):
            own[FACTOR + i, j] /= part[FACTOR + i, i]
