"""The unconstrained coordinates in which optimisers move.

A *point* is a `theta` with two substitutions that turn bounds into ordinary maxima: η = s², and
L⁻¹Δ = (its greatest length) × sin|u| u/|u|. A *step* adds to the log weights, s and u, and moves
each component in its own whitened frame, so that tight and broad components move alike:
m += Lv, and L ← LR, where R is lower triangular with exp of the step on its diagonal.

With measurement errors a point holds L + diag(blur) in place of L. Steps are then scaled to the
widths that are observed, and a width of zero is one more ordinary maximum.
"""

from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.compiling import compiled, inlined, internal
from grbmix.models.kernel.score import dot, unwhiten
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT, pack

LEAST_ETA = 1e-14
"""Added to s², so that formulas may divide by η."""
_LEAST_WIDTH = 1e-8
"""What stands for zero intrinsic width, in standardised units, so that L can be inverted."""


class Space(NamedTuple):
    """Which parameters are free."""

    skewed: bool
    heavy: bool
    max_shape: float
    blur: np.ndarray
    """(d,) a typical error for each column, or zero."""


def free_entries(components: int, d: int, skewed: bool, heavy: bool) -> np.ndarray:
    """A mask, in the layout of `theta`, of the entries that a step uses."""
    ones = np.ones((components, d))
    return pack(ones[:, 0], ones, np.tri(d), float(skewed), float(heavy)) > 0


@internal
def compose(part: np.ndarray, change: np.ndarray) -> None:
    """Apply a change given in a component's own coordinates: m += Lv, then L ← LR."""
    for i in range(part.shape[1]):
        part[CENTRE, i] += dot(part[FACTOR + i], change[CENTRE])
        for j in range(i + 1):
            entry = 0.0
            for between in range(j, i + 1):
                entry += part[FACTOR + i, between] * change[FACTOR + between, j]
            part[FACTOR + i, j] = entry


@compiled
def encode(theta: np.ndarray, space: Space, point: np.ndarray) -> None:
    """Make the substitutions in `point`, a copy of `theta`."""
    point[0, ETA, 0] = np.sqrt(theta[0, ETA, 0])
    for k in range(len(theta)):
        square = dot(theta[k, SHAPE], theta[k, SHAPE]) + 1e-300
        sine = np.sqrt((SPREAD + space.max_shape**-2) / (SPREAD + 1 / square))
        angle = np.arcsin(min(sine, 1.0))
        for i in range(theta.shape[2]):
            point[k, SHAPE, i] *= angle / np.sqrt(square)
            point[k, FACTOR + i, i] += space.blur[i]


@inlined
def _shape_gains(u: np.ndarray, max_shape: float) -> tuple[float, float]:
    """|ℓ| / |u|, and d|ℓ| / d|u|."""
    angle = np.sqrt(dot(u, u)) + 1e-100
    cosine = np.cos(angle)
    room = max_shape**-2 + SPREAD * cosine * cosine
    return np.sin(angle) / (angle * np.sqrt(room)), cosine * (max_shape**-2 + SPREAD) / room**1.5


@inlined
def _reflect(part: np.ndarray, axis: int, wanted: bool) -> None:
    """Negate a column of L and that entry of ℓ, which leaves the density as it was."""
    if wanted:
        part[SHAPE, axis] *= -1
        for i in range(axis, part.shape[1]):
            part[FACTOR + i, axis] *= -1


@compiled
def move(
    point: np.ndarray, step: np.ndarray, space: Space, moved: np.ndarray, theta: np.ndarray
) -> None:
    """Take `step` from `point` to `moved`, and decode that into `theta`."""
    components, rows, d = point.shape
    weights = 0.0
    for k in range(components):
        for i in range(d):
            for row in range(rows):
                additive = row != CENTRE and row < FACTOR
                moved[k, row, i] = point[k, row, i] + (step[k, row, i] if additive else 0.0)
                theta[k, row, i] = np.exp(step[k, row, i]) if row == FACTOR + i else step[k, row, i]
        compose(moved[k], theta[k])
        weights += np.exp(moved[k, WEIGHT, 0])
    for k in range(components):
        moved[k, WEIGHT, 0] -= np.log(weights)
        gain = _shape_gains(moved[k, SHAPE], space.max_shape)[0] if space.skewed else 0.0
        for row in range(rows):
            for i in range(d):
                theta[k, row, i] = moved[k, row, i] * (gain if row == SHAPE else 1.0)
        for j in range(d):
            if space.blur[j] > 0:
                width = moved[k, FACTOR + j, j] - space.blur[j]
                _reflect(theta[k], j, width < 0)
                theta[k, FACTOR + j, j] = max(abs(width), 1e-6 * space.blur[j], _LEAST_WIDTH)
    theta[0, ETA, 0] = moved[0, ETA, 0] ** 2 + LEAST_ETA if space.heavy else 0.0


@internal
def _into_blurred_frame(
    point: np.ndarray, part: np.ndarray, blur: np.ndarray, own: np.ndarray
) -> None:
    """Take one component's gradient from the frame of its L to that of its point."""
    d = len(blur)
    unwhiten(part, own)
    for i in range(d):
        _reflect(own, i, point[FACTOR + i, i] < blur[i])
    for i in range(d):
        own[CENTRE, i] *= point[FACTOR + i, i]
        for j in range(i + 1):
            own[FACTOR + i, j] *= point[FACTOR + i, i]
        for later in range(i + 1, d):
            own[CENTRE, i] += point[FACTOR + later, i] * own[CENTRE, later]
            for j in range(i + 1):
                own[FACTOR + i, j] += point[FACTOR + later, i] * own[FACTOR + later, j]


@compiled
def pull_back(
    point: np.ndarray,
    theta: np.ndarray,
    n: int,
    space: Space,
    gradient: np.ndarray,
    metric: np.ndarray,
) -> None:
    """Turn the `local_gradient` at `theta` into the gradient in the step; fill in EM's metric."""
    components, rows, d = point.shape
    gradient[0, ETA, 0] *= 2 * point[0, ETA, 0]
    for k in range(components):
        if dot(space.blur, space.blur) > 0:
            _into_blurred_frame(point[k], theta[k], space.blur, gradient[k])
        expected = n * np.exp(point[k, WEIGHT, 0])
        gradient[k, WEIGHT, 0] -= expected
        u, across, along = point[k, SHAPE], 0.0, 0.0
        if space.skewed:
            across, along = _shape_gains(u, space.max_shape)
        radial = (along - across) * dot(gradient[k, SHAPE], u) / (dot(u, u) + 1e-200)
        for i in range(d):
            gradient[k, SHAPE, i] = across * gradient[k, SHAPE, i] + radial * u[i]
            for row in range(rows):
                metric[k, row, i] = 1 / (expected + 1)
            metric[k, FACTOR + i, i] *= 0.5
            metric[k, SHAPE, i] *= 2.0
    metric[0, ETA, 0] = 1 / n


def as_point(theta: np.ndarray, space: Space) -> np.ndarray:
    point = theta.copy()
    encode(theta, space, point)
    return point


def stepped(point: np.ndarray, step: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The point that `step` leads to, and its `theta`."""
    moved, theta = np.empty_like(point), np.empty_like(point)
    move(point, step, space, moved, theta)
    return moved, theta
