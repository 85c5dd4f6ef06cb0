"""LOO and the evidence, for an audit's contenders."""

import warnings
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from grbmix.api.bayes_factors import evidence
from grbmix.api.bayesian import posterior
from grbmix.inference.auditing.standings import by_evidence, by_loo
from grbmix.inference.bayes.chains import UntrustedPosteriorWarning
from grbmix.inference.bayes.evidence import UnsettledEvidenceWarning
from grbmix.inference.resampling.jobs import Rows
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.fit import Fit
from grbmix.inference.sample import Sample

_DRAWS = _TUNE = 500
_TOLERANCE = 0.25
"""Both leave Monte Carlo errors well under the sampling error."""
_MOST_R_HAT, _ROUGH = 1.05, 1.0
"""Beyond these, in R-hat and in the error of ln Z, that no longer holds."""


def _options(fit: Fit) -> dict[str, Any]:
    options = asdict(fit.settings) | {"seed": fit.seed}
    del options["method"]
    return options


@dataclass(frozen=True)
class _Posteriors:
    """Piece i is whether model i's LOO can be trusted, and then each row's elpd."""

    sample: Sample
    data: str
    models: list[str]
    options: dict[str, Any]

    @property
    def width(self) -> int:
        return 1 + len(self.sample)

    def identity(self) -> dict:
        return {"data": self.data, "models": self.models, **self.options}

    def _row(self, model: str) -> np.ndarray:
        quiet: dict[str, Any] = {"log_likelihood": False, "workers": 1, "progress": False}
        found = posterior(self.sample, model, _DRAWS, _TUNE, **quiet, **self.options)
        return np.append(found.diagnostics.r_hat < _MOST_R_HAT, found.loo.elpd_i)

    def run(self, indices: list[int], stop: np.ndarray | None = None) -> np.ndarray:
        return np.array([self._row(self.models[i]) for i in indices])


def _names(fits: list[Fit]) -> list[str]:
    return [fit.name for fit in fits]


def loo_of(fits: list[Fit], runner: Runner) -> tuple[pd.DataFrame, list[str]]:
    """The standings, and the models whose chains disagree."""
    first = fits[0]
    sample, data = replace(first.sample, origin=None), Rows(first.problem, False).describe()
    job = _Posteriors(sample, data, _names(fits), _options(first))
    with warnings.catch_warnings(action="ignore", category=UntrustedPosteriorWarning):
        rows = runner.run(job, len(fits), "audit-loo")
    return by_loo(fits, rows[:, 1:]), [
        n for n, ok in zip(job.models, rows[:, 0], strict=True) if not ok
    ]


def evidence_of(
    fits: list[Fit], runner: Runner, progress: bool | None
) -> tuple[pd.DataFrame, list[str]]:
    """The standings, and the models whose estimates have not settled."""
    with warnings.catch_warnings(action="ignore", category=UnsettledEvidenceWarning):
        found = evidence(
            fits[0].sample,
            models=_names(fits),
            tolerance=_TOLERANCE,
            workers=runner.workers,
            client=runner.client,
            out=runner.out,
            progress=progress,
            **_options(fits[0]),
        )
    table = found.table.loc[_names(fits)]
    standings = by_evidence(fits, table.log_evidence.to_numpy(), table.error.to_numpy())
    return standings, list(table.index[~table.agrees | (table.error > _ROUGH)])
