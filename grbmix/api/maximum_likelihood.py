"""`fit` and `compare`: the maximum-likelihood entry points."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from grbmix.api.progress import showing
from grbmix.catalogs.loading import load, load_taking
from grbmix.inference.maximum.protocol import kmeans_start, plain_steps
from grbmix.inference.maximum.search import Memory
from grbmix.inference.maximum.solve import fit_models
from grbmix.inference.problem import prepare
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.influence import Sensitivity, influential_rows
from grbmix.inference.settings import Settings
from grbmix.models.checks import MAX_COMPONENTS, GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.spec import SCALES, Family, Model

FAMILIES = ("N", "SN", "T", "ST")
COMPONENTS = range(1, 6)


def _each(given: object) -> list[Any]:
    """One value, several, or a text of them between commas, as a list."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",")]
    return list(given) if isinstance(given, Iterable) else [given]


def choose_models(
    models: Iterable[str] | None,
    families: Iterable[str] = FAMILIES,
    components: Iterable[int] | int = COMPONENTS,
    scales: Iterable[str] = "full",
    own_nu: Iterable[bool] | bool = False,
) -> list[Model]:
    """The named models, or else every family with every number of components; and each of these
    with each of `scales` and `own_nu`, unless its name has settled that."""
    if models is not None:
        named = [Model.parse(name) for name in _each(models)]
    else:
        kinds = [Family.parse(name) for name in _each(families)]
        named = [Model(k, family) for k in _each(components) for family in kinds]
    scales, tails = _each(scales), _each(own_nu)
    if any(each not in (True, False) for each in tails):
        raise GrbmixError(f"own_nu is True, False or [False, True], not {own_nu!r}")
    chosen = [
        replace(
            model,
            scales=form if model.scales == "full" else model.scales,
            own_nu=model.own_nu or bool(own),
        )
        for model in named
        for form in (SCALES if scales == ["all"] else scales)
        for own in tails
    ]
    if not chosen:
        raise GrbmixError(
            "there are no models to fit: give at least one family, number of components and kind "
            "of scales"
        )
    return list(dict.fromkeys(chosen))


def take_variants(options: dict[str, Any]) -> dict[str, Any]:
    """Remove `scales` and `own_nu` from `options`, for `choose_models`."""
    return {name: options.pop(name) for name in ("scales", "own_nu") if name in options}


def choose_model(name: str, options: dict[str, Any]) -> Model:
    """The one model that a name and the variants in `options` describe."""
    model, *others = choose_models([name], **take_variants(options))
    if others:
        raise GrbmixError("give one value of scales and of own_nu here: compare ranks several")
    return model


def _next_models(grid: Comparison, last: list[Model]) -> list[Model]:
    """The models to add after `last`."""
    most = last[-1].components
    if not grid.ranked or grid.best.distinct < most:
        return []
    counts = range(most + 1, min(most + max(5, most // 2), MAX_COMPONENTS) + 1)
    return list(dict.fromkeys(replace(model, components=k) for k in counts for model in last))


def compare(
    bursts: Any,
    families: Iterable[str] = FAMILIES,
    components: Iterable[int] | int | None = None,
    *,
    models: Iterable[str] | None = None,
    scales: Iterable[str] = "full",
    own_nu: Iterable[bool] | bool = False,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Comparison:
    """Fit every family with every number of components, or the named `models`, and rank them.

    Without `components` or `models` the grid has 1 to 5 components, and grows while its largest
    number wins.

    `scales` is any of "full", "tied", "diagonal" and "spherical", or "all". `own_nu=True` gives
    each component its own ν, and `own_nu=[False, True]` ranks both kinds.

    `bursts` is anything that `load` takes, with its options. Other `settings` are the fields of
    `Settings`. The result depends on `seed`, but not on the number of `workers`.
    """
    counts = COMPONENTS if components is None else components
    chosen = choose_models(models, families, counts, scales, own_nu)
    may_grow = models is None and components is None
    sample = load_taking(bursts, settings)
    options = Settings(**settings)
    with showing(progress) as report:
        grid = Comparison(sample, {})
        memory: Memory = {}, {}
        while chosen:
            fits, unfitted = fit_models(
                grid.sample, chosen, options, seed, workers, report, memory=memory
            )
            grid = Comparison(grid.sample, grid.fits | fits, grid.unfitted | unfitted)
            chosen = _next_models(grid, chosen) if may_grow else []
    if not grid.fits:
        name, reason = next(iter(grid.unfitted.items()))
        raise GrbmixError(f"{name} cannot be fitted: {reason}")
    return grid


def fit(bursts: Any, model: str, **options: Any) -> Fit:
    """Fit one model, such as "2ST". The options are those of `compare`."""
    name = str(choose_model(model, options))
    return compare(bursts, models=[name], **options)[name]


def outlier_sensitivity(bursts: Any, count: int | None = None, **options: Any) -> Sensitivity:
    """Find the rows that most sway the leading models, and rank the models again without them.

    `bursts` is a finished `Comparison`, or anything that `compare` takes, with its `options`.
    `count` fixes how many rows to leave out.
    """
    before = bursts if isinstance(bursts, Comparison) else compare(bursts, **options)
    rows = influential_rows(before, count)
    same = {"models": list(before), "seed": before.best.seed, **asdict(before.best.settings)}
    after = compare(
        load(before.sample, exclude=[str(name) for name in rows.index]), **options | same
    )
    return Sensitivity(rows, before, after)


def em_steps(
    bursts: Any, start: Mixture | str, iterations: int = 50, seed: int = 0
) -> list[tuple[float, Mixture]]:
    """Plain EM, for teaching: the log-likelihood and the mixture at the start and after each step.

    `start` is a mixture, or a model's name for a k-means start. A collapse ends the list early.
    """
    problem = prepare(load(bursts))
    if isinstance(start, Mixture):
        if start.dimensions != len(problem.units.unit):
            raise GrbmixError(
                f"start has {start.dimensions} dimensions, but the data {len(problem.units.unit)}"
            )
        model, theta = start.model, problem.units.standardise(start.theta)
        return plain_steps(problem, model, theta, iterations)
    model = Model.parse(start)
    return plain_steps(
        problem, model, kmeans_start(problem, model, np.random.default_rng(seed)), iterations
    )
