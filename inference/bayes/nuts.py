"""NUTS on the PyMC model, through nutpie, with the kernel for its likelihood."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow

from grbmix.inference.bayes.nutpie_internals import arrow_batches
from grbmix.inference.bayes.target import for_nutpie
from grbmix.inference.problem import Problem
from grbmix.inference.threads import Progress
from grbmix.models.parameters import unpack
from grbmix.models.priors import Priors
from grbmix.models.spec import Model
from grbmix.models.variables import from_vector, to_vector

_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}
"""From nutpie's names to ArviZ's."""
_MOST_LOW_RANK = 100
"""With more parameters, a tuning window has too few draws to learn their correlations."""


@dataclass(frozen=True)
class Run:
    """How to run the chains."""

    draws: int
    tune: int
    chains: int
    target_accept: float
    workers: int
    thin: int = 1
    """Each kept draw is the last of so many."""


def _column(batch: Any, name: str, run: Run) -> np.ndarray:
    """One chain's kept draws of one variable."""
    column = pyarrow.array(batch.column(name))
    values = np.asarray(column.flatten() if hasattr(column, "flatten") else column)
    kept = values.reshape(batch.num_rows, -1)[-run.draws * run.thin :].reshape(
        run.draws, run.thin, -1
    )
    return kept.any(axis=1) if name == "diverging" else kept[:, -1]


def sample_chains(
    problem: Problem,
    model: Model,
    priors: Priors,
    start: np.ndarray,
    run: Run,
    seed: int,
    progress: Progress,
) -> dict[str, np.ndarray]:
    """Chains begun around `start`: standardised "theta" and statistics, by chain and draw."""
    progress(f"preparing {model} for the sampler", 0, 0)
    centre = to_vector(start, model, problem.units.aspect)
    # Chains begin a few standard errors apart; centres move in units of their component's width.
    spread = np.ones_like(centre) * min(0.2, 4 / np.sqrt(problem.observed.total))
    k, d = model.components, start.shape[-1]
    spread[k - 1 : k - 1 + k * d] *= np.einsum("kii->ki", unpack(start).factors).ravel()
    compiled = for_nutpie(
        problem.points,
        model,
        priors,
        problem.units.aspect,
        len(centre),
        lambda seed: np.random.default_rng(seed).normal(centre, spread),
    )
    total = run.chains * (run.tune + run.draws * run.thin)
    sampler = nutpie.sample(
        compiled,
        draws=run.draws * run.thin,
        tune=run.tune,
        chains=run.chains,
        cores=run.workers,
        seed=seed,
        target_accept=run.target_accept,
        adaptation="low_rank" if len(centre) <= _MOST_LOW_RANK else "diag",
        progress_bar=False,
        progress_callback=lambda each: progress(
            f"sampling {model}", sum(c.finished_draws for c in each), total
        ),
        return_raw_trace=True,
        blocking=False,  # A blocking call would swallow Ctrl-C and return a partial trace.
    )
    try:
        draws, statistics = arrow_batches(sampler.wait())
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    vectors = np.array([_column(chain, "vector", run) for chain in draws])
    kept = {
        ours: np.array([_column(c, name, run)[:, 0] for c in statistics])
        for name, ours in _STATISTICS.items()
    }
    return {"theta": from_vector(vectors, model, problem.units.aspect), **kept}
