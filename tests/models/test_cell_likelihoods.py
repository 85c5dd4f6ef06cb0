"""Each kind of cell against brute-force integration with SciPy's densities."""

import numpy as np
import pytest
import reference
from reference import FAMILIES, batse_mixture
from scipy import integrate, special, stats

import grbmix
from grbmix.inference.problem import Problem, prepare
from grbmix.models.kernel.likelihood import evaluate
from grbmix.models.nodes import Box
from grbmix.models.observations import Errors, Observations
from grbmix.models.parameters import FACTOR, Units

UNITS = Units(np.array([1.2, 0.45]), np.array([0.95, 0.27]))


def population(family):
    """BATSE's two classes, with or without their shapes and tails."""
    fit = batse_mixture("2ST")
    skewed, nu = "S" in family, fit.nu if "T" in family else None
    locations = fit.locations if skewed else fit.means
    return grbmix.Mixture(fit.weights, locations, fit.scales, fit.shapes if skewed else None, nu)


def log_densities(mixture, observed, box=None):
    return Problem.of(observed, box, UNITS).each_draw(mixture.theta[None], False)[0][0]


def noisy_bursts(mixture, n, seed):
    """Durations and two fluences, with signal-to-noise from 0.3 to 100."""
    rng = np.random.default_rng(seed)
    truth = np.column_stack([10 ** mixture.rvs(n, seed=seed), np.ones(n)])
    sizes = truth * 10 ** rng.uniform(-2, 0.5, truth.shape)
    measured = rng.normal(truth, sizes)
    below, above = sizes[:, :2], sizes[:, :2].copy()
    above[::3, 0] *= 2
    divisor = np.column_stack([np.ones(n), measured[:, 2]])
    divisor_error = np.column_stack([np.zeros(n), sizes[:, 2]])
    errors = Errors((True, True), measured[:, :2], below, above, divisor, divisor_error)
    positive = (measured[:, :2] > 0) & (divisor > 0)
    return Observations(
        np.log10(np.where(positive, measured[:, :2] / divisor, np.nan)), errors=errors
    )


def duration_likelihood(x, measured, below, above):
    return np.exp(-0.5 * ((measured - 10**x) / np.where(10**x > measured, above, below)) ** 2)


def ratio_likelihood(x, a, a_error, b, b_error):
    """Summed over the pair's true signal-to-noise, numerically."""
    angle = np.arctan(10**x * b_error / a_error)[:, None]
    reach = np.hypot(a / a_error, b / b_error)
    strength = np.linspace(max(0, reach - 40), reach + 8, 500)
    misses = (a / a_error - strength * np.sin(angle)) ** 2
    misses += (b / b_error - strength * np.cos(angle)) ** 2
    return integrate.trapezoid(np.exp(-misses / 2), strength) / np.sqrt(2 * np.pi)


@pytest.mark.parametrize("family", FAMILIES)
def test_linear_errors_and_ratios_agree_with_a_fine_grid(family):
    mixture = population(family)
    observed = noisy_bursts(mixture, 60, seed=3)
    x, y = np.arange(-7, 7, 0.003), np.arange(-2.5, 3.5, 0.003)
    coarse = np.stack(np.meshgrid(x[::8], y[::4], indexing="ij"), axis=-1)
    table = reference.logpdf(mixture, coarse.reshape(-1, 2)).reshape(coarse.shape[:2])
    from scipy.interpolate import RectBivariateSpline

    density = np.exp(RectBivariateSpline(x[::8], y[::4], table)(x, y))
    errors, expected = observed.errors, []
    for (t, a), (low, a_error), (high, _), (_, b), (_, b_error) in zip(
        errors.measured, errors.below, errors.above, *errors.divisors, strict=True
    ):
        mass = (
            duration_likelihood(x, t, low, high)
            @ density
            @ ratio_likelihood(y, a, a_error, b, b_error)
        )
        widths = (
            (low + high) / 2 / t if t > 0 else 1,
            np.hypot(a_error / a, b_error / b) if min(a, b) > 0 else 1,
        )
        expected.append(np.log(mass * 0.003**2 * np.log(10) ** 2 / (2 * np.pi * np.prod(widths))))
    misses = np.abs(log_densities(mixture, observed) - expected)
    assert np.isnan(observed.values).any()
    assert misses.max() < 0.04 and np.median(misses) < 0.005


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("d", [2, 5, 30])
def test_a_gap_gives_the_marginal_of_the_other_columns(family, d):
    mixture = reference.random_mixture(family, 2, d)
    rows, kept = mixture.rvs(40, seed=0), [0] if d == 2 else [0, 3]
    values = np.full_like(rows, np.nan)
    values[:, kept] = rows[:, kept]
    problem = Problem.of(Observations(values), None, Units.around(mixture.theta))
    expected = reference.logpdf(mixture.marginal(kept), rows[:, kept])
    np.testing.assert_allclose(
        problem.each_draw(mixture.theta[None], False)[0][0], expected, atol=1e-4
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_limit_gives_the_integral_beyond_it(family):
    mixture, ends = population(family), np.array([-1.5, -0.5, 0.3, 1.0, 2.0, 2.6])
    for side in 1, -1:
        values = np.column_stack([ends, np.full(6, 0.5)])
        found = log_densities(mixture, Observations(values, limits=np.tile([side, 0], (6, 1))))
        for end, value in zip(ends, found, strict=True):
            x = end + side * np.sinh(np.linspace(0, 6, 3001))
            density = np.exp(reference.logpdf(mixture, np.column_stack([x, np.full_like(x, 0.5)])))
            assert value == pytest.approx(np.log(side * integrate.simpson(density, x=x)), abs=1e-3)


def test_two_limits_give_the_normal_orthant_and_three_are_refused():
    mixture = reference.random_mixture("N", 1, 3)
    values, limits = np.array([[0.3, -0.2, np.nan]]), np.array([[-1, -1, 0]])
    units = Units.around(mixture.theta)
    found = Problem.of(Observations(values, limits=limits), None, units).each_draw(
        mixture.theta[None], False
    )[0]
    law = stats.multivariate_normal(mixture.locations[0, :2], mixture.scales[0, :2, :2])
    assert found.item() == pytest.approx(np.log(law.cdf(values[0, :2])), abs=1e-3)
    with pytest.raises(grbmix.GrbmixError, match="has 3 limits"):
        _ = Problem.of(
            Observations(np.ones((1, 3)), limits=np.ones((1, 3), int)), None, units
        ).points


def test_correlated_errors_add_their_matrices():
    mixture, rng = reference.random_mixture("N", 2, 3), np.random.default_rng(0)
    rows, roots = mixture.rvs(10, seed=0), rng.normal(size=(10, 3, 3))
    noise = roots @ roots.mT
    parts = zip(mixture.weights, mixture.locations, mixture.scales, strict=True)
    terms = [
        [
            np.log(w) + stats.multivariate_normal(mu, s + e).logpdf(x)
            for x, e in zip(rows, noise, strict=True)
        ]
        for w, mu, s in parts
    ]
    np.testing.assert_allclose(mixture.logpdf(rows, noise), special.logsumexp(terms, axis=0))
    with pytest.raises(grbmix.GrbmixError, match="not a covariance"):
        mixture.logpdf(rows, roots)


def test_a_background_is_uniform_in_its_box_and_claims_what_lies_beyond():
    plain, box = population("T"), np.array([[-2.0, -1.0], [3.0, 2.0]])
    mixture = grbmix.Mixture(plain.weights, plain.locations, plain.scales, None, plain.nu, 0.1, box)
    rows = np.array([[0.0, 0.5], [2.9, -0.9], [9.0, 0.5]])
    expected = 0.9 * np.exp(reference.logpdf(plain, rows)) + [0.1 / 15, 0.1 / 15, 0]
    np.testing.assert_allclose(mixture.logpdf(rows), np.log(expected))
    assert mixture.membership(rows)[2].sum() < 1e-3
    gap = log_densities(mixture, Observations(np.array([[0.0, np.nan]])), Box(box))
    marginal = 0.9 * np.exp(reference.logpdf(plain.marginal([0]), np.zeros((1, 1)))) + 0.1 / 5
    np.testing.assert_allclose(gap, np.log(marginal), atol=1e-4)


def test_a_scale_too_near_singular_to_invert_never_gives_a_high_likelihood():
    """A long step of a climb in many columns can end on such a factor."""
    d, rng = 30, np.random.default_rng(0)
    rows = np.where(rng.random((64, d)) < 0.1, np.nan, rng.normal(size=(64, d)))
    problem = prepare(grbmix.load(rows, incomplete="keep"))
    thetas = np.zeros((40, 1, FACTOR + d, d))
    thetas[:, 0, FACTOR:] = np.eye(d) + np.tril(rng.normal(0, 4, (40, d, d)), -1)
    logliks = evaluate(problem.points, thetas, False)[0]
    assert not (logliks > 0).any()  # The determinant is 1, so no density is over 1.
