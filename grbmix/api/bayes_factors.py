"""`evidence`: how probable each model is, and each number of classes."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from grbmix.api.maximum_likelihood import COMPONENTS, FAMILIES, choose_models
from grbmix.api.progress import showing
from grbmix.catalogs.loading import load_taking
from grbmix.inference.bayes import evidence as result
from grbmix.inference.bayes.standard_target import StandardTarget
from grbmix.inference.bayes.target import Target
from grbmix.inference.bayes.weighing import MOST_PARAMETERS, weigh
from grbmix.inference.maximum.solve import fit_models, pose
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.priors import Priors, checked_priors


def evidence(
    bursts: Any,
    families: Iterable[str] = FAMILIES,
    components: Iterable[int] | int = COMPONENTS,
    *,
    models: Iterable[str] | None = None,
    priors: Priors | None = None,
    model_prior: Mapping[Any, float] | None = None,
    tolerance: float = 0.05,
    seed: int = 0,
    workers: int | None = None,
    client: Any = None,
    out: str | PathLike | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> result.Evidence:
    """Each model's evidence ln Z with its error, its probability, and P(K).

    `bursts` and the models are as in `compare`. Or give a dict of your own PyMC models by name,
    each of which calls `observe` on the same rows.

    Models are equally probable beforehand, unless `model_prior` gives weights by name or by number
    of components. Those that matter are refined, within a limit, until the error of ln Z is under
    `tolerance`. `client` is a Dask client or address. A killed run resumes from the folder `out`.
    """
    whole_number("seed", seed, 0)
    if not (isinstance(tolerance, Real) and float(tolerance) > 0):
        raise GrbmixError(f"tolerance must be above zero, not {tolerance!r}")
    sample = load_taking(bursts, settings)
    options = replace(Settings(**settings), method="em", protocol="maximum")
    problem, chosen = pose(sample, choose_models(models, families, components), options)
    targets: dict[str, Target] = {
        str(model): StandardTarget(problem, model, checked_priors(priors)) for model in chosen
    }
    for name, target in targets.items():
        if target.labels.size > MOST_PARAMETERS:
            raise GrbmixError(
                f"{name} has {target.labels.size} parameters, and the limit for the evidence is "
                f"{MOST_PARAMETERS}: use fewer components or columns, or tied or diagonal scales"
            )
    prior = result.model_prior(model_prior, {n: t.model.components for n, t in targets.items()})
    with showing(progress) as report:
        fits, _ = fit_models(sample, chosen, options, seed, workers, report)
        maxima = {
            name: [
                problem.units.standardise(mixture.theta)
                for mixture in [fit.mixture, *(other for _, other in fit.other_maxima)]
            ]
            for name, fit in fits.items()
        }
        runner = Runner(workers, client, out, report)
        estimates = weigh(targets, maxima, np.log(prior).to_dict(), tolerance, seed, runner)
    found = result.Evidence(sample, targets, estimates, prior, options.label)
    for doubt in found.doubts:
        warnings.warn(doubt, result.UnsettledEvidenceWarning, stacklevel=2)
    return found
