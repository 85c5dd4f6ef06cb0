"""The flat PyMC model's log density and gradient on given rows.

It runs on NumPy, since MAP takes so few steps that compiling it further would never pay.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from itertools import pairwise

import numpy as np

from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Flat
from grbmix.models.graph.interpreter import Program
from grbmix.models.interrupts import whole_imports
from grbmix.models.nodes import Nodes
from grbmix.models.spec import Model
from grbmix.models.storage import kept, source_digest

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From a step to the log-likelihood and its gradient."""

_CELLS = 1 << 16
"""Nodes are taken in chunks of about this many nodes × components, to bound the memory."""
_building = threading.Lock()


@cache
def _template(model: Model, d: int, arrays: tuple[str, ...]) -> Program:
    """It is kept on disk, so that later runs need not import PyMC to build it again."""

    def build() -> Program:
        with whole_imports():
            from grbmix.models.graph.flat_graph import flat_graph
        return Program.of(flat_graph(model, d, arrays))

    return kept(f"{_version()} {model!r} {d} {arrays}", build)


@cache
def _version() -> tuple[str, ...]:
    return source_digest("models/**/*.py"), *map(version, ("numpy", "pymc", "pytensor"))


def _chunks(nodes: Nodes, size: int) -> Iterator[dict[str, np.ndarray]]:
    """Whole rows, as `rows_logpdf` takes them but with one weight for each row."""
    count = len(nodes.means)
    starts = np.arange(0, count, size)
    if nodes.summed:
        starts = np.unique(nodes.firsts[np.searchsorted(nodes.firsts, starts, side="right") - 1])
    for first, end in pairwise([*starts, count]):
        part = nodes.part(slice(first, end))
        if part.summed and part.rows is not None:
            weights = None if part.weights is None else part.weights[part.firsts]
            part = part._replace(rows=np.unique(part.rows, return_inverse=True)[1], weights=weights)
        else:
            part = part._replace(rows=None)
        yield {name: each for name, each in part._asdict().items() if isinstance(each, np.ndarray)}


def objective(groups: Sequence[Nodes], model: Model, flat: Flat, threads: Threads) -> Objective:
    """The log-likelihood of these nodes under the flat model."""
    d, fixed = flat.anchor.shape[-1], flat.data
    kind = replace(model, components=2, scales="full", own_nu=False)  # The slots say the rest.
    chunks: list[dict[str, np.ndarray]] = []
    for nodes in groups:
        scales = 16 if nodes.noisy and model.family.heavy else 1
        chunks += _chunks(nodes, max(256, _CELLS // model.components // scales))

    with _building:
        functions = {arrays: _template(kind, d, arrays) for arrays in set(map(tuple, chunks))}

    def evaluate(step: np.ndarray) -> tuple[float, np.ndarray]:
        def of_chunk(chunk: dict[str, np.ndarray]) -> list[np.ndarray]:
            with np.errstate(all="ignore"):
                return functions[tuple(chunk)](fixed | chunk | {"steps": step})

        found = list((threads.map if len(chunks) > 1 else map)(of_chunk, chunks))
        logliks, gradients = zip(*found, strict=True)
        return float(sum(logliks)), np.sum(gradients, axis=0)

    return evaluate
