"""How often the goodness-of-fit test rejects true models, and what it says of BATSE's."""

from dataclasses import replace

import numpy as np
import pandas as pd

import grbmix
from benchmarks.timing import header, row
from grbmix.models.observations import Errors

_ROWS = 300
CASES = {
    "exact rows": ("2N", {}),
    "skew and heavy tails": ("2ST", {}),
    "errors in seconds": ("2N", {"errors": True}),
    "gaps and limits": ("2N", {}),
    "a covariate": ("2N", {"locations_on": ["z"]}),
    "a background": ("2N+bg", {}),
}


def _sample(case: str, truth: grbmix.Mixture, rng: np.random.Generator) -> grbmix.Sample:
    """Measured by rules of its own, and not by the ones that the test's mocks use."""
    values, parts = truth.rvs(_ROWS, rng), {}
    if case == "errors in seconds":
        sizes = np.column_stack([rng.uniform(0.05, 0.5, _ROWS), np.full(_ROWS, 0.1)])
        measured = rng.normal(np.column_stack([10 ** values[:, 0], values[:, 1]]), sizes)
        values = measured.copy()
        values[:, 0] = np.log10(np.where(measured[:, 0] > 0, measured[:, 0], np.nan))
        parts = {"measurements": Errors((True, False), measured, sizes, sizes)}
    elif case == "gaps and limits":
        values[rng.random(_ROWS) < np.where(values[:, 0] < 0.3, 0.5, 0.1), 1] = np.nan
        parts = {"limits": (values > [2.1, np.inf]).astype(np.int8)}
        values = np.minimum(values, [2.1, np.inf])
    elif case == "a covariate":
        parts = {"covariates": pd.DataFrame({"z": (z := rng.exponential(size=_ROWS))})}
        values[:, 0] += 0.4 * z
    elif case == "a background":
        values[:15] = rng.uniform([-3, -1], [4, 2], (15, 2))
    return replace(grbmix.load(np.nan_to_num(values)), values=values, **parts)


def size(case: str, samples: int = 200) -> None:
    """Samples of 300 rows from a fit to BATSE, each tested with 19 replicates."""
    name, options = CASES[case]
    truth, p = grbmix.fit("batse", name.removesuffix("+bg"), method="em").mixture, np.empty(samples)
    for seed in range(samples):
        sample = _sample(case, truth, np.random.default_rng([list(CASES).index(case), seed]))
        fit = grbmix.fit(sample, name, method="em", **options)
        p[seed] = grbmix.goodness_of_fit(fit, replicates=19, seed=seed, progress=False).p_value
    rates = (np.mean(p <= level + 1e-9) for level in (0.05, 0.2, 0.5))
    row(f"{name}, {case}", samples, *(f"{rate:.1%}" for rate in rates))


def batse() -> None:
    header("Model of BATSE", "p, from 999 replicates")
    for name in "2N", "2T", "2SN", "2ST", "3N", "3T":
        fit = grbmix.fit("batse", name, method="em")
        row(name, f"{grbmix.goodness_of_fit(fit, progress=False).p_value:.3f}")


def main() -> None:
    header("True model", "Samples", "Rejected at 5%", "At 20%", "At 50%")
    for case in CASES:
        size(case, 500 if case == "exact rows" else 200)
    batse()
