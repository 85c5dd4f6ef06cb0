"""Inputs that break other mixture tools."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numba.core import event
from reference import FAMILIES, logpdf, random_mixture
from scipy import stats

import grbmix
from grbmix.inference.maximum import search


def normal(n, d=2, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def thinnest(fit):
    return np.linalg.eigvalsh(fit.mixture.scales).min()


@pytest.mark.parametrize("seed", range(3))
def test_no_spike_on_copies_of_a_row_is_ranked(seed):
    rows = np.vstack([normal(200, seed=seed), [[3.0, 3.0]] * 5])
    grid = grbmix.compare(rows, components=range(1, 4), method="em")
    assert len(grid.ranked) == 12
    for fit in grid.ranked:
        on_copies = fit.memberships.iloc[-1].to_numpy().argmax()
        members = fit.mixture.weights[on_copies] * len(rows)
        assert members > 15 or np.linalg.eigvalsh(fit.mixture.scales[on_copies])[0] > 0.005, (
            fit.name
        )


@pytest.mark.parametrize("d", [1, 2])
def test_rounded_values_do_not_attract_a_component(d):
    rows = random_mixture("N", d=d).rvs(600, seed=0).round(1)
    grid = grbmix.compare(rows, ["N", "T"], method="em")
    assert grid.best.name == "2N"
    for fit in grid.ranked:
        # A component on one rounded value has next to no variance along that column.
        assert np.einsum("kii->ki", fit.mixture.scales).min() > 0.1**2 / 12, fit.name


def test_tied_fermi_durations_do_not_attract_a_component(mission_grid):
    grid = mission_grid("fermi")
    tied = np.isclose(10 ** grid.sample.values[:, 0], 0.192)
    assert tied.sum() == 29
    for fit in grid.ranked:
        assert (fit.memberships[tied].sum() < fit.memberships.sum() / 2).all(), fit.name


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("factor", [1e-7, 1e9])
def test_a_change_of_units_moves_only_the_jacobian(family, factor):
    rows = random_mixture(family).rvs(400, seed=1)
    plain, scaled = (grbmix.fit(x, f"2{family}") for x in (rows, rows * [1, factor]))
    assert scaled.agrees and scaled.converged
    assert scaled.loglik == pytest.approx(plain.loglik - 400 * np.log(factor), abs=1e-3)
    np.testing.assert_allclose(scaled.memberships, plain.memberships, atol=2e-3)
    assert scaled.mixture.logpdf(rows * [1, factor]).sum() == pytest.approx(scaled.loglik, abs=0.01)


@pytest.mark.parametrize("name", ["2N", "2ST"])
def test_offset_single_precision_gives_the_centred_fit(name):
    rows = (random_mixture("ST").rvs(400, seed=2) + 1e4).astype(np.float32)
    offset, centred = grbmix.fit(rows, name), grbmix.fit(rows.astype(float) - 1e4, name)
    assert offset.loglik == pytest.approx(centred.loglik, abs=1e-3)
    np.testing.assert_allclose(offset.mixture.locations - 1e4, centred.mixture.locations, atol=0.01)
    np.testing.assert_allclose(offset.mixture.scales, centred.mixture.scales, atol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("far", [[1e6, 0], [1e6, -1e6]])
def test_a_point_a_million_deviations_away_gives_finite_fits(far):
    rows = np.vstack([normal(300), [far]])
    grid = grbmix.compare(rows, components=[1, 2])
    assert len(grid.ranked) == 8, grid.table.note.to_dict()
    assert np.isfinite(grid.table[["loglik", "em_loglik", "bic", "icl"]]).all(axis=None)
    assert all(np.isfinite(fit.memberships).all(axis=None) for fit in grid.ranked)
    closed_form = -301 / 2 * (np.linalg.slogdet(2 * np.pi * np.cov(rows.T, ddof=0))[1] + 2)
    assert grid["1N"].loglik == pytest.approx(closed_form, abs=0.01)
    assert grid.best.model.family.heavy


@pytest.mark.parametrize("seed", range(3))
def test_a_tight_cluster_inside_a_broad_one_is_found(seed):
    rows = np.vstack([normal(700, seed=seed), 0.3 + 0.01 * normal(300, seed=seed + 10)])
    best = grbmix.compare(rows, ["N"], [1, 2, 3]).best
    tight = best.mixture.scales[:, 0, 0].argmin()
    assert best.name == "2N" and not best.notes
    assert best.mixture.weights[tight] == pytest.approx(0.3, abs=0.01)
    np.testing.assert_allclose(np.diag(best.mixture.scales[tight]), 1e-4, rtol=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_t_on_normal_data_is_no_worse_than_n(seed):
    grid = grbmix.compare(normal(2000, seed=seed), ["N", "T"], 1)
    assert grid["1T"].mixture.nu > 30
    assert grid["1T"].loglik >= grid["1N"].loglik - 1e-6


def test_light_tails_reach_infinite_nu():
    fit = grbmix.fit(np.random.default_rng(0).random((300, 2)), "1T")
    assert fit.mixture.nu == np.inf and fit.converged and fit.agrees
    assert np.isnan(fit.parameters.error["shared", "nu"])
    assert np.isfinite(fit.parameters.error.iloc[:-1]).all()


@pytest.mark.parametrize("max_shape", [20, 5])
def test_half_normal_data_is_marked_as_at_the_shape_limit(max_shape):
    grid = grbmix.compare(np.abs(normal(50, 1)), ["N", "SN"], 1, max_shape=max_shape)
    fit = grid["1SN"]
    assert fit.converged and fit.agrees and fit.at_shape_limit
    assert fit.mixture.shapes.item() == pytest.approx(max_shape, rel=1e-3)
    assert "shape limit" in grid.table.note["1SN"] and "shape limit" in grid.verdict


@pytest.mark.parametrize("method", ["both", "em", "map"])
def test_one_normal_on_twenty_points_is_the_closed_form(method):
    rows = normal(20) @ [[3, 1], [0, 0.2]] + 7
    fit, covariance = grbmix.fit(rows, "1N", method=method), np.cov(rows.T, ddof=0)
    expected = stats.multivariate_normal(rows.mean(0), covariance).logpdf(rows).sum()
    assert fit.loglik == pytest.approx(expected, abs=1e-4)
    assert fit.bic == pytest.approx(5 * np.log(20) - 2 * expected, abs=1e-3)
    assert fit.aic == pytest.approx(10 - 2 * expected, abs=1e-3)
    np.testing.assert_allclose(fit.mixture.scales[0], covariance, rtol=5e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_total_of_a_fit_agrees(batse_grid, family):
    fit = batse_grid[f"2{family}"]
    total = logpdf(fit.mixture, fit.sample.values).sum()
    assert fit.mixture.logpdf(fit.sample.values).sum() == pytest.approx(total, abs=1e-7)
    assert fit.em_loglik == pytest.approx(total, abs=1e-7)
    assert fit.map_loglik == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize(
    "options", [{"method": "em"}, {}, {"method": "map"}, {"protocol": "paper"}]
)
def test_one_iteration_is_not_converged_and_not_ranked(batse, options):
    grid = grbmix.compare(batse, models=["2N", "2ST"], max_iterations=1, **options)
    assert not grid.table.converged.any() and grid.table.delta_bic.isna().all()
    assert not grid.ranked and "No model converged" in grid.verdict
    assert "DISAGREE" not in repr(grid)
    with pytest.raises(grbmix.GrbmixError, match="converged"):
        _ = grid.best


def test_starts_differ_and_repeat_whatever_the_threads(batse):
    one, two, other = (
        grbmix.fit(batse, "3SN", method="em", starts=20, seed=seed, workers=workers)
        for seed, workers in [(5, 1), (5, 3), (6, 1)]
    )
    assert len(one.starts) == 20 and one.starts.loglik.nunique() > 15
    pd.testing.assert_frame_equal(one.starts, two.starts, check_exact=True)
    np.testing.assert_array_equal(one.mixture.theta, two.mixture.theta)
    assert not one.starts.equals(other.starts)


def test_a_thousand_refits_neither_grow_nor_compile():
    truth = random_mixture("N")

    def refit(seeds):
        for seed in seeds:
            rows = truth.rvs(60 + seed % 50, seed=seed)
            grbmix.fit(rows, "2N", method="em" if seed % 100 else "both", starts=2, workers=1)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    refit([0])
    with event.install_recorder("numba:compile") as compilations:
        refit(range(700))
        tracemalloc.start()
        try:
            early, late = refit(range(700, 750)), refit(range(750, 1000))
        finally:
            tracemalloc.stop()
    assert not compilations.buffer
    assert late - early < 200_000


def test_cells_with_too_many_parameters_say_so():
    grid = grbmix.compare(normal(20), method="em")
    too_many = grid.table.parameters > 20
    assert too_many.sum() == 10
    assert grid.table.note[too_many].str.contains("more parameters").all()
    assert np.isfinite(grid.table.bic[~too_many]).all()
    assert "more parameters" in repr(grid)
    with pytest.raises(grbmix.GrbmixError, match="more parameters"):
        grid["5ST"]


def spoiled(value):
    rows = normal(50)
    rows[7, 1] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "model", "options", "cause"),
    [
        (np.empty((0, 2)), "1N", {}, "no rows"),
        (normal(2), "1N", {}, "too few rows"),
        (normal(50) * [1, 0] + 3, "1N", {}, "x2 is constant"),
        (normal(50, 1) * [1, -2.5], "1N", {}, "x1 and x2 are proportional"),
        (normal(50) @ [[1, 0, 1], [0, 1, 1]] + 5, "1N", {}, "linearly dependent"),
        (spoiled(np.nan), "1N", {}, "row 7, column x2 is nan"),
        (spoiled(np.inf), "1N", {}, "row 7, column x2 is inf"),
        (normal(50), "3X", {}, "unknown family 'X'"),
        (normal(50), "ST", {}, "unknown model"),
        (normal(50), "0N", {}, "components must be at least 1"),
        (normal(50), "999N", {}, "over the limit"),
        (normal(10), "2ST", {}, "more parameters"),
        (normal(50), "1N", {"method": "mcmc"}, "unknown method"),
        (normal(50), "1N", {"protocol": "paper", "method": "map"}, "cannot use method map"),
        (normal(50), "1N", {"seed": -1}, "seed"),
        (normal(50), "1N", {"starts": 0}, "starts"),
        (normal(50), "1N", {"workers": 0}, "workers"),
        (normal(50), "1N", {"max_shape": np.nan}, "max_shape"),
    ],
)
def test_unusable_input_is_refused_by_its_cause(rows, model, options, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.fit(rows, model, **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [
        np.random.default_rng(0).integers(0, 4, (200, 2)).astype(float),
        np.random.default_rng(0).standard_cauchy((300, 2)),
        np.exp(3 * normal(300)),
        normal(300) @ [[1, 1], [0, 1e-5]],
        normal(300) * (np.arange(300) % 5 == 0)[:, None],
    ],
    ids=["four values", "Cauchy", "log-normal", "nearly proportional", "mostly zeros"],
)
def test_awkward_data_gives_a_consistent_table(rows):
    grid = grbmix.compare(rows, components=[1, 2])
    assert grid["1N"].converged
    for fit in grid.ranked:
        assert fit.mixture.logpdf(rows).sum() == pytest.approx(fit.loglik, abs=0.02), fit.name
        assert "nan" not in repr(fit).lower()


def test_a_skewed_edge_does_not_settle_on_rounded_values(batse):
    grid = grbmix.compare(batse.values.round(1), components=[2, 3, 4], method="em")
    assert grid.best.name == "2ST"
    assert not any(fit.at_shape_limit for fit in grid.ranked[:3])


@pytest.mark.parametrize("seed", [0, 1])
def test_no_component_is_spent_on_one_remote_row(seed):
    rows = np.vstack([np.random.default_rng(5).normal(size=(300, 2)), [[1e6, 1e6]]])
    fit = grbmix.fit(rows, "2N", seed=seed)
    assert fit.converged and fit.agrees
    assert fit.memberships.sum().min() > 2


@pytest.mark.parametrize(("many", "few"), [(990, 10), (300, 14)])
@pytest.mark.parametrize("seed", range(2))
def test_a_small_tight_cluster_is_found_where_it_is(many, few, seed):
    tight = 7.1 + 0.1 * normal(few, seed=seed + 10)
    best = grbmix.compare(
        np.vstack([normal(many, seed=seed), tight]), ["N", "T"], [1, 2, 3], method="em"
    ).best
    assert best.name == "2N" and best.counts.iloc[1] == few
    np.testing.assert_allclose(best.mixture.locations[1], tight.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_tight_cluster_among_many_rows_is_found_whatever_the_seed(seed):
    truth = grbmix.Mixture([0.997, 0.003], [[0, 0], [1.5, 1]], [np.eye(2), 0.05**2 * np.eye(2)])
    rows = truth.rvs(100_300, seed=seed)
    fit = grbmix.fit(rows, "2N", method="em", seed=seed)
    assert fit.loglik > truth.logpdf(rows).sum()
    assert 0 < fit.starts_at_best <= len(fit.starts) < 10  # Only the climbs on all rows.


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("kind", ["rounded", "counts"])
def test_coarse_rounding_leaves_two_classes(kind, d):
    rng = np.random.default_rng(d)
    if kind == "rounded":
        rows = np.vstack([rng.normal(0, 0.4, (200, d)), rng.normal(4, 0.4, (200, d))]).round()
    else:
        rows = np.vstack([rng.poisson(0.3, (200, d)), rng.poisson(30, (200, d))])
    best = grbmix.compare(rows, components=[1, 2, 3], method="em").best
    assert list(best.counts) == [200, 200]


@pytest.mark.parametrize(("n", "d"), [(60, 1), (100, 2), (200, 4)])
def test_pure_noise_has_one_class(n, d):
    winners = [
        grbmix.compare(normal(n, d, seed), ["N"], [1, 2, 3], method="em").best.name
        for seed in range(100, 115)
    ]
    assert winners.count("1N") >= 14


def test_a_needle_is_set_aside_with_its_reason():
    rows = normal(200)
    rows[:5] = np.linspace(-1, 1, 5)[:, None] * [1, 0.5] + 1e-5 * normal(5)
    needle = grbmix.Mixture([0.975, 0.025], np.zeros((2, 2)), [np.eye(2), np.cov(rows[:5].T)])
    fit = grbmix.fit(rows, "2N", method="em")
    assert needle.logpdf(rows).sum() > fit.loglik + 10 and thinnest(fit) > 1e-3
    assert fit.set_aside[0] > fit.loglik and "component" in fit.set_aside[1]


@pytest.mark.parametrize("seed", range(12))
def test_the_shortcut_never_ends_below_the_full_search(seed, monkeypatch):
    k, d = 2 + seed % 3, 2 + seed % 2
    rows = random_mixture("NT"[seed % 2], k + seed // 8, d, seed, nu=8.0, gap=7).rvs(900, seed=seed)
    name = f"{k}{'NT'[seed % 2]}"
    quick = grbmix.fit(rows, name, method="em")
    monkeypatch.setattr(search, "may_apply", lambda *_: False)
    full = grbmix.fit(rows, name, method="em")
    assert quick.loglik > full.loglik - 0.01
    assert seed > 0 or len(quick.starts) < len(full.starts) / 4
