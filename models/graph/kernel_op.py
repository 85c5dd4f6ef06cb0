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
from grbmix.models.kernel.symbol import SIGNATURE, kernel_symbol
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, WEIGHT


class KernelLoglik(Op):
    """From (n, values, variances, log weights, centres, factors, skews, η) to the log-likelihood,
    followed by its gradients in the last five. Values and variances are blocks; see `Points`."""

    __props__ = ("skewed", "noisy")
    default_output = 0

    def __init__(self, skewed: bool, noisy: bool) -> None:
        self.skewed, self.noisy = skewed, noisy

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(each) for each in inputs]
        return Apply(self, tensors, [pt.dscalar(), *(each.type() for each in tensors[3:])])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: list[list[Any]]) -> None:
        for cell, value in zip(
            output_storage, _caller(self.skewed, self.noisy)(*inputs), strict=True
        ):
            cell[0] = value

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        if not all(isinstance(each.type, DisconnectedType) for each in cotangents[1:]):
            raise NotImplementedError("the kernel has no second derivatives: use the graph")
        data = [grad_not_implemented(self, i, inputs[i]) for i in range(3)]
        return data + [cotangents[0] * gradient for gradient in outputs[1:]]


@cache
def _caller(skewed: bool, noisy: bool) -> Callable[..., tuple[np.ndarray, ...]]:
    entry: Any = types.ExternalFunction(kernel_symbol(noisy), SIGNATURE)

    def kernel_loglik(
        n: Any,
        x: Any,
        variances: Any,
        log_weights: Any,
        centres: Any,
        factors: Any,
        skews: Any,
        eta: Any,
    ) -> tuple[np.ndarray, ...]:
        (components, d), rows = centres.shape, int(n.item())
        if x.shape != (-(-rows // WIDTH), d, WIDTH) or (noisy and variances.shape != x.shape):
            raise ValueError("the blocks do not hold n rows of d columns")
        if not (x.flags.c_contiguous and variances.flags.c_contiguous):
            raise ValueError("the blocks must be contiguous")
        theta = np.zeros((components, FACTOR + d, d))
        theta[0, ETA, 0] = eta.item()
        for k in range(components):
            theta[k, WEIGHT, 0] = log_weights[k]
            for i in range(d):
                theta[k, CENTRE, i], theta[k, SHAPE, i] = centres[k, i], skews[k, i]
                for j in range(i + 1):
                    theta[k, FACTOR + i, j] = factors[k, i, j]
        loglik = entry(rows, components, d, skewed, x.ctypes, variances.ctypes, theta.ctypes)
        gradients = theta[:, WEIGHT, 0], theta[:, CENTRE], theta[:, FACTOR:], theta[:, SHAPE]
        return np.array(loglik), *gradients, np.array(theta[0, ETA, 0])

    return callable_from_python(kernel_loglik)


@register_for_numba(KernelLoglik)
def _for_numba(op: KernelLoglik, **_: Any) -> tuple[Callable, str]:
    return _caller(op.skewed, op.noisy), f"grbmix-{VERSION}-{op.skewed}-{op.noisy}"
