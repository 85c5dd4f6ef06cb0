"""Constrained scales, a ν for each component and covariates: against peers, and in rankings."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from reference import covariate_rows, random_mixture
from sklearn.mixture import GaussianMixture

import grbmix
from grbmix.api.maximum_likelihood import choose_models
from grbmix.cli import main

# ln L and the number of parameters on BATSE, from R's mclust 6.0.0 (Scrucca et al. 2016) with
# `emControl(tol = 1e-12)`. It calls these forms EEE, VVI and VII.
MCLUST = {
    "2N-tied": (-2422.7368436, 8),
    "3N-tied": (-2390.1664056, 11),
    "2N-diagonal": (-2423.6613818, 9),
    "3N-diagonal": (-2361.0920862, 14),
    "2N-spherical": (-2765.9098613, 7),
    "3N-spherical": (-2563.0057849, 11),
}
# The same for `covariate_rows(1000, d)`, from R's flexmix 2.3-18 (Grün and Leisch 2008) with one
# `FLXMRglm` a column and `FLXPmultinom`. The keys are d, and whether z moves weights and locations.
FLEXMIX = {
    (1, False, True): (-1602.9414804, 7),
    (1, True, False): (-1643.5792561, 6),
    (1, True, True): (-1541.8426504, 8),
    (2, False, True): (-2858.8705088, 13),
    (2, True, False): (-3081.6858921, 10),
    (2, True, True): (-2775.1516605, 14),
}


def covariate_table(n, d):
    return pd.DataFrame(covariate_rows(n, d), columns=[*"ab"[:d], "z"])


@pytest.fixture(scope="module")
def normal_grid(batse):
    return grbmix.compare(batse, "N", [1, 2, 3], scales="all", method="em")


@pytest.mark.parametrize("name", MCLUST)
def test_constrained_fits_match_or_beat_mclust_and_scikit_learn(batse, normal_grid, name):
    fit, (loglik, parameters) = normal_grid[name], MCLUST[name]
    assert fit.n_parameters == parameters and fit.loglik > loglik - 1e-3
    form = fit.model.scales.replace("diagonal", "diag")
    peer = GaussianMixture(fit.model.components, covariance_type=form, tol=1e-9, reg_covar=0)
    peer.set_params(max_iter=2000, random_state=0)
    assert fit.bic < peer.fit(batse.values).bic(batse.values) + 1e-3
    peer.set_params(weights_init=fit.mixture.weights, means_init=fit.mixture.means)
    assert fit.bic == pytest.approx(peer.fit(batse.values).bic(batse.values), abs=0.01)


@pytest.mark.parametrize(("d", "weights", "locations"), FLEXMIX)
def test_covariates_agree_with_flexmix(d, weights, locations):
    """It corrects its variances for degrees of freedom, which costs it about 0.002 in ln L."""
    sample = grbmix.load(covariate_table(1000, d), covariates=["z"])
    options = {"weights_on": ["z"] * weights, "locations_on": ["z"] * locations}
    fit = grbmix.fit(sample, "2N-diagonal", method="em", **options)
    loglik, parameters = FLEXMIX[d, weights, locations]
    assert fit.n_parameters == parameters and 0 < fit.loglik - loglik < 0.01
    if (d, weights, locations) == (1, True, True):
        slopes = fit.mixture.location_slopes.ravel()
        np.testing.assert_allclose(slopes, [0.7558380, -0.3272882], atol=0.005)
        assert np.diff(fit.mixture.weight_slopes.ravel()) == pytest.approx(1.271456, abs=0.005)


def test_variants_multiply_the_grid_but_a_name_has_the_last_word():
    def names(*arguments, **options):
        return " ".join(map(str, choose_models(*arguments, **options)))

    assert len(choose_models(None)) == 20
    assert names(None, "N,T", 2, "full,tied", [False, True]) == (
        "2N 2N-tied 2T 2T-nu 2T-tied 2T-tied-nu"
    )
    assert names(["2N-diag", "3T"], scales="tied", own_nu=True) == "2N-diagonal 3T-tied-nu"
    for options, cause in ({"scales": "round"}, "unknown scales"), ({"own_nu": "no"}, "own_nu"):
        with pytest.raises(grbmix.GrbmixError, match=cause):
            choose_models(None, **options)
    with pytest.raises(grbmix.GrbmixError, match="one value"):
        grbmix.fit("batse", "2N", scales="all")


def test_the_verdict_and_the_figure_tell_the_forms_apart(normal_grid):
    assert "3N-diagonal (3 normal components with diagonal scales)" in normal_grid.verdict
    assert "which form the scales have" in normal_grid.verdict
    ax = grbmix.plot_bic(normal_grid, ax=Figure().subplots())
    lines = {line.get_label(): line for line in ax.lines if line.get_label().startswith("N")}
    assert list(lines) == ["N", "N-tied", "N-diagonal", "N-spherical"]
    assert len({line.get_marker() for line in lines.values()}) == 4
    expected = normal_grid.table.delta_bic[["1N-tied", "2N-tied", "3N-tied"]]
    np.testing.assert_allclose(lines["N-tied"].get_ydata(), expected)


def test_one_model_under_two_names_is_not_its_own_rival():
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 500)
    grid = grbmix.compare(rows, "N", 1, scales="all", method="em")
    assert set(grid.contenders) == {"1N", "1N-tied"}
    assert "clearly ahead" in grid.verdict and "Not settled" not in grid.verdict


def test_a_growing_grid_keeps_its_variants():
    rng = np.random.default_rng(0)
    angles = 2 * np.pi * np.arange(420) / 7
    rows = 15 * np.c_[np.cos(angles), np.sin(angles)] + rng.standard_normal((420, 2))
    grid = grbmix.compare(rows, "N", scales=["tied", "spherical"], method="em", starts=6)
    assert grid.best.name == "7N-tied" and "10N-spherical" in list(grid) and "7N" not in list(grid)


def test_unlike_tails_win_a_nu_each():
    truth = replace(random_mixture("T", 2, gap=12), nu=[1.5, 200])
    grid = grbmix.compare(truth.rvs(1500, seed=0), "T", 2, own_nu=[False, True], method="em")
    assert grid.table.parameters.to_dict() == {"2T-nu": 13, "2T": 12}
    assert "2T-nu (2 Student-t components with a ν each)" in grid.verdict


def test_an_unfitted_model_counts_its_slopes():
    sample = grbmix.load(covariate_table(20, 1), covariates=["z"])
    grid = grbmix.compare(sample, "N", [1, 5], weights_on="z", locations_on="z", method="em")
    assert list(grid.unfitted) == ["5N"] and grid.table.parameters["5N"] == 14 + 4 + 5


def test_the_studies_take_the_variants(batse, normal_grid):
    few = {"replicates": 3, "starts": 2}
    assert list(grbmix.bootstrap(batse, "N", 2, scales="full,tied", **few).bic) == ["2N", "2N-tied"]
    test = grbmix.lr_test(batse, "1N", "2N", scales="diagonal", **few)
    assert "1N-diagonal" in test.verdict and "2N-diagonal" in test.verdict
    study = grbmix.mock_study(normal_grid["2N-tied"], ["2N"], scales="tied,spherical", **few)
    assert study.shares["2N-tied"] == 1 and "from 2N-tied" in study.verdict


@pytest.mark.parametrize(
    ("line", "parameters"),
    [
        ("fit {} 2N --scales tied --background", {"2N-tied+bg": 9}),
        ("fit {} 2T --own-nu --effort 4 --weights-on z --locations-on z", {"2T-nu": 18}),
        ("compare {} --models 2T --either-nu --weights-on z", {"2T": 13, "2T-nu": 14}),
    ],
)
def test_the_flags_reach_the_fit(tmp_path, capsys, line, parameters):
    covariate_table(300, 2).to_csv(path := tmp_path / "rows.csv", index=False)
    words = [word.format(path) for word in line.split()]
    assert main([*words, "--columns", "a,b", "--method", "em", "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    assert {row["model"]: row["parameters"] for row in said.get("models", [said])} == parameters


def test_mocks_keep_the_truths_form_and_covariates(tmp_path, capsys):
    covariate_table(300, 2).to_csv(path := tmp_path / "rows.csv", index=False)
    flags = "2N --scales diagonal --locations-on z --replicates 2 --starts 2 --json"
    assert main(["mocks", str(path), *flags.split()]) == 0
    said = json.loads(capsys.readouterr().out)
    assert said["truth"] == "2N-diagonal"
    assert {row["model"] for row in said["models"]} == {"2N-diagonal", "3N-diagonal"}
