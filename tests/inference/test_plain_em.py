"""Plain EM, and the paper's protocol that uses it."""

from dataclasses import replace

import numpy as np
import pytest
from reference import FAMILIES, MIXSMSN, logpdf, random_mixture
from sklearn.mixture import GaussianMixture

import grbmix
from grbmix.inference.maximum.protocol import cluster_start, iterate
from grbmix.inference.problem import prepare
from grbmix.models.spec import Model


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("nu", [1.0, 6.0])
def test_plain_em_never_lowers_the_likelihood(family, d, nu):
    rows = random_mixture("ST", 2, d, nu=nu if "T" in family else 5 * nu).rvs(400, seed=0)
    steps = grbmix.em_steps(rows, random_mixture(family, 2, d, seed=1, nu=30), 80)
    values = np.array([value for value, _ in steps])
    assert len(values) == 81 and values[-1] > values[0] + 1
    assert np.diff(values).min() > -1e-8
    assert values[-1] == pytest.approx(logpdf(steps[-1][1], rows).sum(), abs=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_maximum_is_a_fixed_point(batse, batse_grid, family):
    fit = batse_grid[f"2{family}"]
    value, mixture = grbmix.em_steps(batse, fit.mixture, 5)[-1]
    assert value == pytest.approx(fit.em_loglik, abs=1e-4)
    np.testing.assert_allclose(mixture.locations, fit.mixture.locations, atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_normal_steps_are_those_of_scikit_learn():
    start = random_mixture("N", 3, seed=1)
    rows = replace(start, locations=start.locations + 1).rvs(300, seed=0)
    peer = GaussianMixture(
        3,
        weights_init=start.weights,
        means_init=start.locations,
        precisions_init=np.linalg.inv(start.scales),
        reg_covar=0,
        max_iter=4,
        tol=0,
    ).fit(rows)
    ours = grbmix.em_steps(rows, start, 4)[-1][1]
    np.testing.assert_allclose(ours.weights, peer.weights_, atol=1e-10)
    np.testing.assert_allclose(ours.locations, peer.means_, atol=1e-10)
    np.testing.assert_allclose(ours.scales, peer.covariances_, atol=1e-10)


def test_the_accelerated_trace_only_rises(batse_grid):
    for fit in batse_grid.ranked:
        assert (np.diff(fit.trace) >= 0).all() and fit.trace[-1] == fit.em_loglik


def test_the_papers_protocol_prefers_3t_for_most_seeds(batse):
    winners = [grbmix.compare(batse, protocol="paper", seed=seed).best.name for seed in range(9)]
    assert winners.count("3T") >= 5


def from_centres(sample, name, centres):
    """The protocol's last mixture, and its log-likelihoods."""
    problem, model = prepare(sample), Model.parse(name)
    theta = cluster_start(problem, model, (centres - problem.units.shift) / problem.units.unit)
    trace, is_whole = iterate(problem, model, theta)
    assert is_whole
    return grbmix.Mixture.from_theta(problem.units.restore(theta), model), trace + problem.jacobian


@pytest.mark.parametrize("name", MIXSMSN)
def test_from_the_same_start_the_protocol_stops_where_mixsmsn_does(batse, name):
    theirs = MIXSMSN[name]
    mixture, trace = from_centres(batse, name, np.array(theirs["centres"]))
    assert trace[-1] == pytest.approx(theirs["loglik"], abs=1e-6)
    assert len(trace) - 1 == theirs["iterations"]
    np.testing.assert_allclose(mixture.weights, theirs["weights"], atol=1e-7)
    assert (mixture.nu or 0) == pytest.approx(theirs["nu"] or 0, rel=1e-5)


def test_from_its_own_starts_the_protocol_gives_mixsmsns_ranking(batse):
    """k-means has one answer here, but the clusters' order matters: these are mixsmsn's values
    of 2N after `set.seed(1)` and `set.seed(4)`."""
    found = {round(grbmix.fit(batse, "2N", protocol="paper", seed=s).loglik, 6) for s in range(12)}
    assert found == {-2416.218553, -2415.723252}
    grid = grbmix.compare(batse, components=[1, 2, 3], protocol="paper")
    assert grid.best.name == "3T" and grid.table.evidence["2T"] == "strong evidence against"
    np.testing.assert_allclose(grid["3T"].counts, [498, 380, 1076], atol=0.01 * 1954)
    assert "paper's protocol" in grid.verdict


@pytest.mark.parametrize("family", FAMILIES)
def test_in_the_protocol_a_weight_is_so_many_copies(batse, family):
    weights = np.random.default_rng(0).integers(1, 4, len(batse))
    copies = grbmix.load(np.repeat(batse.values, weights, axis=0))
    weighted, centres = replace(batse, weights=weights.astype(float)), batse.values[:3]
    traces = [from_centres(rows, f"3{family}", centres)[1] for rows in (weighted, copies)]
    np.testing.assert_allclose(*traces, atol=1e-4, rtol=0)


def test_protocols_are_not_ranked_together(batse, batse_grid):
    with pytest.raises(grbmix.GrbmixError, match="protocols"):
        grbmix.compare_fits([batse_grid["2N"], grbmix.fit(batse, "3N", protocol="paper")])
