"""Class probabilities for new bursts."""

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import special
from test_combinations import drawn_case

import grbmix
from grbmix.cli import main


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


def test_the_bundled_batse_model_is_fitted_with_errors():
    bursts = grbmix.load("batse", incomplete="keep")
    fresh = grbmix.fit(bursts, "2SN", errors=True, method="em", starts=4).memberships
    bundled = grbmix.classify("batse", bursts).loc[bursts.names]
    inside = fresh.short.between(bundled["short low"], bundled["short high"])
    assert inside[fresh.short.between(0.05, 0.95)].mean() > 0.9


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


@pytest.mark.parametrize(("t90", "below", "above"), [(0.08, 0.93, 0.93), (1.5, 0.3, 2.0)])
def test_errors_enter_as_the_likelihood_of_what_was_measured(batse_grid, t90, below, above):
    fit, true = batse_grid["2ST"], np.linspace(-8, 3, 8001)
    likelihood = np.exp(-0.5 * ((10**true - t90) / np.where(10**true < t90, below, above)) ** 2)
    rows = np.column_stack([true, np.full_like(true, np.log10(3))])
    masses = np.exp(reference.weighted_logpdfs(fit.mixture, rows)) @ likelihood
    found = grbmix.classify(fit, t90=t90, hr=3, t90_err=[[below], [above]]).short.item()
    assert found == pytest.approx(masses[0] / masses.sum(), abs=0.01)


def test_a_faint_short_burst_stays_short(capsys):
    """GRB 150101B."""
    assert main(["classify", "fermi", "--t90", "0.08", "--t90-err", "0.93", "--hr", "1.67"]) == 0
    printed = capsys.readouterr().out
    assert "Likeliest class: short" in printed and "collapsar" in printed


def test_a_limit_is_the_mass_beyond_it(batse_grid):
    fit = batse_grid["2N"]
    means, widths = fit.mixture.locations[:, 0], fit.mixture.scales[:, 0, 0] ** 0.5
    masses = fit.mixture.weights * special.ndtr([[1], [-1]] * (means - np.log10(3)) / widths)
    found = grbmix.classify(fit, t90=[">3", "<3"]).short
    np.testing.assert_allclose(found, masses[:, 0] / masses.sum(axis=1), atol=2e-3)


def test_a_row_is_judged_on_whichever_columns_it_has(batse_grid):
    fit = batse_grid["2SN"]
    table = pd.DataFrame({"t90": [2, np.nan, np.nan], "hr": [np.nan, 5, np.nan]})
    expected = [
        fit.mixture.marginal([j]).membership(np.log10([value]))[0, 0]
        for j, value in enumerate([2, 5])
    ]
    for found in grbmix.classify(fit, table), grbmix.classify(fit, t90=table.t90, hr=table.hr):
        np.testing.assert_allclose(found.short, [*expected, np.nan], atol=1e-6)
        assert found["class"].iloc[2].startswith("left out")
    for found in grbmix.classify(fit, table[["hr"]][1:2]), grbmix.classify(fit, hr=5):
        assert found.short.item() == pytest.approx(expected[1], abs=1e-6)


def test_a_burst_far_beyond_the_classes_resembles_none(batse_grid):
    table = grbmix.classify(batse_grid["2ST"], t90=[1e5, 1e-30, 200, 30], hr=[4, 4, 3000, 3])
    assert list(table["class"]) == ["resembles none"] * 3 + ["long"]


@pytest.mark.parametrize("seed", range(8))
def test_a_saved_classifier_repeats_its_fits_memberships(seed, tmp_path):
    sample, name, options = drawn_case(seed)
    fit = grbmix.fit(sample, name, method="em", starts=4, **options)
    grbmix.load_classifier(fit).save(tmp_path / "saved.json")
    table = grbmix.classify(tmp_path / "saved.json", sample, errors=fit.settings.errors)
    np.testing.assert_allclose(table[fit.memberships.columns], fit.memberships, atol=0.03)


def test_covariates_come_from_the_table_or_are_given(batse):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(10 ** batse.values[:400], columns=["t90", "hr"])
    table = table.assign(z=rng.normal(np.log10(table.t90)), kind=rng.choice(["a", "b"], 400))
    sample = grbmix.load(table, covariates=["z", "kind"])
    fit = grbmix.fit(sample, "2N", method="em", weights_on=["z", "kind"])
    np.testing.assert_allclose(grbmix.classify(fit, table).short, fit.memberships.short, atol=1e-9)
    at = {"z": [-1, 2, np.nan, 0], "kind": ["a", "a", "a", "c"]}
    found = grbmix.classify(fit, t90=[2] * 4, covariates=at)
    assert list(found["class"].str[:4]) == ["shor", "long", "left", "left"]
    even = grbmix.load_classifier(fit).boundary(covariates=(at := {"z": 0.5, "kind": "b"})).t90
    assert grbmix.classify(fit, t90=even, covariates=at).short.item() == pytest.approx(
        0.5, abs=1e-3
    )
    with pytest.raises(grbmix.GrbmixError, match="covariate z"):
        grbmix.classify(fit, t90=2)


def test_a_burst_is_found_by_its_usual_name_and_a_listing_is_summarised(shared, capsys):
    source = str(shared / "catalogs" / "fermi" / "gbmburstcatalog.csv.zip")
    table = grbmix.classify("fermi", source, name=["170817A", "GRB 221009A"])
    assert list(table.index) == ["GRB170817529", "GRB221009553"]
    assert list(table["class"]) == ["short", "long"]
    assert main(["classify", "fermi", source]) == 0
    printed = capsys.readouterr().out
    assert "Classes of 3,535 rows" in printed and len(printed.splitlines()) < 40


def test_a_file_of_bursts_keeps_its_names_and_unusable_rows(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("name,t90,hr\nA,0.2,7\nB,-1,\nC,80,2\nD,-1,2\n")
    table = grbmix.classify("batse", path)
    assert table["class"]["A"] == "short" and table["class"]["C"] == "long"
    assert table["class"]["B"].startswith("left out") and np.isnan(table.short["B"])
    assert (table.lacks["A"], table.lacks["D"]) == ("", "t90")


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
        ("batse", {"bursts": "batse", "hr": 2}, "give either"),
        ("batse", {"t90": ">x"}, "must be numbers"),
        ("batse", {"t90": 1, "covariates": {"z": 1}}, "no covariate z"),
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
