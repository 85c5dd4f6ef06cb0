"""A batch of starts, each proposed, climbed and judged without returning to Python."""

import numpy as np

from grbmix.inference.maximum.census import Census
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, climb
from grbmix.inference.maximum.collapse import DEGENERATE, SOUND, fault_of
from grbmix.inference.maximum.em import plain_em
from grbmix.inference.maximum.starts import RANDOM, SPREAD_OUT, loosen, propose
from grbmix.models.coordinates import Space
from grbmix.models.kernel.compiling import compiled
from grbmix.models.kernel.points import Points

KIND, SEED, OUTCOME, STEPS, LOGLIK, FAULT = range(6)
"""The columns of a batch's records."""

_PLAIN_STEPS = 3


@compiled
def run_batch(
    points: Points,
    census: Census,
    space: Space,
    min_members: float,
    target: float,
    thetas: np.ndarray,
    records: np.ndarray,
    traces: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Replace each parent in `thetas` by the end of a climb, and complete its record and trace.

    A record arrives with its kind of start and its seed. `target` is the best value known.
    """
    for start in range(len(thetas)):
        theta, record, trace = thetas[start], records[start], traces[start]
        kind, outcome, count = int(record[KIND]), COLLAPSED, 0
        propose(kind, census, theta, int(record[SEED]))
        plain = min(1 + _PLAIN_STEPS, len(trace) - 1) if kind in (SPREAD_OUT, RANDOM) else 1
        no = plain < 0  # False; as a literal it would have Numba compile plain EM a second time.
        if plain == 1 or plain_em(points, theta, no, trace[:plain]) > 0:
            loosen(kind, theta, space)
            outcome, count = climb(points, theta, space, target, trace, stop)
        record[FAULT] = DEGENERATE
        if outcome != COLLAPSED:
            record[FAULT] = fault_of(points, census, theta, space.skewed, min_members)
            outcome = outcome if record[FAULT] == SOUND else COLLAPSED
        record[OUTCOME], record[STEPS] = outcome, max(count - 1, 0)
        record[LOGLIK] = trace[count - 1] if count else np.nan
        if outcome == CONVERGED:
            target = max(target, record[LOGLIK])
