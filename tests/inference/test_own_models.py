"""A user's own PyMC model. Each one costs a compilation, so the tests share two."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import reference
import xarray as xr
from reference import random_mixture

import grbmix
from grbmix.inference.bayes.target import own_target
from grbmix.models.graph.pytensor_internals import numpy_function

pytestmark = pytest.mark.filterwarnings("ignore::grbmix.UntrustedPosteriorWarning")
ROWS = random_mixture("N", gap=7).rvs(150, seed=0)


@pytest.mark.parametrize(("family", "d"), [("N", 1), ("ST", 1), ("T", 2), ("ST", 2), ("SN", 3)])
def test_observe_adds_the_mixtures_log_likelihood(family, d):
    truth = random_mixture(family, 3, d)
    rows = truth.rvs(40, seed=0)
    with pm.Model():
        parts = truth.weights, truth.locations, truth.scales, truth.shapes, truth.nu
        term = grbmix.observe(rows, *parts)
    assert numpy_function([], [term])()[0] == pytest.approx(reference.logpdf(truth, rows).sum())


@pytest.fixture(scope="module")
def hierarchy():
    """As many columns as components, with a hyperparameter along each."""
    with pm.Model(coords={"kind": ["a", "b"]}) as model:
        middle = pm.Normal("middle", 0, 10, shape=2)
        centres = pm.Normal("centres", middle, 10, shape=(2, 2))
        rate = pm.Gamma("rate", 2, 1, dims="kind")
        size = pm.Gamma("size", 2, rate, dims="kind")
        pm.Deterministic("gap", centres[1, 0] - centres[0, 0])
        weights = pm.Dirichlet("weights", np.ones(2))
        grbmix.observe(ROWS, weights, centres, size[:, None, None] * np.eye(2), nu=8)
    return model


@pytest.fixture(scope="module")
def post(hierarchy):
    return grbmix.posterior(hierarchy, draws=300, tune=300, chains=2)


def test_its_density_and_gradient_are_pymcs(hierarchy):
    target, vector = own_target(hierarchy), np.random.default_rng(0).normal(0, 0.5, 11)
    values = np.split(vector, [2, 6, 8, 10])
    values[1] = values[1].reshape(2, 2)
    *gradient, prior, loglik = target.evaluate(vector[None])[0]
    (expected,) = numpy_function(hierarchy.value_vars, [hierarchy.logp()])(*values)
    assert prior + loglik + target.problem.jacobian == pytest.approx(expected)
    sides = [target.log_density(vector + step * np.eye(11)) for step in (1e-5, -1e-5)]
    np.testing.assert_allclose(gradient, (sides[0] - sides[1]) / 2e-5, 1e-4, 1e-4)


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")
def test_it_gets_every_tool(post, tmp_path):
    draws = post.idata["posterior"]
    np.testing.assert_allclose(draws["centres"], draws["locations"])
    assert post.name == "2T-own" and (draws["gap"] > 0).all() and post.diagnostics.r_hat < 1.1
    assert (post.memberships - post.fit.memberships).abs().mean().max() < 0.02
    assert post.loo.elpd == pytest.approx(az.loo(post.idata).elpd, abs=0.05)
    assert len(grbmix.classify(post, ROWS[:3])) == 3
    assert "rate[1]" in grbmix.write_report(post, tmp_path).read_text(encoding="utf-8")
    loaded = grbmix.load_posterior(tmp_path / "posterior-2T-own.nc")
    assert repr(loaded) == repr(post)
    assert "gap" in az.psense_summary(loaded.idata, var_names=["gap"]).index


def test_adopted_draws_are_relabelled_with_their_hyperparameters(hierarchy, post):
    names = ["middle", "centres", "rate", "size", "weights"]
    draws = post.idata["posterior"].to_dataset()[names].copy(deep=True)
    for name in names[1:]:
        draws[name].values[1] = draws[name].values[1, :, ::-1]
    adopted = grbmix.posterior(hierarchy, idata=xr.DataTree.from_dict({"posterior": draws}))
    for name in [*names, "gap"]:
        np.testing.assert_allclose(*(p.idata["posterior"][name] for p in (adopted, post)), 1e-7)
    with pytest.raises(grbmix.GrbmixError, match=r"lack.*rate"):
        grbmix.posterior(
            hierarchy, idata=xr.DataTree.from_dict({"posterior": draws.drop_vars("rate")})
        )


def test_the_galaxies_have_the_published_evidence(shared):
    """Chib's (1995) priors; the value counts all six labellings (Neal 1999)."""
    speeds = pd.read_csv(shared / "reference" / "samples" / "galaxy.csv").iloc[:, -1].to_numpy()
    with pm.Model() as model:
        weights = pm.Dirichlet("weights", np.ones(3))
        means = pm.Normal("means", 20, 10, shape=(3, 1))
        grbmix.observe(speeds, weights, means, pm.InverseGamma("variance", 3, 20, shape=(1, 1)))
    found = grbmix.evidence({"Chib": model, "plain": "1N"})
    assert found.table.log_evidence["Chib"] == pytest.approx(-226.80, abs=0.1)
    assert found.best == "Chib" and found.table.agrees.all()


def model_with(centres=None, rows=ROWS, extra=lambda: None):
    with pm.Model() as model:
        extra()
        centres = centres() if centres else pm.Normal("centres", shape=(2, 2))
        grbmix.observe(rows, [0.5, 0.5], centres, np.eye(2))
    return model


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: grbmix.observe(ROWS, [1], [0, 0], np.eye(2)), "inside"),
        (lambda: model_with(lambda: pm.Normal("centres", shape=(3, 2))), "locations must have"),
        (lambda: grbmix.posterior(pm.Model()), "observe once"),
        (lambda: grbmix.posterior(model_with(), "2N"), "give none"),
        (lambda: grbmix.posterior(ROWS), "model's name"),
        (lambda: grbmix.posterior(model_with(extra=lambda: pm.Poisson("n", 3))), "n is discrete"),
        (lambda: grbmix.evidence(model_with(lambda: pm.Flat("c", shape=(2, 2)))), "proper priors"),
        (lambda: grbmix.evidence({"a": model_with(), "b": model_with(rows=ROWS[1:])}), "different"),
        (
            lambda: grbmix.evidence(model_with(extra=lambda: pm.Potential("p", pm.Normal("z")))),
            "potential p",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(call, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        call()
