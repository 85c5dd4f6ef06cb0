"""Goodness of fit: is a sample as close to its fit as that model's own samples are to theirs?

Every mock is fitted again before it is scored, since a fit hugs the rows that it was fitted to.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from grbmix.inference.resampling.jobs import Job
from grbmix.inference.resampling.lr_test import LEVEL
from grbmix.inference.resampling.misfit import Contrast
from grbmix.inference.resampling.mocks import mock_job
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import Fit
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.checks import GrbmixError
from grbmix.models.observations import Observations

_SIMULATED_EACH = 5
"""Simulated rows for each real one. Their noise adds a fifth to the variance."""
_MAPPED_ROWS = 100_000
"""The least that are simulated for a map, which is made only once."""


def _contrast(
    observed: Observations, theta: np.ndarray, size: int, rng: np.random.Generator
) -> Contrast:
    return Contrast.of(observed, observed.simulate(theta, rng, size), theta, rng)


def _statistic(observed: Observations, theta: np.ndarray, rng: np.random.Generator) -> float:
    return _contrast(observed, theta, _SIMULATED_EACH * round(observed.total), rng).statistic(rng)


@dataclass(frozen=True)
class _MisfitJob(Job):
    """A row holds one number: the statistic of a mock against its own fit."""

    @property
    def width(self) -> int:
        return 1

    def run(self, indices: list[int], stop: np.ndarray | None = None) -> np.ndarray:
        refit = Job(self.source, self.models, self.settings, self.seed, self.hints, True)
        rows, threads = np.full((len(indices), 1), np.nan), Threads(1, stop)
        for row, index in zip(rows, indices, strict=True):
            rng = np.random.default_rng([*self.seed, index, 0])
            problem = self.source.problem(rng)
            theta = refit.parameters(refit.fit(problem, index, threads), self.models[0])
            if np.isfinite(theta).all():
                row[0] = _statistic(problem.observed, theta, rng)
        return rows


@dataclass(frozen=True, eq=False, repr=False)
class GoodnessOfFit(Shown):
    """The statistic is the mean square of local excesses and deficits; see `misfit`."""

    fit: Fit
    statistic: float
    simulated: np.ndarray
    """The statistic in samples from the fit; NaN where one could not be fitted."""
    seed: int = 0

    @property
    def sample(self) -> Sample:
        return self.fit.sample

    @property
    def p_value(self) -> float:
        """The chance of so poor a fit if the model is true. Failed replicates can only raise it."""
        extreme = np.count_nonzero(~(self.simulated < self.statistic))
        return float((1 + extreme) / (1 + len(self.simulated)))

    @cached_property
    def _mapped(self) -> Contrast:
        observed, rng = self.fit.problem.observed, np.random.default_rng([self.seed, 8])
        size = max(_MAPPED_ROWS, _SIMULATED_EACH * round(observed.total))
        return _contrast(observed, self.fit.mixture.theta, size, rng)

    def excess(self, places: np.ndarray, columns: list[int]) -> np.ndarray:
        """Rows seen less rows expected, in standard errors, around (m, len(columns)) `places`."""
        return self._mapped.of_columns(columns).scores(places)[1]

    @property
    def table(self) -> pd.DataFrame:
        p, count = self.p_value, len(self.simulated)
        row = {
            "p_value": p,
            "p_error": np.sqrt(p * (1 - p) / count),
            "statistic": self.statistic,
            "simulated_95%": pd.Series(self.simulated).quantile(0.95),
            "replicates": count,
            "failed": int(np.isnan(self.simulated).sum()),
        }
        return pd.DataFrame(row, pd.Index([self.fit.name], name="model"))

    @property
    def verdict(self) -> str:
        name, p, count = self.fit.name + self.fit.settings.label, self.p_value, len(self.simulated)
        failed = int(np.isnan(self.simulated).sum())
        least = (1 + failed) / (1 + count)
        if least > LEVEL:
            return (
                f"{name} could not be tested at {LEVEL:.0%}: that needs more than "
                f"{count:,} replicates with {failed:,} failed (p = {p:.3g})."
            )
        if p > LEVEL:
            return (
                f"{name} is not rejected at {LEVEL:.0%} (p = {p:.3g}). That does not show it to "
                "be true: other models may fit too."
            )
        floor = ", the least that these replicates can show" if p == least else ""
        return f"{name} does not fit: it is rejected at {LEVEL:.0%} (p = {p:.3g}{floor})."

    def blocks(self) -> list[Block]:
        return [repr(self.sample), self.table, self.verdict]


def check_fit(
    fit: Fit, settings: Settings, replicates: int, seed: int, runner: Runner
) -> GoodnessOfFit:
    if not fit.converged:
        raise GrbmixError(f"{fit.name} did not converge, so its fit cannot be judged")
    observed, theta = fit.problem.observed, fit.mixture.theta
    mocks = mock_job(fit.mixture, [fit.model], round(observed.total), observed, settings, seed)
    job = _MisfitJob(mocks.source, mocks.models, settings, (seed, 7), {fit.model: [theta]})
    statistic = _statistic(observed, theta, np.random.default_rng([seed, 9]))
    simulated = runner.run(job, replicates, f"goodness-{fit.name}")[:, 0]
    return GoodnessOfFit(fit, statistic, simulated, seed)
