"""How much longer `load` takes than pandas or Astropy needs just to read the same files.

The missions' files are timed if GRBMIX_TEST_DATA names their folder. The goal is at most 2.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table

from grbmix import load
from grbmix.catalogs.missions import swift
from grbmix.catalogs.missions.recognition import BUNDLED_BATSE

type Case = tuple[str, str | Path, Callable[[], object]]


def best_times(*jobs: Callable[[], object]) -> np.ndarray:
    """Each job's least CPU time, over at least three rounds that take turns."""
    rounds: list[list[float]] = []
    while len(rounds) < 3 or (len(rounds) < 30 and np.sum(rounds) < 1.5):
        rounds.append([])
        for job in jobs:
            start = time.process_time()
            job()
            rounds[-1].append(time.process_time() - start)
    return np.min(rounds, axis=0)


def generated(scratch: Path) -> Iterator[Case]:
    yield "bundled BATSE", "batse", partial(pd.read_csv, BUNDLED_BATSE)
    values = np.random.default_rng(0).lognormal(size=(1_000_000, 4))
    frame = pd.DataFrame(values, columns=["t90", "hr", "t90_err", "hr_err"])
    frame.insert(0, "name", "GRB" + frame.index.astype(str))
    for title, columns in (("T90, HR", ["t90", "hr"]), ("names and errors too", frame.columns)):
        path = scratch / "million.csv"
        frame[columns].to_csv(path, index=False, float_format="%.6g")
        yield f"million rows: {title}", path, partial(pd.read_csv, path)


def missions(folder: Path, scratch: Path) -> Iterator[Case]:
    readers = {
        "batse/batsegrb_browse.txt": partial(pd.read_csv, sep="|"),
        "batse/batsegrb_allcols.csv": pd.read_csv,
        "fermi/gbmburstcatalog.csv.zip": pd.read_csv,
        "fermi/fermigbrst_browse_short.txt": partial(pd.read_csv, sep="|", skiprows=4),
        "fermi/fermigbrst_2023.xlsx": partial(pd.read_excel, sheet_name=1, engine="calamine"),
    }
    for name, reader in readers.items():
        yield name, folder / name, partial(reader, folder / name)

    team = sorted(folder.glob("batse/*_table*.txt"))
    spaced = partial(pd.read_csv, sep=r"\s+", header=None)
    yield "batse/*_table*.txt", team[0], lambda: list(map(spaced, team))
    piped = partial(pd.read_csv, sep="|", comment="#")
    yield "swift/", folder / "swift", lambda: [piped(folder / "swift" / x) for x in swift.FILES]

    dump = scratch / "fermigbrst.tdat"
    sample = pd.read_csv(folder / "fermi/gbmburstcatalog.csv.zip", nrows=1000)
    # Astropy writes neither long names nor 64-bit integers to this format.
    sample = sample[[name for name in sample if len(name) < 24]]
    sample = sample.astype(dict.fromkeys(sample.select_dtypes("integer"), float))
    Table.from_pandas(sample).write(dump, format="ascii.tdat")
    yield "Fermi as TDAT, 1000 rows", dump, partial(Table.read, dump, format="ascii.tdat")


def report(cases: Iterator[Case]) -> None:
    for title, source, read in cases:
        theirs, ours = best_times(read, partial(load, source))
        print(f"{title:36}{theirs * 1e3:10.1f}{ours * 1e3:10.1f}{ours / theirs:7.2f}", flush=True)


def main() -> None:
    print(f"{'':36}{'read, ms':>10}{'load, ms':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as temporary:
        if "GRBMIX_TEST_DATA" in os.environ:
            report(missions(Path(os.environ["GRBMIX_TEST_DATA"]) / "catalogs", Path(temporary)))
        report(generated(Path(temporary)))
