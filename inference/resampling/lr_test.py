"""The likelihood-ratio test, calibrated by a parametric bootstrap.

A fitted null has its sample's quirks built in, so its mocks favour it more than the truth's would.
For models that are not nested, that rejects too often. The bias is measured by taking the same step
once more, from the fits of some mocks to mocks of those, and is allowed for.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from grbmix.inference.maximum.solve import obstacle, pose
from grbmix.inference.resampling.jobs import Job, Mocks, Rows
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.checks import GrbmixError
from grbmix.models.spec import Model

LEVEL = 0.05
_TIE = 1e-6
_ECHOES = 200
"""How many replicates take the second step."""


@dataclass(frozen=True)
class _EchoJob(Job):
    """A row holds two log-likelihoods for a mock, then two for a mock of its fitted null."""

    source: Mocks
    null: int = 0

    @property
    def width(self) -> int:
        return 4

    def run(self, indices: list[int], stop: np.ndarray | None = None) -> np.ndarray:
        first = Job(self.source, self.models, self.settings, self.seed, keep_parameters=True)
        rows = np.full((len(indices), 4), np.nan)
        for row, index, fitted in zip(rows, indices, first.run(indices, stop), strict=True):
            row[:2] = fitted[:2]
            theta = first.parameters(fitted, self.models[self.null])
            if index < _ECHOES and np.isfinite(theta).all():
                echo = Job(
                    replace(self.source, theta=theta.copy()),
                    self.models,
                    self.settings,
                    (*self.seed, 1),
                )
                row[2:] = echo.run([index], stop)[0]
        return rows


def _bias(rows: np.ndarray, sign: int) -> float:
    """How far a step of fitting and drawing moves the statistic in the null's favour."""
    moves = 2 * (rows[:, 1] - rows[:, 0]) - 2 * (rows[:, 3] - rows[:, 2])
    moves = moves[np.isfinite(moves)]
    return sign * max(0.0, sign * moves.mean()) if len(moves) else 0.0


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodRatioTest(Shown):
    """The statistic is 2(ln L of the alternative − ln L of the null)."""

    sample: Sample
    settings: Settings
    null: str
    alternative: str
    statistic: float
    simulated: dict[str, np.ndarray]
    """The statistic in samples from each model that served as the null; NaN on failure."""

    biases: dict[str, float]
    """What has been added to those, to allow for each null having been fitted."""

    def _p_value(self, name: str) -> float:
        """A failed replicate counts as extreme, which can only raise the p-value."""
        excess = (self.simulated[name] - self.statistic) * (1 if name == self.null else -1)
        return float((1 + np.count_nonzero(~(excess < -_TIE))) / (1 + len(excess)))

    @property
    def p_value(self) -> float:
        """The chance, if the null is true, of favouring the alternative this much."""
        return self._p_value(self.null)

    @property
    def reverse_p_value(self) -> float | None:
        """The same with the two exchanged; None for a nested pair."""
        return self._p_value(self.alternative) if self.alternative in self.simulated else None

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model that served as the null."""
        rows = {}
        for name, values in self.simulated.items():
            p = self._p_value(name)
            low, high = pd.Series(values).quantile([0.05, 0.95])
            rows[name] = {
                "p_value": p,
                "p_error": np.sqrt(p * (1 - p) / len(values)),
                "statistic_5%": low,
                "statistic_95%": high,
                "bias": self.biases[name],
                "replicates": len(values),
                "failed": int(np.isnan(values).sum()),
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("null")

    @property
    def verdict(self) -> str:
        sentences = []
        for name, values in self.simulated.items():
            p = self._p_value(name)
            other = self.alternative if name == self.null else self.null
            floor = ", the least that these replicates can show" * (p == 1 / (1 + len(values)))
            outcome = "is rejected in favour of" if p <= LEVEL else "is not rejected against"
            sentences.append(f"{name} {outcome} {other} at {LEVEL:.0%} (p = {p:.3g}{floor}).")
        if self.reverse_p_value is not None and (self.p_value <= LEVEL) == (
            self.reverse_p_value <= LEVEL
        ):
            both = self.p_value <= LEVEL
            sentences.append(
                "So neither describes the data." if both else "So the test cannot tell them apart."
            )
        return " ".join(sentences)

    def blocks(self) -> list[Block]:
        heading = (
            f"2 ln[L({self.alternative}) / L({self.null})] = "
            f"{self.statistic:.2f}{self.settings.label}"
        )
        return [repr(self.sample), heading, self.table, self.verdict]


def likelihood_ratio_test(
    sample: Sample,
    null: Model,
    alternative: Model,
    settings: Settings,
    replicates: int,
    seed: int,
    runner: Runner,
) -> LikelihoodRatioTest:
    """The observed rows and every replicate get the same search, with no hints."""
    problem, posed = pose(sample, [null, alternative], settings)
    null, alternative = models = posed[0], posed[-1]
    if null.contains(alternative):
        raise GrbmixError(f"the null, {null}, contains {alternative}: give the simpler model first")
    for model in models:
        if reason := obstacle(model, sample.total, problem.columns):
            raise GrbmixError(f"{model} cannot be fitted: {reason}")
    observed = Job(Rows(problem, resample=False), models, settings, (seed, 3), keep_parameters=True)
    with Threads(runner.workers) as threads:
        row = observed.fit(problem, 0, threads)
    if np.isnan(row).any():
        raise GrbmixError(
            f"{models[np.isnan(row[:2]).argmax()]} did not converge on the observed rows"
        )
    nested = alternative.contains(null)
    simulated, biases = {}, {}
    for i, truth in enumerate(models[: 1 if nested else 2]):
        theta, size = observed.parameters(row, truth), round(sample.total)
        mocks = Mocks(theta, size, problem.observed, background=problem.box is not None)
        name = str(truth)
        job = (
            Job(mocks, models, settings, (seed, 4 + i))
            if nested
            else _EchoJob(mocks, models, settings, (seed, 4 + i), null=i)
        )
        logliks = runner.run(job, replicates, f"null-{truth}")
        biases[name] = 0.0 if nested else _bias(logliks, 1 - 2 * i)
        simulated[name] = 2 * (logliks[:, 1] - logliks[:, 0]) + biases[name]
    return LikelihoodRatioTest(
        sample,
        settings,
        str(null),
        str(alternative),
        float(2 * (row[1] - row[0])),
        simulated,
        biases,
    )
