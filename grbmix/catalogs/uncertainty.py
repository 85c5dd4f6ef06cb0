"""Catalogue errors, carried over to ratios and logarithms."""

import numpy as np
from numpy.typing import ArrayLike


def log_errors(values: ArrayLike, errors: ArrayLike) -> np.ndarray:
    """asinh(σ / x) / ln 10: the error of log10 x, for a positive x with error σ.

    For small errors this is the first-order rule σ / (x ln 10). It is the half-width of the
    interval x/f to x·f that is 2σ long, so it stays meaningful when σ exceeds x.
    A missing error stays NaN and a negative one stays negative.
    """
    return np.arcsinh(np.divide(errors, values, dtype=float)) / np.log(10)


def in_quadrature(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """√(a² + b²), made negative where either error is, so that a bad error is not hidden."""
    return np.where((first < 0) | (second < 0), -1, 1) * np.hypot(first, second)
