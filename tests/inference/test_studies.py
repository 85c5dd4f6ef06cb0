"""What the bootstrap, mock studies and the likelihood-ratio test find."""

import numpy as np
import pytest
from reference import batse_mixture, random_mixture
from scipy import stats

import grbmix
from grbmix.inference.resampling import jobs


def test_the_bootstrap_spread_of_a_mean_is_its_standard_error():
    rows = np.random.default_rng(0).normal([5, -300], [1, 20], (200, 2))
    result = grbmix.bootstrap(rows, models=["1N"], replicates=1000)
    table = result.parameters("1N").loc["class 1"].loc[["location x1", "location x2"]]
    np.testing.assert_allclose(table.high - table.low, 2 * 1.645 * stats.sem(rows), rtol=0.1)
    assert (table.low < table.estimate).all() and (table.estimate < table.high).all()


def test_bootstrap_intervals_match_the_standard_errors_on_batse(batse):
    result = grbmix.bootstrap(batse, models=["2N", "2ST"], replicates=80, starts=4)
    table, errors = result.parameters("2ST"), result.observed["2ST"].parameters.error
    ratios = (table.high - table.low) / (2 * 1.645 * errors)
    assert 0.8 < ratios.median() < 1.3 and ratios.max() < 3
    assert result.shares["2ST"] > 0.95 and not result.failed.any()
    assert result.table.index[0] == "2ST" and (result.delta_bic.min(axis=1) == 0).all()


def test_ties_from_resampling_cause_no_collapse():
    rows = np.random.default_rng(0).standard_normal((80, 2))
    result = grbmix.bootstrap(rows, ["N"], [1, 2, 3], replicates=100)
    assert not result.failed.any() and result.shares["1N"] > 0.5
    # A spike on copies of a few rows would gain without limit.
    assert result.delta_bic["1N"].max() < 40


def test_repeated_rows_in_a_chance_line_are_not_a_component(batse):
    """This resample has about 15 distinct rows on which a needle would win by BIC."""
    rows = np.random.default_rng([0, 1, 72, 0]).integers(len(batse), size=len(batse))
    scales = grbmix.fit(batse.values[rows], "4N", method="em").mixture.scales
    assert np.linalg.eigvalsh(scales).min() > 2e-4


def test_a_small_tight_cluster_survives_resampling():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 1, (600, 2)), rng.normal(0.5, 0.02, (40, 2))])
    assert grbmix.bootstrap(rows, models=["1N", "2N"], replicates=40).shares["2N"] > 0.9


def test_repeated_starts_show_the_spread_of_the_papers_protocol(batse, batse_grid):
    result = grbmix.repeated_starts(batse, models=["2T", "3T", "5N"], replicates=60)
    assert result.shares["3T"] > 0.5 and result.bic["5N"].std() > 0.1
    assert (result.bic.min() > batse_grid.table.bic[result.bic.columns]).all()
    with pytest.raises(grbmix.GrbmixError, match="no parameters"):
        result.parameters("3T")


def test_failed_fits_are_counted_and_cannot_win():
    study = grbmix.mock_study(random_mixture("ST"), ["2ST"], 200, replicates=6, max_iterations=1)
    assert study.failed["2ST"] == 6 and study.shares["2ST"] == 0
    assert "6 of 6 fits failed" in repr(study)


@pytest.mark.parametrize("protocol", ["maximum", "paper"])
def test_mocks_of_batses_2t_prefer_2t(protocol):
    study = grbmix.mock_study(
        batse_mixture("2T"), ["2T", "3T"], 3255, replicates=40, protocol=protocol
    )
    assert study.shares["2T"] >= 0.95 and not study.failed.any()
    assert 0 < study.share_errors["2T"] < 0.05


def test_a_third_class_takes_enough_bursts_to_see():
    sizes = [100, 800, 6000]
    study = grbmix.mock_study(batse_mixture("3N"), ["2N", "3N"], sizes, replicates=30)
    wins = study.curve["3N"]
    assert list(wins.index) == sizes and wins[100] < 0.3 and wins[6000] == 1
    assert (
        100 < study.size_needed("3N") < 6000 and "wins 90% of the time from about" in study.verdict
    )
    assert len(study.table) == 6 and "6000" in repr(study)


def test_the_statistic_of_a_regular_test_is_chi_squared():
    """Skewness inside a heavy-tailed family is an ordinary parameter."""
    rows = stats.t(3).rvs(1000, random_state=0)
    test = grbmix.lr_test(rows, "1T", "1ST", replicates=300, starts=3)
    assert stats.kstest(test.simulated["1T"], stats.chi2(1).cdf).pvalue > 0.001
    assert test.p_value == pytest.approx(stats.chi2(1).sf(test.statistic), abs=0.1)
    assert test.reverse_p_value is None


def test_p_values_are_uniform_under_the_null():
    rng = np.random.default_rng(0)
    p = np.array(
        [
            grbmix.lr_test(
                rng.standard_normal((60, 2)),
                "1N",
                "2N",
                replicates=19,
                seed=seed,
                starts=3,
                workers=1,
            ).p_value
            for seed in range(120)
        ]
    )
    assert stats.binomtest(int((p <= 0.05).sum()), 120, 0.05, "greater").pvalue > 0.01
    assert p.mean() == pytest.approx(0.525, abs=0.08)


def test_batse_rejects_two_normals_for_three(batse):
    test = grbmix.lr_test(batse, "2N", "3N", replicates=39)
    assert test.statistic == pytest.approx(2 * (2415.561 - 2359.336), abs=0.01)
    assert test.p_value == 1 / 40 and "2N is rejected" in test.verdict


def test_a_non_nested_pair_is_tested_both_ways():
    rows = random_mixture("T", 1, nu=2).rvs(300, seed=0)
    test = grbmix.lr_test(rows, "1SN", "1T", replicates=39)
    assert test.p_value <= 0.05 < test.reverse_p_value
    assert list(test.table.index) == ["1SN", "1T"]
    assert "1SN is rejected" in test.verdict and "1T is not rejected" in test.verdict


def test_replicates_get_the_search_that_the_data_gets(monkeypatch):
    searches, solve = [], jobs.solve

    def watched(problem, models, settings, seed, threads, hints):
        searches.append((models, settings, bool(hints), problem.observed.values.shape))
        return solve(problem, models, settings, seed, threads, hints)

    monkeypatch.setattr(jobs, "solve", watched)
    grbmix.lr_test(random_mixture("N").rvs(100, seed=0), "1N", "2N", replicates=3)
    assert len(searches) == 4 and len(set(searches)) == 1


ROWS, TRUTH = random_mixture("N").rvs(40, seed=0), random_mixture("N")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: grbmix.lr_test(ROWS, "3N", "2N"), "simpler model first"),
        (lambda: grbmix.lr_test(ROWS, "2N", "9ST"), "more parameters"),
        (lambda: grbmix.bootstrap(ROWS, replicates=0), "replicates"),
        (lambda: grbmix.mock_study(TRUTH, ["2N"]), "size"),
        (lambda: grbmix.mock_study(TRUTH, ["2N"], 5), "more parameters"),
        (lambda: grbmix.mock_study(TRUTH, ["2N"], 50, errors=True), "no errors"),
        (lambda: grbmix.mock_study("2N", ["2N"], 50), "Mixture or a Fit"),
    ],
)
def test_bad_requests_are_refused(call, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        call()
