"""Weights, gaps, limits, covariates and errors, from a source into a sample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grbmix
from grbmix import GrbmixError, load
from grbmix.catalogs.lookup import find
from grbmix.catalogs.matching import in_order

GAPS = """name,t90,t90_err,hr,hr_err
whole,10,1,2,0.1
over,>360,,2,0.1
under,<0.1,,,
faint,5,1,-0.2,0.5
flag,5,1,-1,-1
rough,~60,,3,0.1
nothing,N/A,,0,
"""


@pytest.fixture(scope="module")
def weighted_and_repeated():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 2)) + 5 * (np.arange(80) % 2)[:, None], None, [*"xy"])
    counts = rng.integers(0, 4, 80)
    return load(frame.assign(w=counts), weight_column="w"), load(frame.to_numpy().repeat(counts, 0))


def test_zero_weights_are_listed_and_bad_ones_refused():
    sample = load({"x": [1.0, 2, 3], "w": [2, 0, 0.5]}, weight_column="w")
    assert sample.columns == ("x",) and sample.total == 2.5
    assert sample.dropped.to_numpy().tolist() == [["1", "its weight, w, is zero"]]
    assert load(np.array([[1.0, 2], [3, 4]]), weight_column=1).weights.tolist() == [2, 4]
    for bad in -1, np.nan, np.inf, "many", ">2":
        with pytest.raises(GrbmixError, match=r"row 1 has .* in column w: a weight is"):
            load({"x": [1.0, 2, 3], "w": [2, bad, 1]}, weight_column="w")


@pytest.mark.parametrize(("name", "method"), [("2N", "map"), ("2N", "em"), ("1ST", "both")])
def test_whole_weights_fit_as_repeated_rows(weighted_and_repeated, name, method):
    first, second = (
        grbmix.fit(each, name, method=method, starts=4) for each in weighted_and_repeated
    )
    assert first.bic == pytest.approx(second.bic, abs=1e-3)
    assert_allclose(first.mixture.locations, second.mixture.locations, atol=1e-2)


def test_gaps_and_limits_are_kept_on_request(read):
    assert list(read(GAPS, log=["t90", "hr"]).names) == ["whole"]
    sample = read(GAPS, incomplete="keep")
    assert list(sample.dropped.name) == ["nothing"]
    expected = [[10, 2], [360, 2], [0.1, np.nan], [5, np.nan], [5, np.nan], [np.nan, 3]]
    assert_allclose(10**sample.values, expected)
    assert sample.limits.T.tolist() == [[0, 1, -1, 0, 0, 0], [0] * 6]
    assert_array_equal(sample.measurements.measured[:, 1], [2, 2, np.nan, -0.2, np.nan, 3])
    swapped = in_order(sample, sample.labels[::-1])
    assert_array_equal(swapped.limits, sample.limits[:, ::-1])
    assert_array_equal(swapped.measurements.measured, sample.measurements.measured[:, ::-1])


def test_an_array_keeps_its_gaps_on_request():
    sample = load([[1, np.nan], [np.nan, np.nan], [2, 3]], incomplete="keep")
    assert_array_equal(sample.values, [[1, np.nan], [2, 3]])


def test_errors_stay_as_they_were_measured(read):
    errors = read("t90 (ms),log_hr,log_hr_err\n300 +200 -100,0.5,0.1\n").measurements
    assert errors.linear == (True, False)
    assert_allclose([errors.measured, errors.below], [[[0.3, 0.5]], [[0.1, 0.1]]])
    assert_allclose(errors.above, [[0.2, 0.1]])


def test_batse_hardness_is_a_ratio_of_fluences():
    plain, whole = load("batse"), load("batse", incomplete="keep")
    errors = plain.measurements
    assert_allclose(np.log10(errors.measured / errors.divisor), plain.values, atol=1e-12)
    assert_allclose(errors.divisor_error[0], [0, 1.4368e-08])
    assert_array_equal(whole.values[find(whole, plain.names)], plain.values)
    wide = load("batse", incomplete="keep", hard_band="300-inf", soft_band="20-50")
    faint = (wide.measurements.measured[:, 1] <= 0) | (wide.measurements.divisor[:, 1] <= 0)
    assert faint.any() and np.isnan(wide.values[faint, 1]).all()


def test_a_power_laws_hardness_has_each_side_of_its_index_error():
    index = {"flnc_plaw_index": -2, "flnc_plaw_index_pos_err": 0.2, "flnc_plaw_index_neg_err": 0.1}
    errors = load({"t90": [1.0], **index}).measurements
    lever = np.log10(30) / 2  # Between the bands' geometric centres.
    assert errors.linear == (True, False)
    assert_allclose([errors.below[0, 1], errors.above[0, 1]], [0.1 * lever, 0.2 * lever], 1e-4)


def test_fermi_keeps_famous_bursts_that_have_no_spectrum(shared):
    path, names = (
        shared / "catalogs/fermi/gbmburstcatalog.csv.zip",
        ["211211A", "230307A", "221009A"],
    )
    sample = load(path, incomplete="keep")
    assert np.isfinite(sample.values[find(sample, names)]).tolist() == [[True, False]] * 3
    spellings = ["170817A", "GRB170817A", "grb 170817a", "GRB170817529", "bn170817529", 170817529]
    assert list(sample.names[find(sample, spellings)]) == ["GRB170817529"]
    assert list(load(sample, exclude="170817A").dropped.name)[-1] == "GRB170817529"
    with pytest.raises(GrbmixError, match="211211A was left out of the sample: no spectral fit"):
        find(load(path), names)
    with pytest.raises(GrbmixError, match="That day has GRB170817"):
        find(sample, "170817B")


def test_rows_are_found_by_trigger_or_name():
    sample = load("batse")
    assert list(sample.names[find(sample, [143, "0143", 143.0, "GRB 910503", "105"])]) == [
        "143",
        "105",
    ]


def test_covariates_are_carried_and_not_fitted():
    frame = pd.DataFrame({"kind": [*"abab"], "x": [1, np.nan, 3, 5], "z": [0.5, 1, np.nan, 2]})
    sample = load(frame.assign(run=pd.Categorical([1, 2, 1, 2])), covariates=["kind", "z", "run"])
    assert sample.columns == ("x",) and list(sample.names) == [0, 2, 3]
    assert list(sample.covariates.kind) == [*"aab"] and list(sample.covariates.run) == [*"112"]
    assert_array_equal(sample.covariates.z, [0.5, np.nan, 2])


def test_correlated_errors_come_from_matrices_or_columns():
    xy, matrix = {"x": [1, np.nan, 3], "y": [4.0, 5, 7]}, [[0.04, -0.03], [-0.03, 0.09]]
    sizes = {"x_err": 0.2, "y_err": 0.3}
    for sample in (
        load(xy, error_matrices=[matrix, np.eye(2), matrix]),
        load(xy | sizes | {"x_y_corr": -0.5}),
        load(xy | sizes | {"cov_y_x": -0.03}),
        load(xy | {"cov_xx": 0.04, "cov_xy": -0.03, "cov_yy": 0.09}),
    ):
        assert_allclose(sample.errors, [[0.2, 0.3]] * 2)
        assert_allclose(sample.measurements.correlations, [[[1, -0.5], [-0.5, 1]]] * 2)
    logged = load(xy | sizes | {"x_y_corr": -0.5}, log=True)
    assert_allclose(logged.errors[0], np.array([0.2, 0.3 / 4]) / np.log(10))
    with pytest.raises(GrbmixError, match="beyond ±1"):
        load(xy | sizes | {"x_y_corr": 1.5})
    with pytest.raises(GrbmixError, match="within 3 errors of zero"):
        load(xy | sizes | {"x_y_corr": 0.5, "x_err": 0.9}, log=True)
    with pytest.raises(GrbmixError, match="each of the source's rows"):
        load(xy, error_matrices=[matrix] * 2)


def test_whole_weights_give_the_posterior_of_repeated_rows(weighted_and_repeated):
    models = [grbmix.build_model(each, "2N") for each in weighted_and_repeated]
    rng = np.random.default_rng(0)
    point = {name: x + rng.normal(0, 0.2, x.shape) for name, x in models[0].initial_point().items()}
    first, second = (model.compile_logp(mode="FAST_COMPILE")(point) for model in models)
    assert first == pytest.approx(second, abs=1e-6)
    first, second = (grbmix.posterior(x, "2N", chains=2).loo for x in weighted_and_repeated)
    # The two chains' draws differ, which leaves a Monte Carlo error of about 0.1.
    assert (first.elpd, first.p, first.se) == pytest.approx(
        (second.elpd, second.p, second.se), abs=0.5
    )


def test_the_bootstrap_draws_rows_by_their_weights():
    x = np.random.default_rng(0).normal(size=60)
    counts = np.where(x > 0, 9, 1)
    sample = load({"x": x, "w": counts}, weight_column="w")
    found = grbmix.bootstrap(sample, models=["1N"], replicates=400).parameters("1N")
    low, high = found.filter(like="location", axis=0)[["low", "high"]].to_numpy()[0]
    repeated = x.repeat(counts)
    error = repeated.std() / np.sqrt(len(repeated))
    expected = repeated.mean() + 1.645 * error * np.array([-1, 1])
    assert_allclose([low, high], expected, atol=0.4 * error)
