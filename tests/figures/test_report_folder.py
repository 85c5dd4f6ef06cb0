"""What a report writes, and what it leaves alone."""

import re
import subprocess
import sys
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

import grbmix
from grbmix.inference.results.classifier import Classification
from grbmix.inference.results.display import Shown
from grbmix.report import staging, writing
from grbmix.report.folder import check
from grbmix.reproduction.catalogue_run import VARIANTS, CatalogueRun
from grbmix.reproduction.published import MOCK_SIZE, PUBLISHED


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def verdict_of(page):
    box = re.search('<div id="verdict">(.*?)</div>', page.read_text("utf-8"), re.DOTALL)
    return unescape(box[1])


def classified(**burst):
    """A result whose report has no figures, and so is quick."""
    return Classification(grbmix.load_classifier("batse"), grbmix.classify("batse", **burst))


def test_a_comparison_gets_a_complete_self_contained_report(small_grid, tmp_path):
    page = grbmix.write_report(small_grid, tmp_path / "new" / "out")
    text, folder = page.read_text("utf-8"), page.parent
    assert small_grid.verdict in verdict_of(page)
    assert text.index('id="verdict"') < min(text.index("<img"), text.index("<table"))
    assert re.findall('src="([^,]*)', text) == ["data:image/png;base64"] * 3
    links = dict(re.findall('<a download="(.*?)" href="data:.*?,(.*?)"', text))
    tables = {path.name: path.read_bytes() for path in (folder / "tables").iterdir()}
    assert {name: b64decode(data) for name, data in links.items()} == tables
    assert {"ranking.tex", "memberships-3T.tex", "catalogue-3T.mrt"} < set(tables)
    assert "figures/bic.pdf" in contents(folder) and not re.search('href="(?!#|data:)', text)
    assert "gamma-ray bursts" in text and all(f"<dt>{term}" in text for term in ("BIC", "ICL"))
    assert grbmix.load_comparison(folder / "comparison.json").best.bic == small_grid.best.bic
    assert grbmix.load_fit(folder / "fit.json").name == "3T"
    assert len(pd.read_csv(folder / "tables/memberships-3T.csv")) == 1954


def test_nothing_converged_or_fitted_still_gets_a_report(small_grid, tmp_path):
    stuck = grbmix.compare_fits([replace(small_grid["2N"], converged=False)])
    empty = grbmix.Comparison(small_grid.sample, {}, {"9ST": "too few rows"})
    assert verdict_of(grbmix.write_report([stuck, empty], tmp_path)).count("No model conv") == 2


def test_studies_keep_every_replicate(resampled, mocks, ratio_test, tmp_path):
    studies = {"": (resampled, 8), "-2": (mocks, 20), "-3": (ratio_test, 9)}
    page = grbmix.write_report([study for study, _ in studies.values()], tmp_path)
    for number, (study, rows) in studies.items():
        assert study.verdict in verdict_of(page)
        assert len(pd.read_csv(tmp_path / f"tables/replicates{number}.csv")) == rows


def test_a_posterior_is_saved_once_though_it_is_passed_twice(wobbly, small_grid, tmp_path):
    ranking = grbmix.compare_posteriors([wobbly])
    flow = grbmix.compare_memberships(wobbly, small_grid.best)
    assert ranking.verdict in verdict_of(grbmix.write_report([ranking, wobbly, flow], tmp_path))
    (saved,) = tmp_path.glob("*.nc")
    assert saved.name == "posterior-2N.nc"
    assert grbmix.load_posterior(saved).thetas() == pytest.approx(wobbly.thetas())


def test_a_reproduction_gets_the_papers_figures(small_grid, resampled, tmp_path):
    pair, few = ["2T", "3T"], {"replicates": 2, "protocol": "paper"}
    made = {k: grbmix.mock_study(small_grid[f"{k}T"], pair, MOCK_SIZE, **few) for k in (2, 3)}
    studies = {(variant, k): made[k] for variant in VARIANTS for k in made}
    starts = grbmix.repeated_starts("batse", ["N", "T"], [2, 3], replicates=2)
    run = CatalogueRun(PUBLISHED["batse"], small_grid, starts, resampled, studies)
    page = grbmix.write_report(grbmix.Reproduction({"batse": run}), tmp_path)
    assert "the paper finds 3T" in verdict_of(page)
    wanted = ["paper-bic", "maximum-bic", "maximum-3T", "mock-3T-refit-2T", "mock-2T-refit-3T"]
    assert {f"figures/batse-{name}.png" for name in wanted} < set(contents(tmp_path))
    assert len(pd.read_csv(tmp_path / "tables/short_bursts.csv")) == 3


def test_a_new_kind_of_result_needs_no_section_of_its_own(tmp_path):
    class CoinToss(Shown):
        verdict, table = "Heads.", pd.DataFrame({"share": [0.5]})

        def blocks(self):
            return [self.table]

    assert "Heads." in verdict_of(grbmix.write_report(CoinToss(), tmp_path))
    assert (tmp_path / "tables/coin-toss.csv").exists()


def test_users_text_stays_text(tmp_path):
    values = np.r_[np.linspace(1, 9, 30), -1]
    table = pd.DataFrame({"<b>x $^$": values}, ["=1+1", *map(str, range(29)), "=<i>"])
    fit = grbmix.fit(grbmix.load(table, log=True), "1N", method="em")
    text = grbmix.write_report(fit, tmp_path).read_text("utf-8")
    assert "<b>" not in text and "&lt;b&gt;x" in text
    assert "'=1+1" in (tmp_path / "tables/memberships-1N.csv").read_text()
    assert "'=<i>" in (tmp_path / "tables/dropped.csv").read_text()


def test_a_huge_table_is_whole_only_in_csv(tmp_path):
    page = grbmix.write_report(classified(t90=np.geomspace(0.1, 100, 5001)), tmp_path)
    assert "Classes of 5,001 rows" in page.read_text("utf-8")
    assert [path.name for path in (tmp_path / "tables").iterdir()] == ["classes.csv"]
    assert len(pd.read_csv(tmp_path / "tables/classes.csv")) == 5001


def test_a_report_replaces_its_own_files_but_not_once_they_are_edited(tmp_path):
    grbmix.write_report(classified(t90=0.1), tmp_path)
    names = set(contents(tmp_path))
    assert "class: long" in verdict_of(grbmix.write_report(classified(t90=99), tmp_path))
    assert set(contents(tmp_path)) == names
    (tmp_path / "tables/classes.tex").write_text("edited")
    for _ in range(2):
        with pytest.warns(UserWarning, match="classes-2.tex"):
            grbmix.write_report(classified(t90=0.1), tmp_path)
    assert (tmp_path / "tables/classes.tex").read_text() == "edited"
    assert set(contents(tmp_path)) == names | {"tables/classes-2.tex"}


@pytest.mark.parametrize("ledger", ["{", "[]", '{"report.html": 1}'])
def test_other_files_are_left_alone(tmp_path, ledger):
    for name in "report.html", "notes.txt", "checkpoints/a", "batse/maximum/checkpoints/b":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/classes.csv").symlink_to(tmp_path / "notes.txt")
    before = contents(tmp_path)
    (tmp_path / ".grbmix-report.json").write_text(ledger)
    with pytest.warns(UserWarning, match="is kept"):
        page = grbmix.write_report(classified(t90=1), tmp_path)
    assert page == tmp_path / "report-2.html"
    assert before.items() < contents(tmp_path).items()


def test_a_failure_changes_nothing(tmp_path, monkeypatch):
    def full(_):
        raise OSError("no space left")

    grbmix.write_report(classified(t90=0.1), tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(writing, "render", full)
    with pytest.raises(OSError, match="no space"):
        grbmix.write_report(classified(t90=99), tmp_path)
    assert contents(tmp_path) == before


def test_two_reports_at_once_leave_one_of_them_whole(tmp_path, monkeypatch):
    results, move = [classified(t90=0.1), classified(t90=99)], staging.shutil.move

    def slow_for_one(source, target):
        """Unless they take turns, one report's first file lands last, and its page first."""
        if source.name == "classes.csv" and "short" in source.read_text().splitlines()[1]:
            time.sleep(0.5)
        elif source.name == "report.html" and "class: long" in source.read_text("utf-8"):
            time.sleep(1)
        return move(source, target)

    monkeypatch.setattr(staging.shutil, "move", slow_for_one)
    with ThreadPoolExecutor() as pool:
        (page,) = set(pool.map(lambda result: grbmix.write_report(result, tmp_path), results))
    (kind,) = pd.read_csv(tmp_path / "tables/classes.csv")["class"]
    assert f"class: {kind}" in verdict_of(page)


def test_check_refuses_a_file_in_the_way_and_makes_nothing(tmp_path):
    check(tmp_path / "a" / "b")
    assert not any(tmp_path.iterdir())
    (tmp_path / "figures").touch()
    for folder in tmp_path, tmp_path / "figures", tmp_path / "figures" / "below":
        with pytest.raises(grbmix.GrbmixError, match="figures is not a folder"):
            check(folder)


def test_check_is_light():
    code = "import sys, grbmix.report.folder; print({'matplotlib', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("results", "cause"), [([], "nothing to report"), ("2ST", "on a str")])
def test_other_things_are_refused(tmp_path, results, cause):
    with pytest.raises(grbmix.GrbmixError, match=cause):
        grbmix.write_report(results, tmp_path)
