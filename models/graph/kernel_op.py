"""The kernel's log-likelihood and gradient as one PyTensor Op."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import types
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op

from grbmix.models.graph.pytensor_internals import callable_from_python, register_for_numba
from grbmix.models.kernel.compiling import VERSION
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.likelihood import link
from grbmix.models.kernel.symbol import LAID_OUT_FOR, SIGNATURE, kernel_symbol
from grbmix.models.storage import source_digest


class KernelLoglik(Op):
    """From (`flattened` points, standardised `theta`) to the log-likelihood and its gradient."""

    __props__ = ("skewed", "noisy")
    default_output = 0

    def __init__(self, skewed: bool, noisy: bool) -> None:
        self.skewed, self.noisy = skewed, noisy

    def make_node(self, *inputs: Any) -> Apply:
        data, theta = (pt.as_tensor(each) for each in inputs)
        return Apply(self, [data, theta], [pt.dscalar(), theta.type()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        for cell, value in zip(output_storage, self.function()(*inputs), strict=True):
            cell[0] = value

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            raise NotImplementedError("the kernel has no second derivatives: use the graph")
        return [grad_not_implemented(self, 0, inputs[0]), cotangents[0] * outputs[1]]

    def function(self) -> Callable[..., tuple[np.ndarray, ...]]:
        link(False)
        link(self.noisy)
        return _caller(self.skewed)


@cache
def _caller(skewed: bool) -> Callable[..., tuple[np.ndarray, ...]]:
    entry: Any = types.ExternalFunction(kernel_symbol(), SIGNATURE)

    def kernel_loglik(data: Any, theta: Any) -> tuple[np.ndarray, ...]:
        if data[LAID_OUT_FOR] != WIDTH or not data.flags.c_contiguous:
            raise ValueError("these rows were laid out for another processor: build the model here")
        (k, rows, d), slabs = theta.shape, np.empty(theta.shape)
        for i in range(k):
            for row in range(rows):
                for j in range(d):
                    slabs[i, row, j] = theta[i, row, j]
        loglik = entry(k, rows, d, skewed, len(data), data.ctypes, slabs.ctypes)
        return np.array(loglik), slabs

    return callable_from_python(kernel_loglik)


@register_for_numba(KernelLoglik)
def _for_numba(op: KernelLoglik, **_: Any) -> tuple[Callable, str]:
    return (
        op.function(),
        f"grbmix-{VERSION}-{source_digest('models/graph/kernel_op.py')}-{op.skewed}",
    )
