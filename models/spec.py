"""Families, and models: a family with a number of components."""

import re
from dataclasses import dataclass
from enum import Enum

from grbmix.models.checks import MAX_COMPONENTS, GrbmixError, whole_number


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

    def contains(self, other: "Family") -> bool:
        """Whether `other` is this family or a special case of it."""
        return self.skewed >= other.skewed and self.heavy >= other.heavy


@dataclass(frozen=True)
class Model:
    """A family and a number of components, written as in "2ST"."""

    components: int
    family: Family

    def __post_init__(self) -> None:
        whole_number("the number of components", self.components, 1, MAX_COMPONENTS)

    @classmethod
    def parse(cls, name: str) -> "Model":
        match = re.fullmatch(r"\s*(\d{1,9})\s*([A-Za-z]+)\s*", str(name))
        if not match:
            raise GrbmixError(f"unknown model {name!r}: give a count and a family, such as 2ST")
        return cls(int(match[1]), Family.parse(match[2]))

    def __str__(self) -> str:
        return f"{self.components}{self.family.name}"

    def parameters(self, columns: int) -> int:
        """The number of free parameters."""
        each = 1 + columns * (1 + self.family.skewed) + columns * (columns + 1) // 2
        return self.components * each - 1 + self.family.heavy

    def contains(self, other: "Model") -> bool:
        """Whether `other` is this model or a special case of it."""
        return self.components >= other.components and self.family.contains(other.family)

    def submodels(self) -> list["Model"]:
        """Every model that this one contains, each after those that it contains in turn."""
        counts = range(1, self.components + 1)
        return [
            Model(k, family) for k in counts for family in Family if self.family.contains(family)
        ]
