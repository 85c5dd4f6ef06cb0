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
from grbmix.inference.problem import Problem
from grbmix.inference.results.naming import BACKGROUND, class_names
from grbmix.inference.results.resemblance import of_column
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.nodes import Box
from grbmix.models.observations import Observations
from grbmix.models.parameters import CENTRE, Units, unpack
from grbmix.models.unseen import strata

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
    problem: Problem | None = None
    """The rows as a fit saw them."""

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
            fit.problem,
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

    @property
    def parts(self) -> list[str]:
        """The classes, and then the background if there is one."""
        return self.classes if self.mixtures[0].box is None else [*self.classes, BACKGROUND]

    @cached_property
    def looks(self) -> list[Look]:
        """Of the `parts`."""
        return class_looks(self.parts)

    @cached_property
    def thetas(self) -> np.ndarray:
        return np.array([mixture.theta for mixture in self.mixtures])

    @cached_property
    def covariates(self) -> np.ndarray | None:
        """Enough of the rows' covariates to average over, each row as often as its weight says."""
        if not (p := self.mixtures[0].model.covariates):
            return None
        terms = None if self.problem is None else self.problem.observed.covariates
        if terms is None:
            return np.zeros((1, p))
        order, count = np.lexsort(terms.T), max(40, 400 // len(self.mixtures))
        ends = np.cumsum(self.weights[order])
        return terms[order[np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])]]

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of the population in each of the `parts`, over draws and covariates."""
        parts = unpack(self.thetas)
        logits = parts.log_weights[..., None]
        if self.covariates is not None:
            logits = logits + parts.weight_slopes @ self.covariates.T
        weights = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).mean(axis=2)
        rest = parts.background[:, :1]
        return np.hstack([weights * (1 - rest), rest]).mean(axis=0)[: len(self.parts)]

    @cached_property
    def detected(self) -> np.ndarray:
        """(draws,) the share of the population that a selection lets through."""
        if self.problem is None or self.problem.observed.selection is None:
            return np.ones(len(self.thetas))
        logs = self.problem.detected(self.thetas)[0][:, strata(self.problem.observed)]
        return 1 / np.exp(-logs).mean(axis=1)

    def densities(self, column: Column, grid: np.ndarray) -> np.ndarray:
        """(draws, parts, grid): what each adds to a column's density, averaged over covariates."""
        thetas, terms = of_column(self.thetas, column.index), self.covariates
        rows = Observations(grid[:, None])
        if terms is not None:
            values = np.tile(grid, len(terms))[:, None]
            rows = Observations(values, covariates=np.repeat(terms, len(grid), axis=0))
        ends = self.mixtures[0].box
        box = None if ends is None else Box(ends[:, [column.index]])
        problem = Problem.of(rows, box, Units.around(thetas[0]))
        logs, shares = problem.each_draw(thetas, box is not None)
        return (np.exp(logs)[:, None] * shares).reshape(*shares.shape[:2], -1, len(grid)).mean(2)

    @cached_property
    def weights(self) -> np.ndarray:
        weights = self.sample.weights
        return np.broadcast_to(1, len(self.sample)) if weights is None else weights

    def sides(self, column: Column) -> np.ndarray:
        """(n,) 1 for a lower limit, −1 for an upper one, and otherwise 0."""
        limits = self.sample.limits
        return np.broadcast_to(0, len(self.sample)) if limits is None else limits[:, column.index]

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
            "weighted rows": self.sample.weights is not None,
        }
        return "\n".join(line for line, applies in lines.items() if applies)
