"""Goodness of fit."""

import json
from dataclasses import replace

import numpy as np
import pytest
from reference import random_mixture
from test_combinations import drawn_case

import grbmix
from grbmix.cli import main


def test_two_normal_classes_do_not_fit_batse(batse):
    test = grbmix.goodness_of_fit(grbmix.fit(batse, "2N", method="em"), replicates=39)
    assert test.p_value == 1 / 40 and test.statistic > 2 * test.simulated.max()
    assert "does not fit" in repr(test)


def test_p_values_of_a_true_model_are_even():
    truth = random_mixture("N", 2, 2, 0)
    fits = (grbmix.fit(truth.rvs(120, seed), "2N", method="em", starts=4) for seed in range(40))
    p = [grbmix.goodness_of_fit(fit, replicates=9, seed=i).p_value for i, fit in enumerate(fits)]
    assert np.mean(p) == pytest.approx(0.55, abs=0.16)  # 3.5 standard errors.


def test_a_misfit_that_no_histogram_shows_is_found_and_mapped():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 600))
    y = np.abs(y) * np.sign(x) * np.where(np.abs(x) > 1.18, -1, 1)  # Normal, and uncorrelated.
    test = grbmix.goodness_of_fit(grbmix.fit(np.c_[x, y], "1N", method="em"), replicates=19)
    crowded, empty = test.excess(np.array([[0.6, 0.8], [0.6, -0.8]]), [0, 1])
    assert test.p_value == 0.05 and crowded > 3 and empty < -3


def test_weights_count_as_copies():
    rng = np.random.default_rng(0)
    rows, copies = rng.normal(size=(100, 2)), rng.integers(1, 4, 100)
    samples = replace(grbmix.load(rows), weights=1.0 * copies), np.repeat(rows, copies, axis=0)
    weighted, repeated = (
        grbmix.goodness_of_fit(grbmix.fit(each, "1N", method="em"), replicates=1)
        for each in samples
    )
    places = rng.normal(size=(20, 2))
    np.testing.assert_allclose(*(t.excess(places, [0, 1]) for t in (weighted, repeated)), atol=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_it_works_with_every_kind_of_row_and_model(seed):
    sample, name, options = drawn_case(seed)
    fit = grbmix.fit(sample, name, method="em", starts=4, **options)
    test = grbmix.goodness_of_fit(fit, replicates=3, starts=2)
    assert test.statistic > 0 and (test.simulated > 0).sum() >= 2


def test_a_run_resumes_and_does_not_depend_on_its_threads(tmp_path):
    fit = grbmix.fit(random_mixture("N", 2, 2, 0).rvs(150, 0), "2N", method="em")
    grbmix.goodness_of_fit(fit, replicates=3, out=tmp_path, workers=1)
    resumed = grbmix.goodness_of_fit(fit, replicates=6, out=tmp_path, workers=2)
    np.testing.assert_allclose(
        resumed.simulated, grbmix.goodness_of_fit(fit, replicates=6).simulated
    )
    assert "could not be tested" in resumed.verdict


def test_bad_requests_are_refused(batse):
    with pytest.raises(grbmix.GrbmixError, match="give a fit"):
        grbmix.goodness_of_fit(batse)
    with pytest.raises(grbmix.GrbmixError, match="takes no errors"):
        grbmix.goodness_of_fit(grbmix.fit(batse, "1N", method="em"), errors=True)


def test_the_command_writes_a_map(tmp_path, capsys):
    options = ["--replicates", "19", "--method", "em", "--json", "--out", str(tmp_path)]
    assert main(["goodness", "batse", "1N", *options]) == 0
    assert json.loads(capsys.readouterr().out)["p_value"] == 0.05
    assert (tmp_path / "figures" / "goodness-1N.png").exists()
