"""Make `batse.csv` from HEASARC's `batsegrb` table.

python -m grbmix.data.derive_batse BATSE_4B_catalogue.xls > grbmix/data/batse.csv
"""

import sys
from pathlib import Path

import pandas as pd

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.missions import batse
from grbmix.catalogs.options import Hardness
from grbmix.tables.table import from_frame


def derive(path: Path) -> str:
    """Every burst, as CSV. A cell is blank where the catalogue has no value."""
    sheet = Catalogue(from_frame(pd.read_excel(path, "batsegrb")), path.name)
    table = batse.derive(sheet, Hardness())
    peaks = [f"flux_{ms}{part}" for ms in (64, 256, 1024) for part in ("", "_error")]
    measured = ["t90", "t90_error", "hr", "hr_error", *batse.FLUENCES, *peaks]
    columns = {
        "trigger_num": table.numbers("trigger_num").astype(int),
        "name": table.text("name"),
        "time": [f"{mjd:.5f}" for mjd in table.numbers("time")],
        **{name: table.numbers(name) for name in [*measured, "ra", "dec", "error_radius"]},
        "comments_quality": table.text("comments_quality"),
    }
    bursts = pd.DataFrame(columns).sort_values("trigger_num")
    return bursts.to_csv(index=False, float_format="%.7g", lineterminator="\n")


if __name__ == "__main__":
    sys.stdout.write(derive(Path(sys.argv[1])))
