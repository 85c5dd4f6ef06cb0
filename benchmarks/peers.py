"""Time to each peer's own log-likelihood, on mixtures that nobody tuned to.

A peer runs on its defaults. grbmix (EM only) is given more and more starts until it does at least
as well, within 0.01. Its default search is shown too. R's peers are dropped after `LIMIT` seconds.
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

import grbmix
from benchmarks.simulated import CASES, describe, random_mixture
from benchmarks.timing import header, in_r, row, seconds, timed

LIMIT = 30


def _peers(name: str, rows: np.ndarray) -> Iterator[tuple[str, float, float]]:
    """Each installed peer of this family: its name, seconds and log-likelihood."""
    (n, d), k, family = rows.shape, int(name.rstrip("NST")), name.lstrip("0123456789")
    if family == "N" and find_spec("sklearn"):
        from sklearn.mixture import GaussianMixture

        time, fitted = timed(lambda: GaussianMixture(k, random_state=0).fit(rows))
        yield "scikit-learn", time, fitted.score(rows) * n
    if family == "N":
        yield "mclust", *in_r("mclust", "mclust", rows, k, limit=LIMIT)
    if family == "T" and find_spec("studenttmixture"):
        from studenttmixture import EMStudentMixture

        # By default it holds ν at 4. Freed, ν would differ by component, which is another model.
        fitted = EMStudentMixture(k)
        yield "studenttmixture", timed(lambda: fitted.fit(rows))[0], fitted.score(rows) * n
    if d > 1 and n <= 10_000 and (family != "N" or n <= 1000):
        yield "mixsmsn", *in_r("mixsmsn", "mixsmsn", rows, name, limit=LIMIT)


def main() -> None:
    grbmix.fit("batse", "2N", method="em")
    header(
        "Model, rows × columns",
        "Default search",
        "Peer",
        "Its time",
        "Its ln L less ours",
        "Our time to it",
        "Ratio",
    )
    for name, n, d, separated in CASES:
        rows = random_mixture(name, d, separated, seed=1).rvs(n, seed=1)
        fit = partial(grbmix.fit, rows, name, method="em")
        default_time, default = timed(fit)
        lead = describe(name, n, d, separated), seconds(default_time)
        for peer, time, loglik in _peers(name, rows):
            if np.isnan(time):
                row(*lead, peer, "none", "–", "–", "–")
            else:
                tries = (
                    timed(partial(fit, starts=starts), 5) for starts in (1, 2, 4, 8, 16, 32, None)
                )
                ours = next((each for each, found in tries if found.loglik > loglik - 0.01), np.nan)
                row(
                    *lead,
                    peer,
                    seconds(time),
                    f"{loglik - default.loglik:.2f}",
                    seconds(ours),
                    f"{time / ours:.1f}×",
                )
            lead = "", ""
