"""When a maximum is plainly the best, the smaller models need not be searched.

A higher maximum with as many components must explain something that this one does not. So there is
none if every component has its family's shape, no rows crowd together beyond what it expects, and
outlying rows could not repay the merger that would free a component for them. If a component is
misshapen, splitting it and making that merger gives a better start.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grbmix.inference.maximum.crowds import on_densest_patch
from grbmix.inference.problem import Problem
from grbmix.models.kernel.likelihood import each_row
from grbmix.models.parameters import CENTRE, FACTOR, WEIGHT, unpack
from grbmix.models.spec import Family, Model

_OUTLYING = 10.0
"""Rows this far below the median log density could gain the excess in a component."""


def may_apply(problem: Problem, model: Model) -> bool:
    """The estimates here are for plain symmetric components and exact rows."""
    is_plain = replace(model, own_nu=False) == Model(
        model.components, Family.of(False, model.family.heavy)
    )
    blind = model.family.heavy and problem.columns == 1  # Tails would hide a merged pair.
    return model.components > 1 and is_plain and problem.is_exact and not blind


def cheapest_merger(theta: np.ndarray) -> tuple[float, tuple[int, int], np.ndarray]:
    """What each row loses if two components become one, which two, and the `theta` left."""
    parts, (i, j) = unpack(theta), np.triu_indices(len(theta), 1)
    weights, scales = np.exp(parts.log_weights), parts.factors @ parts.factors.mT
    both, gaps = weights[i] + weights[j], parts.centres[i] - parts.centres[j]
    share = (weights[i] / both)[:, None, None]
    merged = share * scales[i] + (1 - share) * (
        scales[j] + share * gaps[:, :, None] * gaps[:, None]
    )
    own = weights * (np.log(np.einsum("kii->ki", parts.factors)).sum(1) - parts.log_weights)
    losses = both * (np.linalg.slogdet(merged)[1] / 2 - np.log(both)) - own[i] - own[j]
    pair = losses.argmin()
    fewer, d = np.delete(theta, j[pair], axis=0), theta.shape[-1]
    kept = fewer[i[pair]]
    kept[WEIGHT, 0], kept[CENTRE] = (
        np.log(both[pair]),
        parts.centres[j[pair]] + share[pair, 0] * gaps[pair],
    )
    kept[FACTOR : FACTOR + d] = np.linalg.cholesky(
        merged[pair] + 1e-12 * np.diag(np.diag(merged[pair]))
    )
    return float(losses[pair]), (i[pair], j[pair]), fewer


def _split_gains(along: np.ndarray) -> np.ndarray:
    """For each line of values, what one of them gains if they are cut into two normal groups at
    the best place. It is negative for one normal group."""
    ordered, count = np.sort(along - along.mean(axis=1, keepdims=True)), along.shape[1]
    share = np.arange(1, count) / count
    between = (ordered.cumsum(axis=1)[:, :-1] / count) ** 2 / (share * (1 - share))
    within = 1 - between / (ordered**2).mean(axis=1, keepdims=True)
    mixing = share * np.log(share) + (1 - share) * np.log(1 - share)
    ends = 1 + count // 50  # A few rows at one end are outliers, which are judged apart.
    return (mixing - np.log(within.clip(1e-12)) / 2)[:, ends:-ends].max(axis=1, initial=-1)


def _most_misshapen(
    problem: Problem, theta: np.ndarray, shares: np.ndarray
) -> tuple[float, int, np.ndarray]:
    """What a split could gain, of which component, and along which whitened direction.

    Third and fourth moments give the gain of a mild misfit. It is infinite if the members fall
    into two groups, along those moments or where the component is longest beside the others.
    """
    parts, d, weights, found = unpack(theta), problem.columns, problem.observed.weights, []
    scales = parts.factors @ parts.factors.mT
    precision = np.linalg.inv(scales.mean(axis=0))
    for k, inverse in enumerate(np.linalg.inv(parts.factors)):
        own, eta = np.flatnonzero(shares[:, k] > 1e-4), parts.etas[k]
        y = raw = inverse @ (problem.census.values.take(own, axis=0) - parts.centres[k]).T
        squares = np.einsum("in,in->n", y, y)
        if eta:  # Tails are no misfit of T, so they are drawn in.
            damping = (1 + d * eta) / (1 + eta * squares)
            y, squares = y * np.sqrt(damping), squares * damping
        copies = shares[own, k] * (1.0 if weights is None else weights[own])
        members = copies.sum() + 1e-300
        pulled = y * (copies * squares / members)
        (fourth, axes), skew = np.linalg.eigh(pulled @ y.T), pulled.sum(axis=1)
        excess = (fourth - (fourth.mean() if eta else d + 2)) ** 2 / 48
        lean = skew @ skew / 12
        longest = np.linalg.eigh(parts.factors[k].T @ precision @ parts.factors[k])[1][:, -1]
        directions = np.array(
            [axes[:, excess.argmax()], skew / (np.sqrt(12 * lean) + 1e-300), longest]
        )
        core = raw[:, shares[own, k] > 0.5]
        splits = _split_gains(directions @ core) if core.shape[1] > 2 * d + 2 else np.ones(3)
        if splits.max() > 0:
            found.append((np.inf, splits.max() * members, k, directions[splits.argmax()]))
        else:
            gain = members * (lean + excess.max())
            found.append((gain, gain, k, directions[int(lean > excess.max())]))
    gain, _, k, direction = max(found, key=lambda each: each[:2])
    return gain, k, direction


def judge(
    problem: Problem, theta: np.ndarray, loss_on_climbing: Callable[[np.ndarray], float]
) -> tuple[bool, np.ndarray | None]:
    """Whether this maximum is plainly the best; if not, perhaps a start that should beat it.

    BIC's charge for a component sets the scale: a misfit must be worth less, and a merger must
    lose twice as much. That loss is worked out from the moments, which understate it where
    components overlap, and then by climbing from the merger.
    """
    n, d, weights = problem.observed.total, problem.columns, problem.observed.weights
    loss, pair, fewer = cheapest_merger(theta)
    densities, shares = each_row(problem.points, theta)
    gain, k, direction = _most_misshapen(problem, theta, shares)
    charge = (d + 1) * (d + 2) / 4 * np.log(n)
    if gain < charge:
        deficits = np.maximum(np.median(densities) - _OUTLYING - d / 2 - densities, 0)
        needed = 2 * charge + n * np.average(deficits, weights=weights)
        is_needed = n * loss > needed or loss_on_climbing(fewer) > needed
        return is_needed and not on_densest_patch(problem, theta, densities), None
    if k in pair:
        return False, None
    halves, gap = theta[[k, k]], unpack(theta).factors[k] @ direction
    halves[:, WEIGHT, 0] -= np.log(2)
    halves[:, CENTRE] += 0.8 * np.array([gap, -gap])
    halves[:, FACTOR : FACTOR + d] *= 0.8
    return False, np.concatenate([np.delete(fewer, k - (k > pair[1]), axis=0), halves])
