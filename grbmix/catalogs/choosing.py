"""Which columns of a table are fitted, which name its rows, and which hold errors."""

import re

import numpy as np

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.correlations import pair_columns
from grbmix.catalogs.meanings import BURST_NAME_KEYS, DURATIONS, NAME_KEYS, error_of, meaning
from grbmix.catalogs.options import Options
from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import trimmed
from grbmix.tables.headings import key, says_error, words
from grbmix.tables.layout import NAME_THE_COLUMNS
from grbmix.tables.table import Table

HOW_TO_CHOOSE = "choose with --columns (columns= in Python)"
PEAK_ENERGY = re.compile(r"e(p|pk|peak)(i|z|obs|rest)?(kev)?")

_BOOKKEEPING = re.compile(
    r"(obs|trig|target|source|obj)?id|recno|seq|idx|flags?|trig(ger)?|class|label|type"
)
_NUMBERING = re.compile(r"no|nr|num|number|n|index")
_REFERENCES = re.compile(r"refs?|references?|notes?")
_TELLING_ROWS = 10
"""In fewer rows, measurements can count up or be all 0 and 1 by chance."""


def listed(labels: list[str]) -> str:
    return ", ".join(labels[:12]) + (f" and {len(labels) - 12} more" if len(labels) > 12 else "")


def _is_of_bursts(table: Catalogue) -> bool:
    """Whether a column called Duration is a burst's: beside a burst's quantities, or alone."""
    marks = {"hr", "fluence", "redshift", *BURST_NAME_KEYS} - {"name", "id"}
    quantities = [meaning(label).quantity for label in table.labels]
    if any(x in marks or PEAK_ENERGY.fullmatch(x) for x in quantities):
        return True
    measured = [
        x for x in table.labels if not (error_of(x) or key(x) in NAME_KEYS or x in table.carried)
    ]
    return sum(map(table.holds_numbers, measured)) == 1 or any(
        name.startswith("GRB") for name in trimmed(table.data[0][:1]).to_pylist()
    )


def is_burst(table: Catalogue, label: str) -> bool:
    """Whether the column is a burst's duration or hardness, as far as its name shows."""
    found = meaning(label)
    return found.is_burst and (found.vagueness != 2 or _is_of_bursts(table))


def holding(table: Catalogue, quantity: str) -> list[str]:
    """The columns that hold a duration or "hr": those most plainly named, and not logarithms."""
    ranks = {
        label: (found.vagueness, found.base is not None)
        for label in table.labels
        if (found := meaning(label)).quantity == quantity
        and not error_of(label)
        and is_burst(table, label)
    }
    return [label for label, rank in ranks.items() if rank == min(ranks.values())]


def _only(table: Table, labels: list[str], name: str) -> str:
    if not labels:
        table.refuse_arrays(lambda label: key(label) == key(name))
        raise GrbmixError(f"{table.source} has no column {name}; it has {listed(table.labels)}")
    if len(labels) > 1:
        raise GrbmixError(f"{name} could be any of {listed(labels)}: {HOW_TO_CHOOSE}")
    return labels[0]


def resolve(table: Catalogue, name: str) -> str:
    """The column that a user means by `name`."""
    if name in table.labels:
        return name
    alike = [label for label in table.labels if key(label) == key(name)]
    if not alike and key(name) in ("t90", "t90rest", "hr", "hardness"):
        alike = holding(table, meaning(name).quantity)
    plain = [x for x in table.labels if meaning(x).quantity == key(name) and not error_of(x)]
    return _only(table, alike or [x for x in plain if not meaning(x).base] or plain, name)


def _names_rows(table: Table, label: str) -> bool:
    if key(label) in ("index", "source"):  # With fractions, it is a spectral index or a flux.
        return not (table.holds_numbers(label) and np.any(table.numbers(label) % 1 > 0))
    return key(label) in NAME_KEYS


def name_column(table: Catalogue) -> str | None:
    """The column that names the rows: one called so, or a first column of text."""
    first, own = table.labels[0], set(table.labels) - set(table.added)
    label = next(
        (x for x in map(table.find, NAME_KEYS) if x in own and _names_rows(table, x)), None
    )
    if label is None and not meaning(first).is_burst and not table.holds_numbers(first):
        label = None if first in table.carried else first
    if label == "Unnamed: 0" and not trimmed(table.data[label][:1])[0].as_py():
        return None
    return label


def error_columns(table: Table, label: str) -> list[str]:
    of = meaning(label)
    found = [
        (other, stem)
        for other in table.labels
        if (stem := error_of(other))
        and (stem.quantity, bool(stem.base)) == (of.quantity, bool(of.base))
        and other != label
    ]
    rivals = [x for x in table.labels if meaning(x).quantity == of.quantity and not error_of(x)]
    if sum(bool(meaning(x).base) == bool(of.base) for x in rivals) < 2:
        return [other for other, _ in found]
    # hr21_err and hr32_err are both errors of a hardness, but of different ones.
    return [other for other, stem in found if stem.spelling == of.spelling]


def _keeps_books(table: Table, label: str) -> bool:
    """Whether the column is an ID, a counter, a flag or a list of references."""
    said = words(label) or ["no"]
    if _REFERENCES.fullmatch(said[-1]) or (
        label[:2] in ("r_", "f_", "l_", "n_", "q_") and label[2:] in table.labels
    ):
        return True
    values = table.numbers(label)
    values = values[~np.isnan(values)]
    if np.any(values[:100] % 1) or np.any(values % 1):
        return False
    if _BOOKKEEPING.fullmatch(said[-1]) or said[0] in ("id", "flag", "is", "has"):
        return True
    if _NUMBERING.fullmatch(said[-1]) and (np.diff(values) > 0).all():
        return True
    counts_up, is_binary = (np.diff(values) == 1).all(), np.isin(values, (0, 1)).all()
    return len(values) >= _TELLING_ROWS and bool(counts_up or is_binary)


def _check_header(table: Table, options: Options) -> None:
    mentioned = re.search(r"(?i)t_?90|duration|hardness", f"{table.preamble} {table.skipped[:3]}")
    if not table.has_header and mentioned and options.log is None:
        raise GrbmixError(
            f"{table.source} mentions {mentioned[0]} above its rows, but no line there has a "
            f"heading for each of its {len(table.labels)} columns: {NAME_THE_COLUMNS}"
        )


def choose(table: Catalogue, options: Options) -> tuple[list[str], list[str]]:
    """The columns to fit, and notes on those passed over."""
    _check_header(table, options)
    if options.columns is not None:
        labels = [resolve(table, name) for name in options.columns]
        if len(set(labels)) < len(labels):
            raise GrbmixError(f"a column is chosen twice in {listed(labels)}")
        return labels, []
    durations = next(filter(None, (holding(table, name) for name in DURATIONS)), [])
    ratios = holding(table, "hr")
    if not (durations and ratios):
        table.refuse_arrays(lambda label: meaning(label).is_burst and not error_of(label))
    durations, ratios = (
        [x for x in each if x not in table.carried] for each in (durations, ratios)
    )
    if durations and ratios:
        return [_only(table, durations, "t90"), _only(table, ratios, "hr")], []

    quantities = {meaning(label).quantity for label in table.labels}
    passed_over = [
        name_column(table),
        *table.carried,
        *table.added,
        *pair_columns(table, table.labels).values(),
        *(resolve(table, x) for x in options.error_columns or () if x),
    ]
    candidates = [
        label
        for label in table.labels
        if not (_names_rows(table, label) or says_error(label) or label in passed_over)
        and not ((stem := error_of(label)) and stem.quantity in quantities)
    ]
    numeric = list(filter(table.holds_numbers, candidates))
    if not numeric:
        raise GrbmixError(f"{table.source} has no column of numbers among {listed(table.labels)}")
    named = [resolve(table, x) for x in options.log] if isinstance(options.log, tuple) else []
    labels = [x for x in numeric if x in (*durations, *named) or not _keeps_books(table, x)]
    if not labels:
        raise GrbmixError(
            f"{table.source} has only IDs and flags, {listed(numeric)}: {HOW_TO_CHOOSE}"
        )

    known = durations or ratios
    others = [x for x in labels if x not in known[:1]]
    peak = len(others) == 1 and durations and PEAK_ENERGY.fullmatch(meaning(others[0]).quantity)
    if known and others and not (named or peak or (ratios and options.log is not None)):
        lacking = "a hardness ratio, hr" if durations else "a duration, t90"
        raise GrbmixError(
            f"{table.source} has {known[0]} but lacks {lacking}: "
            f"add it, or {HOW_TO_CHOOSE} among {listed(labels)}"
        )
    unfitted = {
        "not numbers": [
            x for x in candidates if x not in numeric and not x.startswith("Unnamed: ")
        ],
        "IDs, counters or flags": [x for x in numeric if x not in labels],
    }
    return labels, [f"{why}, so not fitted: {listed(x)}" for why, x in unfitted.items() if x]
