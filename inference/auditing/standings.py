"""Where each model stands by one criterion: how far it trails the best, and whether clearly.

Every criterion is on BIC's scale of −2 ln L, and has the sampling error of that distance.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.leads import Lead, leads_over, row_terms
from grbmix.inference.results.verdict import count_classes, is_proper

_LEAST_LOO_ERROR = 4.0
"""A difference under 4 in elpd, which is 8 here, is never clear; so too in `compare_posteriors`."""


def _standings(fits: Sequence[Fit], deltas: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
    errors = np.where(np.arange(len(fits)) == deltas.argmin(), 0, errors)
    columns = {
        "classes": [count_classes(fit) for fit in fits],
        "components": [fit.distinct for fit in fits],
        "delta": deltas,
        "error": errors,
        "contender": [not Lead(*each, {}).is_clear for each in zip(deltas, errors, strict=True)],
    }
    table = pd.DataFrame(columns, pd.Index([fit.name for fit in fits], name="model"))
    return table.sort_values("delta", kind="stable")


def _errors_of_bic(leader: Fit, fits: Sequence[Fit]) -> np.ndarray:
    return np.array([lead.error for lead in leads_over(leader, fits)])


def _error_of_sum(terms: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ (terms - np.average(terms, weights=weights)) ** 2) ** 0.5


def _proper(grid: Comparison) -> list[Fit]:
    return [fit for fit in grid.ranked if fit is grid.best or is_proper(fit)]


def by_bic(grid: Comparison) -> pd.DataFrame:
    """Its contenders are the grid's."""
    fits = _proper(grid)
    deltas, errors = np.array(
        [(grid.leads[f.name].delta, grid.leads[f.name].error) for f in fits]
    ).T
    return _standings(fits, deltas, errors)


def by_icl(grid: Comparison) -> pd.DataFrame:
    """The error is that of a sum over rows, and no less than ΔBIC's."""

    def terms(fit: Fit) -> np.ndarray:
        return 2 * (fit.log_densities + np.log(fit.memberships.to_numpy().max(axis=1)))

    fits = sorted(_proper(grid), key=lambda fit: fit.icl)
    ours, weights = terms(fits[0]), row_terms(fits[0])[1]
    errors = [_error_of_sum(ours - terms(fit), weights) for fit in fits]
    deltas = np.array([fit.icl - fits[0].icl for fit in fits])
    return _standings(fits, deltas, np.maximum(errors, _errors_of_bic(fits[0], fits)))


def by_loo(fits: Sequence[Fit], elpds: np.ndarray) -> pd.DataFrame:
    """From (models, n) log predictive densities, each added over its row's copies."""
    weights = row_terms(fits[0])[1]
    behind = 2 * (elpds[elpds.sum(axis=1).argmax()] - elpds) / weights
    errors = [max(_error_of_sum(each, weights), _LEAST_LOO_ERROR) for each in behind]
    return _standings(fits, behind @ weights, np.array(errors))


def by_evidence(fits: Sequence[Fit], logs: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
    """From ln Z and its Monte Carlo error. Another sample would move 2 Δ ln Z much as it would
    ΔBIC, so that error is added."""
    best = int(logs.argmax())
    errors = np.hypot(2 * np.hypot(errors, errors[best]), _errors_of_bic(fits[best], fits))
    return _standings(fits, 2 * (logs[best] - logs), errors)
