"""`MvSkewNormal` and `MvSkewT`, as a PyMC user meets them."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.logprob.utils import ParameterValueError
from reference import DENSITIES, component_logpdf, random_mixture, slopes

from grbmix import MvSkewNormal, MvSkewT

both = pytest.mark.parametrize("heavy", [False, True], ids=["SN", "ST"])


def law(heavy, mu, scale, lam, nu=6.0, **options):
    if heavy:
        return MvSkewT.dist(mu, scale, lam, nu, **options)
    return MvSkewNormal.dist(mu, scale, lam, **options)


@cache
def logp_and_gradients(heavy):
    x, *parameters = pt.dmatrix(), pt.dvector(), pt.dmatrix(), pt.dvector(), pt.dscalar()
    logp = pm.logp(law(heavy, *parameters), x)
    gradients = pt.grad(logp.sum(), [x, *parameters], disconnected_inputs="ignore")
    return pytensor.function([x, *parameters], [logp, *gradients], on_unused_input="ignore")


@pytest.mark.parametrize("case", DENSITIES, ids=lambda c: f"{c['family']}-{len(c['location'])}d")
def test_stored_densities_with_finite_gradients(case):
    shape = case["shape"] or np.zeros(len(case["location"]))
    logp, *gradients = logp_and_gradients(case["nu"] is not None)(
        case["points"], case["location"], case["scale"], shape, case["nu"] or 1.0
    )
    np.testing.assert_allclose(logp, case["logpdf"], 1e-9, 1e-9)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


@both
@pytest.mark.parametrize("scale", [np.eye(2), [[2, 0.7], [0.7, 0.6]]], ids=["identity", "tilted"])
@pytest.mark.parametrize("lam", [[0, 0], [2, -1]], ids=["symmetric", "skewed"])
def test_gradients_equal_differences_of_scipy(heavy, scale, lam):
    x = np.array([[0.0, 0.0], [1.0, -2.0], [-3.0, 1.0]])
    point = [x, np.zeros(2), np.array(scale, float), np.array(lam, float), np.array(6.0)]
    gradients = logp_and_gradients(heavy)(*point)[1:]
    gradients[2] = (gradients[2] + gradients[2].T) / 2
    for i, gradient in enumerate(gradients):

        def total(value, i=i):
            x, mu, scale, lam, nu = [*point[:i], value, *point[i + 1 :]]
            return component_logpdf(x, mu, (scale + scale.T) / 2, lam, nu if heavy else None).sum()

        np.testing.assert_allclose(gradient, slopes(total, point[i]), 1e-5, 1e-6)


@both
def test_batches_have_their_own_density_and_draws(heavy):
    mixture = random_mixture("ST" if heavy else "SN", 3, nu=6.0)
    parameters = mixture.locations, mixture.scales, mixture.shapes
    draws = pm.draw(law(heavy, *parameters, size=(60_000, 3)), random_seed=0)
    np.testing.assert_allclose(draws.mean(0), mixture.means, atol=0.03)
    logp = pm.logp(law(heavy, *parameters), draws[:5]).eval()
    for k, own in enumerate(zip(*parameters, strict=True)):
        np.testing.assert_allclose(np.cov(draws[:, k].T), mixture.covariances[k], 0.06, 0.02)
        np.testing.assert_allclose(logp[:, k], component_logpdf(draws[:5, k], *own, mixture.nu))
    assert pm.draw(law(heavy, *parameters)).shape == (3, 2)
    assert pm.draw(law(heavy, np.zeros(2), np.eye(2), np.ones(2), shape=(4, 2))).shape == (4, 2)


def test_nu_may_be_a_batch():
    nus, x, parameters = [2.0, 9.0], np.array([1.0, -2.0]), (np.zeros(2), np.eye(2), np.ones(2))
    batch = MvSkewT.dist(*parameters, nus)
    assert pm.draw(batch).shape == (2, 2)
    expected = [component_logpdf(x, *parameters, nu) for nu in nus]
    np.testing.assert_allclose(pm.logp(batch, x).eval(), expected)


@pytest.mark.parametrize(("scale", "nu"), [([[1, 2], [2, 1]], 5), (np.eye(2), -1)])
def test_impossible_parameters_are_refused_as_pymc_does(scale, nu):
    with pytest.raises(ParameterValueError):
        pm.logp(MvSkewT.dist([0, 0], scale, [1, 1], nu), [0.0, 0.0]).eval()


def test_they_serve_as_components_of_a_pymc_mixture():
    mixture = random_mixture("ST")
    x = mixture.rvs(20, seed=0)
    parts = MvSkewT.dist(mixture.locations, mixture.scales, mixture.shapes, mixture.nu)
    logp = pm.logp(pm.Mixture.dist(mixture.weights, parts), x).eval()
    np.testing.assert_allclose(logp, mixture.logpdf(x))


@both
def test_a_users_own_model_recovers_its_parameters(heavy):
    truth = random_mixture("ST" if heavy else "SN", 1)
    distribution, tails = (MvSkewT, {"nu": truth.nu}) if heavy else (MvSkewNormal, {})
    with pm.Model():
        mu = distribution("mu", mu=np.zeros(2), scale=25 * np.eye(2), lam=np.ones(2), **tails)
        lam = pm.Normal("lam", 0, 5, shape=2)
        distribution("x", mu, truth.scales[0], lam, **tails, observed=truth.rvs(3000, seed=0))
        found = pm.find_MAP(progressbar=False, jitter=False, return_inferencedata=True)
        prior = pm.sample_prior_predictive(3, random_seed=0)
    np.testing.assert_allclose(found["posterior/mu"][0, 0], truth.locations[0], atol=0.1)
    np.testing.assert_allclose(found["posterior/lam"][0, 0], truth.shapes[0], atol=0.4)
    assert prior["prior_predictive/x"].shape == (1, 3, 3000, 2)
