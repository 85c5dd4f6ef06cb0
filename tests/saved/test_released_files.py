"""Files that a release saved open whole. `expected.json` holds what that release said of them."""

import json
from pathlib import Path

import numpy as np
import pytest

import grbmix

FOLDER = Path(__file__).parent / "version_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", ["fit", "fit_with_errors"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_fit_opens_whole(name, saved_again, tmp_path):
    fit, then = grbmix.load_fit(FOLDER / f"{name}.json"), EXPECTED[name]
    if saved_again:
        fit.save(tmp_path / "again.json")
        fit = grbmix.load_fit(tmp_path / "again.json")
    assert (fit.name, fit.classes, len(fit.starts)) == (
        then["name"],
        then["classes"],
        then["starts"],
    )
    assert (fit.loglik, fit.bic) == (then["loglik"], then["bic"])
    assert fit.icl == pytest.approx(then["icl"], abs=1e-6)
    np.testing.assert_allclose(fit.memberships.iloc[:, 0], then["memberships"], atol=1e-9)
    np.testing.assert_allclose(fit.parameters.estimate, then["estimates"], rtol=1e-9)
    np.testing.assert_allclose(fit.parameters.error, then["errors"], rtol=0.02)
    assert fit.sample.names[0] == "B0" and list(fit.sample.dropped.name) == ["B5"]
    assert np.isfinite(fit.sample.errors).all() and fit.name in repr(fit)


def test_a_comparison_opens_whole():
    grid, then = grbmix.load_comparison(FOLDER / "comparison.json"), EXPECTED["comparison"]
    assert grid.table.bic.dropna().to_dict() == then["bic"]
    assert grid.unfitted == then["unfitted"] and grid.best.name in repr(grid)


def test_a_posterior_opens_whole():
    post, then = grbmix.load_posterior(FOLDER / "posterior.nc"), EXPECTED["posterior"]
    assert post.loo.elpd == pytest.approx(then["elpd"], abs=1e-6)
    np.testing.assert_allclose(post.parameters["mean"], then["means"], rtol=1e-9)
    np.testing.assert_allclose(post.memberships.iloc[:, 0], then["memberships"], atol=1e-9)
    assert "log_likelihood" in post.idata and post.priors == grbmix.Priors()


def test_a_classifier_opens_whole():
    table = grbmix.classify(FOLDER / "classifier.json", t90=[0.3, 2, 20], hr=[5, 4, 2])
    np.testing.assert_allclose(table.short, EXPECTED["classifier"]["short"], atol=1e-9)
