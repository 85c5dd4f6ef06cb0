"""Fits that take measurement errors into account, and sensitivity to outliers."""

from dataclasses import replace

import numpy as np
import pygmmis
import pytest
import reference
from reference import FAMILIES, random_mixture, with_errors
from scipy import stats

import grbmix
from grbmix.inference.maximum.collapse import SOUND, fault_of
from grbmix.inference.problem import prepare


def observed(truth, n, seed=0, largest=1.2):
    rng = np.random.default_rng(seed)
    errors = rng.uniform(0.1, largest, (n, truth.dimensions))
    return with_errors(truth.rvs(n, seed=rng) + errors * rng.standard_normal(errors.shape), errors)


@pytest.mark.parametrize("family", FAMILIES)
def test_zero_errors_give_the_plain_fit(family):
    sample = with_errors(random_mixture(family).rvs(300, seed=0), 0.0)
    plain, noisy = (grbmix.fit(sample, f"2{family}", errors=flag) for flag in (False, True))
    assert noisy.agrees and noisy.converged and not noisy.has_zero_width
    assert noisy.loglik == pytest.approx(plain.loglik, abs=2e-3)
    np.testing.assert_allclose(noisy.memberships, plain.memberships, atol=2e-3)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_normal_fits_agree_with_pygmmis():
    truth = random_mixture("N", gap=5)
    sample = observed(truth, 300)
    covariances = sample.errors[:, :, None] ** 2 * np.eye(2)
    peer = pygmmis.GMM(K=2, D=2)
    peer.amp[:], peer.mean[:], peer.covar[:] = truth.weights, truth.locations, truth.scales
    pygmmis.fit(peer, sample.values.copy(), covariances, init_method="none", tol=1e-9, maxiter=150)
    theirs = np.logaddexp(*(peer.logL_k(k, sample.values, covariances) for k in range(2))).sum()
    fit = grbmix.fit(sample, "2N", errors=True)
    assert fit.loglik == pytest.approx(theirs, abs=0.01)
    np.testing.assert_allclose(fit.mixture.scales, peer.covar, atol=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_true_scales_are_recovered_where_the_plain_fit_inflates_them(family):
    truth = random_mixture(family, gap=8, nu=8)
    sample = observed(truth, 3000)
    plain, noisy = (grbmix.fit(sample, truth.name, errors=e, method="em") for e in (False, True))

    def inflation(fit):
        return np.mean(np.einsum("kii->ki", fit.mixture.covariances - truth.covariances))

    assert inflation(plain) > 0.35 and abs(inflation(noisy)) < 0.1
    gain = 2 * (noisy.loglik - truth.logpdf(sample.values, sample.errors).sum())
    assert 0 < gain < stats.chi2(noisy.n_parameters).isf(1e-4)


@pytest.mark.parametrize("name", ["2N", "2ST"])
def test_map_checks_em_on_batse_with_errors(batse, name):
    fit = grbmix.fit(batse, name, errors=True)
    assert fit.converged and abs(fit.em_loglik - fit.map_loglik) < 0.01
    assert "with measurement errors" in repr(fit)
    assert (fit.parameters.error > 0).all()
    if fit.mixture.nu:
        total = reference.convolved_by_scale(fit.mixture, batse.values[:100], fit.errors[:100])
        np.testing.assert_allclose(
            fit.mixture.logpdf(batse.values[:100], fit.errors[:100]), total, atol=2e-5
        )


def test_zero_intrinsic_width_counts_and_is_marked():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(0, 2, 300), rng.normal(0, 0.8, 300)])
    grid = grbmix.compare(with_errors(rows, 1.0), models=["1N"], errors=True)
    assert grid.best.converged and grid.best.agrees and grid.best.has_zero_width
    assert "zero intrinsic width" in grid.table.note["1N"] and "no width" in grid.verdict


def test_a_missing_error_becomes_its_columns_median():
    sample = observed(random_mixture("N"), 101)
    errors = sample.errors.copy()
    errors[:10, 1] = np.nan
    filled = np.where(np.isnan(errors), np.median(errors[10:, 1]), errors)
    with_gaps, complete = (
        grbmix.fit(with_errors(sample.values, each), "2N", errors=True, method="em")
        for each in (errors, filled)
    )
    assert len(with_gaps.sample) == 101 and with_gaps.loglik == pytest.approx(complete.loglik)


@pytest.mark.parametrize(
    ("rows", "value", "cause"),
    [(3, -0.1, "row 3 has a negative error in column b"), (slice(None), np.nan, "b has no errors")],
)
def test_unusable_errors_are_refused_only_when_used(rows, value, cause):
    errors = np.ones((50, 2))
    errors[rows, 1] = value
    sample = with_errors(random_mixture("N").rvs(50, seed=0), errors)
    assert grbmix.fit(sample, "1N", method="em").converged
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.fit(sample, "1N", errors=True)


def test_fits_with_and_without_errors_are_never_ranked_together():
    sample = observed(random_mixture("N"), 200)
    plain = grbmix.fit(sample, "1N", method="em")
    noisy = grbmix.fit(sample, "2N", method="em", errors=True)
    with pytest.raises(grbmix.GrbmixError, match="measurement errors"):
        grbmix.compare_fits([plain, noisy])
    grid = grbmix.compare_fits([noisy])
    assert grid.table.errors.all() and "with measurement errors" in grid.verdict


@pytest.mark.filterwarnings("ignore::grbmix.UntrustedPosteriorWarning")
def test_a_posterior_with_errors_centres_on_the_deconvolved_fit():
    sample = observed(random_mixture("T", gap=8), 200)
    post = grbmix.posterior(sample, "2T", draws=200, tune=300, chains=2, errors=True)
    table = post.parameters.drop(("shared", "nu"))
    gaps = (table["mean"] - post.fit.parameters.estimate).dropna() / table.sd
    assert gaps.abs().max() < 1
    expected = reference.convolved_by_scale(post.mixtures(1)[0], sample.values, sample.errors)
    np.testing.assert_allclose(post.idata["log_likelihood/x"][0, 0], expected, atol=2e-5)
    assert "with measurement errors" in repr(post)


def test_studies_take_errors():
    sample = observed(random_mixture("N", gap=7), 200)
    fit = grbmix.fit(sample, "2N", errors=True, method="em")
    boot = grbmix.bootstrap(sample, models=["1N", "2N"], replicates=20, errors=True)
    assert boot.observed["2N"].loglik == fit.loglik and boot.shares["2N"] == 1
    assert boot.bic["2N"].mean() == pytest.approx(fit.bic, abs=25)
    mocks = grbmix.mock_study(fit, ["1N", "2N"], replicates=20, errors=True)
    assert mocks[200].bic["2N"].mean() == pytest.approx(fit.bic, abs=25)
    test = grbmix.lr_test(sample, "1N", "2N", replicates=19, errors=True)
    assert test.p_value == 0.05
    assert all("with measurement errors" in repr(result) for result in (boot, mocks, test))


def test_planted_outliers_are_named_and_the_ranking_redone():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.standard_normal((500, 2)), [[9, 0], [-8, 8], [0, -11]]])
    found = grbmix.outlier_sensitivity(rows, models=["1N", "1T"], method="em")
    assert set(found.rows.index) == {500, 501, 502}
    assert found.before.best.name == "1T" and found.after.best.name == "1N"
    np.testing.assert_array_equal(found.after.sample.values, rows[:500])
    assert "changes from 1T to 1N" in repr(found)
    assert len(grbmix.outlier_sensitivity(found.before, 2).rows) == 2


def test_swifts_outliers_are_named(mission_grid):
    full = mission_grid("swift")
    grid = replace(full, fits={name: full[name] for name in ("3N", "4N", "2ST")})
    found = grbmix.outlier_sensitivity(grid)
    assert "GRB150101B" in found.rows.index and 3 <= len(found.rows) <= 15
    assert found.before.best.name == "4N" and found.after.best.name != "4N"


@pytest.mark.parametrize(("error", "is_sound"), [(0.1, True), (0.0, False)])
def test_a_component_of_no_width_counts_unless_it_lies_on_exact_rows(error, is_sound):
    """Errors account for the first class's spread in y. Two of its rows have the given error."""
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, [1, 0.1], (150, 2)), rng.normal(8, 1, (150, 2))])
    sizes = np.full((300, 2), 0.1)
    rows[:2, 1], sizes[:2] = 0.0, error
    problem = prepare(
        grbmix.load(rows, error_matrices=sizes[:, :, None] ** 2 * np.eye(2)),
        grbmix.Settings(errors=True),
    )
    flat = grbmix.Mixture([0.5, 0.5], [[0, 0], [8, 8]], [np.diag([1, 1e-14]), np.eye(2)])
    theta = problem.units.standardise(flat.theta)
    assert (fault_of(problem.points, problem.census, theta, False, 0.0) == SOUND) == is_sound
