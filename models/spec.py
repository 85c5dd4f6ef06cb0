"""What a model is: a number of components, and a table of parameter blocks.

The count of parameters, the optimiser's coordinates, the priors, the sampler's vector, the rows
of parameter tables and which models are nested all follow from `Model.blocks`.
"""

import re
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from grbmix.models.checks import MAX_COMPONENTS, GrbmixError, whole_number
from grbmix.models.parameters import FACTOR, Parts, unpack

SCALES = ("full", "tied", "diagonal", "spherical")


class Family(Enum):
    """Two switches: skewed, and heavy-tailed."""

    N = (False, False)
    SN = (True, False)
    T = (False, True)
    ST = (True, True)

    def __init__(self, skewed: bool, heavy: bool) -> None:
        self.skewed = skewed
        self.heavy = heavy

    @classmethod
    def of(cls, skewed: bool, heavy: bool) -> "Family":
        return cls[["N", "SN", "T", "ST"][skewed + 2 * heavy]]

    @classmethod
    def parse(cls, name: str) -> "Family":
        try:
            return cls[str(name).strip().upper()]
        except KeyError:
            raise GrbmixError(f"unknown family {name!r}: choose from N, SN, T and ST") from None


class Scope(IntEnum):
    """Who has a block's parameters. Each scope is a special case of the next."""

    ABSENT = 0
    SHARED = 1
    EACH = 2


class Block(NamedTuple):
    """One kind of parameter."""

    name: str
    """Its name in a `Mixture` and in a posterior."""
    part: str
    """Its name in `Parts`, which says where it lies in `theta`."""
    scope: Scope
    pattern: np.ndarray
    """Numbers one component's entries from 0. Equal numbers are one parameter, and −1 is none."""
    relative: bool = False
    """Whether only the differences between components matter."""

    @property
    def size(self) -> int:
        """Its parameters in one component."""
        return int(self.pattern.max(initial=-1)) + 1

    def copies(self, components: int) -> int:
        """How many free sets of them a mixture has."""
        return (0, 1, components - self.relative)[self.scope]


def _numbered(free: np.ndarray) -> np.ndarray:
    return np.where(free, np.cumsum(free).reshape(np.shape(free)) - 1, -1)


@dataclass(frozen=True)
class Model:
    """Written as in "2ST", "3N-tied", "2T-nu" (a ν for each component) or "2N+bg"."""

    components: int
    family: Family
    scales: str = "full"
    own_nu: bool = False
    background: bool = False
    on_weights: tuple[bool, ...] = ()
    """For each covariate, whether the weights depend on it,"""
    on_locations: tuple[bool, ...] = ()
    """and whether the locations do."""

    def __post_init__(self) -> None:
        whole_number("the number of components", self.components, 1, MAX_COMPONENTS)
        if self.scales not in SCALES:
            raise GrbmixError(f"unknown scales {self.scales!r}: choose from {', '.join(SCALES)}")
        object.__setattr__(self, "own_nu", self.own_nu and self.family.heavy)

    @classmethod
    def parse(cls, name: str) -> "Model":
        form = r"(\d{1,9})\s*([a-z]+)(?:-(full|tied|diag(?:onal)?|spherical))?(-nu)?(\+bg)?"
        match = re.fullmatch(form, str(name).strip(), re.IGNORECASE)
        if not match:
            raise GrbmixError(
                f"unknown model {name!r}: give a count and a family, such as 2ST, and then any of "
                "-tied, -diagonal or -spherical; -nu; +bg"
            )
        scales = next(each for each in SCALES if each.startswith((match[3] or "").lower()))
        return cls(int(match[1]), Family.parse(match[2]), scales, bool(match[4]), bool(match[5]))

    def __str__(self) -> str:
        endings = {f"-{self.scales}": self.scales != "full", "-nu": self.own_nu}
        endings["+bg"] = self.background
        suffix = "".join(ending for ending, applies in endings.items() if applies)
        return f"{self.components}{self.family.name}{suffix}"

    @property
    def covariates(self) -> int:
        return len(self.on_weights)

    def blocks(self, d: int) -> tuple[Block, ...]:
        """The table of parameter blocks, for d columns. Absent ones are listed too."""
        return _blocks(self, d)

    def present(self, d: int) -> list[Block]:
        return [block for block in self.blocks(d) if block.scope]

    def parameters(self, columns: int) -> int:
        """The number of free parameters."""
        return sum(block.size * block.copies(self.components) for block in self.blocks(columns))

    def slots(self, d: int, reference: int | None = None) -> np.ndarray:
        """In the layout of `theta`: the number of the coordinate that moves each entry, or −1.

        With a `reference` component, whose relative blocks stay still, there are exactly as many
        coordinates as parameters.
        """
        return _slots(self, d, reference)

    def contains(self, other: "Model") -> bool:
        """Whether `other` is this model or a special case of it."""
        pairs = zip(self.blocks(2), other.blocks(2), strict=True)
        return self.components >= other.components and all(
            not theirs.scope
            or (
                ours.size >= theirs.size
                and ours.pattern.shape == theirs.pattern.shape
                and bool((ours.pattern >= 0)[theirs.pattern >= 0].all())
                and ours.scope >= min(theirs.scope, other.components)
            )
            for ours, theirs in pairs
        )

    def submodels(self) -> list["Model"]:
        """Itself, and the models that it contains with fewer components or a simpler family."""
        return list(_submodels(self))


@cache
def _blocks(model: Model, d: int) -> tuple[Block, ...]:
    def each_if(present: bool) -> Scope:
        return Scope.EACH if present else Scope.ABSENT

    one, row, eye = np.array(0), np.arange(d), np.eye(d, dtype=bool)
    factor = {"diagonal": _numbered(eye), "spherical": eye - 1}.get(
        model.scales, _numbered(np.tri(d, dtype=bool))
    )
    tails = Scope.EACH if model.own_nu else Scope(model.family.heavy)
    on_weights = _numbered(np.array(model.on_weights, dtype=bool))
    on_locations = _numbered(np.outer(model.on_locations, np.ones(d)) > 0)
    return (
        Block("weights", "log_weights", Scope.EACH, one, relative=True),
        Block("locations", "centres", Scope.EACH, row),
        Block("scales", "factors", Scope.SHARED if model.scales == "tied" else Scope.EACH, factor),
        Block("shapes", "skews", each_if(model.family.skewed), row),
        Block("nu", "etas", tails, one),
        Block("background", "background", Scope(model.background), one),
        Block("weight_slopes", "weight_slopes", each_if(any(model.on_weights)), on_weights, True),
        Block("location_slopes", "centre_slopes", each_if(any(model.on_locations)), on_locations),
    )


@cache
def _slots(model: Model, d: int, reference: int | None) -> np.ndarray:
    slots = np.full((model.components, FACTOR + d + 2 * model.covariates, d), -1, np.int32)
    parts: Parts = unpack(slots)
    first = 0
    for block in model.present(d):
        for k in range(model.components):
            if block.relative and k == reference:
                continue
            getattr(parts, block.part)[k] = np.where(block.pattern < 0, -1, first + block.pattern)
            if block.scope is Scope.EACH or k == model.components - 1:
                first += block.size
    return slots


@cache
def _submodels(model: Model) -> tuple[Model, ...]:
    candidates = (
        replace(model, components=k, family=family, own_nu=own_nu)
        for k in range(1, model.components + 1)
        for family in Family
        for own_nu in (False, model.own_nu)
    )
    return tuple(other for other in dict.fromkeys(candidates) if model.contains(other))
