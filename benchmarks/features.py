"""Each feature's time and peak memory, through Python and through the command line.

In Python each runs in a fork of a process that has its code loaded, and is stopped after `LIMIT`
seconds.
"""

import multiprocessing
import resource
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import grbmix
from benchmarks.simulated import describe, random_mixture
from benchmarks.timing import empty_caches, header, python, row, seconds, timed

CASES = [
    ("2T", 200, 1, True),
    ("2ST", 2000, 2, False),
    ("2ST", 20_000, 2, False),
    ("3N", 3000, 6, False),
    ("3T", 5000, 30, True),
]
LIMIT = 30
REPLICATES = 20


def _tables(name: str, n: int, d: int, separated: bool) -> dict[str, pd.DataFrame]:
    """One sample, as it would come with each kind of measurement."""
    rng = np.random.default_rng(3)
    plain = pd.DataFrame(random_mixture(name, d, separated, seed=3).rvs(n, rng)).add_prefix("x")
    sizes = pd.DataFrame(rng.uniform(0.05, 0.4, (n, d)), columns=plain.columns)
    high = plain.x0.quantile(0.95)
    return {
        "plain": plain,
        "errors": (plain + rng.normal(0, sizes)).join(sizes.add_suffix("_err")),
        "gaps": plain.mask(rng.random((n, d)) < 0.1),
        "limits": plain.assign(x0=plain.x0.astype(str).where(plain.x0 < high, f">{high}")),
        "extra": plain.assign(z=plain.x0 + rng.normal(0, 3, n)),
        "weights": plain.assign(w=rng.integers(1, 4, n)),
    }


def features(case: tuple, folder: Path) -> dict[str, Callable[[], object]]:
    tables, name = _tables(*case), case[0]
    tables["plain"].to_csv(path := folder / "table.csv", index=False)
    sample = grbmix.load(path)
    best = grbmix.fit(sample, name, method="em")
    k, family, low = best.model.components, best.model.family.name, tables["plain"].x0.min()
    pair, few = [f"{k - 1}{family}", name], {"replicates": REPLICATES}
    on_z = {"covariates": ["z"], "weights_on": ["z"], "locations_on": ["z"]}

    def fit(table: str = "plain", **options: object) -> Callable[[], object]:
        return partial(grbmix.fit, tables[table], name, **options)

    def posterior() -> object:
        post = grbmix.posterior(sample, name, draws=1000)
        return post.loo, post.memberships

    return {
        "`load`": partial(grbmix.load, path),
        "`fit`": fit(),
        "with errors": fit("errors", errors=True),
        "with gaps": fit("gaps", incomplete="keep"),
        "with limits": fit("limits", incomplete="keep"),
        "with weights": fit("weights", weight_column="w"),
        "with a background": fit(background=True),
        "with a covariate": fit("extra", **on_z),
        "with a selection": fit(selection=lambda rows: expit(rows[:, 0] - low - 1)),
        "with tied scales": fit(scales="tied"),
        "with a ν each": fit(own_nu=True),
        "`MixtureEstimator`": lambda: grbmix.MixtureEstimator(k, family=family).fit(sample.values),
        "`compare`, with its verdict": lambda: grbmix.compare(sample).verdict,
        "`classify`": partial(grbmix.classify, best, sample),
        "`bootstrap`": partial(grbmix.bootstrap, sample, models=pair, **few),
        "`lr_test`": partial(grbmix.lr_test, sample, *pair, **few),
        "`goodness_of_fit`": partial(grbmix.goodness_of_fit, best, **few),
        "`posterior`, with LOO": posterior,
        "`evidence`": partial(grbmix.evidence, sample, models=[name]),
        "`audit`, quick": lambda: grbmix.audit(sample, quick=True).verdict,
        "`write_report`": partial(grbmix.write_report, best, folder / "report"),
    }


def _measured(work: Callable[[], object]) -> str:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run() -> None:
        try:
            taken = seconds(timed(work, repeats=2, patience=5)[0])
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            sender.send(f"{taken}, {megabytes:.0f} MB")
        except grbmix.GrbmixError:
            sender.send("refused")

    (child := context.Process(target=run)).start()
    sender.close()
    cell = receiver.recv() if receiver.poll(LIMIT) else f"over {LIMIT} s"
    child.kill()
    child.join()
    return cell


def through_python(folder: Path) -> None:
    for work in features(("2N", 100, 2, True), folder).values():
        work()
    columns = [features(case, Path(tempfile.mkdtemp(dir=folder))) for case in CASES]
    header("Python, warm", *(describe(*case) for case in CASES))
    for feature in columns[0]:
        row(feature, *(_measured(column[feature]) for column in columns))


def through_commands(folder: Path) -> None:
    """In this order from empty caches, so a first run compiles what no earlier command has."""
    name, tables = CASES[1][0], _tables(*CASES[1])
    path, noisy = folder / "plain.csv", folder / "errors.csv"
    for each in path, noisy:
        tables[each.stem].to_csv(each, index=False)
    few = ("--replicates", REPLICATES)
    grbmix.fit(path, name, method="em").save(saved := folder / "saved.json")
    commands = {
        "--help": ["--help"],
        "fit": ["fit", path, name],
        "fit --errors": ["fit", noisy, name, "--errors"],
        "compare": ["compare", path],
        "compare --out": ["compare", path, "--out", folder / "out"],
        "classify": ["classify", saved, path],
        "bootstrap": ["bootstrap", path, "--models", f"1ST,{name}", *few],
        "goodness": ["goodness", path, name, *few],
        "posterior": ["posterior", path, name, "--draws", 1000],
        "evidence": ["evidence", path, "--models", name],
        "audit --quick": ["audit", path, "--quick"],
    }
    header(f"Command: {describe(*CASES[1])}", "First run", "Second")
    with empty_caches() as environment:
        for title, arguments in commands.items():
            runs = [python("-m", "grbmix", *arguments, **environment) for _ in range(2)]
            row(f"`{title}`", *(f"{seconds(r.seconds)}, {r.megabytes:.0f} MB" for r in runs))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        through_python(Path(folder))
        through_commands(Path(folder))
