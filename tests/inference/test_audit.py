"""An audit finds what was planted, and nothing where nothing was."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import grbmix
from grbmix.cli import main
from grbmix.inference.auditing.artefacts import coincidences, marks_of
from grbmix.inference.auditing.standings import by_loo
from grbmix.inference.resampling.jobs import Job

SMALL = {"families": ["N"], "components": [1, 2, 3], "columns": ["x", "y"], "quick": True}


def clean(seed, sizes=(150, 150), apart=6):
    """Classes that rightly differ in flux, beside bookkeeping that has nothing to do with them."""
    rng = np.random.default_rng(seed)
    kind = np.repeat(np.arange(len(sizes)), sizes)
    n = len(kind)
    columns = {
        "x": rng.normal(apart * kind),
        "y": rng.normal(size=n),
        "x_err": 0.1,
        "y_err": 0.1,
        "flux": rng.lognormal(kind / 2),
        "site": rng.choice(list("abcd"), n),
        "flag": rng.random(n) < 0.2,
        "z": np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
    }
    return pd.DataFrame(columns)


def found_in(table, models):
    sample = grbmix.load(table, columns=["x", "y"])
    grid = grbmix.compare(sample, models=models, method="em", effort=4)
    return coincidences(grid, marks_of(grbmix.source_table(sample)))


@pytest.fixture(scope="module")
def audited():
    return grbmix.audit(clean(0), **SMALL)


def test_clean_classes_hold_throughout(audited):
    assert set(audited.table.classes) == {2}
    assert not audited.table.changes.any()
    assert audited.artefacts.empty
    assert "Only 2 classes can be kept" in audited.verdict
    assert {"with incomplete rows", "bands and spectra", "LOO and evidence"} <= {*audited.skipped}


@pytest.mark.parametrize(
    ("choice", "options"),
    [
        ("as given", {}),
        ("with errors", {"errors": True}),
        ("with a background", {"background": True}),
        ("bright half by flux", {"where": f"flux > {clean(0).flux.median()}"}),
        (
            "flux as covariate",
            {"derived": {"f": "log10(flux)"}, "weights_on": ["f"], "locations_on": ["f"]},
        ),
    ],
)
def test_a_choice_is_the_comparison_that_one_would_make(audited, choice, options):
    grid = grbmix.compare(clean(0), "N", [1, 2], columns=["x", "y"], method="em", **options)
    ours = audited.models.loc[choice].loc[grid.table.index]
    assert audited.table.rows[choice] == len(grid.sample)
    np.testing.assert_allclose(ours.delta, grid.table.delta_bic, atol=0.05)
    np.testing.assert_allclose(ours.error.iloc[1], grid.table.delta_bic_error.iloc[1], atol=0.05)


def test_a_class_made_by_errors_changes_the_answer():
    rng = np.random.default_rng(1)
    errors = np.where(rng.random(600) < 0.4, 5, 0.1)
    table = {"x": rng.normal(size=600) + errors * rng.normal(size=600), "x_err": errors}
    found = grbmix.audit(table, "N", [1, 2, 3], quick=True)
    assert found.table.classes[["as given", "with errors"]].tolist() == [2, 1]
    assert found.table.changes["with errors"]
    assert '"with errors" changes the answer' in found.verdict


def test_a_class_that_is_only_bright_is_not_refuted_by_the_faint_half():
    table = clean(7, (120, 120, 60), apart=8)
    table.loc[240:, "flux"] *= 1000
    found = grbmix.audit(table, **SMALL | {"components": [2, 3, 4]})
    assert found.table.classes[["as given", "faint half by flux"]].tolist() == [3, 2]
    assert not found.table.changes["faint half by flux"]
    assert '2 under "faint half by flux"' in found.verdict


def test_a_split_made_by_one_pipeline_is_found_and_left_out():
    table = clean(2, (200, 200), apart=12)
    table["pipeline"] = np.where(table.index < 80, "old", "new")
    table.loc[table.pipeline == "old", "y"] += 5
    found = grbmix.audit(table, **SMALL | {"components": [2, 3, 4]})
    assert set(found.artefacts.column) == {"pipeline"}
    assert found.table.classes[["as given", "less rows with pipeline = old"]].tolist() == [3, 2]


def test_options_that_are_on_are_turned_off():
    options = {"errors": True, "background": True, "weights_on": ["site"], "components": [1, 2]}
    found = grbmix.audit(clean(0), **SMALL | options, effort=6)
    assert found.table.best[["as given", "without a background"]].tolist() == ["2N+bg", "2N"]
    assert {"without errors", "flux as covariate"} <= set(found.at_edge)


def test_the_chance_is_fishers_where_there_is_one_test():
    table = clean(3, (200, 8), apart=12)[["x", "y"]]
    table["z"] = np.where((table.index % 10 == 0) | (table.index > 201), np.nan, table.y)
    (row,) = found_in(table, ["2N"]).to_dict("records")
    assert (row["rows"], row["column"], row["share"]) == (8, "z", 7 / 8)
    exact = fisher_exact([[7, 1], [20, 180]], alternative="greater").pvalue
    assert row["chance"] == pytest.approx(exact, rel=1e-3)


def test_small_real_classes_seldom_raise_an_alarm():
    alarms = [len(found_in(clean(seed, (120, 80, 7), 9), ["3N"])) > 0 for seed in range(40)]
    assert sum(alarms) <= 2  # At 1% each, three or more have a chance under 1%.


def test_a_column_of_true_classes_is_no_alarm():
    found = grbmix.audit(clean(4).assign(kind=np.repeat(["p", "q"], 150)), **SMALL)
    assert found.artefacts.empty
    assert "The column kind names the classes" in found.verdict


@pytest.mark.parametrize(
    ("source", "options", "models", "value"),
    [
        ("swift", {}, ["4N"], None),
        ("fermi/gbmburstcatalog.csv.zip", {"spectral_model": "best"}, ["3N"], "plaw"),
    ],
)
def test_the_missions_known_artefacts(shared, source, options, models, value):
    sample = grbmix.load(shared / "catalogs" / source, **options)
    grid = grbmix.compare(sample, models=models, method="em")
    found = coincidences(grid, marks_of(grbmix.source_table(sample)))
    assert (value or "blank") in set(found[found.column == "best_model"].value.fillna("blank"))


def test_batses_doubtful_burst_is_named(batse):
    bare = grbmix.load(batse.table, log=False)
    assert "Row 2757 alone" in grbmix.audit(bare, models=["2ST", "3T"], quick=True).verdict


@pytest.mark.filterwarnings("ignore::grbmix.UntrustedPosteriorWarning")
def test_loo_is_on_the_scale_of_bic():
    table = clean(5, apart=3).assign(w=np.tile([1, 2], 150))
    sample = grbmix.load(table, columns=["x", "y"], weight_column="w")
    posteriors = [grbmix.posterior(sample, name, 200, 200, 2) for name in ("1N", "2N")]
    ours = by_loo([p.fit for p in posteriors], np.array([p.loo.elpd_i for p in posteriors]))
    assert ours.delta["1N"] == pytest.approx(2 * (posteriors[1].loo.elpd - posteriors[0].loo.elpd))


def test_loo_and_evidence_rank_the_contenders():
    found = grbmix.audit(clean(6, (60, 60), apart=3.5)[["x", "y"]], "N", [1, 2])
    assert len(found.given.contenders) == 2
    exact = grbmix.evidence(found.sample, "N", [1, 2], tolerance=0.2).table.log_evidence
    assert found.models.delta["evidence"].max() == pytest.approx(2 * np.ptp(exact), abs=1.5)
    assert set(found.models.loc["LOO"].index) == {"1N", "2N"}


def test_it_resumes_and_refuses_another_runs_checkpoint(audited, tmp_path, monkeypatch):
    grbmix.audit(clean(0), **SMALL, out=tmp_path, workers=1)
    rows = tmp_path / "checkpoints" / "audit.rows"
    rows.write_bytes(rows.read_bytes()[:-1])
    calls, run = [], Job.run
    monkeypatch.setattr(Job, "run", lambda *given: calls.append(1) or run(*given))
    pd.testing.assert_frame_equal(
        grbmix.audit(clean(0), **SMALL, out=tmp_path).models, audited.models
    )
    assert len(calls) == 1
    with pytest.raises(grbmix.GrbmixError, match="checkpoint of a run with other"):
        grbmix.audit(clean(1), **SMALL, out=tmp_path)


def test_dask_gives_the_same(audited):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        found = grbmix.audit(clean(0), **SMALL, client=client)
    pd.testing.assert_frame_equal(found.models, audited.models)


def test_the_command_prints_json_and_writes_a_report(audited, tmp_path, capsys):
    clean(0).to_csv(path := tmp_path / "rows.csv", index=False)
    options = "--families N --components 1-3 --columns x,y --quick --json --out"
    assert main(["audit", str(path), *options.split(), str(tmp_path / "out")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["verdict"] == audited.verdict
    assert [row["choice"] for row in printed["choices"]] == list(audited.table.index)
    assert "Only 2 classes can be kept" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert (tmp_path / "out" / "figures" / "audit.pdf").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"components": [2]}, "two different numbers"),
        ({"brightness": "site"}, "column of numbers"),
        ({"protocol": "paper"}, "paper's protocol"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(grbmix.GrbmixError, match=words):
        grbmix.audit(clean(0), **SMALL | options)
