"""Each feature's time and peak memory, through Python and through the command line."""

import io
import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import grbmix
from benchmarks.simulated import describe, random_mixture
from benchmarks.timing import empty_caches, header, python, row, seconds, timed

CASES = [
    ("2T", 100, 1, True),
    ("3ST", 3000, 2, False),
    ("10N", 5000, 6, True),
    ("3T", 20_000, 12, False),
    ("3N", 1_000_000, 2, True),
]
REPLICATES = 20
MOST_POSTERIOR_ROWS = 20_000


def _table(case: tuple, folder: Path) -> Path:
    name, n, d, separated = case
    path = folder / "table.csv"
    pd.DataFrame(random_mixture(name, d, separated, seed=2).rvs(n, seed=2)).add_prefix("x").to_csv(
        path, index=False
    )
    return path


def _warm_up(rows: np.ndarray, name: str, folder: Path) -> None:
    """Import and compile what the features need, on a few rows."""
    grbmix.write_report(grbmix.compare(rows, components=[1], starts=1), folder / "warm")
    grbmix.posterior(rows, f"2{name.lstrip('0123456789')}", draws=20, tune=20).save(folder / "p.nc")


def in_python(name: str, path: str) -> None:
    """Print the seconds that each feature takes once its code is loaded."""
    times, folder = {}, Path(path).parent

    def clock(feature: str, work: Callable) -> object:
        times[feature], result = timed(work, repeats=2, patience=1.5)
        return result

    sample = clock("load", lambda: grbmix.load(path))
    _warm_up(sample.values[:300], name, folder)
    fit = clock("fit", lambda: grbmix.fit(sample, name))
    k, family = fit.model.components, fit.model.family.name
    pair, few = [f"{k - 1}{family}", name], {"replicates": REPLICATES}
    grid = clock(
        "compare, 4 families × K ≤ 3", lambda: grbmix.compare(sample, components=range(1, 4))
    )
    clock("classify", lambda: grbmix.classify(fit, sample))
    clock(
        "save and load a fit",
        lambda: (fit.save(folder / "fit.json"), grbmix.load_fit(folder / "fit.json")),
    )
    clock(
        f"bootstrap, {REPLICATES} replicates", lambda: grbmix.bootstrap(sample, models=pair, **few)
    )
    clock(f"mocks, {REPLICATES} replicates", lambda: grbmix.mock_study(fit, pair, **few))
    clock(f"test, {REPLICATES} replicates", lambda: grbmix.lr_test(sample, *pair, **few))
    clock("figure", lambda: draw(fit))
    clock("report of the comparison", lambda: grbmix.write_report(grid, folder / "report"))
    if len(sample) <= MOST_POSTERIOR_ROWS:
        post = clock("posterior", lambda: grbmix.posterior(sample, name, draws=1000))
        clock("LOO", lambda: replace(post).loo)
        clock("memberships with intervals", lambda: replace(post).membership_intervals)
        clock(
            "save and load a posterior",
            lambda: (post.save(folder / "p.nc"), grbmix.load_posterior(folder / "p.nc")),
        )
    print(json.dumps(times))


def draw(fit: grbmix.Fit) -> None:
    from matplotlib.figure import Figure

    figure = Figure()
    grbmix.plot_mixture(fit, ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")


def _through_python(folder: Path) -> None:
    columns = {}
    for case in CASES:
        done = python(
            "-W",
            "ignore",
            "-c",
            f"from benchmarks.features import in_python; in_python({case[0]!r}, "
            f"{str(_table(case, folder))!r})",
        )
        times = {feature: seconds(time) for feature, time in json.loads(done.output).items()}
        columns[describe(*case)] = times | {"peak memory": f"{done.megabytes:.0f} MB"}
    table = pd.DataFrame(columns).fillna("–")
    header("Python, warm", *table.columns)
    for cells in table.itertuples():
        row(*cells)


def _through_commands(folder: Path) -> None:
    """In this order from empty caches, so a first run compiles what no earlier command has."""
    name = CASES[1][0]
    path = _table(CASES[1], folder)
    few = ("--replicates", REPLICATES)
    grbmix.fit(path, name, method="em").save(saved := folder / "saved.json")
    commands = {
        "--help": ["--help"],
        "fit": ["fit", path, name],
        "compare": ["compare", path],
        "compare --out": ["compare", path, "--out", folder / "out"],
        "posterior": ["posterior", path, name, "--draws", 1000],
        "classify": ["classify", saved, path],
        "bootstrap": ["bootstrap", path, "--models", f"2ST,{name}", *few],
        "mocks": ["mocks", path, name, *few],
        "test": ["test", path, "2ST", name, *few],
    }
    header(
        f"Command line: {describe(*CASES[1])}",
        "First run",
        "Second",
        "Peak memory, first",
        "Second",
    )
    with empty_caches() as environment:
        for title, arguments in commands.items():
            runs = [python("-m", "grbmix", *arguments, **environment) for _ in range(2)]
            times = [seconds(run.seconds) for run in runs]
            peaks = [run.megabytes for run in runs]
            row(f"`{title}`", *times, f"{peaks[0]:.0f} MB", f"{peaks[1]:.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _through_python(Path(folder))
        _through_commands(Path(folder))
