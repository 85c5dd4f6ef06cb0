"""The options that every fit shares."""

from dataclasses import dataclass
from numbers import Real

from grbmix.models.checks import GrbmixError, whole_number

METHODS = ("both", "em", "map")
PROTOCOLS = ("maximum", "paper")


@dataclass(frozen=True)
class Settings:
    """How models are fitted. `fit`, `compare` and the studies take these as keywords."""

    method: str = "both"
    """With "both", EM searches and PyMC's MAP checks it. "em" and "map" run alone."""
    protocol: str = "maximum"
    """With "paper", one k-means start of plain EM is loosely stopped, and no MAP runs."""
    errors: bool = False
    """Whether each row is a draw from the mixture plus noise with the row's own errors."""
    starts: int | None = None
    """Starts for each model. By default, they go on until they stop finding better maxima."""
    max_iterations: int = 2000
    max_shape: float = 20.0
    """The bound on |λ|."""
    min_members: float = 0.0
    """Maxima with a smaller component than this do not count."""
    background: bool = False
    """Whether every model has a flat component for outliers."""
    weights_on: tuple[str, ...] = ()
    """The covariates on which the classes' weights depend,"""
    locations_on: tuple[str, ...] = ()
    """and those on which their locations do."""
    effort: int = 24
    """How hard the search tries: see `maximum.effort`."""

    def __post_init__(self) -> None:
        for name, choices in ("method", METHODS), ("protocol", PROTOCOLS):
            if getattr(self, name) not in choices:
                raise GrbmixError(
                    f"unknown {name} {getattr(self, name)!r}: choose from {', '.join(choices)}"
                )
        if self.protocol == "paper" and self.method == "map":
            raise GrbmixError("the paper's protocol is an EM procedure: it cannot use method map")
        if self.errors not in (True, False):
            raise GrbmixError(
                "errors is True or False: give the values as error columns of the data"
            )
        if self.background not in (True, False):
            raise GrbmixError(f"background is True or False, not {self.background!r}")
        for name in "weights_on", "locations_on":
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        whole_number("effort", self.effort, 1, 1000)
        if self.starts is not None:
            whole_number("starts", self.starts, 1, 1_000_000)
        whole_number("max_iterations", self.max_iterations, 1, 100_000)
        if not (isinstance(self.max_shape, Real) and 0.1 <= self.max_shape <= 1000):
            raise GrbmixError(f"max_shape must be between 0.1 and 1000, not {self.max_shape!r}")
        if not (isinstance(self.min_members, Real) and self.min_members >= 0):
            raise GrbmixError(f"min_members must be 0 or more, not {self.min_members!r}")

    @property
    def label(self) -> str:
        """What to add to a model's name, so that unlike fits are never mistaken for each other."""
        additions = {
            " with measurement errors": self.errors,
            f" with weights on {', '.join(self.weights_on)}": self.weights_on,
            f" with locations on {', '.join(self.locations_on)}": self.locations_on,
            " by the paper's protocol": self.protocol == "paper",
        }
        return "".join(words for words, applies in additions.items() if applies)
