"""Single precision, shards and guides make a climb quicker, and must not change where it ends."""

import weakref
from dataclasses import replace

import numba
import numpy as np
import pandas as pd
import pytest
from reference import FAMILIES, logpdf, random_mixture
from test_combinations import drawn_case, drawn_theta

import grbmix
from grbmix.inference import problem as problems
from grbmix.inference.maximum import refine, shards
from grbmix.inference.maximum.batch import link_search
from grbmix.inference.maximum.solve import pose
from grbmix.inference.threads import Threads
from grbmix.models.kernel.likelihood import score_of, scratch_for
from grbmix.models.kernel.passes import QUICK
from grbmix.models.kernel.quick import quick_pass, rounding_error, suits
from grbmix.models.spec import Model


@numba.njit
def _quickly(points, theta, skewed):
    scratch = scratch_for(points, theta)
    loglik = quick_pass(points, theta, skewed, scratch)
    return suits(points, theta), loglik, rounding_error(points, loglik), scratch.score


def _posed(sample, name, options, seed):
    settings = grbmix.Settings(**options)
    problem, (model,) = pose(sample, [Model.parse(name)], settings)
    return problem, model, drawn_theta(problem.space(model, settings), seed)


@pytest.mark.parametrize("seed", range(16))
def test_the_single_pass_is_the_double_one_to_its_stated_error(seed):
    sample, name, options = drawn_case(seed, n=1000 + seed)
    exact = replace(sample, values=np.nan_to_num(sample.values), limits=None, measurements=None)
    problem, model, theta = _posed(exact, name, options | {"errors": False}, seed)
    QUICK.link()
    loglik, score, _ = score_of(problem.points, theta, model.family.skewed)
    is_suited, rough, error, rough_score = _quickly(problem.points, theta, model.family.skewed)
    assert is_suited and 0 < abs(rough - loglik) < error
    np.testing.assert_allclose(rough_score, score, atol=1e-4 * np.abs(score).max())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("narrowing", [1, 1e-3, 1e-7])
def test_single_precision_changes_no_maximum(family, narrowing, monkeypatch):
    """The narrower classes are beyond what single precision can resolve."""
    truth = random_mixture(family, gap=6)
    factors = np.where(truth.weights < 0.5, narrowing**2, 1)
    truth = replace(truth, scales=truth.scales * factors[:, None, None])
    rows = truth.rvs(500, seed=0)
    fit = grbmix.fit(rows, f"2{family}", method="em")
    monkeypatch.setattr(problems, "with_singles", lambda points: points)
    plain = grbmix.fit(rows, f"2{family}", method="em")
    assert len(fit.problem.points.singles) and not len(plain.problem.points.singles)
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-3)
    assert fit.loglik == pytest.approx(fit.log_densities.sum(), abs=1e-5)
    assert fit.loglik > logpdf(truth, rows).sum() and (np.diff(fit.trace) >= 0).all()


@pytest.mark.parametrize("seed", range(12))
def test_shards_add_up_to_the_whole(seed):
    problem, model, theta = _posed(*drawn_case(seed, n=300), seed)
    whole = score_of(problem.points, theta, model.family.skewed)
    with Threads(3) as threads, shards.sharded(problem.points, theta.shape, 1e9, threads) as cut:
        assert cut.delegate
        for found, expected in zip(score_of(cut, theta, model.family.skewed), whole, strict=True):
            np.testing.assert_allclose(found, expected, 1e-9, 1e-8)


def test_a_large_fit_is_the_same_on_any_number_of_threads():
    rows = random_mixture("T", 3, gap=5).rvs(200_000, seed=0)
    one, three = (grbmix.fit(rows, "3T", method="em", workers=count) for count in (1, 3))
    assert one.loglik == three.loglik
    pd.testing.assert_frame_equal(one.starts, three.starts)


def test_sharded_rows_are_freed_without_the_garbage_collector():
    """Or each replicate of a large sample would stay in memory."""
    problem, model, theta = _posed(*drawn_case(0), 0)
    points = problem.points._replace(store=problem.points.store.copy())
    store = weakref.ref(points.store)
    with shards.sharded(points, theta.shape, 1e9, Threads()) as cut:
        score_of(cut, theta, model.family.skewed)
    del points, cut
    assert store() is None


def test_a_failure_in_a_shard_reaches_the_caller(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    link_search()
    monkeypatch.setattr(shards, "score_of", exhausted)
    with pytest.raises(MemoryError):
        grbmix.fit(random_mixture("N", 3, gap=5).rvs(300_000, seed=0), "3N", method="em")


def test_a_guide_shortens_the_climb_to_the_same_maximum(monkeypatch):
    rows = random_mixture("N", 2, gap=2).rvs(100_000, seed=0)
    guided = grbmix.fit(rows, "2N", method="em")
    monkeypatch.setattr(refine, "_GUIDE_SAVES", 0)
    plain = grbmix.fit(rows, "2N", method="em")
    assert guided.loglik == pytest.approx(plain.loglik, abs=1e-4)
    assert len(guided.trace) < len(plain.trace)
