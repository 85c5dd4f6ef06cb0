"""The Student CDF as a table of polynomial coefficients, for all degrees of freedom m ≥ 1.

With ε = 1/m and r = |t| / sqrt(1 + εt²),

    T_m(−|t|) = (1 + εt²)^(−m/2) G(r, ε).

The first factor holds the whole decay, so logarithms stay exact however far out t lies, and G
is smooth: at ε = 0 it is the normal Mills ratio over √(2π). (r + 4) G is tabulated as a
polynomial in w = 2r(1 + 4√ε) / (r + 4) − 1 and a Chebyshev series in 2√ε − 1; both run over
[−1, 1]. Its relative error is under 1e-11; a shorter table, for single precision, has 2e-6.
"""

import numpy as np
from numpy.polynomial import chebyshev

KNEE = 4.0
TERMS, SINGLE_TERMS = 16, 8
ORDERS = 28


def _integral(r: np.ndarray, epsilon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """H = ∫₀^∞ e⁻ˣ [r² + (1 − εr²)(1 − e^(−2εx)) / ε]^(−1/2) dx, and ∂log H/∂ε at fixed t."""
    steps = np.arange(-4.5, 4, 1 / 10)  # A double-exponential rule.
    x = np.exp(steps - np.exp(-steps))
    weights = x * (1 + np.exp(-steps)) * np.exp(-x)
    square, epsilon = r[..., None] ** 2, epsilon[..., None]
    growth = -np.expm1(-2 * epsilon * x) / epsilon
    growth_slope = (2 * x * np.exp(-2 * epsilon * x) - growth) / epsilon
    bracket = square + (1 - epsilon * square) * growth
    integrand = 1 / np.sqrt(bracket)
    log_slope = (square - (1 - epsilon * square) * growth_slope / bracket) / 2
    return integrand @ weights, (integrand * log_slope) @ weights / (integrand @ weights)


def _tabulate(orders: int, terms: int) -> np.ndarray:
    """Interpolate G = H(r) / 2H(0) and its slope at Chebyshev points."""
    w, order = chebyshev.chebpts1(terms), chebyshev.chebpts1(orders)
    root, share = (order[:, None] + 1) / 2, (w + 1) / 2
    r = KNEE * share / (1 + KNEE * root - share)
    h, slope = _integral(r, root**2)
    h_zero, slope_zero = _integral(0 * root, root**2)
    g = h / (2 * h_zero)
    both = np.array([g * (r + KNEE), g * (slope - slope_zero) / (r + KNEE)])
    by_order = np.linalg.solve(chebyshev.chebvander(order, orders - 1), both)
    return np.ascontiguousarray(np.linalg.solve(np.vander(w, increasing=True), by_order.mT).mT)


# (ORDERS, TERMS) coefficients of (r + 4) G, and of ∂G/∂ε at fixed t over (r + 4).
TAIL, TAIL_SLOPE = TABLES = _tabulate(ORDERS, TERMS)
SINGLE_TABLES = _tabulate(ORDERS // 2, SINGLE_TERMS)
