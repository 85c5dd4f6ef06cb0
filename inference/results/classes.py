"""How components are ordered and tabulated."""

import numpy as np
import pandas as pd

from grbmix.models.parameters import ETA, WEIGHT, to_public
from grbmix.models.spec import Family


def permute(theta: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Move each component's parameters together. Both arguments may have batch axes."""
    moved = np.take_along_axis(theta, order[..., None, None], axis=-3)
    moved[..., ETA, 0] = theta[..., ETA, 0]
    return moved


def padded(theta: np.ndarray, components: int) -> np.ndarray:
    """The same density with more components: the heaviest is shared among copies of itself."""
    heaviest, extra = theta[:, WEIGHT, 0].argmax(), components - len(theta)
    full = np.concatenate([theta, theta[[heaviest] * extra]])
    full[[heaviest, *range(len(theta), components)], WEIGHT, 0] -= np.log(1 + extra)
    full[1:, ETA] = 0
    return full


def parameter_index(names: list[str], columns: list[str], family: Family) -> pd.MultiIndex:
    """The labels of `parameter_values`."""
    labels = ["weight", *(f"location {column}" for column in columns)]
    labels += [
        f"scale {columns[i]}, {columns[j]}" for i, j in np.transpose(np.triu_indices(len(columns)))
    ]
    labels += [f"shape {column}" for column in columns] * family.skewed
    rows = [(name, label) for name in names for label in labels] + [("shared", "nu")] * family.heavy
    return pd.MultiIndex.from_tuples(rows, names=["component", "parameter"])


def parameter_values(theta: np.ndarray, family: Family) -> np.ndarray:
    """(..., rows): the public parameters in a line."""
    weights, locations, scales, shapes, eta = to_public(theta)
    parts = [weights[..., None], locations, scales[..., *np.triu_indices(theta.shape[-1])]]
    values = np.concatenate(parts + [shapes] * family.skewed, axis=-1).reshape(
        *theta.shape[:-3], -1
    )
    with np.errstate(divide="ignore"):
        return np.concatenate([values] + [1 / np.asarray(eta)[..., None]] * family.heavy, axis=-1)
