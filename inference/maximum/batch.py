"""A batch of starts, each proposed, climbed and judged without returning to Python."""

import numpy as np

from grbmix.inference.maximum.census import Census
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, climb
from grbmix.inference.maximum.collapse import DEGENERATE, SOUND, fault_of
from grbmix.inference.maximum.em import plain_em
from grbmix.inference.maximum.starts import RANDOM, SPREAD_OUT, loosen, propose
from grbmix.models.coordinates import Space
from grbmix.models.kernel.compiling import compiled
from grbmix.models.kernel.likelihood import DATA_PASS, POINTS, evaluate_many
from grbmix.models.kernel.linking import LINE, PLANE, SOLID, Linked, link_together
from grbmix.models.kernel.passes import EXACT, QUICK
from grbmix.models.kernel.points import Points

KIND, SEED, OUTCOME, STEPS, LOGLIK, FAULT = range(6)
"""The columns of a batch's records."""

_PLAIN_STEPS = 3

_CENSUS = Census(PLANE, LINE, 0.0, 0.0, PLANE, LINE, LINE)
_SPACE, _STOP = (
    Space(SOLID.astype(np.int32), 0, False, False, 0.0, LINE, LINE),
    np.zeros(1, dtype=bool),
)
_PARTS = (
    Linked(fault_of, 0, POINTS, _CENSUS, SOLID, False, 0.0),
    Linked(plain_em, 0, POINTS, SOLID, False, LINE),
    Linked(loosen, None, 0, SOLID, _SPACE),
    Linked(propose, None, 0, _CENSUS, SOLID, 0),
    Linked(climb, (0, 0), POINTS, SOLID, _SPACE, 0.0, LINE, _STOP),
)
_fault_of, _plain_em, _loosen, _propose, _climb = (part.call for part in _PARTS)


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
        _propose(kind, census, theta, int(record[SEED]))
        plain = min(1 + _PLAIN_STEPS, len(trace) - 1) if kind in (SPREAD_OUT, RANDOM) else 1
        if plain == 1 or _plain_em(points, theta, False, trace[:plain]) > 0:
            _loosen(kind, theta, space)
            outcome, count = _climb(points, theta, space, target, trace, stop)
        record[FAULT] = DEGENERATE
        if outcome != COLLAPSED:
            record[FAULT] = _fault_of(points, census, theta, space.skewed, min_members)
            outcome = outcome if record[FAULT] == SOUND else COLLAPSED
        record[OUTCOME], record[STEPS] = outcome, max(count - 1, 0)
        record[LOGLIK] = trace[count - 1] if count else np.nan
        if outcome == CONVERGED:
            target = max(target, record[LOGLIK])


PIECES = (
    EXACT,
    QUICK,
    *_PARTS[:2],
    DATA_PASS,
    Linked(run_batch, None, POINTS, _CENSUS, _SPACE, 0.0, 0.0, SOLID[None], PLANE, PLANE, _STOP),
    Linked(evaluate_many, LINE, POINTS, SOLID[None], False, SOLID[None], PLANE),
    *_PARTS[2:],
)
"""All that a search runs. The quickest to compile are in the middle, where two processes meet."""


def link_search() -> None:
    link_together(__name__, PIECES)
