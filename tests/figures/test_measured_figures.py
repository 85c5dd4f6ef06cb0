"""Figures of rows with gaps, limits and weights, and of models with more blocks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import StepPatch

import grbmix


@pytest.fixture(scope="module")
def measured():
    rng = np.random.default_rng(0)
    z, kind = rng.normal(size=400), rng.choice(["a", "b"], 400)
    second = rng.random(400) < 1 / (1 + np.exp(-2 * z))
    values = rng.normal(size=(400, 2)) + 6 * second[:, None] + np.outer(z, [1.5, 0])
    limits = np.zeros((400, 2), np.int8)
    limits[:7, 0], values[:7, 0] = 1, values[:7, 0] - 0.5
    sample = grbmix.load(values)
    values = np.where(np.arange(400)[:, None] >= [400, 370], np.nan, values)
    sample = replace(
        sample,
        values=values,
        limits=limits,
        weights=rng.integers(1, 4, 400).astype(float),
        covariates=pd.DataFrame({"z": z, "kind": kind}),
    )
    return grbmix.fit(sample, "2N", method="em", weights_on="z", locations_on=["z", "kind"])


def test_limits_are_arrowheads_and_gaps_are_ticks(measured):
    drawn = dict.fromkeys(["o", 9, "|"], 0)
    for line in grbmix.plot_mixture(measured, margins=False).lines:
        if line.get_marker() in drawn and line.get_color() == "#777777":
            drawn[line.get_marker()] += np.isfinite(line.get_xydata()).all(axis=1).sum()
    assert drawn == {"o": 363, 9: 7, "|": 30}


def test_the_curve_follows_the_weighted_histogram_over_all_covariates(measured):
    ax = grbmix.plot_mixture(measured, columns=0)
    counts, edges, _ = next(p for p in ax.patches if isinstance(p, StepPatch)).get_data()
    assert counts.sum() == measured.sample.weights[7:].sum()
    x, height = next(line for line in ax.lines if len(line.get_xdata()) > 100).get_data()
    middles = (edges[1:] + edges[:-1]) / 2
    assert height.sum() * np.diff(x)[0] == pytest.approx(counts.sum() * np.diff(edges)[0], rel=0.04)
    assert np.average(x**2, weights=height) == pytest.approx(
        np.average(middles**2, weights=counts), rel=0.05
    )


def test_effects_show_the_true_slopes(measured):
    weights, locations = grbmix.plot_effects(measured, "z", columns=0).child_axes
    z, share = weights.lines[1].get_data()
    np.testing.assert_allclose(share, 1 / (1 + np.exp(-2 * z)), atol=0.1)
    assert np.polyfit(*locations.lines[0].get_data(), 1)[0] == pytest.approx(1.5, abs=0.25)
    with pytest.raises(grbmix.GrbmixError, match="among z, kind"):
        grbmix.plot_effects(measured, "flux")


def test_a_fit_without_covariates_has_no_effects(small_grid):
    with pytest.raises(grbmix.GrbmixError, match="no effects"):
        grbmix.plot_effects(small_grid.best)
