"""Rows that resemble no class, and what the bundled classifiers say far from their classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reference import FAMILIES, random_mixture
from scipy import stats

import grbmix
from grbmix.inference.problem import Problem
from grbmix.inference.results.naming import NO_CLASS
from grbmix.inference.results.resemblance import Rivals, of_column
from grbmix.models.observations import Observations


@pytest.mark.parametrize("family", FAMILIES)
def test_a_columns_parameters_are_those_of_the_marginal(family):
    mixture = random_mixture(family, 2, 3, 1)
    found = of_column(mixture.theta[None], 1)[0]
    np.testing.assert_allclose(found, mixture.marginal([1]).theta, atol=1e-9)


def test_the_ratios_agree_with_scipy():
    means, widths = np.array([[0.0, 0], [3, 1]]), np.array([[1, 0.5], [0.7, 1]])
    mixture = grbmix.Mixture([0.3, 0.7], means, [np.diag(each**2) for each in widths])
    rows = np.random.default_rng(0).uniform(-4, 6, (300, 2))
    likeliest = mixture.membership(rows).argmax(axis=1)
    cells = stats.norm.pdf(rows[:, None], means, widths)
    own = cells[np.arange(300), likeliest]
    rivals = np.column_stack([mixture.weights @ cells / own, 1 / 100 / own.prod(axis=1)])
    found = Rivals(np.array([[-4.0, -4], [6, 6]])).log_ratios(
        Problem.of(Observations(rows)), mixture.theta[None], likeliest
    )
    np.testing.assert_allclose(found, np.log(rivals.max(axis=1)), atol=1e-6)


@pytest.mark.parametrize(("family", "d"), [("N", 1), ("N", 6), ("SN", 2), ("T", 3), ("ST", 2)])
def test_few_true_members_are_marked(family, d):
    truth = random_mixture(family, 3, d, 5, nu=6.0)
    fit = grbmix.fit(truth.rvs(3000, seed=1), truth.name, method="em", starts=4)
    assert (fit.likeliest == NO_CLASS).mean() < 0.01


def test_a_small_broad_class_keeps_its_members():
    rng = np.random.default_rng(0)
    rows = np.r_[rng.normal(0, 1, (5000, 2)), rng.normal(0, 100, (60, 2))]
    assert (grbmix.fit(rows, "2N", method="em").likeliest[5000:] == NO_CLASS).sum() <= 2


@pytest.mark.parametrize("mission", ["batse", "swift", "fermi"])
@pytest.mark.parametrize("errors", [(0, 0), (0.1, 0.1), (0.5, 0.05), (10, 0.3)])
def test_no_tail_of_the_wrong_class_wins(mission, errors):
    durations = np.r_[np.geomspace(1e-3, 0.0999, 8), np.geomspace(100.1, 1e4, 8)]
    t90, hr = (each.ravel() for each in np.meshgrid(durations, np.geomspace(1e-3, 1e3, 61)))
    whole = grbmix.load_classifier(mission)
    few = replace(whole, thetas=whole.thetas[::10])
    table = grbmix.classify(few, t90=t90, hr=hr, t90_err=errors[0] * t90, hr_err=errors[1] * hr)
    assert set(table["class"][t90 < 1]) == {"short", NO_CLASS}
    assert set(table["class"][t90 > 1]) == {"long", NO_CLASS}


def test_few_real_bursts_are_marked(batse):
    assert 0 < (grbmix.classify("batse", batse)["class"] == NO_CLASS).sum() < 0.01 * len(batse)


def test_fits_posteriors_and_classifiers_carry_the_same_mark():
    rng = np.random.default_rng(2)
    rows = np.r_[rng.normal(0, 1, (300, 2)), rng.normal(8, 1, (300, 2)), [[-2, 5.5]]]
    post = grbmix.posterior(rows, "2N", log_likelihood=False)
    for result in post.fit, post:
        assert result.likeliest.iloc[-1] == NO_CLASS
        pd.testing.assert_series_equal(
            result.catalogue["class"], result.likeliest, check_names=False
        )
        assert list(grbmix.classify(result, rows)["class"]) == list(result.likeliest)
    assert list(post.membership_intervals["class"]) == list(post.likeliest)
