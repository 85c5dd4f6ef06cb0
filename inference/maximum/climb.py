"""Accelerated EM: quasi-Newton steps on the gradient that the E-step gives for free.

It is L-BFGS started from EM's own metric (each component's parameters scaled by one over its
members), after Jamshidian and Jennrich (1997), or from the space's guide if it has one.
It moves in the coordinates of `models.coordinates`. It begins in single precision where it can, and
changes to double before anything is decided.
"""

from typing import cast

import numpy as np

from grbmix.inference.maximum.em import is_degenerate
from grbmix.models.coordinates import Space, encode, move, pull_back
from grbmix.models.kernel.compiling import compiled, internal
from grbmix.models.kernel.lanes import WIDTH, rows_of, splat, total
from grbmix.models.kernel.likelihood import data_pass, scratch_for
from grbmix.models.kernel.points import Points
from grbmix.models.kernel.quick import quick_pass, rounding_error, suits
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
_GOING = -1


@internal
def _add(vectors: np.ndarray, target: int, keep: float, source: int, amount: float) -> None:
    runs = vectors.shape[1] // WIDTH
    out, other = rows_of(vectors, target * runs), rows_of(vectors, source * runs)
    for i in range(runs):
        out[i] = out[i] * keep + other[i] * amount


@internal
def _dot(vectors: np.ndarray, first: int, second: int) -> float:
    runs, products = vectors.shape[1] // WIDTH, splat(0.0)
    for i in range(runs):
        products += rows_of(vectors, first * runs)[i] * rows_of(vectors, second * runs)[i]
    return total(products)


@internal
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.size):
        out.flat[i] = source.flat[i]


# The rows of one array of vectors. Past steps and gradient changes follow in pairs. These are NumPy
# integers, since Numba compiles a function again for each plain integer constant that it is given.
_GRADIENT, _NEW_GRADIENT, _METRIC, _STEP, _SPARE, _PAIRS = cast(list[int], np.arange(6))


@internal
def _direction(vectors: np.ndarray, numbers: np.ndarray, pairs: int, guide: np.ndarray) -> None:
    """L-BFGS's two loops. `numbers` holds 1/(s·y) for each pair, and room for a second row."""
    _add(vectors, _STEP, 0.0, _GRADIENT, 1.0)
    oldest, scale = max(0, pairs - _MEMORY), 1.0
    for pair in range(pairs - 1, oldest - 1, -1):
        slot = pair % _MEMORY
        numbers[1, slot] = numbers[0, slot] * _dot(vectors, _PAIRS + 2 * slot, _STEP)
        _add(vectors, _STEP, 1.0, _PAIRS + 2 * slot + 1, -numbers[1, slot])
    _add(vectors, _SPARE, 0.0, _STEP, 1.0)
    if pairs:
        slot, length = (pairs - 1) % _MEMORY, 0.0
        for i in range(vectors.shape[1]):
            length += vectors[_PAIRS + 2 * slot + 1, i] ** 2 * vectors[_METRIC, i]
        scale = 1.5 / (numbers[0, slot] * length)
    for i in range(vectors.shape[1]):
        vectors[_STEP, i] *= scale * vectors[_METRIC, i]
    for i in range(len(guide)):
        vectors[_STEP, i] = dot(guide[i], vectors[_SPARE])
    for pair in range(oldest, pairs):
        slot = pair % _MEMORY
        back = numbers[0, slot] * _dot(vectors, _PAIRS + 2 * slot + 1, _STEP)
        _add(vectors, _STEP, 1.0, _PAIRS + 2 * slot, numbers[1, slot] - back)


@internal
def _remember(vectors: np.ndarray, numbers: np.ndarray, pairs: int, promise: float) -> bool:
    """Keep the last step and its change of gradient as one more pair, if it curved downward."""
    bend, slot = promise - _dot(vectors, _NEW_GRADIENT, _STEP), pairs % _MEMORY
    if not bend > 1e-8 * promise:
        return False
    _add(vectors, _PAIRS + 2 * slot, 0.0, _STEP, 1.0)
    _add(vectors, _PAIRS + 2 * slot + 1, 0.0, _GRADIENT, 1.0)
    _add(vectors, _PAIRS + 2 * slot + 1, 1.0, _NEW_GRADIENT, -1.0)
    numbers[0, slot] = 1 / bend
    return True


@internal
def _next_step(
    vectors: np.ndarray, numbers: np.ndarray, pairs: int, guide: np.ndarray, boost: float
) -> float:
    """From the new gradient. Return the gain that it promises."""
    _add(vectors, _GRADIENT, 0.0, _NEW_GRADIENT, 1.0)
    _direction(vectors, numbers, pairs, guide)
    longest = 0.0
    for entry in vectors[_STEP]:
        longest = max(longest, abs(entry))
    _add(vectors, _STEP, min(boost, _LONGEST_STEP / (longest + 1e-300)), _STEP, 0.0)
    return _dot(vectors, _GRADIENT, _STEP)


@internal
def _outcome(trace: np.ndarray, count: int, quiet: int, target: float) -> int:
    if quiet == 3:
        return CONVERGED
    if count == len(trace):
        return UNCONVERGED
    if count > _WINDOW:
        hope = trace[count - 1] + _PATIENCE * (trace[count - 1] - trace[count - 1 - _WINDOW])
        if hope < target - 2 * SAME_MAXIMUM:
            return ABANDONED
    return _GOING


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
    vectors = np.zeros((_PAIRS + 2 * _MEMORY, (space.size // WIDTH + 1) * WIDTH))
    point, moved = np.zeros(theta.shape), np.zeros(theta.shape)
    tried, local = np.zeros(theta.shape), np.zeros(theta.shape)
    _copy(theta, point)
    encode(theta, space, point)
    outcome, count, pairs, quiet, failures = _GOING, 0, 0, 0, 0
    loglik, promise, boost, quick = -np.inf, 0.0, 1.0, suits(points, theta)
    while not stop[0]:
        move(point, vectors[_STEP], space, moved, tried)
        if quick:
            trial = quick_pass(points, tried, space.skewed, scratch)
        else:
            trial = data_pass(points, tried, space.skewed, scratch, nothing)
        gain, slack = trial - loglik, rounding_error(points, trial) if quick else 0.0
        outcome = _GOING
        if not gain >= 1e-4 * promise - slack or not np.isfinite(trial):
            failures += 1
            if not count:
                outcome = COLLAPSED
            elif promise < _TOLERANCE or failures > 20:  # What is left is rounding, or a cliff.
                outcome = CONVERGED if failures < 6 else UNCONVERGED
            shorten = 0.5 * promise / (promise - gain)  # Step back to the top of a parabola.
            shorten = shorten if shorten > 0.1 else 0.1
            _add(vectors, _STEP, shorten, _STEP, 0.0)
            promise, boost = promise * shorten, 1.0
        else:
            local_gradient(tried, scratch, local)
            pull_back(
                moved, tried, points.total, space, local, vectors[_NEW_GRADIENT], vectors[_METRIC]
            )
            _copy(tried, theta)
            loglik = trace[count] = trial
            count, failures, point, moved = count + 1, 0, moved, point
            quiet = quiet + 1 if max(gain, promise) < _TOLERANCE else 0
            outcome = _outcome(trace, count, quiet, target)
            outcome = COLLAPSED if is_degenerate(theta, scratch.moments) else outcome
            if _remember(vectors, numbers, pairs, promise):
                pairs, boost = pairs + 1, 1.0
            elif promise:  # The likelihood curves upward here, so stride out.
                boost *= 3
            promise = _next_step(vectors, numbers, pairs, space.guide, boost)

        if quick and (outcome != _GOING or not (promise > slack / 10 and suits(points, theta))):
            for slot in range(space.size):  # Take this point again, in double precision.
                vectors[_STEP, slot] = 0.0
            count, loglik, promise, quick = max(count - 1, 0), -np.inf, 0.0, False
        elif outcome != _GOING:
            break
    for step in range(count - 2, -1, -1):  # Single precision's rounding could show as a fall.
        trace[step] = min(trace[step], trace[step + 1])
    return UNCONVERGED if outcome == _GOING or quick else outcome, count
