"""The table that a paper publishes: each row's names, measurements, class and probabilities."""

from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.sample import Sample
from grbmix.models.observations import LN10, Errors


def _tidy(values: np.ndarray) -> np.ndarray:
    """To 12 digits, so that a catalogue's 5.184 does not come back as 5.184000000000001."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(11 - np.floor(np.log10(np.abs(values))), 0, 300)
        return np.where(values == 0, 0, np.round(values * scale) / scale)


def _about(sample: Sample, i: int) -> tuple[str, str]:
    """A column's unit, where it is known, and its description."""
    name, hardness = sample.columns[i], sample.provenance.hardness
    if sample.landmarks and sample.landmarks.column == name:
        return sample.landmarks.unit, f"{sample.landmarks.title}, {name}"
    unit = sample.units[i] if sample.units else ""
    return unit, f"Hardness ratio, {hardness}" if name == "hr" and hardness else name


def as_measured(sample: Sample, i: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A column in the source's units, and its errors below and above: NaN where there are none.

    The errors of a ratio, or of a value that was measured as a logarithm, are to first order.
    """
    values = 10.0 ** sample.values[:, i] if sample.logged[i] else sample.values[:, i]
    if sample.errors is None:
        return values, np.nan * values, np.nan * values
    errors = sample.measurements or Errors.normal(sample.values, sample.errors)
    sides = np.array([errors.below[:, i], errors.above[:, i]])
    if errors.linear[i]:
        divisor, divisor_error = (each[:, i] for each in errors.divisors)
        divisor = np.where(divisor > 0, divisor, np.nan)
        values = np.where(np.isnan(values), errors.measured[:, i] / divisor, values)
        sides = np.copysign(np.hypot(sides, values * divisor_error), sides) / divisor
    elif sample.logged[i]:
        sides = sides * values * LN10
    return values, sides[0], sides[1]


def catalogue(
    sample: Sample,
    model: str,
    likeliest: pd.Series,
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
        (values, below, above), (unit, about) = as_measured(sample, i), _about(sample, i)
        add(name, _tidy(values) if logged else values, about, unit, ours=False)
        if not np.array_equal(below, above, equal_nan=True):
            add(f"{name}_error_lower", _tidy(below), f"Standard error below {name}", unit)
            add(f"{name}_error_upper", _tidy(above), f"Standard error above {name}", unit)
        elif not np.isnan(below).all():
            add(f"{name}_error", _tidy(below), f"Standard error of {name}", unit)
        if sample.limits is not None and sample.limits[:, i].any():
            signs = np.array(["", ">", "<"])[sample.limits[:, i]]
            add(f"{name}_limit", signs, f"Whether {name} is a lower (>) or upper (<) limit")
    if sample.weights is not None:
        add("weight", sample.weights, "Weight of the row")
    for name, column in () if sample.covariates is None else sample.covariates.items():
        add(name, column.array, f"Covariate {name}")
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
