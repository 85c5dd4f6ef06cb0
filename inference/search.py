"""The search for each model's best proper maximum.

Models are solved from the simplest up. Each inherits the best few maxima of the models just
below it, so it is never worse than they are. It starts from changes to those, from changes to
its own best few, and from scratch, in rounds, until more starts stop finding anything better.

Where a pass is costly (many rows, or the quadrature for errors), the search runs on a cheaper
stand-in, and its best maxima are then climbed on the real likelihood.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from grbmix.inference.em.batch import LOGLIK, run_batch
from grbmix.inference.em.climb import SAME_MAXIMUM
from grbmix.inference.em.starts import GIVEN, INSERT, RANDOM, RESHAPE, SPLIT, SPREAD_OUT
from grbmix.inference.peaks import Climber, Peak, Solution, Start, best_distinct
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Progress, Threads, silent
from grbmix.models.family import Family, Model
from grbmix.models.kernel import each_row
from grbmix.models.parameters import CENTRE, ETA, SHAPE, WEIGHT

ROUND = 24
ENOUGH_HITS = 24
"""The search of a model ends when this many starts have reached its best value,"""
ENOUGH_MISSES = 240
"""or this many in a row have not improved on it,"""
MOST_STARTS = 720
"""or after this many; fewer where starts are costly, so that they take about `_BUDGET`."""
_BUDGET = 4e7
SCREEN_ROWS = 8192

type Hints = Mapping[Model, Sequence[np.ndarray]]
"""Standardised parameters to start from as they are."""


def _below(model: Model) -> list[Model]:
    """The models one step simpler."""
    k, family = model.components, model.family
    simpler = {Family.of(False, family.heavy), Family.of(family.skewed, False)} - {family}
    nested = [Model(k, other) for other in Family if other in simpler]
    return [*nested, Model(k - 1, family)] if k > 1 else nested


def _affordable(problem: Problem, model: Model) -> int:
    """How many starts `_BUDGET` pays for."""
    (n, d), family = problem.values.shape, model.family
    cost = n * model.components * (1 + d * d / 8) * (1 + family.skewed) * (1 + family.heavy)
    cost *= 1 if problem.errors is None else 8 if family.heavy else 3
    return int(_BUDGET / cost)


def _limit(problem: Problem, model: Model, settings: Settings) -> int:
    """The most starts that a model gets."""
    if model.components == 1:  # Without a shape there is one maximum.
        most = 2 * ROUND if model.family.skewed else 1 + model.family.heavy
        return min(settings.starts or most, most)
    return settings.starts or max(ROUND, min(_affordable(problem, model), MOST_STARTS))


def _plan(
    model: Model, count: int, inherited: list[list[Peak]], own: list[Peak], rng: np.random.Generator
) -> list[Start]:
    """Starts of each kind in turn. Better parents are chosen more often, and the best first."""
    k = model.components
    menu: list[tuple[int, list[Peak]]] = []
    for peaks in inherited:
        menu.append((RESHAPE, [peak for peak in peaks if len(peak.theta) == k]))
        short = [peak for peak in peaks if len(peak.theta) == k - 1]
        menu += [(SPLIT, short), (INSERT, short)]
    kinds = [SPLIT, INSERT] * (k > 1) + [RESHAPE] * model.family.skewed
    menu = [(kind, peaks) for kind, peaks in [*menu, *((kind, own) for kind in kinds)] if peaks]
    menu.append((RANDOM, []))
    if not own:  # The likeliest start comes first: the nested fit if there is one, else this.
        menu.insert(int(menu[0][0] == RESHAPE), (SPREAD_OUT, []))
    ranks = rng.random(count) ** 2
    ranks[: 0 if own else len(menu)] = 0
    starts: list[Start] = []
    for i, rank in enumerate(ranks.tolist()):
        kind, peaks = menu[i % len(menu)]
        starts.append((kind, peaks[int(rank * len(peaks))].theta if peaks else None))
    if model.family is Family.ST and not own and inherited[0] and starts[0][0] == RESHAPE:
        starts[0] = GIVEN, starts[0][1]  # The best SN fit, with only its tails set free.
    return starts


def _top(peaks: list[Peak]) -> float:
    return max((peak.loglik for peak in peaks), default=-np.inf)


def _with_floor(own: list[Peak], inherited: list[list[Peak]]) -> list[Peak]:
    """Put the best simpler fit first, unless the model's own is truly better."""
    floor = best_distinct([peaks[0] for peaks in inherited if peaks])[:1]
    if _top(own) > _top(floor) + SAME_MAXIMUM / 10:
        return own
    return floor + [peak for peak in own if peak.loglik < _top(floor) - SAME_MAXIMUM]


def _explore(
    climber: Climber,
    model: Model,
    inherited: list[list[Peak]],
    hints: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> Solution:
    limit = _limit(climber.problem, model, climber.settings)
    found = Solution([], np.empty((0, 5)))
    best, improved_at = _top([peaks[0] for peaks in inherited if peaks]), 0
    given: list[Start] = [(GIVEN, hint) for hint in hints]
    while (done := len(found.records)) < limit:
        count = min(ROUND * (1 + done // 96), limit - done)
        starts = given + _plan(model, count, inherited, found.peaks, rng)
        new, given = climber.run(model, starts, best, rng), []
        found = Solution(
            best_distinct(found.peaks + new.peaks), np.vstack([found.records, new.records])
        )
        if _top(found.peaks) > best + SAME_MAXIMUM:
            improved_at = len(found.records)
        best = max(best, _top(found.peaks))
        enough = (
            found.hits(best) >= ENOUGH_HITS or len(found.records) - improved_at >= ENOUGH_MISSES
        )
        if enough and climber.settings.starts is None:
            break
    return Solution(_with_floor(found.peaks, inherited), found.records)


def _rare_cluster_start(problem: Problem, smaller: Peak, target: float) -> list[Start]:
    """One more component on the worst-fitted row, for a cluster too rare to have been screened.

    There is none if fitting such a cluster's rows as well as typical ones would not reach `target`.
    """
    n, theta = len(problem.values), smaller.theta
    densities, rare = each_row(problem.points, theta)[0], 8 * n // SCREEN_ROWS
    gain = rare * densities[:SCREEN_ROWS].max() - np.partition(densities, rare)[:rare].sum()
    if smaller.loglik + gain < target:
        return []
    extra = theta[theta[:, WEIGHT, 0].argmax()].copy()
    extra[CENTRE] = problem.values[densities.argmin()]
    extra[WEIGHT, 0], extra[ETA], extra[SHAPE] = np.log(10 / n), 0, 0
    return [(GIVEN, np.concatenate([theta, extra[None]]))]


def _refine(
    climber: Climber,
    model: Model,
    screened: Solution,
    inherited: list[list[Peak]],
    rng: np.random.Generator,
) -> Solution:
    """Climb the stand-in's best maxima on the real likelihood."""
    k, best = model.components, _top(screened.peaks)
    thetas = [p.theta for p in screened.peaks[:3] if len(p.theta) == k and p.loglik > best - 10]
    floor = _with_floor([], inherited)
    thetas += [peak.theta for peak in floor if len(peak.theta) == k]
    starts: list[Start] = [(GIVEN, theta) for theta in thetas]
    first = climber.run(model, starts[:2], _top(floor), rng)
    target = _top(floor + first.peaks)
    if len(climber.problem.values) > 2 * SCREEN_ROWS and k > 1:
        for smaller in inherited[-1][:1]:
            if len(smaller.theta) == k - 1:
                starts += _rare_cluster_start(climber.problem, smaller, target)
        if model.family.skewed and first.peaks and climber.settings.starts is None:
            # Maxima that differ only in a shape can be one maximum in the subsample.
            spare = min(ROUND // 2, _affordable(climber.problem, model) // 8)
            starts += [(RESHAPE, first.peaks[0].theta)] * spare
    rest = climber.run(model, starts[len(first.records) :], target, rng)
    peaks = _with_floor(best_distinct(first.peaks + rest.peaks), inherited)
    # Shift the stand-in's values so that its best stands at the real one: hits still count.
    records = screened.records.copy()
    records[:, LOGLIK] += _top(peaks) - best if peaks and screened.peaks else np.nan
    return Solution(peaks, records)


def _share_light_tails(solved: dict[Model, Solution], model: Model) -> None:
    """A maximum at ν = ∞ belongs to the light-tailed family too."""
    light, peaks = (
        Model(model.components, Family.of(model.family.skewed, False)),
        solved[model].peaks,
    )
    if peaks and not peaks[0].theta[0, ETA, 0] and _top(peaks) > _top(solved[light].peaks):
        solved[light] = replace(solved[light], peaks=best_distinct(peaks[:1] + solved[light].peaks))


def search(
    problem: Problem,
    models: Sequence[Model],
    settings: Settings,
    seed: Sequence[int],
    threads: Threads,
    *,
    hints: Hints | None = None,
    engine: Callable[..., None] = run_batch,
    progress: Progress = silent,
) -> dict[Model, Solution]:
    """Solve `models` and every model that they contain."""
    needed = {submodel for model in models for submodel in model.submodels()}
    order = sorted(needed, key=lambda model: (model.components, model.family.value))
    n, stand_in = len(problem.values), problem
    if n > 2 * SCREEN_ROWS:
        stand_in = problem.subset(np.random.default_rng(seed).choice(n, SCREEN_ROWS, replace=False))
    if problem.errors is not None:
        stand_in = replace(stand_in, points=stand_in.points._replace(rough=True))
    explorer = Climber(stand_in, settings, threads, engine)
    refiner = Climber(problem, settings, threads, engine, batch=1)
    screened: dict[Model, Solution] = {}
    solved = screened if stand_in is problem else {}
    for done, model in enumerate(order):
        progress(f"searching {model}", done, len(order))
        rng, below = (
            np.random.default_rng([*seed, model.components, *model.family.value]),
            _below(model),
        )
        inherited = [screened[other].peaks for other in below]
        screened[model] = _explore(explorer, model, inherited, (hints or {}).get(model, ()), rng)
        if solved is not screened:
            inherited = [solved[other].peaks for other in below]
            solved[model] = _refine(refiner, model, screened[model], inherited, rng)
        _share_light_tails(solved, model)
    return solved
