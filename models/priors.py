"""The priors of the Bayesian model."""

from dataclasses import dataclass, fields
from math import isfinite
from numbers import Real

from grbmix.models.checks import GrbmixError


@dataclass(frozen=True)
class Priors:
    """Weakly informative priors, the same for every component.

    They are stated for standardised columns (median 0, interquartile range that of a standard
    normal), so they follow the data's scale. m, L and ℓ are those of `models.parameters`.
    """

    concentration: float = 2.0
    """weights ~ Dirichlet(concentration)."""
    centre_sd: float = 3.0
    """Each entry of a centre m ~ Student-t(4, 0, centre_sd)."""
    width_median: float = 0.6
    width_spread: float = 1.0
    """log L_ii ~ Normal(log width_median, width_spread)."""
    tilt_sd: float = 1.0
    """L_ij / L_ii ~ Student-t(4, 0, tilt_sd), which sets the correlations."""
    shape_sd: float = 3.0
    """Each entry of ℓ, and so of the shape λ, ~ Normal(0, shape_sd)."""
    nu_shape: float = 2.0
    nu_rate: float = 0.1
    """ν ~ Gamma(nu_shape, rate nu_rate)."""
    background_odds: float = 0.05
    """The background's share ~ Beta(1, 1 / background_odds)."""
    slope_sd: float = 1.0
    """Each slope of a log weight or a centre, if standardised, ~ Normal(0, slope_sd)."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not (isinstance(value, Real) and isfinite(value) and float(value) > 0):
                raise GrbmixError(f"the prior's {field.name} must be above zero, not {value!r}")
