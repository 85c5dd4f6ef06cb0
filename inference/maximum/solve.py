"""From a sample and a list of models to their fits: search, then check."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from grbmix.inference.design import Design, specified
from grbmix.inference.maximum.batch import LOGLIK
from grbmix.inference.maximum.climb import SAME_MAXIMUM
from grbmix.inference.maximum.peaks import Engine, Peak, Solution, climb_by_em
from grbmix.inference.maximum.protocol import follow_paper
from grbmix.inference.maximum.search import Hints, Memory, search
from grbmix.inference.problem import Problem, prepare
from grbmix.inference.results.fit import Fit
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Progress, Threads, silent
from grbmix.models.checks import MAX_PARAMETERS, whole_number
from grbmix.models.mixture import Mixture
from grbmix.models.parameters import mean_of_first, padded, permute
from grbmix.models.spec import Model


class DisagreementWarning(UserWarning):
    """EM and MAP reached different log-likelihoods."""


def obstacle(model: Model, n: float, d: int) -> str | None:
    """Why the model cannot be fitted to n rows of d columns, if it cannot."""
    count = model.parameters(d)
    if count > n:
        return f"more parameters ({count}) than rows ({n:g})"
    if count > MAX_PARAMETERS:
        return f"{count:,} parameters, over the limit of {MAX_PARAMETERS:,}"
    return None


def pose(
    sample: Sample, models: Sequence[Model], settings: Settings
) -> tuple[Problem, list[Model]]:
    """The sample's problem, and the named models with all that the settings add to them."""
    design = Design.of(sample, settings)
    models = list(dict.fromkeys(specified(model, settings, design) for model in models))
    return prepare(sample, settings, any(model.background for model in models)), models


def solve(
    problem: Problem,
    models: Sequence[Model],
    settings: Settings,
    seed: Sequence[int],
    threads: Threads,
    hints: Hints | None = None,
    progress: Progress = silent,
    memory: Memory | None = None,
) -> dict[Model, Solution]:
    """Each model's maxima, by the protocol and method of `settings`."""
    if settings.protocol == "paper":
        return follow_paper(problem, models, settings, seed, threads)
    engine: Engine = climb_by_em
    if settings.method == "map":
        from grbmix.inference.maximum.map_check import climb_by_map

        engine = climb_by_map
        settings = replace(settings, starts=settings.starts or (settings.effort + 1) // 2)
    with threadpool_limits(1) if settings.method == "map" else nullcontext():
        return search(
            problem,
            models,
            settings,
            seed,
            threads,
            hints=hints,
            engine=engine,
            progress=progress,
            memory=memory,
        )


def _mixture(peak: Peak, model: Model, problem: Problem) -> Mixture:
    theta = problem.units.restore(padded(peak.theta, model.components))
    box = problem.box and problem.box.ends
    return Mixture.from_theta(permute(theta, mean_of_first(theta).argsort()), model, box)


def _check_by_map(
    problem: Problem,
    peaks: dict[Model, Peak],
    settings: Settings,
    threads: Threads,
    progress: Progress,
) -> dict[Model, Peak]:
    """MAP's maxima. If the public parameters do not give EM's value, theirs stands in its place."""
    progress("loading PyMC", 0, 0)
    from grbmix.inference.maximum.map_check import Checker

    checker, checked = Checker(problem, settings, threads), {}
    with threadpool_limits(1):  # The matrices are small, and idle BLAS threads spin.
        for done, (model, peak) in enumerate(peaks.items()):
            progress(f"checking {model} by MAP", done, len(peaks))
            if peak.converged:
                found = checker.climb(peak, model)
                best = found if abs(found.loglik - peak.loglik) > SAME_MAXIMUM else peak
                stated = checker.loglik(_mixture(best, model, problem), model)
                is_true = abs(stated - best.loglik) <= SAME_MAXIMUM
                checked[model] = found if is_true else replace(best, trace=np.array([stated]))
    return checked


def fit_models(
    sample: Sample,
    models: Sequence[Model],
    settings: Settings,
    seed: int,
    workers: int | None,
    progress: Progress = silent,
    hints: Hints | None = None,
    memory: Memory | None = None,
) -> tuple[dict[str, Fit], dict[str, str]]:
    """The fits by name, and the reason for each model that has none."""
    problem, models = pose(sample, models, settings)
    reasons = {str(m): why for m in models if (why := obstacle(m, sample.total, problem.columns))}
    models = [model for model in models if str(model) not in reasons]
    with Threads(workers) as threads:
        solved = solve(
            problem,
            models,
            settings,
            [whole_number("seed", seed, 0)],
            threads,
            hints,
            progress,
            memory,
        )
        peaks = {model: solved[model].peaks[0] for model in models if solved[model].peaks}
        checked = {}
        if peaks and settings.method == "both" and settings.protocol != "paper":
            checked = _check_by_map(problem, peaks, settings, threads, progress)

    fits = {}
    for model, peak in peaks.items():
        check = checked.get(model, peak if settings.method == "map" else None)
        differs = check is not None and abs(check.loglik - peak.loglik) > SAME_MAXIMUM
        rivals = [p for p in solved[model].peaks[1:] if len(p.theta) == model.components]
        start_records = solved[model].records.copy()
        start_records[:, LOGLIK] += problem.jacobian
        fits[str(model)] = fit = Fit(
            sample,
            settings,
            seed,
            model,
            _mixture(check if check and differs else peak, model, problem),
            em_loglik=np.nan if settings.method == "map" else peak.loglik + problem.jacobian,
            map_loglik=np.nan if check is None else check.loglik + problem.jacobian,
            converged=peak.converged and (check is None or check.converged),
            distinct=len(peak.theta),
            trace=peak.trace + problem.jacobian,
            start_records=start_records,
            other_maxima=[
                (p.loglik + problem.jacobian, _mixture(p, model, problem)) for p in rivals
            ],
        )
        if differs:
            message = f"{model}: EM reached {fit.em_loglik:.3f} but MAP {fit.map_loglik:.3f}"
            warnings.warn(f"{message}; do not rely on this fit", DisagreementWarning, stacklevel=3)
    return fits, reasons | {str(m): "every start collapsed" for m in models if m not in peaks}
