"""Tables as journals, archives and other programs write them give the clean table's sample."""

import gzip
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import astropy.units as u
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose
from pyarrow import feather

import grbmix
from grbmix import GrbmixError, load
from grbmix.tables import unpacking

CASES = Path(__file__).parent / "cases"
LOGS = np.log10([[0.25, 5.5], [12.5, 2.125], [30, 1.5]])
SECONDS, MS = "A,0.25,5.5\nB,12.5,2.125\nC,30,1.5\n", "A,250,5.5\nB,12500,2.125\nC,30000,1.5\n"
SPACED_MS = MS.replace(",", "    ")


@pytest.mark.parametrize(
    "name",
    ["trailing_cells_omitted.txt", "prefixed_t90_with_ids.csv", "units_comment.txt",
     "spaced_names.txt", "unit_row_ms.csv", "windows_excel.csv", "aas_mrt.txt"],
)  # fmt: skip
def test_cases_that_hold_the_clean_table(name):
    clean = pd.read_csv(CASES / "prefixed_t90_with_ids.csv")[["BAT T90", "HR"]]
    sample = load(CASES / name)
    assert sample.labels == ["log10 t90", "log10 hr"]
    assert_allclose(sample.values, np.log10(clean))


@pytest.mark.parametrize(
    ("name", "options", "labels", "rows"),
    [
        ("blank_first_row.txt", {}, ["log10 t90", "log10 hr"], (30, 1)),
        ("prefixed_t90.csv", {}, ["log10 t90"], (30, 0)),
        ("log_hardness.csv", {"log": ["t90"]}, ["log10 t90", "hr"], (30, 0)),
        (
            "logged_twice.csv",
            {"columns": ["T90", "logep"], "log": True},
            ["log10 t90", "logep"],
            (30, 0),
        ),
        ("reference_list.csv", {}, ["log10 t90_rest", "log10 Epi"], (30, 0)),
        ("fermi_band_only.csv", {}, ["log10 t90", "log10 hr"], (30, 0)),
    ],
)
def test_the_other_cases(name, options, labels, rows):
    sample = load(CASES / name, **options)
    assert (sample.labels, (len(sample), len(sample.dropped))) == (labels, rows)


def test_a_flag_is_fitted_only_when_asked_for():
    assert "not fitted: flag" in repr(load(CASES / "flag_column.csv"))
    assert load(CASES / "flag_column.csv", columns=["u", "flag"]).columns == ("u", "flag")


SAME = {
    **{
        name: f"name,{name},HR\n{SECONDS}" for name in ("T90_obs", "t90_rest", "Duration", "T_90/s")
    },
    **{name: f"name,{name},HR\n{MS}" for name in ("T90 (50-300 keV) [ms]", "dur_msec", "T90 (MS)")},
    "rule under a commented header": "# name T90(ms) HR\n# ---- --- --\n" + SPACED_MS,
    "title above a commented header": "My bursts\n#name,T90,HR\n" + SECONDS,
    "commented units": "name,T90,HR\n#,ms,\n" + MS,
    "IPAC with CR": "|name|   T90|    HR|\r|char|double|double|\r  A     0.25    5.5\r"
    "  B     12.5  2.125\r  C       30    1.5\r",
    "bare aligned unit": "name   T90   HR\n       ms\n" + SPACED_MS,
    "units after a blank row": "name,T90,HR\n,,-\n,ms,\n" + MS,
    "bare rule": "# name T90(ms) HR\n---- --- --\n" + SPACED_MS,
    "aligned unit": "# name  T90   HR\n#       (ms)\n" + SPACED_MS,
    "closing pipes": "name|T90|HR\n" + SECONDS.replace(",", "|").replace("\n", "|\n"),
    "one closing pipe": "name|T90|HR\n" + SECONDS.replace(",", "|").replace("\nB", "|\nB"),
    "UTF-16": ("name,T90 (µs),HR\nA,25e4,5.5\nB,125e5,2.125\nC,3e7,1.5\n").encode("utf-16"),
    "Windows": "name,T90,HR\nA,0.25 ± 0.1,5.5\nB,12.5,2.125\nC,30,1.5\n".encode("cp1252"),
    "R": '"T90" "HR"\n"A" 0.25 5.5\n"B" 12.5 2.125\n"C" 30 1.5\n',
    "Fortran": "name T90 HR\nA 2.5D-01 5.5\nB 12.5 ± 1 2.125\nC 3.0d+01 1.5\n",
    "VizieR": "#RESOURCE=x\n\nname;T90;HR\n ;ms; \n----;---;--\n" + MS.replace(",", ";"),
    "AASTeX": r"""\begin{deluxetable}{lcc}
\tablehead{\colhead{Name} & \colhead{$T_{90}$} & \colhead{HR} \\
 & \colhead{(ms)} & }
\startdata
A & $250^{+4}_{-2}$ & 5.5\tablenotemark{a} \\
B & $12500 \pm 3$ & 2.125 \\
C & $3\times10^{4}$ & 1.5
\enddata
\end{deluxetable}""",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_other_ways_to_write_a_table(read, text):
    sample = read(text)
    assert_allclose(sample.values, LOGS)
    assert (sample.logged, list(sample.names)) == ((True, True), ["A", "B", "C"])


@pytest.mark.parametrize(
    "form", ["ascii.ipac", "ascii.mrt", "ascii.aastex", "ascii.latex", "parquet", "fits"]
)
def test_what_astropy_writes_keeps_its_units(tmp_path, form):
    table = Table(
        {"name": list("ABC"), "T90": [250.0, 12500, 30000] * u.ms, "HR": [5.5, 2.125, 1.5]}
    )
    table.write(tmp_path / "table", format=form)
    assert_allclose(load(tmp_path / "table").values, LOGS)


def test_arrow_tables_and_quantities(tmp_path):
    t90, hr = (10**LOGS).T
    table = pa.table({"t90": t90, "hr": hr})
    feather.write_feather(table, tmp_path / "t.arrow")
    spans = pd.DataFrame({"t90": pd.to_timedelta(t90, "s"), "hr": hr})
    for source in (table, tmp_path / "t.arrow", {"t90": t90 * 1000 * u.ms, "hr": hr}, spans):
        assert_allclose(load(source).values, LOGS)


@pytest.mark.parametrize(
    ("text", "flag", "options"),
    [
        ("name,T90 (ticks),HR\n" + MS, "--units", {"units": {"t90": "ms"}}),
        ("# T90 is in ms\nname,T90,HR\n" + MS, "--units", {"units": {"T90": "ms"}}),
        ("# 1 name\n# 2 T90\n# 3 HR\n" + SECONDS, "--header", {"header": ["name", "t90", "hr"]}),
    ],
)
def test_what_cannot_be_placed_is_refused_with_a_flag_that_works(read, text, flag, options):
    with pytest.raises(GrbmixError, match=flag):
        read(text)
    assert_allclose(read(text, **options).values, LOGS)


def test_a_limit_in_a_column_of_its_own_is_no_value(read):
    sample = read("name,l_T90,T90,HR\nA,,1,2\nB,>,360,2\n")
    assert list(sample.dropped.reason) == ["T90 is 360, a limit or an estimate"]


def test_an_exact_name_excludes_only_itself():
    frame = pd.DataFrame({"name": ["a1", "A1", "b"], "x": [1.5, 2, 3]})
    assert list(load(frame, exclude=["a1"]).names) == ["A1", "b"]
    with pytest.raises(GrbmixError, match="could be a1 or A1"):
        load(frame, exclude=["a 1"])


def test_files_that_unpack_past_the_limits(read, tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "_UNCHECKED", 1000)
    monkeypatch.setattr(unpacking, "MAX_ROWS", 10)
    with pytest.raises(GrbmixError, match="rows is over the limit of 10"):
        read(gzip.compress(b"1,2\n" * 20_000))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CV500000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(GrbmixError, match="row 500,000 and column 100"):
        load(tmp_path / "far.xlsx")


def test_threads_leave_the_warning_filters_alone():
    paths = [CASES / "aas_mrt.txt", CASES / "units_comment.txt"]
    list(map(load, paths))
    before, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(load, paths * 16))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before


def test_classify_reads_a_table_as_its_model_did():
    path = CASES / "classify_own_table.csv"
    fit = grbmix.fit(path, "2N", columns=["u", "v"], log=True, method="em")
    for source in (path, pd.read_csv(path)[["z", "v", "name", "u"]]):
        assert sorted(grbmix.classify(fit, source)["class"].value_counts()) == [40, 60]


def test_classify_takes_a_quantity():
    pd.testing.assert_frame_equal(
        grbmix.classify("batse", t90=300 * u.ms), grbmix.classify("batse", t90=0.3)
    )


def test_classify_derives_the_hardness_that_its_model_had():
    fit = grbmix.fit("batse", "1N", soft_band="20-100", method="em")
    table = grbmix.classify(fit, "batse", incomplete="drop", errors=False)
    assert set(table.index[~table["class"].str.startswith("left out")]) == set(fit.sample.names)


def test_classify_never_takes_a_rest_frame_duration_for_an_observed_one():
    table = grbmix.classify("batse", {"t90_rest": [0.5, 3.5], "hr": [2.5, 1.5]})
    assert list(table.short) == pytest.approx(list(grbmix.classify("batse", hr=[2.5, 1.5]).short))
    assert table.attrs["lacking"] == ["log10 t90"]
