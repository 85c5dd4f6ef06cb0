"""Make `batse.csv` from HEASARC's `batsegrb` table.

python -m grbmix.data.derive_batse BATSE_4B_catalogue.xls > grbmix/data/batse.csv
"""

import sys
from pathlib import Path

import pandas as pd

from grbmix.catalogs.missions import batse
from grbmix.catalogs.options import Hardness
from grbmix.tables.files import read_table


def derive(path: Path) -> str:
    """The bursts with a duration and a hardness, as CSV."""
    table = batse.derive(read_table(path), Hardness())
    usable = (table.numbers("t90") > 0) & (table.numbers("hr") > 0)
    measured = ["t90", "t90_error", "hr", "hr_error", *batse.FLUENCES]
    columns = {
        "trigger_num": table.numbers("trigger_num").astype(int),
        "name": table.text("name"),
        "time": [f"{mjd:.5f}" for mjd in table.numbers("time")],
        **{name: table.numbers(name) for name in measured},
    }
    bursts = pd.DataFrame(columns)[usable].sort_values("trigger_num")
    return bursts.to_csv(index=False, float_format="%.7g", lineterminator="\n")


if __name__ == "__main__":
    sys.stdout.write(derive(Path(sys.argv[1])))
