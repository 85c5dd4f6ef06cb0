"""The two passes, as `Linked` functions.

A pass returns one group's log-likelihood, and leaves its score in `scratch.part`. Unless
`pointwise` is empty it fills that instead: for each block, K rows of memberships and one of log
densities.
"""

import numpy as np

from grbmix.models.kernel.compiling import separate
from grbmix.models.kernel.density import TAILS
from grbmix.models.kernel.exact_pass import exact_pass
from grbmix.models.kernel.linking import LINE, PLANE, SOLID, Linked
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
_ARGUMENTS = Group(LINE, 0, 0, 0, LINE, False), SOLID, False, SCRATCH, LINE
EXACT, NOISY_PASS = (Linked(separate(each), 0.0, *_ARGUMENTS) for each in (exact_pass, noisy_pass))
