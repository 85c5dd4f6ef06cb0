"""exp and log on `Lanes`, in place of the maths library's scalar calls.

Each splits off a power of two and evaluates a polynomial on what is left. The coefficients are
those of the Chebyshev interpolant on that interval, computed here on import. They are good to about
1e-14 in double precision, and 1e-6 in single.
"""

from collections.abc import Callable
from math import log as scalar_log

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from grbmix.models.kernel.compiling import inlined
from grbmix.models.kernel.lanes import (
    Lanes,
    add_to_exponent,
    bitwise_and,
    exponent_bits_or,
    is_single,
    maximum,
    splat,
)

_LN2 = scalar_log(2)


def _interpolant(function: Callable, degree: int, low: float, high: float) -> np.ndarray:
    series = Chebyshev.interpolate(function, degree, [low, high])
    return series.convert(kind=Polynomial).coef


def _exp_series(degree: int) -> np.ndarray:
    """exp(f) = 1 + f E(f) for |f| ≤ ln(2)/2."""
    return _interpolant(Polynomial(1 / np.arange(1.0, 20).cumprod()), degree, -_LN2 / 2, _LN2 / 2)


def _log_series(degree: int) -> np.ndarray:
    """log((1 + s) / (1 − s)) = 2s + s³ A(s²) for |s| ≤ 3 − 2√2, with A(v) = Σ 2vᵏ / (2k + 3)."""
    return _interpolant(Polynomial(2 / np.arange(3, 41, 2)), degree, 0, (3 - 8**0.5) ** 2)


_E, _SINGLE_E, _A, _SINGLE_A = _exp_series(9), _exp_series(4), _log_series(6), _log_series(2)
_EXPONENT_BITS = np.inf


@inlined
def polynomial(coefficients: np.ndarray, terms: int, x: Lanes) -> Lanes:
    """Σ coefficients[k] xᵏ over the first `terms`: a constant, so that the loop is unrolled."""
    last = terms - 1
    value = splat(coefficients[last], x)
    for k in range(last):
        value = value * x + coefficients[last - 1 - k]
    return value


@inlined
def exp(x: Lanes) -> Lanes:
    """It stops falling where it is negligible, yet far from the slow subnormal numbers."""
    lowest, whole, series = (-40.0, 2.0**23, _SINGLE_E) if is_single(x) else (-300.0, 2.0**52, _E)
    x = maximum(x, lowest)
    rounded = x * (1 / _LN2) + 1.5 * whole  # This leaves the nearest integer in the low bits.
    f = x - (rounded - 1.5 * whole) * _LN2
    return add_to_exponent(polynomial(series, len(series), f) * f + 1.0, rounded)


@inlined
def log_of_sum(base: float, x: Lanes) -> Lanes:
    """log(base + x). With base 1 it is log1p, precise for the smallest x."""
    bias, whole, series = (127, 2.0**23, _SINGLE_A) if is_single(x) else (1023, 2.0**52, _A)
    power = bitwise_and((x + base) * 2**0.5, _EXPONENT_BITS)
    exponent = exponent_bits_or(power, whole) - (whole + bias)
    s = (x + (base - power)) / (x + (base + power))
    return (polynomial(series, len(series), s * s) * (s * s) + 2.0) * s + exponent * _LN2
