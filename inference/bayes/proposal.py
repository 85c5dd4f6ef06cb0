"""`Proposal`: a mixture of Student-t patches fitted to posterior draws, in every labelling.

Summing a patch over all K! labellings is too slow beyond a few components, so the sum is pruned to
one term: a patch sees a vector only in the labelling that suits the patch best. A draw from a patch
that would suit another labelling better is counted, but has no weight. That loses a little
efficiency and no accuracy, since the density below is exactly that of the draws which remain.
"""

from dataclasses import dataclass
from math import lgamma
from typing import NamedTuple

import numpy as np

from grbmix.inference.bayes.labels import Labels

DEGREES = 16
"""Of each patch's Student-t."""
_MOST_PATCHES = 16
_MOST_DRAWS = 4096
_STRAY = 0.1
"""Where labellings differ in density, this share of draws takes any of them at random."""


def log_sum(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """ln Σ exp."""
    top = np.nan_to_num(values.max(axis=axis, keepdims=True), neginf=0.0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


def choose(log_chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column for each row."""
    return (log_chances + rng.gumbel(size=log_chances.shape)).argmax(axis=1)


def _scatter(rows: np.ndarray) -> np.ndarray:
    """Their mean square. Few rows make some directions look far too thin, so it leans towards its
    diagonal."""
    (count, size), eye = rows.shape, np.eye(rows.shape[1])
    lean = min(1.0, 1e-8 + (size / count) ** 2)
    return rows.T @ rows / count * (1 - lean * (1 - eye)) + 1e-18 * eye


class Patch:
    """A Student-t with the mean and covariance of (S, p) draws that are labelled alike."""

    def __init__(self, labels: Labels, draws: np.ndarray) -> None:
        size, self.labels, self.mean = labels.size, labels, draws.mean(axis=0)
        self.covariance = _scatter(draws - self.mean)
        self.factor = np.linalg.cholesky(self.covariance * (1 - 2 / DEGREES))
        self._whitener = np.linalg.inv(self.factor).T
        self._constant = lgamma((DEGREES + size) / 2) - lgamma(DEGREES / 2)
        self._constant -= size / 2 * np.log(DEGREES * np.pi) + np.log(np.diag(self.factor)).sum()
        whole = labels.completed(labels.completed(self.covariance).T)
        blocks = whole[labels.places[:, :, None], labels.places[:, None]]
        self._own = np.linalg.inv(np.linalg.cholesky(blocks)).mT
        self._own_means = labels.completed(self.mean)[labels.places][:, None] @ self._own

    def orders(self, vectors: np.ndarray) -> np.ndarray:
        """The labelling in which each vector's components are nearest to the patch's own."""
        labels, k = self.labels, self.labels.count
        if k == 1:
            return np.zeros((len(vectors), 1), int)
        own = labels.completed(vectors)[:, labels.places].reshape(len(vectors) * k, -1)
        gaps = own @ self._own - self._own_means
        costs = np.einsum("ksb,ksb->sk", gaps, gaps).reshape(-1, k, k).mT
        return labels.cheapest(np.log1p(costs / DEGREES))

    def log_density(self, aligned: np.ndarray) -> np.ndarray:
        z = (aligned - self.mean) @ self._whitener
        fall = np.log1p(np.einsum("sp,sp->s", z, z) / DEGREES)
        return self._constant - (DEGREES + len(self.mean)) / 2 * fall

    def axes(self, slopes: np.ndarray) -> np.ndarray:
        """(p, p) rows to step along. They are the geometric mean of how far the draws spread and
        of how far their gradients, `slopes`, allow a step to go."""
        z = slopes @ self.factor
        lengths = np.sqrt(np.einsum("sp,sp->s", z, z)) + 1e-100
        z *= np.minimum(1, 3 * np.median(lengths) / lengths)[:, None]
        stiffness, directions = np.linalg.eigh(_scatter(z))
        return (self.factor @ directions * stiffness.clip(0.1) ** -0.25).T


class View(NamedTuple):
    """How each of J patches sees S vectors."""

    terms: np.ndarray
    """(S, J): the proposal's density is the sum of their exponentials."""
    orders: np.ndarray
    """(S, J, K)."""


@dataclass(frozen=True, eq=False)
class Proposal:
    patches: list[Patch]
    log_shares: np.ndarray
    """(J,)."""
    log_labellings: np.ndarray | None = None
    """(J, K!) each patch's chance of each labelling, unless they are all alike."""

    @property
    def labels(self) -> Labels:
        return self.patches[0].labels

    def view(self, vectors: np.ndarray) -> View:
        labels = self.labels
        orders = np.stack([patch.orders(vectors) for patch in self.patches], axis=1)
        each = [
            patch.log_density(labels.permuted(vectors, orders[:, j]))
            for j, patch in enumerate(self.patches)
        ]
        terms = np.stack(each, axis=1) + self.log_shares
        if self.log_labellings is None:
            return View(terms - lgamma(labels.count + 1), orders)
        return View(terms + self.log_labellings[range(len(each)), labels.number(orders)], orders)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, View, np.ndarray]:
        """Vectors, their view, and which of them count."""
        labels, vectors = self.labels, rng.standard_normal((count, self.labels.size))
        which = rng.choice(len(self.patches), count, p=np.exp(self.log_shares))
        vectors *= np.sqrt(DEGREES / rng.chisquare(DEGREES, (count, 1)))
        for j, patch in enumerate(self.patches):
            vectors[which == j] = patch.mean + vectors[which == j] @ patch.factor.T
        if self.log_labellings is None:
            orders = labels.shuffles(count, rng)
        else:
            orders = labels.orders[choose(self.log_labellings[which], rng)]
        vectors = labels.permuted(vectors, orders.argsort(axis=1))
        view = self.view(vectors)
        return vectors, view, (view.orders[range(count), which] == orders).all(axis=1)

    def metric(self, draws: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """(J, p, p): each patch's `axes`, from the draws that are nearest to it."""
        view = self.view(draws)
        nearest = view.terms.argmax(axis=1)
        slopes = self.labels.permuted_slopes(slopes, view.orders[range(len(draws)), nearest])
        return np.array(
            [
                patch.axes(slopes[nearest == j]) if j in nearest else patch.factor.T
                for j, patch in enumerate(self.patches)
            ]
        )

    def refitted(self, draws: np.ndarray, steps: int = 1) -> "Proposal":
        """Each draw goes to its likeliest patch, and each patch is fitted to its draws."""
        found, labels = self, self.labels
        for _ in range(steps):
            view = found.view(draws)
            counts = np.bincount(view.terms.argmax(axis=1), minlength=len(found.patches))
            view.terms[:, counts < min(8, int(counts.max()))] = -np.inf
            nearest = view.terms.argmax(axis=1)
            orders = view.orders[range(len(draws)), nearest]
            found = _of_groups(labels, labels.permuted(draws, orders), nearest, orders)
        return found

    def split(self, draws: np.ndarray) -> "Proposal":
        """With each patch that has enough draws cut in two, across their longest direction."""
        view, labels = self.view(draws), self.labels
        nearest = view.terms.argmax(axis=1)
        orders = view.orders[range(len(draws)), nearest]
        aligned, groups = labels.permuted(draws, orders), 2 * nearest
        for j, patch in enumerate(self.patches):
            if (own := nearest == j).sum() >= 4 * labels.size:
                spread = np.sqrt(np.diag(patch.covariance))
                longest = np.linalg.eigh(patch.covariance / np.outer(spread, spread))[1][:, -1]
                along = aligned[own] / spread @ longest
                groups[own] += along > along.mean()
        return _of_groups(labels, aligned, groups, orders)


def _of_groups(
    labels: Labels, aligned: np.ndarray, groups: np.ndarray, orders: np.ndarray
) -> Proposal:
    members = [groups == group for group in np.unique(groups)]
    patches = [Patch(labels, aligned[own]) for own in members]
    log_shares = np.log([own.mean() for own in members])
    if labels.exchangeable:
        return Proposal(patches, log_shares)
    numbers, ways = labels.number(orders), len(labels.orders)
    seen = np.array([np.bincount(numbers[own], minlength=ways) / own.sum() for own in members])
    return Proposal(patches, log_shares, np.log((1 - _STRAY) * seen + _STRAY / ways))


def one_patch(labels: Labels, draws: np.ndarray) -> Proposal:
    """A single patch, whose labelling begins as that of the first draw."""
    spread = np.sqrt(labels.completed(draws).var(axis=0))
    spread[labels.places] = spread[labels.places].mean(axis=0)
    around = draws[0] + np.vstack([np.diag(spread), -np.diag(spread)])[:, : labels.size]
    return Proposal([Patch(labels, around)], np.zeros(1)).refitted(draws, 3)


def side_by_side(proposals: list[Proposal]) -> Proposal:
    """All their patches, with an equal share for each proposal."""
    shares = np.concatenate([each.log_shares for each in proposals]) - np.log(len(proposals))
    ways = [each.log_labellings for each in proposals if each.log_labellings is not None]
    patches = [patch for each in proposals for patch in each.patches]
    return Proposal(patches, shares, np.concatenate(ways) if ways else None)


def fit_proposal(labels: Labels, draws: np.ndarray, last: Proposal | None = None) -> Proposal:
    """From (walkers, draws, p) draws. It begins as one patch or as the `last` proposal, whose
    patches are split for as long as that better describes walkers that were held out."""
    draws = draws[:, :: -(-draws[..., 0].size // _MOST_DRAWS)]
    held = np.arange(len(draws)) * 16 // len(draws) % 4 == 0
    train, test = (draws[side].reshape(-1, labels.size) for side in (~held, held))

    def score(proposal: Proposal) -> float:
        return log_sum(proposal.view(test).terms).mean() - 0.05 * np.log2(len(proposal.patches))

    best = one_patch(labels, train)
    if last and len(last.patches) > 1:
        best = max(best, last.refitted(train, 2), key=score)
    while 2 * len(best.patches) <= _MOST_PATCHES:
        if score(finer := best.split(train).refitted(train, 3)) <= score(best):
            break
        best = finer
    return best.refitted(draws.reshape(-1, labels.size), 2)
