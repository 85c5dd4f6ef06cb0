"""Each command, as text and as JSON."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import OPTIMA, random_mixture

import grbmix
from grbmix.cli import COMMANDS


def by_model(record):
    return {row["model"]: row for row in record["models"]}


def test_compare(run):
    record = run("compare batse --families N,ST --components 1-2 --json").json()
    assert record["n"] == 1954 and record["best"] == "2ST"
    assert record["contenders"][0] == "2ST" and record["models"][1]["delta_bic_error"] > 0
    for method in "loglik", "em_loglik":
        found = {name: row[method] for name, row in by_model(record).items()}
        expected = {name: OPTIMA["batse"][name] for name in ("1N", "2N", "1ST", "2ST")}
        assert found == pytest.approx(expected, abs=0.01)


def test_compare_on_a_plain_file_with_unfitted_cells_and_infinite_nu(run):
    rows = np.random.default_rng(0).random((25, 3))
    pd.DataFrame(rows, columns=["a", "b", "c"]).to_csv("plain.csv", index=False)
    record = run("compare plain.csv --columns c,a --method em --seed 3 --json").json()
    assert by_model(record)["5ST"]["bic"] is None
    assert by_model(record)["1N"]["bic"] == pytest.approx(grbmix.fit(rows[:, [2, 0]], "1N").bic)
    assert run("fit plain.csv 1T --method em --json").json()["mixture"]["nu"] == "inf"


def test_compare_with_errors_and_outliers(run):
    record = run("compare batse --models 2N,3N --method em --errors --outliers --json").json()
    assert all(row["errors"] for row in record["models"] + record["without"]["models"])
    assert record["without"]["n"] == 1954 - len(record["influential"]) < 1954


def test_fit(run):
    record = run("fit batse 2st --json").json()
    assert record["model"] == "2ST" and record["bic"] == pytest.approx(4832.04, abs=0.01)
    total = grbmix.Mixture(**record["mixture"]).logpdf(grbmix.load("batse").values).sum()
    assert total == pytest.approx(record["loglik"], abs=0.01)
    assert sum(record["counts"].values()) == 1954 and len(record["estimates"]) == 17


def test_posterior(run):
    outcome = run("posterior batse 2N 2T --draws 50 --tune 200 --chains 2 --json")
    record = outcome.json()
    assert record["best"] == "2T" and by_model(record)["2N"]["elpd"] == pytest.approx(-2429, abs=3)
    assert "CANNOT BE TRUSTED" in record["verdict"] and "grbmix: warning: 2N" in outcome.err


def test_classify(run):
    record = run("classify batse --t90 2.0 --hr 1.2 --json").json()
    (burst,) = record["bursts"]
    assert burst["short low"] < burst["short"] < burst["short high"]
    assert burst["short"] + burst["long"] == pytest.approx(1) and "keV" in record["hardness"]
    assert f"P(short) = {burst['short']:.3f}" in run("classify batse --t90 2.0 --hr 1.2").out
    Path("new.csv").write_text("name,t90,hr\nA,2.0,1.2\nB,0,\n")
    first, second = run("classify batse new.csv --json").json()["bursts"]
    assert first == burst | {"name": "A"} and second["short"] is None


def test_bootstrap(run):
    record = run("bootstrap batse --models 1N,2N --replicates 8 --json").json()
    assert record["replicates"] == 8 and by_model(record)["2N"]["share"] == 1
    record = run("bootstrap batse --repeat-starts --models 2N --replicates 8 --json").json()
    assert by_model(record)["2N"]["bic_best"] == pytest.approx(4915.79, abs=1)


def test_mocks(run):
    record = run("mocks batse 2N --size 300,1000 --replicates 8 --json").json()
    winners = {(row["size"], row["model"]) for row in record["models"] if row["share"] > 0.5}
    assert winners == {(300, "2N"), (1000, "2N")}


def test_test(run):
    record = run("test batse 1N 2N --replicates 19 --json").json()
    assert record["p_value"] == 0.05 and record["reverse_p_value"] is None
    assert record["statistic"] == pytest.approx(2 * (2783.305 - 2415.561), abs=0.01)


def test_reproduce(run, monkeypatch):
    monkeypatch.setattr("grbmix.reproduction.whole_paper.is_cached", lambda name: False)
    results, reproduce = [], grbmix.reproduce

    def keeping(**options):
        results.append(reproduce(**options))
        return results[0]

    monkeypatch.setattr(grbmix, "reproduce", keeping)
    record = run("reproduce --out paper --replicates 5 --json").json()
    assert record["missing"] == ["swift", "fermi"]
    assert all(row["published"] == row["ours"] for row in record["parameter_counts"])
    rows = {
        row["quantity"]: row
        for name in ("selection", "mocks", "short_bursts")
        for row in record[name]
    }
    sides = [
        rows["best model, one fit"][side] for side in ("published", "paper_protocol", "maximum")
    ]
    assert sides == ["3T", "3T", "2ST"] and rows["under 2 s"]["ours"] == 466
    mocks = rows["3T mocks that prefer 2T, %"]
    assert mocks["maximum"] < 50 < mocks["square_root"]
    text = repr(results[0])
    assert "swift: not at hand" in text and max(map(len, text.splitlines())) <= 80
    assert Path("paper/report.html").is_file()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("compare batse --protocol paper", "best model is 3T"),
        ("compare batse --models 2N,3N --method em --outliers", "most sway 3N against 2N"),
        ("fit batse 3T --method em", "intermediate"),
        ("posterior batse 2N 2ST --draws 50 --tune 200 --chains 2", "2ST leads 2N"),
        ("posterior batse 1N", "R-hat"),
        ("classify fermi --t90 2 --t90-err 0.5", "P(long)"),
        ("classify batse batse", "short low"),
        ("bootstrap batse --models 1N,2N --replicates 4", "2N 100.0%"),
        ("mocks batse 2N --replicates 4", "mocks of 1,954 rows"),
        ("test batse 1SN 1T --replicates 4", "1SN is not rejected"),
        ("--help", "compare"),
        *((f"{command} --help", f"usage: grbmix {command}") for command in COMMANDS),
    ],
)
def test_text_fits_eighty_columns(run, line, words):
    status, out, err = run(line)
    assert status == 0, err
    assert words in " ".join(out.split())
    assert max(map(len, out.splitlines())) <= 80


def test_the_main_table_is_one_block_of_eighty_columns(batse_grid):
    lines = repr(batse_grid).splitlines()
    (row,) = (line.split() for line in lines if line.startswith("2ST "))
    assert row[:5] == ["2ST", "-2355.40", "-2355.40", "16", "4832.04"] and len(row) == 13
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("frobnicate", "invalid choice"),
        ("compare", "source"),
        ("compare absent.csv", "absent.csv"),
        ("compare empty.csv", "empty.csv"),
        ("compare constant.csv", "constant"),
        ("compare batse --families N,X", "unknown family 'X'"),
        ("compare batse --components 0", "at least 1"),
        ("compare batse --components 3-1", "not like"),
        ("compare batse --components 1-999", "over the limit"),
        ("compare batse --columns t90,colour", "no column colour"),
        ("compare batse --seed -1", "seed"),
        ("compare batse --starts many", "neither a number nor auto"),
        ("compare batse --models 1N --out constant.csv", "constant.csv"),
        ("compare batse --models 1N --method em --outliers", "two models"),
        ("fit batse 3X", "unknown family"),
        ("fit good.csv 2N --errors", "no error columns"),
        ("posterior batse 2N --draws 0", "draws"),
        ("posterior batse 2N --probability 90", "probability"),
        ("classify batse", "t90"),
        ("classify batse --t90 0 --hr 1", "above zero"),
        ("classify good.csv --t90 1", "not saved by grbmix"),
        ("bootstrap batse --replicates 0", "replicates"),
        ("bootstrap batse --models 1N --client nonsense://127.0.0.1", "nonsense"),
        ("mocks batse 2N --size 3", "more parameters"),
        ("test batse 3N 2N", "simpler model first"),
        ("reproduce", "--out"),
        ("reproduce --out paper --swift good.csv", "T90 and hardness"),
    ],
)
def test_a_users_error_is_one_line(run, line, cause):
    Path("empty.csv").touch()
    Path("constant.csv").write_text("a,b\n" + "".join(f"{i}.5,1.5\n" for i in range(30)))
    pd.DataFrame(random_mixture("N").rvs(40, 0), columns=["a", "b"]).to_csv("good.csv", index=False)
    status, out, err = run(f"{line} --quiet" if " " in line and "classify" not in line else line)
    assert status in (1, 2) and not out
    assert len(err.splitlines()) == 1 and "error: " in err and cause in err
