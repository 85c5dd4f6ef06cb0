"""FITS, Parquet and Arrow files give the clean table's sample, or a message with the cause."""

import gzip
import io
from pathlib import Path
from tempfile import TemporaryDirectory

import astropy.units as u
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from astropy.time import Time
from numpy.testing import assert_allclose
from pyarrow import parquet

from grbmix import GrbmixError, load

NAMES, T90, HR = list("ABC"), np.array([0.5, 10, 40]), np.array([5.5, 2.125, 1.5])
CLEAN = {"name": NAMES, "t90": T90, "hr": HR}
LOGS = np.log10([T90, HR]).T
RAGGED = np.array([np.ones(1), np.ones(2), np.ones(3)], dtype=object)


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "table").write_bytes(data)
        return load(tmp_path / "table", **options)

    return read


def written(write, *arguments, **options):
    write(*arguments, file := io.BytesIO(), **options)
    return file.getvalue()


def as_fits(*tables, **columns):
    parts = [fits.table_to_hdu(Table(each)) for each in (*tables, CLEAN | columns)]
    return written(fits.HDUList([fits.PrimaryHDU(), *parts]).writeto)


def by_astropy(**columns):
    with TemporaryDirectory() as folder:
        Table(CLEAN | columns).write(path := Path(folder, "table.parquet"))
        return path.read_bytes()


def by_arrow(**columns):
    return written(parquet.write_table, pa.table(CLEAN | columns))


def by_pandas(index):
    return written(pd.DataFrame(CLEAN).set_index(index).to_parquet)


def as_stream(new=pa.ipc.new_stream):
    table = pa.table(CLEAN)
    with new(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    return file.getvalue()


def with_unit_in_field():
    fields = [("name", pa.string()), pa.field("T90 ", "f8", metadata={"Unit": "ms"}), ("hr", "f8")]
    return written(parquet.write_table, pa.table([NAMES, T90 * 1e3, HR], pa.schema(fields)))


SAME = {
    "FITS in ms": lambda: as_fits(t90=T90 * 1e3 * u.ms),
    "FITS float32 and bytes": lambda: as_fits(t90=T90.astype(">f4"), name=np.array(NAMES, "S")),
    "FITS gzipped": lambda: gzip.compress(as_fits()),
    "FITS without its padding": lambda: as_fits()[:-8],
    "FITS beside time intervals": lambda: as_fits({"START": [1.0], "STOP": [2.0]}),
    "FITS vectors of one": lambda: as_fits(t90=T90[:, None]),
    "FITS with ragged vectors": lambda: as_fits(curve=RAGGED),
    "Astropy in ms": lambda: by_astropy(t90=T90 * 1e3 * u.ms),
    "lists of one": lambda: by_arrow(t90=[[x] for x in T90]),
    "bytes": lambda: by_arrow(name=[b"A", b"B", b"C"], picture=[b"\xff\xfe"] * 3),
    "a heading twice": lambda: written(
        parquet.write_table, pa.table([*CLEAN.values(), HR, HR], [*CLEAN, "x", "x"])
    ),
    "a unit in a padded field": with_unit_in_field,
    "names as the index": lambda: by_pandas("name"),
    "durations as the index": lambda: by_pandas("t90"),
    "both as the index": lambda: by_pandas(["name", "t90"]),
    "a stream": as_stream,
}


@pytest.mark.parametrize("make", SAME.values(), ids=SAME)
def test_other_ways_to_save_a_table(read, make):
    sample = read(make())
    assert_allclose(sample.values, LOGS)
    assert list(sample.names) == NAMES


def stored_as(kind, form, cells, **cards):
    """A FITS table whose durations are stored just so, whatever the cards say of them."""
    columns = [fits.Column("T90", form, array=cells), fits.Column("NAME", "A1", array=NAMES)]
    data = written(kind.from_columns(columns).writeto)
    end = data.index(b"END     ", 2880)
    new = "".join(fits.Card(f"{name}1", value).image for name, value in cards.items()) + "END"
    return data[:end] + new.encode() + data[end + len(new) :]


BINARY, TEXT = fits.BinTableHDU, fits.TableHDU
NULLS = {
    "integer": lambda: stored_as(BINARY, "J", [1, 77, 40], TNULL=77),
    "scaled": lambda: stored_as(BINARY, "J", [2, 77, 80], TNULL=77, TSCAL=0.5),
    "unsigned": lambda: stored_as(BINARY, "I", [-32767, 77, -32728], TNULL=77, TZERO=32768),
    "float": lambda: stored_as(BINARY, "D", [1, 77, 40], TNULL=77),
    "text code": lambda: stored_as(TEXT, "I6", [1, 77, 40], TNULL="77"),
    "text word": lambda: stored_as(TEXT, "F6.2", [1, 77, 40], TNULL="NULL").replace(
        b" 77.00", b"NULL  "
    ),
    "text blank": lambda: stored_as(TEXT, "I6", [1, 7777, 40]).replace(b"7777", b"    "),
    "Astropy's mask": lambda: by_astropy(t90=MaskedColumn([1, 77, 40], mask=[0, 1, 0])),
    "Arrow's null": lambda: by_arrow(t90=[1, None, 40]),
}


@pytest.mark.parametrize("make", NULLS.values(), ids=NULLS)
def test_a_null_is_missing_and_never_a_number(read, make):
    sample = read(make(), columns="t90", log=False)
    assert sample.values.tolist() == [[1], [40]]
    assert [reason.lower() for reason in sample.dropped.reason] == ["t90 is missing"]


@pytest.mark.parametrize("save", [as_fits, by_astropy, by_arrow])
def test_a_column_of_vectors_is_refused_if_needed_and_otherwise_recorded(read, save):
    pairs = [[1.0, 2.0]] * 3
    with pytest.raises(GrbmixError, match="column t90 of table holds several values"):
        read(save(t90=pairs))
    with pytest.raises(GrbmixError, match="column flux of table holds several values"):
        read(save(flux=pairs), columns=["t90", "flux"])
    assert read(save(t90_err=pairs)).provenance.cuts == (
        "several values in a cell, so not read: t90_err",
    )


def test_tables_that_are_alike_are_named(read):
    with pytest.raises(GrbmixError, match=r"2 tables \(EARLY, unnamed\)"):
        read(as_fits(Table(CLEAN, meta={"EXTNAME": "EARLY"})))


CUT = {
    "FITS in its header": lambda: as_fits()[:3000],
    "FITS in its rows": lambda: as_fits()[:5790],
    "Parquet": lambda: by_arrow()[:-20],
    "Feather": lambda: as_stream(pa.ipc.new_file)[:-20],
    "a stream between batches": lambda: as_stream()[:-8].rpartition(b"\xff" * 4)[0],
}


@pytest.mark.parametrize("make", CUT.values(), ids=CUT)
def test_a_file_that_is_cut_short_says_so(read, make):
    with pytest.raises(GrbmixError, match="it is cut short"):
        read(make())


def test_dates_are_found_in_an_index_and_in_astropys_times(read):
    days = ["2020-01-01", "2020-02-02", "2020-03-03"]
    frame = pd.DataFrame(CLEAN, pd.to_datetime(days).rename("time"))
    for data in (
        written(frame.to_parquet),
        written(Table(CLEAN | {"time": Time(days)}).write, format="fits"),
    ):
        assert list(read(data, since="2020-02-01").names) == ["B", "C"]
    halves = read(by_astropy(time=Time(days)))
    assert halves.provenance.cuts == ("several values in a cell, so not read: time",)


def test_long_identifiers_and_numbered_categories_survive_parquet(read):
    assert read(by_arrow(name=[2**53 + 1, None, 7])).names[0] == str(2**53 + 1)
    frame = pd.DataFrame(CLEAN | {"kind": pd.Categorical([1, 2, 1])})
    kinds = read(written(frame.to_parquet), covariates="kind").covariates.kind
    assert list(kinds) == ["1", "2", "1"]


def test_headings_of_two_levels_are_run_together():
    frame = pd.DataFrame({("t90", "value"): T90, ("t90", "err"): T90 / 10, ("hr", "value"): HR})
    sample = load(frame)
    assert_allclose(sample.values, LOGS)
    assert_allclose(sample.measurements.below[:, 0], T90 / 10)
