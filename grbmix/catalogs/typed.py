"""A sample from durations and hardnesses that are given directly."""

from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.observations import Errors
from grbmix.tables.units import factor

_SIDES = {">": 1, "<": -1}


def _in_seconds(time: Any, beside: Any = None) -> Any:
    """A Quantity, or a list of them, as plain seconds. Other values are seconds already."""
    if isinstance(time, list | tuple):
        return [_in_seconds(each, beside) for each in time]
    if (unit := getattr(time, "unit", None)) is None:
        if time is not None and getattr(beside, "unit", None) is not None:
            raise GrbmixError("t90 has a unit, so t90_err needs one too")
        return time
    if (seconds := factor(str(unit), "s")) is None:
        raise GrbmixError(f"a duration cannot be in {str(unit)!r}: give a unit of time")
    return np.asarray(time) * seconds


def _fields(given: Any, errors: Any) -> list[np.ndarray]:
    """One quantity's values, the sides of its limits, and its errors below and above."""
    values, sides = np.atleast_1d(given), np.zeros(1)
    if values.dtype.kind in "OU":
        texts = ["nan" if cell is None else str(cell).strip() for cell in values]
        sides = np.array([_SIDES.get(text[:1], 0) for text in texts])
        values = np.array([text[1:] if text[:1] in _SIDES else text for text in texts])
    sizes = np.atleast_2d(np.asarray(0 if errors is None else errors, dtype=float))
    if values.ndim > 1 or sizes.ndim > 2 or len(sizes) > 2:
        raise ValueError
    return [values.astype(float), sides, sizes[0], sizes[-1]]


def typed_bursts(t90: Any, hr: Any, t90_err: Any, hr_err: Any) -> Sample:
    """NaN or None in a list is a gap, and text such as ">360" a limit."""
    given = {"t90": (_in_seconds(t90), _in_seconds(t90_err, t90)), "hr": (hr, hr_err)}
    for name, (value, error) in given.items():
        if value is None and error is not None:
            raise GrbmixError(f"{name}_err was given without {name}")
    columns = tuple(name for name, (value, _) in given.items() if value is not None)
    try:
        fields = np.broadcast_arrays(*(x for name in columns for x in _fields(*given[name])))
    except (TypeError, ValueError):
        raise GrbmixError(
            "t90, hr and their errors must be numbers, or lists of one length"
        ) from None
    values, sides, below, above = (np.column_stack(fields[i::4]) for i in range(4))
    for name, column in zip(columns, values.T, strict=True):
        if (column <= 0).any():
            raise GrbmixError(
                f"{name} must be above zero: give the value itself, not its logarithm"
            )
    logged = (True,) * len(columns)
    return Sample(
        np.log10(values),
        pd.RangeIndex(len(values)),
        columns,
        logged,
        limits=sides.astype(np.int8),
        measurements=Errors(logged, values, below, above),
    )
