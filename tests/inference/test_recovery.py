"""Simulated bursts, measured badly: the population comes back where simpler fits are biased."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import grbmix
from grbmix.models.observations import Errors

TRUTH = grbmix.Mixture(
    [0.3, 0.7], [[-0.4, 0.75], [1.4, 0.45]], [np.diag([0.25, 0.03]), np.diag([0.2, 0.04])]
)


def population(n, seed):
    rng = np.random.default_rng(seed)
    short = rng.random(n) < TRUTH.weights[0]
    return rng, short, np.where(short[:, None], *(TRUTH.component(k).rvs(n, rng) for k in (0, 1)))


def bursts(values, **parts):
    return grbmix.Sample(values, pd.RangeIndex(len(values)), ("a", "b"), (False, False), **parts)


def misses(fit):
    """In standard errors, of the fitted parameters from the true ones."""
    parts = zip(TRUTH.weights, TRUTH.locations, TRUTH.scales, strict=True)
    truth = np.ravel([[w, *mu, *scale[np.triu_indices(2)]] for w, mu, scale in parts])
    return np.abs((fit.parameters.estimate - truth) / fit.parameters.error).max()


def assert_calibrated(fit, short):
    chances = fit.memberships.iloc[:, 0].to_numpy()
    for low, high in (0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1.1):
        some = (low <= chances) & (chances < high)
        spread = np.sqrt((chances * (1 - chances))[some].sum())
        assert abs(short[some].sum() - chances[some].sum()) < 4 * spread


@pytest.mark.parametrize("brightness", ["of the pair", "of the soft band"])
def test_noise_that_is_normal_in_seconds_and_in_fluence(brightness):
    """The likelihood takes the pair's signal-to-noise to be independent of hardness. If it is the
    soft band's that is, hardness comes out about 0.02 too high."""
    rng, short, truth = population(6000, seed=0)
    soft = 10 ** rng.uniform(0, 1.5, len(truth))  # In units of its error.
    if brightness == "of the pair":
        soft *= 1.5 / np.hypot(1, 10 ** truth[:, 1] / 3)
    errors = np.column_stack([10 ** rng.uniform(-1.3, 0.2, len(truth)), np.full(len(truth), 3.0)])
    measured = rng.normal(10**truth * np.column_stack([np.ones_like(soft), soft]), errors)
    divisor = np.column_stack([np.ones_like(soft), rng.normal(soft, 1)])
    values = np.log10(np.where((measured > 0) & (divisor > 0), measured / divisor, np.nan))
    divisor_error = np.tile([0.0, 1.0], (len(truth), 1))
    sample = bursts(
        values, measurements=Errors((True, True), measured, errors, errors, divisor, divisor_error)
    )
    fit = grbmix.fit(sample, "2N", errors=True, method="em")
    assert misses(fit) < 4 or brightness == "of the soft band"
    np.testing.assert_allclose(fit.mixture.locations, TRUTH.locations, atol=0.04)
    assert_calibrated(fit, short)
    assert misses(grbmix.fit(values[~np.isnan(values).any(axis=1)], "2N", method="em")) > 8


def test_hardness_that_is_missing_more_often_for_short_bursts():
    rng, short, values = population(4000, seed=1)
    values[rng.random(len(values)) < special.expit(-2 * values[:, 0]), 1] = np.nan
    fit = grbmix.fit(bursts(values), "2N")
    assert fit.agrees and misses(fit) < 4
    assert_calibrated(fit, short)
    assert misses(grbmix.fit(values[~np.isnan(values[:, 1])], "2N", method="em")) > 8


def test_one_censored_normal_is_scipys():
    x = np.random.default_rng(0).normal(3, 2, 400)
    sides = (x > 4.5).astype(np.int8) - (x < 0.5)
    values = x.clip(0.5, 4.5)
    data = stats.CensoredData(values[sides == 0], left=values[sides < 0], right=values[sides > 0])
    mean, sd = stats.norm.fit(
        data, optimizer=lambda f, x0, args, disp: optimize.fmin(f, x0, args, 1e-8, 1e-10, disp=0)
    )
    sample = grbmix.Sample(
        values[:, None], pd.RangeIndex(400), ("x",), (False,), limits=sides[:, None]
    )
    fit, law = grbmix.fit(sample, "1N"), stats.norm(mean, sd)
    expected = np.select(
        [sides > 0, sides < 0], [law.logsf(values), law.logcdf(values)], law.logpdf(values)
    )
    assert fit.loglik == pytest.approx(expected.sum(), abs=0.01)
    assert [fit.mixture.locations.item(), fit.mixture.scales.item() ** 0.5] == pytest.approx(
        [mean, sd], abs=1e-3
    )


def test_a_background_takes_the_outliers_that_would_cost_a_class():
    rng, _, values = population(1500, seed=2)
    values[:20] = rng.uniform([-4, -2], [5, 3], (20, 2))
    assert grbmix.compare(values, ["N"], [2, 3], method="em").best.name == "3N"
    grid = grbmix.compare(values, ["N"], [2, 3], background=True)
    assert grid.best.name == "2N+bg" and grid["2N"].n_parameters == 12 and grid.best.agrees
    assert grid.best.mixture.background == pytest.approx(20 / 1500, abs=0.006)
    assert 12 <= grid.best.counts["background"] <= 22
