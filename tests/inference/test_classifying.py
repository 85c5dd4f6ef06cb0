"""Class probabilities for new bursts."""

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import special

import grbmix


@pytest.mark.parametrize("mission", ["batse", "swift", "fermi"])
def test_bundled_models_tell_short_from_long(mission):
    classifier = grbmix.load_classifier(mission)
    table = grbmix.classify(mission, t90=[0.1, 60])
    assert list(table["class"]) == ["short", "long"]
    np.testing.assert_allclose(table[classifier.classes].sum(axis=1), 1)
    assert (table["short low"] <= table["short high"]).all()
    assert "keV" in classifier.hardness and classifier.hardness.split()[0] in repr(classifier)
    even = classifier.boundary()
    assert 0.3 < even.low < even.t90 < even.high < 10


def test_the_bundled_batse_model_is_the_posterior(batse, batse_posterior):
    bundled = grbmix.classify("batse", batse, errors=False).loc[batse.names]
    fresh = batse_posterior("2ST").memberships
    np.testing.assert_allclose(bundled["short"], fresh["short"], atol=0.03)


def test_probabilities_follow_bayes_rule(batse_grid):
    fit = batse_grid["3T"]
    table = grbmix.classify(fit, t90=[0.5, 2, 9], hr=[6, 1.2, 2])
    terms = reference.weighted_logpdfs(fit.mixture, np.log10([[0.5, 6], [2, 1.2], [9, 2]]))
    np.testing.assert_allclose(table[fit.classes], special.softmax(terms, axis=0).T, atol=1e-9)
    assert "short low" not in table


def test_duration_alone_uses_the_marginal(batse_grid):
    fit = batse_grid["2ST"]
    rows = np.column_stack([np.full(4001, np.log10(2)), np.linspace(-20, 20, 4001)])
    masses = np.exp(reference.weighted_logpdfs(fit.mixture, rows)).sum(axis=1)
    assert grbmix.classify(fit, t90=2).short.item() == pytest.approx(masses[0] / masses.sum())


@pytest.mark.parametrize("hr", [None, 1.5, 6])
def test_short_and_long_are_equally_likely_at_the_boundary(batse_grid, hr):
    t90 = grbmix.load_classifier(batse_grid).boundary(hr).t90
    assert grbmix.classify(batse_grid, t90=t90, hr=hr).short.item() == pytest.approx(0.5, abs=1e-3)


def test_a_bursts_own_errors_blur_its_class(batse_grid):
    fit, burst = batse_grid["2ST"], {"t90": 0.8, "hr": 5.0, "t90_err": 2.0, "hr_err": 4.0}
    x = np.mgrid[-4:4:400j, -3:3:300j].reshape(2, -1).T
    noise = -0.5 * (((10**x - [0.8, 5.0]) / [2.0, 4.0]) ** 2).sum(axis=1)
    terms = [special.logsumexp(fit.mixture.component(k).logpdf(x) + noise) for k in range(2)]
    expected = special.softmax(np.ravel(terms) + np.log(fit.mixture.weights))[0]
    assert grbmix.classify(fit, **burst).short.item() == pytest.approx(expected, abs=5e-3)
    assert abs(grbmix.classify(fit, **burst, errors=False).short.item() - expected) > 0.01


def test_a_burst_beyond_the_fitted_range_is_judged_at_its_edge_and_marked(batse, batse_grid):
    shortest = 10 ** batse.values[:, 0].min()
    table = grbmix.classify(batse_grid["3N"], t90=[shortest * 1.000001, 1e-30], hr=[4, 4])
    assert table.beyond_range.tolist() == [False, True]
    assert table.short.iloc[1] == pytest.approx(table.short.iloc[0], abs=1e-6)


def test_a_file_of_bursts_keeps_its_names_and_unusable_rows(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("name,t90,hr\nA,0.2,7\nB,-1,2\nC,80,2\n")
    table = grbmix.classify("batse", path)
    assert table["class"]["A"] == "short" and table["class"]["C"] == "long"
    assert table["class"]["B"].startswith("left out") and np.isnan(table.short["B"])


def test_saved_results_classify_as_the_originals(batse_grid, batse_posterior, tmp_path):
    post = grbmix.posterior(batse_grid.sample, "2N", log_likelihood=False)
    classifier = grbmix.load_classifier(batse_posterior("2ST"))
    for i, result in enumerate([batse_grid, batse_grid["3T"], post, classifier]):
        result.save(path := tmp_path / str(i))
        saved, live = (grbmix.classify(each, t90=2, hr=1.2) for each in (path, result))
        pd.testing.assert_frame_equal(saved, live)


def test_an_array_holds_values_as_fitted(batse, batse_grid):
    table = grbmix.classify(batse_grid, batse.values[:5])
    np.testing.assert_allclose(table.short, batse_grid.best.memberships.short[:5])


@pytest.mark.parametrize(
    ("model", "given", "cause"),
    [
        ("batse", {}, "give either"),
        ("batse", {"hr": 2}, "give either"),
        ("batse", {"t90": -0.3, "hr": 2}, "t90 must be above zero"),
        ("batse", {"t90": np.nan}, "t90"),
        ("batse", {"t90": np.inf}, "t90"),
        ("batse", {"t90": [1, 2], "hr": [1, 2, 3]}, "one length"),
        ("batse", {"t90": 1, "t90_err": -1}, "negative"),
        ("batse", {"t90": 1, "hr_err": 1}, "without hr"),
        ("batse", {"bursts": pd.DataFrame({"a": [1.5], "b": [2.5]})}, "expects log10 t90"),
        ("swift", {"bursts": "batse"}, "expects hardness"),
        ("integral", {"t90": 1}, "no model 'integral'"),
        (3, {"t90": 1}, "cannot classify"),
    ],
)
def test_bad_requests_are_refused(model, given, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.classify(model, **given)
