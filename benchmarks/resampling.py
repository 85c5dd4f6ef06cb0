"""Resampling studies of BATSE, for each replicate, beside mixsmsn and mclust."""

from collections.abc import Callable
from functools import partial

import grbmix
from benchmarks.fitting import mixsmsn_grid
from benchmarks.timing import header, in_r, python, ratio, ratio_header, row, timed
from grbmix.reproduction.published import MOCK_SIZE


def _each(study: Callable, replicates: int, **options: object) -> float:
    """Seconds for each replicate, less the fit of the observed rows."""
    study(replicates=2, **options)
    few, many = (
        timed(partial(study, replicates=count, **options), 1)[0] for count in (2, 2 + replicates)
    )
    return (many - few) / replicates


def main() -> None:
    bursts = grbmix.load("batse")
    grid = grbmix.compare(bursts, models=["3N", "3T"], method="em")
    studies = {
        "The grid by the paper's protocol": (
            partial(grbmix.repeated_starts, bursts),
            400,
            mixsmsn_grid(),
            1000,
        ),
        "The converged grid on resampled rows": (
            partial(grbmix.bootstrap, bursts),
            40,
            mixsmsn_grid(),
            100,
        ),
    }
    for family, replicates in ("N", 2000), ("T", 1000):
        truth = grid[f"3{family}"].mixture
        models = [f"2{family}", f"3{family}"]
        theirs = (
            sum(
                in_r("mixsmsn", "mixsmsn", truth.rvs(MOCK_SIZE, seed), *models)[0]
                for seed in range(3)
            )
            / 3
        )
        study = partial(grbmix.mock_study, truth, models, MOCK_SIZE)
        names = " and ".join(models)
        studies[f"{names} on a mock, converged"] = study, replicates, theirs, 500
        studies[f"{names} on a mock, paper's protocol"] = (
            partial(study, protocol="paper"),
            3 * replicates,
            theirs,
            1000,
        )
    test = partial(grbmix.lr_test, bursts, "2N", "3N")
    matched = in_r("mclust", "matched_test", bursts.values, 8, grbmix.Settings.effort, 1e-6)[0]
    studies["2N against 3N; `mclust` with the same starts and tolerance"] = test, 600, matched, 30
    ratio_header()
    costs = {}
    for title, (study, replicates, theirs, goal) in studies.items():
        costs[title] = _each(study, replicates)
        ratio(title, costs[title], theirs, goal)
    default = in_r("mclust", "default_test", bursts.values, 100)[0]
    ratio(
        "2N against 3N; `mclustBootstrapLRT`'s defaults, one loose start",
        costs[title],
        default,
        None,
    )
    header("Work", "All cores against one")
    for title, (study, replicates, _, _) in studies.items():
        row(
            title.partition(";")[0],
            f"{_each(study, replicates // 2, workers=1) / costs[title]:.2f}×",
        )
    header("Mocks", "Peak memory")
    for replicates in 1000, 20_000:
        code = (
            "import grbmix; grbmix.mock_study(grbmix.fit('batse', '2N', method='em'), "
            f"['1N', '2N'], replicates={replicates})"
        )
        row(f"{replicates:,}", f"{python('-c', code).megabytes:.0f} MB")
