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
_LOG_ETA_TOLERANCE = 1e-8
_MOST_SECANTS = 50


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
def _m_step(theta: np.ndarray, k: int, scratch: Scratch, total: float, skewed: bool) -> bool:
    """Update component k's weight, then its μ, Δ and Γ in turn. False if it becomes singular."""
    d, gamma, offset = theta.shape[2], scratch.small[0], scratch.small[2, 0]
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
            change = 2 * sums[FACTOR + i, j] - moments[SUM_U] * sums[CENTRE, i] * sums[CENTRE, j]
            change -= moments[SUM_UHH] * sums[SHAPE, i] * sums[SHAPE, j]
            sums[FACTOR + i, j] = gamma[i, j] + change / members + SPREAD * offset[i] * offset[j]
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
    return True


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
def plain_em(points: Points, theta: np.ndarray, skewed: bool, trace: np.ndarray) -> int:
    """Update all components at once, in place, until `trace` is full of log-likelihoods.

    Return how many there are, negated if a component degenerated.
    """
    scratch, nothing = scratch_for(points, theta), np.zeros(0)
    for count in range(1, len(trace) + 1):
        trace[count - 1] = data_pass(points, theta, skewed, scratch, nothing)
        if count == len(trace):
            break
        eta, slope = theta[0, ETA, 0], _slope_in_log_eta(theta, scratch.score)
        for k in range(len(theta)):
            if not _m_step(theta, k, scratch, points.total, skewed):
                return -count
        if is_degenerate(theta, scratch.moments):
            return -count
        # One Newton step on EM's equation for ν, whose log(ν/2) − ψ(ν/2) is about η + η²/3.
        _set_eta(theta, eta * (1 + 2 * slope / (points.total * min(2.0, 1 + 2 * eta / 3))))
    return len(trace)


@internal
def _maximise_nu(
    points: Points, theta: np.ndarray, skewed: bool, scratch: Scratch, curvature: float
) -> float:
    """Set ν by a secant search in log η, from a guess at the curvature. Return a better guess."""
    last_slope = last_step = 0.0
    for _ in range(_MOST_SECANTS):
        data_pass(points, theta, skewed, scratch, scratch.by_node[:0])
        eta, slope = theta[0, ETA, 0], _slope_in_log_eta(theta, scratch.score)
        if last_step != 0:
            secant = (last_slope - slope) / last_step
            curvature = secant if secant > 0 else curvature / 4
        step = max(min(slope / curvature, 1.0), -1.0, np.log(PAPER_LEAST_ETA / eta))
        _set_eta(theta, max(eta * np.exp(step), PAPER_LEAST_ETA))
        # A secant's error is about the product of its last two steps.
        if not abs(step * (last_step if last_step != 0 else 1.0)) > _LOG_ETA_TOLERANCE:
            break
        last_slope, last_step = slope, step
    return curvature


@compiled
def em_in_turn(
    points: Points,
    theta: np.ndarray,
    skewed: bool,
    tolerance: float,
    jacobian: float,
    trace: np.ndarray,
) -> int:
    """As `plain_em`, but in the order of R's mixsmsn (Prates, Lachos and Cabral 2013).

    Each component has an E-step of its own, which sees the new values of those before it, so the
    weights do not sum to one meanwhile. Then ν goes to the likelihood's maximum, and only then
    does the last weight become what the others leave. It stops once the log-likelihood, with
    `jacobian` added, changes by no more than `tolerance` of itself.
    """
    scratch = scratch_for(points, theta)
    nothing, curvature, mass = scratch.by_node[:0], 0.05 * points.total, 0.0
    for k in range(len(theta)):
        mass += np.exp(theta[k, WEIGHT, 0])
    trace[0] = data_pass(points, theta, skewed, scratch, nothing) - points.total * np.log(mass)
    for count in range(1, len(trace)):
        rest = 1.0
        for k in range(len(theta)):
            if k:
                rest -= np.exp(theta[k - 1, WEIGHT, 0])
                data_pass(points, theta, skewed, scratch, nothing)
            if not _m_step(theta, k, scratch, points.total, skewed):
                return -count
        if not rest > 0 or is_degenerate(theta, scratch.moments):
            return -count
        if theta[0, ETA, 0] > 0:
            curvature = _maximise_nu(points, theta, skewed, scratch, curvature)
        theta[-1, WEIGHT, 0] = np.log(rest)
        trace[count] = data_pass(points, theta, skewed, scratch, nothing)
        change = abs(trace[count] - trace[count - 1])
        if count > 1 and change <= tolerance * abs(trace[count - 1] + jacobian):
            return count + 1
    return len(trace)
