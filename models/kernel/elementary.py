"""exp and log on `Lanes`, good to about 1e-14, in place of the maths library's scalar calls.

Each splits off a power of two and evaluates a polynomial on what is left. The coefficients are
those of the Chebyshev interpolant on that interval, computed here on import.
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
    maximum,
    splat,
)

_LN2 = scalar_log(2)


def _interpolant(function: Callable, degree: int, low: float, high: float) -> np.ndarray:
    series = Chebyshev.interpolate(function, degree, [low, high])
    return series.convert(kind=Polynomial).coef


# exp(f) = 1 + f E(f) for |f| ≤ ln(2)/2.
_E = _interpolant(lambda f: np.expm1(f) / f, 9, -_LN2 / 2, _LN2 / 2)
# log((1 + s) / (1 − s)) = 2s + s³ A(s²) for |s| ≤ 3 − 2√2, with A(v) = Σ 2vᵏ / (2k + 3).
_A = _interpolant(Polynomial(2 / np.arange(3, 41, 2)), 6, 0, (3 - 8**0.5) ** 2)

_ROUNDER = 1.5 * 2.0**52  # Adding this leaves the nearest integer in the low bits.
_TWO_TO_52 = 2.0**52
_EXPONENT_BITS = np.inf
_LOWEST = -300.0  # exp of this is negligible, yet far from the slow subnormal numbers.


@inlined
def polynomial(coefficients: np.ndarray, terms: int, x: Lanes) -> Lanes:
    """Σ coefficients[k] xᵏ over the first `terms`: a constant, so that the loop is unrolled."""
    last = terms - 1
    value = splat(coefficients[last])
    for k in range(last):
        value = value * x + coefficients[last - 1 - k]
    return value


@inlined
def exp(x: Lanes) -> Lanes:
    """exp(max(x, −300)), for x below 709."""
    x = maximum(x, _LOWEST)
    rounded = x * (1 / _LN2) + _ROUNDER
    f = x - (rounded - _ROUNDER) * _LN2
    return add_to_exponent(polynomial(_E, len(_E), f) * f + 1.0, rounded)


@inlined
def log_of_sum(base: float, x: Lanes) -> Lanes:
    """log(base + x). With base 1 it is log1p, precise for the smallest x."""
    power = bitwise_and((x + base) * 2**0.5, _EXPONENT_BITS)
    exponent = exponent_bits_or(power, _TWO_TO_52) - (_TWO_TO_52 + 1023)
    s = (x + (base - power)) / (x + (base + power))
    return (polynomial(_A, len(_A), s * s) * (s * s) + 2.0) * s + exponent * _LN2
