"""NUTS on BATSE, beside plain PyMC."""

import tempfile
from pathlib import Path

import arviz as az
import numpy as np
import nutpie

import grbmix
from benchmarks.plain_pymc import first_means, normal_mixture
from benchmarks.simulated import random_mixture
from benchmarks.timing import header, python, ratio, ratio_header, row, seconds, timed
from grbmix.inference.bayes.diagnostics import Diagnostics
from grbmix.inference.bayes.nuts import Run, sample_chains
from grbmix.inference.bayes.standard_target import StandardTarget
from grbmix.inference.problem import prepare
from grbmix.inference.results.parameter_table import parameter_values
from grbmix.inference.threads import cores, silent
from grbmix.models.parameters import CENTRE


def _ours(fit: grbmix.Fit) -> float:
    """Seconds for each effective draw of the worst parameter: the median of five seeds."""
    problem, costs = prepare(fit.sample), []
    target = StandardTarget(problem, fit.model, grbmix.Priors())
    start = target.near(problem.units.standardise(fit.mixture.theta), 100, np.random.default_rng(0))
    run = Run(1000, 1000, 4, 0.8, cores())
    for seed in range(6):
        time, found = timed(
            lambda seed=seed: sample_chains(target, start, run, seed, silent),
            1,
        )
        values = parameter_values(target.thetas(found["vector"]), fit.model)
        costs.append(time / Diagnostics.of([values], found["diverging"]).ess_bulk)
    return float(np.median(costs[1:]))


def _theirs(model: object, start: dict, names: list[str]) -> float:
    """The same, by nutpie on a plain model."""
    compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=set())
    time, idata = timed(
        lambda: nutpie.sample(compiled, chains=4, tune=1000, seed=0, progress_bar=False),
        1,
    )
    ess = az.ess(idata, var_names=names)
    return time / min(float(ess[name].min()) for name in names)


def large() -> None:
    post = grbmix.posterior(random_mixture("2N", 2, True, seed=0).rvs(100_000, seed=0), "2N")
    print(post.loo.elpd, post.counts)


def main() -> None:
    bursts = grbmix.load("batse")
    normal, skewed = (grbmix.fit(bursts, name, method="em") for name in ("2N", "2ST"))
    ratio_header()
    plain = _theirs(
        normal_mixture(bursts.values),
        first_means(bursts.values),
        ["weights", "means", "factor_0", "factor_1"],
    )
    ratio("One effective draw of 2N, against `pm.Mixture` of `MvNormal`", _ours(normal), plain, 25)
    centres = prepare(bursts).units.standardise(skewed.mixture.theta)[:, CENTRE]
    start = {"standard_centres": centres, "log_widths": np.full((2, 2), -0.5)}
    names = ["weights", "locations", "scales", "shapes", "nu"]
    model = grbmix.build_model(bursts, "2ST")
    plain = _theirs(model, start, names)
    ratio("One effective draw of 2ST, against the graph of `build_model`", _ours(skewed), plain, 50)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "rows.npy", bursts.values)
        scripts = (
            ("-c", "import grbmix; print(grbmix.posterior('batse', '2N').loo.elpd)"),
            ("-m", "benchmarks.plain_pymc", path),
        )
        mine, script = ([python(*arguments) for _ in range(2)][1] for arguments in scripts)
    ratio(
        "2N through to LOO, whole process, warm, against a plain script",
        mine.seconds,
        script.seconds,
        4,
    )
    print(
        f"\nelpd: {float(mine.output):.1f} here, {float(script.output.split()[-1]):.1f} "
        "by the plain script"
    )
    header("Whole process", "Time", "Peak memory")
    whole = python("-c", "from benchmarks.posteriors import large; large()")
    row(
        "2N on 100,000 rows, with LOO and memberships",
        seconds(whole.seconds),
        f"{whole.megabytes:.0f} MB",
    )
