"""The same burst in two tables, told by its time and its place on the sky."""

import numpy as np
import pandas as pd

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.missions.quantities import degrees_of, mjd
from grbmix.models.checks import GrbmixError

SECONDS = 300.0
"""One instrument may trigger on a precursor, and the other on the main pulse minutes later."""
DEGREES = 15.0
"""Catalogues give statistical errors only. GBM's systematic ones have a tail of about this size."""
_TIMES = ("trigger_mjd", "mjd", "trigger_time", "trig_time_utc", "utc", "time")
_MOST_CANDIDATES = 5_000_000


def times(table: Catalogue) -> np.ndarray:
    """Each row's MJD; NaN if it has none."""
    days = mjd(table, table.find(*_TIMES) or _TIMES[0])
    return np.where((days > 40_000) & (days < 100_000), days, np.nan)


def _directions(table: Catalogue) -> np.ndarray:
    ra, dec = (np.radians(degrees_of(table, name)) for name in ("ra", "dec"))
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def _radii(table: Catalogue) -> np.ndarray:
    return np.nan_to_num(table.numbers(table.find("position_error") or "error_radius")).clip(0)


def coincidences(
    first: Catalogue, second: Catalogue, seconds: float = SECONDS, degrees: float = DEGREES
) -> pd.DataFrame:
    """The positions `first` and `second` of each pair, and how far apart it is.

    A row has at most one partner, the nearest in time. Without a position, time alone decides.
    """
    ours, theirs = times(first) * 86_400, times(second) * 86_400
    for table, known in (first, ours), (second, theirs):
        if np.isnan(known).all():
            raise GrbmixError(
                f"{table.source} has no trigger times: it needs MJDs or times in UTC, in one of "
                f"the columns {', '.join(_TIMES)}"
            )
    order = np.argsort(theirs)
    low = np.searchsorted(theirs[order], ours - seconds)
    counts = (np.searchsorted(theirs[order], ours + seconds, "right") - low) * ~np.isnan(ours)
    if counts.sum() > _MOST_CANDIDATES:
        raise GrbmixError(f"over {_MOST_CANDIDATES:,} pairs are within {seconds:g} s: allow less")
    i = np.repeat(np.arange(len(ours)), counts)
    j = order[np.arange(len(i)) + np.repeat(low - np.cumsum(counts) + counts, counts)]
    chords = np.linalg.norm(_directions(first)[i] - _directions(second)[j], axis=1)
    apart, delay = np.degrees(2 * np.arcsin((chords / 2).clip(max=1))), theirs[j] - ours[i]
    near = ~(apart > degrees + 3 * np.hypot(_radii(first)[i], _radii(second)[j]))
    partners: dict[int, int] = {}
    taken = set()
    for at in np.lexsort((apart, np.abs(delay))):
        if near[at] and i[at] not in partners and j[at] not in taken:
            partners[i[at]] = at
            taken.add(j[at])
    pairs = pd.DataFrame({"first": i, "second": j, "seconds": delay, "degrees": apart})
    return pairs.iloc[sorted(partners.values())].reset_index(drop=True)
