"""One replicate: make a sample, fit the models to it, and report a row of numbers."""

import hashlib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from grbmix.inference.maximum.solve import solve
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.draws import draw_mixture
from grbmix.models.nodes import Box
from grbmix.models.observations import Observations
from grbmix.models.parameters import padded
from grbmix.models.spec import Model


def _digest(*arrays: np.ndarray | None) -> str:
    """In single precision, so that another machine's rounding seldom changes it."""
    numbers = [np.nan_to_num(np.asarray(a, float), nan=-99.0) for a in arrays if a is not None]
    data = b"".join(
        np.float32(each - each.flat[0]).tobytes() + b"%.6g" % each.flat[0] for each in numbers
    )
    return hashlib.sha256(data).hexdigest()[:16]


class Source(Protocol):
    """Where replicates' samples come from."""

    @property
    def shape(self) -> tuple[float, int]:
        """A sample's total weight, and its number of columns."""

    def describe(self) -> str: ...

    def problem(self, rng: np.random.Generator) -> Problem: ...


@dataclass(frozen=True)
class Rows:
    """The observed rows: as they are, or weighted by how often a resample draws them."""

    observed: Problem
    resample: bool

    @property
    def shape(self) -> tuple[float, int]:
        return self.observed.observed.total, self.observed.columns

    def describe(self) -> str:
        digest = _digest(*self.observed.observed.arrays)
        return f"{'resampled' if self.resample else 'the same'} rows {digest}"

    def problem(self, rng: np.random.Generator) -> Problem:
        whole = self.observed
        return whole.subset(*whole.observed.resampled(rng)) if self.resample else whole


@dataclass(frozen=True)
class Mocks:
    """Draws from a mixture, measured as the rows of `like` were if that is given."""

    theta: np.ndarray
    size: int
    like: Observations | None = None
    box: np.ndarray | None = None
    """Where the mixture's background lies."""
    background: bool = False
    """Whether a model with a background will be fitted."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.theta.shape[-1]

    def describe(self) -> str:
        measured = [] if self.like is None else self.like.arrays
        return f"{self.size} draws from mixture {_digest(self.theta, self.box, *measured)}"

    def problem(self, rng: np.random.Generator) -> Problem:
        if self.like is None:
            observed = Observations(draw_mixture(rng, self.theta, self.size, box=self.box))
        else:
            observed = self.like.simulate(self.theta, rng, self.size)
        return Problem.of(observed, Box(observed.box) if self.background else None)


@dataclass(frozen=True)
class Job:
    """Replicate i depends on `seed` and i alone."""

    source: Source
    models: tuple[Model, ...]
    settings: Settings
    seed: tuple[int, ...]
    hints: dict[Model, list[np.ndarray]] = field(default_factory=dict)
    """Parameters, in the data's units, to start from as well."""
    keep_parameters: bool = False
    search_seed: int = 0
    """Changes the starts but not the samples."""

    @cached_property
    def _ends(self) -> np.ndarray:
        d = self.source.shape[1]
        sizes = [m.slots(d).size * self.keep_parameters for m in self.models]
        return len(self.models) + np.cumsum([0, *sizes])

    @property
    def width(self) -> int:
        return int(self._ends[-1])

    def identity(self) -> dict:
        """What a checkpoint must share with this job."""
        names = [str(model) for model in self.models]
        return {
            "data": self.source.describe(),
            "models": names,
            "seed": list(self.seed),
            **asdict(self.settings),
        }

    def parameters(self, rows: np.ndarray, model: Model) -> np.ndarray:
        """A view of one model's `theta` in a row, or in many."""
        i, d = self.models.index(model), self.source.shape[1]
        return rows[..., self._ends[i] : self._ends[i + 1]].reshape(
            *rows.shape[:-1], *model.slots(d).shape
        )

    def fit(self, problem: Problem, index: int, threads: Threads) -> np.ndarray:
        """Each model's log-likelihood, then the parameters if they are kept; NaN on failure."""
        row = np.full(self.width, np.nan)
        if not problem.units.unit.all():
            return row
        hints = {
            model: [problem.units.standardise(t) for t in thetas]
            for model, thetas in self.hints.items()
        }
        solved = solve(
            problem,
            self.models,
            self.settings,
            [*self.seed, index, 1 + self.search_seed],
            threads,
            hints,
        )
        for i, model in enumerate(self.models):
            if (peaks := solved[model].peaks) and peaks[0].converged:
                row[i] = peaks[0].loglik + problem.jacobian
                if self.keep_parameters:
                    self.parameters(row, model)[:] = problem.units.restore(
                        padded(peaks[0].theta, model.components)
                    )
        return row

    def run(self, indices: list[int], stop: np.ndarray | None = None) -> np.ndarray:
        """The rows of these replicates."""
        threads = Threads(1, stop)
        rngs = (np.random.default_rng([*self.seed, index, 0]) for index in indices)
        return np.array(
            [
                self.fit(self.source.problem(rng), i, threads)
                for i, rng in zip(indices, rngs, strict=True)
            ]
        )
