"""Lloyd's k-means, and the moments of its clusters."""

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
    lane_numbers,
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
    n: int,
    stretch: np.ndarray,
    centres: np.ndarray,
    theta: np.ndarray,
    third: np.ndarray,
) -> bool:
    """Cluster from `centres`, with each column's distances multiplied by `stretch`.

    Fill `theta` with the clusters' shares, means and covariances, and `third` with their third
    central moments. Return False if a cluster is singular.
    """
    components, d = centres.shape
    each = 1 + d * (d + 2)
    memory = np.zeros((components * each, REGISTER))
    settled = False
    for sweep in range(_MOST_ROUNDS + 1):
        sums, settled = rows_of(memory, 0), settled or sweep == _MOST_ROUNDS
        for block in range((n + WIDTH - 1) // WIDTH):
            x = rows_of(cells, block * d)
            label = where(lane_numbers(block * WIDTH) < n, _nearest(x, stretch, centres), -1.0)
            for k in range(components):
                member = where(absolute(label - k) < 0.5, 1.0, 0.0)
                add_product(sums, k * each, member, 1.0)
                for i in range(d):
                    first = k * each + 1 + i * (d + 2)
                    gap = member * (x[i] - centres[k, i])
                    add_product(sums, first, member, x[i])
                    if settled:
                        add_product(sums, first + 1, gap * gap, gap)
                        for j in range(i + 1):
                            add_product(sums, first + 2 + j, gap, x[j] - centres[k, j])
        moved = False
        for k in range(components):
            members = take_sum(sums, k * each)
            theta[k, WEIGHT, 0] = np.log(members / n)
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
