"""The resampling entry points.

Each takes `workers` (threads; by default one a core), `client` (a Dask client or a scheduler's
address, in place of threads), `out` (a folder in which a killed run can resume), `scales` and
`own_nu` as in `compare`, and the fields of `Settings`. Replicates are fitted by EM alone, from
fewer starts than `compare` uses unless `starts=None` is given.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from grbmix.api.maximum_likelihood import (
    COMPONENTS,
    FAMILIES,
    choose_model,
    choose_models,
    compare,
    take_variants,
)
from grbmix.api.progress import showing
from grbmix.catalogs.loading import load, load_taking
from grbmix.inference.design import Design, specified
from grbmix.inference.problem import prepare
from grbmix.inference.resampling.bootstrap import Bootstrap, refit
from grbmix.inference.resampling.goodness import GoodnessOfFit, check_fit
from grbmix.inference.resampling.lr_test import LikelihoodRatioTest, likelihood_ratio_test
from grbmix.inference.resampling.mocks import MockStudy, mock_job, study_mocks
from grbmix.inference.resampling.runner import MAX_REPLICATES, Runner
from grbmix.inference.results.fit import Fit
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.mixture import Mixture
from grbmix.models.selection import chances_of
from grbmix.models.spec import Model


@contextmanager
def _study(
    options: dict[str, Any], is_easy: bool, replicates: int, seed: int
) -> Iterator[tuple[Settings, Runner]]:
    whole_number("replicates", replicates, 1, MAX_REPLICATES)
    whole_number("seed", seed, 0)
    where = {name: options.pop(name, None) for name in ("workers", "client", "out")}
    effort = whole_number("effort", options.get("effort", Settings.effort), 1)
    starts = -(-effort // 4) if is_easy else effort
    with showing(options.pop("progress", None)) as report:
        settings = Settings(
            **{"starts": None if options.get("protocol") == "paper" else starts, **options}
        )
        yield (
            replace(settings, method=settings.method.replace("both", "em")),
            Runner(**where, progress=report),
        )


def _refit(
    bursts: Any, models: list[Model], replicates: int, seed: int, resample: bool, options: dict
) -> Bootstrap:
    bursts, progress = load_taking(bursts, options), options.get("progress")
    with _study(options, False, replicates, seed) as (settings, runner):
        full: dict[str, Any] = asdict(settings) | {"starts": None}
        observed = compare(
            bursts,
            models=map(str, models),
            seed=seed,
            workers=runner.workers,
            progress=progress,
            **full,
        )
        return refit(observed, settings, replicates, seed, resample, runner)


def bootstrap(
    bursts: Any,
    families: Iterable[str] = FAMILIES,
    components: Iterable[int] | int = COMPONENTS,
    *,
    models: Iterable[str] | None = None,
    replicates: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Bootstrap:
    """Refit the models to rows drawn with replacement."""
    chosen = choose_models(models, families, components, **take_variants(options))
    return _refit(bursts, chosen, replicates, seed, True, options)


def repeated_starts(
    bursts: Any,
    families: Iterable[str] = FAMILIES,
    components: Iterable[int] | int = COMPONENTS,
    *,
    models: Iterable[str] | None = None,
    replicates: int = 10_000,
    seed: int = 0,
    **options: Any,
) -> Bootstrap:
    """Refit the models to the same rows from new starts: by the paper's protocol, unless told."""
    options.setdefault("protocol", "paper")
    chosen = choose_models(models, families, components, **take_variants(options))
    return _refit(bursts, chosen, replicates, seed, False, options)


def _detected(mixture: Mixture, selection: Any, seed: int) -> Any:
    """Rows that the selection could have seen, to say where it matters."""
    if not callable(selection):
        raise GrbmixError("a mixture's columns have no names: give its selection as a function")
    rows = mixture.rvs(20_000, seed)
    return rows[np.random.default_rng(seed).random(len(rows)) < chances_of(selection, rows)]


def mock_study(
    truth: Mixture | Fit,
    models: Iterable[str],
    size: int | Iterable[int] | None = None,
    *,
    replicates: int = 1000,
    seed: int = 0,
    errors: bool | Sample | None = None,
    **options: Any,
) -> MockStudy:
    """Draw samples of each `size` from `truth`, fit the `models`, and count the winners.

    A fit supplies a default size and, if it used them or with `errors=True`, the errors that mock
    rows draw theirs from. With a bare mixture, pass that sample as `errors`. Mocks pass through
    the fit's selection, or through one given as `selection`.
    """
    sample = truth.sample if isinstance(truth, Fit) else None
    mixture = truth
    if isinstance(truth, Fit):  # Under the fit's name, which also says what its scales are.
        mixture = Mixture.from_theta(truth.mixture.theta, truth.model, truth.mixture.box)
    if not isinstance(mixture, Mixture):
        raise GrbmixError(f"mocks are drawn from a Mixture or a Fit, not a {type(truth).__name__}")
    if size is None and sample is None:
        raise GrbmixError("give the size of the mocks")
    sizes: Any = (
        size
        if isinstance(size, Iterable)
        else [round(sample.total) if size is None and sample else size]
    )
    sizes = sorted({whole_number("size", each, 1) for each in sizes})
    if errors is None:
        errors = isinstance(truth, Fit) and truth.settings.errors
    if errors is True and sample is None:
        raise GrbmixError("a mixture has no errors: pass the fit, or the sample as errors=")
    sample = sample if isinstance(errors, bool) else load(errors)
    if not sizes or (sample is not None and len(sample.columns) != mixture.dimensions):
        raise GrbmixError("give at least one size, and errors for each of the mixture's columns")
    if (selection := options.pop("selection", None)) is not None:
        sample = load(sample or _detected(mixture, selection, seed), selection=selection)
    chosen = choose_models(models, **take_variants(options))
    easy = sizes[0] >= 1000 and not any(m.family.skewed or m.components > 3 for m in chosen)
    options["errors"] = errors is not False
    if isinstance(truth, Fit):
        options |= {name: getattr(truth.settings, name) for name in ("weights_on", "locations_on")}
        options.setdefault("background", truth.settings.background)
    with _study(options, easy, replicates, seed) as (settings, runner):
        design = Design() if sample is None else Design.of(sample, settings)
        like = None if sample is None else prepare(sample, settings).observed
        chosen = [specified(model, settings, design) for model in chosen]
        drawn_from = mixture if design.terms else mixture.at()
        jobs = [mock_job(drawn_from, chosen, each, like, settings, seed) for each in sizes]
        return study_mocks(jobs, mixture, replicates, runner)


def lr_test(
    bursts: Any,
    null: str,
    alternative: str,
    *,
    replicates: int = 1000,
    seed: int = 0,
    **options: Any,
) -> LikelihoodRatioTest:
    """Test `null` against `alternative`; if they are not nested, each against the other."""
    models = choose_model(null, dict(options)), choose_model(alternative, options)
    sample = load_taking(bursts, options)
    with _study(options, False, replicates, seed) as (settings, runner):
        return likelihood_ratio_test(sample, *models, settings, replicates, seed, runner)


def goodness_of_fit(
    fit: Fit, *, replicates: int = 999, seed: int = 0, **options: Any
) -> GoodnessOfFit:
    """Test whether a model describes its rows at all, against refitted samples from itself.

    Mocks are fitted with the fit's own settings; `options` may change only the search for them.
    """
    if not isinstance(fit, Fit):
        raise GrbmixError(
            f"cannot test a {type(fit).__name__}: give a fit, such as grid.best or post.fit"
        )
    search = {"starts", "effort", "max_iterations"}
    if others := options.keys() - search - {"workers", "client", "out", "progress"}:
        raise GrbmixError(f"goodness_of_fit takes no {min(others)}: it follows the fit's settings")
    own = {name: v for name, v in vars(fit.settings).items() if name != "starts"}
    with _study(own | {"method": "em"} | options, True, replicates, seed) as (settings, runner):
        return check_fit(fit, settings, replicates, seed, runner)
