"""One column's errors on the scale where they are normal, and how columns' errors combine."""

from dataclasses import dataclass, replace

import numpy as np

from grbmix.models.observations import Errors


def in_quadrature(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """√(a² + b²), made negative where either error is, so that a bad error is not hidden."""
    return np.where((first < 0) | (second < 0), -1, 1) * np.hypot(first, second)


@dataclass(frozen=True)
class Noise:
    """A column of `Errors`, for every row of a table. Arrays are (n,)."""

    linear: bool
    measured: np.ndarray
    below: np.ndarray
    above: np.ndarray
    divisor: np.ndarray | None = None
    divisor_error: np.ndarray | None = None

    @property
    def is_informative(self) -> np.ndarray:
        """Which cells say something of the true value even if they are not positive."""
        known = np.isfinite(self.measured) & (self.below > 0) & (self.above > 0)
        if self.divisor is not None and self.divisor_error is not None:
            known &= np.isfinite(self.divisor) & (self.divisor_error > 0)
        return known

    def without(self, gaps: np.ndarray) -> "Noise":
        if not gaps.any():
            return self
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return Noise(self.linear, **{name: np.where(gaps, np.nan, x) for name, x in arrays.items()})


def side_by_side(columns: list[Noise], rows: np.ndarray | slice) -> Errors:
    def stacked(name: str, default: float = np.nan) -> np.ndarray:
        arrays = np.broadcast_arrays(
            *(default if (x := getattr(each, name)) is None else x[rows] for each in columns)
        )
        return np.column_stack(arrays)

    linear, below = tuple(each.linear for each in columns), stacked("below")
    above = below if all(each.below is each.above for each in columns) else stacked("above")
    errors = Errors(linear, stacked("measured"), below, above)
    if all(each.divisor is None for each in columns):
        return errors
    return replace(errors, divisor=stacked("divisor", 1), divisor_error=stacked("divisor_error", 0))
