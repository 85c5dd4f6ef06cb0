"""One climb on several cores: each pass over many rows is cut into shards, which threads share.

The cuts depend on the work alone, so the number of threads changes nothing.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.ctypeslib import as_array

from grbmix.inference.threads import Threads
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.likelihood import score_of
from grbmix.models.kernel.points import (
    CELLS_AT,
    FIELDS,
    NODES,
    SUMMED,
    WEIGHTS_AT,
    Points,
    blocks_for,
)

_LEAST_COST = 4e5
"""Of a shard, by `Problem.cost`. It takes about a millisecond, or ten times as long as to hand it
to a thread."""
_MOST_SHARDS = 16
_FLOATS = ctypes.POINTER(ctypes.c_double)
_DELEGATE = ctypes.CFUNCTYPE(ctypes.c_double, _FLOATS, ctypes.c_int64, _FLOATS, _FLOATS)


def _cut(points: Points, count: int) -> list[Points]:
    """Views of whole blocks. A group whose nodes are summed into rows stays in one piece."""
    entries = []
    for whole in points.groups:
        cuts = np.linspace(0, blocks_for(whole[NODES]), 2 if whole[SUMMED] else count + 1)
        for first, end in pairwise(np.unique(cuts.astype(int)) * WIDTH):
            entries.append(entry := whole.copy())
            entry[NODES] = min(end, whole[NODES]) - first
            entry[CELLS_AT] += first * whole[FIELDS]
            entry[WEIGHTS_AT:] += first * (whole[WEIGHTS_AT:] >= 0)
    return [points._replace(constant=0.0, groups=entry[None]) for entry in entries]


@contextmanager
def sharded(points: Points, shape: tuple, cost: float, threads: Threads) -> Iterator[Points]:
    """Within the block, these points pass parameters of this `shape` on all threads."""
    if cost < 2 * _LEAST_COST:
        yield points
        return
    shards = _cut(points, min(2 * int(cost / (2 * _LEAST_COST)), _MOST_SHARDS))
    failures: list[BaseException] = []

    def delegate(theta: Any, skewed: int, score: Any, moments: Any) -> float:
        try:
            theta = as_array(theta, shape).copy()
            found = threads.share(lambda shard: score_of(shard, theta, bool(skewed)), shards)
            logliks, scores, each_moments = zip(*found, strict=True)
            np.sum(scores, axis=0, out=as_array(score, shape))
            np.sum(each_moments, axis=0, out=as_array(moments, each_moments[0].shape))
            return points.constant + sum(logliks)
        except BaseException as error:  # It cannot pass through the compiled caller.
            failures.append(error)
            threads.stop[0] = True
            return np.nan

    function = _DELEGATE(delegate)
    # `ctypes.cast` would make a cycle, which keeps the rows in memory until it is collected.
    yield points._replace(delegate=ctypes.c_size_t.from_address(ctypes.addressof(function)).value)
    if failures:
        raise failures[0]
