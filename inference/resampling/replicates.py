"""`Replicates`: the BIC of several models over many refits, and who won."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from grbmix.inference.resampling.jobs import Job
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import bic


def bic_table(job: Job, rows: np.ndarray) -> pd.DataFrame:
    n, d = job.source.shape
    values = bic(rows[:, : len(job.models)], np.array([m.parameters(d) for m in job.models]), n)
    return pd.DataFrame(
        values, columns=pd.Index([str(m) for m in job.models], name="model")
    ).rename_axis("replicate")


@dataclass(frozen=True, eq=False, repr=False)
class Replicates(Shown):
    """A failed fit (unconverged, or collapsed from every start) is NaN, and cannot win."""

    title: str
    bic: pd.DataFrame
    """A row for each replicate and a column for each model."""

    @property
    def delta_bic(self) -> pd.DataFrame:
        """Each BIC less its replicate's lowest."""
        return self.bic.sub(self.bic.min(axis=1), axis=0)

    @cached_property
    def winners(self) -> pd.Series:
        """The model with the lowest BIC, in each replicate that has one."""
        return self.bic.dropna(how="all").idxmin(axis=1)

    @property
    def shares(self) -> pd.Series:
        """How often each model wins."""
        return (
            self.winners.value_counts(normalize=True)
            .reindex(self.bic.columns, fill_value=0.0)
            .rename("share")
        )

    @property
    def share_errors(self) -> pd.Series:
        """The Monte Carlo standard errors of `shares`, kept above zero as Agresti and Coull do."""
        trials = len(self.winners) + 1
        centre = (self.shares * len(self.winners) + 0.5) / trials
        return np.sqrt(centre * (1 - centre) / trials)

    @property
    def failed(self) -> pd.Series:
        """How many of each model's fits failed."""
        return self.bic.isna().sum()

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a model, by share of wins. Low and high are the 5% and 95% quantiles."""
        columns = {
            "share": self.shares,
            "share_error": self.share_errors,
            "bic_best": self.bic.min(),
        }
        for name, values in ("bic", self.bic), ("delta_bic", self.delta_bic):
            low, median, high = values.quantile([0.05, 0.5, 0.95]).to_numpy()
            columns |= {f"{name}_low": low, f"{name}_median": median, f"{name}_high": high}
        table = pd.DataFrame({**columns, "failed": self.failed})
        return table.sort_values(["share", "delta_bic_median"], ascending=[False, True])

    @property
    def verdict(self) -> str:
        leaders = self.table[self.table.share > 0].head(3)
        wins = ", ".join(f"{row.Index} {row.share:.1%}" for row in leaders.itertuples())
        failures = int(self.failed.sum())
        return (
            f"Share of wins by BIC: {wins or 'none'}. {failures:,} of "
            f"{self.bic.size:,} fits failed."
        )

    def blocks(self) -> list[Block]:
        rows = list(self.table.itertuples())
        shown = {
            "wins, %": [f"{100 * r.share:.1f} ± {100 * r.share_error:.1f}" for r in rows],
            "best BIC": [f"{r.bic_best:.2f}" for r in rows],
            "BIC, 5 to 95%": [f"{r.bic_low:.1f} to {r.bic_high:.1f}" for r in rows],
            "ΔBIC (5 to 95%)": [
                f"{r.delta_bic_median:.1f} ({r.delta_bic_low:.1f} to {r.delta_bic_high:.1f})"
                for r in rows
            ],
            "failed": self.table.failed,
        }
        return [self.title, pd.DataFrame(shown, self.table.index), self.verdict]
