"""Hardness from the missions' catalogues: made-up tables with known answers, then the real ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

from grbmix import GrbmixError, load
from grbmix.catalogs.missions.recognition import BUNDLED_BATSE
from grbmix.catalogs.missions.spectra import MODELS, hardness_ratio

FERMI = "catalogs/fermi/gbmburstcatalog.csv.zip"


def count_short(sample):
    return len(sample), np.sum(sample.values[:, 0] < np.log10(2))


def test_bundled_batse():
    sample, stored = load("batse"), pd.read_csv(BUNDLED_BATSE)
    assert count_short(sample) == (1954, 466)
    assert_allclose(10**sample.values, stored[["t90", "hr"]].dropna(), rtol=1e-6)
    assert (sample.names[0], sample.provenance.source) == ("105", "batse")
    assert set(sample.names) - set(load("batse", exclude="GRB 910421").names) == {"105"}


def test_batse_channels_can_be_joined():
    fluences = {"fluence_1": 1, "fluence_2": 3, "fluence_3": 8}
    errors = {"fluence_1_error": 0.03, "fluence_2_error": 0.04, "fluence_3_error": 0}
    sample = load({"trigger_num": ["00007"], "t90": 1} | fluences | errors, soft_band="20-100")
    assert_allclose(10**sample.values, [[1, 2]])
    assert sample.errors[0, 1] == pytest.approx(0.05 / 4 / np.log(10), rel=1e-3)
    assert (sample.names[0], sample.provenance.hardness[:18]) == ("7", "(100-300)/(20-100)")


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("batse", {"hard_band": (100, 200)}, "no band 100-200"),
        ("batse", {"hard_band": (20, 50)}, "must lie above"),
        ("batse", {"fluence": "photon"}, "energy fluences only"),
        ({"trigger_num": [1], "t90": 1, "fluence_2": 1}, {}, "lacks fluence_3"),
        ({"fluence_2": [1], "fluence_3": 1}, {}, "lacks t90"),
        ({"t90": [1], "flnc_best_fitting_model": "flnc_comp"}, {}, "lacks flnc_comp_epeak, flnc"),
        ({"t90": [1], "fluence_batse": 1}, {}, "lacks flnc_comp_epeak"),
        ({"t90": [1], "fluence_batse": 1}, {"spectral_model": "best"}, "lacks flnc_best_fitting"),
    ],
)
def test_what_a_catalogue_cannot_give_is_named(source, options, message):
    with pytest.raises(GrbmixError, match=message):
        load(source, **options)


def test_batse_team_tables(tmp_path):
    peaks = "1 0.1 0\n" * 3
    (tmp_path / "duration_table.txt").write_text("7 1 .1 0 2 .2 0\n8 1 .1 0 4 .2 0\n")
    with pytest.raises(GrbmixError, match=r"need flux_table\.txt"):
        load(tmp_path)
    (tmp_path / "flux_table.txt").write_text(f"7 1 .1 2 .1\n6 .1 9 .1\n{peaks}")
    sample = load(tmp_path)
    assert_allclose(10**sample.values, [[2, 3]])
    assert list(sample.dropped.name) == ["8"]
    (tmp_path / "flux_table.txt").write_text(f"7 1 .1 2 .1\n{peaks}")
    with pytest.raises(GrbmixError, match="lines of 5, 4, 3, 3, 3 numbers"):
        load(tmp_path)


def test_swift_takes_each_bursts_best_model(swift_site):
    sample = load(swift_site)
    assert_allclose(10 ** sample.values[:, 1], 2 ** np.array([0.5, 1.5, 0]), rtol=1e-5)
    assert sample.dropped.to_numpy().tolist() == [
        ["GRB200202A (2)", "repeats an earlier row"],
        ["GRB200404A", "50_100kev is missing"],
    ]
    assert 10 ** load(swift_site, spectral_model="plaw").values[2, 1] == pytest.approx(2, 1e-5)
    assert list(load(swift_site, since="2020-02-02", until="2020-02-02").names) == ["GRB200202A"]


def test_swift_power_law_errors_allow_for_the_correlation_of_bands(swift_site):
    # Bands an octave apart have log10 HR = (index + 2) log10 2, and the index's error is 0.1.
    assert_allclose(load(swift_site).errors[:2, 1], 0.1 * np.log10(2), rtol=0.03)


def test_swift_names_a_missing_file(swift_site):
    (swift_site / "summary_T100/best_model.txt").unlink()
    with pytest.raises(GrbmixError, match=r"also needs best_model\.txt"):
        load(swift_site)


def test_fermi_power_laws_match_their_closed_form(fermi_dump):
    energy, photons = load(fermi_dump), load(fermi_dump, fluence="photon")
    assert_allclose(10 ** energy.values[:, 1], [250 / 40, np.log(6) / np.log(5)])
    assert_allclose(10 ** photons.values[:, 1], [np.log(6) / np.log(5), (1 / 60) / 0.08])
    assert energy.errors[1, 1] == pytest.approx(0.1 * np.log10(30) / 2, rel=0.01)
    assert list(energy.dropped.reason) == ["no spectral fit"]
    assert len(load(fermi_dump, until="2020-01-01")) == 1
    assert len(load(fermi_dump, columns="t90")) == 3


def comptonized(e, peak, index):
    return e**index * np.exp(-(2 + index) * e / peak)


def band(e, peak, alpha, beta):
    knee = (alpha - beta) * peak / (2 + alpha)
    return (
        comptonized(e, peak, alpha)
        if e < knee
        else e**beta * knee ** (alpha - beta) * np.exp(beta - alpha)
    )


def smoothly_broken(e, knee, low, high, scale):
    bend = (high - low) / 2 * scale * np.log(np.cosh(np.log10(e / knee) / scale))
    return e ** ((low + high) / 2) * 10**bend


@pytest.mark.parametrize("bands", [((50, 300), (10, 50)), ((100, 40_000), (8, 100))])
@pytest.mark.parametrize(
    ("model", "spectrum", "parameters"),
    [
        ("comp", comptonized, (15, 0.5)),
        ("comp", comptonized, (3000, -1.5)),
        ("band", band, (80, -0.5, -2.4)),
        ("band", band, (20, 1.0, -6)),
        ("sbpl", smoothly_broken, (120, -0.7, -9, 0.3)),
    ],
)
def test_integrals_match_adaptive_quadrature(model, spectrum, parameters, bands):
    def fluence(limits):
        def integrand(u):
            return np.exp(2 * u) * spectrum(np.exp(u), *parameters)

        return quad(integrand, *np.log(limits), epsabs=0, epsrel=1e-9, limit=200)[0]

    column = np.array(parameters, dtype=float)[:, None]
    ratio, _ = hardness_ratio(MODELS[model], column, np.zeros((2, *column.shape)), bands)
    assert ratio[0] == pytest.approx(fluence(bands[0]) / fluence(bands[1]), rel=1e-5)


@pytest.mark.parametrize(
    ("source", "mission", "counts", "rows"),
    [
        ("catalogs/batse/batsegrb_browse.txt", "batse", (1954, 466), 2702),
        ("catalogs/batse/batsegrb_allcols.csv", "batse", (1954, 466), 2702),
        ("catalogs/swift", "swift", (1475, 132), 1527),
        ("catalogs/swift/best_model.txt", "swift", (1475, 132), 1527),
        (FERMI, "fermi", (2310, 372), 3535),
        ("catalogs/fermi/fermigbrst_browse_short.txt", "fermi", (367, 367), 367),
        (None, "batse", (1954, 466), 2702),
    ],
)
def test_real_catalogues_give_the_reference_samples(shared, source, mission, counts, rows):
    options = {"spectral_model": "best"} if mission == "fermi" else {}
    sample = load(shared / source if source else mission, **options)
    reference = load(shared / f"reference/samples/{mission}.csv")
    assert count_short(sample) == counts
    assert len(sample) + len(sample.dropped) == rows
    order = reference.names.get_indexer(sample.names)
    assert_allclose(10**sample.values, 10 ** reference.values[order], rtol=1e-4)
    assert_allclose(sample.errors[:, 0], reference.errors[order, 0], rtol=1e-4)


def test_fermis_default_is_the_one_model_nearest_the_curved_best_fits(shared):
    table = pd.read_csv(shared / FERMI, index_col="name")
    default, best = load(table), load(table, spectral_model="best")
    assert count_short(default) == (2310, 372) and "Comptonized" in default.provenance.hardness
    curved = table.flnc_best_fitting_model.str.strip()[best.names] != "flnc_plaw"
    far = {}
    for model in MODELS:
        gaps = (load(table, spectral_model=model).table - best.table)["log10 hr"]
        far[model] = (gaps[curved].abs() > 0.1).mean()
    assert min(far, key=far.get) == "comp" and far["comp"] < 0.01


def test_fermis_default_ignores_which_model_is_best():
    fits = {"flnc_plaw_index": -2, "flnc_comp_epeak": 1e12, "flnc_comp_index": -1}
    table = {"t90": [1, 2], "flnc_best_fitting_model": ["flnc_plaw", "flnc_comp"]} | fits
    assert_allclose(10 ** load(table).values[:, 1], [250 / 40] * 2)
    best = load(table, spectral_model="best")
    assert_allclose(10 ** best.values[:, 1], [np.log(6) / np.log(5), 250 / 40])


def test_swifts_record_counts_the_kept_bursts_without_a_best_model(swift_site):
    assert "1 of 3 had no best model" in repr(load(swift_site))
    assert "no best model" not in repr(load(swift_site, exclude="GRB200202A"))


def test_real_swift_counts_a_burst_of_two_triggers_once(shared):
    folder = shared / "catalogs/swift"
    assert "189 of 1,475 had no best model" in repr(load(folder))
    for sample in load(folder), load(folder, columns="t90"), load(folder, spectral_model="comp"):
        assert list(sample.names[sample.names.str.startswith("GRB140716A")]) == ["GRB140716A-2"]
        assert "the same burst as GRB140716A-2" in set(sample.dropped.reason)


BASICS = ["trigger_mjd", "ra", "dec", "position_error"]


@pytest.mark.parametrize("source", ["batsegrb_allcols.csv", "duration_table.txt"])
def test_bundled_batse_columns_are_those_of_other_copies(shared, source):
    columns = ["fluence", "peak_flux", "flux_64", "flux_256", *BASICS]
    ours, theirs = (
        load(each, columns=columns, log=False)
        for each in ("batse", shared / "catalogs/batse" / source)
    )
    same = np.isclose(ours.table, theirs.table.reindex(ours.names), rtol=1e-3, atol=0)
    assert len(ours) == 2133 and same.mean(axis=0).min() > 0.98
    assert_allclose(ours.errors[0, :2], [2.542e-7, 0.123], rtol=1e-3)


def test_missions_agree_on_a_burst_that_both_saw(shared):
    swift = load(shared / "catalogs/swift", columns=["fluence", *BASICS], log=False)
    fermi = load(shared / FERMI, columns=["fluence", *BASICS, "epeak", "peak_flux"], log=False)
    bat, gbm = swift.table.loc["GRB090510"], fermi.table.loc["GRB090510016"]
    assert bat.trigger_mjd == pytest.approx(54961.016, abs=1e-3)
    assert abs(bat.trigger_mjd - gbm.trigger_mjd) * 86_400 < 2
    assert_allclose(bat[["ra", "dec"]], gbm[["ra", "dec"]], atol=0.1)
    assert bat.position_error < 0.05 and 1 < gbm.fluence / bat.fluence < 20 and gbm.epeak > 1000
    assert np.nanmedian(swift.errors[:, 0] / swift.values[:, 0]) < 0.1
    assert np.isfinite(fermi.errors[:, [0, 5, 6]]).mean() > 0.99


def test_doubtful_data_is_flagged(shared):
    assert load("batse", columns="flagged").table.flagged[["2757", "107"]].tolist() == [1, 0]
    assert 22 <= load(shared / "catalogs/swift", columns="flagged").values.sum() < 40


def test_the_other_real_files(shared):
    assert count_short(load(shared / "catalogs/batse/flux_table_4b.txt")) == (1956, 468)
    excel = load(shared / "catalogs/fermi/fermigbrst_2023.xlsx", until="2018-07-11")
    full = load(shared / FERMI, spectral_model="comp", until="2018-07-11")
    assert "Comptonized" in excel.provenance.hardness
    assert_allclose(excel.table.sort_index(), full.table.sort_index(), atol=1e-5)
    with pytest.raises(GrbmixError, match="lacks t90 and hr"):
        load(shared / "catalogs/swift/GRBlist_redshift_BAT.txt")
    with pytest.raises(GrbmixError, match=r"3 catalogues.*duration_table\.txt"):
        load(shared / "catalogs/batse")


@pytest.mark.parametrize(("fluence", "column"), [("energy", "ergflnc"), ("photon", "phtflnc")])
def test_fermi_integrals_match_the_catalogues_own(shared, fluence, column):
    table = pd.read_csv(shared / FERMI, index_col="name")
    sample = load(
        table, hard_band=(50, 300), soft_band=(10, 1000), fluence=fluence, spectral_model="best"
    )
    table = table.loc[sample.names]
    for model, fits in table.groupby("flnc_best_fitting_model"):
        own = fits[f"{model.strip()}_{column}b"] / fits[f"{model.strip()}_{column}"]
        differences = np.abs(10 ** sample.table.loc[fits.index, "log10 hr"] / own - 1)
        assert differences.median() < 0.004
        assert differences.max() < 0.02
