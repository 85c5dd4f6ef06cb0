"""Refits of the observed rows: from new starts, or after resampling them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from grbmix.inference.maximum.solve import pose
from grbmix.inference.relabel import relabel
from grbmix.inference.resampling.jobs import Job, Rows
from grbmix.inference.resampling.replicates import Replicates, bic_table
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.memberships import tails
from grbmix.inference.results.parameter_table import parameter_values
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Replicates):
    """`Replicates` of the observed rows, or of resamples of them."""

    observed: Comparison
    """The fits of the rows as they are."""
    thetas: dict[str, np.ndarray]
    """Each model's refitted parameters, as they came; see `models.parameters`."""

    def parameters(self, model: str, probability: float = 0.9) -> pd.DataFrame:
        """The observed estimates, with percentile intervals from the relabelled refits."""
        fit = self.observed[model]
        if fit.name not in self.thetas:
            raise GrbmixError("repeated starts keep no parameters: use bootstrap for intervals")
        problem = fit.problem
        thetas = self.thetas[fit.name]
        thetas = thetas[np.isfinite(thetas).all(axis=(1, 2, 3))]
        table = fit.parameters[["estimate"]].assign(low=np.nan, high=np.nan)
        if len(thetas):
            units = problem.units
            thetas = units.restore(
                relabel(units.standardise(thetas), units.standardise(fit.mixture.theta), problem)
            )
            values = parameter_values(thetas, fit.model)
            table["low"], table["high"] = np.quantile(
                values, tails(probability), axis=0, method="nearest"
            )
        return table


def bootstrap_job(observed: Comparison, settings: Settings, seed: int, resample: bool) -> Job:
    """Resamples also start from the observed rows' best maxima."""
    fits = list(observed.fits.values())
    hints = {
        fit.model: [fit.mixture.theta, *(mixture.theta for _, mixture in fit.other_maxima)]
        for fit in fits
        if resample and fit.distinct == fit.model.components > 1
    }
    rows = Rows(pose(observed.sample, [fit.model for fit in fits], settings)[0], resample)
    return Job(
        rows, tuple(fit.model for fit in fits), settings, (seed, int(resample)), hints, resample
    )


def refit(
    observed: Comparison,
    settings: Settings,
    replicates: int,
    seed: int,
    resample: bool,
    runner: Runner,
) -> Bootstrap:
    job = bootstrap_job(observed, settings, seed, resample)
    rows = runner.run(job, replicates, "bootstrap" if resample else "repeated-starts")
    what = "resamples of the rows" if resample else "sets of starts on the same rows"
    title = (
        f"{observed.sample!r}\n{replicates:,} {what}, fitted{settings.label or ' at the maximum'}"
    )
    thetas = {str(model): job.parameters(rows, model) for model in job.models if resample}
    return Bootstrap(title, bic_table(job, rows), observed, thetas)
