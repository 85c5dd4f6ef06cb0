"""Covariates as the numbers that a model's slopes multiply."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError
from grbmix.models.spec import Model

MAX_TERMS = 30


@dataclass(frozen=True)
class Term:
    """A numeric covariate, or one level of a categorical one, less its mean over the sample."""

    column: str
    level: str | None
    mean: float
    on_weights: bool
    on_locations: bool

    def __str__(self) -> str:
        return self.column if self.level is None else f"{self.column} = {self.level}"

    def of(self, covariates: pd.DataFrame) -> np.ndarray:
        column = covariates[self.column]
        numbers = column if self.level is None else column.astype(str) == self.level
        return numbers.to_numpy(dtype=float) - self.mean


def _column(sample: Sample, name: str) -> Any:
    if sample.covariates is None or name not in sample.covariates:
        raise GrbmixError(f"the sample has no covariate {name}: load it with covariates=[{name!r}]")
    column = sample.covariates[name]
    if (missing := column.isna() | column.isin([np.inf, -np.inf])).any():
        raise GrbmixError(
            f"covariate {name} is missing for {missing.sum():,} rows, such as "
            f"{sample.names[missing.to_numpy().argmax()]}: leave those rows out"
        )
    if column.nunique() < 2:
        raise GrbmixError(f"covariate {name} is constant: leave it out")
    return column


@dataclass(frozen=True)
class Design:
    """The terms of `weights_on` and `locations_on`. A category's first level has none."""

    terms: tuple[Term, ...] = ()

    @classmethod
    def of(cls, sample: Sample, settings: Settings) -> Self:
        terms: list[Term] = []
        for name in dict.fromkeys(settings.weights_on + settings.locations_on):
            column = _column(sample, name)
            is_numeric = pd.api.types.is_any_real_numeric_dtype(column)
            levels: list = [None] if is_numeric else sorted(column.astype(str).unique())[1:]
            if len(terms) + len(levels) > MAX_TERMS:
                raise GrbmixError(f"covariate {name} brings the terms to over {MAX_TERMS}")
            for level in levels:
                term = Term(
                    name, level, 0.0, name in settings.weights_on, name in settings.locations_on
                )
                mean = np.average(term.of(sample.covariates), weights=sample.weights)
                terms.append(replace(term, mean=float(mean)))
        return cls(tuple(terms))

    @property
    def labels(self) -> list[str]:
        return [str(term) for term in self.terms]

    def matrix(self, covariates: pd.DataFrame | None) -> np.ndarray | None:
        """(n, p); None without terms."""
        return np.column_stack([term.of(covariates) for term in self.terms]) if self.terms else None


def specified(model: Model, settings: Settings, design: Design) -> Model:
    """A named model, with the blocks that the settings add."""
    return replace(
        model,
        background=model.background or settings.background,
        on_weights=tuple(term.on_weights for term in design.terms),
        on_locations=tuple(term.on_locations for term in design.terms),
    )
