"""Observations made ready to fit: checked, given units, and laid out for the kernel."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from grbmix.inference.design import Design
from grbmix.inference.maximum.census import Census, take_census
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError
from grbmix.models.coordinates import Space
from grbmix.models.expansion import Expansion, expand
from grbmix.models.kernel.likelihood import each_draw, points_of
from grbmix.models.kernel.points import Points, with_singles
from grbmix.models.nodes import Box, Nodes, nodes_of
from grbmix.models.observations import Observations
from grbmix.models.parameters import Units
from grbmix.models.spec import Model
from grbmix.models.unseen import strata, typical_noise, unseen_nodes


def _middle_and_spread(column: np.ndarray, weights: np.ndarray | None) -> tuple[float, ...]:
    """The median, the interquartile range over a normal's, and the standard deviation."""
    known = ~np.isnan(column)
    if weights is None:
        ordered = np.sort(column[known])
        last = len(ordered) - 1
        low, middle, high = ordered[[last // 4, last // 2, last - last // 4]]
    else:
        order = np.argsort(column)[: known.sum()]
        ordered, weights = column[order], weights[order]
        ends = np.cumsum(weights)
        last = max(round(ends[-1]) - 1, 0)
        ranks = np.array([last // 4, last // 2, last - last // 4]) + 0.5
        low, middle, high = ordered[np.searchsorted(ends, ranks * ends[-1] / (last + 1))]
    variance = np.average((ordered - np.average(ordered, weights=weights)) ** 2, weights=weights)
    return middle, (high - low) / 1.349, variance**0.5


def units_of(observed: Observations) -> Units:
    """Medians and quartiles set the units, so that outliers do not."""
    for rows in observed.some(), observed:  # All rows, if those few miss a column's spread.
        if not np.isnan(rows.values).all(axis=0).any():
            summaries = [_middle_and_spread(column, rows.weights) for column in rows.values.T]
            shift, spread, deviation = np.array(summaries).T
            if spread.all():
                break
    units = Units(shift, spread if spread.all() else deviation)
    if observed.covariates is None:
        return units
    squares = np.average(observed.covariates**2, axis=0, weights=observed.weights)
    return units._replace(covariate_unit=np.sqrt(np.where(squares > 0, squares, 1.0)))


@dataclass(frozen=True, eq=False)
class Problem:
    """What every fit of one sample shares. The kernel sees its rows standardised by `units`."""

    observed: Observations
    units: Units
    box: Box | None
    """Where a background would lie, if some model has one."""
    expansion: Expansion | None
    noise: np.ndarray
    """(d,) the typical error variance, which a subset keeps."""
    rough: bool = False
    """Whether a coarse likelihood will do, as it does to screen starts."""

    @classmethod
    def of(
        cls, observed: Observations, box: Box | None = None, units: Units | None = None
    ) -> "Problem":
        units = units or units_of(observed)
        expansion = expand(observed, units)
        return cls(observed, units, box, expansion, typical_noise(expansion, len(units.unit)))

    def __reduce__(self) -> tuple:
        """Without the layout, which is made again where it is used: see `kernel.points`."""
        return Problem, tuple(getattr(self, field.name) for field in fields(self))

    def __len__(self) -> int:
        return len(self.observed)

    @property
    def columns(self) -> int:
        return len(self.units.unit)

    @cached_property
    def groups(self) -> list[Nodes]:
        """The rows' nodes, and then those of the share detected if there is a selection."""
        groups = nodes_of(self.observed, self.expansion, self.box, self.rough)
        if self.observed.selection:
            groups.append(unseen_nodes(self.observed, self.noise, self.units, self.box, self.rough))
        return groups

    @property
    def is_exact(self) -> bool:
        """Whether every row is one exact point, and all would have been detected."""
        return self.expansion is None and self.observed.selection is None

    def has_rough_form(self, heavy: bool) -> bool:
        """Whether there are nodes, or for heavy tails a quadrature, to do without."""
        several = self.expansion is not None and (heavy or self.expansion.counts.max() > 1)
        return bool(several or self.observed.selection)

    @cached_property
    def points(self) -> Points:
        points = points_of(self.groups, len(self), self.units, self.rough)
        return with_singles(points) if self.is_exact else points

    @cached_property
    def census(self) -> Census:
        return take_census(self.observed, self.expansion, self.units)

    @property
    def jacobian(self) -> float:
        """What to add to the kernel's log-likelihood. Under a selection the units cancel."""
        weight = 0.0 if self.observed.selection else self.observed.total
        return -weight * float(np.log(self.units.unit).sum())

    def cost(self, model: Model) -> float:
        """Of one pass, in units of about two nanoseconds."""
        d, family = self.columns, model.family
        noisy = 8 if family.heavy else 3
        nodes = sum(len(each.means) * (noisy if each.noisy else 1) for each in self.groups)
        return nodes * model.components * (1 + d * d / 8) * (1 + family.skewed) * (1 + family.heavy)

    def space(self, model: Model, settings: Settings, reference: int | None = None) -> Space:
        return Space.of(model, settings.max_shape, self.census.blur, self.units.aspect, reference)

    def subset(self, rows: Any, weights: np.ndarray | None = None) -> "Problem":
        """These rows, with these `weights` in place of their own if any are given."""
        observed = self.observed.subset(rows)
        return replace(
            self,
            observed=observed if weights is None else replace(observed, weights=weights),
            expansion=self.expansion and self.expansion.subset(rows),
        )

    def each_draw(self, thetas: np.ndarray, background: bool) -> tuple[np.ndarray, np.ndarray]:
        """For S draws in the data's units: each row's log density (S, n), and its memberships
        (S, K, n) followed by that of the `background` if there is one."""
        log_densities, shares = each_draw(self.points, self.units.standardise(thetas))
        log_densities = log_densities - np.log(self.units.unit).sum()
        if self.observed.selection:
            log_densities -= self.detected(thetas)[0][:, strata(self.observed)]
        if background:
            rest = (1 - shares.sum(axis=1, keepdims=True)).clip(0)
            shares = np.concatenate([shares, rest], axis=1)
        return log_densities, shares

    def detected(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under a selection, for S draws and in each stratum: ln of the share of the population
        that is detected (S, strata), and each component's share of that (S, K, strata)."""
        nodes = self.groups[-1]
        count = len(nodes.firsts)
        as_rows = nodes._replace(rows=np.asarray(nodes.rows) + count, weights=None)
        logs, shares = each_draw(
            points_of([as_rows], count, self.units), self.units.standardise(thetas)
        )
        return logs - np.log(self.units.unit).sum(), shares


def prepare(sample: Sample, settings: Settings | None = None, background: bool = False) -> Problem:
    """The sample's `Problem`, or an error if no mixture can describe it. It is made only once."""
    settings = settings or Settings()
    background |= settings.background
    key = settings.errors, background, settings.weights_on, settings.locations_on
    if key not in sample.problems:
        covariates = Design.of(sample, settings).matrix(sample.covariates)
        observed = replace(sample.observations(settings.errors), covariates=covariates)
        _check_columns(sample)
        problem = Problem.of(observed, Box(observed.box) if background else None)
        _check_independent(sample, problem)
        sample.problems[key] = problem
    return sample.problems[key]


def _check_columns(sample: Sample) -> None:
    n, d = sample.values.shape
    if n <= d:
        raise GrbmixError(f"too few rows: {n}, for {d} columns")
    observed = sample.observations()
    ends, largest = observed.some().box, np.fmax.reduce(np.abs(sample.values), axis=None)
    if not ((ends[0] < ends[1]).all() and np.abs(ends).max(0).min() > 1e-100 and largest < 1e100):
        ends = observed.box
    for name, (low, high) in zip(sample.columns, ends.T, strict=True):
        if not low < high:
            raise GrbmixError(
                f"column {name} is {'constant' if low == high else 'empty'}: leave it out"
            )
        if not 1e-100 < max(-low, high) < 1e100:
            raise GrbmixError(f"column {name} is beyond 1e±100 in size: rescale it, or take logs")


def _check_independent(sample: Sample, problem: Problem) -> None:
    for rows in problem.observed.some(), problem.observed:
        if not (tied := _dependent(problem.units.scaled(rows.values))).any():
            return
    names = " and ".join(np.array(sample.columns)[tied])
    raise GrbmixError(f"columns {names} are proportional or linearly dependent: leave one out")


def _dependent(values: np.ndarray) -> np.ndarray:
    """Which columns take part in an exact linear relation. Rows count equally, however far out."""
    rows = np.column_stack([values, np.ones(len(values))])
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    if np.isnan(lengths).any():
        rows, lengths = rows[~np.isnan(lengths)], lengths[~np.isnan(lengths)]
    if len(rows) < rows.shape[1]:
        return np.zeros(values.shape[1], dtype=bool)
    rows /= lengths[:, None]
    sizes, directions = np.linalg.eigh(rows.T @ rows)
    return (sizes[0] < 1e-13 * sizes[-1]) & (np.abs(directions[:-1, 0]) > 1e-3)
