"""`Scene`: what a figure of a mixture shows, whether it came from a fit, a posterior or neither."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grbmix.catalogs.loading import load
from grbmix.figures.column import Column
from grbmix.figures.style import CHART, PLANE, Look, class_looks
from grbmix.inference.results.naming import class_names
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.parameters import CENTRE

type Columns = Sequence[str | int] | str | int | None

MOST_POINTS = 8000
MOST_COLUMNS = 5
_DRAWS = 100


def size_for(columns: int) -> tuple[float, float]:
    """The size of a figure of this many columns."""
    side = max(7, 1.3 * columns)
    return CHART if columns == 1 else PLANE if columns == 2 else (side, 0.95 * side)


def some_rows(n: int, most: int) -> np.ndarray:
    """All n row numbers, or a random `most` of them that is the same every time."""
    return np.arange(n) if n <= most else np.random.default_rng(0).choice(n, most, replace=False)


@dataclass(frozen=True, eq=False)
class Scene:
    mixtures: list[Mixture]
    """One, or a posterior's draws."""
    sample: Sample
    observed: bool
    """False if the sample was only drawn to find the ends of the axes."""
    classes: list[str]
    title: str
    deconvolved: bool = False
    probability: float = 0.9

    @classmethod
    def of(cls, result: Any, data: Any = None) -> "Scene":
        if isinstance(result, Mixture):
            return cls._of_mixture(result, data)
        if not hasattr(result, "memberships"):
            raise GrbmixError(
                f"cannot draw a {type(result).__name__}: give a fit, such as grid.best, a "
                "posterior or a Mixture"
            )
        if data is not None:
            raise GrbmixError("a fit is drawn with its own rows: for others, give fit.mixture")
        fit = getattr(result, "fit", result)
        title = fit.name if fit is result else f"{fit.name} posterior"
        title = ", ".join(filter(None, [fit.sample.provenance.instrument, title]))
        return cls(
            [fit.mixture] if fit is result else result.mixtures(_DRAWS),
            result.sample,
            True,
            result.classes,
            title
            + ", paper's protocol" * (fit.settings.protocol == "paper")
            + ", not converged" * (not fit.converged),
            fit.errors is not None,
            getattr(result, "probability", cls.probability),
        )

    @classmethod
    def _of_mixture(cls, mixture: Mixture, data: Any) -> "Scene":
        d = mixture.dimensions
        classes = [f"class {k + 1}" for k in range(len(mixture.weights))]
        if data is None:
            names = tuple(f"x{i + 1}" for i in range(d))
            drawn = Sample(mixture.rvs(2000, seed=0), pd.RangeIndex(2000), names, (False,) * d)
            return cls([mixture], drawn, False, classes, mixture.name)
        sample = load(data)
        if len(sample.columns) != d:
            raise GrbmixError(
                f"the mixture has {d} dimensions, but the data {len(sample.columns)} columns"
            )
        if sample.landmarks:
            classes = class_names(mixture.weights, mixture.theta[:, CENTRE], sample)
        return cls([mixture], sample, True, classes, mixture.name)

    @cached_property
    def looks(self) -> list[Look]:
        return class_looks(self.classes)

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows that are drawn as points."""
        return some_rows(len(self.sample) * self.observed, MOST_POINTS)

    def columns(self, wanted: Columns, most: int = MOST_COLUMNS) -> list[Column]:
        """Those `wanted`, by name or number; by default, the `most` that best part the classes."""
        names = self.sample.columns
        if wanted is None:
            mixture = self.mixtures[0]
            weights, centres = mixture.weights, mixture.locations
            between = weights @ (centres - weights @ centres) ** 2
            within = weights @ np.einsum("kii->ki", mixture.scales)
            wanted = sorted(np.argsort(-between / within, kind="stable")[:most].tolist())
        wanted = [wanted] if isinstance(wanted, str | int) else wanted
        chosen: list[Any] = [names.index(each) if each in names else each for each in wanted]
        if not chosen or len(set(chosen) & set(range(len(names)))) < len(chosen):
            raise GrbmixError(f"columns must be different ones of {', '.join(names)}, not {wanted}")
        trim = 0.5 / MOST_POINTS * (len(self.sample) > MOST_POINTS) if self.observed else 0.005
        return [Column.of(self.sample, index, trim) for index in chosen]

    def heading(self, columns: list[Column]) -> str:
        """The model, and whatever the figure leaves out."""
        n, d = self.sample.values.shape
        outside = np.zeros(n, bool)
        for column in columns:
            values = self.sample.values[:, column.index]
            outside |= (values < column.low) | (values > column.high)
        lines = {
            self.title: True,
            f"{len(columns)} of {d} columns": 2 < len(columns) < d,
            f"{len(self.rows):,} of {n:,} points": 0 < len(self.rows) < n and len(columns) > 1,
            f"{outside.sum():,} beyond the axes": self.observed and outside.any(),
        }
        return "\n".join(line for line, applies in lines.items() if applies)
