"""`reproduce`: the whole paper, on each catalogue at hand."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from grbmix.catalogs.loading import load
from grbmix.catalogs.missions.fetching import is_cached
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.reproduction.catalogue_run import CatalogueRun, run_catalogue
from grbmix.reproduction.published import PUBLISHED
from grbmix.reproduction.side_by_side import BY_CATALOGUE, parameter_counts

_LAST_DAY = {"fermi": "2018-07-31"}
"""A fresh download is cut here, where the spectral fits of the paper's time end."""


def _rivals(grid: Comparison) -> str:
    rivals = ", ".join(grid.contenders[1:])
    return f", which the data cannot tell from {rivals}." if rivals else "."


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Shown):
    runs: dict[str, CatalogueRun]

    @property
    def missing(self) -> list[str]:
        return [name for name in PUBLISHED if name not in self.runs]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By title; all but "parameter_counts" have a block of rows for each catalogue."""
        return {"parameter_counts": parameter_counts()} | {
            title: pd.concat(
                {name: table(run) for name, run in self.runs.items()}, names=["catalogue"]
            )
            for title, table in BY_CATALOGUE.items()
        }

    @property
    def verdict(self) -> str:
        found = [
            f"{name}: the paper finds {run.published.best_of_one}; its protocol gives "
            f"{run.one_fit.best.name} here, and the maxima give {run.maximum.best.name}"
            + " (with a component of outliers)" * run.maximum.best.has_outlier_component
            + _rivals(run.maximum)
            for name, run in self.runs.items()
        ]
        lacking = [
            f"{name}: not at hand. Run `grbmix fetch {name}`, or give --{name} PATH."
            for name in self.missing
        ]
        return "\n".join(found + lacking)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.verdict]
        for name, run in self.runs.items():
            counts = (
                f"{len(run.repeated.bic):,} repeated starts and mocks; "
                f"{len(run.bootstrap.bic):,} resamples"
            )
            blocks.append(f"{run.maximum.sample!r}\n{counts}")
            blocks += [self.tables[title].loc[name] for title in BY_CATALOGUE if title != "bic"]
        return blocks


def _paper_sample(source: Any, **cuts: Any) -> Sample:
    """With each burst's best-fitting model, where the source lets a hardness be derived so.

    That is the hardness on which the paper's protocol comes near its members of Fermi's classes.
    """
    try:
        return load(source, spectral_model="best", **cuts)
    except GrbmixError:
        return load(source, **cuts)


def reproduce(
    out: str | PathLike | None = None,
    *,
    swift: Any = None,
    fermi: Any = None,
    replicates: int = 10_000,
    client: Any = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> Reproduction:
    """Run the paper on BATSE, and on Swift and Fermi if they are given or already fetched.

    The converged bootstrap gets a tenth of `replicates`. `out` is a folder for checkpoints.
    """
    samples = {"batse": load("batse")}
    for name, source in ("swift", swift), ("fermi", fermi):
        if source is not None:
            samples[name] = _paper_sample(source)
        elif is_cached(name):
            samples[name] = _paper_sample(name, until=_LAST_DAY.get(name))
    for name, sample in samples.items():
        if not sample.is_bursts or len(sample.columns) != 2:
            raise GrbmixError(
                f"the {name} data must hold T90 and hardness, not {', '.join(sample.columns)}"
            )
    folder = None if out is None else Path(out)
    options = {"seed": seed, "workers": workers, "progress": progress}
    return Reproduction(
        {
            name: run_catalogue(name, s, replicates, folder, client, **options)
            for name, s in samples.items()
        }
    )
