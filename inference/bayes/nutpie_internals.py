"""All that grbmix uses of nutpie beyond its published interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
from nutpie.compile_pymc import CompiledPyMCModel

BAD_POINT = 3
"""The status of a callback that nutpie takes for a divergence rather than a failure."""


def from_callbacks(
    density: Any, recorder: Any, data: np.ndarray, size: int, initial: Callable[[Any], np.ndarray]
) -> CompiledPyMCModel:
    """A model for `nutpie.sample`, whose one variable, "vector", has `size` numbers.

    Both callbacks are C functions whose last argument points to `data`.
    """
    return CompiledPyMCModel(
        compiled_logp_func=density,
        compiled_expand_func=recorder,
        initial_point_func=initial,
        user_data=data,
        shape_info=(["vector"], [slice(size)], [(size,)]),
        n_expanded=size,
        _n_dim=size,
        _shapes={"vector": (size,)},
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )


def arrow_batches(trace: Any) -> tuple[list[Any], list[Any]]:
    """A raw trace's draws and its statistics, each with one batch for each chain."""
    return trace.get_arrow_trace()
