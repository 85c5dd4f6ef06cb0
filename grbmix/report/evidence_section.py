"""The section on the evidence."""

from functools import partial
from typing import TYPE_CHECKING

from grbmix.figures.evidence_plot import plot_evidence
from grbmix.report.section import Picture, Section

if TYPE_CHECKING:
    from grbmix.inference.bayes.evidence import Evidence


def of_evidence(found: "Evidence") -> list[Section]:
    caption = (
        "The probability of each number of components, by family, with Monte Carlo errors. "
        "Triangles show it under narrower and wider priors."
    )
    section = Section(
        found,
        "The evidence",
        found.verdict,
        found.blocks()[1:-1],
        [Picture("evidence", caption, partial(plot_evidence, found))],
        tables={"evidence": found.table, "components": found.sensitivity},
        listings={"averaged-memberships": found.memberships},
        sample=found.sample,
    )
    return [section]
