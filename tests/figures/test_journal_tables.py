"""Catalogues read back through Astropy, and LaTeX compiled by pdfLaTeX with no package."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import grbmix
from grbmix.catalogs.missions.recognition import BUNDLED_BATSE

AWKWARD = [
    "=1+1",
    r"\input{a}_50%&$#^~",
    "[x] *",
    "Δν − ∞ é ő 伽马 😀",
    "a\nb\x00",
    "W" * 300,
    '"`|',
]


def test_a_catalogue_gives_back_the_sources_names_values_and_errors(small_grid):
    fit = small_grid.best
    table = fit.catalogue
    source = pd.read_csv(BUNDLED_BATSE, index_col=0).loc[table.index.astype(int)]
    assert table.loc["143", "alias"] == "4B 910503"
    for column in "t90", "t90_error":
        assert table[column].tolist() == source[column].tolist()
    assert list(table["class"]) == list(fit.likeliest)
    np.testing.assert_array_equal(table.filter(like="p_"), fit.memberships)


def test_a_posteriors_catalogue_has_intervals(wobbly):
    table, intervals = wobbly.catalogue, wobbly.membership_intervals
    assert table.p_short_low.tolist() == intervals["short low"].tolist()
    assert table.p_long_high.tolist() == intervals["long high"].tolist()


def test_a_column_keeps_its_name_if_the_catalogue_wants_it():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["class", "x"])
    found = grbmix.fit(grbmix.load(table, columns=list(table)), "1N", method="em").catalogue
    assert found["class"].tolist() == table["class"].tolist() and found.class_.nunique() == 1


@pytest.mark.parametrize("form", ["ascii.mrt", "fits", "ascii.ecsv"])
def test_astropy_reads_a_catalogue_back(small_grid, tmp_path, form):
    table = small_grid.best.catalogue[:200].copy()
    table.loc["143", "hr"], table.loc["143", "alias"] = np.nan, "é b"
    grbmix.write_table(table, path := tmp_path / f"table.{form.split('.')[-1]}")
    back = Table.read(path, format=form)
    assert back.colnames == ["name", *table.columns] and back["t90"].unit == "s"
    assert back["hr"].mask.sum() == 1 and str(back["alias"][0]) == "4B 910421"
    assert "(100-300)/(50-100) keV" in back["hr"].description
    for name in table.select_dtypes(float):
        np.testing.assert_allclose(back.to_pandas()[name], table[name], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("ending", ["mrt", "fits", "ecsv"])
def test_other_tables_can_be_written_too(small_grid, tmp_path, ending):
    for table in small_grid.table, small_grid.best.parameters, small_grid.best.counts:
        grbmix.write_table(table, path := tmp_path / f"table.{ending}")
        assert len(Table.read(path, format="ascii.mrt" if ending == "mrt" else None)) == len(table)


@pytest.mark.parametrize(
    ("value", "error", "printed"),
    [
        (1.23456, 0.01234, r"$1.235 \pm 0.012$"),
        (-0.0001, 0.0996, r"$0.00 \pm 0.10$"),
        (-4832.04, 123.0, r"$-4830 \pm 120$"),
        (8.685e-7, 1.09e-8, r"$(8.69 \pm 0.11)\times10^{-7}$"),
        (np.inf, np.nan, r"$\infty$"),
    ],
)
def test_a_value_is_rounded_to_its_error(tmp_path, value, error, printed):
    grbmix.write_table(pd.DataFrame({"estimate": [value], "error": error}), tmp_path / "t.tex")
    assert f"& {printed} \\\\" in (tmp_path / "t.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdfLaTeX is not installed")
def test_latex_compiles_and_fits_the_page(small_grid, wobbly, resampled, mocks, tmp_path):
    tables = [
        small_grid.table,
        small_grid.best.parameters,
        small_grid.best.catalogue[:120],
        wobbly.catalogue[:5],
        wobbly.parameters,
        resampled.table,
        mocks.table,
        pd.DataFrame(dict.fromkeys(AWKWARD, AWKWARD), AWKWARD),
        pd.DataFrame({"mixed": ["3T", 1.5, np.nan, 7]}, ["BIC(2T) − BIC(3T), one fit"] * 4),
        small_grid.table[:0],
    ]
    for i, table in enumerate(tables):
        grbmix.write_table(table, tmp_path / f"{i}.tex")
    body = "\n\n".join(rf"\input{{{i}}}\bigskip" for i in range(len(tables)))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
    assert r"$\Delta$BIC" in (tmp_path / "0.tex").read_text()
