"""From targets to their evidences, on the replicate runner.

Each model has two runs that share nothing. A run tempers particles from the prior, and then bridges
from those and from the search's maxima. Models that matter go on, in stages of doubling length.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from grbmix.inference.bayes.bridge import Round, bridge
from grbmix.inference.bayes.proposal import fit_proposal, log_sum, one_patch, side_by_side
from grbmix.inference.bayes.target import Target
from grbmix.inference.bayes.tempering import ISLANDS, pooled, temper
from grbmix.inference.bayes.walkers import Walkers, resampled
from grbmix.inference.resampling.jobs import Rows
from grbmix.inference.resampling.runner import Runner

MOST_PARAMETERS = 200
RUNS, WALKERS, KEPT = 2, 128, 512
STAGES = 4
STRETCH = 1.5
"""How much wider and narrower the priors are made. Reweighting could not reach much further."""
LEAST_EFFECTIVE = 20
"""A reweighted evidence that rests on fewer draws than this is not given."""
ROUGH = 0.1
"""An estimate with a larger error has not settled, and tends to be low by more than that. So the
error is raised in proportion, by up to three times."""
NEGLIGIBLE = 0.002
"""A model that is surely less probable than this gets only the first stage."""
DISAGREEMENT = 5.4
"""In standard errors. Tempering's come from eight islands, and Student's t with seven degrees of
freedom passes this once in a thousand."""

_LAST, _BEFORE, _SHIFTS, _EFFECTIVE = (slice(i, i + 2) for i in range(0, 8, 2))
_ISLANDS, _DRAWS = slice(8, 8 + ISLANDS), 8 + ISLANDS
"""A run's row: ln Z and its error from its last two rounds; what narrower and wider priors add to
it, and on how many draws that rests; each island's ln Z; and `KEPT` draws."""
_PREPARING = threading.Lock()


def _stretched(target: Target, found: Round, rng: np.random.Generator) -> np.ndarray:
    """(2, 2) shifts of ln Z, and their effective draws, when the prior is shrunk and stretched
    about its median. On the sampler's scale that suits any model, and leaves it normalised."""
    labels = target.labels
    middle = labels.completed(target.prior_median)
    if labels.exchangeable:
        middle[labels.places] = middle[labels.places].mean(axis=0)
    middle = middle[: labels.size]
    draws = found.draws.reshape(-1, labels.size)[resampled(found.log_weights.ravel(), 1024, rng)]
    narrow, usual, wide = (
        target.evaluate(middle + (draws - middle) / factor)[:, -2] - labels.size * np.log(factor)
        for factor in (1 / STRETCH, 1, STRETCH)
    )
    gains = np.array([narrow, wide]) - usual
    with np.errstate(invalid="ignore"):
        effective = np.exp(2 * log_sum(gains) - log_sum(2 * gains))
    return np.array([log_sum(gains) - np.log(len(draws)), effective])


@dataclass(frozen=True)
class Stage:
    """The job of one stage: `RUNS` rows for each target."""

    targets: dict[str, Target]
    seed: int
    number: int
    maxima: Mapping[str, Sequence[np.ndarray]]
    """Standardised parameters, near which the first stage puts some walkers."""
    draws: dict[str, np.ndarray] = field(default_factory=dict)
    """(RUNS, KEPT, p), from which a later stage goes on."""
    doubted: Sequence[str] = ()
    """Those to temper again with more particles, since a few can lose a narrow mode."""

    @property
    def width(self) -> int:
        return _DRAWS + KEPT * max(target.labels.size for target in self.targets.values())

    def identity(self) -> dict:
        return {
            "data": [Rows(each.problem, False).describe() for each in self.targets.values()],
            "models": list(self.targets),
            "priors": [each.describe() for each in self.targets.values()],
            "seed": self.seed,
        }

    def _row(self, name: str, run: int, stop: np.ndarray) -> np.ndarray:
        target, row = self.targets[name], np.zeros(self.width)
        with _PREPARING:
            labels, _ = target.labels, target.data
        rng = np.random.default_rng([self.seed, self.number, run, *name.encode()])
        if name in self.doubted:
            row[_ISLANDS] = temper(target, rng, stop, effort=8)[0]
        if self.number:
            draws = self.draws[name][run].reshape(WALKERS, -1, labels.size)
            vectors, proposal = draws[:, -1].copy(), fit_proposal(labels, draws)
        else:
            row[_ISLANDS], vectors = temper(target, rng, stop)
            groups, vectors = [vectors], vectors[:: len(vectors) // WALKERS].copy()
            for i, theta in enumerate(self.maxima.get(name, ())[:4]):
                groups.append(target.near(theta, 256, rng))
                vectors[4 * i :: 16] = groups[-1][: WALKERS // 16]
            proposal = side_by_side([one_patch(labels, each) for each in groups])
        lengths = (8, 16, 16 * 2**self.number) if self.number else (8, 8, 16)
        *_, before, last = bridge(Walkers.at(target, vectors, rng, stop), proposal, lengths)
        row[_LAST], row[_BEFORE] = last[:2], before[:2]
        row[_SHIFTS], row[_EFFECTIVE] = _stretched(target, last, rng)
        kept = last.draws.reshape(-1, labels.size)[resampled(last.log_weights.ravel(), KEPT, rng)]
        row[_DRAWS : _DRAWS + kept.size] = kept.ravel()
        return row

    def run(self, indices: list[int], stop: np.ndarray | None = None) -> np.ndarray:
        names, stop = list(self.targets), np.zeros(1, bool) if stop is None else stop
        with np.errstate(all="ignore"):  # Far out in the prior, values overflow and are rejected.
            return np.array([self._row(names[i // RUNS], i % RUNS, stop) for i in indices])


class Estimate(NamedTuple):
    """One model's ln Z, for the rows in their own units."""

    bridge: float
    bridge_error: float
    tempering: float
    tempering_error: float
    runs_agree: bool
    shifts: np.ndarray
    """What narrower and wider priors add to ln Z; NaN where too few draws tell."""
    draws: np.ndarray
    """(RUNS, KEPT, p) vectors from the posterior."""

    @property
    def agrees(self) -> bool:
        both = np.hypot(self.bridge_error, self.tempering_error)
        return abs(self.bridge - self.tempering) <= DISAGREEMENT * both

    @property
    def error(self) -> float:
        """Where the estimators disagree, it spans their difference."""
        return self.bridge_error if self.agrees else abs(self.bridge - self.tempering)


def _estimate(target: Target, rows: np.ndarray, islands: np.ndarray) -> Estimate:
    """The error is the jackknife's, and whatever it cannot explain, at two standard errors, of the
    gap between the runs and of their drift since the round before."""
    (values, errors), (earlier, earlier_errors) = rows[:, _LAST].T, rows[:, _BEFORE].T
    variance, before = (np.mean(each**2) / RUNS for each in (errors, earlier_errors))
    gap = max(0, values.var(ddof=1) / RUNS - 4 * variance)
    drift = max(0, np.mean(values - earlier) ** 2 - 4 * (variance + before))
    shifts = log_sum(rows[:, _SHIFTS], axis=0) - np.log(RUNS)
    shifts[~(rows[:, _EFFECTIVE].sum(axis=0) >= LEAST_EFFECTIVE)] = np.nan
    tempered, tempered_error = pooled(islands.ravel())
    return Estimate(
        float(values.mean() + target.problem.jacobian),
        float(np.sqrt(variance * np.clip(variance / ROUGH**2, 1, 9) + gap + drift)),
        tempered + target.problem.jacobian,
        tempered_error,
        bool(gap < 8 * variance),
        shifts,
        rows[:, _DRAWS : _DRAWS + KEPT * target.labels.size].reshape(RUNS, KEPT, -1),
    )


def weigh(
    targets: dict[str, Target],
    maxima: Mapping[str, Sequence[np.ndarray]],
    log_prior: Mapping[str, float],
    tolerance: float,
    seed: int,
    runner: Runner,
) -> dict[str, Estimate]:
    """Go on, for at most `STAGES`, until each model that matters is within `tolerance`."""
    found: dict[str, Estimate] = {}
    islands: dict[str, np.ndarray] = {}
    names = sorted(targets, key=lambda name: -targets[name].labels.size)
    doubted: list[str] = []
    for number in range(STAGES):
        # Runs that found different modes go on from each other's draws as well as their own.
        draws = {
            name: each.draws
            if each.runs_agree
            else np.array([np.concatenate(each.draws)[::RUNS]] * RUNS)
            for name, each in found.items()
        }
        stage = Stage({name: targets[name] for name in names}, seed, number, maxima, draws, doubted)
        with threadpool_limits(1):  # The matrices are small, and idle BLAS threads spin.
            rows = runner.run(stage, RUNS * len(names), f"evidence-{number + 1}")
        for name, own in zip(names, rows.reshape(len(names), RUNS, -1), strict=True):
            if name in doubted or not number:
                islands[name] = own[:, _ISLANDS]
            found[name] = _estimate(targets[name], own, islands[name])
        total = log_sum(np.array([each.bridge + log_prior[name] for name, each in found.items()]))
        least = total + np.log(NEGLIGIBLE)
        doubted = [name for name in names if not (number or found[name].agrees)]
        names = [
            name
            for name, each in ((name, found[name]) for name in names)
            if name in doubted
            or (
                each.bridge_error > tolerance
                and each.bridge + 3 * each.error + log_prior[name] > least
            )
        ]
        if not names:
            break
    return {name: found[name] for name in targets}
