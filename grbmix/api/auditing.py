"""`audit`: the comparison again, under every choice that applies to the data."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import pandas as pd

from grbmix.api.choices import Choice, brightness_of, choices_for, without
from grbmix.api.maximum_likelihood import FAMILIES, compare
from grbmix.api.progress import showing
from grbmix.catalogs.loading import load_taking
from grbmix.catalogs.origin import source_table
from grbmix.inference.auditing.artefacts import Mark, coincidences, marks_of, wording
from grbmix.inference.auditing.findings import AS_GIVEN, INFLUENTIAL, Audit
from grbmix.inference.auditing.standings import by_bic, by_icl
from grbmix.inference.auditing.trials import Trial, run_trials
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.influence import influential_rows
from grbmix.inference.results.verdict import count_classes
from grbmix.models.checks import GrbmixError
from grbmix.models.spec import Model

type Standings = dict[str, pd.DataFrame]


def _marks(fit: Fit) -> list[Mark]:
    """From the columns that the fit does not use, as values or as covariates."""
    used = (*fit.sample.columns, *fit.settings.weights_on, *fit.settings.locations_on)
    table, fitted = source_table(fit.sample), {name.lower() for name in used}
    return marks_of(table.loc[:, [str(name).lower() not in fitted for name in table]])


def _within_reach(given: Comparison) -> list[Fit]:
    """Up to two classes more than the best model has, and as far as any contender."""
    most = max(given[name].distinct for name in given.contenders)
    most = max(most, count_classes(given.best) + 2, given.best.distinct + 1)
    return [fit for fit in given.fits.values() if fit.model.components <= most]


def _as_named(fit: Fit) -> Model:
    """Its model, without what the settings added."""
    background = fit.model.background and not fit.settings.background
    return replace(fit.model, background=background, on_weights=(), on_locations=())


def _without_suspects(given: Comparison, influential: pd.DataFrame) -> dict[str, Choice]:
    """Leave out the influential rows, and in turn those with a mark that coincides with a class."""
    best, marks = given.best, _marks(given.best)
    choices: dict[str, Choice] = {}
    if len(influential):
        choices[INFLUENTIAL] = partial(without, best, given.sample.names.isin(influential.index))
    found = coincidences(given, marks).query("not is_label")
    suspect = set(map(wording, found.column, found.value))
    for mark in marks:
        if (words := wording(mark.column, mark.value)) in suspect and mark.rows.mean() < 0.5:
            choices[f"less rows with {words}"] = partial(without, best, mark.rows)
    return choices


def _tried[T](attempts: dict[str, Callable[[], T]], skipped: dict[str, str]) -> dict[str, T]:
    """The result of each attempt that applies. `skipped` gets the reasons for the others."""
    results = {}
    for name, attempt in attempts.items():
        try:
            results[name] = attempt()
        except GrbmixError as error:
            skipped[name] = str(error)
    return results


def _by_posteriors(
    given: Comparison, runner: Runner, progress: bool | None, skipped: dict[str, str]
) -> tuple[Standings, list[str]]:
    """LOO and the evidence, with any doubts. A rough score cannot rule its model out."""
    from grbmix.api.audit_criteria import evidence_of, loo_of
    from grbmix.inference.bayes.weighing import MOST_PARAMETERS

    fits = [given[name] for name in given.contenders]
    with showing(progress) as report:
        found = {"LOO": loo_of(fits, Runner(runner.workers, runner.client, runner.out, report))}
    if max(fit.n_parameters for fit in fits) > MOST_PARAMETERS:
        skipped["evidence"] = f"a contender has over {MOST_PARAMETERS} parameters"
    else:
        found["evidence"] = evidence_of(fits, runner, progress)
    doubts = []
    for criterion, (table, rough) in found.items():
        table.loc[rough, "contender"] = True
        if rough:
            doubts.append(f"The score by {criterion} is rough for {', '.join(rough)}.")
    return {criterion: table for criterion, (table, _) in found.items()}, doubts


def _all_coincidences(grids: dict[str, Comparison]) -> pd.DataFrame:
    fits = {id(grid.sample): grid.best for grid in grids.values()}
    marks = {key: _marks(fit) for key, fit in fits.items()}
    found = {name: coincidences(grid, marks[id(grid.sample)]) for name, grid in grids.items()}
    return pd.concat(found, names=["choice"]).reset_index("choice").reset_index(drop=True)


def audit(
    bursts: Any,
    families: Iterable[str] = FAMILIES,
    components: Iterable[int] | None = None,
    *,
    quick: bool = False,
    brightness: str | None = None,
    workers: int | None = None,
    client: Any = None,
    out: str | PathLike | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Audit:
    """Rank the models under each choice that applies to the data, and look for artefacts.

    `bursts`, the models and the `options` are those of `compare`, and give the analysis from which
    each choice departs. `quick` skips LOO and the evidence. `brightness` names the column for the
    bright and faint halves and the covariate; by default it is a peak flux, or else a fluence.
    `client` is a Dask client or address. A killed run resumes from the folder `out`.
    """
    if options.get("protocol") == "paper":
        raise GrbmixError("an audit compares maxima, so it cannot follow the paper's protocol")
    sample = load_taking(bursts, options)
    column = brightness_of(sample, brightness)
    options.setdefault("method", "em")
    given = compare(sample, families, components, workers=workers, progress=progress, **options)
    if len({fit.model.components for fit in given.ranked}) < 2:
        raise GrbmixError("an audit needs fits with at least two different numbers of components")
    is_chosen = components is not None or options.get("models") is not None
    fits = list(given.fits.values()) if is_chosen else _within_reach(given)
    models = [_as_named(fit) for fit in fits]

    def trial(choice: Choice) -> Trial:
        return Trial.of(*choice(), models, given)

    skipped: dict[str, str] = {}
    with showing(progress) as report:
        report("preparing the choices", 0, 0)
        rows = _tried({INFLUENTIAL: partial(influential_rows, given, None)}, skipped)
        influential = rows.get(INFLUENTIAL, pd.DataFrame())
        choices = choices_for(fits, column) | _without_suspects(given, influential)
        trials = _tried({name: partial(trial, each) for name, each in choices.items()}, skipped)
        grids = {AS_GIVEN: given} | run_trials(trials, Runner(workers, client, out, report))
        report("looking for artefacts", 0, 0)
        skipped |= {name: "no model converged" for name, grid in grids.items() if not grid.ranked}
        grids = {name: grid for name, grid in grids.items() if grid.ranked}
        standings = {name: by_bic(grid) for name, grid in grids.items()} | {"ICL": by_icl(given)}
        found = _all_coincidences(grids)
    at_edge = tuple(name for name, grid in grids.items() if grid.largest_wins)
    doubts: list[str] = []
    if quick or len(given.contenders) < 2:
        skipped["LOO and evidence"] = "a quick audit" if quick else "there is only one contender"
    else:
        more, doubts = _by_posteriors(given, Runner(workers, client, out), progress, skipped)
        standings |= more
    sizes = {name: len(grids.get(name, given).sample) for name in standings}
    return Audit(given, standings, sizes, skipped, influential, found, at_edge, tuple(doubts))
