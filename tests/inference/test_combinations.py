"""Seeded draws of every option together: the kernel against the graph, and save against load."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reference import FAMILIES, random_mixture

import grbmix
from grbmix.inference.maximum.curvature import slope_at
from grbmix.inference.maximum.map_check import Checker
from grbmix.inference.maximum.solve import pose
from grbmix.inference.threads import Threads
from grbmix.models.coordinates import as_point, conform, stepped
from grbmix.models.kernel.likelihood import evaluate
from grbmix.models.observations import Errors
from grbmix.models.spec import SCALES, Model


def drawn_case(seed, n=120):
    """A sample, a model's name and settings, with each feature present about half of the time."""
    rng = np.random.default_rng([7, seed])

    def coin():
        return bool(rng.random() < 0.5)

    family, d = FAMILIES[seed % 4], int(rng.integers(1, 4))
    values = 0.3 * random_mixture(family, 2, d, seed, nu=8.0, gap=6).rvs(n, seed=seed)
    parts, settings = {}, {"background": coin()}
    if coin():
        parts["weights"] = rng.integers(1, 4, n).astype(float)
    if coin():
        settings["errors"] = True
        sizes = rng.uniform(0.01, 0.15, (n, d)) * (rng.random((n, 1)) < 0.8)
        if coin():
            roots = sizes[:, :, None] * (np.eye(d) + 0.3 * rng.standard_normal((n, d, d)))
            parts["measurements"] = Errors.normal(values, roots @ roots.mT)
        else:
            linear = np.arange(d) == 0
            measured = np.where(linear, 10**values, values)
            below = np.where(linear, 3 * measured, 1) * sizes
            above = below * np.where(rng.random((n, d)) < 0.2, 1.5, 1)
            parts["measurements"] = Errors(tuple(linear.tolist()), measured, below, above)
    if coin():
        parts["limits"] = np.zeros((n, d), np.int8)
        parts["limits"][:6, 0] = [1, -1, 1, 1, -1, 1]
    if d > 1 and coin():
        values[rng.random(n) < 0.2, -1] = np.nan
        if "measurements" in parts:
            parts["measurements"].measured[np.isnan(values)] = np.nan
    if coin():
        covariates = {"z": rng.normal(50, 10, n), "kind": rng.choice(["a", "b", "c"], n)}
        parts["covariates"] = pd.DataFrame(covariates)
        settings |= {"weights_on": ["z"] * coin(), "locations_on": ["z"] * coin() + ["kind"]}
    name = f"2{family}-{SCALES[rng.integers(4)]}" + "-nu" * coin()
    columns = tuple("abc"[:d])
    return grbmix.Sample(values, pd.RangeIndex(n), columns, (False,) * d, **parts), name, settings


def drawn_theta(space, seed):
    theta, d = np.zeros(space.slots.shape), len(space.blur)
    start = replace(
        random_mixture("ST", 2, d, seed, gap=1.5), background=0.1, box=[[0] * d, [1] * d]
    )
    theta[:, : len(start.theta[0])] = start.theta
    conform(theta, space)
    step = np.random.default_rng(seed).normal(0, 0.1, space.size)
    return stepped(as_point(theta, space), step, space)[1]


@pytest.mark.parametrize("seed", range(24))
def test_the_kernel_and_the_graph_agree_on_the_likelihood_and_its_gradient(seed):
    sample, name, options = drawn_case(seed)
    settings = grbmix.Settings(**options)
    problem, (model,) = pose(sample, [Model.parse(name)], settings)
    space = problem.space(model, settings)
    theta = drawn_theta(space, seed)
    point, still = as_point(theta, space), np.zeros(space.size)

    loglik = evaluate(problem.points, theta[None], space.skewed)[0][0]
    by_graph, gradient = Checker(problem, settings, Threads()).objective_at(model, theta, space)(
        still
    )
    assert loglik == pytest.approx(by_graph, abs=1e-4)
    np.testing.assert_allclose(slope_at(problem, point, still, space)[0], gradient, 1e-5, 2e-4)

    each_row = problem.each_draw(problem.units.restore(theta)[None], model.background)[0][0]
    total = sample.total * np.average(each_row, weights=sample.weights)
    assert total == pytest.approx(loglik + problem.jacobian, abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_a_fit_is_confirmed_by_map_and_survives_saving(seed, tmp_path):
    sample, name, options = drawn_case(seed)
    fit = grbmix.fit(sample, name, starts=4, **options)
    assert fit.converged and fit.agrees, fit.notes
    fit.save(tmp_path / "fit.json")
    again = grbmix.load_fit(tmp_path / "fit.json")
    assert (again.model, again.settings, again.bic) == (fit.model, fit.settings, fit.bic)
    np.testing.assert_allclose(again.log_densities, fit.log_densities, atol=1e-6)
    pd.testing.assert_frame_equal(again.memberships, fit.memberships, atol=1e-6)
    np.testing.assert_allclose(fit.memberships.sum(axis=1), 1)
    assert fit.name in repr(again)
