"""What the components of a mixture are called: by where they lie, if the sample has landmarks."""

from collections import Counter

import numpy as np

from grbmix.inference.sample import Landmarks, Sample

OUTLIERS = "outliers"
BACKGROUND = "background"
NO_CLASS = "resembles none"
ENDS = ("short", "long")
"""The names that make a claim about a row's own duration."""
CAVEAT = (
    "Classes describe duration and spectrum, not origin: long does not prove a collapsar, nor "
    "short a merger."
)


def least_class(n: float, d: int) -> float:
    """A component with fewer members is a few outliers, not a class."""
    return min(max(d + 3, min(0.02 * n, 50)), n / 4)


def _by_place(places: np.ndarray, marks: Landmarks) -> list[str]:
    """`places` are in ascending order."""
    if len(places) == 1:
        return ["all"]
    below, between, above = marks.names
    flanked = (places[0] < marks.divide) & (places < min(marks.reach, places[-1]))
    return np.select([places < marks.divide, flanked], [below, between], above).tolist()


def _numbered(names: list[str]) -> list[str]:
    """Namesakes are counted off: "long 1", "long 2"."""
    totals = Counter(names)
    return [
        f"{name} {names[: i + 1].count(name)}" if totals[name] > 1 else name
        for i, name in enumerate(names)
    ]


def class_names(weights: np.ndarray, centres: np.ndarray, sample: Sample) -> list[str]:
    """Names for components with these `weights`, (K,), and `centres`, (K, d), in any order."""
    small = weights * sample.total < least_class(sample.total, len(sample.columns))
    classes = np.flatnonzero(~small)
    names = np.empty(len(weights), dtype=object)
    names[small] = _numbered([OUTLIERS] * int(small.sum()))
    marks = sample.landmarks
    if marks is None or marks.column not in sample.columns or small.all():
        names[classes] = [f"class {i + 1}" for i in range(len(classes))]
    else:
        column = sample.columns.index(marks.column)
        places = centres[classes, column]
        order = np.argsort(places, kind="stable")
        names[classes[order]] = _numbered(
            _by_place(places[order], marks.logged() if sample.logged[column] else marks)
        )
    return names.tolist()


def caveats(classes: list[str]) -> list[str]:
    """What must be said wherever classes of these names are shown."""
    return [CAVEAT] if any(name.split()[0] == "long" for name in classes) else []
