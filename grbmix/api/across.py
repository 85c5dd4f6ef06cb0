"""`compare_memberships`: one model's classes against another's, on the rows that both have."""

import re
from typing import Any

import numpy as np
import pandas as pd

from grbmix.catalogs.combining import shared_rows
from grbmix.inference.results.flow import MembershipFlow, flow_between
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError


def _paired(first: Sample, second: Sample, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
    pairs = pd.DataFrame(pairs, columns=None if hasattr(pairs, "keys") else ["first", "second"])
    if not {"first", "second"} <= set(pairs.columns):
        raise GrbmixError("pairs needs the columns first and second, as crossmatch gives them")
    ours = first.names.astype(str).get_indexer(pairs["first"].astype(str))
    theirs = second.names.astype(str).get_indexer(pairs["second"].astype(str))
    both = (ours >= 0) & (theirs >= 0)
    if not both.any():
        raise GrbmixError("no pair names a row of each sample: are first and second swapped?")
    if not (pd.Index(ours[both]).is_unique and pd.Index(theirs[both]).is_unique):
        raise GrbmixError("a row is in more than one of the pairs")
    return ours[both], theirs[both]


def compare_memberships(first: Any, second: Any, pairs: Any = None) -> MembershipFlow:
    """Compare two fits or posteriors.

    Different samples are compared on the rows that they share: by name, by time and position for
    two instruments, or by `pairs` as from `crossmatch`. A class continues as its namesake (short,
    long, ...) or else as the one that takes most of it.
    """
    one, other = first.sample, second.sample
    if pairs is not None:
        rows = _paired(one, other, pairs)
    elif one.fingerprint == other.fingerprint:
        rows = np.arange(len(one)), np.arange(len(one))
    elif not len((rows := shared_rows(one, other, numbers=True))[0]):
        raise GrbmixError(
            "these were fitted to different rows, of which none is known to be shared: give the "
            "rows names, or give pairs="
        )
    names = first.name, second.name
    # The names also go into a report's file names.
    missions = [re.sub(r"/\w+|[^\w +]", "", each.provenance.instrument) for each in (one, other)]
    if missions[0] != missions[1]:
        names = f"{missions[0]} {first.name}".strip(), f"{missions[1]} {second.name}".strip()
    return flow_between(names, first.memberships.iloc[rows[0]], second.memberships.iloc[rows[1]])
