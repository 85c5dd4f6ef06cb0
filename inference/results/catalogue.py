"""The table that a paper publishes: each row's names, measurements, class and probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.sample import Sample


def _tidy(values: np.ndarray) -> np.ndarray:
    """To 12 digits, so that a catalogue's 5.184 does not come back as 5.184000000000001."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(11 - np.floor(np.log10(np.abs(values))), 0, 300)
        return np.round(values * scale) / scale


def _about(sample: Sample, i: int) -> tuple[str, str]:
    """A column's unit, where it is known, and its description."""
    name, hardness = sample.columns[i], sample.provenance.hardness
    if sample.is_bursts and i == 0:
        return "s", f"Duration, {name}"
    return "", f"Hardness ratio, {hardness}" if name == "hr" and hardness else name


def catalogue(
    sample: Sample,
    model: str,
    memberships: pd.DataFrame,
    ends: tuple[np.ndarray, np.ndarray, float] | None = None,
) -> pd.DataFrame:
    """Measurements and their errors are in the source's units, not logarithms.

    `ends` are the (K, n) low and high ends of the probabilities' intervals, and how much those
    hold. `attrs` has a title and each column's description and unit, for `write_table`.
    """
    columns: dict[str, Any] = {}
    descriptions, units = {"name": "Name in the source"}, {}

    def add(name: str, values: Any, description: str, unit: str = "", ours: bool = True) -> None:
        while ours and (name in columns or name in sample.columns):
            name += "_"
        columns[name], descriptions[name], units[name] = values, description, unit

    if sample.aliases is not None:
        add("alias", sample.aliases.array, "Other name")
    for i, (name, logged) in enumerate(zip(sample.columns, sample.logged, strict=True)):
        values = _tidy(10.0 ** sample.values[:, i]) if logged else sample.values[:, i]
        unit, about = _about(sample, i)
        add(name, values, about, unit, ours=False)
        if sample.errors is not None and not np.isnan(sample.errors[:, i]).all():
            errors = sample.errors[:, i]
            if logged:  # The inverse of how an error is carried over to the logarithm.
                errors = values * np.sinh(np.log(10) * errors)
            add(f"{name}_error", _tidy(errors), f"Standard error of {name}", unit)
    likeliest = memberships.columns[memberships.to_numpy().argmax(axis=1)]
    add("class", likeliest.array, f"Likeliest class under {model}")
    for k, name in enumerate(memberships.columns):
        label = f"p_{name.replace(' ', '_')}"
        add(label, memberships[name].to_numpy(), f"Probability of the class {name}")
        if ends:
            add(f"{label}_low", ends[0][k], f"Low end of its {ends[2]:.0%} interval")
            add(f"{label}_high", ends[1][k], f"High end of its {ends[2]:.0%} interval")
    table = pd.DataFrame(columns, index=sample.names.rename("name"))
    source = sample.provenance.instrument or sample.provenance.source
    title = f"{source}: classes under the mixture {model}"
    table.attrs = {"title": title, "model": model, "descriptions": descriptions, "units": units}
    return table
