"""Time to the same log-likelihood as a peer, within 0.01, on mixtures that nobody tuned to.

First the target is what the peer reaches on its defaults, and grbmix (EM only) gets more and more
starts until it does as well. Then the target is the best maximum, and scikit-learn gets more steps
and starts too. A peer is dropped after `LIMIT` seconds.
"""

import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import count
from typing import Any

import numpy as np

import grbmix
from benchmarks.simulated import CASES, describe, random_mixture
from benchmarks.timing import header, in_r, row, seconds, timed

LIMIT = 30


def _peers(name: str, rows: np.ndarray) -> Iterator[tuple[str, float, float]]:
    """Each installed peer of this family: its name, seconds and log-likelihood."""
    n, d = rows.shape
    k = int(name.rstrip("NST"))
    family = name.lstrip("0123456789")
    if family == "N" and find_spec("sklearn"):
        from sklearn.mixture import GaussianMixture

        taken, fitted = timed(lambda: GaussianMixture(k, random_state=0).fit(rows))
        yield "scikit-learn", taken, fitted.score(rows) * n
    if family == "N":
        yield "mclust", *in_r("mclust", "mclust", rows, k, limit=LIMIT)
    if family == "T" and find_spec("studenttmixture"):
        from studenttmixture import EMStudentMixture

        # By default it holds ν at 4. Freed, ν would differ by component, which is another model.
        fitted = EMStudentMixture(k)
        yield "studenttmixture", timed(lambda: fitted.fit(rows))[0], fitted.score(rows) * n
    if d > 1 and n <= 10_000 and (family != "N" or n <= 1000):
        yield "mixsmsn", *in_r("mixsmsn", "mixsmsn", rows, name, limit=LIMIT)


def our_time(name: str, rows: Any, target: float, **options: Any) -> float:
    fit = partial(grbmix.fit, rows, name, method="em", **options)
    tries = (timed(partial(fit, starts=starts), 5) for starts in (1, 2, 4, 8, 16, 32, None))
    return next((taken for taken, found in tries if found.loglik > target - 0.01), np.nan)


def _scikit_learns_time(name: str, rows: np.ndarray, target: float) -> float:
    """Each start runs five steps at a time, until it reaches the target or stalls."""
    from sklearn.mixture import GaussianMixture

    began, n = time.perf_counter(), len(rows)
    for seed in count():
        mixture = GaussianMixture(
            int(name[:-1]), tol=1e-5 / n, max_iter=5, warm_start=True, random_state=seed
        )
        while not getattr(mixture, "converged_", False):
            reached = mixture.fit(rows).lower_bound_ * n > target - 0.01
            if reached or time.perf_counter() - began > LIMIT:
                return time.perf_counter() - began if reached else np.nan


def _default_search() -> None:
    """Against five starts of scikit-learn, each run until a step gains under 1e-6 a row."""
    from sklearn.mixture import GaussianMixture

    header(
        "The default search", "grbmix", "scikit-learn, five starts", "Its ln L less ours", "Ratio"
    )
    for name, n, d in ("5N", 20_000, 7), ("4N", 5000, 3):
        for separated in True, False:
            rows = random_mixture(name, d, separated, seed=2).rvs(n, seed=2)
            peer = GaussianMixture(int(name[0]), n_init=5, tol=1e-6, max_iter=5000, random_state=0)
            theirs = timed(partial(peer.fit, rows))[0]
            ours, found = timed(partial(grbmix.fit, rows, name, method="em"))
            behind = f"{peer.score(rows) * n - found.loglik:.2f}"
            title = describe(name, n, d, separated)
            row(title, seconds(ours), seconds(theirs), behind, f"{theirs / ours:.1f}×")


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
    maxima = []
    for name, n, d, separated in CASES:
        rows = random_mixture(name, d, separated, seed=1).rvs(n, seed=1)
        default_time, default = timed(partial(grbmix.fit, rows, name, method="em"))
        lead = describe(name, n, d, separated), seconds(default_time)
        if name.lstrip("0123456789") == "N" and find_spec("sklearn"):
            maxima.append((lead[0], name, rows, default.loglik))
        for peer, theirs, loglik in _peers(name, rows):
            if np.isnan(theirs):
                row(*lead, peer, "none", "–", "–", "–")
            else:
                ours = our_time(name, rows, loglik)
                behind = f"{loglik - default.loglik:.2f}"
                row(*lead, peer, seconds(theirs), behind, seconds(ours), f"{theirs / ours:.1f}×")
            lead = "", ""
    _default_search()
    header("To the best maximum", "grbmix", "scikit-learn", "Ratio")
    for title, *task in maxima:
        ours, theirs = our_time(*task), _scikit_learns_time(*task)
        if np.isnan(theirs):
            row(title, seconds(ours), f"not in {LIMIT} s", f"over {LIMIT / ours:.0f}×")
        else:
            row(title, seconds(ours), seconds(theirs), f"{theirs / ours:.1f}×")
