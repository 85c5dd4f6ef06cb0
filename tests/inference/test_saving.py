"""Saved results, and tables written for other programs."""

import csv
import json
import os

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from reference import random_mixture

import grbmix

NAMES = ["=1+1", "<b>x", "@SUM(A1)", "-2+3", r"\input{a}_50%&"]


@pytest.fixture(scope="module")
def oddly_named():
    frame = pd.DataFrame(random_mixture("N", gap=7).rvs(80, seed=0), columns=["<i>a", "=b"])
    return grbmix.load(frame.assign(name=NAMES + [f"row {i}" for i in range(75)]))


@pytest.fixture(scope="module")
def results(oddly_named):
    grid = grbmix.compare(oddly_named, models=["1N", "2N", "2T", "20ST"], method="em")
    post = grbmix.posterior(oddly_named, "2T", probability=0.8, priors=grbmix.Priors(3.0))
    return {"fit": grid["2T"], "comparison": grid, "posterior": post}


def loader(kind):
    return getattr(grbmix, f"load_{kind}")


KINDS = pytest.mark.parametrize("kind", ["fit", "comparison", "posterior"])


@KINDS
def test_a_saved_result_reads_the_same(results, kind, tmp_path):
    results[kind].save(path := tmp_path / "saved")
    again = loader(kind)(path)
    assert repr(again) == repr(results[kind])
    assert list(again.sample.names) == list(results[kind].sample.names)
    again.save(path)
    assert os.listdir(tmp_path) == ["saved"]


def test_batse_fits_survive_exactly_as_strict_json(batse_grid, tmp_path):
    batse_grid.save(path := tmp_path / "grid.json")
    json.loads(path.read_text(), parse_constant=pytest.fail)
    again = grbmix.load_comparison(path)
    pd.testing.assert_frame_equal(again.table, batse_grid.table)
    pd.testing.assert_frame_equal(again["2ST"].memberships, batse_grid["2ST"].memberships)
    pd.testing.assert_frame_equal(again["2ST"].starts, batse_grid["2ST"].starts)
    np.testing.assert_array_equal(again.sample.errors, batse_grid.sample.errors)
    assert grbmix.compare_fits([again["2N"], batse_grid["3N"]]).best.name == "3N"


def test_infinite_nu_survives(tmp_path):
    fit = grbmix.fit(np.random.default_rng(0).random((100, 2)), "1T", method="em")
    fit.save(tmp_path / "fit.json")
    assert grbmix.load_fit(tmp_path / "fit.json").mixture.nu == np.inf


def test_arviz_reads_a_saved_posterior(results, tmp_path):
    post = results["posterior"]
    post.save(path := tmp_path / "post.nc")
    with xr.open_datatree(path) as tree:
        assert az.loo(tree).elpd == pytest.approx(post.loo.elpd)
    again = grbmix.load_posterior(path)
    assert again.priors == post.priors and again.probability == 0.8
    assert again.loo.elpd == pytest.approx(post.loo.elpd)


@KINDS
@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b"[1, 2]", lambda b: bytes(range(256))],
    ids=["truncated", "empty", "other JSON", "binary"],
)
def test_a_damaged_file_gets_a_clear_error(results, kind, damage, tmp_path):
    results[kind].save(path := tmp_path / "saved")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(grbmix.GrbmixError, match="damaged"):
        loader(kind)(path)


def test_a_changed_byte_among_the_draws_is_noticed(results, tmp_path):
    results["posterior"].save(path := tmp_path / "post.nc")
    with h5py.File(path) as file:
        at = file["posterior/locations"].id.get_chunk_info(0).byte_offset + 20
    data = bytearray(path.read_bytes())
    data[at] ^= 0x55
    path.write_bytes(data)
    with pytest.raises(grbmix.GrbmixError, match="damaged"):
        grbmix.load_posterior(path)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda r: r.update(version=99), "upgrade grbmix"),
        (lambda r: r.update(format="grbmix comparison"), "holds a comparison"),
        (lambda r: r.pop("mixture"), "lacks 'mixture'"),
        (lambda r: r["mixture"].update(weights=[2, 3]), "damaged"),
        (lambda r: r["sample"]["values"].reverse(), "checksum"),
    ],
)
def test_an_edited_or_newer_fit_is_refused(results, edit, cause, tmp_path):
    results["fit"].save(path := tmp_path / "fit.json")
    record = json.loads(path.read_text())
    edit(record)
    path.write_text(json.dumps(record))
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.load_fit(path)


def test_a_newer_posterior_is_refused(results, tmp_path):
    results["posterior"].save(path := tmp_path / "post.nc")
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 99
    with pytest.raises(grbmix.GrbmixError, match="upgrade grbmix"):
        grbmix.load_posterior(path)


@KINDS
def test_a_failed_write_leaves_the_old_file_whole(results, kind, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    (path := tmp_path / "saved").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        results[kind].save(path)
    assert path.read_text() == "earlier" and os.listdir(tmp_path) == ["saved"]
    with pytest.raises(grbmix.GrbmixError, match="folder does not exist"):
        results[kind].save(tmp_path / "absent" / "saved")


def test_names_stay_text_in_csv(results, tmp_path):
    table = results["fit"].memberships
    grbmix.write_table(table, path := tmp_path / "members.csv")
    _, *rows = csv.reader(path.read_text().splitlines())
    assert [row[0] for row in rows[:4]] == ["'=1+1", "<b>x", "'@SUM(A1)", "'-2+3"]
    np.testing.assert_array_equal(np.array([row[1:] for row in rows], float), table)


def test_negative_numbers_stay_numbers_in_csv(batse_grid, tmp_path):
    for table, column in (batse_grid.table, "loglik"), (batse_grid.best.parameters, "estimate"):
        grbmix.write_table(table, path := tmp_path / "table.csv")
        np.testing.assert_allclose(pd.read_csv(path)[column], table[column])


def test_names_stay_text_in_latex(results, tmp_path):
    grbmix.write_table(results["fit"].memberships, path := tmp_path / "members.tex")
    text = path.read_text()
    assert r"\textless{}b\textgreater{}x &" in text
    assert r"\textbackslash{}input\{a\}\_50\%\& &" in text
    cells = [line.count(" & ") for line in text.splitlines() if line.endswith(r"\\")]
    assert cells == [2] * (80 + text.count(r"\noindent"))  # Each page has its headings.
    with pytest.raises(grbmix.GrbmixError, match="format"):
        grbmix.write_table(results["fit"].counts, tmp_path / "counts.doc")


def test_names_stay_text_in_html(results):
    sensitivity = grbmix.outlier_sensitivity(results["comparison"], 60)
    for result in *results.values(), results["fit"].sample, sensitivity:
        html = result._repr_html_()
        assert "<b>" not in html and "<i>" not in html and "&lt;i&gt;a" in html
    assert "&lt;b&gt;x" in results["fit"].sample._repr_html_()
