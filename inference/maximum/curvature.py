"""The log-likelihood's curvature at a maximum, which scales steps and gives errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Space, as_point, pull_back, stepped
from grbmix.models.kernel.likelihood import evaluate
from grbmix.models.parameters import WEIGHT
from grbmix.models.spec import Model

_NUDGE = 1e-4
_SLACK = 1e-3
"""A stand-in is not trusted to show a smaller stiffness."""


@dataclass(frozen=True)
class Curvature:
    """Principal axes in the step coordinates of `space`, which has one for each parameter."""

    space: Space
    axes: np.ndarray
    """(p, p): each row is a step over which the log-likelihood would fall by a half if the
    components were known."""
    stiffness: np.ndarray
    """(p,) the share of that curvature which is left, since they are not."""


def slope_at(
    problem: Problem, point: np.ndarray, step: np.ndarray, space: Space
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient in the step, and EM's metric."""
    moved, theta = stepped(point, step, space)
    local = evaluate(problem.points, theta[None], space.skewed)[1][0]
    gradient, metric = np.zeros((2, space.size))
    pull_back(moved, theta, problem.points.total, space, local, gradient, metric)
    return gradient, metric


def curvature(
    problem: Problem,
    theta: np.ndarray,
    model: Model,
    settings: Settings,
    threads: Threads | None = None,
) -> Curvature:
    space = problem.space(model, settings, reference=int(theta[:, WEIGHT, 0].argmax()))
    return _curvature_in(space, problem, theta, threads or Threads())


def guided(space: Space, stand_in: Problem, theta: np.ndarray, problem: Problem) -> Space:
    """The space for a climb on `problem` from `theta`, a maximum of its stand-in."""
    bowl = _curvature_in(space, stand_in, theta, Threads())
    guide = bowl.axes.T @ (bowl.axes / np.maximum(np.abs(bowl.stiffness), _SLACK)[:, None])
    return space._replace(guide=guide * stand_in.points.total / problem.points.total)


def _curvature_in(space: Space, problem: Problem, theta: np.ndarray, threads: Threads) -> Curvature:
    """By differences of the kernel's gradient."""
    point = as_point(theta, space)
    here, metric = slope_at(problem, point, np.zeros(space.size), space)
    lengths = np.sqrt(metric)

    def slopes(steps: np.ndarray) -> list[np.ndarray]:
        return [slope_at(problem, point, step, space)[0] for step in steps]

    parts = np.array_split(np.diag(_NUDGE * lengths), min(threads.workers, space.size))
    there = np.concatenate(list(threads.map(slopes, parts)))
    hessian = (here - there) * lengths / _NUDGE
    stiffness, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    return Curvature(space, directions.T * lengths, stiffness)


def spread_of_estimates(
    bowl: Curvature, theta: np.ndarray, quantities: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Standard errors of `quantities(theta)`, by the delta method; NaN at a saddle."""
    if bowl.stiffness.min() <= 0:
        return np.full_like(quantities(theta), np.nan)
    point, sides = as_point(theta, bowl.space), (_NUDGE, -_NUDGE)
    ends = [[stepped(point, side * axis, bowl.space)[1] for axis in bowl.axes] for side in sides]
    with np.errstate(invalid="ignore"):
        slopes = np.subtract(*quantities(np.array(ends))) / (2 * _NUDGE)
    return np.sqrt((slopes**2 / bowl.stiffness[:, None]).sum(axis=0))
