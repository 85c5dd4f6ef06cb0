"""Figures from Zhang, Luo, Huang, Gong and Wu (2022), arXiv:2210.16864. They are only displayed."""

from dataclasses import dataclass

MOCK_SIZE = 3255
PARAMETERS = {"N": (6, -1), "SN": (8, -1), "T": (6, 0), "ST": (8, 0)}
"""a and b in aK + b."""


@dataclass(frozen=True)
class Published:
    family: str
    """The family of its best model, from which it draws mocks."""
    bursts: int
    under_2_s: int
    best_of_one: str
    second_family: str
    gap_of_one: float
    """BIC(2) − BIC(3) in that family."""
    best_of_many: str
    gap_of_many: float | None
    members: dict[str, dict[str, int]]
    mocks_preferring_2: dict[int, float]
    """Percent, by the number of components drawn from."""


PUBLISHED = {
    "batse": Published(
        family="T",
        bursts=1954,
        under_2_s=466,
        best_of_one="3T",
        second_family="N",
        gap_of_one=8.622,
        best_of_many="3T",
        gap_of_many=None,
        members={"3T": {"short": 500, "intermediate": 385, "long": 1069}},
        mocks_preferring_2={2: 100.0, 3: 99.58},
    ),
    "swift": Published(
        family="N",
        bursts=1365,
        under_2_s=118,
        best_of_one="3N",
        second_family="T",
        gap_of_one=46.584,
        best_of_many="3N",
        gap_of_many=None,
        members={"3N": {"short": 92, "intermediate": 507, "long": 766}},
        mocks_preferring_2={2: 99.86, 3: 96.08},
    ),
    "fermi": Published(
        family="N",
        bursts=2310,
        under_2_s=372,
        best_of_one="2N",
        second_family="T",
        gap_of_one=-1.968,
        best_of_many="3N",
        gap_of_many=5.317,
        members={
            "2N": {"short": 461, "long": 1849},
            "3N": {"short": 419, "intermediate": 625, "long": 1266},
        },
        mocks_preferring_2={2: 99.9, 3: 99.72},
    ),
}
