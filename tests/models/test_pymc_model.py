"""The PyMC model: its graph, the kernel's Op, and the callback that the sampler runs."""

from dataclasses import replace

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
import reference
from reference import FAMILIES, random_mixture, with_errors

import grbmix
from grbmix.inference.bayes.standard_target import StandardTarget
from grbmix.inference.problem import Problem
from grbmix.models.graph.pymc_model import mixture_model
from grbmix.models.nodes import Box
from grbmix.models.observations import Errors, Observations
from grbmix.models.parameters import Units
from grbmix.models.spec import Model
from grbmix.models.variables import from_vector, shapes, split, to_vector

PRIORS = grbmix.Priors(1.5, 2.5, 0.7, 0.9, 1.2, 2.0, 3.0, 0.2)
UNEQUAL = {
    "concentration": [1, 2, 5],
    "centre_mean": [[-1, 0], [0, 2], [1, 1]],
    "tilt_sd": [1, 2, 3],
}


def case(family, k, d, noisy):
    truth, rng = random_mixture(family, k, d), np.random.default_rng(0)
    rows = truth.rvs(75, seed=1)
    vector = to_vector(truth.theta, truth.model, np.ones(d))
    vector += rng.normal(0, 0.1, len(vector))
    return truth.model, rows, rng.uniform(0.05, 1, rows.shape) if noisy else None, vector


@pytest.mark.parametrize(
    ("name", "d", "noisy", "sloped"),
    [
        *((f"3{family}", 2, False, False) for family in FAMILIES),
        ("1ST", 2, False, False),
        ("2T", 2, True, False),
        ("2T-spherical-nu+bg", 3, False, True),
    ],
)
def test_the_samplers_callback_equals_the_model(name, d, noisy, sloped):
    rng = np.random.default_rng(0)
    model = replace(Model.parse(name), on_weights=(True,) * sloped, on_locations=(True,) * sloped)
    rows = random_mixture("ST", model.components, d).rvs(75, seed=1)
    errors = Errors.normal(rows, rng.uniform(0.05, 1, rows.shape)) if noisy else None
    observed = Observations(rows, None, None, errors, rng.normal(size=(75, 1)) if sloped else None)
    units = Units(rng.normal(size=d), rng.uniform(1, 3, d), np.full(int(sloped), 2.0))
    problem = Problem.of(observed, Box(observed.box), units)
    vector = rng.normal(0, 0.5, sum(int(np.prod(each)) for each in shapes(model, d).values()) - 1)

    priors = replace(PRIORS, **UNEQUAL) if name == "3T" else PRIORS
    *gradient, prior, loglik = StandardTarget(problem, model, priors).evaluate(vector[None])[0]

    built, values = (
        mixture_model(observed, problem.groups, model, priors, units),
        split(vector, model, d),
    )
    variables = sorted(built.value_vars, key=lambda variable: list(values).index(variable.name))
    function = pytensor.function(variables, [logp := built.logp(), *pytensor.grad(logp, variables)])
    expected, *slopes = function(*(values[variable.name] for variable in variables))
    assert prior + loglik + problem.jacobian == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(gradient, np.concatenate([s.ravel() for s in slopes]), 1e-6, 1e-5)


@pytest.mark.parametrize("noisy", [False, True], ids=["exact", "noisy"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_named_variables_are_the_mixture_that_is_observed(family, noisy):
    model, rows, errors, vector = case(family, 2, 2, noisy)
    built = grbmix.build_model(
        with_errors(rows, errors) if noisy else rows, str(model), errors=noisy
    )
    assert [variable.name for variable in built.observed_RVs] == ["x"] and not built.potentials
    names = [n for n in ("weights", "locations", "scales", "shapes", "nu") if n in built.named_vars]
    outputs = built.replace_rvs_by_values([built[name] for name in names])
    outputs += built.logp(built["x"], sum=False)
    values = split(vector, model, 2)
    *parts, pointwise = pytensor.function(built.value_vars, outputs)(
        *(values[variable.name] for variable in built.value_vars)
    )
    mixture = grbmix.Mixture(**dict(zip(names, parts, strict=True)))
    expected = mixture.logpdf(rows, errors) if noisy else reference.logpdf(mixture, rows)
    np.testing.assert_allclose(pointwise, expected, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_samplers_vector_round_trips(family):
    mixture = random_mixture(family, 3, 3)
    vector = to_vector(mixture.theta, mixture.model, np.ones(3))
    assert len(vector) == mixture.model.parameters(3)
    np.testing.assert_allclose(
        from_vector(vector, mixture.model, np.ones(3)), mixture.theta, atol=1e-12
    )


@pytest.mark.filterwarnings("ignore")
def test_pymcs_own_workflow_runs_on_the_model():
    rows = random_mixture("SN").rvs(60, seed=0)
    with grbmix.build_model(rows, "2SN"):
        step = pm.NUTS(max_treedepth=3, early_max_treedepth=3)
        idata = pm.sample(10, tune=15, chains=1, step=step, random_seed=0, progressbar=False)
        pm.compute_log_likelihood(idata, progressbar=False)
        mocks = pm.sample_posterior_predictive(idata, progressbar=False, random_seed=0)
        prior = pm.sample_prior_predictive(4, random_seed=0)
    last = idata["posterior"].to_dataset().isel(chain=0, draw=-1)
    mixture = grbmix.Mixture(last.weights, last.locations, last.scales, last.shapes)
    np.testing.assert_allclose(idata["log_likelihood/x"][0, -1], reference.logpdf(mixture, rows))
    assert mocks["posterior_predictive/x"].shape == (1, 10, 60, 2)
    assert prior["prior_predictive/x"].shape == (1, 4, 60, 2)
    assert len(az.summary(idata, var_names=["weights"], kind="stats")) == 2


@pytest.mark.parametrize(("family", "k", "d"), [("ST", 2, 3), ("N", 1, 1)])
def test_initial_values_put_the_model_at_the_fit(family, k, d):
    truth = random_mixture(family, k, d)
    fit = replace(grbmix.fit(truth.rvs(200, seed=0), truth.name, method="em"), mixture=truth)
    model, values = grbmix.build_model(fit.sample, fit.name), grbmix.initial_values(fit)
    assert set(values) == {variable.name for variable in model.free_RVs}
    given = {model[name]: value for name, value in values.items()}
    for name in ["weights", "locations", "scales"] + ["shapes", "nu"] * (family == "ST"):
        found = model[name].eval(given, on_unused_input="ignore", mode="FAST_COMPILE")
        np.testing.assert_allclose(found, getattr(truth, name), atol=1e-9)


def test_the_default_back_end_computes_the_same_model():
    """Users who call `pm.sample` get Numba, with all of PyTensor's rewrites."""
    model = grbmix.build_model(random_mixture("ST").rvs(60, seed=0), "2ST")
    point = model.initial_point()
    plain, compiled = (model.compile_dlogp(mode=mode)(point) for mode in ("FAST_COMPILE", "NUMBA"))
    assert np.isfinite(plain).all()
    np.testing.assert_allclose(compiled, plain, atol=1e-7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priors": "wide"}, "priors must be"),
        ({"priors": "flat", "start": random_mixture("T")}, "start must be a 2N"),
        ({"start": random_mixture("N")}, "initial_values"),
        ({"errors": True}, "no error columns"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.build_model(random_mixture("N").rvs(50, seed=0), "2N", **options)
