"""Which rows resemble none of a model's classes.

Class probabilities only say which class is least unlike a row, and far from all of them the one
with the longer tail wins. So the likeliest class has to stand up to two kinds of rival:

- a flat density over the range of the fitted rows, for the row as a whole;
- the whole population, for each of the row's values on its own.

It falls if a rival makes what was measured `DECISIVE` times likelier than it does. By Markov's
inequality a rival does that to at most 1 in `DECISIVE` of a class's true members, however small the
class is. For normal classes it is about 1 in 1000.

A name is also a claim. No row is called short or long if its stated duration, alone and without
its error, gives that name odds of `DECISIVE` to 1 against, or lies too far out for that class.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from grbmix.inference.problem import Problem
from grbmix.inference.results.memberships import over_blocks
from grbmix.inference.results.naming import ENDS, NO_CLASS
from grbmix.inference.sample import Sample
from grbmix.models.expansion import Expansion
from grbmix.models.nodes import Box, nodes_of
from grbmix.models.observations import Observations
from grbmix.models.parameters import SPREAD, Parts, Units, offsets, pack, unpack

DECISIVE = 100
"""The likelihood ratio that Jeffreys called so."""
KEPT_DRAWS = 400
"""Of a posterior, by a classifier. Every tenth of those is enough to judge resemblance."""
_DRAWS = 40
_PAST_A_LIMIT = 0.1
"""The flat density reaches at least this share of the range beyond a limit."""


def of_column(thetas: np.ndarray, j: int) -> np.ndarray:
    """The classes' distributions of one column, which are of the same family."""
    parts = unpack(thetas)
    widths = np.linalg.norm(parts.factors[..., [j], :], axis=-1)
    leans = offsets(thetas)[..., [j]] / widths
    marginal = parts._replace(
        centres=parts.centres[..., [j]],
        factors=widths[..., None],
        skews=leans / np.sqrt(1 - SPREAD * leans**2),
        centre_slopes=parts.centre_slopes[..., [j]],
    )
    return pack(marginal)


def _of_class(thetas: np.ndarray, k: int) -> np.ndarray:
    return pack(Parts(None, *unpack(thetas[:, [k]])[1:]))


def _column(problem: Problem, j: int) -> Problem:
    observed, units, cells = problem.observed, problem.units, problem.expansion
    limits = None if observed.limits is None else observed.limits[:, [j]]
    return replace(
        problem,
        observed=Observations(observed.values[:, [j]], None, limits, None, observed.covariates),
        units=Units(units.shift[[j]], units.unit[[j]], units.covariate_unit),
        expansion=cells
        and Expansion(cells.single[:, [j]], cells.counts[:, [j]], cells.first[:, [j]], cells.pool),
    )


def _log_density(problem: Problem, thetas: np.ndarray) -> np.ndarray:
    """(n,) of the mean over draws."""
    blocks = over_blocks(lambda _, logs, __: np.logaddexp.reduce(logs), problem, thetas)
    return np.concatenate(list(blocks)) - np.log(len(thetas))


def _own_log_density(problem: Problem, thetas: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
    """(n,) under each row's likeliest class alone; infinite where that is the background."""
    logs = np.full(len(problem), np.inf)
    for k in range(thetas.shape[1]):
        if len(rows := np.flatnonzero(likeliest == k)):
            logs[rows] = _log_density(problem.subset(rows), _of_class(thetas, k))
    return logs


def _flat_log_density(problem: Problem, ranges: np.ndarray) -> np.ndarray:
    observed, logs = problem.observed, np.empty(len(problem))
    if observed.limits is not None:
        reach = _PAST_A_LIMIT * np.ptp(ranges, axis=0) * observed.limits
        observed = replace(observed, values=observed.values + reach)
    for nodes in nodes_of(observed, problem.expansion, Box(ranges, reaches_out=True)):
        terms = np.sum([x for x in (nodes.background, nodes.log_weights) if x is not None], axis=0)
        rows = slice(None) if nodes.rows is None else nodes.rows[nodes.firsts]
        logs[rows] = np.logaddexp.reduceat(terms, nodes.firsts)
    return logs


@dataclass(frozen=True, eq=False)
class Rivals:
    """What a row's likeliest class is held against."""

    ranges: np.ndarray
    """(2, d): the least and greatest values that were fitted."""
    naming: int | None = None
    """The column by which the classes are named."""

    @classmethod
    def of(cls, sample: Sample) -> "Rivals":
        marks = sample.landmarks
        is_named = marks is not None and marks.column in sample.columns
        naming = sample.columns.index(marks.column) if marks and is_named else None
        return cls(sample.observations().box, naming)

    def log_ratios(self, problem: Problem, thetas: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
        """(n,) ln of how much likelier the best rival makes each row than its class does."""
        own = _own_log_density(problem, thetas, likeliest)
        ratios = _flat_log_density(problem, self.ranges) - own
        for j in range(problem.columns):
            column, marginals = _column(problem, j), of_column(thetas, j)
            own = _own_log_density(column, marginals, likeliest)
            ratios = np.maximum(ratios, _log_density(column, marginals) - own)
        return ratios

    def _misnamed(
        self, problem: Problem, thetas: np.ndarray, likeliest: np.ndarray, classes: pd.Index
    ) -> np.ndarray:
        if (j := self.naming) is None:
            return np.zeros(len(problem), dtype=bool)
        column, thetas = _column(problem, j), of_column(thetas, j)
        stated = Problem.of(column.observed, None, column.units)
        stems = np.array([name.split()[0] for name in classes])
        blocks = over_blocks(lambda _, __, shares: shares.mean(axis=0), stated, thetas)
        chances = (stems[:, None] == stems[: thetas.shape[1]]) @ np.hstack(list(blocks))
        is_unlikely = chances[likeliest, np.arange(len(problem))] < 1 / (1 + DECISIVE)
        flat = _flat_log_density(stated, self.ranges[:, [j]])
        is_far = flat - _own_log_density(stated, thetas, likeliest) > np.log(DECISIVE)
        is_stated = ~np.isnan(column.observed.values[:, 0])
        return np.isin(stems, ENDS)[likeliest] & is_stated & (is_unlikely | is_far)

    def classes(self, problem: Problem, thetas: np.ndarray, chances: pd.DataFrame) -> pd.Series:
        """Each row's likeliest class by its (n, K) `chances`, or else `NO_CLASS`."""
        thetas = pack(unpack(thetas[:: -(-len(thetas) // _DRAWS)])._replace(background=None))
        rows, likeliest = problem.observed, chances.to_numpy().argmax(axis=1)
        rows = Observations(rows.values, None, rows.limits, rows.errors, rows.covariates)
        problem = replace(problem, observed=rows, box=None)
        falls = self.log_ratios(problem, thetas, likeliest) > np.log(DECISIVE)
        falls |= self._misnamed(problem, thetas, likeliest, chances.columns)
        names = pd.Index([*chances.columns, NO_CLASS])
        return pd.Series(names[np.where(falls, -1, likeliest)], chances.index, name="class")
