"""The flat PyMC model's log density and gradient, built once for any rows and any K.

It runs on NumPy, since MAP takes so few steps that compiling it further would never pay.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import graph_inputs, graph_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out

from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Space
from grbmix.models.graph.interpreter import interpreted
from grbmix.models.graph.logpdf import rows_logpdf
from grbmix.models.graph.pymc_model import Flat, flat_data, flat_parts
from grbmix.models.nodes import Nodes
from grbmix.models.parameters import FACTOR
from grbmix.models.spec import Model

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From a step to the log-likelihood and its gradient."""

_CELLS = 1 << 16
"""Nodes are taken in chunks of about this many nodes × components, to bound the memory."""
_DIMENSIONS = {"means": 2, "covariances": 2, "covariates": 2}
_building = threading.Lock()


@node_rewriter([pt.second])
def _broadcast_by_numpy(_: Any, node: Any) -> list[Any]:
    """`second`, which gradients use to broadcast, has no NumPy form and would loop in Python."""
    like, value = node.inputs
    return [pt.switch(like, value, value)]


@cache
def _template(model: Model, d: int, arrays: tuple[str, ...]) -> Any:
    """For chunks that have these `arrays` of `Nodes`."""
    anchor = np.zeros((model.components, FACTOR + d + 2 * model.covariates, d))
    with pm.Model() as built:
        parts = flat_parts(Flat(anchor, Space.of(model, 1.0, np.zeros(d), np.ones(d))), model, d)
        given = {
            name: pm.Data(
                name, np.zeros((2,) * _DIMENSIONS.get(name, 1), int if name == "rows" else float)
            )
            for name in arrays
        }
        logs = rows_logpdf(Nodes(**given, summed="rows" in given), parts, d)
        pm.Potential("x", (logs * given.get("weights", 1.0)).sum())
    logp: Any = built.logp(jacobian=False)
    data: Any = {
        v: v.type(name=v.name) for v in graph_inputs([logp]) if isinstance(v, SharedVariable)
    }
    logp = graph_replace(logp, data)
    gradients: Any = pytensor.grad(logp, built.value_vars)
    outputs = rewrite_graph(
        [logp, *gradients], include=(), custom_rewrite=in2out(_broadcast_by_numpy)
    )
    return interpreted(outputs)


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
    d, fixed = flat.anchor.shape[-1], flat_data(flat)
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
