"""Normal mixtures whose weights and locations depend on covariates, beside R's flexmix.

flexmix makes one start, with one regression a column, so the scales are diagonal. It stops at its
default tolerance, and grbmix (EM only) gets more and more starts until it does as well.
"""

from functools import partial

import numpy as np
import pandas as pd

import grbmix
from benchmarks.peers import our_time
from benchmarks.simulated import random_mixture
from benchmarks.timing import header, in_r, row, seconds, timed

CASES = [(2, 1000, 1, 1), (3, 2000, 2, 1), (3, 10_000, 3, 3)]
"""Components, rows, columns and covariates."""


def _table(k: int, n: int, d: int, p: int) -> pd.DataFrame:
    rng = np.random.default_rng([k, n, d, p])
    z = rng.standard_normal((n, p))
    labels = (z @ rng.standard_normal((p, k)) + rng.gumbel(size=(n, k))).argmax(axis=1)
    centres = 0.6 * random_mixture(f"{k}N", d, True, seed=1).locations[labels]
    centres += np.einsum("np,npd->nd", z, rng.normal(0, 0.5, (k, p, d))[labels])
    values = centres + rng.uniform(0.6, 1.2, (k, d))[labels] * rng.standard_normal((n, d))
    names = [f"y{i}" for i in range(d)] + [f"z{i}" for i in range(p)]
    return pd.DataFrame(np.hstack([values, z]), columns=names)


def main() -> None:
    header(
        "Model, rows × columns, covariates",
        "Default search",
        "Times the plain fit's",
        "flexmix",
        "Its ln L less ours",
        "Our time to it",
        "Ratio",
    )
    for k, n, d, p in CASES:
        table, name = _table(k, n, d, p), f"{k}N-diagonal"
        covariates = list(table.columns[d:])
        sloped = dict.fromkeys(("covariates", "weights_on", "locations_on"), covariates)
        fit = partial(grbmix.fit, table, name, method="em")
        plain = timed(partial(fit, covariates=covariates), patience=300)[0]
        search, best = timed(partial(fit, **sloped))
        theirs, loglik = in_r("flexmix", "flexmix", table.to_numpy(), k, d)
        ours = our_time(name, table, loglik, **sloped)
        row(
            f"{name}, {n:,} × {d}, {p}",
            seconds(search),
            f"{search / plain:.1f}",
            seconds(theirs),
            f"{loglik - best.loglik:.2f}",
            seconds(ours),
            f"{theirs / ours:.1f}×",
        )
