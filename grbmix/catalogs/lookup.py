"""Rows by name: as a table spells it, by trigger number, or by a burst's usual name."""

import re
from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
import pandas as pd

from grbmix.catalogs.missions.lettered import GBM_NUMBERS
from grbmix.catalogs.options import Names, as_names
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import MISSING_WORDS

_DATED = re.compile(r"(\d{6})([A-Z]{0,2})")


def plain(names: pd.Index) -> pd.Index:
    """Without case, spaces, a leading GRB, 4B or bn, or a trigger number's padding."""
    bare = names.astype(str).str.upper()
    bare = bare.str.replace(r"^\s*(?:GRB[ _-]?|4B |BN(\d{9}))|\s", r"\1", regex=True)
    is_date = bare.str.fullmatch(r"\d{6}|\d{9}")
    return bare.where(is_date, bare.str.replace(r"^0*(\d+?)(?:\.0)?$", r"\1", regex=True))


def synonyms(name: str) -> list[str]:
    """Other plain names of the same burst. A day's first burst may be written without its A."""
    if not (dated := _DATED.fullmatch(name)):
        return [x for x, number in GBM_NUMBERS.items() if name == x[:6] + number]
    day, letter = dated.groups()
    others = {"": [f"{day}A"], "A": [day]}.get(letter, [])
    return others + [day + GBM_NUMBERS[x] for x in (name, *others) if x in GBM_NUMBERS]


def _usual(names: pd.Index) -> pd.Index:
    """One spelling for each set of `synonyms`."""
    lettered = {name[:6] + number: name for name, number in GBM_NUMBERS.items()}
    bare = plain(names).str.replace(r"^(\d{6})$", r"\1A", regex=True)
    return pd.Index(pd.Series(bare).replace(lettered))


def _loosely(name: str, known: pd.Index, loose: pd.Index, rows: int) -> np.ndarray:
    target = plain(pd.Index([name]))[0]
    if name.lstrip().upper().startswith("GRB"):  # And so no trigger number.
        loose = loose.where(~known.str.fullmatch(r"\d+") | (np.arange(len(known)) < rows), "")
    for found in loose == target, loose.isin(synonyms(target)):
        at = np.flatnonzero(found)
        if len(alike := known[at].unique()) > 1 and len(np.unique(at % rows)) > 1:
            raise GrbmixError(f"{name}: it could be {' or '.join(alike)}")
        if len(at):
            return found
    hint = ""
    if dated := _DATED.fullmatch(target):
        found = loose.str.fullmatch(dated[1] + r"(?:\d{3}|[A-Z]{0,2}-?\d?)")
        if not dated[2] and loose[found].nunique() == 1:
            return found
        if found.any():
            hint = f". That day has {', '.join(known[found][~loose[found].duplicated()])}"
    raise GrbmixError(f"{name}: no row has that name{hint}")


def matches(wanted: Iterable[str], spellings: list[pd.Index], verb: str) -> list[np.ndarray]:
    """For each name, the positions of the rows that bear it, in any of their `spellings`.

    An exact name comes first. A name that fits no row, or loosely fits several, is an error.
    """
    known = pd.Index(np.concatenate([names.astype(str) for names in spellings]), dtype="str")
    asked, rows = pd.Index(list(wanted), dtype="str"), len(spellings[0])
    exact = np.flatnonzero(known.isin(asked))
    found = {name: exact[at] for name, at in pd.Series(exact).groupby(known[exact]).indices.items()}
    if inexact := [name for name in asked if name not in found]:
        loose = plain(known)
        try:
            found |= {name: np.flatnonzero(_loosely(name, known, loose, rows)) for name in inexact}
        except GrbmixError as error:
            raise GrbmixError(f"cannot {verb} {error}") from None
    return [np.unique(found[name] % rows) for name in asked]


def partners(
    ours: list[pd.Index], theirs: list[pd.Index], triggers: bool, numbers: bool = True
) -> np.ndarray:
    """For each of our rows, the position of their row of that name, or −1.

    Each side lists its rows' names and then any aliases. A spelling that several rows share pairs
    none. A trigger number can look like a date, so an alias of digits counts only with `triggers`;
    and a name of digits only with `numbers`.
    """
    found, is_free = np.full(len(ours[0]), -1), np.ones(len(theirs[0]), dtype=bool)

    def rows_by_key(
        names: pd.Index, is_alias: bool, spell: Callable, free: np.ndarray
    ) -> pd.Series:
        names = names.astype(str)
        keys = spell(names)
        usable = free & ~keys.duplicated(keep=False) & ~keys.str.lower().isin(MISSING_WORDS)
        if not (triggers if is_alias else numbers):
            usable &= ~names.str.fullmatch(r"(?:row )?\d+")
        return pd.Series(np.flatnonzero(usable), keys[usable])

    for spell in (lambda names: names), plain, _usual:
        for (i, own), (j, other) in product(enumerate(ours), enumerate(theirs)):
            if is_free.any() and (found < 0).any():
                left = rows_by_key(own, i > 0, spell, found < 0)
                left, right = left.align(rows_by_key(other, j > 0, spell, is_free), join="inner")
                found[left.to_numpy()], is_free[right.to_numpy()] = right.to_numpy(), False
    return found


def spellings_of(sample: Sample) -> list[pd.Index]:
    return [sample.names] if sample.aliases is None else [sample.names, sample.aliases]


def find(sample: Sample, names: Names) -> np.ndarray:
    """The positions of these rows, in the order asked. Of a row that was left out, says why."""
    wanted, out = as_names(names) or (), pd.Index(sample.dropped.name)
    spellings = [each.astype(str).append(out) for each in spellings_of(sample)]
    positions = []
    for name, rows in zip(wanted, matches(wanted, spellings, "find"), strict=True):
        if rows[0] >= len(sample):
            reason = sample.dropped.reason.iloc[rows[0] - len(sample)]
            raise GrbmixError(f"{name} was left out of the sample: {reason}")
        positions += rows[rows < len(sample)].tolist()
    return np.array(list(dict.fromkeys(positions)), dtype=int)
