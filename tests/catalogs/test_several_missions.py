"""Pairs of bursts, classes across samples, and samples of several instruments."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import grbmix
from grbmix import GrbmixError, combine, crossmatch, load, source_table
from grbmix.catalogs.missions.lettered import GBM_NUMBERS
from grbmix.cli import main


@pytest.fixture(scope="module")
def swift(shared):
    return load(shared / "catalogs/swift")


@pytest.fixture(scope="module")
def fermi(shared):
    return load(shared / "catalogs/fermi/gbmburstcatalog.csv.zip")


def triggers(names, seconds, ra):
    mjd = 55_000 + np.array(seconds) / 86_400
    return pd.DataFrame({"name": [*names], "t90": 1, "hr": 2, "mjd": mjd, "ra": ra, "dec": 0.0})


def test_pairs_are_near_in_time_and_place_and_one_to_one(tmp_path, capsys):
    first = triggers("abcde", [0, 20, 5000, 9000, np.nan], [359, 359, 100, 10, 10])
    second = triggers("wxyz", [9400, 5001, 15, np.nan], [10, 200, 2, 10])
    pairs = crossmatch(first, second)
    assert pairs.to_numpy().tolist() == [["b", "y", pytest.approx(-5, abs=1e-3), pytest.approx(3)]]
    assert list(crossmatch(first, second, seconds=500).second) == ["y", "w"]
    with pytest.raises(GrbmixError, match="no trigger times"):
        crossmatch(first, second.drop(columns="mjd"))
    paths = [str(tmp_path / f"{name}.csv") for name in "ab"]
    for frame, path in zip((first, second), paths, strict=True):
        frame.to_csv(path, index=False)
    assert main(["crossmatch", *paths, "--degrees", "120", "--json"]) == 0
    assert [x["second"] for x in json.loads(capsys.readouterr().out)["pairs"]] == ["y", "x"]


def test_swift_and_fermi_share_about_300_bursts(swift, fermi, shared):
    from astropy.coordinates import SkyCoord

    pairs = crossmatch(swift, fermi)
    assert 270 < len(pairs) < 330
    ours, theirs = source_table(swift).loc[pairs["first"]], source_table(fermi).loc[pairs.second]
    places = [SkyCoord(x.ra.to_numpy(), x.dec.to_numpy(), unit="deg") for x in (ours, theirs)]
    assert_allclose(pairs.degrees, places[0].separation(places[1]).deg, atol=1e-6)
    sexagesimal = crossmatch(shared / "catalogs/fermi/fermigbrst_browse_short.txt", fermi)
    assert len(sexagesimal) > 300 and sexagesimal.degrees.median() < 0.01


def test_the_lettered_names_agree_with_the_pairs(swift, fermi):
    whole = load(fermi, incomplete="keep")
    assert {f"GRB{name[:6]}{number}" for name, number in GBM_NUMBERS.items()} <= set(whole.names)
    pairs = crossmatch(swift, whole).set_index("first").second
    both = [name for name in GBM_NUMBERS if f"GRB{name}" in pairs]
    assert len(both) > 10
    assert [pairs[f"GRB{name}"][-3:] for name in both] == [GBM_NUMBERS[name] for name in both]


def test_swifts_redshifts_reach_fermis_bursts(swift, fermi, shared):
    known = load(swift, redshifts=shared / "catalogs/swift/GRBlist_redshift_BAT.txt")
    rest = load(fermi, redshifts=known, columns=["t90_rest", "epeak_rest"])
    row = source_table(load(rest, only="090510")).iloc[0]
    assert (row.z, row.t90_rest) == pytest.approx((0.903, row.t90 / 1.903))
    assert row.epeak_rest == pytest.approx(row.flnc_comp_epeak * 1.903)


def test_classes_are_compared_across_samples(swift, fermi, batse):
    def fit(sample):
        return grbmix.fit(sample, "2N", method="em", starts=2)

    ours, theirs, pairs = fit(swift), fit(fermi), crossmatch(swift, fermi)
    flow = grbmix.compare_memberships(ours, theirs)
    assert flow.names == ("Swift 2N", "Fermi 2N") and flow.counts.sum().sum() == len(pairs)
    assert len(flow.changed) < 0.2 * len(pairs)
    assert grbmix.compare_memberships(ours, theirs, pairs[:50]).counts.sum().sum() == 50
    by_name = grbmix.compare_memberships(fit(batse), fit(batse[::-2]))
    assert by_name.counts.sum().sum() == 977 and len(by_name.changed) < 50
    with pytest.raises(GrbmixError, match="different rows"):
        grbmix.compare_memberships(fit(batse), ours)


def test_a_burst_seen_twice_is_kept_from_the_first(swift, fermi, batse):
    twice, joint = len(crossmatch(swift, fermi)), combine([swift, fermi, batse])
    assert len(joint) == len(swift) + len(fermi) + len(batse) - twice
    assert joint.dropped.reason.str.startswith("seen by Swift/BAT as GRB").sum() == twice
    assert len(combine([swift, fermi], seen_twice="both")) == len(swift) + len(fermi)
    assert joint.provenance.hardness == ""
    own = load(joint, where="instrument == 'BATSE'")
    assert_array_equal(own.measurements.divisor_error, batse.measurements.divisor_error)
    small = swift.errors[:, 1] < 0.05
    assert_allclose(joint.errors[: len(swift)][small], swift.errors[small], rtol=0.01)


def test_a_joint_fit_finds_an_instruments_offset():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 400)) + 8 * rng.integers(2, size=(2, 400)) + [[0], [1.5]]
    tables = {name: {"id": range(400), "x": each} for name, each in zip("ab", x, strict=True)}
    joint = combine(tables)
    assert len(joint) == 800 and joint.names.is_unique
    plain, shifted = (
        grbmix.fit(joint, "2N", method="em", locations_on=on) for on in ([], ["instrument"])
    )
    assert shifted.bic < plain.bic - 100
    with pytest.raises(GrbmixError, match="the same columns"):
        combine([{"x": [1.0, 2]}, {"y": [1.0, 2]}])


def test_the_flags_reach_the_sample(swift_site, fermi_dump, capsys):
    cuts = ["--derived", "half=t90/2", "--where", "half>0.1", "--exclude", "GRB200303A"]
    joint = [
        str(swift_site / "summary_general_info/summary_general.txt"),
        "--combine",
        str(fermi_dump),
        "--columns",
        "t90",
    ]
    assert main(["fit", *joint, "1N", *cuts, "--method", "em", "--json", "--quiet"]) == 0
    assert json.loads(capsys.readouterr().out)["n"] == 6
