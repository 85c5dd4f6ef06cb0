"""`MixtureEstimator`, against scikit-learn's checks and its `GaussianMixture`."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from reference import FAMILIES, logpdf, random_mixture
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import grbmix
from grbmix import MixtureEstimator

FORMS = ("full", "tied", "diag", "spherical")
ATTRIBUTES = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")


@pytest.fixture(scope="module")
def rows():
    """Columns in unlike units, so that a sphere is one only in the data's own."""
    return random_mixture("N", 3, 2, gap=7).rvs(600, seed=0) * [1, 3]


def assert_same_fit(ours, theirs, rows, tolerance):
    order = theirs.means_[:, 0].argsort()[ours.means_[:, 0].argsort().argsort()]
    for name in ATTRIBUTES:
        expected = getattr(theirs, name)
        is_shared = theirs.covariance_type == "tied" and name in ATTRIBUTES[2:]
        expected = expected if is_shared else expected[order]
        np.testing.assert_allclose(getattr(ours, name), expected, tolerance, tolerance, strict=True)
    for method in "score", "bic", "aic":
        assert getattr(ours, method)(rows) == pytest.approx(getattr(theirs, method)(rows), abs=1e-3)
    np.testing.assert_array_equal(order[ours.predict(rows)], theirs.predict(rows))


@pytest.mark.filterwarnings("ignore:.*no proper maximum")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("options", [{}, {"family": "ST", "covariance_type": "diag"}], ids=str)
def test_scikit_learns_checks(options):
    check_estimator(MixtureEstimator(**options))


def test_it_takes_every_argument_of_gaussian_mixture():
    theirs = GaussianMixture().get_params()
    assert MixtureEstimator(**theirs).get_params().items() >= theirs.items()
    methods = {name for name, _ in inspect.getmembers(GaussianMixture, inspect.isfunction)}
    assert all(hasattr(MixtureEstimator, name) for name in methods if name[0] != "_")


@pytest.mark.parametrize("form", FORMS)
def test_a_normal_fit_is_gaussian_mixtures_run_to_its_end(rows, form):
    options = {"covariance_type": form, "random_state": 0}
    theirs = GaussianMixture(3, tol=1e-12, reg_covar=0, max_iter=5000, n_init=5, **options)
    ours = MixtureEstimator(3, **options).fit(rows)
    assert_same_fit(ours, theirs.fit(rows), rows, 2e-3)
    assert ours.converged_ and ours.lower_bound_ == pytest.approx(ours.score(rows))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["tiny", "constant", "collinear"])
def test_rows_without_a_proper_maximum_get_gaussian_mixtures_answer(rows, kind, form):
    k, rows = {
        "tiny": (2, np.array([[1.0, 2], [1, 4], [1, 0], [10, 2], [10, 4], [10, 0]])),
        "constant": (3, np.column_stack([rows / [1, 9], np.full(len(rows), 7.0)])),
        "collinear": (3, np.column_stack([rows / [1, 9], rows @ [1, 0.1]])),
    }[kind]
    options = {"covariance_type": form, "random_state": 0, "tol": 1e-9, "max_iter": 2000}
    with pytest.warns(UserWarning, match="no proper maximum"):
        ours = MixtureEstimator(k, **options).fit(rows)
    assert ours.score(rows) >= GaussianMixture(k, **options).fit(rows).score(rows) - 1e-6
    assert ours.score(rows) <= GaussianMixture(k, n_init=9, **options).fit(rows).score(rows) + 1e-6


def test_a_constant_column_changes_nothing_for_the_others_even_with_gaps(rows):
    rows = rows.copy()
    rows[::4, 1] = np.nan
    plain = MixtureEstimator(3, random_state=0).fit(rows)
    wider = np.column_stack([rows, np.ones(len(rows))])
    with pytest.warns(UserWarning, match="constant"):
        ridged = MixtureEstimator(3, tol=1e-12, means_init=np.c_[plain.means_, [1] * 3]).fit(wider)
    np.testing.assert_allclose(ridged.covariances_[:, :2, :2], plain.covariances_, atol=0.01)
    with pytest.raises(grbmix.GrbmixError, match="reg_covar"):
        MixtureEstimator(3, reg_covar=0).fit(wider)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_are_copies_and_gaps_are_marginals(family):
    rows = random_mixture(family, 2, 2, gap=6).rvs(400, seed=0)
    rows[:40, 1], rows[40] = np.nan, np.nan
    weights, estimator = np.arange(400) % 3, MixtureEstimator(2, family=family, random_state=0)
    by_copies = estimator.fit(np.repeat(rows, weights, axis=0)).lower_bound_
    for scale in 1, 1e-3:
        estimator.fit(rows, sample_weight=scale * weights)
        assert estimator.lower_bound_ == pytest.approx(by_copies, abs=1e-5)
    scores, mixture = estimator.score_samples(rows), estimator.mixture_
    np.testing.assert_allclose(scores[:40], logpdf(mixture.marginal([0]), rows[:40, :1]), atol=1e-4)
    np.testing.assert_allclose(scores[41:], logpdf(mixture, rows[41:]), atol=1e-8)
    np.testing.assert_allclose(estimator.predict_proba(rows)[40], estimator.weights_, atol=1e-4)
    drawn, labels = estimator.sample(4000)
    np.testing.assert_allclose(drawn[labels == 1].mean(axis=0), estimator.means_[1], atol=0.2)


@pytest.mark.parametrize("form", FORMS)
def test_given_means_and_a_warm_start_set_the_order(rows, form):
    first = MixtureEstimator(3, covariance_type=form, random_state=0).fit(rows)
    means = first.means_[[2, 0, 1]]
    again = MixtureEstimator(3, covariance_type=form, means_init=means, warm_start=True)
    for precisions in None, first.precisions_:
        again.set_params(precisions_init=precisions, warm_start=False).fit(rows)
        np.testing.assert_allclose(again.means_, means, atol=0.01)
    again.set_params(means_init=None, warm_start=True).fit(rows)
    np.testing.assert_allclose(again.means_, means, atol=0.01)
    assert again.lower_bound_ == pytest.approx(first.lower_bound_, abs=1e-6)


def test_a_grid_search_over_a_pipeline_finds_the_three_classes(rows):
    pipeline = make_pipeline(StandardScaler(), MixtureEstimator(random_state=0))
    search = GridSearchCV(pipeline, {"mixtureestimator__n_components": [1, 2, 3]}, cv=2)
    assert search.fit(rows[np.random.default_rng(0).permutation(600)]).best_index_ == 2


def test_a_column_named_like_a_duration_is_not_logged(batse):
    table = (10**batse.table).set_axis(["t90", "hr"], axis=1)
    np.testing.assert_allclose(MixtureEstimator().fit(table).means_[0], table.mean(), rtol=1e-4)


def test_scikit_learn_is_optional():
    code = "import sys; sys.modules['sklearn'] = None; import grbmix; e = grbmix.MixtureEstimator\n"
    done = subprocess.run([sys.executable, "-c", code + "print(1); e()"], capture_output=True)
    assert done.stdout.strip() == b"1" and b"needs scikit-learn" in done.stderr
