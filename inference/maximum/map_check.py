"""Maximum likelihood by climbing the flat PyMC model: as a check on EM, or in place of it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from grbmix.inference.maximum.batch import FAULT, KIND, LOGLIK, OUTCOME, SEED, STEPS
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, SAME_MAXIMUM, UNCONVERGED
from grbmix.inference.maximum.collapse import SOUND, fault_of
from grbmix.inference.maximum.curvature import curvature, slope_at
from grbmix.inference.maximum.map_function import Objective, objective
from grbmix.inference.maximum.peaks import Batch, Peak
from grbmix.inference.maximum.starts import loosen, propose
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Flat, Space, as_point, stepped
from grbmix.models.mixture import Mixture
from grbmix.models.parameters import ETA, SHAPE, unpack
from grbmix.models.spec import Family, Model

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

    def negative(position: np.ndarray) -> tuple[float, np.ndarray]:
        loglik, gradient = function(position @ axes)
        if not trace:
            trace.append(loglik)
        if not np.isfinite(loglik + gradient.sum()):
            return 1e12, np.zeros_like(position)
        return trace[0] - loglik, -axes @ gradient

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
    return result.x @ axes, trace, converged


@dataclass(frozen=True)
class Checker:
    """Climbs the graph, on the rows in their own units."""

    problem: Problem
    settings: Settings
    threads: Threads

    def objective_at(self, model: Model, theta: np.ndarray, space: Space) -> Objective:
        """Of steps from a standardised `theta`."""
        units = self.problem.units
        flat = Flat(units.restore(theta), space._replace(blur=space.blur * units.unit))
        function = objective(self.problem.groups, model, flat, self.threads)
        # A step in a slope is for a standardised covariate.
        per, slots = np.ones(space.size + 1), unpack(space.slots)
        per[slots.weight_slopes] = units.covariate_unit
        per[slots.centre_slopes] = units.covariate_unit[:, None]

        def rescaled(step: np.ndarray) -> tuple[float, np.ndarray]:
            loglik, gradient = function(step / per[:-1])
            return loglik - self.problem.jacobian, gradient / per[:-1]

        return rescaled

    def fault(self, theta: np.ndarray, space: Space, least: float = 0.0) -> int:
        return fault_of(self.problem.points, self.problem.census, theta, space.skewed, least)

    def loglik(self, mixture: Mixture, model: Model) -> float:
        """The standardised log-likelihood of the very numbers that a user reads off `mixture`."""
        theta = self.problem.units.standardise(replace(mixture).theta)
        space = self.problem.space(model, self.settings)
        return self.objective_at(model, theta, space)(np.zeros(space.size))[0]

    def climb(self, peak: Peak, model: Model) -> Peak:
        """MAP's own maximum near `peak`, from below.

        A peak inherited from a nested family may have nothing above it but collapse. It is then
        checked as a maximum of that family.
        """
        model = replace(model, components=len(peak.theta))
        found = self._climb(peak, model)
        nested = Family.of(bool(peak.theta[:, SHAPE].any()), bool(peak.theta[:, ETA].any()))
        if found.converged or nested is model.family:
            return found
        return self._climb(peak, replace(model, family=nested))

    def _climb(self, peak: Peak, model: Model) -> Peak:
        """EM's curvature only scales the steps."""
        rng = np.random.default_rng(0)
        bowl = curvature(self.problem, peak.theta, model, self.settings, self.threads)
        space, stiffness = bowl.space, np.maximum(np.abs(bowl.stiffness), _LEAST_STIFFNESS)
        axes = bowl.axes / np.sqrt(stiffness)[:, None]
        function = self.objective_at(model, peak.theta, space)
        for shortfall in _SHORTFALLS:
            # Mostly along stiff axes: a long way along a slack one leads to another maximum.
            start = rng.standard_normal(len(axes)) * np.minimum(stiffness, 0.3)
            start *= np.sqrt(2 * shortfall) / np.linalg.norm(start)
            step, trace, converged = _ascend(function, axes, start, _MOST_STEPS, len(self.problem))
            theta = stepped(as_point(peak.theta, space), step, space)[1]
            found = Peak(theta, np.array(trace), converged and self.fault(theta, space) == SOUND)
            if found.converged and found.loglik > peak.loglik - SAME_MAXIMUM:
                break
        return found


def climb_by_map(batch: Batch) -> None:
    """`peaks.climb_by_em`, with the PyMC model doing the climbing."""
    problem, space, settings = batch.problem, batch.space, batch.settings
    checker, stop = Checker(problem, settings, Threads()), batch.threads.stop
    for theta, record, out in zip(batch.thetas, batch.records, batch.traces, strict=True):
        propose(int(record[KIND]), problem.census, theta, int(record[SEED]))
        loosen(int(record[KIND]), theta, space)
        trace: list[float] = []
        record[OUTCOME], still = UNCONVERGED, np.zeros(space.size)
        while record[OUTCOME] == UNCONVERGED and len(trace) < len(out) and not stop[0]:
            # Legs grow longer; each is anchored and scaled afresh.
            axes = np.diag(np.sqrt(slope_at(problem, as_point(theta, space), still, space)[1]))
            function = checker.objective_at(batch.model, theta, space)
            steps = min(_LEG + len(trace), len(out) - max(len(trace), 1))
            step, leg, converged = _ascend(function, axes, still, steps, len(problem))
            theta[:] = stepped(as_point(theta, space), step, space)[1]
            trace += leg[bool(trace) :]
            record[FAULT] = checker.fault(theta, space, float(settings.min_members))
            if record[FAULT] != SOUND:
                record[OUTCOME] = COLLAPSED
            elif converged:
                record[OUTCOME] = CONVERGED
            elif len(leg) < 2:
                break
        out[: len(trace)] = trace
        record[STEPS] = len(trace) - 1
        record[LOGLIK] = trace[-1] if trace else np.nan
