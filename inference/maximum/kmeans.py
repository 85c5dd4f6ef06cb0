"""k-means by Lloyd's rounds and Hartigan's transfers, and the moments of its clusters."""

import numpy as np

from grbmix.inference.maximum.em import SINGULAR, cholesky
from grbmix.models.kernel.compiling import compiled, inlined
from grbmix.models.kernel.lanes import (
    REGISTER,
    WIDTH,
    Lanes,
    Rows,
    absolute,
    add_product,
    rows_of,
    splat,
    take_sum,
    where,
)
from grbmix.models.parameters import CENTRE, FACTOR, WEIGHT

_MOST_ROUNDS = 100


@inlined
def _nearest(x: Rows, stretch: np.ndarray, centres: np.ndarray) -> Lanes:
    label, least = splat(0.0), splat(np.inf)
    for k in range(len(centres)):
        distance = splat(0.0)
        for i in range(len(stretch)):
            gap = (x[i] - centres[k, i]) * stretch[i]
            distance += gap * gap
        label = where(distance < least, k, label)
        least = where(distance < least, distance, least)
    return label


@compiled
def kmeans(
    cells: np.ndarray,
    weights: np.ndarray,
    stretch: np.ndarray,
    centres: np.ndarray,
    theta: np.ndarray,
    third: np.ndarray,
) -> bool:
    """Cluster from `centres`, with each column's distances multiplied by `stretch`.

    The rows' `weights` end with zeros that fill the last block.
    Fill `theta` with the clusters' shares, means and covariances, and `third` with their third
    central moments. Return False if a cluster is singular.
    """
    components, d = centres.shape
    each = 1 + d * (d + 2)
    memory = np.zeros((components * each, REGISTER))
    settled, total = False, 0.0
    for weight in weights:
        total += weight
    for sweep in range(_MOST_ROUNDS + 1):
        sums, settled = rows_of(memory, 0), settled or sweep == _MOST_ROUNDS
        for block in range(len(weights) // WIDTH):
            x = rows_of(cells, block * d)
            label = _nearest(x, stretch, centres)
            for k in range(components):
                member = where(absolute(label - k) < 0.5, rows_of(weights, block)[0], 0.0)
                add_product(sums, k * each, member, 1.0)
                for i in range(d):
                    first = k * each + 1 + i * (d + 2)
                    gap = x[i] - centres[k, i]
                    add_product(sums, first, member, x[i])
                    if settled:
                        add_product(sums, first + 1, member * gap, gap * gap)
                        for j in range(i + 1):
                            add_product(sums, first + 2 + j, member * gap, x[j] - centres[k, j])
        moved = False
        for k in range(components):
            members = take_sum(sums, k * each)
            theta[k, WEIGHT, 0] = np.log(members / total)
            for i in range(d):
                first = k * each + 1 + i * (d + 2)
                theta[k, CENTRE, i] = take_sum(sums, first) / members
                moved |= theta[k, CENTRE, i] != centres[k, i]
                centres[k, i] = theta[k, CENTRE, i]
                third[k, i] = take_sum(sums, first + 1)
                for j in range(i + 1):
                    theta[k, FACTOR + i, j] = take_sum(sums, first + 2 + j) / (members - 1)
        if settled:
            break
        settled = not moved
    memory[0, 0] = 0.0  # Keeps the array alive for as long as `sums` points into it.
    for k in range(components):
        if not cholesky(theta[k, FACTOR:]):
            return False
        for i in range(d):
            if not theta[k, FACTOR + i, i] > 1e3 * SINGULAR:
                return False
    return True


@inlined
def _square_distance(rows: np.ndarray, row: int, centres: np.ndarray, k: int) -> float:
    distance = 0.0
    for i in range(rows.shape[1]):
        distance += (rows[row, i] - centres[k, i]) ** 2
    return distance


@compiled
def transfer(rows: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> bool:
    """From where Lloyd's rounds ended, move single rows while that lowers the sum of squares, so
    as to end where Hartigan and Wong's (1979) method can. Return whether `centres` moved."""
    labels, sizes = np.zeros(len(rows), np.intp), np.zeros(len(centres))
    for row in range(len(rows)):
        least = np.inf
        for k in range(len(centres)):
            distance = _square_distance(rows, row, centres, k)
            if distance < least:
                labels[row], least = k, distance
        sizes[labels[row]] += weights[row]
    last_move = -1
    for visit in range(_MOST_ROUNDS * len(rows)):
        if visit > last_move + len(rows):
            break
        row = visit % len(rows)
        old = new = labels[row]
        weight = weights[row]
        copy = min(weight, 1.0)
        least = _square_distance(rows, row, centres, old) * sizes[old] / (sizes[old] - copy)
        for k in range(len(centres)):
            cost = _square_distance(rows, row, centres, k) * sizes[k]
            if k != old and cost < least * (sizes[k] + copy):
                new, least = k, cost / (sizes[k] + copy)
        if new != old and sizes[old] > weight + copy:
            labels[row], last_move = new, visit
            for k, gain in (old, -weight), (new, weight):
                sizes[k] += gain
                for i in range(rows.shape[1]):
                    centres[k, i] += (rows[row, i] - centres[k, i]) * gain / sizes[k]
    return last_move >= 0
