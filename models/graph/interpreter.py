"""Run a PyTensor graph on NumPy, with nothing to compile and no state, so threads can share it.

PyTensor's own Python mode spends most of its time checking each small operation's arguments.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from pytensor.graph import Constant, FunctionGraph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.scalar import Add, Mul
from pytensor.tensor.elemwise import Elemwise


def _operation(node: Any) -> Callable[..., list]:
    """NumPy's own function where it gives the same type, and otherwise the Op's."""
    op = node.op
    if isinstance(op, Elemwise) and "float64" in {each.dtype for each in node.inputs}:
        name, arity, _ = getattr(op.scalar_op, "nfunc_spec", None) or ("", 0, 0)
        function = getattr(np, name, None)
        if function and isinstance(op.scalar_op, Add | Mul):
            order = np.argsort([each.dtype != "float64" for each in node.inputs], kind="stable")
            return lambda *values: [np.asarray(reduce(function, [values[i] for i in order]))]
        if function and arity == len(node.inputs):
            return lambda *values: [np.asarray(function(*values))]

    def perform(*values: Any) -> list:
        cells: list[list] = [[None] for _ in node.outputs]
        op.perform(node, list(values), cells)
        return [cell[0] for cell in cells]

    return perform


def interpreted(outputs: list[Any]) -> Callable[[Mapping[str, np.ndarray]], list[np.ndarray]]:
    """A function from the graph's inputs, by name, to these outputs."""
    graph = FunctionGraph(outputs=outputs, clone=True)
    MergeOptimizer().rewrite(graph)
    places = {variable: i for i, variable in enumerate({*graph.variables, *graph.inputs})}
    constants = [each.data if isinstance(each, Constant) else None for each in places]
    nodes = graph.toposort()
    last_use = {each: node for node in nodes for each in node.inputs if each not in graph.outputs}
    steps = [
        (
            _operation(node),
            [places[each] for each in node.inputs],
            [places[each] for each in node.outputs],
            [places[each] for each in node.inputs if last_use.get(each) is node],
        )
        for node in nodes
    ]

    def run(given: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        values: list[Any] = constants.copy()
        for each in graph.inputs:
            values[places[each]] = np.asarray(given[str(each.name)], each.type.dtype)
        for operation, reads, writes, spent in steps:
            for place, value in zip(writes, operation(*[values[i] for i in reads]), strict=True):
                values[place] = value
            for place in spent:
                values[place] = None
        return [values[places[each]] for each in graph.outputs]

    return run
