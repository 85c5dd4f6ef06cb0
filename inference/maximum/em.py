"""Plain EM, one algorithm for the four families (Cabral, Lachos and Prates 2012).

X = μ + ΔH + U^(−1/2) Γ^(1/2) Z is a regression of X on H with weights U. The E-step is the
kernel's pass. By Fisher's identity its score gives the regression's residual sums:

    ΣUe = Γ ∂/∂μ,   ΣUHe = Γ ∂/∂Δ,   ΣUeeᵀ = NΓ + 2Γ (∂/∂Γ) Γ,

with or without measurement errors.
"""

import numpy as np

from grbmix.models.coordinates import compose
from grbmix.models.kernel.compiling import compiled, internal
from grbmix.models.kernel.likelihood import data_pass, scratch_for
from grbmix.models.kernel.points import Points
from grbmix.models.kernel.score import SUM_ONE, SUM_U, SUM_UH, SUM_UHH, Scratch, change_basis, dot
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT, B

SINGULAR = 1e-9
"""A component this thin, in standardised units, has collapsed."""
PAPER_LEAST_ETA = 0.01
"""The paper's protocol looks for ν in (0, 100]."""


@internal
def cholesky(matrix: np.ndarray) -> bool:
    """Factor the lower triangle in place. False if the matrix is not positive definite."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            entry = matrix[i, j]
            for before in range(j):
                entry -= matrix[i, before] * matrix[j, before]
            if i == j and not entry > 0:
                return False
            matrix[i, j] = np.sqrt(entry) if i == j else entry / matrix[j, j]
    return True


@internal
def is_degenerate(theta: np.ndarray, moments: np.ndarray) -> bool:
    """Whether a component has emptied or become singular."""
    for k in range(len(theta)):
        for i in range(theta.shape[2]):
            if not (theta[k, FACTOR + i, i] > SINGULAR and moments[k, SUM_ONE] > 1e-3):
                return True
    return False


@internal
def m_step(theta: np.ndarray, scratch: Scratch, total: float, skewed: bool) -> bool:
    """Update the weights, then μ, Δ and Γ in turn. False if a component degenerates."""
    components, _, d = theta.shape
    gamma, offset = scratch.small[0], scratch.small[2, 0]
    for k in range(components):
        part, sums, moments = theta[k], scratch.score[k], scratch.moments[k]
        members = moments[SUM_ONE]
        shrink = 1 / np.sqrt(1 + SPREAD * dot(part[SHAPE], part[SHAPE]))
        for i in range(d):
            offset[i] = shrink * part[SHAPE, i]
            sums[SHAPE, i] += 2 * shrink * dot(sums[FACTOR + i], part[SHAPE])  # At fixed Γ.
            for j in range(i + 1):
                gamma[i, j] = gamma[j, i] = (i == j) - SPREAD * offset[i] * offset[j]
        change_basis(sums, gamma, scratch.small[1, 0])
        for i in range(d):
            sums[CENTRE, i] /= moments[SUM_U]
            residual = sums[SHAPE, i] - moments[SUM_UH] * sums[CENTRE, i]
            sums[SHAPE, i] = residual / moments[SUM_UHH] if skewed else 0.0
            offset[i] += sums[SHAPE, i]
            for j in range(i + 1):
                change = (
                    2 * sums[FACTOR + i, j] - moments[SUM_U] * sums[CENTRE, i] * sums[CENTRE, j]
                )
                change -= moments[SUM_UHH] * sums[SHAPE, i] * sums[SHAPE, j]
                sums[FACTOR + i, j] = (
                    gamma[i, j] + change / members + SPREAD * offset[i] * offset[j]
                )
        if not cholesky(sums[FACTOR : FACTOR + d]):
            return False
        for i in range(d):
            sums[CENTRE, i] += B * sums[SHAPE, i]
            for j in range(i):
                offset[i] -= sums[FACTOR + i, j] * offset[j]
            offset[i] /= sums[FACTOR + i, i]
        room = 1 - SPREAD * dot(offset, offset)
        if not room > 0:
            return False
        for i in range(d):
            part[SHAPE, i] = offset[i] / np.sqrt(room)
        part[WEIGHT, 0] = np.log(members / total)
        compose(part[: FACTOR + d], sums[: FACTOR + d])
    return not is_degenerate(theta, scratch.moments)


@internal
def _slope_in_log_eta(theta: np.ndarray, score: np.ndarray) -> float:
    slope = 0.0
    for k in range(len(score)):
        slope += score[k, ETA, 0]
    return theta[0, ETA, 0] * slope


@internal
def _set_eta(theta: np.ndarray, eta: float) -> None:
    for k in range(len(theta)):
        theta[k, ETA, 0] = eta


@compiled
def plain_em(
    points: Points,
    theta: np.ndarray,
    skewed: bool,
    maximise_nu: bool,
    tolerance: float,
    jacobian: float,
    trace: np.ndarray,
) -> int:
    """Iterate on `theta` in place, until `trace` is full of log-likelihoods or they change by
    under `tolerance` of themselves. Return how many there are, negated if a component degenerated.

    ν takes EM's own step, or with `maximise_nu` goes to the observed likelihood's maximum.
    `jacobian` is added to each log-likelihood.
    """
    scratch, nothing = scratch_for(points, theta), np.zeros(0)
    curvature, last_slope, step = 0.05 * points.total, 0.0, 0.0
    count = 0
    for _ in range(30 * len(trace)):
        loglik = data_pass(points, theta, skewed, scratch, nothing) + jacobian
        eta, slope = theta[0, ETA, 0], _slope_in_log_eta(theta, scratch.score)
        if maximise_nu and count > 0 and eta > 0:  # A secant search in log η.
            if step != 0 and (last_slope - slope) / step > 0:
                curvature = (last_slope - slope) / step
            step = max(min(slope / curvature, 1.0), -1.0, np.log(PAPER_LEAST_ETA / eta))
            if step * slope > 2e-4:
                _set_eta(theta, eta * np.exp(step))
                last_slope = slope
                continue
            step = 0.0
        trace[count] = loglik
        count += 1
        if count == len(trace) or (count > 2 and abs(loglik / trace[count - 2] - 1) < tolerance):
            break
        if not m_step(theta, scratch, points.total, skewed):
            return -count
        if not maximise_nu:
            # One Newton step on EM's equation for ν, whose log(ν/2) − ψ(ν/2) is about η + η²/3.
            _set_eta(theta, eta * (1 + 2 * slope / (points.total * min(2.0, 1 + 2 * eta / 3))))
    return count
