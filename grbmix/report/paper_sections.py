"""The sections of `reproduce`: the paper's figures and tables for each catalogue."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from grbmix.api.maximum_likelihood import compare
from grbmix.catalogs.landmarks import with_landmarks
from grbmix.figures.mixture_plot import plot_mixture
from grbmix.inference.results.display import Block
from grbmix.inference.sample import Provenance, Sample
from grbmix.report import pictures
from grbmix.report.section import Picture, Section
from grbmix.report.study_sections import each_mock
from grbmix.reproduction.published import MOCK_SIZE

if TYPE_CHECKING:
    from grbmix.reproduction.catalogue_run import CatalogueRun
    from grbmix.reproduction.whole_paper import Reproduction

_MISSIONS = {"batse": "BATSE", "swift": "Swift", "fermi": "Fermi"}
_PROTOCOL, _MAXIMUM = "By the paper's protocol. ", "At the maxima. "
_TABLES = {
    "selection": "Which model wins: as published, by the paper's protocol, and at the maxima.",
    "classes": "Members of each class.",
    "mocks": "The mock study. square_root draws with each scale matrix's root in its place.",
    "short_bursts": "Bursts under 2 s.",
    "bic": "Each model's BIC.",
}


def _mock_contours(name: str, run: "CatalogueRun", k: int) -> list[Picture]:
    """One mock from the k-component fit, refitted with each of the study's candidates."""
    study, real = run.mocks["paper_protocol", k], run.maximum.sample
    values = study.truth.rvs(MOCK_SIZE, seed=run.maximum.best.seed)
    source = Provenance("mock")
    mock = Sample(values, pd.RangeIndex(MOCK_SIZE), real.columns, real.logged, provenance=source)
    refits = compare(
        with_landmarks(mock), models=study.curve.columns, protocol="paper", progress=False
    )
    return [
        Picture(
            f"{name}-mock-{study.truth.name}-refit-{fit.name}",
            f"{_PROTOCOL}A mock of {MOCK_SIZE:,} bursts from {study.truth.name}, refitted with "
            f"{fit.name}: BIC {fit.bic:.1f}.",
            partial(plot_mixture, fit, margins=False),
        )
        for fit in refits.fits.values()
    ]


def _catalogue(name: str, run: "CatalogueRun", tables: dict[str, pd.DataFrame]) -> Section:
    shown = [
        pictures.bic(run.one_fit, run.repeated, f"{name}-paper-bic", _PROTOCOL),
        pictures.bic(run.maximum, run.bootstrap, f"{name}-maximum-bic", _MAXIMUM),
        pictures.mixture(run.one_fit.best, f"{name}-paper", _PROTOCOL),
        pictures.mixture(run.maximum.best, f"{name}-maximum", _MAXIMUM),
        *_mock_contours(name, run, 2),
        *_mock_contours(name, run, 3),
        *(
            pictures.mocks(run.mocks["paper_protocol", k], f"{name}-mocks", _PROTOCOL)
            for k in (2, 3)
        ),
    ]
    blocks: list[Block] = [
        f"{len(run.repeated.bic):,} repeated starts and mocks, "
        f"and {len(run.bootstrap.bic):,} resamples."
    ]
    for title, heading in _TABLES.items():
        blocks += [heading, tables[title].loc[name]]
    listings = {
        f"{name}-mocks-{variant}-{study.truth.name}": each_mock(study)
        for (variant, _), study in run.mocks.items()
    }
    listings |= {f"{name}-starts": run.repeated.bic, f"{name}-bootstrap": run.bootstrap.bic}
    return Section(
        run,
        _MISSIONS[name],
        blocks=blocks,
        pictures=shown,
        listings=listings,
        saved={f"{name}-maximum.json": run.maximum, f"{name}-paper.json": run.one_fit},
        sample=run.maximum.sample,
        catalogue=run.maximum.best.catalogue,
    )


def of_reproduction(result: "Reproduction") -> list[Section]:
    about = (
        "The paper is arXiv:2210.16864. Its protocol is one k-means start of plain EM, stopped "
        "early; the maxima come from many starts, each run to convergence."
    )
    overview = Section(result, "Zhang et al. (2022)", result.verdict, [about], tables=result.tables)
    return [overview, *(_catalogue(name, run, result.tables) for name, run in result.runs.items())]
