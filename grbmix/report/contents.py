"""Which sections a list of results gets.

Any result that is `Shown` gets a plain section. To give it figures, write a function that returns
its `Section`s, and name it in `_SECTIONS`.
"""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from grbmix.inference.results.display import Block, Shown
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.report import model_sections as models
from grbmix.report import paper_sections as paper
from grbmix.report import study_sections as studies
from grbmix.report.audit_section import of_audit
from grbmix.report.evidence_section import of_evidence
from grbmix.report.section import Section

# By the class's name, so that a report of fits does not import what posteriors need.
_SECTIONS: dict[str, Callable[[Any], list[Section]]] = {
    "Fit": models.of_fit,
    "Comparison": models.of_comparison,
    "Sensitivity": models.of_sensitivity,
    "Posterior": models.of_posterior,
    "PosteriorComparison": models.of_posteriors,
    "Evidence": of_evidence,
    "Audit": of_audit,
    "MembershipFlow": models.of_flow,
    "Classification": models.of_classification,
    "Replicates": studies.of_replicates,
    "Bootstrap": studies.of_bootstrap,
    "MockStudy": studies.of_mocks,
    "LikelihoodRatioTest": studies.of_test,
    "GoodnessOfFit": studies.of_goodness,
    "Reproduction": paper.of_reproduction,
}


def plain_section(result: Shown) -> Section:
    """What a result prints, with its `verdict`, `table` and `sample` if it has them."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(result).__name__).lower()
    table = getattr(result, "table", None)
    return Section(
        result,
        words.capitalize(),
        getattr(result, "verdict", ""),
        result.blocks(),
        tables={words.replace(" ", "-"): table} if isinstance(table, pd.DataFrame) else {},
        sample=getattr(result, "sample", None),
    )


def _of_result(result: Any) -> list[Section]:
    kind = type(result).__name__
    if kind in _SECTIONS:
        return _SECTIONS[kind](result)
    if isinstance(result, Shown):
        return [plain_section(result)]
    raise GrbmixError(f"cannot report on a {kind}: give a Sample, {', '.join(_SECTIONS)}")


def _of_samples(samples: list[Sample]) -> Section:
    blocks: list[Block] = []
    listings = {}
    for i, sample in enumerate(samples, 1):
        blocks.append(repr(sample))
        if len(sample.dropped):
            name = "dropped" + f"-{i}" * (len(samples) > 1)
            listings[name] = sample.dropped.set_index("name")
            blocks.append(sample.dropped.reason.value_counts().to_frame("rows left out"))
    return Section(None, "The data", blocks=blocks, listings=listings)


def sections_of(results: list[Any]) -> list[Section]:
    """In the order given, each subject once, and last of all the data."""
    if not results:
        raise GrbmixError("there is nothing to report: give at least one result")
    sections: dict[int, Section] = {}
    samples = [result for result in results if isinstance(result, Sample)]
    for result in results:
        for section in [] if isinstance(result, Sample) else _of_result(result):
            sections.setdefault(id(section.subject), section)
    samples += [each.sample for each in sections.values() if each.sample is not None]
    distinct = list({sample.fingerprint: sample for sample in samples}.values())
    return [*sections.values(), *([_of_samples(distinct)] if distinct else [])]
