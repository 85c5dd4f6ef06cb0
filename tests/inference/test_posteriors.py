"""Posteriors: their diagnostics, their accuracy, and their use with ArviZ."""

from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import reference
from reference import FAMILIES, random_mixture
from scipy import stats

import grbmix
from grbmix.inference.bayes import idata as idata_module
from grbmix.inference.problem import prepare
from grbmix.inference.relabel import relabel
from grbmix.models.parameters import permute

pytestmark = pytest.mark.filterwarnings("ignore::grbmix.UntrustedPosteriorWarning")
BRIEF = {"draws": 200, "tune": 300, "chains": 2}


@pytest.mark.parametrize("name", ["2N", "3N", "2T", "3T", "2ST"])
def test_batse_posteriors_meet_the_thresholds(batse_posterior, name):
    post = batse_posterior(name)
    summary = az.summary(post.idata, kind="diagnostics", round_to="none")
    assert summary.r_hat.max() <= 1.01 and summary.ess_bulk.min() >= 400
    assert post.idata["sample_stats/diverging"].mean() < 0.005
    assert post.diagnostics.trusted
    assert post.diagnostics.r_hat == pytest.approx(summary.r_hat.max(), abs=1e-4)
    assert post.diagnostics.ess_bulk == pytest.approx(summary.ess_bulk.min(), rel=0.01)


@pytest.mark.parametrize(("name", "elpd"), [("2N", -2429), ("3N", -2380)])
def test_batse_loo_is_that_of_plain_pymc(batse_posterior, name, elpd):
    assert batse_posterior(name).loo.elpd == pytest.approx(elpd, abs=1.5)


@pytest.fixture(scope="module")
def small():
    """Posteriors of normal data. Without `draws`, each runs until it is trusted."""
    rows = random_mixture("N", gap=6).rvs(200, seed=0)
    return {name: grbmix.posterior(rows, name, chains=2) for name in ("1N", "2N", "2T")}


def test_loo_and_its_ranking_are_arvizs(small):
    ours, theirs = small["2T"].loo, az.loo(small["2T"].idata, pointwise=True)
    assert (ours.elpd, ours.se, ours.p) == pytest.approx((theirs.elpd, theirs.se, theirs.p))
    np.testing.assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-8)
    table = grbmix.compare_posteriors(small.values()).table
    peer = az.compare({name: post.idata for name, post in small.items()}, round_to="none")
    assert list(table.index) == list(peer.index)
    np.testing.assert_allclose(table[["elpd", "dse"]], peer[["elpd", "dse"]], atol=1e-6)


def test_a_close_ranking_leads_with_the_difference_and_its_error(small):
    ranking = grbmix.compare_posteriors([small["2N"], small["2T"]])
    assert list(ranking.table.columns[:2]) == ["elpd_diff", "dse"]
    assert "±" in ranking.verdict and "too little to tell them apart" in ranking.verdict
    assert "BIC agrees" not in ranking.verdict and ranking.table.delta_bic_error.max() > 0
    assert "probab" not in repr(ranking).lower() + " ".join(ranking.table.columns)
    clear = grbmix.compare_posteriors([small["1N"], small["2N"]])
    assert clear.best.name == "2N" and "a clear difference" in clear.verdict
    assert "nothing is ranked" in repr(grbmix.compare_posteriors([small["2N"]]))


def test_results_of_different_rows_are_not_compared(small, batse_posterior):
    ours, other = small["2T"], batse_posterior("2N")
    for call in (
        lambda: grbmix.compare_posteriors([ours, other]),
        lambda: grbmix.compare_fits([ours.fit, other.fit]),
        lambda: grbmix.compare_memberships(ours, other),
    ):
        with pytest.raises(grbmix.GrbmixError, match="different rows"):
            call()


def test_idata_is_labelled_and_its_pointwise_values_are_the_density(batse, batse_posterior):
    idata = batse_posterior("2ST").idata
    draw = idata["posterior"].to_dataset().isel(chain=2, draw=17)
    assert list(draw.data_vars) == ["weights", "locations", "scales", "shapes", "nu"]
    assert list(draw.class_name) == ["short", "long"]
    assert list(idata["log_likelihood"].data_vars) == ["x"]
    assert list(idata["log_likelihood/burst"].values) == list(batse.names)
    mixture = grbmix.Mixture(*(draw[name].values for name in draw.data_vars))
    np.testing.assert_allclose(
        idata["log_likelihood/x"][2, 17], reference.logpdf(mixture, batse.values), atol=1e-8
    )


def test_arviz_plots_it(small):
    plt.switch_backend("agg")
    plots = az.plot_trace(small["2T"].idata, var_names=["weights", "nu"], backend="matplotlib")
    assert sum(bool(axes.lines) for axes in plots.viz["figure"].item().axes) == 3
    plt.close("all")


@pytest.mark.parametrize("name", ["1N", "2ST"])
def test_predictive_groups(name):
    rows = random_mixture("N").rvs(150, seed=0) * [100, 0.01] + 1000
    idata = grbmix.posterior(rows, name, predictive=True, **BRIEF).idata
    mocks = idata["predicted_rows/x"].values
    assert mocks.shape == (2, 200, 150, 2)
    assert (np.abs(mocks.mean((0, 1, 2)) - rows.mean(0)) < 0.1 * rows.std(0)).all()
    np.testing.assert_allclose(mocks.std((0, 1, 2)), rows.std(0), rtol=0.15)
    assert set(idata["prior"].data_vars) == set(idata["posterior"].data_vars)
    spread = stats.iqr(idata["prior_rows/x"].values, axis=(0, 1, 2)) / stats.iqr(rows, axis=0)
    assert ((spread > 1) & (spread < 10)).all()


def test_one_column_matches_the_textbook_posterior():
    x = np.random.default_rng(0).normal(50, 7, 400)
    table = grbmix.posterior(x, "1N").parameters.loc["class 1"]
    mean = stats.t(399, x.mean(), stats.sem(x)).interval(0.9)
    variance = stats.invgamma(399 / 2, scale=400 * x.var() / 2).interval(0.9)
    np.testing.assert_allclose(table.loc["location x1", ["low", "high"]], mean, atol=0.06)
    np.testing.assert_allclose(table.loc["scale x1, x1", ["low", "high"]], variance, rtol=0.015)


@pytest.mark.parametrize("family", FAMILIES)
def test_intervals_cover_the_truth(family):
    truth, inside = random_mixture(family, gap=7, nu=8), []
    parts = [truth.weights[:, None], truth.locations, truth.scales[:, [0, 0, 1], [0, 1, 1]]]
    values = np.hstack(parts + [truth.shapes] * ("S" in family)).ravel()
    values = np.append(values, [truth.nu] * ("T" in family))
    for seed in range(10):
        post = grbmix.posterior(truth.rvs(500, seed=seed), truth.name, seed=seed, **BRIEF)
        inside.append((post.parameters.low < values) & (values < post.parameters.high))
    assert 0.8 < np.mean(inside) < 0.98


def test_the_seed_decides_the_draws_and_the_workers_do_not(small):
    rows = small["2N"].sample
    one, two, other = (
        grbmix.posterior(rows, "2N", seed=seed, workers=workers, **BRIEF).thetas()
        for seed, workers in [(1, 1), (1, 2), (2, 2)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_priors_can_be_changed(small):
    post = grbmix.posterior(
        small["2T"].sample, "2T", priors=grbmix.Priors(nu_shape=3000, nu_rate=1000), **BRIEF
    )
    assert post.parameters["mean"]["shared", "nu"] == pytest.approx(3, abs=0.1)
    assert small["2T"].parameters["mean"]["shared", "nu"] > 10


def test_chains_from_permuted_labels_are_relabelled_together():
    truth = random_mixture("ST", 3, gap=8)
    rows, parts = truth.rvs(600, seed=0), ("weights", "locations", "scales", "shapes")
    starts = [
        replace(truth, **{part: getattr(truth, part)[order] for part in parts})
        for order in ([0, 1, 2], [2, 0, 1], [1, 0, 2], [2, 1, 0])
    ]
    post = grbmix.posterior(rows, "3ST", draws=300, tune=400, starts=starts)
    assert post.diagnostics.r_hat < 1.05 and not post.diagnostics.several_modes
    for part in parts:
        draws = post.idata[f"posterior/{part}"]
        assert (abs(draws.mean("draw") - getattr(truth, part)) < 4 * draws.std("draw")).all()
    np.testing.assert_allclose(post.memberships, post.fit.memberships, atol=0.25)


def test_relabelling_undoes_shuffles_of_components_with_one_centre():
    truth = grbmix.Mixture(
        [0.5, 0.5], np.zeros((2, 2)), [np.diag([9, 0.2]), np.diag([0.2, 9])], nu=7
    )
    problem, rng = prepare(grbmix.load(truth.rvs(400, seed=0))), np.random.default_rng(0)
    pivot = problem.units.standardise(truth.theta)
    draws = pivot * rng.normal(1, 0.05, (700, *pivot.shape))
    shuffled = permute(draws, rng.permuted(np.tile([0, 1], (700, 1)), axis=1))
    assert not np.array_equal(shuffled, draws)
    np.testing.assert_array_equal(relabel(shuffled, pivot, problem), draws)


def test_chains_in_different_modes_are_reported():
    cluster = np.random.default_rng(0).normal(0, 0.3, (100, 2))
    turns = [np.array([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]]) for a in (0, 2.094, 4.189)]
    rows = np.vstack([(cluster + np.array([5, 0])) @ turn for turn in turns])
    with pytest.warns(grbmix.UntrustedPosteriorWarning, match="different modes"):
        post = grbmix.posterior(rows, "2N", draws=200, tune=300)
    assert post.diagnostics.several_modes and "CANNOT BE TRUSTED" in repr(post)
    assert "CANNOT BE TRUSTED" in grbmix.compare_posteriors([post]).verdict


def test_a_short_run_is_not_extended_and_not_trusted(small):
    with pytest.warns(grbmix.UntrustedPosteriorWarning, match="ESS"):
        post = grbmix.posterior(small["2N"].sample, "2N", draws=40, tune=100, chains=1)
    assert post.idata["posterior/weights"].shape == (1, 40, 2)


def test_loo_needs_no_pointwise_array(small, monkeypatch):
    monkeypatch.setattr(idata_module, "MOST_CELLS", 1000)
    post = grbmix.posterior(small["2N"].sample, "2N", chains=2)
    assert "log_likelihood" not in post.idata.children
    assert post.loo.elpd == pytest.approx(az.loo(small["2N"].idata).elpd)


def test_memberships_are_those_of_the_draws(small):
    post = small["2T"]
    each = np.array([mixture.membership(post.sample.values) for mixture in post.mixtures(1000)])
    table = post.membership_intervals
    np.testing.assert_allclose(post.memberships, each.mean(0), atol=1e-9)
    ends = np.quantile(each[..., 0], [0.05, 0.95], axis=0, method="nearest")
    np.testing.assert_allclose(table[["class 1 low", "class 1 high"]].T, ends, atol=1e-9)
    np.testing.assert_allclose(post.counts["mean"], each.mean(0).sum(0), atol=0.3)
    assert post.ambiguous(3).index[0] == np.abs(each.mean(0)[:, 0] - 0.5).argmin()


def test_batse_classes_flow_between_models(batse_posterior):
    two, three = batse_posterior("2ST"), batse_posterior("3T")
    flow = grbmix.compare_memberships(two, three)
    assert list(flow.counts.columns) == ["short", "intermediate", "long"]
    assert (
        flow.counts.sum(axis=1).to_dict() == two.memberships.idxmax(axis=1).value_counts().to_dict()
    )
    kept = flow.counts.loc["short", "short"] + flow.counts.loc["long", "long"]
    assert len(flow.changed) == 1954 - kept and 100 < len(flow.changed) < 600
    assert flow.expected.to_numpy().sum() == pytest.approx(1954)
    assert grbmix.compare_memberships(two.fit, two.fit).changed.empty
    assert (three.counts.low < three.counts["mean"]).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"draws": 0}, "draws"),
        ({"chains": 1.5}, "chains"),
        ({"probability": 90}, "probability"),
        ({"priors": "flat"}, "priors"),
        ({"target_accept": 1}, "target_accept"),
        ({"starts": [random_mixture("T")]}, "starts"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.posterior(random_mixture("N").rvs(50, seed=0), "2N", **options)


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")
def test_arvizs_prior_sensitivity_and_loo_pit_work(small):
    post = small["2T"]
    table = az.psense_summary(post.idata, var_names=["locations", "nu"])
    assert table.prior["nu"] > 3 * table.prior.drop("nu").max()
    for idata, column in (post.idata, 0), (post.idata_for("x2"), 1):
        np.testing.assert_array_equal(idata["observed_data/x"], post.sample.values[:, column])
        assert stats.kstest(az.loo_pit(idata)["x"], "uniform").pvalue > 0.001


def test_priors_for_each_class_keep_their_labels(small):
    priors = grbmix.Priors(centre_mean=[[2, 0], [-2, 0]], centre_sd=[[0.3, 3]] * 2)
    post = grbmix.posterior(small["2N"].sample, "2N", priors=priors, **BRIEF)
    first = post.idata["posterior/locations"][..., 0]
    assert (first[..., 0] > first[..., 1]).all()


def test_modes_are_weighed_whatever_the_chains_shares():
    """The rows are their own mirror image, so the two modes have the same weight."""
    half = np.random.default_rng(0).normal(0, 0.3, (120, 1)) + np.repeat([[5], [0]], 60, axis=0)
    left = grbmix.Mixture([1 / 4, 3 / 4], [[-5], [1.7]], [[[0.1]], [[5.6]]])
    right = grbmix.Mixture([3 / 4, 1 / 4], [[-1.7], [5]], [[[5.6]], [[0.1]]])
    rows = np.vstack([half, -half])[np.r_[:90, 120:210]]
    post = grbmix.posterior(rows, "2N", draws=200, tune=300, starts=[left, left, left, right])
    assert sorted(post.modes.draws) == [0.25, 0.75] and "several modes" in repr(post)
    np.testing.assert_allclose(post.modes.weight, 0.5, atol=0.05)
    assert post.parameters["mean"].xs("weight", level=1).iloc[0] == pytest.approx(0.5, abs=0.03)
