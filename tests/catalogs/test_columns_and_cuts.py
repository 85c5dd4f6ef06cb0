"""Choosing columns, logarithms, errors and rows, from any kind of table."""

import argparse
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose, assert_array_equal

from grbmix import GrbmixError, load
from grbmix.cli.source import add_source_arguments, load_source

LINEAR = np.array([[0.25, 5.5], [0.5, 0.5], [40.0, 0.25], [90.0, 2.0]])
LOGS = np.log10(LINEAR)


def bursts(values=LINEAR, names=("t90", "hr"), **extra):
    return pd.DataFrame(values, columns=names).assign(name=list("ABCD"), **extra)


def test_arrays_are_fitted_as_they_are():
    sample = load(LINEAR.astype(np.float32))
    assert sample.values.dtype == np.float64
    assert_array_equal(sample.values, LINEAR)
    assert load([1, 2, -999]).values.tolist() == [[1], [2], [-999]]
    assert_allclose(load(LINEAR, log=True).values, LOGS)
    assert load(LINEAR, columns=["t90", "hr"], log=True).is_bursts
    assert_array_equal(load(LINEAR, columns="x2").values, LINEAR[:, 1:])
    assert_array_equal(load(LINEAR, columns=[1, 0]).values, LINEAR[:, ::-1])
    assert load(sample) is sample


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([[1, 2], [3, np.nan]], "row 1, column x2 is nan"),
        (np.ma.masked_equal([1.0, 2.0], 2), "row 1, column x1"),
        (np.empty((0, 2)), "no rows"),
        (pd.DataFrame(), "no rows"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.ones((2, 1000)), "over the limit of 50"),
        (np.array([1j, 2]), "complex"),
        ([["a", "b"]], "as numbers"),
        (None, "not a NoneType"),
        ("batsee", "neither a file, a folder nor a catalogue"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(GrbmixError, match=message):
        load(source)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["z"]}, "no column z; it has t90, hr"),
        ({"columns": ["hr", "HR"]}, "twice"),
        ({"columns": ["hr"], "log": ["t90"]}, "log names t90"),
        ({"error_columns": ["hr"]}, "one error column"),
        ({"exclude": "E"}, "cannot exclude E"),
        ({"until": "1/2/2020"}, "YYYY-MM-DD"),
        ({"until": "2020-01-01"}, "needs one of the columns"),
        ({"hard_band": "300-50"}, "up to a higher one"),
        ({"hard_band": "50-300"}, "apply where a hardness is derived"),
        ({"decimal": ""}, "decimal must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(GrbmixError, match=message):
        load(bursts(), **options)


def test_only_duration_and_hardness_are_logged_by_default():
    frame = bursts(z=[1.0, 2, 3, 4])
    sample = load(frame, columns=["z", "HR", "t90"])
    assert sample.labels == ["z", "log10 hr", "log10 t90"]
    assert_allclose(sample.values, np.column_stack([frame.z, LOGS[:, ::-1]]))
    assert load(frame, columns=["z", "hr"], log="z").logged == (True, False)
    assert_array_equal(load(frame, log=False).values, LINEAR)


@pytest.mark.parametrize("log", [None, True, False])
@pytest.mark.parametrize(
    ("names", "base"),
    [(("log_t90", "logHR"), 10), (("log10(T90)", "HR (log)"), 10), (("ln_t90", "ln HR"), np.e)],
)
def test_named_logarithms_are_not_logged_again(names, base, log):
    sample = load(bursts(np.log(LINEAR) / np.log(base), names), log=log)
    assert_allclose(sample.values, LOGS)
    assert (sample.columns, sample.logged) == (("t90", "hr"), (True, True))
    assert ("logarithms already" in repr(sample)) == (log is not False)


def test_logarithms_under_plain_names_are_noticed():
    with pytest.raises(GrbmixError, match="seems to hold logarithms"):
        load(bursts(LOGS))
    sample = load(bursts(LOGS), log=False)
    assert_allclose(sample.values, LOGS)
    assert sample.logged == (True, True)
    assert list(load(bursts(LOGS), log=["t90", "hr"]).names) == ["D"]


@pytest.mark.parametrize("name", ["x_err", "x_error", "e_x", "err_x", "xErr", "X error (cm)"])
def test_errors_are_found_and_never_fitted(name):
    sample = load({"x": [1.0, 2, 3], name: [0.1, -99999, -0.3], "E_peak": [7, 8, 9]})
    assert sample.columns == ("x", "E_peak")
    assert_array_equal(sample.errors, [[0.1, np.nan], [np.nan] * 2, [-0.3, np.nan]])


def test_errors_are_on_the_fitted_scale():
    assert load(bursts()).errors is None
    frame = bursts(dt=LINEAR[:, 0] / 1000, hr_pos_err=0.1, hr_neg_err=-0.3)
    assert_allclose(load(frame).errors[:, 1], np.arcsinh(0.2 / LINEAR[:, 1]) / np.log(10))
    errors = load(frame, error_columns=["dt", ""]).errors
    assert_allclose(errors, [[np.log10(1.001 / 0.999) / 2, np.nan]] * 4, rtol=1e-5)


def test_columns_of_text_are_passed_over_with_a_word():
    sample = load(pd.DataFrame({"x": [1.0, np.nan, 3], "kind": list("abc")}, index=[10, 20, 30]))
    assert list(sample.names) == ["10", "30"]
    assert sample.dropped.to_numpy().tolist() == [["20", "x is missing"]]
    assert "not fitted: kind" in repr(sample)


DATES = pd.to_datetime(
    ["2019-12-31 23:59", "2020-01-01 00:00", "2020-01-31 23:59", "2020-02-01 00:01"]
)


@pytest.mark.parametrize("dates", [DATES, DATES.astype(str), DATES.to_julian_date() - 2400000.5])
def test_a_date_cut_keeps_both_end_days(dates):
    sample = load(bursts(date=dates), since="2020-01-01", until="2020-01-31")
    assert list(sample.names) == ["B", "C"]
    assert list(sample.dropped.reason) == ["before 2020-01-01", "after 2020-01-31"]
    assert sample.provenance.cuts == ("since 2020-01-01", "until 2020-01-31")


@pytest.mark.parametrize("date", ["01/02/2020", 43862])
def test_ambiguous_dates_are_refused(date):
    with pytest.raises(GrbmixError, match=f"'{date}'.*YYYY-MM-DD or an MJD"):
        load(bursts(date=date), until="2020-01-15")


def test_exclusion_from_a_table_and_from_a_sample_agree():
    frame = bursts(t90_err=[1, 2, 3, 4])
    first, second = load(frame, exclude=["b"]), load(load(frame), exclude="b")
    for sample in (first, second):
        assert_allclose(sample.values, LOGS[[0, 2, 3]])
        assert sample.dropped.to_numpy().tolist() == [["B", "excluded by name"]]
    assert_array_equal(first.errors, second.errors)


@pytest.mark.parametrize("suffix", ["fits", "fits.gz", "vot", "ecsv", None])
def test_astropy_tables_keep_masks_and_units(tmp_path, suffix):
    source = Table({"name": list("ABCD"), "T90": LINEAR[:, 0] * 1000, "curve": np.ones((4, 3))})
    source["T90"].unit = "ms"
    source["HR"] = MaskedColumn(LINEAR[:, 1], mask=[0, 0, 0, 1])
    if suffix:
        path = tmp_path / f"table.{suffix}"
        source.write(path, format="votable" if suffix == "vot" else None)
        source = path
    sample = load(source)
    assert_allclose(sample.values, LOGS[:3])
    assert sample.dropped.to_numpy().tolist() == [["D", "HR is missing"]]


def test_the_sheet_with_the_table_is_found(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Search": ["Rows", "Radius"], "was": [4, 60]}).to_excel(book, index=False)
        bursts().to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    assert_allclose(load(path).values, LOGS)
    with pd.ExcelWriter(path, mode="a") as book:
        bursts().to_excel(book, sheet_name="more")
    with pytest.raises(GrbmixError, match="sheets data, more"):
        load(path)


def test_command_line_arguments_reach_load():
    parser = argparse.ArgumentParser()
    add_source_arguments(parser)
    line = "--log batse --columns hr,t90 --soft-band 20-100 --until 1995-01-01 --exclude 105,107"
    sample = load_source(parser.parse_args(line.split()))
    options = {"soft_band": (20, 100), "until": "1995-01-01", "exclude": [105, 107]}
    assert_array_equal(sample.values[:, ::-1], load("batse", **options).values)


def test_nothing_heavy_is_imported():
    script = """
import sys, grbmix, grbmix.cli.source, grbmix.cli.fetch_command
assert "pandas" not in sys.modules
grbmix.load("batse")
assert not {"astropy", "numba", "pymc", "pooch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
