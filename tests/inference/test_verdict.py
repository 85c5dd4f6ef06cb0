"""What a ranking claims: ΔBIC's error, the contenders, the growing grid and the classes' names."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import grbmix
from grbmix.inference.results.naming import class_names

SAVED = Path(__file__).parents[1] / "saved" / "version_1"


def clusters(count, rows, seed=0, gap=9):
    rng = np.random.default_rng(seed)
    return np.vstack(
        [rng.normal([gap * (i % 4), gap * (i // 4)], 1, (rows, 2)) for i in range(count)]
    )


def compare(rows, *grid, **options):
    return grbmix.compare(rows, *grid, method="em", **options)


@pytest.fixture(scope="module")
def leaders(batse):
    return compare(batse, models=["1N", "1ST", "2ST", "3T", "3N", "4ST"], starts=48)


def test_batse_settles_only_that_there_is_more_than_one_class(leaders):
    errors = leaders.table.delta_bic_error
    assert [errors["2ST"], errors["3T"], errors["3N"]] == pytest.approx([0, 10.1, 17.6], abs=0.1)
    assert leaders.contenders == ["2ST", "3T", "3N"]
    assert leaders.verdict.startswith("Settled, among these models: more than one class")
    assert "Not settled: whether there are 2 or 3 classes" in leaders.verdict
    assert "by 7.6, of which row 2757 alone supplies 7.1" in leaders.verdict
    assert "against" not in leaders.verdict and "rejected" not in leaders.verdict
    assert "Zhang" in repr(leaders) and max(map(len, repr(leaders).splitlines())) <= 80


def test_the_figure_shows_the_errors_and_the_contenders(leaders):
    from matplotlib.figure import Figure

    ax = grbmix.plot_bic(leaders, ax=Figure().subplots())
    rings = next(line for line in ax.lines if line.get_label() == "contender")
    assert rings.get_ydata() == pytest.approx(leaders.table.delta_bic[leaders.contenders].tolist())
    bars = [np.ptp(bar.lines[2][0].get_segments()[0][:, 1]) / 2 for bar in ax.containers]
    assert bars == pytest.approx(leaders.table.delta_bic_error[1:].tolist())


def test_a_rows_pull_is_scipys_difference_of_log_densities():
    rows = np.vstack([clusters(1, 200), [[7, 7]]])
    grid = compare(rows, models=["1N", "1T"])
    normal, student = grid["1N"].mixture, grid["1T"].mixture
    theirs = multivariate_normal(normal.locations[0], normal.scales[0]).logpdf(rows[-1])
    assert grid.leads["1N"].carriers == {
        "200": pytest.approx(2 * (student.logpdf(rows)[-1] - theirs))
    }
    assert grid.contenders == ["1T", "1N"] and "row 200 alone" in grid.verdict


@pytest.mark.parametrize(("gap", "rival"), [(3.5, "1N"), (3.5, "1SN"), (9, "3N")])
def test_the_error_is_the_scatter_over_samples(gap, rival):
    truth = grbmix.Mixture([0.5, 0.5], [[0, 0], [gap, 0]], [np.eye(2)] * 2)
    grids = [compare(truth.rvs(400, seed), models=["2N", rival], starts=24) for seed in range(40)]
    scatter = np.std([grid[rival].bic - grid["2N"].bic for grid in grids])
    stated = np.median([grid.table.delta_bic_error.max() for grid in grids])
    assert 0.7 < stated / scatter < 2


def test_normal_tails_do_not_rule_out_students():
    rows = np.random.default_rng(0).uniform(size=(300, 2))
    grid = compare(rows, models=["1N", "1T"])
    assert grid["1T"].mixture.nu == np.inf and grid.contenders == ["1N", "1T"]
    assert "Settled" not in grid.verdict and "which family" in grid.verdict


def test_the_default_grid_grows_and_a_chosen_one_says_that_it_ended():
    rows = clusters(8, 60)
    grown = compare(rows, "N")
    assert grown.best.name == "8N" and len(grown) == 10 and not grown.largest_wins
    assert "more than 7 classes" in grown.verdict
    assert grown["8N"].loglik == grbmix.fit(rows, "8N", method="em").loglik
    chosen = compare(rows, "N", range(1, 6))
    assert len(chosen) == 5 and "more than 5 may fit better" in chosen.verdict
    assert "no need for more" not in chosen.verdict
    assert len(compare(clusters(2, 60), "N")) == 5


def test_a_model_without_a_proper_fit_is_not_rejected():
    grid = compare(clusters(2, 60), "N", [1, 2, 3], min_members=45)
    assert grid["3N"].distinct == 2 and grid.table.evidence["3N"] == "no proper fit"
    assert grid.contenders == ["2N"] and "no need for more" not in grid.verdict
    assert "No proper fit" in grid.verdict
    assert "set aside for 3N" in grid.verdict and "than min_members" in grid.verdict


def test_an_unranked_model_settles_nothing():
    fits = compare(clusters(2, 60), "N", [1, 2]).fits.values()
    grid = grbmix.compare_fits(replace(fit, converged=fit.name == "2N") for fit in fits)
    assert "Settled" not in grid.verdict and np.isnan(grid.table.delta_bic_error["1N"])


@pytest.mark.parametrize(
    ("seconds", "names"),
    [
        ([0.6, 30], ["short", "long"]),
        ([38, 0.4, 5], ["long", "short", "intermediate"]),
        ([0.69, 0.97, 28], ["short 1", "short 2", "long"]),
        ([4.8, 40], ["long 1", "long 2"]),
        ([0.6, 29, 58], ["short", "long 1", "long 2"]),
        ([0.6, 8], ["short", "long"]),
        ([20], ["all"]),
    ],
)
@pytest.mark.parametrize("log", [True, False])
@pytest.mark.parametrize("columns", [["t90", "hr"], ["hr", "t90"]])
def test_a_class_is_named_by_its_duration(seconds, names, log, columns):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 99, (200, 2)), columns=["t90", "hr"])
    sample = grbmix.load(table, columns=columns, log=log)
    centres = np.zeros((len(seconds), 2))
    centres[:, columns.index("t90")] = np.log10(seconds) if log else seconds
    assert class_names(np.ones(len(seconds)) / len(seconds), centres, sample) == names


def test_landmarks_are_saved_and_older_files_get_them(tmp_path):
    fit = grbmix.fit(grbmix.load("batse", columns=["hr", "t90"]), "2N", method="em")
    assert fit.classes == ["long", "short"]
    fit.save(tmp_path / "fit.json")
    assert grbmix.load_fit(tmp_path / "fit.json").sample.landmarks == fit.sample.landmarks
    assert "landmarks" not in json.loads((SAVED / "fit.json").read_text())["sample"]
    assert grbmix.load_fit(SAVED / "fit.json").sample.landmarks == fit.sample.landmarks
