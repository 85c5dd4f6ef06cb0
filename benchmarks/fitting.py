"""Maximum-likelihood fits of BATSE, beside mclust and mixsmsn."""

from functools import cache, partial

import numpy as np

import grbmix
from benchmarks.simulated import describe, random_mixture
from benchmarks.timing import (
    empty_caches,
    header,
    in_r,
    python,
    ratio,
    ratio_header,
    row,
    seconds,
    timed,
)
from grbmix.api.maximum_likelihood import choose_models
from grbmix.inference.maximum.em import plain_em
from grbmix.inference.maximum.protocol import kmeans_start
from grbmix.inference.problem import prepare
from grbmix.models.spec import Model


@cache
def mixsmsn_grid() -> float:
    """Seconds for its twenty single-start fits of BATSE."""
    return in_r("mixsmsn", "mixsmsn", grbmix.load("batse").values, *choose_models(None))[0]


def iteration(name: str) -> float:
    """Seconds for one plain EM iteration on BATSE, on one core."""
    problem = prepare(grbmix.load("batse"))
    model = Model.parse(name)
    trace = np.empty(300)
    start = kmeans_start(problem, model, np.random.default_rng(0))
    arguments = model.family.skewed, trace
    plain_em(problem.points, start.copy(), *arguments)
    time, count = timed(lambda: plain_em(problem.points, start.copy(), *arguments), repeats=20)
    return time / count


def large(n: int) -> None:
    grbmix.fit(random_mixture("3ST", 2, True, seed=0).rvs(n, seed=0), "3ST")


def _two_cores() -> None:
    header("One fit by EM", "One core", "Two", "Ratio")
    for case in [
        ("3N", 2_000_000, 3, False),
        ("4T", 500_000, 10, True),
        ("2ST", 1_000_000, 2, False),
        ("5N", 1_000_000, 6, True),
    ]:
        name, n, d, separated = case
        rows = random_mixture(name, d, separated, seed=4).rvs(n, seed=4)
        fit = partial(grbmix.fit, rows, name, method="em")
        one, two = (timed(partial(fit, workers=count))[0] for count in (1, 2))
        row(describe(*case), seconds(one), seconds(two), f"{one / two:.2f}×")


def main() -> None:
    bursts = grbmix.load("batse")
    grbmix.compare(bursts, components=2)
    ratio_header()
    theirs = in_r("mclust", "iteration", bursts.values, 3)[0]
    for name, goal in ("3N", 50), ("3T", 20), ("3SN", 12), ("3ST", 6):
        ratio(
            f"One plain EM iteration of {name}, against `mclust`'s of 3N",
            iteration(name),
            theirs,
            goal,
        )
    grid = mixsmsn_grid()
    paper = timed(lambda: grbmix.compare(bursts, protocol="paper"), repeats=10)[0]
    ratio("Twenty models by the paper's protocol, against `mixsmsn`", paper, grid, 1000)
    ratio(
        "The full default search, EM only, against the same",
        timed(lambda: grbmix.compare(bursts, method="em"), patience=10)[0],
        grid,
        60,
    )
    with empty_caches() as environment:
        for run, goal in ("the very first run", 7), ("later runs", 25):
            whole = python("-m", "grbmix", "compare", "batse", **environment)
            ratio(f"`grbmix compare batse`, {run}, against the same", whole.seconds, grid, goal)
    _two_cores()
    header("3ST with MAP, whole process", "Time", "Peak memory")
    for n in 250_000, 1_000_000, 4_000_000:
        whole = python("-c", f"from benchmarks.fitting import large; large({n})")
        row(f"{n:,} rows", seconds(whole.seconds), f"{whole.megabytes:.0f} MB")
