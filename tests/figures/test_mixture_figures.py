"""What the figures of a mixture draw, read back from the axes."""

import io
from dataclasses import replace

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize

import grbmix


def outline(contours):
    return contours.get_paths()[0].vertices


def legend_text(ax):
    legend = ax.get_legend()
    return "\n".join(text.get_text() for text in [legend.get_title(), *legend.get_texts()])


@pytest.mark.parametrize("shapes", [None, [[1, 0]], [[-3, 4]], [[45, 20]]])
@pytest.mark.parametrize("nu", [None, 1.5])
def test_a_contour_is_closed_and_at_half_the_maximum(shapes, nu):
    mixture = grbmix.Mixture([1], [[5, -2]], [[[400, 1.9], [1.9, 0.01]]], shapes, nu)
    points = outline(grbmix.plot_mixture(mixture, margins=False).collections[0])
    peak = -minimize(lambda x: -mixture.logpdf(x), points.mean(0), method="Nelder-Mead").fun
    assert np.exp(mixture.logpdf(points) - peak) == pytest.approx(0.5, abs=0.02)
    assert points[0] == pytest.approx(points[-1])


def test_bursts_are_in_physical_units_with_the_2_s_line(small_grid):
    fit = small_grid["3N"]
    ax = grbmix.plot_mixture(fit)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    divide, points = ax.lines[:2]
    assert list(divide.get_xdata()) == [2, 2]
    assert points.get_xydata() == pytest.approx(10**fit.sample.values)
    for contour, location in zip(ax.collections, fit.mixture.locations, strict=True):
        ends = np.quantile(np.log10(outline(contour)), [0, 1], axis=0)
        assert ends.mean(axis=0) == pytest.approx(location, abs=0.01)
    strongest = [contour.get_edgecolor()[0, :3].argmax() for contour in ax.collections]
    assert strongest == [2, 1, 0]  # Blue, green, red.


def test_the_curve_has_the_area_of_its_histogram(small_grid):
    ax = grbmix.plot_mixture(small_grid["2T"], columns="hr")
    counts, edges, _ = ax.patches[0].get_data()
    x, y = ax.lines[0].get_data()
    assert counts.sum() == 1954
    area = np.trapezoid(y, np.log10(x)) / np.diff(np.log10(edges))[0]
    assert area == pytest.approx(1954, rel=0.005)


def test_a_posterior_band_spans_the_draws(wobbly):
    band, middle = grbmix.plot_mixture(wobbly).collections[:2]
    reach = np.log10(outline(band)[:, 0].max() / outline(middle)[:, 0].max())
    assert reach == pytest.approx(0.9 * 0.2, abs=0.015)


def test_a_fit_with_errors_is_labelled_and_simulated_with_them(small_grid):
    plain = small_grid["2N"]
    sample = replace(plain.sample, errors=np.ones((1954, 2)), measurements=None)
    noisy = replace(plain, sample=sample, settings=replace(plain.settings, errors=True))
    assert "deconvolved" in legend_text(grbmix.plot_mixture(noisy))
    assert "deconvolved" not in legend_text(grbmix.plot_mixture(plain))
    sharp, blurred = (
        grbmix.plot_predictive(fit, columns="hr").patches[0].get_data().values.max()
        for fit in (plain, noisy)
    )
    assert blurred < sharp / 2


def test_the_predictive_band_holds_a_good_model_and_not_a_bad_one(small_grid):
    def inside(name):
        band, observed = grbmix.plot_predictive(small_grid[name], columns="t90").patches
        (high, _, low), counts = band.get_data(), observed.get_data().values
        return np.mean((low <= counts) & (counts <= high))

    assert inside("3T") > 0.85
    assert inside("1N") < 0.4


def test_memberships_mark_each_row_once_and_hollow_the_unsure(small_grid):
    fit = small_grid["3T"]
    marks = grbmix.plot_memberships(fit).lines[1:]
    sizes = np.array([len(line.get_xdata()) for line in marks])
    counts = fit.likeliest.value_counts()[[*fit.classes, "resembles none"]]
    assert np.add.reduceat(sizes, [0, 2, 4, 6]).tolist() == counts.tolist()
    hollow = [line.get_markerfacecolor() == "none" for line in marks]
    assert (
        sizes[hollow].sum()
        == (fit.memberships.max(axis=1) < 0.9)[fit.likeliest.isin(fit.classes)].sum()
    )
    assert len({line.get_marker() for line in marks}) == 4


def test_a_mixture_in_any_order_names_bursts_by_duration(small_grid):
    mixture = small_grid["2N"].mixture
    turned = grbmix.Mixture(mixture.weights[::-1], mixture.locations[::-1], mixture.scales[::-1])
    assert f"short, {mixture.weights[0]:.0%}" in legend_text(grbmix.plot_mixture(turned, "batse"))


def test_a_wide_table_shows_the_columns_that_part_the_classes_and_their_names_stay_text():
    locations = np.zeros((2, 12))
    locations[1, [1, 4, 7, 9, 11]] = 3
    mixture = grbmix.Mixture([0.5, 0.5], locations, [np.eye(12)] * 2)
    table = pd.DataFrame(mixture.rvs(300, 0), columns=[f"${i}^$" for i in range(12)])
    ax = grbmix.plot_mixture(mixture, table)
    ax.figure.savefig(io.BytesIO())  # Read as mathematics, these names would raise.
    labels = [panel.get_xlabel().replace("\\", "") for panel in ax.child_axes[-5:]]
    assert labels == ["$1^$", "$4^$", "$7^$", "$9^$", "$11^$"]
    assert len(ax.child_axes) == 15
    assert "5 of 12 columns" in legend_text(ax)


def test_a_remote_row_is_counted_and_does_not_set_the_axes():
    mixture = grbmix.Mixture([1], [[0, 0]], [np.eye(2)])
    ax = grbmix.plot_mixture(mixture, np.vstack([mixture.rvs(200, 0), [0, 1e6]]))
    assert ax.get_ylim()[1] < 5
    assert "1 beyond the axes" in legend_text(ax)


@pytest.mark.parametrize("plot", [grbmix.plot_mixture, grbmix.plot_memberships])
def test_a_million_points_make_a_small_file(small_grid, plot):
    mixture, file = small_grid["2N"].mixture, io.BytesIO()
    ax = plot(mixture, mixture.rvs(1_000_000, 0))
    ax.figure.savefig(file, format="pdf")
    assert file.tell() < 300_000
    assert "8,000 of 1,000,000 points" in legend_text(ax)


def test_given_axes_are_used_and_nothing_global_changes(small_grid, resampled, mocks, ratio_test):
    fit, before = small_grid.best, dict(mpl.rcParams)
    subjects = {
        "bic": small_grid,
        "bootstrap": resampled,
        "flow": grbmix.compare_memberships(small_grid["2N"], fit),
        "lr_test": ratio_test,
        **dict.fromkeys(["mocks", "detection"], mocks),
        **dict.fromkeys(["mixture", "memberships", "predictive", "trace"], fit),
    }
    for name, subject in subjects.items():
        ax = Figure().add_subplot()
        assert getattr(grbmix, f"plot_{name}")(subject, ax=ax) is ax
        assert ax.has_data() or ax.child_axes
    assert not plt.get_fignums()
    assert dict(mpl.rcParams) == before


def test_what_cannot_be_drawn_is_refused_by_name(small_grid):
    fit = small_grid.best
    for cause, attempt in {
        "grid.best": lambda: grbmix.plot_mixture(small_grid),
        "t90, hr": lambda: grbmix.plot_mixture(fit, columns=["t90", "flux"]),
        "different ones": lambda: grbmix.plot_mixture(fit, columns=["t90", 0]),
        "its own rows": lambda: grbmix.plot_mixture(fit, "batse"),
        "2 dimensions": lambda: grbmix.plot_mixture(fit.mixture, np.eye(3)),
        "give data": lambda: grbmix.plot_memberships(fit.mixture),
    }.items():
        with pytest.raises(grbmix.GrbmixError, match=cause):
            attempt()
