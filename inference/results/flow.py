"""How one model's classes divide among another's."""

from dataclasses import dataclass

import pandas as pd

from grbmix.inference.results.display import Block, Shown


@dataclass(frozen=True, eq=False, repr=False)
class MembershipFlow(Shown):
    """Tables have the first model's classes as rows, and the second's as columns."""

    names: tuple[str, str]
    counts: pd.DataFrame
    """Rows counted by their likeliest class under each model."""
    expected: pd.DataFrame
    """The same, with rows shared out by their probabilities, taken as independent."""
    changed: pd.DataFrame
    """The rows whose likeliest class changes, with its probability before and after."""

    def blocks(self) -> list[Block]:
        heading = (
            f"How the classes of {self.names[0]} (down) divide among those of "
            f"{self.names[1]} (across):"
        )
        return [
            heading,
            self.counts,
            f"{len(self.changed):,} of {self.counts.to_numpy().sum():,} rows change class.",
        ]


def flow_between(
    names: tuple[str, str], before: pd.DataFrame, after: pd.DataFrame
) -> MembershipFlow:
    """From two models' memberships of the same rows, in the same order."""
    after = after.set_axis(before.index)
    moves = pd.DataFrame(
        {
            "from": before.idxmax(axis=1),
            "from_probability": before.max(axis=1),
            "to": after.idxmax(axis=1),
            "to_probability": after.max(axis=1),
        }
    )
    counts = pd.crosstab(moves["from"], moves["to"]).reindex(
        before.columns, columns=after.columns, fill_value=0
    )
    heirs = {
        name: name if name in after and not name[-1].isdigit() else counts.loc[name].idxmax()
        for name in before
    }
    changed = moves[moves["from"].map(heirs) != moves["to"]]
    return MembershipFlow(names, counts, before.T @ after, changed)
