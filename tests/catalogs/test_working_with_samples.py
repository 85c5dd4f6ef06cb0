"""Cuts, slices, formulas, joins and the rest frame, on a source and on a sample."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grbmix
from grbmix import GrbmixError, load, source_table
from grbmix.catalogs.missions.recognition import BUNDLED_BATSE
from grbmix.figures.column import Column
from grbmix.inference.results.records import sample_from, sample_record

BURSTS = {
    "name": ["GRB090510", "GRB100101A", "GRB100101B", "GRB120202A", "GRB130303A", "GRB140404A"],
    "T90 (ms)": [300.0, 4000, 9000, 20_000, 60_000, 80_000],
    "t90_err": [30.0, 400, 900, 2000, 6000, 8000],
    "hr": [6.0, 3, 2, 4, 1, 2],
    "epeak": [900.0, 300, 200, 100, 50, 70],
    "snr": ["5", ">9", "<3", "", "20", "~7"],
    "kind": ["a", "b", "a", "", "a & b", "b"],
}


@pytest.mark.parametrize(
    "cut",
    [
        "flux_256 > 1",
        "flux_256 > 1 & t90 < 2 | hr > 8",
        "0.5 < flux_64 / flux_256 ** 2 <= 2 and not t90 > 30",
        "log10(t90) - abs(dec) / 90 > 1 or trigger_num in [105, 107]",
    ],
)
def test_a_cut_keeps_the_rows_that_pandas_does(batse, cut):
    frame = pd.read_csv(BUNDLED_BATSE).set_index("trigger_num", drop=False)
    expected = frame.loc[batse.names.astype(int)].query(cut).index.astype(str)
    for sample in load("batse", where=cut), load(batse, where=cut):
        assert list(sample.names) == list(expected)
        assert len(sample) + len(sample.dropped) == len(frame)
        assert f"where {cut}" in sample.provenance.cuts
        assert_array_equal(sample.errors, batse.errors[batse.names.isin(expected)])


@pytest.mark.parametrize(
    ("cut", "rows"),
    [
        ("t90 < 5", [0, 1]),
        ("`T90 (ms)` < 5", [0, 1]),
        ("snr > 4", [0, 1, 4]),
        ("not snr > 4", [2]),
        ("snr > 9", [1, 4]),
        ("snr < 15", [0, 2]),
        ("snr != 5", [4]),
        ("snr > 4 or hr == 4", [0, 1, 3, 4]),
        ("kind != 'a'", [1, 4, 5]),
        ("kind in ('a & b', 'a')", [0, 2, 4]),
        ("~known(kind)", [3]),
    ],
)
def test_a_cut_keeps_only_rows_that_are_known_to_pass(cut, rows):
    assert list(load(BURSTS, where=cut).names) == [BURSTS["name"][row] for row in rows]


@pytest.mark.parametrize(
    "cut", ["len(hr) > 1", "hr.max() > 1", "hr[0] > 1", "hr = 2", "hr", "kind + 1 > 2", "", "x > 1"]
)
def test_other_text_is_refused(cut):
    with pytest.raises(GrbmixError, match=r"cannot read|has no column"):
        load(BURSTS, where=cut)


def test_a_slice_keeps_errors_names_and_the_record(batse):
    part = batse[9:2:-3]
    assert list(part.names) == list(batse.names[[9, 6, 3]])
    assert_array_equal(part.measurements.divisor, batse.measurements.divisor[[9, 6, 3]])
    assert len(part.dropped) == len(batse.dropped) + 1951
    assert len(batse[batse.table["log10 t90"] < np.log10(2)]) == 466
    assert list(load(part, soft_band="20-50").names) == list(part.names)
    assert list(load(batse, only=[143, "4B 910421"]).names) == ["105", "143"]
    for bad in 3, [1, 1], "105", [9999], slice(0):
        with pytest.raises(GrbmixError):
            batse[bad]


def test_a_sample_loads_again_as_its_source_would(swift_site, fermi_dump):
    swift_site = swift_site / "summary_general_info/summary_general.txt"
    cases = [
        ("batse", {"where": "peak_flux > 1"}, {"soft_band": "20-50", "incomplete": "keep"}),
        ("batse", {"hard_band": "300-inf"}, {"soft_band": "20-50"}),
        (swift_site, {"exclude": "200101A"}, {"spectral_model": "plaw"}),
        (swift_site, {"columns": "t90"}, {"where": "hr > 0", "covariates": "best_model"}),
        (fermi_dump, {}, {"hard_band": "100-300", "incomplete": "keep"}),
        (BURSTS, {"where": "hr > 1"}, {"columns": ["epeak"], "log": True}),
        (np.arange(1.0, 7).reshape(3, 2), {}, {"log": True}),
    ]
    for source, first, then in cases:
        again, direct = load(load(source, **first), **then), load(source, **first, **then)
        pd.testing.assert_frame_equal(again.table, direct.table)
        assert again.provenance == direct.provenance
    cut = load(load("batse"), where="peak_flux > 1")
    assert len(load(cut, incomplete="keep")) > len(cut)


def test_the_source_table_has_the_columns_that_are_not_fitted(swift_site, fermi_dump):
    for model in "best", "plaw":
        best = source_table(
            load(swift_site / "summary_T100/best_model.txt", spectral_model=model)
        ).best_model
        assert best.fillna("").tolist() == ["plaw", "", "comp"]
    assert source_table(load(fermi_dump)).best_model.tolist() == ["plaw", "plaw"]
    frame = pd.DataFrame(BURSTS)
    sample = load(frame)[::-2]
    frame.loc[:, "epeak"] = 0.0
    assert source_table(sample).epeak.tolist() == [70, 100, 300]


def test_a_saved_sample_is_cut_on_what_it_holds():
    saved = sample_from(sample_record(load(BURSTS, covariates="kind")))
    assert list(load(saved, where="t90 > 2 and kind == 'a'").names) == ["GRB100101B"]
    assert saved.units == ("s", "")
    with pytest.raises(GrbmixError, match="load its source again"):
        load(saved, incomplete="keep")


def test_a_formula_carries_errors_and_limits():
    table = {"a": ["6 +0.3 -0.6", ">6", "6 ± 0.1"], "b": ["2 ± 0.1", "2", ">2"]}
    sample = load(table, derived={"c": "a / b"}, columns="c", incomplete="keep")
    assert_allclose(sample.values, 3)
    assert sample.limits.ravel().tolist() == [0, 1, -1]
    sides = sample.measurements.below[0, 0], sample.measurements.above[0, 0]
    assert_allclose(sides, 3 * np.hypot([0.1, 0.05], 0.05))
    assert load({"a": [1.0, 2]}, derived={"c": "2 * a"}).columns == ("a",)


def test_a_join_goes_by_the_bursts_names():
    other = {"GRB": ["100101b", "090510A", "990101"], "v": [5.0, 7, 9], "v_err": 0.5, "hr": 99.0}
    sample = load(BURSTS, join=other, columns=["hr", "v"])
    assert list(sample.names) == ["GRB090510", "GRB100101B"]
    assert_allclose(sample.values, [[np.log10(6), 7], [np.log10(2), 5]])
    assert_allclose(sample.errors[:, 1], 0.5)
    assert_array_equal(load(BURSTS, join=other).values, load(BURSTS).values)
    by_trigger = load("batse", join={"trigger": [143, 105], "e": [1, 2]}, where="e > 0")
    assert source_table(by_trigger).e.to_dict() == {"105": 2, "143": 1}
    with pytest.raises(GrbmixError, match="twice, with different values"):
        load(BURSTS, join={"name": ["090510", "090510"], "e": [1, 2]})
    with pytest.raises(GrbmixError, match=r"no row of .* matches"):
        load(BURSTS, join={"name": ["x"], "e": [1]})


def test_the_rest_frame_takes_ranges_and_limits():
    given = ["0.5", "1.0-3.0", "<2", "0.2(?)", "1 or 2", "3"]
    stated = ["N/A"] * 5 + ["+0.4 -0.8"]
    redshifts = {"GRBname": BURSTS["name"], "z": given, "Uncertainty": stated}
    options = {"redshifts": redshifts, "columns": ["t90_rest", "epeak_rest"]}
    sample = load(BURSTS, **options, incomplete="keep")
    assert_allclose(10**sample.values, [[0.2, 1350], [4 / 3, 900], [3, 600], [20, 280]])
    assert sample.limits.tolist() == [[0, 0], [0, 0], [1, -1], [0, 0]]
    errors = sample.measurements
    assert_allclose(errors.above[[0, 3], 0], [0.02, 20 * np.hypot(0.1, 0.2)])
    assert_allclose(errors.above[[1, 3], 1], [300 / np.sqrt(3), 28])
    assert len(load(BURSTS, **options)) == 3
    theirs = {"name": BURSTS["name"], "t90_rest_s": 99.0}
    assert_allclose(10 ** load(BURSTS, **options, join=theirs).values[:, 0], [0.2, 4 / 3, 20])
    own = load(BURSTS | {"redshift": [1.0, 0, -1, 3, 3, 3]}, columns="t90_rest")
    assert_allclose(10 ** own.values[:, 0], [0.15, 5, 15, 20])


def test_shared_quantities_are_logged_and_labelled(tmp_path):
    sample = load("batse", columns=["t90", "fluence", "peak_flux"])
    assert all(sample.logged)
    assert Column.of(sample, 1, 0).label == "Fluence (erg cm$^{-2}$)"
    catalogue = grbmix.fit(sample, "1N", method="em").catalogue
    assert catalogue.loc["105", ["peak_flux", "peak_flux_error"]].tolist() == [9.937, 0.123]
    for ending in "mrt", "fits", "tex":
        grbmix.write_table(catalogue.head(), tmp_path / f"table.{ending}")


def test_categories_that_are_numbers_can_be_cut_on():
    frame = pd.DataFrame({"x": [1.0, 2, 3], "run": pd.Categorical([1, 2, 1])})
    assert np.asarray(load(frame, columns="x", where="run == 1")).tolist() == [[1], [3]]


def test_a_fit_carries_the_covariates_that_it_needs(batse):
    fit = grbmix.fit(batse[:200], "1N", method="em", locations_on=["dec"])
    assert_array_equal(fit.sample.covariates.dec, source_table(batse).dec[:200])


def test_a_sample_keeps_its_own_read_only_copy_of_an_array():
    rows = np.array([[1.0, 5], [2, 6], [3, 7]])
    sample = load(rows)
    rows[:] = 0
    assert not sample.values.flags.writeable
    assert load(sample[1:], where="x1 < 3", columns="x2").values.tolist() == [[6]]


def test_errors_that_are_worked_out_late_are_read_only_and_follow_their_rows():
    sample = load({"t90": [1.0, 10, 100], "t90_err": [0.1, 2, 30]})
    expected = np.arcsinh([[0.2], [0.3]]) / np.log(10)
    assert np.allclose(sample[1:].errors, expected) and np.allclose(sample.errors[1:], expected)
    assert not sample.errors.flags.writeable
