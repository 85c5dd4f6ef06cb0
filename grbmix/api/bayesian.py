"""`posterior`: the Bayesian entry point."""

from collections.abc import Sequence
from typing import Any

from grbmix.api.maximum_likelihood import fit
from grbmix.api.progress import showing
from grbmix.catalogs.loading import load_taking
from grbmix.inference.bayes.chains import DRAWS, RIVAL_GAP, sample_posterior
from grbmix.inference.bayes.nuts import Run
from grbmix.inference.bayes.posterior import Posterior
from grbmix.inference.results.memberships import tails
from grbmix.inference.threads import Threads
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.mixture import Mixture
from grbmix.models.priors import Priors


def posterior(
    bursts: Any,
    model: str,
    draws: int | None = None,
    tune: int = 1000,
    chains: int = 4,
    seed: int = 0,
    *,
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

    Without `draws`, each chain keeps 1000, thinned from a run up to 16 times as long if the
    diagnostics ask for it. Chains begin around the maximum-likelihood fit and any close rival, or
    around `starts`. `log_likelihood` says whether `idata` holds the pointwise array; by default it
    does up to 50 million draws × rows. `predictive` calls `Posterior.add_predictive`.
    `settings` takes the options of `load`.
    """
    tails(probability)
    if not (priors is None or isinstance(priors, Priors)):
        raise GrbmixError(f"priors must be a Priors, not {priors!r}: flat priors have no posterior")
    if not 0 < target_accept < 1:
        raise GrbmixError(f"target_accept must lie between 0 and 1, not {target_accept}")
    run = Run(
        DRAWS if draws is None else whole_number("draws", draws, 10, 1_000_000),
        whole_number("tune", tune, 10, 1_000_000),
        whole_number("chains", chains, 1, 256),
        target_accept,
        Threads(workers).workers,
    )
    bursts = load_taking(bursts, settings)
    best = fit(
        bursts,
        model,
        method="em",
        errors=errors,
        seed=seed,
        workers=workers,
        progress=progress,
        **settings,
    )
    if not starts:
        rivals = [
            mixture for loglik, mixture in best.other_maxima if loglik > best.loglik - RIVAL_GAP
        ]
        starts = [best.mixture, *rivals[:1]]
    elif not all(start.belongs_to(best.model, best.mixture.dimensions) for start in starts):
        raise GrbmixError(f"starts must be {best.name} mixtures of the data's columns")
    with showing(progress) as report:
        result = sample_posterior(
            best,
            starts,
            priors or Priors(),
            run,
            draws is None,
            seed,
            log_likelihood,
            probability,
            report,
        )
    if predictive:
        result.add_predictive(seed=seed)
    return result
