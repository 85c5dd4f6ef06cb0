"""Plain EM, and the paper's protocol that uses it."""

from dataclasses import replace

import numpy as np
import pytest
from reference import FAMILIES, logpdf, random_mixture
from sklearn.mixture import GaussianMixture

import grbmix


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
        assert np.diff(fit.trace).min() >= 0 and fit.trace[-1] == fit.em_loglik


def test_the_papers_protocol_prefers_3t_for_most_seeds(batse):
    winners = [grbmix.compare(batse, protocol="paper", seed=seed).best.name for seed in range(9)]
    assert winners.count("3T") >= 5


@pytest.mark.parametrize(
    ("name", "loglik", "iterations"),
    [("1N", -2783.305, 2), ("1T", -2764.996, 4), ("1SN", -2574.828, 43), ("1ST", -2543.540, 42)],
)
def test_one_component_follows_mixsmsn_step_for_step(batse, name, loglik, iterations):
    fit = grbmix.fit(batse, name, protocol="paper")
    assert fit.loglik == pytest.approx(loglik, abs=0.005)
    assert fit.starts.iterations.item() == iterations


def test_more_components_stop_short_about_where_mixsmsn_does(batse):
    """The two paths differ a little, and a loose stop turns that into a few iterations' gain."""
    mixsmsn = {"2N": -2416.219, "2T": -2382.924, "2SN": -2411.102, "2ST": -2365.739}
    mixsmsn |= {"3N": -2362.152, "3T": -2355.723, "3SN": -2357.488, "3ST": -2356.205}
    grid = grbmix.compare(batse, models=mixsmsn, protocol="paper")
    assert grid.table.loglik.to_dict() == pytest.approx(mixsmsn, abs=1.5)
    assert grid.best.name == "3T" and grid.table.evidence["2T"] == "strong evidence against"
    np.testing.assert_allclose(grid["3T"].counts, [498, 380, 1076], atol=0.01 * 1954)
    assert "paper's protocol" in grid.verdict


def test_protocols_are_not_ranked_together(batse, batse_grid):
    with pytest.raises(grbmix.GrbmixError, match="protocols"):
        grbmix.compare_fits([batse_grid["2N"], grbmix.fit(batse, "3N", protocol="paper")])
