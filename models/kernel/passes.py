"""The passes, as `Linked` functions.

A pass returns one group's log-likelihood, and leaves its score in `scratch.part`. Unless
`pointwise` is empty it fills that instead: for each block, K rows of memberships and one of log
densities.
"""

from typing import Any

import numpy as np

from grbmix.models.kernel.compiling import separate
from grbmix.models.kernel.density import TAILS
from grbmix.models.kernel.exact_pass import exact_pass
from grbmix.models.kernel.linking import LINE, PLANE, SINGLES, SOLID, Linked
from grbmix.models.kernel.noisy_pass import noisy_pass
from grbmix.models.kernel.points import Group
from grbmix.models.kernel.score import Scratch

SCRATCH = Scratch(
    SOLID,
    PLANE,
    SOLID,
    PLANE,
    SOLID,
    SOLID,
    np.zeros(1, TAILS),
    SOLID,
    LINE,
    LINE,
    LINE,
    LINE,
    LINE,
)


def _linked(function: Any, floats: np.ndarray) -> Linked:
    return Linked(function, 0.0, Group(floats, 0, 0, 0, floats, False), SOLID, False, SCRATCH, LINE)


EXACT, NOISY_PASS = _linked(separate(exact_pass), LINE), _linked(separate(noisy_pass), LINE)
QUICK = _linked(separate(exact_pass, "single_pass"), SINGLES)
