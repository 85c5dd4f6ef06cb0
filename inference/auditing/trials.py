"""One grid of fits for each choice, as numbered work for the replicate runner."""

from dataclasses import dataclass, replace

import numpy as np

from grbmix.inference.maximum.solve import obstacle, pose
from grbmix.inference.resampling.jobs import Job, Rows
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.verdict import is_proper
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.parameters import CENTRE, mean_of_first, permute
from grbmix.models.spec import Model

_SHORTER = {False: 3, True: 6}
"""A choice's search has this many times less effort, without errors and with them. It can, since
it also starts from the maxima that the full search found for the data as given."""


@dataclass(frozen=True, eq=False)
class Trial:
    """The models on one sample, with one set of settings."""

    sample: Sample
    job: Job
    box: np.ndarray | None

    @classmethod
    def of(
        cls, sample: Sample, settings: Settings, models: list[Model], given: Comparison
    ) -> "Trial":
        effort = -(-settings.effort // _SHORTER[settings.errors])
        settings = replace(settings, method="em", effort=effort)
        problem, models = pose(sample, models, settings)
        models = [m for m in models if not obstacle(m, sample.total, problem.columns)]
        if len({model.components for model in models}) < 2:
            raise GrbmixError("too few rows are left to compare numbers of classes")
        hints = {
            fit.model: [fit.mixture.theta]
            for fit in given.ranked
            if fit.model in models and is_proper(fit) and fit.distinct > 1
        }
        job = Job(Rows(problem, False), tuple(models), settings, (given.best.seed,), hints, True)
        return cls(sample, job, problem.box.ends if problem.box else None)

    def comparison(self, row: np.ndarray) -> Comparison:
        """From the job's row, which holds the maxima but not the starts that led to them."""
        job, fits = self.job, {}
        for model, loglik in zip(job.models, row, strict=False):
            if np.isfinite(loglik):
                theta = job.parameters(row, model)
                theta = permute(theta, mean_of_first(theta).argsort())
                fits[str(model)] = Fit(
                    self.sample,
                    job.settings,
                    job.seed[0],
                    model,
                    Mixture.from_theta(theta, model, self.box),
                    em_loglik=float(loglik),
                    map_loglik=np.nan,
                    converged=True,
                    distinct=len(np.unique(theta[:, CENTRE], axis=0)),
                    trace=np.array([loglik]),
                    start_records=np.empty((0, 0)),
                    other_maxima=[],
                )
        return Comparison(self.sample, fits)


@dataclass(frozen=True)
class _EachOnce:
    """Piece i is the first replicate of job i."""

    jobs: tuple[Job, ...]

    @property
    def width(self) -> int:
        return max(job.width for job in self.jobs)

    def identity(self) -> dict:
        each = [job.identity() for job in self.jobs]
        return {key: [identity[key] for identity in each] for key in each[0]}

    def run(self, indices: list[int], stop: np.ndarray | None = None) -> np.ndarray:
        rows = np.full((len(indices), self.width), np.nan)
        for row, i in zip(rows, indices, strict=True):
            row[: self.jobs[i].width] = self.jobs[i].run([0], stop)[0]
        return rows


def run_trials(trials: dict[str, Trial], runner: Runner) -> dict[str, Comparison]:
    """Each trial's ranking."""
    if not trials:
        return {}
    rows = runner.run(_EachOnce(tuple(t.job for t in trials.values())), len(trials), "audit")
    return {name: t.comparison(row) for (name, t), row in zip(trials.items(), rows, strict=True)}
