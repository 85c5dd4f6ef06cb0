"""One pass over rows that carry no measurement errors."""

import numpy as np

from grbmix.models.kernel.compiling import internal
from grbmix.models.kernel.density import skew_part, symmetric_part, tails_of
from grbmix.models.kernel.elementary import exp, log_of_sum
from grbmix.models.kernel.lanes import (
    WIDTH,
    add_product,
    lane_numbers,
    maximum,
    rows_of,
    splat,
    total,
    where,
)
from grbmix.models.kernel.points import Points
from grbmix.models.kernel.score import (
    BY_ETA,
    MEMBERS,
    MOMENTS,
    VECTORS,
    Scratch,
    change_basis,
    collect_sums,
    dot,
    sums_each,
)
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT, B

# What is kept of each component between the loops over a block; its d residuals follow.
_LOG, _F, _F_ALPHA, _F_BETA, _F_BY_ETA, _RESIDUAL = range(6)


@internal
def _fill_frames(theta: np.ndarray, frames: np.ndarray) -> None:
    """With y = L⁻¹(x − μ), a = s·y and q = y·y − ca².

    A frame holds log w − log|Σ|/2 in WEIGHT, c in ETA, −L⁻¹μ in CENTRE, s in SHAPE and L⁻¹ in
    FACTOR.
    """
    components, _, d = theta.shape
    for k in range(components):
        part, frame = theta[k], frames[k]
        square = dot(part[SHAPE], part[SHAPE])
        shrink = 1 / np.sqrt(1 + SPREAD * square)
        narrowing = 1 / (shrink * np.sqrt(1 + square))
        frame[WEIGHT, 0] = part[WEIGHT, 0] + np.log(narrowing)
        frame[ETA, 0] = (B * shrink) ** 2
        for i in range(d):
            frame[WEIGHT, 0] -= np.log(part[FACTOR + i, i])
            for j in range(i + 1):
                entry = 1.0 if i == j else 0.0
                for between in range(j, i):
                    entry -= part[FACTOR + i, between] * frame[FACTOR + between, j]
                frame[FACTOR + i, j] = entry / part[FACTOR + i, i]
            frame[CENTRE, i] = B * shrink * part[SHAPE, i] - dot(frame[FACTOR + i], part[CENTRE])
            frame[SHAPE, i] = narrowing * part[SHAPE, i]


@internal
def _sums_to_score(theta: np.ndarray, scratch: Scratch, slope: float) -> None:
    """From Σα, Σβ, Σαy, Σβy and Σαyyᵀ, where α = −2 ∂log f/∂q and β = ∂log f/∂a."""
    components, _, d = theta.shape
    precision = scratch.small[0]
    for k in range(components):
        score = scratch.score[k]
        moments = scratch.moments[k]
        s = scratch.frames[k, SHAPE]
        members, beta = score[WEIGHT, 0], moments[1]
        beta_a, alpha_a_a = dot(s, score[SHAPE]), 0.0
        rho = 1 / (1 + dot(theta[k, SHAPE], theta[k, SHAPE]))
        for i in range(d):
            alpha_a_a += s[i] * dot(s, score[FACTOR + i])
            for j in range(d):
                precision[i, j] = (i == j) - scratch.frames[k, ETA, 0] * s[i] * s[j]
        moments[1] = np.sqrt(rho) * (dot(s, score[CENTRE]) + beta)
        moments[2] = rho * (alpha_a_a + beta_a + members)
        change_basis(score, precision, scratch.small[1, 0])
        score[ETA, 0] += members * slope
        for i in range(d):
            for j in range(d):
                skewing = s[i] * score[SHAPE, j] + s[j] * score[SHAPE, i] + beta_a * s[i] * s[j]
                score[FACTOR + i, j] = (
                    score[FACTOR + i, j] - members * precision[i, j] - skewing
                ) / 2
        for i in range(d):
            score[CENTRE, i] -= beta * s[i]
            score[SHAPE, i] = (score[SHAPE, i] + beta_a * s[i]) / np.sqrt(rho)


@internal
def exact_pass(
    points: Points, theta: np.ndarray, skewed: bool, scratch: Scratch, pointwise: np.ndarray
) -> float:
    """See `kernel.data_pass`."""
    components, _, d = theta.shape
    frames = scratch.frames
    polynomials = scratch.polynomials
    sums = rows_of(scratch.sums, 0)
    tails = tails_of(theta[0, ETA, 0], d, skewed, polynomials)
    heavy = tails.eta > 0
    _fill_frames(theta, frames)
    loglik, product = splat(0.0), splat(1.0)
    for block in range(len(points.values)):
        x = rows_of(points.values, block * d)
        top = splat(-np.inf)
        for k in range(components):
            kept = rows_of(scratch.lanes, k * (_RESIDUAL + d))
            q = a = splat(0.0)
            for i in range(d):
                y = splat(frames[k, CENTRE, i])
                for j in range(i + 1):
                    y += x[j] * frames[k, FACTOR + i, j]
                kept[_RESIDUAL + i] = y
                q += y * y
                if skewed:
                    a += y * frames[k, SHAPE, i]
            if skewed:
                q -= a * a * frames[k, ETA, 0]
            log_f, alpha, by_eta = symmetric_part(q, tails)
            if skewed:
                shift, f, by_a, f_by_eta = skew_part(q, a, alpha, tails, polynomials)
                log_f += shift
                kept[_F], kept[_F_BETA] = f, by_a
                alpha *= f + a * by_a * (tails.eta / tails.growth)
                by_eta = f * by_eta + f_by_eta
            if skewed or heavy:
                kept[_F_ALPHA], kept[_F_BY_ETA] = alpha, by_eta
            kept[_LOG] = log_f = log_f + frames[k, WEIGHT, 0]
            top = maximum(top, log_f)

        density = splat(0.0)
        for k in range(components):
            kept = rows_of(scratch.lanes, k * (_RESIDUAL + d))
            kept[_LOG] = share = exp(kept[_LOG] - top)
            density += share * kept[_F] if skewed else share
        real = lane_numbers(block * WIDTH) < points.n
        normaliser = where(real, 1.0 / density, 0.0)
        loglik += where(real, top, 0.0)
        product *= where(real, density, 1.0)
        if block % 8 == 7:  # One logarithm serves eight blocks.
            loglik, product = loglik + log_of_sum(0.0, product), splat(1.0)
        out = rows_of(pointwise, block * (components + 1))
        if len(pointwise):
            out[components] = top + log_of_sum(0.0, density) + tails.log_constant

        for k in range(components):
            kept = rows_of(scratch.lanes, k * (_RESIDUAL + d))
            share = kept[_LOG] * normaliser
            member = share * kept[_F] if skewed else share
            if len(pointwise):
                out[k] = member
                continue
            first = k * sums_each(d)
            alpha = share * kept[_F_ALPHA] if skewed or heavy else share
            add_product(sums, first + MEMBERS, member, 1.0)
            add_product(sums, first + MOMENTS, alpha, 1.0)
            if heavy:
                add_product(sums, first + BY_ETA, share, kept[_F_BY_ETA])
            if skewed:
                beta = share * kept[_F_BETA]
                add_product(sums, first + MOMENTS + 1, beta, 1.0)
                for i in range(d):
                    add_product(sums, first + VECTORS + d + i, beta, kept[_RESIDUAL + i])
            entry = first + VECTORS + 2 * d
            for i in range(d):
                alpha_y = alpha * kept[_RESIDUAL + i]
                add_product(sums, first + VECTORS + i, alpha_y, 1.0)
                for j in range(i + 1):
                    add_product(sums, entry, alpha_y, kept[_RESIDUAL + j])
                    entry += 1

    collect_sums(scratch)
    _sums_to_score(theta, scratch, tails.slope)
    return total(loglik + log_of_sum(0.0, product)) + points.n * tails.log_constant
