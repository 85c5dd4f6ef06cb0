"""Tables as people save them give the clean table's result, or a message that names the cause."""

import bz2
import gzip
import hashlib
import lzma
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

from grbmix import GrbmixError, load
from grbmix.catalogs import rows
from grbmix.tables import unpacking

CLEAN = "name,t90,hr\nA,0.25,5.5\nB,1234.5,2.125\nC,30,1.5\n"
EXPECTED = np.log10([[0.25, 5.5], [1234.5, 2.125], [30, 1.5]])
BODY = CLEAN.partition("\n")[2]


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "pipes": "".join(f"| {line.replace(',', ' | ')} |\n" for line in CLEAN.splitlines()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,t90,hr\nA,"0,25","5,5"\nB,"1234,5","2,125"\nC,30,"1,5"\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "quotes after spaces": 'name, t90, hr\n"A", "0.25", 5.5\nB, 1234.5, "2.125"\nC, 30, 1.5\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Bursts, 2024\n\n" + CLEAN,
    "padded title": "Bursts,,\nRows,3,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nB", "\n\n,,\n  \nB") + ",,\n",
    "capitals and units": "Name,T90 (s),Hardness ratio\n" + BODY,
    "commented header": "# made by hand\n# " + CLEAN.replace(",", " "),
    "spare separator": "name,t90,hr\n" + BODY.replace("\n", ",\n"),
    "other order": "hr,z,t90,name\n5.5,1,0.25,A\n2.125,,1234.5,B\n1.5,2,30,C\n",
    "milliseconds": "name,T90 [ms],HR\nA,250,5.5\nB,1234500,2.125\nC,30000,1.5\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_other_ways_to_save_a_table(read, text):
    sample = read(text)
    assert_allclose(sample.values, EXPECTED)
    assert (sample.columns, sample.logged) == (("t90", "hr"), (True, True))
    assert list(sample.names) == ["A", "B", "C"]
    assert sample.dropped.empty


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("0", "t90 is 0, not positive"),
        ("-3", "t90 is -3, not positive"),
        *((cell, "t90 is missing") for cell in ("", "N/A", "nan", "-99999", "-999.0")),
        *((cell, f"t90 is {cell}, a limit or an estimate") for cell in (">360", "~60", "<0.1")),
        *((cell, f"t90 is {cell!r}, not a finite number") for cell in ("inf", "3 s", "#DIV/0!")),
    ],
)
def test_unusable_rows_are_listed(read, cell, reason):
    sample = read(f"{CLEAN}D,{cell},2\n")
    assert_allclose(sample.values, EXPECTED)
    assert sample.dropped.to_numpy().tolist() == [["D", reason]]
    assert "1 left out" in repr(sample)


@pytest.mark.parametrize("line", ["#D,4,2", "Total,1264.75,9.125", "End of table"])
def test_lines_that_are_not_bursts_are_listed(read, line):
    sample = read(f"{CLEAN}{line}\n")
    assert_allclose(sample.values, EXPECTED)
    assert len(sample.dropped) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("t90,hr\n", "no rows"),
        ("t90,hr\n0,1\n", "t90 is 0, not positive"),
        ("t90;hr\n1,250;2,125\n", "'1,250'.*ambiguous"),
        ("t90;hr\n1,25;2\n1.250;3\n", "'1,25' beside '1.250'"),
        (CLEAN + "D,1,5,2,5\n", "'D,1,5,2,5' has 5 cells instead of 3"),
        (CLEAN + "D,12\n", "'D,12' has 2 cells instead of 3"),
        (CLEAN.replace(",", " ") + "D 2\n", "fewer than 3 cells"),
        ("t90,hr\n1,5,2,5\n3,5,4,5\n", "no header with rows of numbers"),
        (CLEAN.replace("B", '"B'), "'B,1234.5.* has 1 cells.*quotation mark"),
        ('t90,hr,note\n1,2,"faint\n3,4,bright\n', "never closed"),
        ("t90,hr21,hr32\n1,2,3\n", "any of hr21, hr32"),
        ("t90,t90,hr\n1,2,3\n", "t90 could be any of"),
        ("t90,fluence\n1,2\n", "lacks a hardness ratio"),
        (CLEAN.encode("utf-16-le"), "neither text nor a known format"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read table.csv"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(GrbmixError, match=message) as refusal:
        read(text)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1.25, 2.125]), (".", [1250, 2125])])
def test_an_ambiguous_decimal_mark_can_be_given(read, decimal, expected):
    assert_allclose(10 ** read("t90;hr\n1,250;2,125\n", decimal=decimal).values, [expected])


def test_one_column_with_decimal_commas_is_not_two_columns(read):
    assert_allclose(read("width\n1,5\n2,25\n").values, [[1.5], [2.25]])


@pytest.mark.parametrize("header", ["", "0,1\n"])
def test_a_table_without_names_keeps_every_row(read, header):
    assert_allclose(read(header + "1.5,-2\n3,4e-3\n").values, [[1.5, -2], [3, 0.004]])


@pytest.mark.parametrize(
    "text",
    [
        "N/A,N/A\n1,2\n3,4\n",
        "name,2019,2020\nA,1,2\nB,3,4\n",
        "name,t90,hr\n" + "faint,,\n" * 100 + "A,10,100\nB,1000,10000\n",
    ],
)
def test_the_header_is_told_from_rows_that_resemble_one(read, text):
    assert_allclose(read(text).values, [[1, 2], [3, 4]])


def test_a_spectral_index_is_data_and_a_row_index_is_not(read):
    assert read("index,epeak\n-1.5,200\n-0.7,300\n").columns == ("index", "epeak")
    assert read("index,epeak\n1,200\n2,300\n").columns == ("epeak",)


def test_names_stay_text_and_become_unique(read):
    names = ["=1+1", "<b>x", "007", "NA", "007", "007 (2)", ""]
    sample = read("name,t90,hr\n" + "".join(f"{name},1,2\n" for name in names))
    assert list(sample.names) == ["=1+1", "<b>x", "007", "NA", "007 (3)", "007 (2)", "row 6"]
    assert "<b>" not in sample._repr_html_()


@pytest.mark.parametrize("last", ["3", " 3", ">3", ""])
def test_a_long_table_is_read_like_a_short_one(read, last):
    lines = [f"burst number {row},{row + 1},2" for row in range(60_000)]
    sample = read("\n".join(["name,t90,hr", *lines, f"burst number 5,{last},2"]))
    assert_allclose(10 ** sample.values[:60_000, 0], np.arange(1, 60_001))
    where = sample.names if last.strip() == "3" else sample.dropped.name
    assert list(where)[-1] == "burst number 5 (2)"


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_files_and_their_record(read, pack):
    packed = pack(CLEAN.encode())
    sample = read(packed)
    assert_allclose(sample.values, EXPECTED)
    assert sample.provenance.source == "table.csv"
    assert sample.provenance.checksum == hashlib.sha256(packed).hexdigest()


def test_a_zip_must_hold_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    assert_allclose(load(tmp_path / "t.zip").values, EXPECTED)
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(GrbmixError, match="2 files"):
        load(tmp_path / "t.zip")


def test_limits(read, monkeypatch):
    for width, limit in ((51, "50"), (10_001, "10,000")):
        with pytest.raises(GrbmixError, match=f"over the limit of {limit}$"):
            read("1.5," * (width - 1) + "2\n")
    monkeypatch.setattr(rows, "MAX_ROWS", 2)
    with pytest.raises(GrbmixError, match="rows is 3, over the limit"):
        read(CLEAN)
    monkeypatch.setattr(unpacking, "MAX_BYTES", 1000)
    with pytest.raises(GrbmixError, match="limit of 1,000 bytes"):
        read(gzip.compress(CLEAN.encode() * 100))
