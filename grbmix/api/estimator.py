"""`MixtureEstimator`: grbmix's fits behind the interface of scikit-learn's `GaussianMixture`."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from grbmix.api.progress import showing
from grbmix.inference.maximum.ridge import ridge_em, score_rows
from grbmix.inference.maximum.solve import fit_models
from grbmix.inference.problem import prepare
from grbmix.inference.results.verdict import is_proper
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.mixture import Mixture
from grbmix.models.spec import Family, Model

try:
    from sklearn.base import BaseEstimator
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.validation import (
        check_array,
        check_is_fitted,
        check_random_state,
        validate_data,
    )
except ImportError:  # `from grbmix import *` must work without it.

    class BaseEstimator:  # type: ignore[no-redef]
        def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
            raise ImportError("MixtureEstimator needs scikit-learn 1.6 or newer: install it")


_FORMS = {"diag": "diagonal"}


class _Found(NamedTuple):
    mixture: Mixture
    trace: np.ndarray
    converged: bool


def _packed(matrices: np.ndarray, form: str) -> np.ndarray:
    """(K, d, d) matrices in the shape that `GaussianMixture` gives to this form."""
    diagonals = np.einsum("kii->ki", matrices)
    shaped = {"tied": matrices[0], "diagonal": diagonals, "spherical": diagonals[:, 0]}
    return shaped.get(form, matrices).copy()


def _unpacked(packed: ArrayLike, form: str, k: int, d: int) -> np.ndarray:
    """The inverse of `_packed`."""
    given, full = np.asarray(packed, dtype=float), np.ones((k, d, d))
    if given.shape != (shape := _packed(full, form).shape):
        raise GrbmixError(f"precisions_init must have shape {shape}, not {given.shape}")
    return full * (given if form in ("full", "tied") else given.reshape(k, -1, 1) * np.eye(d))


def _sample(rows: np.ndarray, sample_weight: ArrayLike | None) -> Sample:
    """The rows as they are, less those that weigh nothing or hold nothing."""
    weights, kept = None, ~np.isnan(rows).all(axis=1)
    if sample_weight is not None:
        weights = np.asarray(sample_weight, dtype=float)
        weights = np.full(len(rows), weights) if weights.ndim == 0 else weights
        if weights.shape != (len(rows),) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise GrbmixError(f"sample_weight must be {len(rows)} finite numbers, none negative")
        if not weights.any():
            raise GrbmixError("every sample weight is zero")
        kept &= weights > 0
    if (empty := np.isnan(rows[kept]).all(axis=0)).any():
        raise GrbmixError(f"column {empty.argmax()} holds only NaN: leave it out")
    if weights is not None:  # Shares of a whole must not count as fewer rows than there are.
        weights = weights[kept] / min(1, weights[kept].mean())
    columns = tuple(f"x{i}" for i in range(rows.shape[1]))
    names = pd.Index(np.flatnonzero(kept))
    return Sample(rows[kept], names, columns, (False,) * len(columns), weights=weights)


class MixtureEstimator(BaseEstimator):
    """A mixture of the `family` "N", "SN", "T" or "ST", fitted by EM from many starts.

    It takes `GaussianMixture`'s arguments and has its methods and fitted attributes; `mixture_`
    is the fit as a `Mixture`. Rows may have weights, and NaN for gaps. `own_nu` gives each
    component its own ν, and `n_jobs` is the number of threads (by default, one a core).

    Each climb goes to its maximum, and `n_init` only matters if it asks for more starts than the
    search makes anyway. `means_init` and `warm_start` add a start and set the components' order.
    `reg_covar` and `tol` apply only to rows that have no proper maximum, and `init_params` and
    `verbose_interval` have no effect.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        family: str = "N",
        covariance_type: str = "full",
        own_nu: bool = False,
        tol: float = 1e-6,
        reg_covar: float = 1e-6,
        max_iter: int = Settings.max_iterations,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.family = family
        self.covariance_type = covariance_type
        self.own_nu = own_nu
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags.allow_nan = "density_estimator", True
        return tags

    def _rows(self, X: ArrayLike, **checks: Any) -> np.ndarray:
        return validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", **checks)

    def _start(self, sample: Sample, model: Model) -> Mixture | None:
        """The start that the caller gave, if any."""
        k, d = model.components, len(sample.columns)
        if self.warm_start and hasattr(self, "mixture_") and self.mixture_.belongs_to(model, d):
            return self.mixture_
        if self.means_init is None:
            return None
        scales = np.tile(np.diag(np.nanvar(sample.values, axis=0) / k + self.reg_covar), (k, 1, 1))
        if self.precisions_init is not None:
            scales = np.linalg.inv(_unpacked(self.precisions_init, model.scales, k, d))
        if (means := check_array(self.means_init)).shape != (k, d):
            raise GrbmixError(f"means_init must have shape {(k, d)}, not {means.shape}")
        weights = np.full(k, 1 / k) if self.weights_init is None else np.asarray(self.weights_init)
        return Mixture(weights, means, scales)

    def _search(
        self, sample: Sample, model: Model, start: Mixture | None, seed: int
    ) -> tuple[_Found | None, str]:
        """The best proper maximum, if there is one, and why it will not do, if it will not."""
        effort = max(whole_number("n_init", self.n_init, 1), Settings.effort)
        iterations = whole_number("max_iter", self.max_iter, 1)
        settings = Settings(
            method="em", effort=min(effort, 1000), max_iterations=min(iterations, 100_000)
        )
        try:
            units = prepare(sample, settings).units
        except GrbmixError as error:
            return None, str(error).partition(": leave")[0]
        hints = {model: [units.standardise(start.theta)]} if start else None
        workers = None if self.n_jobs is None or self.n_jobs < 0 else self.n_jobs
        with showing(bool(self.verbose)) as report:
            fits, reasons = fit_models(sample, [model], settings, seed, workers, report, hints)
        if not (fit := fits.get(str(model))):
            return None, reasons[str(model)]
        reason = "" if is_proper(fit) else f"only {fit.distinct} component(s) do not collapse"
        return _Found(fit.mixture, fit.trace, fit.converged), reason

    def _with_ridge(self, sample: Sample, model: Model, start: Mixture | None) -> _Found:
        """`GaussianMixture`'s own procedure. Every family holds its normal components."""
        rows, k = sample.values, model.components
        if start is None:
            filled = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows)
            clusters = KMeans(k, n_init=self.n_init, random_state=self.random_state)
            labels = clusters.fit_predict(filled, sample_weight=sample.weights)
        else:
            labels = score_rows(start, rows)[1].argmax(axis=1)
        mixture, trace, converged = ridge_em(
            sample.observations(), model, labels, self.reg_covar, self.tol, self.max_iter
        )
        shapes = np.zeros_like(mixture.locations) if model.family.skewed else None
        nu = np.full(k if model.own_nu else (), np.inf) if model.family.heavy else None
        return _Found(replace(mixture, shapes=shapes, nu=nu), trace, converged)

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit (n, d) rows. A whole-number weight stands for so many copies of its row."""
        form = _FORMS.get(self.covariance_type, self.covariance_type)
        model = Model(self.n_components, Family.parse(self.family), form, bool(self.own_nu))
        if not (self.reg_covar >= 0 and self.tol >= 0):
            raise GrbmixError("reg_covar and tol cannot be negative")
        sample = _sample(self._rows(X, ensure_min_samples=2), sample_weight)
        if len(sample) < model.components:
            raise GrbmixError(f"{model.components} components need more than {len(sample)} rows")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        start = self._start(sample, model)
        found, reason = self._search(sample, model, start, seed)
        if found is None and not self.reg_covar:
            raise GrbmixError(f"{model} has no proper maximum ({reason}): set reg_covar above 0")
        if reason and self.reg_covar:
            ridged = self._with_ridge(sample, model, start)
            if found is None or ridged.trace[-1] > found.trace[-1]:
                found, reason = ridged, f"{reason}, so this is a normal fit that uses reg_covar"
        if reason:
            warnings.warn(f"{model} has no proper maximum: {reason}", stacklevel=2)
        assert found is not None
        if not found.converged:
            warnings.warn("EM did not converge: raise max_iter", ConvergenceWarning, stacklevel=2)
        self._keep(found, model, start, sample.total)
        return self

    def _keep(self, found: _Found, model: Model, start: Mixture | None, total: float) -> None:
        """Set the fitted attributes."""
        mixture = found.mixture
        if start is not None:
            distances = ((start.locations[:, None] - mixture.locations) ** 2).sum(axis=-1)
            mixture = Mixture.from_theta(mixture.theta[linear_sum_assignment(distances)[1]], model)
        self.mixture_, self.model_ = mixture, model
        self.weights_, self.means_ = mixture.weights.copy(), mixture.means
        covariances = mixture.covariances
        finite = np.isfinite(covariances).all(axis=(1, 2))
        roots = np.full_like(covariances, np.nan)
        roots[finite] = np.triu(np.linalg.inv(np.linalg.cholesky(covariances[finite])).mT)
        # With these, a constraint on the scales does not carry over to the covariances.
        is_free = model.family is Family.ST or (model.own_nu and model.scales == "tied")
        self.covariances_, self.precisions_, self.precisions_cholesky_ = (
            _packed(matrices, "full" if is_free else model.scales)
            for matrices in (covariances, roots @ roots.mT, roots)
        )
        self.converged_, self.n_iter_ = found.converged, max(len(found.trace) - 1, 1)
        self.lower_bounds_ = (found.trace[-self.n_iter_ :] / total).tolist()
        self.lower_bound_ = self.lower_bounds_[-1]

    def _scored(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self, "mixture_")
        return score_rows(self.mixture_, self._rows(X, reset=False))

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """(n,) log densities. A row with gaps has the density of the columns that it has."""
        return self._scored(X)[0]

    def score(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n, K) memberships."""
        return self._scored(X)[1]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """(n,) each row's likeliest component."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: ArrayLike, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def _deviance(self, X: ArrayLike, sample_weight: Any) -> tuple[float, int, float]:
        """−2 ln L, the number of parameters, and the total weight."""
        logs = self.score_samples(X)
        weights = np.ones(len(logs)) if sample_weight is None else np.asarray(sample_weight)
        return -2 * weights @ logs, self.model_.parameters(self.mixture_.dimensions), weights.sum()

    def bic(self, X: ArrayLike, sample_weight: Any = None) -> float:
        deviance, parameters, n = self._deviance(X, sample_weight)
        return float(deviance + parameters * np.log(n))

    def aic(self, X: ArrayLike, sample_weight: Any = None) -> float:
        deviance, parameters, _ = self._deviance(X, sample_weight)
        return float(deviance + 2 * parameters)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Random rows, and the component that drew each."""
        check_is_fitted(self, "mixture_")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        counts = rng.multinomial(whole_number("n_samples", n_samples, 1), self.weights_)
        rows = [self.mixture_.component(k).rvs(count, rng) for k, count in enumerate(counts)]
        return np.concatenate(rows), np.repeat(np.arange(len(counts)), counts)
