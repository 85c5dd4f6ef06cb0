"""`posterior`: the Bayesian entry point."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from grbmix.api.maximum_likelihood import fit
from grbmix.api.progress import showing
from grbmix.catalogs.loading import load_taking
from grbmix.inference.bayes.chains import DRAWS, Draws, as_posterior, sample_posterior
from grbmix.inference.bayes.nuts import Run
from grbmix.inference.bayes.posterior import Posterior
from grbmix.inference.bayes.standard_target import StandardTarget
from grbmix.inference.bayes.target import Target, is_pymc_model, own_target
from grbmix.inference.maximum.solve import fit_models
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import tails
from grbmix.inference.threads import Threads
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.mixture import Mixture
from grbmix.models.priors import Priors, checked_priors


def _adopted(target: Any, best: Fit, idata: Any) -> Draws:
    if "posterior" not in getattr(idata, "children", ()):
        raise GrbmixError("idata must be what pm.sample returns, with its posterior group")
    vectors = target.vectors_of(idata["posterior"])
    if not np.isfinite(target.log_density(np.concatenate(vectors)[::50])).all():
        raise GrbmixError("these draws are impossible under this model, so they are not from it")
    given = idata["sample_stats"].data_vars if "sample_stats" in idata.children else {}
    statistics = {"diverging": np.zeros(vectors.shape[:2], bool)} | {
        name: each.values
        for name, each in given.items()
        if each.shape == vectors.shape[:2] and each.dtype.kind in "biuf"
    }
    return Draws.of(target, best, vectors, statistics)


def posterior(
    bursts: Any,
    model: str | None = None,
    draws: int | None = None,
    tune: int = 1000,
    chains: int = 4,
    seed: int = 0,
    *,
    idata: Any = None,
    priors: Priors | None = None,
    errors: bool = False,
    probability: float = 0.9,
    predictive: bool = False,
    log_likelihood: bool | None = None,
    starts: Sequence[Mixture] | None = None,
    target_accept: float = 0.8,
    workers: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Posterior:
    """Sample a model's posterior by NUTS, and undo label switching.

    In place of `bursts` and `model`, give a `pm.Model` made with `observe` or `build_model`.
    With `idata`, the draws that `pm.sample` made from it are adopted, and nothing is sampled.

    Without `draws`, each chain keeps 1000, thinned from a run up to 16 times as long if the
    diagnostics ask for it. Chains begin around the maximum-likelihood fit and any close rival, or
    around `starts`. `log_likelihood` says whether `idata` holds the pointwise array; by default it
    does up to 50 million draws × rows. `predictive` calls `Posterior.add_predictive`.
    `settings` takes the options of `load`.
    """
    tails(probability)
    if not 0 < target_accept < 1:
        raise GrbmixError(f"target_accept must lie between 0 and 1, not {target_accept}")
    run = Run(
        DRAWS if draws is None else whole_number("draws", draws, 10, 1_000_000),
        whole_number("tune", tune, 10, 1_000_000),
        whole_number("chains", chains, 1, 256),
        target_accept,
        Threads(workers).workers,
    )
    target: Target
    if is_pymc_model(bursts):
        if model is not None or priors is not None or errors or settings:
            raise GrbmixError("your own model has its priors, rows and options: give none here")
        target = own = own_target(bursts)
        seen = own.observation
        fits, reasons = fit_models(
            seen.sample, [seen.model], replace(seen.settings, method="em"), seed, workers
        )
        if not fits:
            raise GrbmixError(f"{seen.model} cannot be fitted: {reasons[str(seen.model)]}")
        best = fits[str(seen.model)]
    elif model is None or idata is not None:
        raise GrbmixError(
            "give rows and a model's name, such as 2ST; or your own pm.Model, with any idata"
        )
    else:
        priors, bursts = checked_priors(priors), load_taking(bursts, settings)
        where = {"seed": seed, "workers": workers, "progress": progress}
        best = fit(bursts, model, **settings | where | {"method": "em", "errors": errors})
        target = StandardTarget(best.problem, best.model, priors)
    if starts and not all(each.belongs_to(best.model, best.mixture.dimensions) for each in starts):
        raise GrbmixError(f"starts must be {best.name} mixtures of the data's columns")
    with showing(progress) as report:
        if idata is None:
            found, modes = sample_posterior(target, best, starts, run, draws is None, seed, report)
        else:
            found, modes = _adopted(own, best, idata), None
    result = as_posterior(found, modes, best, log_likelihood, probability)
    if predictive:
        result.add_predictive(seed=seed)
    return result
