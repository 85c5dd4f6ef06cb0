"""Fits through a selection: beside pygmmis, and beside the plain fit of the same rows."""

import numpy as np
import pygmmis
from scipy.special import expit

import grbmix
from benchmarks.simulated import random_mixture
from benchmarks.timing import header, row, seconds, timed


def _detected(columns: int, seen: object) -> np.ndarray:
    rng = np.random.default_rng(1)
    rows = random_mixture("3N", columns, True, seed=1).rvs(4000, rng)
    return rows[rng.random(len(rows)) < seen(rows)]


def _beside_pygmmis() -> None:
    def seen(rows: np.ndarray) -> np.ndarray:
        return rows[:, 0] > -0.5

    rows, peer = _detected(2, seen), pygmmis.GMM(K=3, D=2)

    def fit() -> None:
        np.random.seed(0)  # Its k-means draws from NumPy's global state.
        pygmmis.fit(peer, rows, init_method="kmeans", sel_callback=seen, rng=np.random)

    theirs = timed(fit)[0]
    ours, found = timed(lambda: grbmix.fit(rows, "3N", selection=seen, method="em", starts=2))
    mixture = grbmix.Mixture(peer.amp / peer.amp.sum(), peer.mean, peer.covar)
    behind = found.problem.each_draw(mixture.theta[None], False)[0].sum() - found.loglik
    header("3N with a sharp cut", "grbmix, two starts", "pygmmis", "Its ln L less ours", "Ratio")
    row(
        f"{len(rows):,} × 2",
        seconds(ours),
        seconds(theirs),
        f"{behind:.2f}",
        f"{theirs / ours:.1f}×",
    )


def main() -> None:
    _beside_pygmmis()
    header("Model, three columns", "Selected on", "Plain fit", "With the selection", "Ratio")
    for name, used in ("3N", 1), ("3N", 2), ("3N", 3), ("3ST", 1), ("3ST", 2):

        def seen(rows: np.ndarray, used: int = used) -> np.ndarray:
            return expit(2 * (rows[:, :used] + 1)).prod(axis=1)

        rows = _detected(3, seen)
        plain, selected = (
            timed(lambda s=s, x=rows, m=name: grbmix.fit(x, m, selection=s), 2)[0]
            for s in (None, seen)
        )
        row(name, used, seconds(plain), seconds(selected), f"{selected / plain:.1f}×")
