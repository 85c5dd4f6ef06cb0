"""Accelerated EM: quasi-Newton steps on the gradient that the E-step gives for free.

It is L-BFGS started from EM's own metric (each component's parameters scaled by one over its
members), after Jamshidian and Jennrich (1997). It moves in the coordinates of `models.coordinates`.
"""

import numpy as np

from grbmix.inference.maximum.em import is_degenerate
from grbmix.models.coordinates import Space, encode, move, pull_back
from grbmix.models.kernel.compiling import compiled, inlined, internal
from grbmix.models.kernel.likelihood import data_pass, scratch_for
from grbmix.models.kernel.points import Points
from grbmix.models.kernel.score import dot, local_gradient

OUTCOMES = ("converged", "abandoned", "unconverged", "collapsed")
CONVERGED, ABANDONED, UNCONVERGED, COLLAPSED = range(4)
SAME_MAXIMUM = 0.01
"""Log-likelihoods this close count as equal."""

_MEMORY = 24
_TOLERANCE = 1e-6
"""A climb has converged when three steps in a row gain, and promise, less than this."""
_WINDOW, _PATIENCE = 8, 10.0
"""It is abandoned when the last steps' gain, so many times over, would not reach the target."""
_LONGEST_STEP = 1.0


@inlined
def _add(vectors: np.ndarray, target: int, keep: float, source: int, amount: float) -> None:
    for i in range(vectors.shape[1]):
        vectors[target, i] = keep * vectors[target, i] + amount * vectors[source, i]


@internal
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.size):
        out.flat[i] = source.flat[i]


# The rows of one array of vectors. Past steps and gradient changes follow in pairs.
_GRADIENT, _NEW_GRADIENT, _METRIC, _STEP, _PAIRS = range(5)


@internal
def _direction(vectors: np.ndarray, numbers: np.ndarray, pairs: int) -> None:
    """L-BFGS's two loops. `numbers` holds 1/(s·y) for each pair, and room for a second row."""
    _add(vectors, _STEP, 0.0, _GRADIENT, 1.0)
    oldest, scale = max(0, pairs - _MEMORY), 1.0
    for pair in range(pairs - 1, oldest - 1, -1):
        slot = pair % _MEMORY
        numbers[1, slot] = numbers[0, slot] * dot(vectors[_PAIRS + 2 * slot], vectors[_STEP])
        _add(vectors, _STEP, 1.0, _PAIRS + 2 * slot + 1, -numbers[1, slot])
    if pairs:
        slot, length = (pairs - 1) % _MEMORY, 0.0
        for i in range(vectors.shape[1]):
            length += vectors[_PAIRS + 2 * slot + 1, i] ** 2 * vectors[_METRIC, i]
        scale = 1.5 / (numbers[0, slot] * length)
    for i in range(vectors.shape[1]):
        vectors[_STEP, i] *= scale * vectors[_METRIC, i]
    for pair in range(oldest, pairs):
        slot = pair % _MEMORY
        back = numbers[0, slot] * dot(vectors[_PAIRS + 2 * slot + 1], vectors[_STEP])
        _add(vectors, _STEP, 1.0, _PAIRS + 2 * slot, numbers[1, slot] - back)


@compiled
def climb(
    points: Points,
    theta: np.ndarray,
    space: Space,
    target: float,
    trace: np.ndarray,
    stop: np.ndarray,
) -> tuple[int, int]:
    """Climb from `theta`, in place, for at most len(trace) − 1 steps or until `stop[0]` is set.

    `target` is the best log-likelihood known. Return the outcome and the length of the trace.
    """
    scratch, nothing = scratch_for(points, theta), np.zeros(0)
    numbers = np.zeros((2, _MEMORY))
    vectors = np.zeros((_PAIRS + 2 * _MEMORY, space.size))
    point, moved = np.zeros(theta.shape), np.zeros(theta.shape)
    tried, local = np.zeros(theta.shape), np.zeros(theta.shape)
    _copy(theta, point)
    encode(theta, space, point)
    count = pairs = quiet = failures = 0
    loglik, promise, boost = -np.inf, 0.0, 1.0
    while not stop[0]:
        move(point, vectors[_STEP], space, moved, tried)
        trial = data_pass(points, tried, space.skewed, scratch, nothing)
        gain = trial - loglik
        if not gain >= 1e-4 * promise:  # Step back to the top of a parabola.
            failures += 1
            if not count:
                return COLLAPSED, count
            if promise < _TOLERANCE or failures > 20:  # What is left is rounding, or a cliff.
                return CONVERGED if failures < 6 else UNCONVERGED, count
            shorten = 0.5 * promise / (promise - gain)
            shorten = shorten if shorten > 0.1 else 0.1
            _add(vectors, _STEP, shorten, _STEP, 0.0)
            promise, boost = promise * shorten, 1.0
            continue

        local_gradient(tried, scratch, local)
        pull_back(
            moved, tried, points.total, space, local, vectors[_NEW_GRADIENT], vectors[_METRIC]
        )
        _copy(tried, theta)
        loglik = trace[count] = trial
        count, failures = count + 1, 0
        quiet = quiet + 1 if max(gain, promise) < _TOLERANCE else 0
        if is_degenerate(theta, scratch.moments):
            return COLLAPSED, count
        if quiet == 3:
            return CONVERGED, count
        if count == len(trace):
            break
        if count > _WINDOW:
            hope = loglik + _PATIENCE * (loglik - trace[count - 1 - _WINDOW])
            if hope < target - 2 * SAME_MAXIMUM:
                return ABANDONED, count

        bend = promise - dot(vectors[_NEW_GRADIENT], vectors[_STEP])
        if bend > 1e-8 * promise:
            slot = pairs % _MEMORY
            _add(vectors, _PAIRS + 2 * slot, 0.0, _STEP, 1.0)
            _add(vectors, _PAIRS + 2 * slot + 1, 0.0, _GRADIENT, 1.0)
            _add(vectors, _PAIRS + 2 * slot + 1, 1.0, _NEW_GRADIENT, -1.0)
            numbers[0, slot], pairs, boost = 1 / bend, pairs + 1, 1.0
        elif count > 1:  # The likelihood curves upward here, so stride out.
            boost *= 3
        point, moved = moved, point
        _add(vectors, _GRADIENT, 0.0, _NEW_GRADIENT, 1.0)
        _direction(vectors, numbers, pairs)
        longest = 0.0
        for entry in vectors[_STEP]:
            longest = max(longest, abs(entry))
        _add(vectors, _STEP, min(boost, _LONGEST_STEP / (longest + 1e-300)), _STEP, 0.0)
        promise = dot(vectors[_GRADIENT], vectors[_STEP])
    return UNCONVERGED, count
