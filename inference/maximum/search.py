"""The search for each model's best proper maximum.

A model inherits the best few maxima of the models just below it, so it is never worse than they
are. It starts from changes to those, from changes to its own best few, and from scratch, in rounds,
until more starts stop finding anything better. Where its first starts find a maximum that is
plainly the best, it needs neither the other starts nor the smaller models: see `shortcut`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grbmix.inference.maximum.batch import FAULT, link_search
from grbmix.inference.maximum.climb import SAME_MAXIMUM
from grbmix.inference.maximum.crowds import on_a_crowd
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
from grbmix.inference.maximum.shortcut import judge, may_apply
from grbmix.inference.maximum.starts import GIVEN, INSERT, RANDOM, RESHAPE, SPLIT, SPREAD_OUT
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Progress, Threads, silent
from grbmix.models.parameters import ETA, padded
from grbmix.models.spec import Family, Model

type Hints = Mapping[Model, Sequence[np.ndarray]]
"""Standardised parameters to start from as they are."""
type Memory = tuple[dict[Model, Solution], dict[Model, Solution]]
"""What a search has solved, on its stand-in and on all rows, for a larger one to build on."""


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
    if model.family is Family.ST and not own and starts[0][0] == RESHAPE:
        starts[0] = GIVEN, starts[0][1]  # The best SN fit, with only its tails set free.
    return starts


@dataclass(frozen=True)
class Explorer:
    """Solves each model once, on rows that are cheap enough for many starts."""

    climber: Climber
    ladder: dict[Model, list[Model]]
    seed: Sequence[int]
    hints: Hints
    progress: Progress
    solved: dict[Model, Solution] = field(default_factory=dict)

    def solve(self, model: Model) -> Solution:
        if model not in self.solved:
            rng = generator(self.seed, model)
            found, is_plain = self._probe(model, rng)
            below = [m for m in self.ladder[model] if m in self.solved or not is_plain]
            inherited = [self.solve(other).peaks for other in below]
            self.progress(f"searching {model}", len(self.solved), len(self.ladder))
            if not is_plain or self.climber.settings.starts:
                found = self._explore(model, found, [] if is_plain else inherited, rng)
            self.solved[model] = replace(found, peaks=with_floor(found.peaks, inherited))
            self._share_light_tails(model)
        return self.solved[model]

    def _probe(self, model: Model, rng: np.random.Generator) -> tuple[Solution, bool]:
        """Two starts from scratch, and the shortcut's own for as long as each is an improvement.

        Also say whether that is all that the model needs, as it is if no more were asked for.
        """
        problem, effort = self.climber.problem, Effort(self.climber.settings)
        found, most = Solution([], np.empty((0, FAULT + 1))), effort.most_starts(problem, model)
        is_all = most <= 2 and model.components > 1 and not model.family.skewed
        starts: list[Start] = [(SPREAD_OUT, None)] * min(2, most)
        # With fixed starts only the smaller models can be saved, and two cost less than judging.
        saves = self.climber.settings.starts is None or model.components > 3
        if not (is_all or (saves and may_apply(problem, model))):
            return found, False

        def loss_on_climbing(fewer: np.ndarray) -> float:
            smaller = replace(model, components=len(fewer))
            merged = self.climber.run(smaller, [(GIVEN, fewer)], -np.inf, rng).peaks
            return top(found.peaks) - top(merged) if merged else 0.0

        while starts and len(found.records) < most:
            before = top(found.peaks)
            found += replace(self.climber, batch=1).run(model, starts, before, rng)
            if not found.peaks and len(found.records) < effort.round // 4:
                continue
            if not (top(found.peaks) > before + SAME_MAXIMUM and found.peaks[0].converged):
                break
            if is_all:
                return found, True
            is_plain, better = judge(problem, found.peaks[0].theta, loss_on_climbing)
            if is_plain:
                return found, True
            starts = [] if better is None else [(GIVEN, better)]
        return found, False

    def _explore(
        self, model: Model, found: Solution, inherited: list[list[Peak]], rng: np.random.Generator
    ) -> Solution:
        problem, effort = self.climber.problem, Effort(self.climber.settings)
        limit, improved_at = effort.most_starts(problem, model), 0
        best = top(found.peaks + [peaks[0] for peaks in inherited if peaks])
        given = list(self.hints.get(model, ()))
        if len(problem) > effort.screen_rows / 2 and not self.climber.settings.starts:
            smaller = [p[0].theta for p in inherited if p and len(p[0].theta) < model.components]
            given += (
                on_a_crowd(problem, padded(smaller[-1], model.components - 1)) if smaller else []
            )
        own: list[Peak] = []  # The first round has only the smaller models for parents.
        while given or (len(found.records) < limit):
            done = len(found.records)
            count = min(effort.round * (1 + done // (4 * effort.round)), limit - done)
            starts: list[Start] = [(GIVEN, theta) for theta in given]
            starts += _plan(model, count, inherited, own, rng) if count > 0 else []
            found, given = found + self.climber.run(model, starts, best, rng), []
            if top(own := found.peaks) > best + SAME_MAXIMUM:
                improved_at = len(found.records)
            best = max(best, top(own))
            if effort.is_enough(found.hits(best), len(found.records) - improved_at):
                break
        return found

    def _share_light_tails(self, model: Model) -> None:
        """A maximum at ν = ∞ belongs to the light-tailed family too."""
        light = replace(model, family=Family.of(model.family.skewed, False))
        peaks, theirs = self.solved[model].peaks, self.solved.get(light)
        if theirs and top(peaks) > top(theirs.peaks) and not peaks[0].theta[:, ETA].any():
            self.solved[light] = replace(theirs, peaks=best_distinct(peaks[:1] + theirs.peaks))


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
    memory: Memory | None = None,
) -> dict[Model, Solution]:
    """Solve `models`, and those simpler ones that they need."""
    link_search()
    order, (screened, refined) = ladder(tuple(models)), memory or ({}, {})
    rows = stand_in(problem, models, Effort(settings), seed)
    climber = Climber(rows, settings, threads, engine)
    explorer = Explorer(climber, order, seed, hints or {}, progress, screened)
    wanted = [model for model in order if model in models]
    for model in wanted:
        explorer.solve(model)
    if rows is problem:
        return screened
    climber = Climber(problem, settings, threads, engine, batch=1)
    refiner = Refiner(climber, rows, screened, order, seed, refined)
    for done, model in enumerate(wanted):
        progress(f"climbing {model} on all rows", done, len(wanted))
        refiner.solve(model)
    return refined
