"""The unconstrained coordinates in which optimisers move.

A *point* is a `theta` with two substitutions that turn bounds into ordinary maxima: η = s², and
L⁻¹Δ = (its greatest length) × sin|u| u/|u|. A *step* adds to the log weights, s and u, and moves
each component in its own whitened frame, so that tight and broad components move alike:
m += Lv, and L ← LR, where R is lower triangular with exp of the step on its diagonal.
"""

from typing import NamedTuple

import numpy as np

from grbmix.models.blocks import Points
from grbmix.models.compiling import compiled, inlined, internal
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT, pack
from grbmix.models.score import dot

LEAST_ETA = 1e-14
"""Added to s², so that formulas may divide by η."""


class Space(NamedTuple):
    """Which parameters are free."""

    skewed: bool
    heavy: bool
    max_shape: float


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
def encode(theta: np.ndarray, max_shape: float, point: np.ndarray) -> None:
    """Write s and u into `point`, a copy of `theta`."""
    point[0, ETA, 0] = np.sqrt(theta[0, ETA, 0])
    for k in range(len(theta)):
        square = dot(theta[k, SHAPE], theta[k, SHAPE]) + 1e-300
        sine = np.sqrt((SPREAD + max_shape**-2) / (SPREAD + 1 / square))
        angle = np.arcsin(min(sine, 1.0))
        for i in range(theta.shape[2]):
            point[k, SHAPE, i] *= angle / np.sqrt(square)


@inlined
def _shape_gains(u: np.ndarray, max_shape: float) -> tuple[float, float]:
    """|ℓ| / |u|, and d|ℓ| / d|u|."""
    angle = np.sqrt(dot(u, u)) + 1e-100
    cosine = np.cos(angle)
    room = max_shape**-2 + SPREAD * cosine * cosine
    return np.sin(angle) / (angle * np.sqrt(room)), cosine * (max_shape**-2 + SPREAD) / room**1.5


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
    theta[0, ETA, 0] = moved[0, ETA, 0] ** 2 + LEAST_ETA if space.heavy else 0.0


@inlined
def _blur(part: np.ndarray, points: Points, i: int) -> float:
    """How many times the errors widen a component's variance along its i-th axis."""
    return 1 + points.noise[i] / part[FACTOR + i, i] ** 2


@internal
def step_length(point: np.ndarray, points: Points, step: np.ndarray) -> float:
    """A step's largest entry, with shifts measured in widths as the errors blur them."""
    longest = 0.0
    for k in range(len(point)):
        for i in range(point.shape[2]):
            shift = abs(step[k, CENTRE, i])
            for j in range(i):
                shift = max(shift, abs(step[k, FACTOR + i, j]))
            longest = max(
                longest, shift / np.sqrt(_blur(point[k], points, i)), abs(step[k, FACTOR + i, i])
            )
            longest = max(
                longest, abs(step[k, WEIGHT, i]), abs(step[k, ETA, i]), abs(step[k, SHAPE, i])
            )
    return longest


@compiled
def pull_back(
    point: np.ndarray, points: Points, space: Space, gradient: np.ndarray, metric: np.ndarray
) -> None:
    """Turn a `local_gradient` into the gradient in the step, and fill in EM's metric."""
    (components, _, d), n = point.shape, points.n
    gradient[0, ETA, 0] *= 2 * point[0, ETA, 0]
    for k in range(components):
        expected = n * np.exp(point[k, WEIGHT, 0])
        gradient[k, WEIGHT, 0] -= expected
        u, across, along = point[k, SHAPE], 0.0, 0.0
        if space.skewed:
            across, along = _shape_gains(u, space.max_shape)
        radial = (along - across) * dot(gradient[k, SHAPE], u) / (dot(u, u) + 1e-200)
        for i in range(d):
            gradient[k, SHAPE, i] = across * gradient[k, SHAPE, i] + radial * u[i]
            blur = _blur(point[k], points, i) / (expected + 1)
            metric[k, WEIGHT, i], metric[k, CENTRE, i] = 1 / (expected + 1), blur
            metric[k, SHAPE, i] = 2 / (expected + 1)
            for j in range(i + 1):
                metric[k, FACTOR + i, j] = blur / 2 if i == j else blur
    metric[0, ETA, 0] = 1 / n


def as_point(theta: np.ndarray, max_shape: float) -> np.ndarray:
    point = theta.copy()
    encode(theta, float(max_shape), point)
    return point


def stepped(point: np.ndarray, step: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The point that `step` leads to, and its `theta`."""
    moved, theta = np.empty_like(point), np.empty_like(point)
    move(point, step, space, moved, theta)
    return moved, theta
