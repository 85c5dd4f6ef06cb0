"""The section on an audit."""

from functools import partial

from grbmix.figures.audit_plot import audit_size, plot_audit
from grbmix.inference.auditing.findings import Audit
from grbmix.report.model_sections import of_comparison
from grbmix.report.section import Picture, Section

_CAPTION = (
    "The support for each number of classes, when one choice at a time is changed. A cell names "
    "the best model, or gives the distance from it on BIC's scale, with its sampling error. "
    "Numbers of classes within two errors of the best are allowed."
)


def of_audit(found: Audit) -> list[Section]:
    """The audit, and then the fits of the data as given."""
    suspects = {"audit-artefacts": found.artefacts.set_index("choice")}
    suspects["audit-influential"] = found.influential
    section = Section(
        found,
        "The audit",
        found.verdict,
        found.blocks()[1:-1],
        [Picture("audit", _CAPTION, partial(plot_audit, found), audit_size(found))],
        tables={"audit": found.table, "audit-support": found.support},
        listings={"audit-models": found.models} | {k: v for k, v in suspects.items() if len(v)},
        sample=found.sample,
    )
    return [section, *of_comparison(found.given)]
