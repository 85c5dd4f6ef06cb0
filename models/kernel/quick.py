"""The exact pass in single precision, which is over twice as fast. It steers the start of a climb.

Nothing is decided by it: every climb ends in double precision.
"""

import numpy as np

from grbmix.models.kernel.compiling import inlined, internal
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.likelihood import add_part
from grbmix.models.kernel.passes import QUICK
from grbmix.models.kernel.points import FIELDS, Group, Points
from grbmix.models.kernel.score import Scratch
from grbmix.models.parameters import CENTRE, ETA, FACTOR

_RANGE = 1e3
"""A width, or the root of η, may be this many times smaller than what it is measured against. That
leaves four of the seven digits."""
_quick = QUICK.call


@inlined
def rounding_error(points: Points, loglik: float) -> float:
    """About the most that the pass is out by."""
    return 2e-7 * (points.total + abs(loglik))


@internal
def suits(points: Points, theta: np.ndarray) -> bool:
    """Whether the points have a single-precision copy, and it can resolve these components."""
    for k in range(len(theta)):
        if 0 < theta[k, ETA, 0] < _RANGE**-2:
            return False
        for i in range(theta.shape[2]):
            if not _RANGE * theta[k, FACTOR + i, i] > 1 + abs(theta[k, CENTRE, i]):
                return False
    return len(points.singles) > 0


@internal
def quick_pass(points: Points, theta: np.ndarray, skewed: bool, scratch: Scratch) -> float:
    """As `data_pass`."""
    blocks, fields = -(-points.n // (2 * WIDTH)), points.groups[0, FIELDS]
    end = blocks * fields * 2 * WIDTH
    group = Group(points.singles[:end], blocks, fields, points.n, points.singles[end:], True)
    loglik = _quick(group, theta, skewed, scratch, points.store[:0])
    add_part(scratch, True, True)
    return loglik
