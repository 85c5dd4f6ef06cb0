"""Undo label switching among draws or replicates, by the method of Stephens (2000).

Each draw takes the order of components that brings its memberships closest, in Kullback-Leibler
divergence, to the draws' average memberships. The average is then updated, until nothing changes.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from grbmix.inference.problem import Problem
from grbmix.models.kernel.likelihood import each_draw, each_row
from grbmix.models.parameters import permute

_ROWS = 256
_DRAWS_AT_ONCE = 512
_MOST_ROUNDS = 10


def best_orders(gains: np.ndarray) -> np.ndarray:
    """For each (K, K) matrix, the column that each row takes to maximise the total."""
    orders = gains.argmax(axis=2)
    clashing = (np.sort(orders) != np.arange(gains.shape[1])).any(axis=1)
    for draw in np.flatnonzero(clashing):
        orders[draw] = linear_sum_assignment(gains[draw], maximize=True)[1]
    return orders


def relabel(thetas: np.ndarray, pivot: np.ndarray, problem: Problem) -> np.ndarray:
    """(S, K, ...) standardised draws, reordered to match each other and, at first, `pivot`."""
    return permute(thetas, matching_orders(thetas, pivot, problem))


def matching_orders(thetas: np.ndarray, pivot: np.ndarray, problem: Problem) -> np.ndarray:
    """(S, K): the orders that `relabel` gives."""
    # Judge on a few rows, drawn so that every component has its share of them.
    shares = each_row(problem.points, pivot)[1] + 1e-100
    counted = (
        shares if problem.observed.weights is None else shares * problem.observed.weights[:, None]
    )
    chances = (counted / counted.sum(axis=0)).mean(axis=1)
    rows = np.random.default_rng(0).choice(len(chances), _ROWS, p=chances)
    points, average = problem.subset(rows).points, shares[rows].T
    orders = np.tile(np.arange(len(pivot)), (len(thetas), 1))
    for _ in range(_MOST_ROUNDS):
        log_average, before, total = np.log(average + 1e-12), orders.copy(), np.zeros_like(average)
        for first in range(0, len(thetas), _DRAWS_AT_ONCE):
            part = slice(first, first + _DRAWS_AT_ONCE)
            memberships = each_draw(points, thetas[part])[1]
            orders[part] = best_orders(log_average @ memberships.mT)
            total += memberships[np.arange(len(memberships))[:, None], orders[part]].sum(axis=0)
        average = np.divide(total, len(thetas))
        if (orders == before).all():
            break
    return orders
