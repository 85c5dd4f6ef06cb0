"""`evidence`: how probable each model is, and each number of classes."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from grbmix.api.maximum_likelihood import COMPONENTS, FAMILIES, choose_models, take_variants
from grbmix.api.progress import showing
from grbmix.catalogs.loading import load_taking
from grbmix.inference.bayes import evidence as result
from grbmix.inference.bayes.standard_target import StandardTarget
from grbmix.inference.bayes.target import Target, is_pymc_model, own_target
from grbmix.inference.bayes.weighing import MOST_PARAMETERS, weigh
from grbmix.inference.maximum.solve import fit_models, pose
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Progress
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.priors import Priors, checked_priors
from grbmix.models.spec import Model


def _own_targets(models: Mapping[str, Any]) -> tuple[Sample, Settings, dict[str, Target]]:
    """A built-in model's name may stand among the PyMC models."""
    own = {name: own_target(each) for name, each in models.items() if is_pymc_model(each)}
    seen = next(iter(own.values())).observation
    if len({(t.problem.observed.fingerprint, t.other_data) for t in own.values()}) > 1:
        raise GrbmixError("these models observe different data, so they cannot be compared")
    targets: dict[str, Target] = {}
    for name, each in models.items():
        if name in own:
            own[name].draw_prior(256, np.random.default_rng(0))  # Refuse before compiling.
            targets[str(name)] = own[name]
        elif any(target.other_data for target in own.values()):
            raise GrbmixError(f"{name} lacks the other models' further data, so it is no rival")
        else:
            problem, (model,) = pose(seen.sample, [Model.parse(each)], seen.settings)
            targets[str(name)] = StandardTarget(problem, model, Priors())
    return seen.sample, seen.settings, targets


def _maxima(
    sample: Sample,
    targets: dict[str, Target],
    settings: Settings,
    seed: int,
    workers: int | None,
    progress: Progress,
) -> dict[str, list[np.ndarray]]:
    """Each target's best few, standardised. On few rows there may be none."""
    models = [target.model for target in targets.values()]
    settings = replace(settings, method="em", protocol="maximum")
    fits = {
        f.model: f
        for f in fit_models(sample, models, settings, seed, workers, progress)[0].values()
    }
    return {
        name: [
            target.problem.units.standardise(mixture.theta)
            for mixture in [fit.mixture, *(other for _, other in fit.other_maxima)]
        ]
        for name, target in targets.items()
        if (fit := fits.get(target.model))
    }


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
    targets: dict[str, Target]
    given = {"own": bursts} if is_pymc_model(bursts) else bursts
    if isinstance(given, Mapping) and any(map(is_pymc_model, given.values())):
        if models is not None or priors is not None or settings:
            raise GrbmixError("your own models have their priors, rows and options: give none here")
        sample, options, targets = _own_targets(given)
    else:
        sample, variants = load_taking(bursts, settings), take_variants(settings)
        options = Settings(**settings)
        named = choose_models(models, families, components, **variants)
        problem, chosen = pose(sample, named, options)
        targets = {str(m): StandardTarget(problem, m, checked_priors(priors)) for m in chosen}
    for name, target in targets.items():
        if (size := target.labels.size) > MOST_PARAMETERS:
            raise GrbmixError(
                f"{name} has {size} parameters, and the limit for the evidence is "
                f"{MOST_PARAMETERS}: use fewer components or columns, or tied or diagonal scales"
            )
    prior = result.model_prior(model_prior, {n: t.model.components for n, t in targets.items()})
    with showing(progress) as report:
        maxima = _maxima(sample, targets, options, seed, workers, report)
        runner = Runner(workers, client, out, report)
        estimates = weigh(targets, maxima, np.log(prior).to_dict(), tolerance, seed, runner)
    found = result.Evidence(sample, targets, estimates, prior, options.label)
    for doubt in found.doubts:
        warnings.warn(doubt, result.UnsettledEvidenceWarning, stacklevel=2)
    return found
