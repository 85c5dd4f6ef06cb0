"""The priors of the built-in models, and the law that they give each variable."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from grbmix.models.checks import GrbmixError
from grbmix.models.spec import Model
from grbmix.models.variables import shapes

DIRICHLET, STUDENT, NORMAL, GAMMA, BETA = range(5)
STUDENT_DEGREES = 4


class Law(NamedTuple):
    """Dirichlet(a), Student-t(4, a, b), Normal(a, b), Gamma(a, rate b) or Beta(a, b)."""

    kind: int
    a: np.ndarray
    b: np.ndarray


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


@dataclass(frozen=True)
class Priors:
    """Weakly informative priors. Each value is one number, or a list with one for each class.

    They are stated for standardised columns (median 0, interquartile range that of a standard
    normal), so they follow the data's scale. m, L and ℓ are those of `models.parameters`. A class's
    value for its centre, widths or shape may itself be a list, with one number for each column.
    """

    concentration: Any = 2.0
    """weights ~ Dirichlet(concentration)."""
    centre_sd: Any = 3.0
    """Each entry of a centre m ~ Student-t(4, centre_mean, centre_sd)."""
    width_median: Any = 0.6
    width_spread: Any = 1.0
    """log L_ii ~ Normal(log width_median, width_spread)."""
    tilt_sd: Any = 1.0
    """L_ij / L_ii ~ Student-t(4, 0, tilt_sd), which sets the correlations."""
    shape_sd: Any = 3.0
    """Each entry of ℓ, and so of the shape λ, ~ Normal(0, shape_sd)."""
    nu_shape: Any = 2.0
    nu_rate: Any = 0.1
    """ν ~ Gamma(nu_shape, rate nu_rate)."""
    background_odds: Any = 0.05
    """The background's share ~ Beta(1, 1 / background_odds)."""
    slope_sd: Any = 1.0
    """Each slope of a log weight or a centre, if standardised, ~ Normal(0, slope_sd)."""
    centre_mean: Any = 0.0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            given, signed = getattr(self, name), name == "centre_mean"
            try:
                value = np.asarray(given).astype(float, casting="same_kind")
            except (TypeError, ValueError):
                value = np.array(np.nan)
            if not (value.size and np.isfinite(value).all() and (signed or (value > 0).all())):
                wanted = "a finite number" if signed else "above zero"
                raise GrbmixError(f"the prior's {name} must be {wanted}, not {given!r}")
            object.__setattr__(self, name, _as_tuples(value.tolist()))

    def laws(self, model: Model, d: int) -> dict[str, Law]:
        """For each variable of `models.variables`, with arguments of the variable's shape."""
        recipes: dict[str, tuple] = {
            "weights": (DIRICHLET, "concentration", 1.0),
            "standard_centres": (STUDENT, "centre_mean", "centre_sd"),
            "log_widths": (NORMAL, "width_median", "width_spread"),
            "tilts": (STUDENT, 0.0, "tilt_sd"),
            "skews": (NORMAL, 0.0, "shape_sd"),
            "nu": (GAMMA, "nu_shape", "nu_rate"),
            "background": (BETA, 1.0, "background_odds"),
            "standard_weight_slopes": (NORMAL, 0.0, "slope_sd"),
            "standard_location_slopes": (NORMAL, 0.0, "slope_sd"),
        }

        def filled(source: str | float, shape: tuple) -> np.ndarray:
            value = np.array(getattr(self, source) if isinstance(source, str) else source)
            if value.shape != shape[: value.ndim]:
                raise GrbmixError(
                    f"the prior's {source} has shape {value.shape}, but what it describes in "
                    f"{model} has shape {shape}: give one number, or one for each class that has "
                    "its own"
                )
            return np.broadcast_to(value.T, shape[::-1]).T

        laws = {}
        for name, shape in shapes(model, d).items():
            kind, first, second = recipes[name]
            a, b = filled(first, shape), filled(second, shape)
            laws[name] = Law(
                kind, np.log(a) if name == "log_widths" else a, 1 / b if kind == BETA else b
            )
        return laws


def checked_priors(priors: Any) -> Priors:
    """These priors, or the defaults for None."""
    if not (priors is None or isinstance(priors, Priors)):
        raise GrbmixError(f"priors must be a Priors, not {priors!r}: flat priors have no posterior")
    return priors or Priors()
