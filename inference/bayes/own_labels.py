"""Which of a user's variables belong to which component, found by trying them."""

from itertools import islice, product

import numpy as np

from grbmix.inference.bayes.labels import MOST_LISTED, Labels
from grbmix.inference.bayes.target import Target
from grbmix.models.parameters import WEIGHT, permute

_MOST_GUESSES = 729


def _owners(target: Target, point: np.ndarray) -> np.ndarray:
    """For each coordinate, the one component that it moves, weights aside; or −1."""
    here, *there = target.thetas(np.vstack([point, point + 0.01 * np.eye(len(point))]))
    moves = np.delete(there != here, WEIGHT, axis=2).any(axis=(2, 3))
    return np.where(moves.sum(axis=1) == 1, moves.argmax(axis=1), -1)


def _guesses(numbers: np.ndarray, k: int) -> list[np.ndarray | slice | None]:
    """What a variable may be: no component's, a simplex over them, or theirs along some axis."""
    simplex = [slice(numbers.min(), numbers.max() + 1)] if numbers.size == k - 1 else []
    axes = [axis for axis, length in enumerate(numbers.shape) if length == k]
    return [None, *simplex, *(np.moveaxis(numbers, axis, 0).reshape(k, -1) for axis in axes)]


def find_labels(target: Target, point: np.ndarray, variables: list[np.ndarray]) -> Labels:
    """`variables` holds each one's places in the vector, in its own shape.

    A guess stands if relabelling the vector relabels the mixture. Among those that do, the one that
    least changes the density also moves the right hyperparameters.
    """
    k, size = target.model.components, len(point)
    points = point + np.random.default_rng(0).uniform(-0.3, 0.3, (2, size))
    owners = _owners(target, points[0])
    own = [np.flatnonzero(owners == component) for component in range(k)]
    if k == 1 or len({len(each) for each in own}) > 1:
        return Labels.fixed(size)
    orders = np.array([np.roll(range(k), 1), [1, 0, *range(2, k)]])  # These two generate the rest.
    wanted, heights = permute(target.thetas(points), orders), target.evaluate(points)[:, -2:]
    unsettled = [_guesses(each, k) for each in variables if (owners[each] < 0).all()]
    best, least = Labels.fixed(size), np.inf
    for guess in islice(product(*unsettled), _MOST_GUESSES):
        simplexes = tuple(each for each in guess if isinstance(each, slice))
        places = [np.array(own), *(each for each in guess if isinstance(each, np.ndarray))]
        places += [np.r_[each, size + i][:, None] for i, each in enumerate(simplexes)]
        moved = Labels(size, np.hstack(places), simplexes).permuted(points, orders)
        if np.allclose(target.thetas(moved), wanted, 1e-7, 1e-9):
            with np.errstate(invalid="ignore"):
                gaps = np.abs(target.evaluate(moved)[:, -2:] - heights) / (1 + np.abs(heights))
            change = np.nan_to_num(gaps, nan=1e9, posinf=1e9).max()
            if change < least - 1e-9:
                best, least = (
                    Labels(size, np.hstack(places), simplexes, bool(change < 1e-9)),
                    change,
                )
    return best if best.exchangeable or k <= MOST_LISTED else Labels.fixed(size)
