"""Random draws, from X = μ + U^(−1/2) (Δ|Z₀| + Γ^(1/2) Z) with U ~ Gamma(ν/2, rate ν/2)."""

import numpy as np

from grbmix.models.parameters import BACKGROUND, SPREAD, B, offsets, unpack


def draw_components(
    rng: np.random.Generator, theta: np.ndarray, which: np.ndarray, eta: np.ndarray | float
) -> np.ndarray:
    """One draw from each of the components `theta[which]`: (n, d). η is one number, or n."""
    _, centres, factors, skews, *_ = unpack(theta)
    n, d, deltas = len(which), theta.shape[-1], offsets(theta)
    # Γ^(1/2) = L (I − SPREAD eeᵀ)^(1/2) with e = L⁻¹Δ, which is L less a multiple of Δℓᵀ.
    squeeze = SPREAD / (1 + np.sqrt(1 + SPREAD * (skews**2).sum(-1, keepdims=True)))
    roots = factors - deltas[:, :, None] * (squeeze * skews)[:, None]
    noise, rows = rng.standard_normal((d, n)), np.zeros((d, n))
    for i in range(d):
        for j in range(d):
            rows[i] += roots[:, i, j].take(which) * noise[j]
    if skews.any():
        rows += deltas.T.take(which, axis=1) * np.abs(rng.standard_normal(n))
    if np.any(eta):
        half_nu = 0.5 / np.maximum(eta, 1e-30)
        rows /= np.sqrt(rng.standard_gamma(half_nu, n) / half_nu)
    return np.ascontiguousarray((rows + (centres - B * deltas).T.take(which, axis=1)).T)


def draw_mixture(
    rng: np.random.Generator,
    theta: np.ndarray,
    n: int,
    covariates: np.ndarray | None = None,
    box: np.ndarray | None = None,
) -> np.ndarray:
    """(n, d) draws from a mixture, at (n, p) `covariates`. Its background fills `box`."""
    parts, chances = unpack(theta), rng.random(n)
    if covariates is None or not parts.weight_slopes.size:
        which = np.searchsorted(np.cumsum(np.exp(parts.log_weights))[:-1], chances, side="right")
        rows = draw_components(rng, theta, which, parts.etas[which])
    else:
        logits = parts.log_weights + covariates @ parts.weight_slopes.T
        ends = np.cumsum(np.exp(logits - logits.max(axis=1, keepdims=True)), axis=1)
        which = (ends[:, :-1] <= chances[:, None] * ends[:, -1:]).sum(axis=1)
        rows = draw_components(rng, theta, which, parts.etas[which])
        rows += np.einsum("np,npd->nd", covariates, parts.centre_slopes[which])
    if box is not None and (share := theta[0, BACKGROUND, 0]):
        outlying = rng.random(n) < share
        rows[outlying] = rng.uniform(box[0], box[1], (outlying.sum(), box.shape[1]))
    return rows
