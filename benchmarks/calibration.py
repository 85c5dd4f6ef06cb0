"""Statistical checks at a larger scale than the tests: coverage, test size, and shortcuts."""

from dataclasses import replace

import numpy as np

import grbmix
from benchmarks.simulated import random_mixture
from benchmarks.timing import header, row
from grbmix.api.maximum_likelihood import choose_models
from grbmix.inference.resampling.bootstrap import bootstrap_job
from grbmix.inference.resampling.jobs import Job, Mocks
from grbmix.inference.resampling.mocks import mock_job
from grbmix.inference.resampling.replicates import bic_table
from grbmix.inference.resampling.runner import Runner
from grbmix.inference.results.parameter_table import parameter_values
from grbmix.models.parameters import permute
from grbmix.reproduction.published import MOCK_SIZE


def coverage(samples: int = 100) -> None:
    """Each sample has 800 rows from a new random mixture."""
    header("Model", "90% intervals that cover the truth", "Posteriors trusted")
    for name in "2N", "2T", "2SN", "2ST":
        covered, trusted = [], 0
        for seed in range(samples):
            truth = random_mixture(name, 2, True, seed)
            post = grbmix.posterior(truth.rvs(800, seed), name, seed=seed, log_likelihood=False)
            found = np.mean([m.means for m in post.mixtures(20)], axis=0)
            order = min(
                ([0, 1], [1, 0]), key=lambda order: np.abs(truth.means[order] - found).sum()
            )
            values = parameter_values(permute(truth.theta, np.array(order)), truth.model)
            covered.append(
                np.mean((post.parameters.low <= values) & (values <= post.parameters.high))
            )
            trusted += post.diagnostics.trusted
        row(
            name,
            f"{np.mean(covered):.1%} ± {np.std(covered) / samples**0.5:.1%}",
            f"{trusted} of {samples}",
        )


def test_size() -> None:
    """Each sample has 400 rows from the null's fit to BATSE, and each test 39 replicates."""
    header("Null", "Alternative", "Samples", "Rejected at 5%")
    for null, alternative, samples in ("2N", "3N", 400), ("2SN", "3N", 200), ("3N", "2SN", 200):
        truth = grbmix.fit("batse", null, method="em").mixture
        tests = (
            grbmix.lr_test(truth.rvs(400, seed), null, alternative, replicates=39, seed=seed)
            for seed in range(samples)
        )
        rate = np.mean([test.p_value <= 0.05 for test in tests])
        row(null, alternative, samples, f"{rate:.1%} ± {(rate * (1 - rate) / samples) ** 0.5:.1%}")


def shortcuts(replicates: int = 200) -> None:
    """The same samples are fitted by the studies' search, and twice by the full search."""
    grid = grbmix.compare("batse", method="em")
    fast = grbmix.Settings("em", starts=grbmix.Settings.effort)
    easy = grbmix.Settings("em", starts=grbmix.Settings.effort // 4)
    jobs = {
        f"Mocks from {truth}": mock_job(
            grid[truth].mixture, choose_models(None, truth[1], [2, 3]), MOCK_SIZE, None, easy, 0
        )
        for truth in ("2N", "3N", "2T", "3T")
    }
    # At this size the two candidates win about equally often.
    jobs["Mocks of 1000 from 3T"] = mock_job(
        grid["3T"].mixture, choose_models("2T,3T"), 1000, None, easy, 0
    )
    null = Mocks(grid["2ST"].mixture.theta, len(grid.sample))
    jobs["Test of 2ST against 3T"] = Job(null, tuple(choose_models("2ST,3T")), fast, (0,))
    jobs["Bootstrap of the whole grid"] = bootstrap_job(grid, fast, 0, resample=True)
    header(
        "Study", "Replicates", "Its search agrees with the full search", "A second full search does"
    )
    for title, job in jobs.items():
        count = replicates // 2 if len(job.models) > 2 else replicates
        full = replace(job, settings=grbmix.Settings("em"), hints={}, search_seed=1)
        first, ours, second = (
            bic_table(each, Runner().run(each, count, title)).idxmin(axis=1)
            for each in (full, job, replace(full, search_seed=2))
        )
        row(title, count, f"{(ours == first).mean():.1%}", f"{(second == first).mean():.1%}")


def main() -> None:
    coverage()
    test_size()
    shortcuts()
