"""From a maximum-likelihood fit to a posterior: where chains begin, and how long they run."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grbmix.inference.bayes.diagnostics import LEAST_ESS, MOST_DIVERGENT, Diagnostics
from grbmix.inference.bayes.idata import build_idata
from grbmix.inference.bayes.nuts import Run, sample_chains
from grbmix.inference.bayes.posterior import Posterior
from grbmix.inference.bayes.standard_target import StandardTarget
from grbmix.inference.relabel import relabel
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.naming import class_names
from grbmix.inference.results.parameter_table import parameter_values
from grbmix.inference.threads import Progress
from grbmix.models.mixture import Mixture
from grbmix.models.parameters import CENTRE, WEIGHT, mean_of_first, permute
from grbmix.models.priors import Priors

DRAWS = 1000
MOST_THINNING = 16
"""Left to itself, sampling goes on to at most this many times `DRAWS` a chain."""
RIVAL_GAP = 3.0
"""Chains also begin at other maxima whose log-likelihood is within this of the best."""


class UntrustedPosteriorWarning(UserWarning):
    """A posterior failed its diagnostics."""


def sample_posterior(
    fit: Fit,
    starts: Sequence[Mixture],
    priors: Priors,
    run: Run,
    extend: bool,
    seed: int,
    pointwise: bool | None,
    probability: float,
    progress: Progress,
) -> Posterior:
    """Share the chains among `starts`. With `extend`, sample again, longer, until trusted."""
    problem, model = fit.problem, fit.model
    pivot = problem.units.standardise(fit.mixture.theta)
    rng = np.random.default_rng(seed)
    target = StandardTarget(problem, model, priors)
    progress(f"preparing {model} for the sampler", 0, 0)
    origins = [target.near(problem.units.standardise(each.theta), 1024, rng) for each in starts]
    shares = [len(part) for part in np.array_split(range(run.chains), len(origins))]
    while True:
        groups = [
            sample_chains(
                target,
                origin,
                replace(run, chains=share),
                int(rng.integers(2**31)),
                progress,
            )
            for origin, share in zip(origins, shares, strict=True)
            if share
        ]
        statistics = {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}
        drawn = target.thetas(statistics.pop("vector"))
        thetas = relabel(drawn.reshape(-1, *pivot.shape), pivot, problem)
        order = np.median(mean_of_first(thetas), axis=0).argsort()
        thetas = problem.units.restore(permute(thetas, order[None])).reshape(drawn.shape)
        checks = Diagnostics.of(parameter_values(thetas, model), statistics["diverging"])
        if (
            checks.trusted
            or not extend
            or run.thin == MOST_THINNING
            or (checks.several_modes and run.thin > 1)
        ):
            break
        longer = 2 if checks.ess_bulk > LEAST_ESS else 4
        accept = 1 - (1 - run.target_accept) / (4 if checks.divergent >= MOST_DIVERGENT else 1)
        run = replace(
            run, thin=min(run.thin * longer, MOST_THINNING), target_accept=min(accept, 0.99)
        )
    if not checks.trusted:
        warnings.warn(f"{model}: {checks}", UntrustedPosteriorWarning, stacklevel=3)
    weights = np.exp(thetas[..., WEIGHT, 0]).mean(axis=(0, 1))
    classes = class_names(weights, np.median(thetas[..., CENTRE, :], axis=(0, 1)), fit.sample)
    statistics["lp"] += problem.jacobian
    posterior = Posterior(
        build_idata(thetas, statistics, fit, classes, pointwise), fit, priors, probability
    )
    posterior.__dict__["diagnostics"] = checks
    return posterior
