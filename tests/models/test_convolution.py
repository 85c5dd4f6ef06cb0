"""Densities with measurement errors, against brute-force integration."""

import numpy as np
import pytest
import reference
from reference import FAMILIES, random_mixture

QUADRATURE = 2e-5
"""The error allowed in one row's log density, for T and ST."""


def noisy_rows(mixture, n, largest):
    rng = np.random.default_rng(0)
    errors = np.exp(rng.uniform(np.log(0.01), np.log(largest), (n, mixture.dimensions)))
    return mixture.rvs(n, seed=rng) + errors * rng.standard_normal(errors.shape), errors


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_density_is_the_convolution(family, d):
    mixture = random_mixture(family, d=d)
    x, errors = noisy_rows(mixture, 8, 1.5)
    expected = reference.convolved_by_grid(mixture, x, errors)
    tolerance = QUADRATURE if "T" in family else 1e-9
    np.testing.assert_allclose(mixture.logpdf(x, errors), expected, 0, tolerance)


@pytest.mark.parametrize("nu", [1, 2, 5, 20, 100, 1000])
@pytest.mark.parametrize(("family", "d"), [("T", 1), ("ST", 2), ("ST", 4)])
def test_the_quadrature_holds_for_any_nu_and_error(family, d, nu):
    mixture = random_mixture(family, d=d, nu=nu)
    x, errors = noisy_rows(mixture, 40, 30)
    x[:4] += np.outer([-10, 10, -100, 1000], np.ones(d)) / (1 if nu < 50 else 10)
    expected = reference.convolved_by_scale(mixture, x, errors)
    np.testing.assert_allclose(mixture.logpdf(x, errors), expected, 0, QUADRATURE)


@pytest.mark.parametrize("d", [1, 2, 3, 6])
@pytest.mark.parametrize("nu", [1, 3, 30])
def test_the_quadrature_holds_at_the_very_centre(d, nu):
    """There the scale U is at its largest."""
    mixture = random_mixture("T", 1, d, nu=nu)
    x = mixture.locations
    assert mixture.logpdf(x, 0 * x) == pytest.approx(reference.logpdf(mixture, x), abs=QUADRATURE)


@pytest.mark.parametrize("family", FAMILIES)
def test_zero_errors_give_the_plain_density(family):
    mixture = random_mixture(family, 3, 3)
    x, tolerance = mixture.rvs(200, seed=0), QUADRATURE if "T" in family else 1e-10
    np.testing.assert_allclose(mixture.logpdf(x, 0 * x), mixture.logpdf(x), 0, tolerance)
    np.testing.assert_allclose(mixture.membership(x, 0 * x), mixture.membership(x), 0, tolerance)


@pytest.mark.parametrize("family", FAMILIES)
def test_huge_errors_leave_only_the_weights(family):
    mixture = random_mixture(family, 3)
    np.testing.assert_allclose(mixture.membership([0, 0], [1e5, 1e5]), mixture.weights, atol=1e-4)
