"""From a target to a posterior: where chains begin, how long they run, and their labels."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grbmix.inference.bayes.diagnostics import LEAST_ESS, MOST_DIVERGENT, MOST_MISSED, Diagnostics
from grbmix.inference.bayes.idata import build_idata, mode_group, own_variables
from grbmix.inference.bayes.modes import LEAST_WEIGHT, Modes, find_modes
from grbmix.inference.bayes.nuts import Run, sample_chains
from grbmix.inference.bayes.posterior import Posterior
from grbmix.inference.bayes.target import Target
from grbmix.inference.bayes.weighing import MOST_PARAMETERS
from grbmix.inference.relabel import matching_orders
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.naming import class_names
from grbmix.inference.results.parameter_table import parameter_values
from grbmix.inference.threads import Progress
from grbmix.models.mixture import Mixture
from grbmix.models.parameters import CENTRE, WEIGHT, mean_of_first, permute

DRAWS = 1000
MOST_THINNING = 16
"""Left to itself, sampling goes on to at most this many times `DRAWS` a chain."""
RIVAL_GAP = 3.0
"""Chains also begin at another maximum whose log-likelihood is within this of the best."""
_WEIGHED_GAP = 8.0
"""A maximum within this may hold much of the posterior if it is broad, so the modes are weighed."""


class UntrustedPosteriorWarning(UserWarning):
    """A posterior failed its diagnostics."""


@dataclass(frozen=True)
class Draws:
    """Relabelled draws. Arrays are by chain and draw."""

    target: Target
    vectors: np.ndarray
    """As they were sampled."""
    statistics: dict[str, np.ndarray]
    thetas: np.ndarray
    """In the data's units."""
    variables: dict[str, np.ndarray]
    """A user's own."""
    checks: Diagnostics

    @classmethod
    def of(
        cls, target: Target, fit: Fit, vectors: np.ndarray, statistics: dict[str, np.ndarray]
    ) -> "Draws":
        problem, labels, flat = target.problem, target.labels, np.concatenate(vectors)
        thetas = target.thetas(flat)
        pivot = problem.units.standardise(fit.mixture.theta) if target.priors else thetas[-1]
        orders = matching_orders(thetas, pivot, problem)
        movable = labels.count == len(pivot)
        if movable and labels.exchangeable:
            orders = orders[:, np.median(mean_of_first(permute(thetas, orders)), axis=0).argsort()]
        else:  # The labels mean something, so most draws keep theirs.
            kinds, counts = np.unique(orders, axis=0, return_counts=True)
            orders = orders[:, kinds[counts.argmax()].argsort()]
        thetas = problem.units.restore(permute(thetas, orders))
        thetas = thetas.reshape(*vectors.shape[:2], *pivot.shape)
        own = target.variables(labels.permuted(flat, orders) if movable else flat)
        own = {name: v.reshape(*vectors.shape[:2], *v.shape[1:]) for name, v in own.items()}
        checks = Diagnostics.of(
            [parameter_values(thetas, fit.model), *own.values()], statistics["diverging"]
        )
        return cls(target, vectors, statistics, thetas, own, checks)


def _sample(
    target: Target,
    fit: Fit,
    origins: Sequence[tuple[np.ndarray, int]],
    run: Run,
    rng: np.random.Generator,
    progress: Progress,
) -> Draws:
    groups = [
        sample_chains(target, start, replace(run, chains=share), int(rng.integers(2**31)), progress)
        for start, share in origins
        if share
    ]
    statistics = {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}
    statistics["lp"] += target.problem.jacobian
    return Draws.of(target, fit, statistics.pop("vector"), statistics)


def sample_posterior(
    target: Target,
    fit: Fit,
    starts: Sequence[Mixture] | None,
    run: Run,
    extend: bool,
    seed: int,
    progress: Progress,
) -> tuple[Draws, Modes | None]:
    """Share the chains among `starts`, or the best maxima. With `extend`, look for other modes, and
    sample again, longer, until trusted."""
    rng, units, modes = np.random.default_rng(seed), target.problem.units, None
    progress(f"preparing {fit.name} for the sampler", 0, 0)

    def near(mixtures: Sequence[Mixture]) -> list[np.ndarray]:
        return [target.near(units.standardise(each.theta), 256, rng) for each in mixtures]

    def rivals(gap: float) -> list[Mixture]:
        return [mixture for loglik, mixture in fit.other_maxima if loglik > fit.loglik - gap]

    places = near(starts or [fit.mixture, *rivals(RIVAL_GAP)[:1]])
    shares = map(len, np.array_split(range(run.chains), len(places)))
    origins = list(zip(places, shares, strict=True))
    draws = _sample(target, fit, origins, run, rng, progress)
    searching, unvisited = extend and not starts and fit.model.components > 1, False
    doubtful = searching and (not draws.checks.trusted or rivals(_WEIGHED_GAP))
    if (doubtful or draws.checks.several_modes) and target.labels.size <= MOST_PARAMETERS:
        progress(f"weighing the modes of {fit.name}", 0, 0)
        modes = find_modes(target, [*draws.vectors, *near(rivals(_WEIGHED_GAP))], rng)
        if searching:
            origins, unvisited = modes.starts(run.chains), modes.missed(draws.vectors) > MOST_MISSED
    while extend and run.thin < MOST_THINNING and (unvisited or not draws.checks.trusted):
        checks, unvisited = draws.checks, False
        if run.thin > 1 and checks.several_modes:
            break
        longer = 2 if checks.ess_bulk > LEAST_ESS else 4
        accept = 1 - (1 - run.target_accept) / (4 if checks.divergent >= MOST_DIVERGENT else 1)
        run = replace(
            run, thin=min(run.thin * longer, MOST_THINNING), target_accept=min(accept, 0.99)
        )
        draws = _sample(target, fit, origins, run, rng, progress)
    return draws, modes


def as_posterior(
    draws: Draws, modes: Modes | None, fit: Fit, pointwise: bool | None, probability: float
) -> Posterior:
    """Name the classes and label the draws, with a warning if they cannot be trusted."""
    target, thetas, flat = draws.target, draws.thetas, np.concatenate(draws.vectors)
    weights = np.exp(thetas[..., WEIGHT, 0]).mean(axis=(0, 1))
    classes = class_names(weights, np.median(thetas[..., CENTRE, :], axis=(0, 1)), fit.sample)
    log_priors = {n: v.reshape(thetas.shape[:2]) for n, v in target.log_priors(flat).items()}
    statistics, checks = draws.statistics, draws.checks
    several = modes is not None and (modes.weights >= LEAST_WEIGHT).sum() > 1
    if modes is not None and several:
        statistics = statistics | {"mode": 1 + modes.of(flat).reshape(thetas.shape[:2])}
    tree = build_idata(thetas, statistics, log_priors, fit, classes, pointwise)
    tree["posterior"] = own_variables(tree["posterior"].to_dataset(), draws.variables, target)
    if modes is not None and several:
        tree["modes"] = mode_group(modes, target, fit)
    posterior = Posterior(tree, fit, target.priors, probability, target)
    posterior.__dict__["_chain_checks"] = checks
    if not posterior.diagnostics.trusted:
        message = f"{posterior.name}: {posterior.diagnostics}"
        warnings.warn(message, UntrustedPosteriorWarning, stacklevel=3)
    return posterior
