"""Fits of BATSE with measurement errors, beside pygmmis and astroML."""

from dataclasses import replace

import numpy as np
import pygmmis
from astroML.density_estimation import XDGMM

import grbmix
from benchmarks.timing import header, row, seconds, timed


def _pygmmis(values: np.ndarray, covariances: np.ndarray) -> grbmix.Mixture:
    fitted = pygmmis.GMM(K=3, D=2)
    pygmmis.fit(
        fitted,
        values,
        covar=covariances,
        init_method="kmeans",
        tol=1e-7,
        rng=np.random.RandomState(0),
    )
    return grbmix.Mixture(fitted.amp, fitted.mean, fitted.covar)


def _astroml(values: np.ndarray, covariances: np.ndarray) -> grbmix.Mixture:
    fitted = XDGMM(3, max_iter=3000, tol=1e-4, random_state=0).fit(values, covariances)
    return grbmix.Mixture(fitted.alpha, fitted.mu, fitted.V)


def main() -> None:
    measured = grbmix.load("batse")
    bursts = replace(measured, measurements=None)  # The peers take normal errors only.
    best = grbmix.fit(bursts, "3N", errors=True)
    covariances = best.errors[:, :, None] ** 2 * np.eye(2)
    header("3N with errors", "Time", "Short of the maximum by")
    for title, options in ("one start", {"starts": 1}), ("default search", {}):
        time, fit = timed(
            lambda options=options: grbmix.fit(
                replace(bursts), "3N", errors=True, method="em", **options
            )
        )
        row(f"grbmix, EM, {title}", seconds(time), f"{best.loglik - fit.loglik:.2f}")
    for title, peer in ("pygmmis", _pygmmis), ("astroML's XDGMM", _astroml):
        time, mixture = timed(lambda peer=peer: peer(bursts.values, covariances))
        row(
            f"{title}, one start",
            seconds(time),
            f"{best.loglik - mixture.logpdf(bursts.values, best.errors).sum():.2f}",
        )
    header("The BATSE grid", "Without errors", "With", "Ratio")
    for method in "em", "both":
        plain, noisy = (
            timed(lambda e=e, m=method: grbmix.compare("batse", errors=e, method=m), 2, 10)[0]
            for e in (False, True)
        )
        row(f"`method={method!r}`", seconds(plain), seconds(noisy), f"{noisy / plain:.1f}×")
