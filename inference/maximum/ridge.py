"""Normal EM with a constant added to each variance, for rows that have no proper maximum.

Too few rows, a constant column or dependent columns leave the likelihood unbounded. The rest of
grbmix refuses them; an estimator in a pipeline must answer, as scikit-learn's does.
"""

import numpy as np

from grbmix.inference.problem import Problem
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.observations import Observations
from grbmix.models.parameters import Units
from grbmix.models.spec import Model


def score_rows(mixture: Mixture, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log densities (n,) and memberships (n, K) of rows that may have gaps."""
    problem = Problem.of(Observations(rows), units=Units.around(mixture.theta))
    log_densities, memberships = problem.each_draw(mixture.theta[None], False)
    return log_densities[0], memberships[0].T


def _completed(
    rows: np.ndarray, shares: np.ndarray, mean: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with each gap's expected value, and the weighted sum of the gaps' covariances."""
    filled, spread = rows.copy(), np.zeros_like(covariance)
    gaps, precision = np.isnan(rows), np.linalg.inv(covariance)
    for gap in np.unique(gaps[gaps.any(axis=1)], axis=0):
        alike, own = (gaps == gap).all(axis=1), np.linalg.inv(precision[np.ix_(gap, gap)])
        pulls = (rows[alike] - mean)[:, ~gap] @ precision[np.ix_(~gap, gap)]
        filled[np.ix_(alike, gap)] = mean[gap] - pulls @ own
        spread[np.ix_(gap, gap)] += shares[alike].sum() * own
    return filled, spread


def _m_step(
    rows: np.ndarray, shares: np.ndarray, last: Mixture, form: str, ridge: float
) -> Mixture:
    shares = shares + np.finfo(float).eps * shares.mean()  # So that no component is empty.
    members, eye = shares.sum(axis=0), np.eye(rows.shape[1])
    means, scales = last.locations.copy(), last.scales.copy()
    for k, share in enumerate(shares.T):
        filled, spread = _completed(rows, share, means[k], scales[k])
        means[k] = share @ filled / members[k]
        scales[k] = ((filled - means[k]).T * share @ (filled - means[k]) + spread) / members[k]
    if form == "tied":
        scales[:] = np.average(scales, axis=0, weights=members)
    elif form == "diagonal":
        scales *= eye
    elif form == "spherical":
        scales = np.einsum("kii->k", scales)[:, None, None] * eye / len(eye)
    try:
        return Mixture(members / members.sum(), means, scales + ridge * eye)
    except GrbmixError as error:
        raise GrbmixError(f"{error}: raise reg_covar, or rescale the columns") from None


def ridge_em(
    observed: Observations,
    model: Model,
    labels: np.ndarray,
    ridge: float,
    tolerance: float,
    iterations: int,
) -> tuple[Mixture, np.ndarray, bool]:
    """From each row's first component: the mixture, the log-likelihood after each step, and
    whether the last step changed it by under `tolerance` for each row."""
    rows, k = observed.values, model.components
    weights = np.ones(len(rows)) if observed.weights is None else observed.weights
    widths = np.diag(np.nanvar(rows, axis=0) + ridge)
    mixture = Mixture(
        np.full(k, 1 / k), np.tile(np.nanmean(rows, axis=0), (k, 1)), np.tile(widths, (k, 1, 1))
    )
    memberships, trace = np.eye(k)[labels], [-np.inf]
    for _ in range(iterations):
        mixture = _m_step(rows, memberships * weights[:, None], mixture, model.scales, ridge)
        log_densities, memberships = score_rows(mixture, rows)
        trace.append(weights @ log_densities)
        if converged := abs(trace[-1] - trace[-2]) < tolerance * observed.total:
            break
    return mixture, np.array(trace[1:]), bool(converged)
