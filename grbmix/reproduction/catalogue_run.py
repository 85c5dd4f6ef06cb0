"""The paper's steps on one catalogue."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from grbmix.api.maximum_likelihood import COMPONENTS, compare
from grbmix.api.studies import bootstrap, mock_study, repeated_starts
from grbmix.inference.resampling.bootstrap import Bootstrap
from grbmix.inference.resampling.mocks import MockStudy
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.sample import Sample
from grbmix.models.mixture import Mixture
from grbmix.reproduction.published import MOCK_SIZE, PUBLISHED, Published

VARIANTS = ("paper_protocol", "maximum", "square_root")
"""How mocks are made. The last is the paper's protocol, drawing with Σ^(1/2) in place of Σ."""


@dataclass(frozen=True, eq=False)
class CatalogueRun:
    published: Published
    maximum: Comparison
    repeated: Bootstrap
    """Repeated starts by the paper's protocol. Its `observed` is the paper's single fit."""
    bootstrap: Bootstrap
    """Resamples, each fitted at the maximum."""
    mocks: dict[tuple[str, int], MockStudy]
    """By variant, and by the number of components drawn from."""

    @property
    def one_fit(self) -> Comparison:
        return self.repeated.observed


def with_root_scales(mixture: Mixture) -> Mixture:
    """What one draws from on taking `mixsmsn`'s `Sigma`, the scale's root, for the scale."""
    sizes, axes = np.linalg.eigh(mixture.scales)
    return replace(mixture, scales=axes * np.sqrt(sizes)[:, None] @ axes.mT)


def run_catalogue(
    name: str, sample: Sample, replicates: int, out: Path | None, client: Any, **options: Any
) -> CatalogueRun:
    def place(part: str) -> dict[str, Any]:
        return {"out": out and out / name / part, "client": client, **options}

    published, maximum = PUBLISHED[name], compare(sample, components=COMPONENTS, **options)
    repeated = repeated_starts(sample, replicates=replicates, **place("paper_protocol"))
    resampled = bootstrap(sample, replicates=max(1, replicates // 10), **place("maximum"))
    candidates, mocks = {k: f"{k}{published.family}" for k in (2, 3)}, {}
    for k, model in candidates.items():
        loose = repeated.observed[model].mixture
        for variant, truth in zip(
            VARIANTS, (loose, maximum[model].mixture, with_root_scales(loose)), strict=True
        ):
            protocol = "maximum" if variant == "maximum" else "paper"
            mocks[variant, k] = mock_study(
                truth,
                candidates.values(),
                MOCK_SIZE,
                replicates=replicates,
                protocol=protocol,
                **place(variant),
            )
    return CatalogueRun(published, maximum, repeated, resampled, mocks)
