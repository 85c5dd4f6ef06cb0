"""The unconstrained coordinates in which optimisers move.

A *point* is a `theta` with three substitutions that turn bounds into ordinary maxima: η = s², the
background's share is sin²t, and L⁻¹Δ = (its greatest length) × sin|u| u/|u|. A *step* is a vector,
which `Model.slots` spreads over a point. It adds to the log weights and their slopes, s, t and u,
and moves each component in its own whitened frame, so that tight and broad components move alike:
m += Lv, and L ← LR, where R is lower triangular with exp of the step on its diagonal.

With measurement errors a point holds L + diag(blur) in place of L. Steps are then scaled to the
widths that are observed, and a width of zero is one more ordinary maximum.
"""

from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.compiling import compiled, inlined, internal
from grbmix.models.kernel.score import dot, moves_centre, unwhiten
from grbmix.models.parameters import BACKGROUND, CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT
from grbmix.models.spec import Model
from grbmix.models.special.scale_grid import LEAST_ETA

LEAST_SHARE = 1e-14
"""The background's share stays this far from 0 and 1."""
_LEAST_WIDTH = 1e-8
"""What stands for zero intrinsic width, in standardised units, so that L can be inverted."""


class Space(NamedTuple):
    """Which parameters are free."""

    slots: np.ndarray
    size: int
    """The length of a step."""
    skewed: bool
    heavy: bool
    max_shape: float
    blur: np.ndarray
    """(d,) a typical error for each column, or zero."""
    aspect: np.ndarray
    """(d,) the proportions that a sphere has in these units."""
    guide: np.ndarray = np.empty((0, 0))
    """(size, size) from a gradient to the step to the maximum, if that is roughly known."""

    @classmethod
    def of(
        cls,
        model: Model,
        max_shape: float,
        blur: np.ndarray,
        aspect: np.ndarray,
        reference: int | None = None,
    ) -> "Space":
        slots, family = model.slots(len(blur), reference), model.family
        if model.scales == "spherical":
            blur = aspect * (blur / aspect).min()
        size = int(slots.max()) + 1
        return cls(slots, size, family.skewed, family.heavy, float(max_shape), blur, aspect)


@internal
def compose(part: np.ndarray, change: np.ndarray) -> None:
    """Apply a change given in a component's own coordinates: m += Lv, then L ← LR."""
    for i in range(part.shape[1]):
        for row in range(CENTRE, len(part)):
            if moves_centre(part, row):
                part[row, i] += dot(part[FACTOR + i], change[row])
        for j in range(i + 1):
            entry = 0.0
            for between in range(j, i + 1):
                entry += part[FACTOR + i, between] * change[FACTOR + between, j]
            part[FACTOR + i, j] = entry


@compiled
def encode(theta: np.ndarray, space: Space, point: np.ndarray) -> None:
    """Make the substitutions in `point`, a copy of `theta`."""
    for k in range(len(theta)):
        point[k, ETA, 0] = np.sqrt(theta[k, ETA, 0])
        point[k, BACKGROUND, 0] = np.arcsin(np.sqrt(theta[k, BACKGROUND, 0]))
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
                slot = space.slots[k, row, i]
                change = step[slot] if slot >= 0 else 0.0
                whitened = FACTOR <= row < FACTOR + d or moves_centre(point[k], row)
                moved[k, row, i] = point[k, row, i] + (0.0 if whitened else change)
                theta[k, row, i] = np.exp(change) if row == FACTOR + i else change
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
        theta[k, ETA, 0] = moved[k, ETA, 0] ** 2 + LEAST_ETA if space.heavy else 0.0
        if space.slots[k, BACKGROUND, 0] >= 0:
            share = np.sin(moved[k, BACKGROUND, 0]) ** 2
            theta[k, BACKGROUND, 0] = share * (1 - 2 * LEAST_SHARE) + LEAST_SHARE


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
        for row in range(CENTRE, len(part)):
            if moves_centre(part, row):
                own[row, i] *= point[FACTOR + i, i]
                for later in range(i + 1, d):
                    own[row, i] += point[FACTOR + later, i] * own[row, later]
        for j in range(i + 1):
            own[FACTOR + i, j] *= point[FACTOR + i, i]
            for later in range(i + 1, d):
                own[FACTOR + i, j] += point[FACTOR + later, i] * own[FACTOR + later, j]


@compiled
def pull_back(
    point: np.ndarray,
    theta: np.ndarray,
    total: float,
    space: Space,
    local: np.ndarray,
    gradient: np.ndarray,
    metric: np.ndarray,
) -> None:
    """From the `local_gradient` at `theta`, which is spent, to the gradient in the step.

    Also fill in EM's metric: one over the information, were each row's component known.
    """
    components, rows, d = point.shape
    for slot in range(space.size):
        gradient[slot] = metric[slot] = 0.0
    for k in range(components):
        if dot(space.blur, space.blur) > 0:
            _into_blurred_frame(point[k], theta[k], space.blur, local[k])
        local[k, ETA, 0] *= 2 * point[k, ETA, 0]
        local[k, BACKGROUND, 0] *= np.sin(2 * point[k, BACKGROUND, 0])
        members = total * np.exp(point[k, WEIGHT, 0]) + 1
        u, across, along = point[k, SHAPE], 0.0, 0.0
        if space.skewed:
            across, along = _shape_gains(u, space.max_shape)
        radial = (along - across) * dot(local[k, SHAPE], u) / (dot(u, u) + 1e-200)
        for i in range(d):
            local[k, SHAPE, i] = across * local[k, SHAPE, i] + radial * u[i]
            for row in range(rows):
                slot, information = space.slots[k, row, i], members
                if row in (FACTOR + i, SHAPE):
                    information *= 0.5 if row == SHAPE else 2.0
                if slot >= 0:
                    gradient[slot] += local[k, row, i]
                    metric[slot] += information
    for slot in range(space.size):
        metric[slot] = 1 / metric[slot]


@compiled
def conform(theta: np.ndarray, space: Space) -> None:
    """Make any `theta` one of this space: average what is shared, and drop what is absent."""
    (components, _, d), slots = theta.shape, space.slots
    sums = np.zeros((2, space.size))
    for averaging in (True, False):
        for k in range(components):
            for row in range(ETA, FACTOR + d):
                for i in range(d - 1, -1, -1):
                    slot, unit = slots[k, row, i], space.aspect[i] if row == FACTOR + i else 1.0
                    if slot < 0:
                        theta[k, row, i] = 0.0
                    elif averaging:
                        if row == FACTOR + i and slots[k, row, 0] < 0:
                            theta[k, row, i] = np.sqrt(dot(theta[k, row], theta[k, row]))
                        weight = np.exp(theta[k, WEIGHT, 0]) + 1e-100
                        sums[0, slot] += weight
                        sums[1, slot] += weight * theta[k, row, i] / unit
                    else:
                        theta[k, row, i] = unit * sums[1, slot] / sums[0, slot]


def as_point(theta: np.ndarray, space: Space) -> np.ndarray:
    point = theta.copy()
    encode(theta, space, point)
    return point


def stepped(point: np.ndarray, step: np.ndarray, space: Space) -> tuple[np.ndarray, np.ndarray]:
    """The point that `step` leads to, and its `theta`."""
    moved, theta = np.empty_like(point), np.empty_like(point)
    move(point, np.ascontiguousarray(step), space, moved, theta)
    return moved, theta


class Flat(NamedTuple):
    """No priors. The PyMC model's free variable is a step from `anchor`."""

    anchor: np.ndarray
    space: Space

    @property
    def data(self) -> dict[str, np.ndarray]:
        """The values of that model's data variables."""
        space = self.space
        given = {"anchor": as_point(self.anchor, space), "slots": space.slots, "blur": space.blur}
        return given | {"max_shape": np.array(space.max_shape)}
