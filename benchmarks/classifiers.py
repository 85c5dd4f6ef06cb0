"""The bundled classifiers: far from their classes, on their catalogues, and on known origins.

The missions' files come from the folder that GRBMIX_TEST_DATA names.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import grbmix
from benchmarks.timing import header, row
from grbmix.inference.results.naming import NO_CLASS

_UNUSUAL = {"170817A": "merger", "200826A": "collapsar", "211211A": "merger", "230307A": "merger"}


def wrong_tails(mission: str) -> str:
    """On a grid of T90 under 0.1 s and over 100 s, and of hardness from 0.001 to 1000."""
    durations = np.r_[np.geomspace(1e-3, 0.0999, 10), np.geomspace(100.1, 1e4, 10)]
    t90, hr = (each.ravel() for each in np.meshgrid(durations, np.geomspace(1e-3, 1e3, 201)))
    wrong = tried = 0
    for in_t90, in_hr in (0, 0), (0.1, 0.1), (0.5, 0.03), (10, 0.5):
        table = grbmix.classify(mission, t90=t90, hr=hr, t90_err=in_t90 * t90, hr_err=in_hr * hr)
        wrong += (table["class"] == np.where(t90 < 1, "long", "short")).sum()
        tried += len(table)
    return f"{wrong} of {tried:,}"


def _said(mission: str, sample: grbmix.Sample, names: list[str]) -> dict[str, pd.Series]:
    said = {}
    for name in names:
        try:
            said[name] = grbmix.classify(mission, sample, name=name).iloc[0]
        except grbmix.GrbmixError:
            continue  # The mission did not see it, or lists it under a name that is not known.
    return said


def main() -> None:
    if "GRBMIX_TEST_DATA" not in os.environ:
        print("Set GRBMIX_TEST_DATA to the folder that holds catalogs/.")
        return
    folder = Path(os.environ["GRBMIX_TEST_DATA"]) / "catalogs"
    sources = {"batse": "batse", "swift": folder / "swift"}
    sources["fermi"] = folder / "fermi" / "gbmburstcatalog.csv.zip"
    samples = {name: grbmix.load(source, incomplete="keep") for name, source in sources.items()}
    supernovae = list(pd.read_csv(folder / "other" / "supernovae.csv", dtype=str).GRB.dropna())
    header("Model", "Wrong tails", "Resemble none", "With a supernova", "Of those, not long")
    for mission, sample in samples.items():
        marked = (grbmix.classify(mission, sample)["class"] == NO_CLASS).sum()
        said = _said(mission, sample, supernovae)
        misses = [f"{name} ({r['class']})" for name, r in said.items() if r["class"] != "long"]
        unlike = f"{marked} of {len(sample):,}"
        row(mission, wrong_tails(mission), unlike, len(said), ", ".join(misses) or "none")
    header("Burst", "Origin", "Model", "Class", "P(short)")
    for mission, sample in samples.items():
        for name, r in _said(mission, sample, list(_UNUSUAL)).items():
            row(name, _UNUSUAL[name], mission, r["class"], f"{r.short:.3f}")
