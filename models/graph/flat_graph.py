"""The flat PyMC model's log density and gradient, as one graph for any rows and any K."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import graph_inputs, graph_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out

from grbmix.models.coordinates import Flat, Space
from grbmix.models.graph.logpdf import rows_logpdf
from grbmix.models.graph.pymc_model import flat_parts
from grbmix.models.nodes import Nodes
from grbmix.models.parameters import FACTOR
from grbmix.models.spec import Model

_DIMENSIONS = {"means": 2, "covariances": 2, "covariates": 2}


@node_rewriter([pt.second])
def _broadcast_by_numpy(_: Any, node: Any) -> list[Any]:
    """`second`, which gradients use to broadcast, has no NumPy form and would loop in Python."""
    like, value = node.inputs
    return [pt.switch(like, value, value)]


def flat_graph(model: Model, d: int, arrays: tuple[str, ...]) -> Any:
    """For rows that have these `arrays` of `Nodes`."""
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
    return rewrite_graph([logp, *gradients], include=(), custom_rewrite=in2out(_broadcast_by_numpy))
