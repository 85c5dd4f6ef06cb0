"""Where a climb begins. Each kind of start changes a parent solution in one random way."""

import numpy as np

from grbmix.inference.maximum.census import Census
from grbmix.models.coordinates import Space, conform
from grbmix.models.kernel.compiling import allocating, compiled, inlined, internal
from grbmix.models.kernel.score import dot
from grbmix.models.parameters import BACKGROUND, CENTRE, ETA, FACTOR, SHAPE, WEIGHT

KINDS = ("given", "random", "split", "insert", "reshape", "k-means", "k-means++")
GIVEN, RANDOM, SPLIT, INSERT, RESHAPE, KMEANS, SPREAD_OUT = range(7)
VACANT = -1e3
"""The log weight that marks a parent's last component as a free place."""


@inlined
def _uniform(low: float, high: float) -> float:
    return low + (high - low) * np.random.random()


@inlined
def _pick(count: int) -> int:
    return int(count * np.random.random())


@inlined
def _value(census: Census, row: int, column: int) -> float:
    """The column's median stands in for a gap."""
    value = census.values[row, column]
    return 0.0 if np.isnan(value) else value


@internal
def _random_vector(length: float, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = np.random.standard_normal()
    scale = length / np.sqrt(dot(out, out))
    for i in range(len(out)):
        out[i] *= scale


@internal
def _far_row(census: Census, theta: np.ndarray, placed: int, tries: int) -> int:
    """Of `tries` random rows, the one farthest from the first `placed` components."""
    chosen, farthest = 0, -1.0
    for _ in range(tries):
        row, nearest = _pick(len(census.values)), np.inf
        for k in range(placed):
            distance = 0.0
            for i in range(theta.shape[2]):
                gap = _value(census, row, i) - theta[k, CENTRE, i]
                distance += gap * gap / dot(theta[k, FACTOR + i], theta[k, FACTOR + i])
            nearest = min(nearest, distance)
        if nearest > farthest:
            chosen, farthest = row, nearest
    return chosen


@inlined
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@inlined
def _copy_row(census: Census, row: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = _value(census, row, i)


@allocating
def _scatter(census: Census, theta: np.ndarray, careful: bool) -> None:
    """Round components on rows chosen by k-means++, from a few hundred random ones.

    If `careful`, each is the best of several such choices (Arthur and Vassilvitskii 2007).
    """
    components, _, d = theta.shape
    count = 32 * components
    pool, gaps = np.zeros((count, d)), np.zeros((3, count))  # To the nearest; on trial; best trial.
    for row in range(count):
        _copy_row(census, _pick(len(census.values)), pool[row])
        gaps[0, row] = 4.0 * d  # The most that a row can count, so that outliers do not take over.
    total = 4.0 * d * count
    for k in range(components):
        least = np.inf
        for _ in range(6 if careful else 1):
            chosen, left, after = 0, _uniform(0.0, total) - gaps[0, 0], 0.0
            while left > 0 and chosen < count - 1:
                chosen += 1
                left -= gaps[0, chosen]
            for row in range(count):
                distance = 0.0
                for i in range(d):
                    distance += (pool[row, i] - pool[chosen, i]) ** 2
                gaps[1, row] = min(gaps[0, row], distance)
                after += gaps[1, row]
            if after < least:
                least = after
                _copy(gaps[1], gaps[2])
                _copy(pool[chosen], theta[k, CENTRE])
        total = least
        _copy(gaps[2], gaps[0])
    width = np.sqrt(total / (count * d) + 1e-6) * (0.5 if careful else _uniform(0.5, 1.5))
    for k in range(components):
        theta[k, WEIGHT, 0] = -np.log(components)
        for i in range(d):
            for row in range(FACTOR, FACTOR + d):
                theta[k, row, i] = width if row == FACTOR + i else 0.0


@internal
def _clone(theta: np.ndarray, shrink: float) -> int:
    """Make the last component a rescaled copy of another, and say which."""
    components, rows, d = theta.shape
    last = components - 1
    leaving = last if theta[last, WEIGHT, 0] == VACANT else _pick(components)
    source = _pick(last)
    for row in range(rows):
        for i in range(d):
            theta[leaving, row, i] = theta[last, row, i]
            theta[last, row, i] = theta[source, row, i] * (
                shrink if FACTOR <= row < FACTOR + d else 1.0
            )
    return source


@internal
def _split(theta: np.ndarray, direction: np.ndarray) -> None:
    """Part one component into two, side by side or one within the other."""
    old = theta[_clone(theta, np.exp(_uniform(-0.7, 0.2)))]
    new = theta[len(theta) - 1]
    share = _uniform(0.1, 0.5)
    _random_vector(_uniform(0.3, 2.0), direction)
    new[WEIGHT, 0] += np.log(share)
    old[WEIGHT, 0] += np.log(1 - share)
    for i in range(len(direction)):
        gap = dot(old[FACTOR + i], direction)
        new[CENTRE, i] += (1 - share) * gap
        old[CENTRE, i] -= share * gap


@internal
def _insert(census: Census, theta: np.ndarray) -> None:
    """Add a light component on a random row, which half the time is an outlying one."""
    last, outlying = len(theta) - 1, np.random.random() < 0.5
    _clone(theta, np.exp(_uniform(-0.7, 0.7) if outlying else _uniform(-1.5, -0.2)))
    tries = int(min(len(census.values), 4096) ** np.random.random()) if outlying else 1
    _copy_row(census, _far_row(census, theta, last, tries), theta[last, CENTRE])
    theta[last, WEIGHT, 0] = np.log(_uniform(0.02, 0.1) / np.sqrt(tries))


@compiled
def propose(kind: int, census: Census, theta: np.ndarray, seed: int) -> None:
    """Turn `theta` from a parent into a start. A random start is symmetric and light-tailed."""
    np.random.seed(seed)
    if kind in (SPREAD_OUT, RANDOM):
        _scatter(census, theta, kind == SPREAD_OUT)
    elif kind == SPLIT:
        _split(theta, np.zeros(theta.shape[2]))
    elif kind == INSERT:
        _insert(census, theta)


@compiled
def loosen(kind: int, theta: np.ndarray, space: Space) -> None:
    """Fit a start to its space, and move it off the bounds and zeros where gradients vanish."""
    components = len(theta)
    for k in range(components):
        theta[k, ETA, 0] = max(theta[k, ETA, 0], 1e-3 if kind == GIVEN else 0.03)
        theta[k, BACKGROUND, 0] = max(theta[k, BACKGROUND, 0], 1e-4 if kind == GIVEN else 0.01)
    conform(theta, space)
    chosen = _pick(components) if kind == RESHAPE else components - 1
    for k in range(components if space.skewed else 0):
        shape = theta[k, SHAPE]
        if not dot(shape, shape) or (kind != GIVEN and (k == chosen or np.random.random() < 0.2)):
            _random_vector(np.exp(_uniform(0.0, 2.8)), shape)
        scale = min(1.0, 0.9 * space.max_shape / np.sqrt(dot(shape, shape)))
        for i in range(len(shape)):
            shape[i] *= scale
