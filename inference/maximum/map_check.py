"""Maximum likelihood by climbing the flat PyMC model: as a check on EM, or in place of it."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from grbmix.inference.maximum.batch import KIND, LOGLIK, OUTCOME, SEED, STEPS
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, SAME_MAXIMUM, UNCONVERGED
from grbmix.inference.maximum.collapse import Ties, is_proper
from grbmix.inference.maximum.curvature import curvature
from grbmix.inference.maximum.map_function import Objective, objective
from grbmix.inference.maximum.peaks import Peak
from grbmix.inference.maximum.starts import loosen, propose
from grbmix.inference.problem import Problem
from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Space, as_point, free_entries, stepped
from grbmix.models.kernel.points import Points, from_blocks
from grbmix.models.parameters import ETA, SHAPE, WEIGHT

_SHORTFALLS = (1.0, 0.2, 0.04)
"""How far below EM's answer MAP starts. It starts again if it ends lower, or on no maximum."""
_LEAST_STIFFNESS = 1e-4
_FLAT, _FLAT_EACH = 1e-8, 1e-10
"""MAP stops when the gradient promises less than this, in all or for each row."""
_MOST_STEPS = 200
_LEG = 30


def _ascend(
    function: Objective, axes: np.ndarray, start: np.ndarray, iterations: int, n: int
) -> tuple[np.ndarray, list[float], bool]:
    """SciPy's L-BFGS along `axes`: the step it ends on, its trace, and whether it converged."""
    trace: list[float] = []
    flat = max(_FLAT, _FLAT_EACH * n)
    basis = axes.reshape(len(axes), -1)

    def negative(position: np.ndarray) -> tuple[float, np.ndarray]:
        loglik, gradient = function((position @ basis).reshape(axes.shape[1:]))
        if not trace:
            trace.append(loglik)
        if not np.isfinite(loglik + gradient.sum()):
            return 1e12, np.zeros_like(position)
        return trace[0] - loglik, -basis @ gradient.ravel()

    result = minimize(
        negative,
        start,
        jac=True,
        method="L-BFGS-B",
        callback=lambda intermediate_result: trace.append(trace[0] - intermediate_result.fun),
        options={
            "maxiter": iterations,
            "maxcor": 30,
            "ftol": 0,
            "gtol": (flat / len(axes)) ** 0.5,
        },
    )
    converged = bool(result.jac @ result.jac < SAME_MAXIMUM / 10 and np.isfinite(trace[-1]))
    return (result.x @ basis).reshape(axes.shape[1:]), trace, converged


@dataclass(frozen=True)
class Checker:
    """Climbs back to EM's maxima from below, on the rows in their own units."""

    problem: Problem
    values: np.ndarray
    errors: np.ndarray | None
    threads: Threads

    def climb(self, peak: Peak, space: Space) -> Peak:
        """MAP's own maximum near `peak`.

        A peak inherited from a nested family may have nothing above it but collapse. It is then
        checked as a maximum of that family.
        """
        found = self._climb(peak, space)
        nested = space._replace(
            skewed=bool(peak.theta[:, SHAPE].any()), heavy=bool(peak.theta[0, ETA, 0])
        )
        return found if found.converged or nested[:2] == space[:2] else self._climb(peak, nested)

    def _climb(self, peak: Peak, space: Space) -> Peak:
        """EM's curvature only scales the steps."""
        problem, rng = self.problem, np.random.default_rng(0)
        bowl = curvature(problem.points, peak.theta, space)
        stiffness = np.maximum(np.abs(bowl.stiffness), _LEAST_STIFFNESS)
        axes = bowl.axes / np.sqrt(stiffness)[:, None, None, None]
        anchor = problem.units.restore(peak.theta)
        unscaled = space._replace(blur=space.blur * problem.units.unit)
        function = objective(self.values, self.errors, anchor, unscaled, self.threads)
        for shortfall in _SHORTFALLS:
            # Mostly along stiff axes: a long way along a slack one leads to another maximum.
            start = rng.standard_normal(len(axes)) * np.minimum(stiffness, 0.3)
            start *= np.sqrt(2 * shortfall) / np.linalg.norm(start)
            step, trace, converged = _ascend(function, axes, start, _MOST_STEPS, len(self.values))
            theta = stepped(as_point(peak.theta, space), step, space)[1]
            proper = is_proper(problem.points, problem.ties, theta, space.skewed, 0.0)
            found = Peak(theta, np.array(trace) - problem.jacobian, converged and proper)
            if found.converged and found.loglik > peak.loglik - SAME_MAXIMUM:
                break
        return found


def run_batch_by_map(
    points: Points,
    ties: Ties,
    space: Space,
    min_members: float,
    target: float,
    thetas: np.ndarray,
    records: np.ndarray,
    traces: np.ndarray,
    stop: np.ndarray,
) -> None:
    """`em.batch.run_batch`, with the PyMC model doing the climbing."""
    values = from_blocks(points.values, points.n).T
    errors = (
        None if points.variances is None else np.sqrt(from_blocks(points.variances, points.n).T)
    )
    free = free_entries(len(thetas[0]), values.shape[1], space.skewed, space.heavy)
    for theta, record, out in zip(thetas, records, traces, strict=True):
        propose(int(record[KIND]), points, theta, int(record[SEED]))
        loosen(int(record[KIND]), theta, space)
        trace: list[float] = []
        record[OUTCOME] = UNCONVERGED
        while record[OUTCOME] == UNCONVERGED and len(trace) < len(out) and not stop[0]:
            # Legs grow longer; each is anchored and scaled afresh.
            members = points.n * np.exp(theta[:, WEIGHT, 0]) + 1
            axes = np.zeros((free.sum(), *theta.shape))
            axes[:, free] = np.diag(members[np.nonzero(free)[0]] ** -0.5)
            function = objective(values, errors, theta, space, Threads())
            steps = min(_LEG + len(trace), len(out) - max(len(trace), 1))
            step, leg, converged = _ascend(function, axes, np.zeros(len(axes)), steps, points.n)
            theta[:] = stepped(as_point(theta, space), step, space)[1]
            trace += leg[bool(trace) :]
            if not is_proper(points, ties, theta, space.skewed, min_members):
                record[OUTCOME] = COLLAPSED
            elif converged:
                record[OUTCOME] = CONVERGED
            elif len(leg) < 2:
                break
        out[: len(trace)] = trace
        record[STEPS] = len(trace) - 1
        record[LOGLIK] = trace[-1] if trace else np.nan
