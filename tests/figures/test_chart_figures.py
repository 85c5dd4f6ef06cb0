"""The charts of rankings and studies hold the results' own numbers."""

from dataclasses import replace

import numpy as np
import pytest

import grbmix


def line_of(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_bic_curves_skip_what_did_not_converge(small_grid):
    fits = [replace(fit, converged=fit.name != "2N") for fit in small_grid.fits.values()]
    counts, deltas = line_of(grbmix.plot_bic(grbmix.compare_fits(fits)), "N").get_data()
    expected = small_grid.table.delta_bic
    assert list(counts) == [1, 2, 3]
    assert deltas == pytest.approx([expected["1N"], np.nan, expected["3N"]], nan_ok=True)


def test_bands_are_the_bootstrap_quantiles(small_grid, resampled):
    ranges = grbmix.plot_bic(resampled.observed, resampled).collections[1].get_segments()
    expected = resampled.table.loc[["2N", "3N"], ["delta_bic_low", "delta_bic_high"]]
    assert np.array(ranges)[..., 1] == pytest.approx(expected.to_numpy())
    others = grbmix.compare(small_grid.sample.values[:99], models=["1N"], method="em")
    with pytest.raises(grbmix.GrbmixError, match="different rows"):
        grbmix.plot_bic(others, resampled)


def test_bars_are_the_shares_of_wins(resampled):
    widths = [bar.get_width() for bar in grbmix.plot_bootstrap(resampled).patches]
    assert widths == pytest.approx(100 * resampled.table.share.to_numpy())


def test_mocks_show_the_rival_less_the_truth(mocks):
    counts, edges, _ = grbmix.plot_mocks(mocks, 200).patches[0].get_data()
    gaps = mocks[200].bic["2N"] - mocks[200].bic["3N"]
    assert (counts.sum(), edges[0], edges[-1]) == (10, gaps.min(), gaps.max())
    with pytest.raises(grbmix.GrbmixError, match="200, 3000"):
        grbmix.plot_mocks(mocks, 7)


def test_the_detection_curve_marks_the_truth(mocks):
    curves = {each.get_label(): each[0] for each in grbmix.plot_detection(mocks).containers}
    assert list(curves["3N (true)"].get_ydata()) == list(100 * mocks.curve["3N"])


def test_failed_replicates_are_left_out_of_a_histogram(ratio_test):
    ax = grbmix.plot_lr_test(replace(ratio_test, simulated={"1N": np.array([1, np.nan, 3])}))
    assert ax.patches[0].get_data().values.sum() == 2
    assert ax.lines[0].get_xdata()[0] == ratio_test.statistic


def test_ribbons_are_as_wide_as_their_counts(small_grid):
    flow = grbmix.compare_memberships(small_grid["2N"], small_grid["3T"])
    outlines = [each.get_paths()[0].vertices for each in grbmix.plot_flow(flow).collections]
    counts = flow.counts.to_numpy()
    assert [np.ptp(xy[xy[:, 0] == 1, 1]) for xy in outlines] == pytest.approx(counts[counts > 0])


def test_traces_of_fits_and_of_steps_share_axes(small_grid):
    steps = grbmix.em_steps("batse", "2N", iterations=5)
    first, second = grbmix.plot_trace(steps, ax=grbmix.plot_trace(small_grid.best)).lines
    assert list(first.get_ydata()) == list(small_grid.best.trace)
    assert list(second.get_ydata()) == [loglik for loglik, _ in steps]
    assert first.get_color() != second.get_color()
