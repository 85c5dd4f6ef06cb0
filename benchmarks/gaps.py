"""Normal mixtures of rows with gaps, beside StepMix (diagonal scales) and pygmmis (full ones).

Each peer makes one start on its defaults, and grbmix (EM only) gets more and more starts until it
does as well. Every log-likelihood is that of the cells that are there.
"""

import numpy as np
import pygmmis
from stepmix import StepMix

import grbmix
from benchmarks.peers import our_time
from benchmarks.simulated import describe, random_mixture
from benchmarks.timing import header, row, seconds, timed
from grbmix.inference.maximum.ridge import score_rows

CASES = [(3, 2000, 2, False), (3, 10_000, 4, True), (4, 10_000, 6, False)]
"""Components, rows, columns, and whether the components are well separated."""
MISSING = 0.15


def _stepmix(rows: np.ndarray, k: int) -> tuple[float, float]:
    peer = StepMix(k, measurement="gaussian_diag_nan", random_state=0, progress_bar=0)
    return timed(lambda: peer.fit(rows))[0], peer.score(rows) * len(rows)


def _pygmmis(rows: np.ndarray, k: int) -> tuple[float, float]:
    peer = pygmmis.GMM(K=k, D=rows.shape[1])

    def fit() -> None:
        np.random.seed(0)  # Its k-means draws from NumPy's global state.
        pygmmis.fit(peer, rows, init_method="kmeans", rng=np.random.RandomState(0))

    taken = timed(fit)[0]
    return taken, score_rows(grbmix.Mixture(peer.amp, peer.mean, peer.covar), rows)[0].sum()


def main() -> None:
    header(
        "Model, rows × columns", "Peer", "Its time", "Its ln L less ours", "Our time to it", "Ratio"
    )
    for k, n, d, separated in CASES:
        rows = random_mixture(f"{k}N", d, separated, seed=1).rvs(n, seed=1)
        rows[np.random.default_rng(1).random(rows.shape) < MISSING] = np.nan
        rows = rows[~np.isnan(rows).all(axis=1)]
        peers = ("StepMix", _stepmix, f"{k}N-diagonal"), ("pygmmis", _pygmmis, f"{k}N")
        for title, peer, name in peers:
            best = grbmix.fit(rows, name, method="em", incomplete="keep")
            theirs, loglik = peer(rows, k)
            ours = our_time(name, rows, loglik, incomplete="keep")
            row(
                describe(name, n, d, separated),
                title,
                seconds(theirs),
                f"{loglik - best.loglik:.2f}",
                seconds(ours),
                f"{theirs / ours:.1f}×",
            )
