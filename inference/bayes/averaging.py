"""Class probabilities averaged over models, whose components need not correspond."""

from collections import defaultdict

import numpy as np
import pandas as pd

from grbmix.inference.problem import Problem
from grbmix.inference.relabel import relabel
from grbmix.inference.results.memberships import over_blocks
from grbmix.inference.results.naming import BACKGROUND, class_names
from grbmix.inference.sample import Sample
from grbmix.models.parameters import CENTRE, WEIGHT, mean_of_first, permute

type Draws = tuple[float, Problem, np.ndarray]
"""A model's probability, its rows, and draws of its parameters in the data's units."""


def _by_landmarks(thetas: np.ndarray, sample: Sample) -> np.ndarray:
    """(S, K): each draw's components are named by where they lie, and namesakes are one class."""
    named = (class_names(np.exp(each[:, WEIGHT, 0]), each[:, CENTRE], sample) for each in thetas)
    return np.array([[name.rstrip("0123456789 ") for name in names] for names in named])


def _by_overlap(thetas: np.ndarray, best: Draws) -> np.ndarray:
    """(S, K): each component joins the best model's class that holds most of its members."""
    _, problem, theirs = best
    theirs = problem.units.standardise(theirs)
    theirs = relabel(theirs, theirs[0], problem)
    theirs = permute(theirs, np.median(mean_of_first(theirs), axis=0).argsort()[None])
    some = problem.subset(slice(None, None, 1 + len(problem) // 2000))
    classes = some.each_draw(problem.units.restore(theirs), False)[1].mean(axis=0)
    nearest = (some.each_draw(thetas, False)[1] @ classes.T).argmax(axis=2)
    return np.array([f"class {k + 1}" for k in range(len(classes))])[nearest]


def averaged_memberships(sample: Sample, models: list[Draws]) -> pd.DataFrame:
    """(n, classes). The first of the `models` is the most probable."""
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(sample)))
    marks, places = sample.landmarks, dict[str, float]()
    for probability, problem, thetas in models:
        if marks is not None and marks.column in sample.columns:
            names = _by_landmarks(thetas, sample)
        else:
            names = _by_overlap(thetas, models[0])
        places |= {n: np.median(mean_of_first(thetas)[names == n]) for n in np.unique(names)}
        if problem.box is not None:
            names = np.column_stack([names, [BACKGROUND] * len(names)])
        kinds = np.unique(names)
        belongs = (names.ravel() == kinds[:, None]) / len(thetas)

        def summed(
            _: slice, __: np.ndarray, shares: np.ndarray, by: np.ndarray = belongs
        ) -> np.ndarray:
            return by @ shares.reshape(by.shape[1], -1)

        for kind, shares in zip(
            kinds, np.hstack(list(over_blocks(summed, problem, thetas))), strict=True
        ):
            totals[str(kind)] += probability * shares
    table = pd.DataFrame(totals, sample.names)
    table = table[sorted(table, key=lambda name: places.get(name, np.inf))]
    return table.div(table.sum(axis=1), axis=0)
