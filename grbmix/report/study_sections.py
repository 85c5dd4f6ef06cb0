"""The sections on studies of many replicates."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from grbmix.figures.misfit_plot import map_size, plot_goodness
from grbmix.figures.study_plots import plot_bootstrap, plot_detection, plot_lr_test
from grbmix.inference.results.display import Block
from grbmix.report import pictures
from grbmix.report.section import Picture, Section

if TYPE_CHECKING:
    from grbmix.inference.resampling.bootstrap import Bootstrap
    from grbmix.inference.resampling.goodness import GoodnessOfFit
    from grbmix.inference.resampling.lr_test import LikelihoodRatioTest
    from grbmix.inference.resampling.mocks import MockStudy
    from grbmix.inference.resampling.replicates import Replicates


def _wins(study: "Replicates") -> Picture:
    caption = "How often each model has the lowest BIC, with Monte Carlo errors."
    return Picture("wins", caption, partial(plot_bootstrap, study))


def each_mock(study: "MockStudy") -> pd.DataFrame:
    """Each model's BIC, by size and replicate."""
    return pd.concat({size: each.bic for size, each in study.by_size.items()}, names=["size"])


def of_replicates(study: "Replicates") -> list[Section]:
    section = Section(
        study,
        "Replicates",
        study.verdict,
        study.blocks(),
        [_wins(study)],
        tables={"wins": study.table},
        listings={"replicates": study.bic},
    )
    return [section]


def of_bootstrap(study: "Bootstrap") -> list[Section]:
    observed = study.observed
    tables = {"wins": study.table, "ranking": study.observed.table}
    blocks: list[Block] = [study.title.splitlines()[-1], *study.blocks()[1:]]
    blocks.append(f"On the rows as they are: {observed.verdict}")
    if study.thetas and observed.ranked:
        best = observed.best.name
        tables[f"parameters-{best}"] = intervals = study.parameters(best)
        blocks += [f"The estimates of {best}, with 90% intervals from the resamples:", intervals]
    section = Section(
        study,
        "Bootstrap" if study.thetas else "Repeated starts",
        study.verdict,
        blocks,
        [_wins(study), pictures.bic(observed, study)],
        tables,
        {"replicates": study.bic},
        {"comparison.json": observed},
        observed.sample,
    )
    return [section]


def of_mocks(study: "MockStudy") -> list[Section]:
    caption = "How often each model wins as the mocks grow, with Monte Carlo errors."
    detection = Picture(f"detection-{study.truth.name}", caption, partial(plot_detection, study))
    section = Section(
        study,
        f"Mocks from {study.truth.name}",
        study.verdict,
        study.blocks()[:-1],
        [detection] * (len(study.by_size) > 1) + [pictures.mocks(study)],
        tables={"wins": study.table},
        listings={"replicates": each_mock(study)},
    )
    return [section]


def of_goodness(test: "GoodnessOfFit") -> list[Section]:
    name = test.fit.name
    caption = (
        f"Where there are more or fewer rows than {name} expects. A true model leaves a few pale "
        "patches too: the p-value says whether these are too many."
    )
    size = map_size(len(test.sample.columns))
    section = Section(
        test,
        f"Goodness of fit of {name}",
        test.verdict,
        test.blocks()[:-1],
        [Picture(f"goodness-{name}", caption, partial(plot_goodness, test), size)],
        tables={f"goodness-{name}": test.table},
        listings={"replicates": pd.DataFrame({name: test.simulated}).rename_axis("replicate")},
        sample=test.sample,
    )
    return [section]


def of_test(test: "LikelihoodRatioTest") -> list[Section]:
    caption = "The observed statistic against those of samples drawn from the null model."
    section = Section(
        test,
        f"{test.null} against {test.alternative}",
        test.verdict,
        test.blocks(),
        [Picture("test", caption, partial(plot_lr_test, test))],
        tables={"test": test.table},
        listings={"replicates": pd.DataFrame(test.simulated).rename_axis("replicate")},
        sample=test.sample,
    )
    return [section]
