"""`Mixture` against stored values, SciPy and its own draws."""

import dataclasses

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import BATSE_FITS, DENSITIES, FAMILIES, random_mixture
from scipy import integrate, special, stats

from grbmix import GrbmixError, Mixture

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
mixtures = st.builds(
    random_mixture,
    st.sampled_from(FAMILIES),
    k=st.integers(1, 5),
    d=st.integers(1, 6),
    seed=st.integers(0, 1000),
    nu=st.floats(0.5, 300),
)


@pytest.mark.parametrize("case", DENSITIES, ids=lambda c: f"{c['family']}-{len(c['location'])}d")
def test_stored_densities(case):
    mixture = Mixture([1], [case["location"]], [case["scale"]], case["shape"], case["nu"])
    np.testing.assert_allclose(mixture.logpdf(case["points"]), case["logpdf"], 1e-9, 1e-9)


@pytest.mark.parametrize("name", BATSE_FITS)
def test_stored_batse_likelihoods(batse, name):
    total = reference.batse_mixture(name).logpdf(batse.values).sum()
    assert total == pytest.approx(BATSE_FITS[name]["loglik"], abs=2e-3)


@quick
@given(mixtures, st.integers(2, 300))
def test_density_and_memberships_equal_scipy(mixture, n):
    x = np.random.default_rng(n).normal(2, 3, (n, mixture.dimensions))
    terms = reference.weighted_logpdfs(mixture, x)
    np.testing.assert_allclose(mixture.logpdf(x), special.logsumexp(terms, axis=0), 1e-9, 1e-9)
    np.testing.assert_allclose(mixture.membership(x), special.softmax(terms, axis=0).T, atol=1e-9)


@quick
@given(mixtures, st.floats(-12, 12))
def test_rotating_and_scaling_moves_only_the_jacobian(mixture, power):
    d, factor, x = mixture.dimensions, 10**power, mixture.rvs(20, seed=0)
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((d, d)))[0]
    moved = Mixture(
        mixture.weights,
        factor * mixture.locations @ turn,
        factor**2 * turn.T @ mixture.scales @ turn,
        None if mixture.shapes is None else mixture.shapes @ turn,
        mixture.nu,
    )
    expected = mixture.logpdf(x) - d * np.log(factor)
    np.testing.assert_allclose(moved.logpdf(factor * x @ turn), expected, atol=1e-7)


@quick
@given(mixtures)
def test_internal_parameters_round_trip(mixture):
    again = Mixture.from_theta(mixture.theta, mixture.model)
    for field in dataclasses.fields(mixture):
        if (value := getattr(mixture, field.name)) is not None:
            np.testing.assert_allclose(getattr(again, field.name), value, atol=1e-10)


def test_one_column_skew_normal_is_scipys():
    mixture, law = Mixture([1], [0.5], [4.0], [-3.0]), stats.skewnorm(-3, 0.5, 2)
    x = np.linspace(-10, 10, 41)
    np.testing.assert_allclose(mixture.logpdf(x), law.logpdf(x), rtol=1e-10)
    assert (mixture.means.item(), mixture.covariances.item()) == pytest.approx(law.stats())
    assert stats.kstest(mixture.rvs(20_000, seed=0)[:, 0], law.cdf).pvalue > 0.001


def test_special_cases_coincide():
    skew_t = random_mixture("ST")
    x = skew_t.rvs(100, seed=0)
    for limit, simpler in [
        ({"nu": np.inf}, {"nu": None}),
        ({"nu": 1e15}, {"nu": None}),
        ({"shapes": np.zeros((2, 2))}, {"shapes": None}),
    ]:
        one, other = (dataclasses.replace(skew_t, **change) for change in (limit, simpler))
        np.testing.assert_allclose(one.logpdf(x), other.logpdf(x), atol=1e-9)


def test_a_component_of_no_weight_changes_nothing():
    mixture = dataclasses.replace(random_mixture("ST"), weights=[0, 1])
    x = mixture.rvs(50, seed=0)
    np.testing.assert_allclose(mixture.logpdf(x), mixture.component(1).logpdf(x), atol=1e-10)


@pytest.mark.parametrize(
    ("family", "nu"), [("N", None), ("SN", None), ("T", 5), ("ST", 5), ("T", 1000), ("ST", 1000)]
)
def test_moments_of_density_formula_and_draws_agree(family, nu):
    mixture = random_mixture(family, 1, nu=nu)
    axis = np.linspace(-6.5, 6.5, 401)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    x = np.sinh(grid)
    mass = np.exp(mixture.logpdf(x)) * np.cosh(grid).prod(axis=1) * (axis[1] - axis[0]) ** 2
    assert mass.sum() == pytest.approx(1, abs=1e-7)
    np.testing.assert_allclose(mixture.means[0], mass @ x, atol=1e-6)
    np.testing.assert_allclose(
        mixture.covariances[0], np.cov(x.T, aweights=mass, ddof=0), atol=1e-4
    )
    draws = mixture.rvs(400_000, seed=0)
    np.testing.assert_allclose(draws.mean(0), mixture.means[0], atol=0.01)
    np.testing.assert_allclose(np.cov(draws.T), mixture.covariances[0], 0.02, 0.01)
    assert len(np.unique(draws[:, 0])) == len(draws)


@pytest.mark.parametrize("family", FAMILIES)
def test_marginals_integrate_the_density_and_describe_the_draws(family):
    mixture = random_mixture(family)
    marginal, other = mixture.marginal([1]), np.sinh(np.linspace(-9, 9, 4001))
    for y in -2.0, 0.3, 4.0:
        along = np.exp(mixture.logpdf(np.column_stack([other, np.full_like(other, y)])))
        assert np.exp(marginal.logpdf(y)) == pytest.approx(
            integrate.simpson(along, other), rel=1e-6
        )
    cdf = integrate.cumulative_trapezoid(np.exp(marginal.logpdf(other)), other, initial=0)
    draws = mixture.rvs(20_000, seed=1)[:, 1]
    assert stats.kstest(draws, lambda y: np.interp(y, other, cdf)).pvalue > 0.001


def test_moments_that_do_not_exist_are_nan():
    assert np.isnan(random_mixture("ST", nu=1).means).all()
    assert np.isnan(random_mixture("ST", nu=2).covariances).all()
    assert np.isfinite(random_mixture("ST", nu=2).means).all()


def test_shapes_of_results():
    mixture = random_mixture("ST", 3)
    assert mixture.logpdf([0, 0]).shape == ()
    assert mixture.logpdf(np.zeros((4, 5, 2))).shape == (4, 5)
    assert mixture.membership(np.zeros((4, 5, 2))).shape == (4, 5, 3)
    assert mixture.logpdf(mixture.rvs(0)).shape == (0,)
    np.testing.assert_array_equal(mixture.rvs(5, seed=3), mixture.rvs(5, seed=3))


def test_a_mixture_is_frozen_and_owns_its_arrays():
    locations = np.zeros((1, 2))
    mixture = Mixture([1], locations, np.eye(2))
    locations += 1
    assert not mixture.locations.any()
    with pytest.raises(dataclasses.FrozenInstanceError):
        mixture.nu = 3
    with pytest.raises(ValueError, match="read-only"):
        mixture.locations[0] = 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weights": [0.5, 0.6]}, "sum to 1"),
        ({"weights": [1.5, -0.5]}, "non-negative"),
        ({"locations": [[0, np.nan], [0, 0]]}, "NaN"),
        ({"scales": [[[1, 2], [2, 1]]] * 2}, "positive definite"),
        ({"scales": [[[1, 0.5], [0, 1]]] * 2}, "symmetric"),
        ({"shapes": [1, 2, 3]}, "shapes must have shape"),
        ({"nu": 0}, "nu"),
        ({"nu": np.nan}, "nu"),
        ({"nu": [3, 4, 5]}, "nu"),
    ],
)
def test_bad_parameters_are_refused(change, cause):
    with pytest.raises(GrbmixError, match=cause):
        dataclasses.replace(random_mixture("ST"), **change)


@pytest.mark.parametrize(
    ("x", "errors", "cause"),
    [
        ([1, 2, 3], None, "2 columns"),
        ([1, np.inf], None, "inf"),
        ([1, 1e160], None, "overflows"),
        ([1, 2], [-1, 1], "negative"),
    ],
)
def test_bad_points_are_refused(x, errors, cause):
    with pytest.raises(GrbmixError, match=cause):
        random_mixture("N").logpdf(x, errors)
