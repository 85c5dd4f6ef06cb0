"""Tables in the formats that journals and archives take, written by Astropy."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from astropy.table import MaskedColumn, Table


def _ascii(text: str) -> str:
    """FITS and MRT hold printable ASCII alone. Anything else is written as its escape: \\xe9."""
    return re.sub(r"[^ -~]", lambda found: found[0].encode("unicode_escape").decode(), text)


def _table(frame: pd.DataFrame, about: dict, plain: bool) -> Table:
    """With `plain`, text is ASCII and the columns' names are single words."""
    spell: Any = _ascii if plain else str
    table = Table()
    for name, column in frame.items():
        label = re.sub(r"\W+", "_", str(name), flags=re.ASCII) if plain else str(name)
        while not label or label.lower() in map(str.lower, table.colnames):
            label += "_"
        column = column.infer_objects()
        missing = column.isna().to_numpy()
        if column.dtype.kind in "iufb":
            values = column.to_numpy(dtype=float) if missing.any() else column.to_numpy()
        else:
            values = np.array([spell(str(cell)) for cell in column.astype(object).fillna("")], str)
        table[label] = MaskedColumn(
            values,
            mask=missing,
            unit=about.get("units", {}).get(name) or None,
            description=spell(about.get("descriptions", {}).get(name, str(name))),
        )
    return table


def write_ecsv(frame: pd.DataFrame, about: dict, path: Path) -> None:
    table = _table(frame, about, plain=False)
    table.meta |= {"title": about["title"]} if "title" in about else {}
    with path.open("w", encoding="utf-8", newline="") as file:
        table.write(file, format="ascii.ecsv")


def write_fits(frame: pd.DataFrame, about: dict, path: Path) -> None:
    table = _table(frame, about, plain=True)
    table.meta |= {"TITLE": _ascii(about["title"])} if "title" in about else {}
    table.write(path, format="fits")


def write_mrt(frame: pd.DataFrame, about: dict, path: Path) -> None:
    """The AAS journals' machine-readable table. Its authors are left for you to fill in."""
    table = _table(frame, about, plain=True)
    for column in table.itercols():
        if column.dtype.kind == "b":
            table[column.name] = column.astype(int)
        elif column.dtype.kind == "f":
            column.format = _fixed_or_exponent(column.compressed(), column.name.startswith("p_"))
    table.write(path, format="ascii.mrt")
    caption = f"Table: {_ascii(about.get('title', ''))}".rstrip()
    text = re.sub("^Table:$", lambda _: caption, path.read_text("ascii"), count=1, flags=re.M)
    path.write_text(text, "ascii")


def _fixed_or_exponent(values: np.ndarray, is_probability: bool) -> str:
    """A format that keeps six significant digits, or six decimals of a probability."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if is_probability or not len(sizes):
        return ".6f"
    if sizes.min() < 1e-4 or sizes.max() >= 1e9:
        return ".5e"
    return f".{max(2, 5 - int(np.floor(np.log10(sizes.min()))))}f"
