"""Compiled pieces of the Student density and CDF, in terms of η = 1/ν so that ν = ∞ is η = 0."""

from math import log1p

import numpy as np

from grbmix.models.kernel.compiling import internal
from grbmix.models.special.tail_table import SINGLE_TABLES, TABLES, TERMS


@internal
def gamma_ratio(eta: float, d: int) -> tuple[float, float]:
    """log[Γ((ν + d)/2) / Γ(ν/2)] − (d/2) log(ν/2), and its derivative in η."""
    value = slope = 0.0
    for j in range(d % 2, d, 2):
        value += log1p(j * eta)
        slope += j / (1 + j * eta)
    if d % 2:
        # The half step: raise ν by 24 with Γ's recurrence, then use Stirling's series.
        ratio = 1.0
        for j in range(0, 24, 2):
            ratio *= (1 + j * eta) / (1 + (j + 1) * eta)
            slope -= 1 / ((1 + j * eta) * (1 + (j + 1) * eta))
        shrink = 1 / (1 + 24 * eta)
        x = eta * shrink
        v = x * x
        value += np.log(ratio) + 0.5 * log1p(24 * eta)
        value += x * (-1 / 4 + v * (1 / 24 + v * (-1 / 20 + v * 17 / 112)))
        slope += 12 * shrink + (-1 / 4 + v * (1 / 8 + v * (-1 / 4 + v * 17 / 16))) * shrink * shrink
    return value, slope


@internal
def fill_tail_polynomials(
    epsilon: float, single: bool, value: np.ndarray, slope: np.ndarray
) -> None:
    """Reduce both tables to polynomials in w, for 1/ε degrees of freedom."""
    x, tables = 2 * np.sqrt(epsilon) - 1, SINGLE_TABLES if single else TABLES
    previous, chebyshev = x, 1.0
    for term in range(TERMS):
        value[term] = slope[term] = 0.0
    for order in range(tables.shape[1]):
        for term in range(tables.shape[2]):
            value[term] += chebyshev * tables[0, order, term]
            slope[term] += chebyshev * tables[1, order, term]
        previous, chebyshev = chebyshev, 2 * x * chebyshev - previous
