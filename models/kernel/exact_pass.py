"""One pass over rows that are complete and exact: the fast path."""

import numpy as np

from grbmix.models.kernel.compiling import internal
from grbmix.models.kernel.covariates import add_centre_pull, pull_rows, shifted
from grbmix.models.kernel.density import fill_tails, skew_part, symmetric_part
from grbmix.models.kernel.lanes import add_product, is_single, rows_of, splat
from grbmix.models.kernel.mixing import KEPT_FACTOR, KEPT_LOG, finish, mix, nothing_yet
from grbmix.models.kernel.points import Group
from grbmix.models.kernel.score import (
    BY_ETA,
    MEMBERS,
    MOMENTS,
    SUM_ONE,
    SUM_UH,
    SUM_UHH,
    VECTORS,
    Scratch,
    change_basis,
    covariates_of,
    dot,
    sums_each,
)
from grbmix.models.parameters import CENTRE, ETA, FACTOR, SHAPE, SPREAD, WEIGHT, B

# What is kept of each component, after the two entries of `mixing`; its d residuals follow.
_F_ALPHA, _F_BETA, _F_BY_ETA, _RESIDUAL = range(2, 6)


@internal
def _fill_frames(theta: np.ndarray, skewed: bool, single: bool, scratch: Scratch) -> None:
    """With y = L⁻¹(x − μ), a = s·y and q = y·y − ca².

    A frame holds the log of the density's constant factors in WEIGHT, c in ETA, −L⁻¹μ in CENTRE,
    s in SHAPE and L⁻¹ in FACTOR.
    """
    components, _, d = theta.shape
    for k in range(components):
        part, frame = theta[k], scratch.frames[k]
        if k and part[ETA, 0] == theta[0, ETA, 0]:
            scratch.tails[k] = scratch.tails[0]
        else:
            fill_tails(scratch.tails[k], part[ETA, 0], d, skewed, single)
        square = dot(part[SHAPE], part[SHAPE])
        shrink = 1 / np.sqrt(1 + SPREAD * square)
        narrowing = 1 / (shrink * np.sqrt(1 + square))
        frame[WEIGHT, 0] = part[WEIGHT, 0] + np.log(narrowing) + scratch.tails[k].log_constant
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
def _sums_to_score(theta: np.ndarray, scratch: Scratch) -> None:
    """From Σα, Σβ, Σαy, Σβy and Σαyyᵀ, where α = −2 ∂log f/∂q and β = ∂log f/∂a."""
    components, _, d = theta.shape
    precision = scratch.small[0]
    for k in range(components):
        score = scratch.part[k]
        moments = scratch.part_moments[k]
        s = scratch.frames[k, SHAPE]
        members, beta = moments[SUM_ONE], moments[SUM_UH]
        beta_a, alpha_a_a = dot(s, score[SHAPE]), 0.0
        rho = 1 / (1 + dot(theta[k, SHAPE], theta[k, SHAPE]))
        for i in range(d):
            alpha_a_a += s[i] * dot(s, score[FACTOR + i])
            for j in range(d):
                precision[i, j] = (i == j) - scratch.frames[k, ETA, 0] * s[i] * s[j]
        moments[SUM_UH] = np.sqrt(rho) * (dot(s, score[CENTRE]) + beta)
        moments[SUM_UHH] = rho * (alpha_a_a + beta_a + members)
        change_basis(score, precision, scratch.small[1, 0])
        score[ETA, 0] += members * scratch.tails[k].slope
        for i in range(d):
            for j in range(d):
                skewing = s[i] * score[SHAPE, j] + s[j] * score[SHAPE, i] + beta_a * s[i] * s[j]
                score[FACTOR + i, j] = (
                    score[FACTOR + i, j] - members * precision[i, j] - skewing
                ) / 2
        for i in range(d):
            score[CENTRE, i] -= beta * s[i]
            score[SHAPE, i] = (score[SHAPE, i] + beta_a * s[i]) / np.sqrt(rho)


def exact_pass(
    group: Group, theta: np.ndarray, skewed: bool, scratch: Scratch, pointwise: np.ndarray
) -> float:
    """See `passes`."""
    components, _, d = theta.shape
    frames, each, sloped = scratch.frames, _RESIDUAL + d, covariates_of(theta) > 0
    sums = rows_of(scratch.sums, 0, group.cells)
    _fill_frames(theta, skewed, is_single(sums), scratch)
    running = nothing_yet(group)
    for block in range(group.blocks):
        for k in range(components):
            x = rows_of(group.cells, block * group.fields)
            if sloped:
                x = shifted(x, theta, k, scratch)
            kept, tails = rows_of(scratch.lanes, k * each, sums), scratch.tails[k]
            q = a = splat(0.0, sums)
            for i in range(d):
                y = splat(frames[k, CENTRE, i], sums)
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
                shift, f, by_a, f_by_eta = skew_part(q, a, alpha, tails)
                log_f += shift
                kept[KEPT_FACTOR], kept[_F_BETA] = f, by_a
                alpha *= f + a * by_a * (tails.eta * tails.shrinkage)
                by_eta = f * by_eta + f_by_eta
            if skewed or tails.eta > 0:
                kept[_F_ALPHA], kept[_F_BY_ETA] = alpha, by_eta
            kept[KEPT_LOG] = log_f + frames[k, WEIGHT, 0]

        normaliser, running = mix(group, block, theta, scratch, each, skewed, running, pointwise)

        for k in range(0 if len(pointwise) else components):
            kept, heavy = rows_of(scratch.lanes, k * each, sums), theta[k, ETA, 0] > 0
            share = kept[KEPT_LOG] * normaliser
            first = k * sums_each(d)
            alpha = share * kept[_F_ALPHA] if skewed or heavy else share
            beta = splat(0.0, sums)
            add_product(sums, first + MEMBERS, share * kept[KEPT_FACTOR] if skewed else share, 1.0)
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
            if sloped:  # `_sums_to_score` multiplies by I − cssᵀ, which shortens s.
                s, pull = frames[k, SHAPE], pull_rows(scratch, sums)
                beta *= 1 / (1 - frames[k, ETA, 0] * dot(s, s))
                for i in range(d):
                    pull[i] = alpha * kept[_RESIDUAL + i] - beta * s[i]
                add_centre_pull(rows_of(group.cells, block * group.fields), theta, k, scratch)

    loglik = finish(theta, scratch, running)
    _sums_to_score(theta, scratch)
    return loglik
