"""The log-likelihood's curvature at a maximum, which scales MAP's steps and gives errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grbmix.models.coordinates import Space, as_point, free_entries, pull_back, stepped
from grbmix.models.kernel.likelihood import TOTALS_ONLY, evaluate
from grbmix.models.kernel.points import Points
from grbmix.models.parameters import WEIGHT


@dataclass(frozen=True)
class Curvature:
    """Principal axes in the step coordinates of `models.steps`."""

    axes: np.ndarray
    """(p, *theta.shape): steps over which the log-likelihood would fall by a half if the
    components were known."""
    stiffness: np.ndarray
    """(p,) the share of that curvature which is left, since they are not."""


def _gradient(
    points: Points, point: np.ndarray, step: np.ndarray, space: Space
) -> tuple[np.ndarray, np.ndarray]:
    moved, theta = stepped(point, step, space)
    gradient = evaluate(points, theta, space.skewed, TOTALS_ONLY)[1]
    metric = np.zeros_like(step)
    pull_back(moved, theta, points.n, space, gradient, metric)
    return gradient, metric


def curvature(points: Points, theta: np.ndarray, space: Space) -> Curvature:
    """By differences of the kernel's gradient."""
    point, (k, _, d) = as_point(theta, space), theta.shape
    free = free_entries(k, d, space.skewed, space.heavy)
    free[theta[:, WEIGHT, 0].argmax(), WEIGHT, 0] = False  # The weights sum to one.
    here, metric = _gradient(points, point, np.zeros_like(theta), space)
    lengths, size = np.sqrt(metric[free]), 1e-4
    hessian = np.empty((len(lengths), len(lengths)))
    for row, index, length in zip(hessian, np.argwhere(free), lengths, strict=True):
        step = np.zeros_like(theta)
        step[*index] = size * length
        row[:] = (here - _gradient(points, point, step, space)[0])[free] * lengths / size
    stiffness, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    axes = np.zeros((len(lengths), *theta.shape))
    axes[:, free] = directions.T * lengths
    return Curvature(axes, stiffness)


def spread_of_estimates(
    points: Points, theta: np.ndarray, space: Space, quantities: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Standard errors of `quantities(theta)`, by the delta method; NaN at a saddle."""
    bowl = curvature(points, theta, space)
    point = as_point(theta, space)
    size = 1e-4
    if bowl.stiffness.min() <= 0:
        return np.full_like(quantities(theta), np.nan)
    ends = np.array(
        [[stepped(point, side * axis, space)[1] for axis in bowl.axes] for side in (size, -size)]
    )
    slopes = np.subtract(*quantities(ends)) / (2 * size)
    return np.sqrt((slopes**2 / bowl.stiffness[:, None]).sum(axis=0))
