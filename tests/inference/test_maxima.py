"""The search reaches the maxima that independent optimisers found."""

import itertools

import numpy as np
import pytest
from reference import BATSE_FITS, FAMILIES, OPTIMA, batse_mixture, logpdf, random_mixture
from scipy import optimize, stats
from sklearn.mixture import GaussianMixture

import grbmix


def shortfalls(grid, mission):
    gaps = {name: best - grid[name].loglik for name, best in OPTIMA[mission].items()}
    return {name: gap for name, gap in gaps.items() if gap > (0.01 if name[0] <= "3" else 3)}


def test_batse_prefers_two_skew_t_components(batse_grid):
    table = batse_grid.table
    assert list(table.index[:2]) == ["2ST", "3T"]
    expected = {"2ST": 4832.04, "3T": 4839.60, "3N": 4847.49}
    assert table.bic[list(expected)].to_dict() == pytest.approx(expected, abs=0.02)
    assert table.evidence["3T"] == "strong evidence against"
    assert len(table) == 20 and table.converged.all()
    assert (table.loglik - table.em_loglik).abs().max() < 0.01
    assert "The best model is 2ST" in batse_grid.verdict
    assert batse_grid["3T"].classes == ["short", "intermediate", "long"]
    assert not shortfalls(batse_grid, "batse")


@pytest.mark.parametrize("name", BATSE_FITS)
def test_batse_parameters_are_the_reference_ones(batse_grid, name):
    ours, theirs = batse_grid[name].mixture, batse_mixture(name)
    for part in "weights", "locations", "scales", "shapes", "nu":
        if getattr(theirs, part) is not None:
            np.testing.assert_allclose(getattr(ours, part), getattr(theirs, part), 0.01, 0.003)


@pytest.mark.parametrize(
    ("mission", "seed"), [("batse", 1), ("swift", 0), ("swift", 1), ("fermi", 0), ("fermi", 1)]
)
def test_reference_optima_are_reached(mission_grid, mission, seed):
    grid = mission_grid(mission, seed) if seed else mission_grid(mission)
    assert not shortfalls(grid, mission)
    assert grid.table.converged.all()


def test_a_model_is_never_worse_than_one_it_contains(batse_grid):
    for big, small in itertools.permutations(batse_grid.ranked, 2):
        if big.model.contains(small.model):
            assert big.em_loglik >= small.em_loglik - 1e-6, (big.name, small.name)


def test_components_are_ordered_by_their_first_mean(batse_grid):
    for fit in batse_grid.ranked:
        assert (np.diff(fit.mixture.means[:, 0]) >= 0).all(), fit.name


def test_a_fit_alone_is_the_fit_in_the_grid(batse, batse_grid):
    assert grbmix.fit(batse, "3T", method="em").loglik == batse_grid["3T"].em_loglik


def test_swift_verdict_does_not_call_outliers_a_class(mission_grid):
    grid = mission_grid("swift")
    assert grid["4N"].bic < 949.3 and grid["4N"].has_outlier_component
    assert grid.best.has_outlier_component and "not a class" in grid.verdict
    assert "best fit without such a component" in grid.verdict


def test_min_members_keeps_small_components_out(mission_grid):
    sample = mission_grid("swift").sample
    grid = grbmix.compare(sample, models=["4N", "2ST"], method="em", min_members=27)
    assert grid.best.name == "2ST" and grid.best.bic == pytest.approx(972.6, abs=1.5)
    assert (grid.table.smallest >= 27).all()


@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_normal_mixtures_equal_scikit_learn(d):
    rows = random_mixture("N", 3, d, gap=6).rvs(900, seed=0)
    peer = GaussianMixture(3, tol=1e-11, reg_covar=0, max_iter=5000, n_init=3, random_state=0)
    order = peer.fit(rows).means_[:, 0].argsort()
    fit = grbmix.fit(rows, "3N", method="em")
    assert fit.bic == pytest.approx(peer.bic(rows), abs=1e-3)
    assert fit.aic == pytest.approx(peer.aic(rows), abs=1e-3)
    chances = peer.predict_proba(rows)
    assert fit.icl == pytest.approx(peer.bic(rows) - 2 * np.log(chances.max(1)).sum(), abs=0.05)
    np.testing.assert_allclose(fit.mixture.scales, peer.covariances_[order], atol=2e-3)
    np.testing.assert_allclose(fit.memberships, chances[:, order], atol=2e-3)


@pytest.mark.parametrize(("name", "law"), [("1T", stats.t(3)), ("1SN", stats.skewnorm(4))])
def test_one_column_fits_equal_scipy(name, law):
    x = law.rvs(500, random_state=0)
    start = law.dist.fit(x)
    best = optimize.minimize(law.dist.nnlf, start, args=(x,), method="Nelder-Mead")
    assert grbmix.fit(x, name).loglik == pytest.approx(-best.fun, abs=1e-3)


@pytest.mark.parametrize("d", [1, 3, 6])
@pytest.mark.parametrize("family", FAMILIES)
def test_other_widths_beat_the_truth_and_agree_with_map(family, d):
    truth = random_mixture(family, 2, d, gap=6)
    rows = truth.rvs(700, seed=3)
    fit = grbmix.fit(rows, truth.name)
    assert fit.converged and fit.agrees
    assert fit.em_loglik == pytest.approx(logpdf(fit.mixture, rows).sum(), abs=1e-6)
    gain = 2 * (fit.loglik - logpdf(truth, rows).sum())
    assert 0 < gain < stats.chi2(fit.n_parameters).isf(1e-4)


def test_many_rows_reach_the_maximum_of_all_of_them():
    truth = random_mixture("ST")
    rows = truth.rvs(20_000, seed=0)
    fit = grbmix.fit(rows, "2ST")
    assert fit.converged and fit.agrees and fit.starts_at_best > 0
    assert fit.em_loglik == pytest.approx(logpdf(fit.mixture, rows).sum(), abs=1e-5)
    assert 0 < 2 * (fit.loglik - logpdf(truth, rows).sum()) < stats.chi2(16).isf(1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_far_cluster_among_many_rows_is_found(seed):
    rare = np.random.default_rng(seed).normal([-30, 25], 1, (20, 2))
    rows = np.vstack([random_mixture("N").rvs(100_000, seed=seed), rare])
    fit = grbmix.compare(rows, ["N"], [2, 3], method="em", seed=seed).best
    assert fit.name == "3N" and fit.counts.iloc[0] == 20
    np.testing.assert_allclose(fit.mixture.locations[0], rare.mean(0), atol=0.01)


def test_standard_errors_of_a_normal_are_the_closed_forms():
    rows = random_mixture("N", 1).rvs(400, seed=0) * [100, 0.01]
    (a, b), (_, c) = np.cov(rows.T, ddof=0)
    variances = np.array([0, a, c, 2 * a * a, a * c + b * b, 2 * c * c]) / 400
    errors = grbmix.fit(rows, "1N", method="em").parameters.error
    np.testing.assert_allclose(errors, np.sqrt(variances), rtol=2e-3, atol=1e-12)


def test_standard_errors_are_those_of_the_observed_information(batse_grid):
    fit = batse_grid["2ST"]
    table = fit.parameters.drop(("long", "weight"))

    def loglik(values):
        first, second = values[:8], np.r_[1 - values[0], values[8:15]]
        both = np.array([first, second])
        scales = both[:, [3, 4, 4, 5]].reshape(2, 2, 2)
        mixture = grbmix.Mixture(both[:, 0], both[:, 1:3], scales, both[:, 6:], values[15])
        return mixture.logpdf(fit.sample.values).sum()

    at, sizes = table.estimate.to_numpy(), 0.003 * table.error.to_numpy()
    steps = np.diag(sizes)
    hessian = [
        [sum(a * b * loglik(at + a * i + b * j) for a in (1, -1) for b in (1, -1)) for j in steps]
        for i in steps
    ] / (4 * np.outer(sizes, sizes))
    np.testing.assert_allclose(table.error, np.sqrt(np.diag(np.linalg.inv(-hessian))), rtol=0.02)
