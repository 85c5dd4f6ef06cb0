"""The PyMC model's log posterior and gradient, with rows, priors and K left as inputs."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant, graph_inputs, graph_replace, rewrite_graph

from grbmix.models.graph.kernel_op import KernelLoglik
from grbmix.models.graph.pymc_model import empty_model, packed, prior_parts
from grbmix.models.graph.pytensor_internals import numba_function
from grbmix.models.priors import Priors
from grbmix.models.spec import Model
from grbmix.models.variables import split


def log_posterior(model: Model, d: int) -> Callable:
    """A Numba function of the sampler's vector; K, the priors and the aspect; and the points.

    `model` has two components, and stands for any number of them.
    """
    vector, numbers, data = pt.dvector("vector"), pt.dvector("numbers"), pt.dvector("data")
    names = [field.name for field in fields(Priors)]
    with empty_model(model, d) as built:
        parts = prior_parts(Priors(), model, pm.Data("aspect", [1.0] * d), d)
        kernel = KernelLoglik(model.family.skewed, noisy=False)
        pm.Potential("x", kernel(pm.Data("data", [0.0, 0.0]), packed(parts, d, model.covariates)))
    k = numbers[0].astype("int64")
    given = {"component": k, "column": pt.constant(d, dtype="int64"), "data": data}
    given |= {name: numbers[1 + i] for i, name in enumerate(names)}
    given |= {"aspect": numbers[1 + len(names) :][:d], **split(vector, model, d, k)}
    logp: Any = built.logp()
    inputs = [each for each in graph_inputs([logp]) if not isinstance(each, Constant)]
    logp = graph_replace(logp, {each: given[str(each.name)] for each in inputs})
    logp = rewrite_graph(
        logp, include=["canonicalize", "stabilize", "local_remove_check_parameter"]
    )
    outputs: Any = [logp, pt.grad(logp, vector)]
    return numba_function([vector, numbers, data], outputs)
