"""The PyMC model's log posterior and gradient, with rows, priors and K left as inputs."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Constant, graph_inputs, graph_replace, rewrite_graph

from grbmix.inference.bayes.target_vector import split
from grbmix.models.graph.pymc_model import mixture_model
from grbmix.models.graph.pytensor_internals import numba_function
from grbmix.models.parameters import Units
from grbmix.models.priors import Priors
from grbmix.models.spec import Family, Model


def log_posterior(family: Family, d: int, noisy: bool) -> Callable:
    """A Numba function of the unconstrained vector; K, n and the priors; blocks; and variances."""
    rows, units = np.zeros((2, d)), Units(np.zeros(d), np.ones(d))
    model = mixture_model(
        rows, rows if noisy else None, Model(2, family), Priors(), units, kernel=True
    )
    vector, numbers = pt.dvector("vector"), pt.dvector("numbers")
    blocks = pt.dtensor3("blocks")
    variances = pt.dtensor3("variances")
    k = numbers[0].astype("int64")
    given = {"component": k, "column": pt.constant(np.int64(d)), "n": numbers[1]}
    given |= {field.name: numbers[2 + i] for i, field in enumerate(fields(Priors))}
    given |= {"blocks": blocks, "variances": variances, **split(vector, k, d, family)}
    logp: Any = model.logp()
    inputs = [each for each in graph_inputs([logp]) if not isinstance(each, Constant)]
    logp = graph_replace(logp, {each: given[str(each.name)] for each in inputs})
    logp = rewrite_graph(
        logp, include=["canonicalize", "stabilize", "local_remove_check_parameter"]
    )
    outputs: Any = [logp, pt.grad(logp, vector)]
    return numba_function([vector, numbers, blocks, variances], outputs)
