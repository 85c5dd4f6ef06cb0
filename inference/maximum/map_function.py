"""The flat PyMC model's log density and gradient, compiled once for any rows and any K.

It runs on NumPy, since MAP takes so few steps that compiling it further would never pay.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import graph_inputs, graph_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out

from grbmix.inference.threads import Threads
from grbmix.models.coordinates import Space, as_point
from grbmix.models.graph.pymc_model import Flat, mixture_model
from grbmix.models.graph.pytensor_internals import input_names, numpy_function
from grbmix.models.parameters import FACTOR, Units, pack, unpack
from grbmix.models.spec import Family, Model

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From a step to the log-likelihood and its gradient, all in the layout of `theta`."""

_CELLS = 1 << 16
"""Rows are taken in blocks of about this many rows × components, to bound the memory."""
_building = threading.Lock()


@node_rewriter([pt.second])
def _broadcast_by_numpy(_: Any, node: Any) -> list[Any]:
    """`second`, which gradients use to broadcast, has no NumPy form and would loop in Python."""
    like, value = node.inputs
    return [pt.switch(like, value, value)]


@cache
def _template(family: Family, d: int, noisy: bool) -> Any:
    rows, units = np.zeros((2, d)), Units(np.zeros(d), np.ones(d))
    flat = Flat(
        pack(np.zeros(2), rows, np.eye(d), 0.0, 0.0),
        Space(family.skewed, family.heavy, 1.0, np.zeros(d)),
    )
    model = mixture_model(rows, rows if noisy else None, Model(2, family), flat, units)
    logp: Any = model.logp(jacobian=False)
    data: Any = {
        v: v.type(name=v.name) for v in graph_inputs([logp]) if isinstance(v, SharedVariable)
    }
    logp = graph_replace(logp, data)
    gradients: Any = pytensor.grad(logp, model.value_vars)
    outputs = rewrite_graph(
        [logp, *gradients], include=(), custom_rewrite=in2out(_broadcast_by_numpy)
    )
    return numpy_function([*model.value_vars, *data.values()], outputs)


_local = threading.local()


def _function(*key: Any) -> Any:
    """This thread's copy: a PyTensor function keeps its inputs in itself."""
    if key not in _local.__dict__.setdefault("copies", {}):
        with _building:
            _local.copies[key] = _template(*key).copy()
    return _local.copies[key]


def objective(
    values: np.ndarray, errors: np.ndarray | None, theta: np.ndarray, space: Space, threads: Threads
) -> Objective:
    """The log-likelihood of `values` under the flat model that is anchored at `theta`."""
    n, d = values.shape
    lower = (slice(None), *np.tril_indices(values.shape[1]))
    family = Family.of(space.skewed, space.heavy)
    size = max(256, _CELLS // len(theta) // (1 if errors is None or not space.heavy else 16))
    fixed = {
        "anchor": as_point(theta, space),
        "blur": space.blur,
        "max_shape": np.array(space.max_shape),
    }
    fixed |= {"component": np.array(len(theta)), "column": np.array(d)}

    def evaluate(step: np.ndarray) -> tuple[float, np.ndarray]:
        weights, centres, factors, shapes, tail = unpack(step)
        inputs = fixed | {
            "weight_steps": weights,
            "centre_steps": centres,
            "factor_steps": factors[lower],
            "shape_steps": shapes,
            "tail_step": tail,
        }

        def block(first: int) -> tuple[float, np.ndarray]:
            part = slice(first, first + size)
            function = _function(family, d, errors is not None)
            given = inputs | {
                "rows": values[part],
                "errors": None if errors is None else errors[part],
            }
            names = input_names(function)
            with np.errstate(all="ignore"):
                loglik, *gradients = function(*(given[name] for name in names))
            by = dict(zip(names, gradients, strict=False))
            tails = by.get("shape_steps", 0.0), by.get("tail_step", 0.0)
            gradient = pack(by["weight_steps"], by["centre_steps"], np.zeros(d), *tails)
            gradient[:, FACTOR:][lower] = by["factor_steps"]
            return float(loglik), gradient

        blocks = [block(0)] if n <= size else list(threads.map(block, range(0, n, size)))
        return sum(loglik for loglik, _ in blocks), np.sum([each for _, each in blocks], axis=0)

    return evaluate
