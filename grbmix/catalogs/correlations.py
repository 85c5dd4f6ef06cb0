"""Correlated errors: from a matrix for each row, or from columns such as x_y_corr and cov_x_y."""

import numpy as np
import pandas as pd

from grbmix.catalogs.meanings import meaning
from grbmix.models.checks import GrbmixError
from grbmix.models.observations import LN10, Errors
from grbmix.tables.headings import key, words
from grbmix.tables.table import Table

_COVARIANCES = ("cov", "covar", "covariance")
_MARKS = (*_COVARIANCES, "corr", "correlation", "rho")
_LEAST_SIGMAS = 3
"""Nearer to zero than this, a value's logarithm has no error that is even roughly normal."""


def pair_columns(table: Table, labels: list[str]) -> dict[tuple[int, int], str]:
    """The column that holds the correlation or covariance of each pair of `labels`, by position."""
    at = {x: i for i, label in enumerate(labels) for x in (meaning(label).quantity, key(label))}
    pairs = {}
    for label in table.labels:
        said = words(label)
        if len(said) > 1 and (said[0] in _MARKS or said[-1] in _MARKS):
            both = "".join(said[1:] if said[0] in _MARKS else said[:-1])
            for cut in range(len(both)):
                if both[:cut] in at and both[cut:] in at:
                    first, second = sorted((at[both[:cut]], at[both[cut:]]))
                    pairs[first, second] = label
    return pairs


def is_covariance(label: str) -> bool:
    return words(label)[0] in _COVARIANCES or words(label)[-1] in _COVARIANCES


def from_columns(table: Table, pairs: dict[tuple[int, int], str], sizes: np.ndarray) -> np.ndarray:
    """(n, d, d) correlations, given (n, d) errors in the table's units. A blank is zero."""
    found = np.tile(np.eye(sizes.shape[1]), (len(table), 1, 1))
    for (i, j), label in pairs.items():
        if i != j:
            with np.errstate(divide="ignore", invalid="ignore"):
                scale = sizes[:, i] * sizes[:, j] if is_covariance(label) else 1
                found[:, i, j] = found[:, j, i] = np.nan_to_num(table.numbers(label) / scale)
    return found


def from_matrices(matrices: np.ndarray, rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """(n, d) errors and (n, d, d) correlations. A negative variance gives a negative error."""
    if matrices.shape != (rows, width, width):
        raise GrbmixError(
            f"error_matrices has shape {matrices.shape}, and needs a matrix of the fitted columns "
            f"for each of the source's rows: {(rows, width, width)}"
        )
    variances = np.einsum("nii->ni", matrices)
    sizes = np.sign(variances) * np.sqrt(np.abs(variances))
    with np.errstate(divide="ignore", invalid="ignore"):
        found = np.nan_to_num(matrices / (sizes[:, :, None] * sizes[:, None]))
    found[:, *np.diag_indices(width)] = 1
    return sizes, found


def correlated(
    errors: Errors, values: np.ndarray, correlations: np.ndarray, names: pd.Index
) -> Errors:
    """The errors on the fitted scale, which the likelihood needs if they are correlated."""
    sizes, (divisor, divisor_error) = errors.below, errors.divisors
    with np.errstate(all="ignore"):
        relative = np.sign(sizes) * np.hypot(sizes / errors.measured, divisor_error / divisor)
        bounded = correlations.clip(-2, 2)
    faults = {
        "an error matrix that is not symmetric and positive semi-definite, or a correlation "
        "beyond ±1": (np.abs(bounded - bounded.mT).max(axis=(1, 2)) > 1e-6)
        | (np.linalg.eigvalsh(bounded)[:, 0] < -1e-6)
        | (sizes < 0).any(axis=1),
        "upper and lower errors that differ, and correlated errors must be symmetric": (
            np.abs(errors.above - sizes) > 0
        ).any(axis=1),
        f"a value within {_LEAST_SIGMAS} errors of zero, so correlated errors cannot be carried to "
        "its logarithm: give logarithms and their errors, or fit without logarithms": (
            errors.linear & ((relative * _LEAST_SIGMAS > 1) | (errors.measured <= 0))
        ).any(axis=1),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise GrbmixError(f"row {names[rows.argmax()]} has {fault}")
    sizes = np.where(errors.linear, relative / LN10, sizes)
    return Errors((False,) * values.shape[1], values, sizes, sizes, correlations=correlations)
