"""`Audit`: the support for each number of classes under every choice, and what it comes to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from grbmix.inference.auditing.artefacts import wording
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.verdict import is_proper
from grbmix.inference.sample import Sample

AS_GIVEN, INFLUENTIAL = "as given", "without influential rows"
CRITERIA = ("ICL", "LOO", "evidence")
BRIGHT, FAINT = "bright half", "faint half"
_LOWER_BOUNDS = (BRIGHT, FAINT, "ICL")
"""These can miss a real class: one that lies in the other half, is too small for half of the rows
to show, or overlaps another. So they rule out only numbers that are too low."""
_MOST_NAMED = 8
_LEGEND = (
    "Under each K: how far the best model with K classes trails the best of all, in BIC or on its "
    "scale, ± the sampling error. *: within two errors, so allowed. -: no such fit. A component of "
    "a few outliers is not a class. Compare along a row, never down a column."
)


def _listed(items: Iterable[object], last: str = "and") -> str:
    *others, final = map(str, items)
    return f"{', '.join(others)} {last} {final}" if others else final


def _classes(counts: Iterable[int]) -> str:
    counts = sorted(counts)
    return f"{_listed(counts, 'or')} {'class' if counts == [1] else 'classes'}"


def _quoted(choices: Iterable[object]) -> str:
    return _listed(f'"{choice}"' for choice in choices)


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Shown):
    """Each choice changes one thing, and is ranked on its own rows."""

    given: Comparison
    """The fits of the data as given."""
    standings: dict[str, pd.DataFrame]
    """For each choice or criterion, a row for each model, best first."""
    sizes: dict[str, int]
    """The number of rows under each."""
    skipped: dict[str, str]
    """The reason for each that was not tried."""
    influential: pd.DataFrame
    """The rows that "without influential rows" leaves out."""
    coincidences: pd.DataFrame
    """Classes that coincide with a column that was not fitted, under each choice.
    `is_label` marks a column that names all the large classes, as a known answer would."""
    at_edge: tuple[str, ...] = ()
    """The choices under which the largest model won, so that more classes are not ruled out."""
    doubts: tuple[str, ...] = ()

    @property
    def sample(self) -> Sample:
        return self.given.sample

    @property
    def artefacts(self) -> pd.DataFrame:
        """The coincidences that are a cause for alarm."""
        return self.coincidences[~self.coincidences.is_label.astype(bool)]

    @cached_property
    def models(self) -> pd.DataFrame:
        """A row for each choice and model."""
        return pd.concat(self.standings, names=["choice"])

    @cached_property
    def support(self) -> pd.DataFrame:
        """A row for each choice and number of classes: its best contender, or else best model."""
        rows = {
            choice: table.sort_values("contender", ascending=False, kind="stable")
            .reset_index()
            .groupby("classes")[["model", "delta", "error", "contender"]]
            .first()
            for choice, table in self.standings.items()
        }
        return pd.concat(rows, names=["choice"]).rename(columns={"contender": "allowed"})

    @cached_property
    def _allowed(self) -> dict[str, set[int]]:
        return {name: set(t.classes[t.contender]) for name, t in self.standings.items()}

    def _can_keep(self, choice: str, classes: int) -> bool:
        allowed = self._allowed[choice]
        is_bound = choice.startswith(_LOWER_BOUNDS) or choice in self.at_edge
        return classes >= min(allowed) if is_bound else classes in allowed

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each choice. It `changes` the answer if it rules out the number of classes
        that is best for the data as given."""
        first = self.standings[AS_GIVEN].classes.iloc[0]
        rows = {
            choice: {
                "rows": self.sizes[choice],
                "best": table.index[0],
                "classes": table.classes.iloc[0],
                "allowed": ", ".join(map(str, sorted(self._allowed[choice]))),
                "contenders": ", ".join(table.index[table.contender]),
                "changes": not self._can_keep(choice, first),
            }
            for choice, table in self.standings.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("choice")

    def _best(self, choice: str) -> str:
        row = self.standings[choice].iloc[0]
        more = f" ({_classes([row.classes])} and outliers)" if row.classes < row.components else ""
        return f"{row.name}{more}"

    def _throughout(self) -> list[str]:
        choices = [name for name in self.standings if name not in CRITERIA]
        always = [k for k in self._allowed[AS_GIVEN] if all(self._can_keep(c, k) for c in choices)]
        never = set.intersection(
            *(set(self.standings[c].classes) - self._allowed[c] for c in choices)
        )
        tried = f"all {len(choices)} choices" if len(choices) > 1 else "the one choice tried"
        if len(always) == 1:
            holds = f"Only {_classes(always)} can be kept under {tried}."
        elif always:
            holds = f"Under {tried}, there may be {_classes(always)}: BIC cannot tell."
        else:
            holds = f"No number of classes holds under {tried}."
        return [holds, *([f"None of them allows {_classes(never)}."] if never else [])]

    def _differences(self) -> list[str]:
        table, sentences = self.table, []
        first = table.classes[AS_GIVEN]
        for choice in table.index[table.changes]:
            trailing, outcome = self.support.loc[choice], f"no fit has {_classes([first])}"
            if first in trailing.index:
                lead = f"{trailing.delta[first]:.1f} ± {trailing.error[first]:.1f}"
                outcome = f"it leads {_classes([first])} by {lead}"
            sentences.append(
                f'"{choice}" changes the answer: {self._best(choice)} is best, and {outcome}.'
            )
        if not sentences:
            sentences.append("No choice or criterion clearly calls for another answer.")
        allows = pd.Series({choice: first in each for choice, each in self._allowed.items()})
        if len(fewer := table[~table.changes & ~allows]):
            shown = _listed(f'{k} under "{choice}"' for choice, k in fewer.classes.items())
            sentences.append(f"Fewer show where a real class can be missed: {shown}.")
        for _, rows in table[allows & (table.classes != first)].groupby("classes"):
            sentences.append(
                f"A model with {_classes([rows.classes.iloc[0]])} leads, but not clearly, under "
                f"{_quoted(rows.index)}."
            )
        if edge := self.at_edge:
            where = _quoted(edge) if len(edge) < 4 else f"{len(edge)} choices"
            sentences.append(f"The largest model tried wins under {where}, so more may fit better.")
        return sentences

    def _rows_that_matter(self) -> list[str]:
        grid, sentences = self.given, []
        for rival in [fit for fit in grid.ranked[1:] if is_proper(fit)][:1]:
            lead = grid.leads[rival.name]
            sentences += [
                f"Row {row} alone supplies {pull:.1f} of its lead of {lead} over {rival.name}."
                for row, pull in lead.carriers.items()
            ]
        if (best := self.table.best.get(INFLUENTIAL, grid.best.name)) != grid.best.name:
            names = list(self.influential.index[:_MOST_NAMED])
            more = len(self.influential) - len(names)
            rows = _listed([*names, f"{more} more"] if more else names)
            sentences.append(
                f"Without {'row' if len(names) == 1 else 'rows'} {rows}, {best} leads."
            )
        return sentences

    def _coinciding(self) -> list[str]:
        """For each column, the first choice that shows an artefact, and the one that does best."""
        found = self.artefacts
        surest = found.sort_values("chance").drop_duplicates("column").index
        told = found[~found.duplicated("column") | found.index.isin(surest)]
        told = told.drop_duplicates(["column", "rows", "share"])
        sentences = [
            f'Possible artefact: under "{row["choice"]}", {row["share"]:.0%} of the {row["rows"]} '
            f"rows in {row['model']}'s {row['class']} have {wording(row['column'], row['value'])}, "
            f"against {row['share_against']:.0%} of {row['against']}."
            for row in told.to_dict("records")
        ] or ["No small class or split coincides with a category, a flag or a blank."]
        labels = self.coincidences.column[self.coincidences.is_label.astype(bool)].unique()
        return sentences + [
            f"The column {column} names the classes: they are as real as the difference it records."
            for column in labels
        ]

    @property
    def verdict(self) -> str:
        """What holds throughout, what changes the answer, and what looks like an artefact."""
        opening = (
            f"As given, {self._best(AS_GIVEN)} is best, and the data allow "
            f"{_classes(self._allowed[AS_GIVEN])}."
        )
        findings = [*self._rows_that_matter(), *self._throughout(), *self._differences()]
        return " ".join([opening, *findings, *self._coinciding(), *self.doubts])

    def blocks(self) -> list[Block]:
        cells = [
            f"{f'{row.delta:.0f}±{row.error:.0f}' if row.error else 'best'}"
            + ("*" if row.allowed else " ")
            for row in self.support.itertuples()
        ]
        by_count = pd.Series(cells, self.support.index).unstack(fill_value="- ")
        by_count = by_count.sort_index(axis=1).rename(columns="K={}".format)
        shown = self.table[["rows", "best"]].join(by_count)
        skipped = [f"Skipped {choice}: {reason}." for choice, reason in self.skipped.items()]
        return [repr(self.sample), shown, "\n".join([_LEGEND, *skipped]), self.verdict]
