"""Fitting the population behind a known chance of detection."""

import numpy as np
import pandas as pd
import pytest
from reference import FAMILIES, logpdf, random_mixture
from scipy import special, stats

import grbmix

TRUTH = grbmix.Mixture(
    [0.4, 0.6], [[-1.5, 0.0], [1.5, 0.5]], [[[1, 0.3], [0.3, 1]], [[0.7, 0], [0, 1]]]
)
SELECTIONS = {
    "smooth": lambda rows: special.expit(3 * (rows[:, 1] + 0.3)),
    "sharp": lambda rows: rows[:, 1] > -0.4,
    "slanted": lambda rows: rows[:, 1] + 0.3 * rows[:, 0] > -0.6,
}


def detected(mixture, seen, n, seed=0):
    rng = np.random.default_rng(seed)
    rows = mixture.rvs(n, rng)
    return rows[rng.random(n) < seen(rows)]


@pytest.mark.parametrize(
    ("family", "kind"), [*((f, "smooth") for f in FAMILIES), ("ST", "sharp"), ("N", "slanted")]
)
def test_the_likelihood_is_the_density_of_what_was_detected(family, kind):
    seen = SELECTIONS[kind]
    rows = detected(random_mixture(family, nu=10.0), seen, 700)
    fit = grbmix.fit(rows, f"2{family}", selection=seen, starts=6)
    assert fit.converged and fit.agrees
    # The share detected, on a grid that is sheared so that every edge here lies between its lines.
    axis = 0.02 * (np.arange(-900, 900) + 0.5)
    x, y = (each.ravel() for each in np.meshgrid(axis[::5], axis))
    grid = np.column_stack([x, y - 0.3 * x * (kind == "slanted")])
    share = (np.exp(fit.mixture.logpdf(grid)) * seen(grid)).sum() * 0.1 * 0.02
    expected = logpdf(fit.mixture, rows) + np.log(seen(rows) * 1.0 / share)
    np.testing.assert_allclose(fit.log_densities, expected, atol=1e-3)
    assert fit.log_densities.sum() == pytest.approx(fit.loglik, abs=0.01)


def test_a_truncated_normal_is_scipys():
    rows = stats.truncnorm(-0.3, np.inf, 2, 1.5).rvs(800, random_state=0)
    fit = grbmix.fit(rows, "1N", selection=lambda x: x[:, 0] > 1.55, method="em")

    def loglik(mean, sd):
        return stats.truncnorm((1.55 - mean) / sd, np.inf, mean, sd).logpdf(rows).sum()

    from scipy.optimize import minimize

    best = minimize(lambda p: -loglik(*p), [2, 1.5], method="Nelder-Mead", tol=1e-8)
    assert fit.loglik == pytest.approx(-best.fun, abs=0.2)
    np.testing.assert_allclose(
        [fit.mixture.locations.item(), fit.mixture.scales.item() ** 0.5], best.x, atol=0.01
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_fit_agrees_with_pygmmis():
    import pygmmis

    seen = SELECTIONS["sharp"]  # Under a smooth one, pygmmis drifts away from the truth.
    rows = detected(TRUTH, seen, 6000)
    ours = grbmix.fit(rows, "2N", selection=seen, method="em").mixture
    peer = pygmmis.GMM(K=2, D=2)
    peer.amp[:], peer.mean[:], peer.covar[:] = TRUTH.weights, TRUTH.locations, TRUTH.scales
    rng = np.random.RandomState(0)
    pygmmis.fit(peer, rows, init_method="none", sel_callback=seen, tol=1e-9, maxiter=60, rng=rng)
    # Its imputed rows are random, so it wanders by a few hundredths.
    np.testing.assert_allclose(ours.weights, peer.amp / peer.amp.sum(), atol=0.02)
    np.testing.assert_allclose(ours.locations, peer.mean, atol=0.06)
    np.testing.assert_allclose(ours.scales, peer.covar, atol=0.06)


def test_bursts_that_shorten_as_they_fade_are_recovered_through_a_flux_limit():
    scales = [[[0.2, 0.09], [0.09, 0.25]], [[0.25, 0.17], [0.17, 0.3]]]
    truth = grbmix.Mixture([0.3, 0.7], [[-0.6, 0.2], [1.3, 0.0]], scales)

    def seen(rows):
        return special.ndtr((rows[:, 1] + 0.1) / 0.05)

    rows = detected(truth, seen, 6000)
    plain = grbmix.compare(rows, ["N"], [2, 3], method="em")
    assert plain.best.name == "3N" and plain["2N"].mixture.locations[1, 0] > 1.45
    grid = grbmix.compare(rows, ["N"], [2, 3], method="em", selection=seen)
    table = grid["2N"].parameters.xs("location x1", level="parameter")
    assert grid.best.name == "2N"
    assert (np.abs(table.estimate - truth.locations[:, 0]) < 3 * table.error).all()


def test_errors_and_covariates_go_through_the_selection():
    rng, seen = np.random.default_rng(0), SELECTIONS["sharp"]
    z = rng.normal(size=5000)
    values = rng.normal(size=(5000, 2)) + np.outer(z, [0, 0.5]) + rng.normal(0, 0.5, (5000, 2))
    table = pd.DataFrame({"a": values[:, 0], "b": values[:, 1], "a_err": 0.5, "b_err": 0.5, "z": z})
    sample = grbmix.load(table[seen(values)], columns=["a", "b"], covariates=["z"])
    fit = grbmix.fit(sample, "1N", selection=seen, errors=True, locations_on=["z"])
    table = fit.parameters.droplevel(0).loc[["location b per z", "scale b, b"]]
    assert fit.agrees and (np.abs(table.estimate - [0.5, 1]) < 3 * table.error).all()


def test_mocks_pass_through_the_selection_and_saved_fits_keep_it(tmp_path):
    seen = SELECTIONS["sharp"]
    fit = grbmix.fit(detected(TRUTH, seen, 1200), "2N", selection=seen, method="em")
    mock = fit.problem.observed.simulate(fit.mixture.theta, np.random.default_rng(0))
    assert len(mock) == len(fit.sample) and seen(mock.values).all()
    assert stats.ks_2samp(mock.values[:, 0], fit.sample.values[:, 0]).pvalue > 1e-3
    assert grbmix.mock_study(fit, ["1N", "2N"], replicates=4, starts=2).shares["2N"] == 1
    bare = grbmix.mock_study(TRUTH, ["1N", "2N"], 1000, replicates=2, starts=2, selection=seen)
    assert bare.shares["2N"] == 1
    fit.save(tmp_path / "fit.json")
    again = grbmix.load_fit(tmp_path / "fit.json")
    np.testing.assert_allclose(again.log_densities, fit.log_densities, atol=1e-9)
    with pytest.raises(grbmix.GrbmixError, match="does not keep its selection function"):
        grbmix.mock_study(again, ["2N"], replicates=1)


def test_a_class_that_is_mostly_unseen_is_said_to_be_unconstrained():
    for threshold, is_hidden in (-1.5, False), (0.8, True):

        def seen(rows, threshold=threshold):
            return rows[:, 1] > threshold

        grid = grbmix.compare(
            detected(TRUTH, seen, 3000), ["N"], [1, 2], selection=seen, method="em"
        )
        assert ("cannot constrain what lies below" in grid.verdict) == is_hidden
        truth = stats.norm.sf(threshold, TRUTH.locations[:, 1])
        assert is_hidden or np.allclose(grid["2N"].detected, truth, atol=0.04)


def test_batses_efficiency_table_is_read_for_the_flux_that_is_fitted(shared):
    path = shared / "catalogs" / "other" / "batse_efficiency.txt"
    sample = grbmix.load("batse", columns=["t90", "flux_256"], log=True, selection=path)
    found = sample.selection.function(np.log10([[1, 0.553], [1, 30], [1, 0.3]]))
    assert found[:2] == pytest.approx([0.4772, 1]) and 0 < found[2] < 1e-4
    with pytest.raises(grbmix.GrbmixError, match="must name just one fitted column"):
        grbmix.load("batse", selection=path)


@pytest.mark.parametrize(
    ("selection", "options", "cause"),
    [
        (lambda rows: rows[:, 0] > 0, {}, "no chance of detection to"),
        (lambda rows: rows[:, 0], {}, "a chance lies from 0 to 1"),
        (lambda rows: 0.5, {}, "one chance for each row"),
        (lambda rows: special.expit(rows.sum(axis=1)), {}, "depends on 4 columns"),
        (lambda rows: special.expit(rows[:, 0]), {"protocol": "paper"}, "a selection"),
        (3, {}, "a function or an efficiency table"),
    ],
)
def test_an_unusable_selection_is_refused_by_its_cause(selection, options, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.fit(random_mixture("N", d=4).rvs(100, seed=0), "1N", selection=selection, **options)


@pytest.mark.filterwarnings("ignore::grbmix.UntrustedPosteriorWarning")
def test_the_pymc_model_and_its_posterior_allow_for_the_selection():
    seen = SELECTIONS["sharp"]
    sample = grbmix.load(detected(TRUTH, seen, 500), selection=seen)
    post = grbmix.posterior(sample, "2N", draws=100, tune=200, chains=2)
    model, start = grbmix.build_model(sample, "2N", priors="flat", start=post.fit.mixture), post.fit
    value = model.compile_logp(mode="FAST_COMPILE", sum=False)(model.initial_point())[-1]
    np.testing.assert_allclose(value, start.log_densities, atol=1e-6)
    table = post.parameters.xs("location x2", level="parameter")
    assert (np.abs(table["mean"] - TRUTH.locations[:, 1]) < 4 * table.sd).all()
    assert post.loo.elpd == pytest.approx(start.loglik - start.n_parameters, abs=6)
