"""LaTeX and AASTeX tables: Astropy parts the cells, and here their markup becomes plain text."""

import re

import pyarrow as pa

from grbmix.models.checks import GrbmixError
from grbmix.tables.layout import LOOK_AHEAD, Hints, find_layout
from grbmix.tables.table import Table

_SYMBOLS = {
    **{"pm": "±", "times": "×", "mu": "µ", "lt": "<", "gt": ">", "sim": "~", "approx": "≈"},
    **dict.fromkeys(("le", "leq", "lesssim", "la"), "≤"),
    **dict.fromkeys(("ge", "geq", "gtrsim", "ga"), "≥"),
    **{word: word for word in ("log", "ln", "lg", "sigma", "alpha", "beta", "Gamma", "Delta")},
}
_NOTES = re.compile(
    r"\\(?:tablenotemark|footnote|tnote|phantom)\{[^{}]*\}|\^\{?(?:\\rm )?[a-z*]\}?(?=\$)"
)
_RULES = re.compile(r"\\(?:hline|toprule|midrule|bottomrule|tableline)|\\(?:cline|noalign)\{.*\}")


def _plain(cell: str) -> str:
    cell = re.sub(r"~|\\[ ,;!]", " ", _NOTES.sub("", cell))
    cell = re.sub(r"\\([A-Za-z]+) ?", lambda name: _SYMBOLS.get(name[1], ""), cell)
    return " ".join(re.sub(r"[${}\\]", "", cell).split())


def _lines(text: str) -> list[str]:
    """The head and the data, a row to a line. Astropy's readers take no head of several lines."""
    text = re.sub(r"(?<!\\)%.*", "", text)
    bodies = re.findall(r"(?s)\\startdata(.*?)\\enddata", text)
    if bodies:
        head = re.search(r"(?s)\\tablehead\s*\{(.*)\}\s*(?:\\[a-z]+\s*)*\\startdata", text)
        bodies = [rf"{head[1]} \\ {body}" if head else body for body in bodies]
    else:
        columns = r"(?:\[\w\])?\{(?:[^{}]|\{[^{}]*\})*\}"
        bodies = re.findall(rf"(?s)\\begin\{{tabular\}}{columns}(.*?)\\end\{{tabular\}}", text)
    if len(bodies) != 1:
        raise GrbmixError(f"it holds {len(bodies)} tables: save the one you mean on its own")
    rows = re.split(r"\\\\(?:\[[^\]]*\])?", _RULES.sub("", bodies[0]))
    # A line without & in a table of several columns is a subheading.
    rows = [row for row in rows if ("&" in row if "&" in bodies[0] else row.strip())]
    return [" ".join(row.split()) + r" \\" for row in rows]


def read_latex(text: str, hints: Hints) -> Table:
    from astropy.io.ascii import Latex

    rows = [list(map(_plain, row)) for row in Latex().data.splitter(_lines(text))]
    layout = find_layout(rows[:LOOK_AHEAD], hints)
    if layout is None:
        raise GrbmixError("found no header with rows of numbers under it")
    body, width = rows[layout.start :], len(layout.labels)
    if misfit := next((row for row in body if len(row) != width), None):
        raise GrbmixError(
            f"the row {' & '.join(misfit)[:60]!r} has {len(misfit)} cells instead of {width}"
        )
    columns = [pa.array([row[at] for row in body], pa.string()) for at in range(width)]
    data = pa.table(columns, names=layout.labels)
    preamble = "\n".join(" ".join(row) for row in rows[: layout.start])
    return Table(data, units=layout.units, preamble=preamble, has_header=layout.has_header)
