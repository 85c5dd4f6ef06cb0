"""The compiled log-likelihood: its total, its gradient, and its value for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from grbmix.models.kernel.compiling import compiled
from grbmix.models.kernel.exact_pass import exact_pass
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.noisy_pass import noisy_pass
from grbmix.models.kernel.points import Points, aligned_zeros, from_blocks
from grbmix.models.kernel.score import Scratch, local_gradient, new_scratch
from grbmix.models.parameters import SHAPE


def data_pass(
    points: Points, theta: np.ndarray, skewed: bool, scratch: Scratch, pointwise: np.ndarray
) -> float:
    """Return the log-likelihood, and leave the score in `scratch`. For compiled callers only.

    Unless `pointwise` is empty, fill it instead: (blocks, K + 1, WIDTH), with each row's
    memberships and then its log density.
    """
    raise TypeError("data_pass can only be called from compiled code")


@overload(data_pass, strict=False, inline="always")
def _choose_pass(points: Any, theta: Any, skewed: Any, scratch: Any, pointwise: Any) -> Callable:
    chosen = exact_pass if points[Points._fields.index("variances")] == types.none else noisy_pass
    return lambda points, theta, skewed, scratch, pointwise: chosen(
        points, theta, skewed, scratch, pointwise
    )


@compiled
def evaluate(
    points: Points, theta: np.ndarray, skewed: bool, pointwise: np.ndarray
) -> tuple[float, np.ndarray]:
    """The log-likelihood and its `local_gradient`; `pointwise` is as in `data_pass`."""
    scratch, gradient = new_scratch(theta), np.zeros(theta.shape)
    loglik = data_pass(points, theta, skewed, scratch, pointwise)
    local_gradient(theta, scratch, gradient)
    return loglik, gradient


TOTALS_ONLY = np.empty((0, 0, 0))


def each_row(points: Points, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log density (n,) and memberships (n, K)."""
    pointwise = aligned_zeros(len(points.values), len(theta) + 1, WIDTH)
    evaluate(points, theta, bool(theta[:, SHAPE].any()), pointwise)
    rows = from_blocks(pointwise, points.n)
    return rows[-1], rows[:-1].T


@compiled
def _evaluate_many(points: Points, thetas: np.ndarray, skewed: bool, pointwise: np.ndarray) -> None:
    for draw in range(len(thetas)):
        evaluate(points, thetas[draw], skewed, pointwise[draw])


def each_draw(points: Points, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`each_row` for S parameter draws: log densities (S, n) and memberships (S, K, n)."""
    draws, components = thetas.shape[:2]
    pointwise = aligned_zeros(draws, len(points.values), components + 1, WIDTH)
    _evaluate_many(points, np.ascontiguousarray(thetas), bool(thetas[:, :, SHAPE].any()), pointwise)
    rows = from_blocks(pointwise, points.n)
    return rows[:, -1], rows[:, :-1]
