"""The densities as PyTensor graphs. This is their definition; the kernel is checked against it.

`a` or `skews` is None for a symmetric family, and `eta` = 1/ν is None for normal tails. Likewise
for every other part that a model lacks.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.polynomial.chebyshev import chebval
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable as Tensor

from grbmix.models.nodes import Nodes
from grbmix.models.parameters import SPREAD, B, Parts
from grbmix.models.special.scale_grid import LOG_NEGLIGIBLE, MAX_NODES, TOP_NODE, peak, spacing
from grbmix.models.special.tail_table import KNEE, ORDERS, TAIL, TERMS


def log_cdf(t: Tensor, epsilon: Tensor | None) -> Tensor:
    """log T_m(t) for m = 1/ε, or log Φ(t): finite in the far tail. See `tail_table`."""
    thin = t < 0
    r = pt.switch(thin, -t, t)  # Not abs, whose gradient at zero is zero.
    coefficients: Any
    if epsilon is None:
        log_decay, reach, coefficients = -0.5 * t**2, 2.0, chebval(-1, TAIL)
    else:
        square = epsilon * t**2
        log_decay = pt.log1p(square) * (-0.5 / epsilon)
        r = r / pt.sqrt(1 + square)
        reach, orders = 2 + 2 * KNEE * pt.sqrt(epsilon), np.arange(ORDERS)
        # The Chebyshev polynomials of 2√ε − 1, in a form that is precise for small ε.
        angles = 2.0 * orders * pt.arcsin(epsilon**0.25)[..., None]
        coefficients = pt.dot(pt.cos(angles), (-1.0) ** orders[:, None] * TAIL)
    w, series = reach * r / (r + KNEE) - 1, coefficients[..., TERMS - 1]
    for term in reversed(range(TERMS - 1)):
        series = series * w + coefficients[..., term]
    log_tail = log_decay + pt.log(series / (r + KNEE))
    return pt.switch(thin, log_tail, pt.log1p(-pt.exp(log_tail)))


def _gamma_ratio(eta: Tensor, d: Any) -> Tensor:
    """log[Γ((ν + d)/2) / Γ(ν/2)] − (d/2) log(ν/2). For large ν that cancels, so a series serves."""
    half_nu = 0.5 / eta
    direct = pt.gammaln(half_nu + d / 2) - pt.gammaln(half_nu) - d / 2 * pt.log(half_nu)
    series = eta * d * (d - 2) * (1 / 4 - eta * (d - 1) / 12 + eta**2 * d * (d - 2) / 24)
    return pt.switch(eta < 1e-4, series, direct)


def log_standard_density(q: Tensor, a: Tensor | None, eta: Tensor | None, d: Any) -> Tensor:
    """The log density of z = Σ^(−1/2)(x − μ), from q = z·z and a = λ·z."""
    constant = -d / 2 * np.log(2 * np.pi) + (0.0 if a is None else np.log(2))
    if eta is None:
        return constant - q / 2 if a is None else constant - q / 2 + log_cdf(a, None)
    growth = 1 + d * eta
    value = constant + _gamma_ratio(eta, d) - growth / (2 * eta) * pt.log1p(eta * q)
    return (
        value if a is None else value + log_cdf(a * pt.sqrt(growth / (1 + eta * q)), eta / growth)
    )


def _log_sum_exp(terms: Tensor) -> Tensor:
    """Over the first axis."""
    top = disconnected_grad(terms.max(axis=0))
    return top + pt.log(pt.exp(terms - top).sum(axis=0))


def natural(centres: Tensor, factors: Tensor, skews: Tensor | None) -> tuple[Any, Any, Any]:
    """μ, Σ and Δ from the parameters of `models.parameters`."""
    if skews is None:
        return centres, factors @ factors.mT, None
    offsets = (factors * skews[:, None]).sum(-1) / pt.sqrt(1 + SPREAD * (skews**2).sum(-1))[:, None]
    scales = factors @ factors.mT + B**2 * offsets[:, :, None] * offsets[:, None]
    return centres - B * offsets, scales, offsets


def _exact_terms(gaps: Tensor, parts: Parts, d: int) -> Tensor:
    """(K, n) component log densities, from (K, d, n) values of x − μ."""
    factors, skews = parts.factors, parts.skews
    eta = None if parts.etas is None else parts.etas[:, None]
    # An upper triangle is inverted with no row swaps, so only a zero on its diagonal could raise.
    y = pt.linalg.inv(factors.mT + np.finfo(float).tiny * np.eye(d)).mT @ gaps
    q, a = (y**2).sum(1), None
    log_root = pt.log((factors * np.eye(d)).sum(-1)).sum(-1, keepdims=True)
    if skews is not None:  # L⁻¹ΣL⁻ᵀ is stretched along ℓ, by `widening`.
        square = (skews**2).sum(-1, keepdims=True)
        widening = (1 + square) / (1 + SPREAD * square)
        a = ((skews / pt.sqrt(widening))[:, :, None] * y).sum(1)
        q = q - B**2 / (1 + SPREAD * square) * a**2
        log_root = log_root + pt.log(widening) / 2
    return log_standard_density(q, a, eta, d) - log_root


def _noisy_terms(gaps: Tensor, noise: Tensor, parts: Parts, gains: Tensor, d: int) -> Tensor:
    """(J, K, n) log densities, given each of (J, K) values of 1/U; see `noisy_pass`."""
    _, scales, offsets = natural(parts.centres, parts.factors, parts.skews)
    gain = gains[:, :, None]
    # Gaussian elimination of [C, x − μ, D], held as a lower triangle, gives every product with C⁻¹.
    rows = [
        [gain * scales[:, i, j, None] + noise[:, i * (i + 1) // 2 + j] for j in range(i + 1)]
        for i in range(d)
    ]
    rows.append([*(gaps[:, i] for i in range(d)), 0])
    if offsets is not None:
        rows.append([*(pt.sqrt(gain) * offsets[:, i, None] for i in range(d)), 0, 1])
    for pivot in range(d):
        for i in range(pivot + 1, len(rows)):
            ratio = rows[i][pivot] / rows[pivot][pivot]
            for j in range(pivot + 1, i + 1):
                rows[i][j] -= ratio * rows[j][pivot]
    a = None if offsets is None else -rows[-1][-2] / pt.sqrt(rows[-1][-1])
    return (
        log_standard_density(-rows[d][d], a, None, d)
        - sum(pt.log(rows[i][i]) for i in range(d)) / 2
    )


def _convolved_terms(gaps: Tensor, noise: Tensor, parts: Parts, d: int) -> Tensor:
    """(K, n) component log densities, convolved with the errors."""
    at_one = _noisy_terms(gaps, noise, parts, pt.ones((1, 1)), d)[0]
    if (eta := parts.etas) is None:
        return at_one
    numbers = TOP_NODE - np.arange(MAX_NODES, dtype=float)[:, None]
    t = pt.log(peak(eta, d)) + spacing(eta, d) * numbers
    log_nodes = (t - pt.expm1(t)) / (2 * eta)
    log_nodes -= _log_sum_exp(log_nodes)
    # Keep the scales that the worst-fitted row needs, judging its distance by its normal density.
    heights = _noisy_terms(pt.zeros_like(gaps), noise, parts, pt.ones((1, 1)), d)[0]
    weights = parts.log_weights[:, None]
    fall = ((weights + heights).max(axis=0) - (weights + at_one).max(axis=0)).max()
    depth = (0.5 / eta + d / 2) * pt.log1p(2 * eta * pt.maximum(fall, 0))
    count = ((log_nodes > LOG_NEGLIGIBLE - depth) | (t > 0)).sum(axis=0).max()
    terms = _noisy_terms(gaps, noise, parts, pt.exp(-t[:count]), d)
    return _log_sum_exp(terms + log_nodes[:count, :, None])


def rows_logpdf(nodes: Nodes, parts: Parts, d: int) -> Tensor:
    """The log density of each row that a group of nodes holds.

    The group's arrays may be tensors. If it is summed, its `rows` count from 0.
    """
    means, z = pt.as_tensor(nodes.means), nodes.covariates
    gaps = means.T[None] - natural(parts.centres, parts.factors, parts.skews)[0][:, :, None]
    log_weights = parts.log_weights[:, None]
    if parts.centre_slopes is not None:
        gaps -= (parts.centre_slopes[..., None] * pt.as_tensor(z).T[:, None]).sum(axis=1)
    if parts.weight_slopes is not None:
        log_weights += (parts.weight_slopes[..., None] * pt.as_tensor(z).T).sum(axis=1)
        log_weights -= _log_sum_exp(log_weights)
    if nodes.covariances is None:
        terms = _exact_terms(gaps, parts, d)
    else:
        terms = _convolved_terms(gaps, pt.as_tensor(nodes.covariances), parts, d)
    logs = _log_sum_exp(log_weights + terms)
    if parts.background is not None:
        share = parts.background[0]
        logs = _log_sum_exp(pt.stack([logs + pt.log1p(-share), nodes.background + pt.log(share)]))
    if nodes.log_weights is not None:
        logs += nodes.log_weights
    if not nodes.summed:
        return logs
    rows, order = pt.as_tensor(nodes.rows), pt.argsort(logs)
    nothing = pt.zeros((rows[-1] + 1,))
    top = disconnected_grad(nothing[rows[order]].set(logs[order]))  # The last one written stays.
    return top + pt.log(nothing[rows].inc(pt.exp(logs - top[rows])))
