"""The four densities as one compiled formula.

In terms of q = z·z, a = λ·z and η = 1/ν, with m = ν + d,

    f ∝ (1 + ηq)^(−m/2) T_m(a sqrt(m / (ν + q))).

Symmetric families drop the second factor. At η = 0 the two become exp(−q/2) and Φ(a).
"""

from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.compiling import inlined, internal
from grbmix.models.kernel.elementary import exp, log_of_sum
from grbmix.models.kernel.lanes import Lanes, absolute, splat, sqrt, where
from grbmix.models.kernel.student import fill_tail_polynomials, gamma_ratio, tail

LOG_2PI = np.log(2 * np.pi)


class Tails(NamedTuple):
    """What the density needs of ν."""

    eta: float
    d: int
    growth: float
    """m/ν = 1 + dη."""
    log_constant: float
    slope: float
    """The derivative of `log_constant` in η."""
    peak: float
    """The height of the t_m density at zero."""


@internal
def tails_of(eta: float, d: int, skewed: bool, polynomials: np.ndarray) -> Tails:
    growth, peak = 1 + d * eta, 0.0
    log_ratio, slope = gamma_ratio(eta, d)
    if skewed:
        fill_tail_polynomials(eta / growth, polynomials)
        peak = np.exp(gamma_ratio(eta / growth, 1)[0] - LOG_2PI / 2)
    log_constant = log_ratio - d * LOG_2PI / 2 + np.log(1.0 + skewed)
    return Tails(eta, d, growth, log_constant, slope, peak)


@inlined
def symmetric_part(q: Lanes, tails: Tails) -> tuple[Lanes, Lanes, Lanes]:
    """The log of the first factor, with α = −2 ∂/∂q and the derivative in η."""
    eta = tails.eta
    if eta == 0:
        return q * -0.5, splat(1.0), splat(0.0)
    half_nu = 0.5 / eta
    logarithm = log_of_sum(1.0, q * eta)
    alpha = tails.growth / (q * eta + 1.0)
    by_eta = (logarithm * (2 * half_nu) - q * alpha) * half_nu
    return logarithm * (-half_nu * tails.growth), alpha, by_eta


@inlined
def skew_part(
    q: Lanes, a: Lanes, alpha: Lanes, tails: Tails, polynomials: np.ndarray
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The second factor as exp(shift) × F, with F times its log's derivatives in a and η.

    On the thin side the shift takes the whole decay, so F never underflows.
    """
    eta, epsilon = tails.eta, tails.eta / tails.growth
    if eta == 0:
        root, log_decay = splat(1.0), a * a * -0.5
    else:
        square = a * a * alpha * epsilon  # εt²
        root = sqrt(alpha / (square + 1.0))
        log_decay = log_of_sum(1.0, square) * (-0.5 / epsilon)
    r, thin = absolute(a) * root, a < 0.0
    g = tail(polynomials, 0, r, epsilon)
    decay = where(thin, 1.0, exp(log_decay))
    by_a, by_eta = decay * root * tails.peak, splat(0.0)
    if eta > 0:
        by_epsilon = tail(polynomials, 1, r, epsilon) - g * (r * r * 0.5 + log_decay) * (
            1 / epsilon
        )
        by_freedom = where(thin, by_epsilon, 0.0 - decay * by_epsilon) * (1 / tails.growth**2)
        by_eta = by_freedom + by_a * a * (tails.d - q * alpha) * (0.5 / tails.growth)
    return where(thin, log_decay, 0.0), where(thin, g, 1.0 - decay * g), by_a, by_eta
