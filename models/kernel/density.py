"""The four densities as one compiled formula.

In terms of q = z·z, a = λ·z and η = 1/ν, with m = ν + d,

    f ∝ (1 + ηq)^(−m/2) T_m(a sqrt(m / (ν + q))).

Symmetric families drop the second factor. At η = 0 the two become exp(−q/2) and Φ(a).
"""

from typing import Any

import numpy as np

from grbmix.models.kernel.compiling import inlined, internal
from grbmix.models.kernel.elementary import exp, log_of_sum, polynomial
from grbmix.models.kernel.lanes import Lanes, absolute, is_single, splat, sqrt, where
from grbmix.models.kernel.student import fill_tail_polynomials, gamma_ratio
from grbmix.models.special.tail_table import KNEE, SINGLE_TERMS, TERMS

LOG_2PI = np.log(2 * np.pi)

TAILS = np.dtype(
    [
        ("eta", float),
        ("nu", float),
        ("d", float),
        ("growth", float),  # m/ν = 1 + dη
        ("shrinkage", float),  # Its inverse.
        ("log_constant", float),
        ("slope", float),  # The derivative of `log_constant` in η.
        ("peak", float),  # The height of the t_m density at zero.
        ("reach", float),  # This and the two polynomials give the Student CDF: see `tail_table`.
        ("value", float, TERMS),
        ("by_epsilon", float, TERMS),
    ]
)
type Tails = Any
"""In annotations: one record of `TAILS`, which holds what the density needs of one ν."""


@internal
def fill_tails(tails: Tails, eta: float, d: int, skewed: bool, single: bool) -> None:
    tails.eta, tails.nu, tails.d = eta, 1 / eta, d
    tails.growth, tails.shrinkage = 1 + d * eta, 1 / (1 + d * eta)
    log_ratio, tails.slope = gamma_ratio(eta, d)
    tails.log_constant = log_ratio - d * LOG_2PI / 2 + np.log(1.0 + skewed)
    if skewed:
        epsilon = eta * tails.shrinkage
        fill_tail_polynomials(epsilon, single, tails.value, tails.by_epsilon)
        tails.peak = np.exp(gamma_ratio(epsilon, 1)[0] - LOG_2PI / 2)
        tails.reach = 2 + 2 * KNEE * np.sqrt(epsilon)


@inlined
def symmetric_part(q: Lanes, tails: Tails) -> tuple[Lanes, Lanes, Lanes]:
    """The log of the first factor, with α = −2 ∂/∂q and the derivative in η."""
    eta = tails.eta
    if eta == 0:
        return q * -0.5, splat(1.0, q), splat(0.0, q)
    logarithm = log_of_sum(1.0, q * eta)
    alpha = tails.growth / (q * eta + 1.0)
    by_eta = (logarithm * tails.nu - q * alpha) * (0.5 * tails.nu)
    return logarithm * (-0.5 * tails.nu * tails.growth), alpha, by_eta


@inlined
def skew_part(q: Lanes, a: Lanes, alpha: Lanes, tails: Tails) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The second factor as exp(shift) × F, with F times its log's derivatives in a and η.

    On the thin side the shift takes the whole decay, so F never underflows.
    """
    eta, freedom = tails.eta, tails.nu * tails.growth
    if eta == 0:
        root, log_decay = splat(1.0, q), a * a * -0.5
    else:
        square = a * a * alpha * (eta * tails.shrinkage)  # εt²
        root = sqrt(alpha / (square + 1.0))
        log_decay = log_of_sum(1.0, square) * (-0.5 * freedom)
    r, thin = absolute(a) * root, a < 0.0
    inverse = 1.0 / (r + KNEE)
    w = r * inverse * tails.reach - 1.0
    terms = SINGLE_TERMS if is_single(q) else TERMS
    g = polynomial(tails.value, terms, w) * inverse
    decay = where(thin, 1.0, exp(log_decay))
    by_a, by_eta = decay * root * tails.peak, splat(0.0, q)
    if eta > 0:
        by_epsilon = polynomial(tails.by_epsilon, terms, w) * (r + KNEE)
        by_epsilon -= g * (r * r * 0.5 + log_decay) * freedom
        by_freedom = where(thin, by_epsilon, 0.0 - decay * by_epsilon) * tails.shrinkage
        by_eta = (by_freedom + by_a * a * (tails.d - q * alpha) * 0.5) * tails.shrinkage
    return where(thin, log_decay, 0.0), where(thin, g, 1.0 - decay * g), by_a, by_eta
