"""Mock studies: which model wins on samples from a known mixture, at one size or several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from grbmix.inference.maximum.solve import obstacle
from grbmix.inference.resampling.jobs import Job, Mocks
from grbmix.inference.resampling.replicates import Replicates, bic_table
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.settings import Settings
from grbmix.models.checks import MAX_ROWS, GrbmixError, whole_number
from grbmix.models.mixture import Mixture
from grbmix.models.observations import Observations
from grbmix.models.spec import Model


@dataclass(frozen=True, eq=False, repr=False)
class MockStudy(Shown):
    """`study[3255]` is one size's `Replicates`."""

    truth: Mixture
    by_size: dict[int, Replicates]

    def __getitem__(self, size: int) -> Replicates:
        return self.by_size[size]

    def _each(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(
            {size: getattr(r, name) for size, r in self.by_size.items()}
        ).T.rename_axis("size")

    def _one_or_each(self, name: str) -> pd.Series | pd.DataFrame:
        table = self._each(name)
        return table.iloc[0].rename(name) if len(table) == 1 else table

    @property
    def curve(self) -> pd.DataFrame:
        """How often each model wins, by size."""
        return self._each("shares")

    @property
    def shares(self) -> pd.Series | pd.DataFrame:
        """How often each model wins: by model for one size, and as `curve` for several."""
        return self._one_or_each("shares")

    @property
    def share_errors(self) -> pd.Series | pd.DataFrame:
        """The Monte Carlo standard errors of `shares`."""
        return self._one_or_each("share_errors")

    @property
    def failed(self) -> pd.Series | pd.DataFrame:
        return self._one_or_each("failed")

    @property
    def table(self) -> pd.DataFrame:
        """Each size's `Replicates.table`."""
        return pd.concat({size: each.table for size, each in self.by_size.items()}, names=["size"])

    def size_needed(self, model: str, share: float = 0.9) -> float:
        """The size from which `model` wins that often, interpolated; NaN if none is enough."""
        if (name := str(Model.parse(model))) not in self.curve:
            raise GrbmixError(f"{name} was not among the candidates: {', '.join(self.curve)}")
        wins = self.curve[name]
        short = np.flatnonzero(wins < share)
        if not len(short):
            return float(wins.index[0])
        if short[-1] == len(wins) - 1:
            return np.nan
        pair = wins.iloc[short[-1] : short[-1] + 2]
        return float(np.exp(np.interp(share, pair, np.log(pair.index))))

    @property
    def verdict(self) -> str:
        (size, largest), name = list(self.by_size.items())[-1], self.truth.name
        text = f"Mocks of {size:,} from {name}. {largest.verdict}"
        if len(self.by_size) > 1 and name in self.curve:
            needed = self.size_needed(name)
            reach = (
                "at none of these sizes" if np.isnan(needed) else f"from about {needed:,.0f} rows"
            )
            reach += ", the fewest tried" * bool(needed == self.curve.index[0])
            text += f" {name} wins 90% of the time {reach}."
        return text

    def blocks(self) -> list[Block]:
        first, *others = self.by_size.values()
        if not others:
            return first.blocks()
        shown = (100 * self.curve).map("{:.1f}".format) + (100 * self._each("share_errors")).map(
            " ± {:.1f}".format
        )
        shown["failed"] = self._each("failed").sum(axis=1)
        heading = first.title.replace(f"{self.curve.index[0]:,} rows", "each size")
        heading += ". Wins by BIC, in percent:"
        return [heading, shown.rename_axis(columns=None), self.verdict]


def mock_job(
    truth: Mixture,
    models: Sequence[Model],
    size: int,
    like: Observations | None,
    settings: Settings,
    seed: int,
) -> Job:
    for model in models:
        if reason := obstacle(model, whole_number("size", size, 1, MAX_ROWS), truth.dimensions):
            raise GrbmixError(f"{model} cannot be fitted to mocks of {size}: {reason}")
    # One more start, which can only lead to a higher maximum.
    hints = {model: [truth.theta] for model in models if str(model) == truth.name}
    mocks = Mocks(truth.theta, size, like, truth.box, any(model.background for model in models))
    return Job(mocks, tuple(models), settings, (seed, 2, size), hints)


def study_mocks(jobs: Sequence[Job], truth: Mixture, replicates: int, runner: Runner) -> MockStudy:
    by_size = {}
    for job in jobs:
        size = round(job.source.shape[0])
        rows = runner.run(job, replicates, f"mocks-{truth.name}-{size}")
        title = (
            f"{replicates:,} mocks of {size:,} rows from {truth.name}, "
            f"fitted{job.settings.label or ' at the maximum'}"
        )
        by_size[size] = Replicates(title, bic_table(job, rows))
    return MockStudy(truth, by_size)
