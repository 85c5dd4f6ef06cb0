"""NUTS on a target, through nutpie."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import nutpie
import pyarrow

from grbmix.inference.bayes.nutpie_internals import arrow_batches, from_callbacks
from grbmix.inference.bayes.target import Target, nutpie_callbacks
from grbmix.inference.threads import Progress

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
    target: Target, start: np.ndarray, run: Run, seed: int, progress: Progress
) -> dict[str, np.ndarray]:
    """Chains begun at some of the vectors `start`: "vector" and statistics, by chain and draw."""
    model, size = target.model, target.labels.size
    compiled = from_callbacks(
        *nutpie_callbacks(),
        target.data,
        size,
        lambda seed: np.random.default_rng(seed).choice(start),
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
        adaptation="low_rank" if size <= _MOST_LOW_RANK else "diag",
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
    return {"vector": vectors, **kept}
