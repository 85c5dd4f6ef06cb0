"""The evidence on BATSE, beside `pm.sample_smc`, dynesty and nautilus, under the same priors.

Each peer runs in a process of its own, and is stopped once it has had `CAP` times our CPU time.
One that was stopped gives a lower bound on the ratio.
"""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from scipy import special

import grbmix
from benchmarks.timing import header, row, seconds, timed
from grbmix.inference.problem import units_of

PRIORS = grbmix.Priors()
CAP = 100
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def _from_cube(cube: np.ndarray, k: int) -> np.ndarray:
    """For each component: an unnormalised weight, a centre, two log widths and a tilt."""
    u = cube.reshape(k, 6)
    weights = special.gammaincinv(PRIORS.concentration, u[:, 0])
    centres = PRIORS.centre_sd * special.stdtrit(4, u[:, 1:3])
    widths = np.log(PRIORS.width_median) + PRIORS.width_spread * special.ndtri(u[:, 3:5])
    return np.column_stack(
        [weights, centres, widths, PRIORS.tilt_sd * special.stdtrit(4, u[:, 5])]
    ).ravel()


def _loglik(rows: np.ndarray, k: int) -> Callable[[np.ndarray], float]:
    x, y = np.ascontiguousarray(rows.T)

    def loglik(values: np.ndarray) -> float:
        weights, a, b, log_s, log_t, tilt = values.reshape(k, 6).T[..., None]
        first = (x - a) * np.exp(-log_s)
        second = (y - b) * np.exp(-log_t) - tilt * first
        logs = (
            np.log(weights / weights.sum() / (2 * np.pi))
            - log_s
            - log_t
            - (first**2 + second**2) / 2
        )
        top = logs.max(axis=0)
        return float((top + np.log(np.exp(logs - top).sum(axis=0))).sum())

    return loglik


def _dynesty(rows: np.ndarray, k: int) -> float:
    import dynesty

    sampler = dynesty.NestedSampler(
        _loglik(rows, k), lambda u: _from_cube(u, k), 6 * k, rstate=np.random.default_rng(0)
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1]


def _nautilus(rows: np.ndarray, k: int) -> float:
    import nautilus

    sampler = nautilus.Sampler(lambda u: _from_cube(u, k), _loglik(rows, k), n_dim=6 * k, seed=0)
    sampler.run()
    return sampler.log_z


def _smc(rows: np.ndarray, k: int) -> float:
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model():
        weights = pm.Dirichlet("weights", np.full(k, PRIORS.concentration))
        centres = pm.StudentT("centres", 4, sigma=PRIORS.centre_sd, shape=(k, 2))
        widths = pm.LogNormal(
            "widths", np.log(PRIORS.width_median), PRIORS.width_spread, shape=(k, 2)
        )
        tilts = pm.StudentT("tilts", 4, sigma=PRIORS.tilt_sd, shape=k)
        factors = widths[..., None] * (pt.eye(2) + tilts[:, None, None] * np.eye(2, k=-1))
        components = [pm.MvNormal.dist(centres[i], chol=factors[i]) for i in range(k)]
        pm.Mixture("x", weights, components, observed=rows)
        idata = pm.sample_smc(chains=1, cores=1, random_seed=0, progressbar=False)
    stages = np.hstack(idata["sample_stats/log_marginal_likelihood"].values.ravel()).astype(float)
    return stages[np.isfinite(stages)][-1]


PEERS = {"pm.sample_smc": _smc, "dynesty": _dynesty, "nautilus": _nautilus}


def _run_peer(name: str, k: int, cap: int) -> None:
    """Prints ln Z and the CPU seconds, which like the cap leave out loading the rows."""
    observed = grbmix.load("batse").observations()
    units, began = units_of(observed), time.process_time()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (limit := int(began) + 1 + cap, limit + 1))
    found = PEERS[name]((observed.values - units.shift) / units.unit, k)
    print(found - len(observed) * np.log(units.unit).sum(), time.process_time() - began)


def side_by_side(counts: tuple[int, ...] = (2, 3)) -> None:
    bursts = grbmix.load("batse")
    grbmix.evidence(bursts, models=["1N"], progress=False)
    header("Model", "By", "ln Z", "CPU time", "Ratio")
    for k in counts:
        began = time.process_time()
        ours = grbmix.evidence(bursts, models=[f"{k}N"], workers=1, progress=False).table.iloc[0]
        cost = time.process_time() - began
        row(f"{k}N", "grbmix", f"{ours.log_evidence:.2f} ± {ours.error:.2f}", seconds(cost), "")
        cap = int(CAP * cost) + 1
        for name in PEERS:
            command = [sys.executable, "-m", "benchmarks.evidence", name, str(k), str(cap)]
            done = subprocess.run(
                command, env=os.environ | ONE_THREAD, capture_output=True, text=True
            )
            if done.returncode > 0:
                raise RuntimeError(done.stderr)
            if done.returncode:
                row("", name, "not finished", f"over {cap} s", f"over {cap / cost:.0f}×")
            else:
                value, theirs = map(float, done.stdout.split()[-2:])
                row("", name, f"{value:.2f}", seconds(theirs), f"{theirs / cost:.0f}×")


def main() -> None:
    side_by_side()
    time_taken, grid = timed(lambda: grbmix.evidence("batse", progress=False).table, 1)
    header("Work", "Time", "Largest error among models over 1%")
    row(
        "The twenty models", seconds(time_taken), f"{grid.error[grid.probability > 0.01].max():.2f}"
    )


if __name__ == "__main__":
    _run_peer(sys.argv[1], *map(int, sys.argv[2:]))
