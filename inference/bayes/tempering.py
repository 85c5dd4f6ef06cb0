"""Sequential Monte Carlo from the prior to the posterior (Del Moral, Doucet and Jasra 2006).

The likelihood's power β rises from 0 to 1. Each rise reweights the particles, and the product of
the mean weights estimates the evidence. It starts from no fit and counts no labellings, so it
checks the bridge's answer, and its last particles show the bridge where the modes are.
"""

import numpy as np

from grbmix.inference.bayes.labels import Labels
from grbmix.inference.bayes.proposal import Patch, Proposal, log_sum, one_patch
from grbmix.inference.bayes.target import Target
from grbmix.inference.bayes.walkers import Walkers, resampled
from grbmix.models.checks import GrbmixError

ISLANDS = 4
"""Groups of particles that never mix, each with an estimate of its own."""
LEAST_PARTICLES = 32
"""In an island."""
_KEPT = 0.7
"""Each rise keeps this share of the effective sample size."""
ACCEPTANCE = 0.75


def _rise(logliks: np.ndarray, room: float) -> float:
    gaps = logliks[np.isfinite(logliks)] - logliks.max()
    rises = room * 0.9 ** np.arange(400)
    low, high = 0, len(rises) - 1
    while low < high:
        weights = np.exp(rises[middle := (low + high) // 2] * gaps)
        if weights.mean() ** 2 >= _KEPT * (weights**2).mean():
            high = middle
        else:
            low = middle + 1
    return rises[low]


def _move(
    walkers: Walkers, proposal: Proposal, metric: np.ndarray, step: np.ndarray, length: int
) -> float:
    """Glide twice, tuning `step`. Returns the share of glides that moved a walker."""
    view, moved = proposal.view(walkers.vectors), 0.0
    for _ in range(2):
        before = walkers.heights
        accuracy = walkers.glide(proposal, view, metric, step, length)[1].mean()
        step[:] = np.minimum(step * np.exp(accuracy - ACCEPTANCE), 3 / length)
        moved += (walkers.heights != before).mean() / 2
    return moved


def _unlabelled(
    labels: Labels, vectors: np.ndarray, slopes: np.ndarray, rng: np.random.Generator
) -> tuple[Proposal, np.ndarray]:
    """A patch and a metric that treat all components alike. Where components overlap, most glides
    would change a walker's labelling, which a labelled patch forbids."""
    if labels.exchangeable:
        orders = labels.shuffles(4 * len(vectors), rng)
        vectors = labels.permuted(np.tile(vectors, (4, 1)), orders)
        slopes = labels.permuted_slopes(np.tile(slopes, (4, 1)), orders)
    patch = Patch(Labels.fixed(labels.size), vectors)
    return Proposal([patch], np.zeros(1)), patch.axes(slopes)[None]


def temper(
    target: Target, rng: np.random.Generator, stop: np.ndarray, effort: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each island's ln Z, and its last particles, all in one array."""
    labels = target.labels
    # Up to a point, particles on few rows cost little beside the work of moving them.
    particles = LEAST_PARTICLES * min(
        4, 1 + 2000 // (len(target.problem) * target.model.components)
    )
    particles *= effort
    vectors = target.draw_prior(ISLANDS * particles, rng)
    results = target.evaluate(vectors)
    log_evidence, power, (step, free_step) = np.zeros(ISLANDS), 0.0, np.full((2, 1), 0.5)
    halves = np.arange(len(vectors)).reshape(2, -1)
    length, proposals = 1 + round(labels.size**0.5), list[Proposal]()
    while power < 1:
        logliks = results[:, -1].reshape(ISLANDS, -1)
        if not np.isfinite(logliks).any(axis=1).all():
            raise GrbmixError("almost no draw from the prior gives the rows a finite likelihood")
        rise = _rise(logliks.ravel(), 1 - power)
        log_evidence += log_sum(rise * logliks) - np.log(particles)
        power = 1.0 if rise == 1 - power else power + rise
        chosen = [resampled(rise * each, particles, rng) for each in logliks]
        # Each half moves in the other's metric: a particle's own would bias the estimate.
        others = [half[np.isfinite(results[half, -1])] for half in halves[::-1]]
        proposals = [
            proposals[i].refitted(vectors[rows]) if proposals else one_patch(labels, vectors[rows])
            for i, rows in enumerate(others)
        ]
        results = target.evaluate(vectors, power)
        guides = [(vectors[rows], results[rows, :-2]) for rows in others]
        kept = (chosen + particles * np.arange(ISLANDS)[:, None]).ravel()
        vectors, results = vectors[kept], results[kept]
        for half, proposal, guide in zip(halves, proposals, guides, strict=True):
            walkers = Walkers(target, vectors[half], results[half], rng, stop, power)
            if not labels.exchangeable:
                walkers.swap_labels()
            walkers.jump(proposal, proposal.view(walkers.vectors))
            if _move(walkers, proposal, proposal.metric(*guide), step, length) < 0.5:
                _move(walkers, *_unlabelled(labels, *guide, rng), free_step, 2 * length)
            vectors[half], results[half] = walkers.vectors, walkers.results
    return log_evidence, vectors


def pooled(log_estimates: np.ndarray) -> tuple[float, float]:
    """The log of the mean of unbiased estimates, and its error if they are lognormal."""
    count, variance = len(log_estimates), log_estimates.var(ddof=1)
    error = np.sqrt(np.logaddexp(np.log(count - 1), variance) - np.log(count))
    return float(log_sum(log_estimates) - np.log(count)), float(error)
