"""Run a PyTensor graph on NumPy, with nothing to compile and no state, so threads can share it.

PyTensor's own Python mode spends most of its time checking each small operation's arguments.
"""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph import Constant, FunctionGraph
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.scalar import Add, Mul
from pytensor.tensor.elemwise import Elemwise


def _apply(function: Callable, *values: Any) -> list:
    return [np.asarray(function(*values))]


def _fold(function: Callable, order: list[int], *values: Any) -> list:
    return [np.asarray(reduce(function, [values[i] for i in order]))]


def _perform(node: Any, *values: Any) -> list:
    cells: list[list] = [[None] for _ in node.outputs]
    node.op.perform(node, list(values), cells)
    return [cell[0] for cell in cells]


def _operation(node: Any) -> Callable[..., list]:
    """NumPy's own function where it gives the same type, and otherwise the Op's."""
    op = node.op
    if isinstance(op, Elemwise) and "float64" in {each.dtype for each in node.inputs}:
        name, arity, _ = getattr(op.scalar_op, "nfunc_spec", None) or ("", 0, 0)
        function = getattr(np, name, None)
        if function and isinstance(op.scalar_op, Add | Mul):
            order = np.argsort([each.dtype != "float64" for each in node.inputs], kind="stable")
            return partial(_fold, function, order.tolist())
        if function and arity == len(node.inputs):
            return partial(_apply, function)
    return partial(_perform, node.clone_with_new_inputs([each.type() for each in node.inputs]))


class Program(NamedTuple):
    """A graph as a flat list of steps, each of which reads and writes numbered places."""

    constants: list[Any]
    inputs: list[tuple[str, str, int]]
    """The name, type and place of each."""
    steps: list[tuple[Callable[..., list], list[int], list[int], list[int]]]
    """An operation, the places that it reads and writes, and those that it is the last to read."""
    outputs: list[int]

    @classmethod
    def of(cls, outputs: list[Any]) -> "Program":
        graph = FunctionGraph(outputs=outputs, clone=True)
        MergeOptimizer().rewrite(graph)
        places = {variable: i for i, variable in enumerate({*graph.variables, *graph.inputs})}
        nodes = graph.toposort()
        last = {each: node for node in nodes for each in node.inputs if each not in graph.outputs}
        steps = [
            (
                _operation(node),
                [places[each] for each in node.inputs],
                [places[each] for each in node.outputs],
                [places[each] for each in node.inputs if last.get(each) is node],
            )
            for node in nodes
        ]
        return cls(
            [each.data if isinstance(each, Constant) else None for each in places],
            [(str(each.name), each.type.dtype, places[each]) for each in graph.inputs],
            steps,
            [places[each] for each in graph.outputs],
        )

    def __call__(self, given: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """From the graph's inputs, by name, to its outputs."""
        values = self.constants.copy()
        for name, dtype, place in self.inputs:
            values[place] = np.asarray(given[name], dtype)
        for operation, reads, writes, spent in self.steps:
            for place, value in zip(writes, operation(*[values[i] for i in reads]), strict=True):
                values[place] = value
            for place in spent:
                values[place] = None
        return [values[place] for place in self.outputs]
