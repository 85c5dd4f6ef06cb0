"""The search for each model's best proper maximum.

Models are solved from the simplest up. Each inherits the best few maxima of the models just
below it, so it is never worse than they are. It starts from changes to those, from changes to
its own best few, and from scratch, in rounds, until more starts stop finding anything better.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from grbmix.inference.maximum.batch import FAULT
from grbmix.inference.maximum.climb import SAME_MAXIMUM
from grbmix.inference.maximum.crowds import overlooked
from grbmix.inference.maximum.effort import Effort
from grbmix.inference.maximum.peaks import (
    Climber,
    Engine,
    Peak,
    Solution,
    Start,
    best_distinct,
    climb_by_em,
    generator,
    ladder,
    top,
    with_floor,
)
from grbmix.inference.maximum.refine import Refiner, stand_in
from grbmix.inference.maximum.starts import GIVEN, INSERT, RANDOM, RESHAPE, SPLIT, SPREAD_OUT
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Progress, Threads, silent
from grbmix.models.parameters import ETA
from grbmix.models.spec import Family, Model

type Hints = Mapping[Model, Sequence[np.ndarray]]
"""Standardised parameters to start from as they are."""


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


def _explore(
    climber: Climber,
    model: Model,
    inherited: list[list[Peak]],
    hints: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> Solution:
    problem, effort = climber.problem, Effort(climber.settings)
    limit = effort.most_starts(problem, model)
    found = Solution([], np.empty((0, FAULT + 1)))
    best, improved_at = top([peaks[0] for peaks in inherited if peaks]), 0
    given: list[Start] = [(GIVEN, hint) for hint in hints]
    if len(problem) > effort.screen_rows / 2 and climber.settings.starts is None:
        smaller = [p[0].theta for p in inherited if p and len(p[0].theta) == model.components - 1]
        given += [(GIVEN, each) for t in smaller[-1:] for each in overlooked(problem, t, np.inf, 0)]
    while (done := len(found.records)) < limit:
        count = min(effort.round * (1 + done // (4 * effort.round)), limit - done)
        starts = given + _plan(model, count, inherited, found.peaks, rng)
        new, given = climber.run(model, starts, best, rng), []
        found = Solution(
            best_distinct(found.peaks + new.peaks), np.vstack([found.records, new.records])
        )
        if top(found.peaks) > best + SAME_MAXIMUM:
            improved_at = len(found.records)
        best = max(best, top(found.peaks))
        if effort.is_enough(found.hits(best), len(found.records) - improved_at):
            break
    return Solution(with_floor(found.peaks, inherited), found.records)


def _share_light_tails(solved: dict[Model, Solution], model: Model) -> None:
    """A maximum at ν = ∞ belongs to the light-tailed family too."""
    light = replace(model, family=Family.of(model.family.skewed, False))
    peaks = solved[model].peaks
    if peaks and not peaks[0].theta[:, ETA].any() and top(peaks) > top(solved[light].peaks):
        solved[light] = replace(solved[light], peaks=best_distinct(peaks[:1] + solved[light].peaks))


def search(
    problem: Problem,
    models: Sequence[Model],
    settings: Settings,
    seed: Sequence[int],
    threads: Threads,
    *,
    hints: Hints | None = None,
    engine: Engine = climb_by_em,
    progress: Progress = silent,
) -> dict[Model, Solution]:
    """Solve `models`, by way of every model that they contain."""
    order = ladder(tuple(models))
    explorer = Climber(stand_in(problem, Effort(settings), seed), settings, threads, engine)
    screened: dict[Model, Solution] = {}
    for done, model in enumerate(order):
        progress(f"searching {model}", done, len(order))
        inherited = [screened[other].peaks for other in order[model]]
        given = (hints or {}).get(model, ())
        screened[model] = _explore(explorer, model, inherited, given, generator(seed, model))
        _share_light_tails(screened, model)
    if explorer.problem is problem:
        return screened
    refiner = Refiner(
        Climber(problem, settings, threads, engine, batch=1),
        explorer.problem,
        screened,
        order,
        seed,
    )
    solved: dict[Model, Solution] = {}
    for done, model in enumerate(models):
        progress(f"climbing {model} on all rows", done, len(models))
        solved[model] = refiner.solve(model)
    return solved
