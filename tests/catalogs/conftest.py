"""Made-up catalogues in the missions' formats."""

import gzip

import numpy as np
import pytest

from grbmix import load
from grbmix.catalogs.missions import swift

SWIFT_INDICES = {"GRB200101A": -1.5, "GRB200202A": -0.5, "GRB200303A": -1.0}


def swift_fluences(index):
    """A power law's cells, with errors of 5% at 50 keV and of 0.1 in the index, as 90% limits."""
    cells = []
    for band in swift.BANDS:
        energy = np.geomspace(*band, 2001)
        spectrum = energy ** (index + 1)
        fluence = np.trapezoid(spectrum, energy)
        lever = np.trapezoid(spectrum * np.log(energy / 50), energy) / fluence
        spread = 1.645 * np.hypot(0.05, 0.1 * lever)
        cells += [f"{1e-8 * fluence * factor:.6e}" for factor in (1, 1 - spread, 1 + spread)]
    return " | ".join(cells)


@pytest.fixture
def swift_site(tmp_path):
    """Three bursts in the site's folders. The last is best fitted by the cutoff power law."""
    bands = " | ".join(f"{a}_{b}kev{end}" for a, b in swift.BANDS for end in ("", "_low", "_hi"))
    tables = {
        "summary_general.txt": [
            "GRBname | Trig_ID | Trig_time_UTC | T90 | T90_err",
            "GRB200101A | 1 | 2020-01-01T10:00:00.5 | 10 | 1",
            "GRB200202A | 2 | N/A | 0.5 | N/A",
            "GRB200202A | 2 | N/A | 0.5 | N/A",
            "GRB200303A | 3 | 2020-03-03T10:00:00.5 | 100 | 5",
            "GRB200404A | 4 | 2020-04-04T10:00:00.5 | 20 | 5",
        ],
        "best_model.txt": ["GRB200303A | 3 | CPL", "GRB200101A | 1 | PL", "GRB200202A | 2 | N/A"],
    }
    for name, change in (("pow", 0), ("cutpow", -1)):
        tables[f"summary_{name}_energy_fluence.txt"] = [f"GRBname | Trig_ID | {bands}"] + [
            f"{burst} | 0 | {swift_fluences(index + change)}"
            for burst, index in SWIFT_INDICES.items()
        ]
    for name, lines in tables.items():
        path = tmp_path / "site" / swift.FILES[name] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(["## Column descriptions:", "#####", *lines, ""]))
    return tmp_path / "site"


@pytest.fixture
def fermi_dump(tmp_path):
    """Two fitted bursts and one without a fit, as HEASARC dumps its tables."""
    path = tmp_path / "site" / "heasarc_fermigbrst.tdat.gz"
    path.parent.mkdir(exist_ok=True)
    text = """<HEADER>
#
#             TABLE: heasarc_fermigbrst
#
table_name = heasarc_fermigbrst
field[name] = char20  [meta.id;meta.main] (key) // Designation
field[trigger_time] = float8_mjd  [time.epoch] (index) // Time of the trigger
field[t90] = float8:.3f_s  [time.duration] (index) // Duration
field[t90_error] = float8:.3f_s  [stat.error] // Its error
field[flnc_best_fitting_model] = char24  [meta.code] // Best model
field[flnc_plaw_index] = float8:.6e  [spect.index] // Index
field[flnc_plaw_index_pos_err] = float8:.6e  [stat.error] // Its error
field[flnc_plaw_index_neg_err] = float8:.6e  [stat.error] // Its error
line[1] = name trigger_time t90 t90_error flnc_best_fitting_model flnc_plaw_index \
flnc_plaw_index_pos_err flnc_plaw_index_neg_err
<DATA>
GRB200101500|58849.5|10.000|1.000|flnc_plaw  |-1.0|0.1|0.1|
GRB200102500|58850.5|0.500|0.100|flnc_plaw  |-2.0|0.1|0.1|
GRB200103500|58851.5|7.000|0.100|||||
<END>
"""
    path.write_bytes(gzip.compress(text.encode()))
    return path


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return load(tmp_path / "table.csv", **options)

    return read
