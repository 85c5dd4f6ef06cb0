"""Each cell's likelihood, as a function of its true value x, written as a sum of normal curves.

    g(x) ≈ Σ weight × φ(x; mean, variance)

All four families can be convolved with a normal curve, so one pass of the kernel then serves every
kind of cell. Unlike a sum over points, it leaves a narrow component nothing to collapse onto.

| Cell | Curves |
|---|---|
| Exact, or a normal error on the fitted scale | One |
| A gap | One, so wide that it is flat |
| A limit | A ladder of ever wider ones, which add up to a step |
| Unequal errors, an error on a linear scale, a ratio | As few as `TOLERANCE` allows |
"""

from typing import Any, NamedTuple

import numpy as np

from grbmix.models.observations import LN10, Observations
from grbmix.models.parameters import Units

MEAN, VARIANCE, LOG_WEIGHT = range(3)
"""The last axis of an array of curves."""

TOLERANCE = 0.02
"""Curves are added until the likelihood of a narrow trial component, wherever the cell could
have come from, is right to this share."""
_TRIAL_WIDTH, _TRIAL_PLACES = 0.3, np.linspace(-2, 2, 7)
_COUNTS = (1, 2, 3, 4, 6)
_WINDOW = 2.0
"""g matters only where rows lie, so it is fitted under a normal window this many units wide."""
_GRID, _ROUNDS, _AT_ONCE = 64, 40, 2048
_PRECISE = 0.02
"""With a smaller relative error, a logarithm's error is normal to well within the tolerance."""
FLAT = 1e12
"""The variance of a gap's curve, in units."""


class Expansion(NamedTuple):
    """The curves of (n, d) cells, in the data's units."""

    single: np.ndarray
    """(n, d, 3) one curve for each cell: its own, or a rough stand-in for its several."""
    counts: np.ndarray
    first: np.ndarray
    """(n, d) how many curves each cell has and, if several, where they begin in `pool`."""
    pool: np.ndarray

    def subset(self, rows: Any) -> "Expansion":
        return Expansion(self.single[rows], self.counts[rows], self.first[rows], self.pool)


def _log_normal(x: Any, mean: Any, variance: Any) -> np.ndarray:
    return -0.5 * ((x - mean) ** 2 / variance + np.log(2 * np.pi * variance))


def _ladder(width: float = 0.17, spacing: float = 0.24) -> np.ndarray:
    """Curves that add up to 1 for x > 0 and to 0 for x < 0, from 0.02 to 1000 units.

    Each is `width` times its distance wide, and they are `spacing` apart in its logarithm. That
    leaves a leak of 1e-6, and a ripple of 1e-3 which any component smooths away. The first stands
    for all those nearer the edge.
    """
    distances = np.exp(np.arange(-20, np.log(1000), spacing))
    ratios = np.linspace(0.1, 1.9, 99)
    level = np.average(1 / ratios, weights=np.exp(_log_normal(ratios, 1, width**2)))
    weights = distances * spacing / level
    near = distances < 0.02
    mean = np.average(distances[near], weights=weights[near])
    square = np.average(distances[near] ** 2, weights=weights[near]) * (1 + width**2)
    rungs = np.column_stack([distances, (width * distances) ** 2, np.log(weights)])[~near]
    return np.vstack([[mean, square - mean**2, np.log(weights[near].sum())], rungs])


_LADDER = _ladder()


def _log_likelihood(x: np.ndarray, linear: bool, cells: np.ndarray) -> np.ndarray:
    """ln g, less a constant, at (cells, grid) true values.

    For a ratio a/b, the true signal-to-noise of the pair is integrated out under a flat prior.
    What is left depends on the angle between the measured pair and the true one.
    """
    a, below, above, b, b_error = cells.T[..., None]
    truth = 10 ** x.clip(-99, 99) if linear else x
    a_error = np.where(truth * b > a, above, below)
    spread = np.hypot(a_error, truth * b_error)
    log_g = -0.5 * ((a - truth * b) / spread) ** 2
    if b_error.any():
        from scipy.special import log_ndtr

        errors = a_error / np.maximum(b_error, 1e-30 * np.abs(b))
        log_g += log_ndtr((a * truth / errors + b * errors) / spread)
    return log_g


def _fit_curves(x: np.ndarray, mass: np.ndarray, count: int, widest: np.ndarray) -> np.ndarray:
    """(cells, count, 3) curves fitted by EM to the (cells, grid) masses at x."""
    powers = np.stack([np.ones_like(x), x, x * x], axis=1)
    spaced = np.cumsum(np.sqrt(mass * np.gradient(x, axis=1)), axis=1)
    slices = (count * spaced / spaced[:, -1:] - 0.5).clip(0, count - 1)
    shares = np.exp(-4 * (slices[:, None] - np.arange(count)[:, None]) ** 2)
    for round_ in range(1 if count == 1 else _ROUNDS):
        shares *= (mass / shares.sum(axis=1))[:, None]
        weight, mean, square = np.moveaxis(shares @ powers.mT, 2, 0)
        weight = weight + 1e-300
        mean = mean / weight
        variance = (square / weight - mean**2).clip(1e-12, widest)
        if round_ < _ROUNDS - 1 and count > 1:
            height = np.log(weight) + _log_normal(0, mean, variance)
            terms = np.stack([height, mean / variance, -0.5 / variance], axis=2)
            shares = np.exp(np.maximum(terms @ powers, -300))
    return np.stack([mean, variance, np.log(weight)], axis=2)


def _misfit(x: np.ndarray, mass: np.ndarray, curves: np.ndarray, single: np.ndarray) -> np.ndarray:
    """Each cell's greatest relative error over the trial components."""
    reach = np.sqrt(single[..., VARIANCE] + _TRIAL_WIDTH**2)
    places = (single[..., MEAN] + reach * _TRIAL_PLACES)[..., None]
    wanted = np.exp(_log_normal(places, x[:, None], _TRIAL_WIDTH**2)) @ mass[..., None]
    mean, variance, log_weight = np.moveaxis(curves[:, None], 3, 0)
    found = np.exp(log_weight + _log_normal(places, mean, variance + _TRIAL_WIDTH**2)).sum(axis=2)
    return np.abs(found / (wanted[..., 0] + 1e-300) - 1).max(axis=1)


def _unwindowed(curves: np.ndarray, centre: np.ndarray, window: np.ndarray) -> np.ndarray:
    """A normal curve divided by a wider one is another."""
    mean, variance, log_weight = np.moveaxis(curves, 2, 0)
    wider = variance * window / (window - variance)
    moved = wider * (mean / variance - centre / window)
    log_weight = log_weight + _log_normal(moved, mean, variance) - _log_normal(0, 0, wider)
    return np.stack([moved, wider, log_weight - _log_normal(moved, centre, window)], axis=2)


def _fitted(
    cells: np.ndarray, linear: bool, shift: float, unit: float
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """One curve for each cell, and (which cells, their curves) for those that need more."""
    a, below, above, b, b_error = cells.T
    place, size = a, (below + above) / 2
    log_height = -np.log(np.sqrt(2 * np.pi) * size)
    if linear:
        tops, bottoms = np.maximum(a, above), np.maximum(b, b_error)
        place = np.log10(tops / bottoms)
        with np.errstate(divide="ignore", invalid="ignore"):  # Scaled as a density of log10(a/b).
            relative = np.where((a > 0) & (b > 0), np.hypot(size / a, b_error / b), 1.0)
        log_height = -np.log(np.sqrt(2 * np.pi) * relative / LN10)
        size = np.hypot(size / tops, b_error / bottoms) / LN10
    # From here on x is in units, and measured from `place`.
    centre = (shift - place)[:, None] / unit
    deviation = np.maximum(_WINDOW, np.abs(centre) / 2.5)
    window, size = deviation**2, np.minimum(size[:, None] / unit, 1.0)
    ends = np.arcsinh((centre + 5 * deviation * [-1, 1]) / size)
    steps = ends[:, :1] + np.diff(ends) * np.linspace(0, 1, _GRID)
    x = size * np.sinh(steps)
    log_mass = _log_likelihood(place[:, None] + unit * x, linear, cells)
    log_mass += _log_normal(x, centre, window)
    log_mass += np.log(size * np.cosh(steps) * np.diff(ends) / (_GRID - 1))
    top = log_mass.max(axis=1, keepdims=True)
    mass = np.exp(log_mass - top)

    def in_data_units(curves: np.ndarray, which: np.ndarray) -> np.ndarray:
        curves = _unwindowed(curves, centre[which], window[which]) * [unit, unit**2, 1]
        curves[..., MEAN] += place[which, None]
        curves[..., LOG_WEIGHT] += top[which] + log_height[which, None] + np.log(unit)
        return curves

    left, several = np.arange(len(cells)), []
    for count in _COUNTS:
        curves = _fit_curves(x[left], mass[left], count, 0.8 * window[left])
        if count == 1:
            single = curves
        good = _misfit(x[left], mass[left], curves, single[left]) <= TOLERANCE
        good |= count == _COUNTS[-1]
        if count > 1:
            several.append((left[good], in_data_units(curves[good], left[good])))
        if not len(left := left[~good]):
            break
    return in_data_units(single, np.arange(len(cells)))[:, 0], several


def expand(observed: Observations, units: Units) -> Expansion | None:
    """None where every cell is exact. `units` say where the rows lie, and how widely."""
    errors, (n, d) = observed.errors, observed.values.shape
    if errors is None and observed.is_complete:
        return None
    single, count = np.zeros((n, d, 3)), np.ones((n, d), dtype=int)
    first, pool, pooled = np.zeros((n, d), dtype=int), [np.empty((0, 3))], 0

    def add(rows: np.ndarray, j: int, curves: np.ndarray) -> None:
        nonlocal pooled
        count[rows, j], first[rows, j] = (each := curves.shape[1]), pooled
        first[rows, j] += each * np.arange(len(rows))
        pool.append(curves.reshape(-1, 3))
        pooled += len(pool[-1])

    for j, (shift, unit) in enumerate(zip(units.shift, units.unit, strict=True)):
        values, curve = observed.values[:, j], single[:, j]
        sides = np.zeros(n) if observed.limits is None else observed.limits[:, j]
        curve[:, MEAN], gaps = values, np.isnan(values)
        if errors is not None:
            parts = errors.measured, errors.below, errors.above, *errors.divisors
            cells = np.column_stack([part[:, j] for part in parts])
            a, below, above, b, b_error = cells.T
            measured = np.isfinite(cells).all(axis=1) & (sides == 0) & (above + below + b_error > 0)
            sizes = np.where(measured, np.nan_to_num(errors.rough[:, j], nan=np.inf), 0.0)
            hard = measured & ((below != above) | (errors.linear[j] & (sizes > _PRECISE / LN10)))
            curve[:, VARIANCE] = sizes**2
            if errors.linear[j]:  # The likelihood leans to smaller values of a, and larger of b.
                easy = measured & ~hard
                lean = (below[easy] / a[easy]) ** 2 - (b_error[easy] / b[easy]) ** 2
                curve[easy, MEAN] -= 1.5 * lean / LN10
            floor = 1e-3 * np.maximum(below, above) + 1e-12 * (np.abs(a) + b_error)
            cells[:, 1:3] = np.maximum(cells[:, 1:3], floor[:, None])
            gaps, hard = gaps & ~measured, np.flatnonzero(hard)
            for start in range(0, len(hard), _AT_ONCE):
                rows = hard[start : start + _AT_ONCE]
                curve[rows], several = _fitted(cells[rows], errors.linear[j], shift, unit)
                for which, curves in several:
                    add(rows[which], j, curves)
        flat = FLAT * unit**2
        curve[gaps] = shift, flat, -_log_normal(0, 0, flat)
        if len(rows := np.flatnonzero(sides)):
            curves = np.tile(_LADDER * [unit, unit**2, 1] + [0, 0, np.log(unit)], (len(rows), 1, 1))
            curves[..., MEAN] = values[rows, None] + sides[rows, None] * curves[..., MEAN]
            add(rows, j, curves)
            curve[rows] = 0.0, unit**2, np.log(2 * unit)
            curve[rows, MEAN] = values[rows] + sides[rows] * unit
    return Expansion(single, count, first, np.concatenate(pool))
