"""Classes that coincide with a bookkeeping column.

A *mark* is a level of a category or of a flag, or a blank cell, in a column that was not fitted.
Measured quantities give no levels, since real classes rightly differ in them. Each class is set
against the one that it overlaps most, from which it may have been split, and a small class also
against all other rows.

A mark coincides with a class if its share there exceeds its share of the others by a half, so that
it tells more of the split than it leaves untold, and if chance is unlikely to do as much. That
chance is Fisher's exact one, added over every class and mark that was tried on the grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.naming import BACKGROUND

_EXCESS = 0.5
_FALSE_ALARMS = 0.01
_SMALL = 0.1
"""A small class has under this share of the rows."""
_MOST_WORDS, _MOST_CODES = 20, 10
"""A column with more levels, of text or of whole numbers, is not a category."""
COLUMNS = ["model", "class", "rows", "column", "value", "share", "against", "share_against"]
COLUMNS += ["chance", "is_label"]


@dataclass(frozen=True, eq=False)
class Mark:
    column: str
    value: str | None
    """None for a blank."""
    rows: np.ndarray
    """(n,) whether each row has it."""


def wording(column: str, value: object) -> str:
    """What a marked row has."""
    return f"no {column}" if pd.isna(value) else f"{column} = {value}"  # type: ignore[call-overload]


def _levels(column: pd.Series) -> dict[str, np.ndarray]:
    codes, levels = pd.factorize(column)
    if not pd.api.types.is_numeric_dtype(column):
        names = [str(level) for level in levels] if len(levels) <= _MOST_WORDS else []
    elif len(levels) <= _MOST_CODES and not (np.asarray(levels, float) % 1).any():
        names = [str(int(level)) for level in levels]
    else:
        names = []
    return {name: codes == code for code, name in enumerate(names)}


def marks_of(table: pd.DataFrame) -> list[Mark]:
    """Of marks on the very same rows, the one with the shortest column name stands for all."""
    marks: dict[bytes, Mark] = {}
    for name in sorted(table, key=lambda name: len(str(name))):
        for value, rows in [(None, table[name].isna().to_numpy()), *_levels(table[name]).items()]:
            if rows.any() and not rows.all():
                marks.setdefault(np.packbits(rows).tobytes(), Mark(str(name), value, rows))
    return list(marks.values())


def _is_label(column: str, marks: list[Mark], counts: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether most of every class that is not small has a level of its own in this column."""
    levels = [mark.column == column and mark.value is not None for mark in marks]
    large = sizes >= _SMALL * sizes.sum()
    most = (2 * counts[levels] > sizes)[:, large]
    return bool(large.sum() > 1 and most.any(axis=0).all() and most.sum(axis=1).max() == 1)


def _tests(fit: Fit, marks: list[Mark]) -> Iterator[tuple[dict | None, np.ndarray]]:
    """For each pair of groups: its strongest coincidence, if it has one, and the chance that each
    mark had of reaching the excess by luck."""
    names, shares = fit.memberships.columns, fit.memberships.to_numpy()
    likeliest, k = shares.argmax(axis=1), len(names)
    sizes = np.bincount(likeliest, minlength=k)
    counts = np.array([np.bincount(likeliest[mark.rows], minlength=k) for mark in marks])
    overlap = np.where(np.eye(k, dtype=bool) | (sizes == 0), -1, shares.T @ shares)
    overlap[:, names == BACKGROUND] = -1
    for i in [i for i in sizes.argsort(kind="stable") if 0 < sizes[i] < sizes.sum()]:
        nearest, is_small = overlap[i].argmax(), sizes[i] < _SMALL * sizes.sum()
        is_split = names[i] != BACKGROUND and overlap[i, nearest] >= 0
        is_split = is_split and (k > 2 or not is_small)
        groups = {names[nearest]: np.arange(k) == nearest} if is_split else {}
        if is_small or not is_split:
            groups["the rest"] = np.arange(k) != i
        for against, others in groups.items():
            n, m = sizes[i], sizes[others].sum()
            ours, theirs = counts[:, i], counts[:, others].sum(axis=1)
            marked = ours + theirs
            needed = np.ceil(n * (_EXCESS * m + marked) / (n + m) - 1e-9)
            chances, by_luck = hypergeom.sf(np.array([ours, needed]) - 1, n + m, marked, n)
            found = None
            if (ours >= needed).any():
                at = np.where(ours >= needed, chances, np.inf).argmin()
                mark = marks[at]
                is_label = not is_small and _is_label(mark.column, marks, counts, sizes)
                values = [fit.name, names[i], n, mark.column, mark.value, ours[at] / n, against]
                values += [theirs[at] / m, chances[at], is_label]
                found = dict(zip(COLUMNS, values, strict=True))
            yield found, by_luck


def coincidences(grid: Comparison, marks: list[Mark]) -> pd.DataFrame:
    """Among the classes of the grid's contenders. Each column gets one row: that of the best
    model, and in it of the smallest class."""
    tests = [test for name in grid.contenders if marks for test in _tests(grid[name], marks)]
    by_luck = np.array([chances for _, chances in tests])
    table = pd.DataFrame([found for found, _ in tests if found], columns=COLUMNS)
    table["chance"] = [np.minimum(by_luck, chance).sum() for chance in table.chance]
    return table[table.chance < _FALSE_ALARMS].drop_duplicates("column")
