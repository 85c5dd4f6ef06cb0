"""Starts for a cluster that is too small for random starts to hit, or for a subsample to show."""

import weakref

import numpy as np

from grbmix.inference.problem import Problem
from grbmix.models.kernel.likelihood import each_row
from grbmix.models.parameters import CENTRE, FACTOR, SHAPE, WEIGHT

_MOST_ROWS = 1 << 18
_PATCHES = (32, 128)
_TIGHTEST = 10.0
"""The most that a row of a crowd is taken to gain in each column: a width of e⁻¹⁰."""
_ORDERS: weakref.WeakKeyDictionary[Problem, np.ndarray] = weakref.WeakKeyDictionary()


def _in_patches(problem: Problem) -> np.ndarray:
    """Complete rows, as (patches, rows) of a balanced k-d tree, whose neighbours make boxes too."""
    if problem not in _ORDERS:
        values = problem.census.values
        rows: np.ndarray = np.flatnonzero(~np.isnan(values.sum(axis=1)))
        levels = int(np.log2(max(min(len(rows), _MOST_ROWS) / _PATCHES[0], 1)))
        size = min(len(rows), _MOST_ROWS) >> levels
        rows = np.random.default_rng(0).choice(rows, (1, size << levels), replace=False)
        for _ in range(levels):  # Halve each part along the column in which it is widest.
            widest = values[rows[:, :32]].std(axis=1).argmax(axis=1)
            order = values[rows, widest[:, None]].argpartition(rows.shape[1] // 2, axis=1)
            rows = np.take_along_axis(rows, order, axis=1).reshape(2 * len(rows), -1)
        _ORDERS[problem] = rows
    return _ORDERS[problem]


def _with_component(theta: np.ndarray, centre: np.ndarray, share: float) -> np.ndarray:
    extra = theta[theta[:, WEIGHT, 0].argmax()].copy()
    extra[CENTRE], extra[WEIGHT, 0], extra[SHAPE] = centre, np.log(share), 0
    return np.concatenate([theta, extra[None]])


def on_densest_patch(problem: Problem, theta: np.ndarray, densities: np.ndarray) -> list:
    """On the patch with the most rows beyond what `theta` expects, if chance cannot explain it."""
    leaves, d = _in_patches(problem), problem.columns
    best, starts = 2 * np.log(len(leaves) + 1), []
    for size in _PATCHES[: 1 + (len(leaves) > 4)] if leaves.size >= _PATCHES[0] else ():
        rows = leaves.reshape(-1, leaves.shape[1] * size // _PATCHES[0])
        values, share = problem.census.values[rows], rows.shape[1] / rows.size
        widths = np.maximum(values.std(axis=1), np.sqrt(problem.census.grain) + 1e-6)
        found = np.log(share) - np.log(widths).sum(axis=1) - d / 2 * (np.log(2 * np.pi) + 1)
        excess = np.maximum(found - densities[rows].mean(axis=1), 0)
        gains = rows.shape[1] * (excess - 1 + np.exp(-excess))
        if gains.max() > best:
            best, patch = gains.max(), gains.argmax()
            starts = [_with_component(theta, values[patch].mean(axis=0), 2 * share)]
            starts[0][-1, FACTOR : FACTOR + d] = np.diag(2 * widths[patch])
    return starts


def on_a_crowd(problem: Problem, theta: np.ndarray) -> list[np.ndarray]:
    """`theta` with one more component, where rows crowd far beyond what it expects; or nothing."""
    return on_densest_patch(problem, theta, each_row(problem.points, theta)[0])


def overlooked(problem: Problem, theta: np.ndarray, target: float, rare: int) -> list[np.ndarray]:
    """`theta` with one more component: on a crowd, and on the worst-fitted row.

    Neither is tried if fitting `rare` rows far better than any is now would not reach `target`.
    """
    densities = each_row(problem.points, theta)[0]
    weights = (
        np.ones(len(problem)) if problem.observed.weights is None else problem.observed.weights
    )
    room = -np.partition(weights * (densities - densities.max()), rare)[:rare].sum()
    wanted = target - weights @ densities
    starts = []
    if room + rare * _TIGHTEST * problem.columns * weights.mean() > wanted:
        starts = on_densest_patch(problem, theta, densities)
    if room > wanted:
        worst = np.nan_to_num(problem.census.values[densities.argmin()])
        starts.append(_with_component(theta, worst, 10 / len(problem)))
    return starts
