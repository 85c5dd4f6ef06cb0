"""What one would write without grbmix: python -m benchmarks.plain_pymc ROWS.npy"""

import sys

import arviz as az
import numpy as np
import pymc as pm


def normal_mixture(rows: np.ndarray, k: int = 2) -> pm.Model:
    """Its chains start in order along the first column, so that their labels agree."""
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.full(k, 2.0))
        means = pm.Normal("means", rows.mean(axis=0), 3 * rows.std(axis=0), shape=(k, 2))
        factors = [
            pm.LKJCholeskyCov(
                f"factor_{i}", n=2, eta=1, sd_dist=pm.HalfNormal.dist(1.0), store_in_trace=False
            )[0]
            for i in range(k)
        ]
        components = [pm.MvNormal.dist(means[i], chol=factors[i]) for i in range(k)]
        pm.Mixture("x", weights, components, observed=rows)
    return model


def first_means(rows: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "means": np.column_stack([np.quantile(rows[:, 0], [0.1, 0.7]), [rows[:, 1].mean()] * 2])
    }


if __name__ == "__main__":
    rows = np.load(sys.argv[1])
    with normal_mixture(rows):
        idata = pm.sample(
            chains=4, cores=2, initvals=first_means(rows), random_seed=0, progressbar=False
        )
        pm.compute_log_likelihood(idata, progressbar=False)
    print(az.loo(idata).elpd)
