"""The evidence by bridge sampling (Meng and Wong 1996), one region of the posterior at a time.

A region is where one patch of the proposal is the densest. Each has a bridge of its own between
the walkers that are in it and the proposal's draws, and the evidence is their sum. So the walkers
need not share themselves rightly among the modes: the bridges weigh the modes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from grbmix.inference.bayes.proposal import Proposal, fit_proposal, log_sum
from grbmix.inference.bayes.tempering import ACCEPTANCE
from grbmix.inference.bayes.walkers import Walkers, resampled

GROUPS = 16
"""Walkers are left out so many groups in turn, to give the error."""
_WORTH = 0.3
"""A walker's draw is taken to be worth so much of an independent one."""


class Side(NamedTuple):
    """(walkers, draws) values for one end of the bridge."""

    ratios: np.ndarray
    """ln posterior − ln proposal."""
    regions: np.ndarray

    def of(self, walkers: np.ndarray) -> "Side":
        return Side(self.ratios[walkers], self.regions[walkers])


class Round(NamedTuple):
    log_evidence: float
    error: float
    draws: np.ndarray
    """(walkers, draws, p)."""
    slopes: np.ndarray
    """The gradients at them."""
    proposal: Proposal
    log_weights: np.ndarray
    """(walkers, draws), which give each region its true share. Their exponentials sum to one."""


def _bridges(ours: Side, theirs: Side, guess: np.ndarray) -> np.ndarray:
    """Each region's ln Z, by Meng and Wong's iteration; without walkers, by importance weights."""
    ratios, regions, offered, places = (each.ravel() for each in (*ours, *theirs))
    count, found = len(guess), guess
    visits = np.bincount(regions, minlength=count)
    balance = _WORTH * visits / len(offered)
    for _ in range(200):
        there = np.exp((offered - found[places]).clip(-300, 300))
        here = np.exp((ratios - found[regions]).clip(-300, 300))
        above = np.bincount(places, there / (1 + balance[places] * there), count) / len(offered)
        below = np.bincount(regions, 1 / (1 + balance[regions] * here), count)
        below = np.divide(below, visits, out=np.ones(count), where=visits > 0)
        change = np.log(np.maximum(above, 1e-100) / below)
        found = found + change
        if np.abs(change) @ np.exp(found - log_sum(found)) < 1e-4:
            break
    return found


def _estimate(ours: Side, theirs: Side, regions: int) -> tuple[np.ndarray, float]:
    """Each region's ln Z, and the jackknife error of their sum."""
    found = _bridges(ours, theirs, np.full(regions, np.median(ours.ratios)))
    groups = np.arange(len(ours.ratios)) * GROUPS // len(ours.ratios)
    without = [
        log_sum(_bridges(ours.of(groups != g), theirs.of(groups != g), found))
        for g in range(GROUPS)
    ]
    return found, float(np.std(without) * np.sqrt(GROUPS - 1))


def _round(
    walkers: Walkers, proposal: Proposal, metric: np.ndarray, sweeps: int, step: float
) -> tuple[Round, float]:
    """The first quarter of the sweeps tune the steps, and let the walkers forget the draws that the
    proposal was fitted to."""
    labels, count = proposal.labels, len(proposal.patches)
    steps, view = np.full(count, step), proposal.view(walkers.vectors)
    draws, slopes, ours, theirs = [], [], [], []
    for sweep in range(sweeps):
        if not labels.exchangeable:
            walkers.swap_labels()
            view = proposal.view(walkers.vectors)
        length = int(
            np.clip(np.ceil(3 / np.exp(np.exp(proposal.log_shares) @ np.log(steps))), 2, 12)
        )
        which, accuracy = walkers.glide(proposal, view, metric, steps, length)
        for _ in range(2):
            _, seen, heights = walkers.jump(proposal, view)
            theirs.append((heights - log_sum(seen.terms), seen.terms.argmax(axis=1)))
        if sweep < sweeps // 4:
            misses = np.bincount(which, accuracy - ACCEPTANCE, count)
            steps *= np.exp(1.5 * misses / (2 + np.bincount(which, minlength=count)))
        else:
            draws.append(walkers.vectors.copy())
            slopes.append(walkers.results[:, :-2].copy())
            ours.append((walkers.heights - log_sum(view.terms), view.terms.argmax(axis=1)))
    here, there = (Side(*(np.array(a).T for a in zip(*s, strict=True))) for s in (ours, theirs))
    each, error = _estimate(here, there, count)
    log_weights = each[here.regions] - np.log(np.bincount(here.regions.ravel())[here.regions])
    log_weights -= log_sum(log_weights.ravel())
    found = Round(
        float(log_sum(each)),
        error,
        np.stack(draws, axis=1),
        np.stack(slopes, axis=1),
        proposal,
        log_weights,
    )
    return found, float(np.exp(np.exp(proposal.log_shares) @ np.log(steps)))


def bridge(walkers: Walkers, proposal: Proposal, lengths: Sequence[int]) -> list[Round]:
    """A round of each of these `lengths`, with a proposal fitted to the round before."""
    labels, step, rounds = walkers.target.labels, 0.4, list[Round]()
    draws, slopes = walkers.vectors[:, None], walkers.results[:, None, :-2]
    for sweeps in lengths:
        if rounds:
            draws, slopes = rounds[-1].draws, rounds[-1].slopes
            proposal = fit_proposal(labels, draws, proposal)
        if len(rounds) > 1:  # Walkers leave the modes that turn out not to matter.
            chosen = resampled(rounds[-1].log_weights[:, -1], len(draws), walkers.rng)
            walkers.vectors, walkers.results = walkers.vectors[chosen], walkers.results[chosen]
        recent = (each[:, -16:].reshape(-1, labels.size) for each in (draws, slopes))
        found, step = _round(walkers, proposal, proposal.metric(*recent), sweeps, step)
        rounds.append(found)
    return rounds
