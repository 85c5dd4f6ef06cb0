"""A model's public parameters in a line, and their labels. Both follow its table of blocks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from grbmix.models.parameters import to_public
from grbmix.models.spec import Block, Model, Scope

_LABELS = {
    "weights": "weight",
    "locations": "location {column[0]}",
    "scales": "scale {column[0]}, {column[1]}",
    "shapes": "shape {column[0]}",
    "nu": "nu",
    "background": "background",
    "weight_slopes": "log weight per {term}",
    "location_slopes": "location {column[0]} per {term}",
}


def _entries(model: Model, d: int) -> Iterator[tuple[int | None, Block, tuple[int, ...]]]:
    """Each row's component (None if shared), block and index. A shared factor is not listed
    as shared, since each shape makes another scale of it."""
    blocks = model.present(d)
    shared = [each.name for each in blocks if each.scope is Scope.SHARED and not each.pattern.ndim]
    for k in [*range(model.components), None]:
        for block in blocks:
            if (block.name in shared) == (k is None):
                free = np.tri(d).T > 0 if block.name == "scales" else block.pattern >= 0
                yield from ((k, block, tuple(index)) for index in np.argwhere(free))


def parameter_index(
    model: Model, classes: Sequence[str], columns: Sequence[str], terms: Sequence[str] = ()
) -> pd.MultiIndex:
    """The labels of `parameter_values`."""
    rows = []
    for k, block, index in _entries(model, len(columns)):
        term, index = (terms[index[0]], index[1:]) if "slopes" in block.name else ("", index)
        label = _LABELS[block.name].format(column=[columns[i] for i in index], term=term)
        rows.append(("shared" if k is None else classes[k], label))
    return pd.MultiIndex.from_tuples(rows, names=["component", "parameter"])


def parameter_values(theta: np.ndarray, model: Model) -> np.ndarray:
    """(..., rows), for a `theta` that may have batch axes."""
    public: dict[str, Any] = to_public(theta)
    entries = _entries(model, theta.shape[-1])
    return np.stack([public[block.name][..., k or 0, *index] for k, block, index in entries], -1)
