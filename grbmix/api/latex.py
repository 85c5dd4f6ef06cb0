"""A table as LaTeX that needs no package and fits an article's page.

Without packages a `tabular` can neither shrink nor break. So a wide table is cut into panels that
repeat the rows' names, and a long one into pages that repeat the headings.
"""

import math
import re
import textwrap
import unicodedata
from typing import Any, NamedTuple

import pandas as pd

_PAGE, _WIDEST_TEXT, _GAP = 340, 120, 8
"""In points. An article's text is 345 wide."""
_LINES = 50
"""On a page, leaving room for a caption."""

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi"
_GREEK += " pi rho sigma tau upsilon phi chi psi omega"
_GREEK += " Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_SIGNS = "infty pm times leq geq approx rightarrow cdot"
_SYMBOLS = zip(
    "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ∞±×≤≥≈→·", f"{_GREEK} {_SIGNS}".split(), strict=True
)
_SPELLINGS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"$\\{name}$" for character, name in _SYMBOLS},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "[": "{[}",  # After a row's closing \\, these two would be read as its options.
    "*": "{*}",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "’": "'",
    "°": r"$^\circ$",
    "µ": r"$\mu$",
    "²": "$^2$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~.\"rHvc", strict=True)
)
_WORDS = {word: word.upper() for word in ("aic", "bic", "icl", "elpd", "em", "loo", "t90")} | {
    "loglik": "ln L",
    "hr": "Hardness",
    "se": "error",
}
_HEADINGS = {
    "delta_bic": "ΔBIC",
    "elpd_diff": "ΔELPD",
    "p_loo": "Effective parameters",
    "smallest": "Smallest class",
    "alias": "Other name",
}
_ERRORS = {"estimate": "error", "share": "error", "mean": "sd", "elpd": "se", "elpd_diff": "dse"}
"""Columns, and those that hold their errors. So does any `x_error` for `x`."""


class _Column(NamedTuple):
    heading: str
    heading_lines: int
    cells: list[str]
    layout: str
    width: float
    lines: list[int]
    """How many each cell takes, at most."""


def _character(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character.isspace():
        return " "
    if " " < character <= "~":
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"  # Plain pdfLaTeX has no such glyph, and would stop.


def _text(text: str, breakable: bool = False) -> str:
    pieces = re.findall(r".{1,10}", text, re.DOTALL) if breakable else [text]
    spelled = ("".join(map(_character, piece)) for piece in pieces)
    return r"\hspace{0pt}".join(spelled)


def _width(text: str) -> float:
    """In points at `\\footnotesize`, erring on the wide side."""

    def of(c: str) -> float:
        if not c.isascii() or not c.isprintable():
            return 40 if "U+" in _character(c) else 8.5
        if c in "MW@mw%":
            return 8.8 if c.isupper() else 7.1
        return 2.9 if c in " .,:il" else 4.8 if c.islower() else 4.3 if c.isdigit() else 6.7

    return sum(map(of, text))


def _number(value: float, error: float = math.nan, decimals: int | None = None) -> str:
    """With an error, both are rounded to its second significant digit."""
    if math.isinf(value):
        return "−∞" if value < 0 else "∞"
    if 0 < error < math.inf:
        last = int(f"{error:.1e}".partition("e")[2]) - 1
        power = math.floor(math.log10(max(abs(value), error)))
        power = power if power < -3 or last > 3 else 0
        pair = (round(each, -last) / 10.0**power + 0.0 for each in (value, error))
        text = "±".join(f"{each:.{max(power - last, 0)}f}" for each in pair)
        text = f"({text})e{power}" if power else text
    elif decimals is not None:
        text = f"{value:.{decimals}f}"
    else:
        text = f"{value:.2f}" if 100 <= abs(value) < 1e9 else f"{value:.4g}"
    return re.sub(r"e\+?(-?)0*(\d+)", r"×10^{\1\2}", text).replace("-", "−")


def _cell(value: Any, error: float, decimals: int | None) -> tuple[str, bool]:
    """Its text, and whether that is a number."""
    if value is None or value is pd.NA or value != value:
        return "–", False
    if pd.api.types.is_bool(value):
        return "yes" if value else "no", False
    if pd.api.types.is_integer(value):
        return str(value), True
    if pd.api.types.is_float(value):
        return _number(value, error, decimals), True
    return str(value), False


def _mathematics(number: str) -> str:
    signs = {"−": "-", "±": r" \pm ", "×": r"\times", "∞": r"\infty"}
    return f"${number.translate(str.maketrans(signs))}$"


def _heading(name: str, unit: str, is_probability: bool) -> str:
    words = " ".join(_WORDS.get(word, word) for word in name.split("_") if word)
    if is_probability:
        words = re.sub(r"^p (.*?)( low| high)?$", r"P(\1)\2", words)
    elif re.match("[a-z]{4}", words):  # A shorter word may be a symbol, whose case matters.
        words = words[0].upper() + words[1:]
    return _HEADINGS.get(name, words) + (f" ({unit})" if unit else "")


def _column(heading: str, values: pd.Series, errors: Any, decimals: int | None) -> _Column:
    if values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
        decimals = decimals or (0 if (values.dropna().abs() < 1e9).all() else None)
    cells = [_cell(value, error, decimals) for value, error in zip(values, errors, strict=True)]
    widths = [_width(text) for text, _ in cells]
    room = max(10, int(max(widths, default=0) // 6))
    lines = textwrap.wrap(heading, min(room, 13), break_long_words=len(heading) > 13) or [""]
    width = max([*widths, *map(_width, lines)])
    numeric = any(is_number for _, is_number in cells)
    wraps = not numeric and width > _WIDEST_TEXT
    side = "r" if numeric else "l"
    stacked = r"\\".join(map(_text, lines))
    stacked = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"
    spelled = [_mathematics(text) if number else _text(text, wraps) for text, number in cells]
    return _Column(
        stacked if len(lines) > 1 else _text(lines[0]),
        len(lines),
        [rf"\parbox[t]{{{_WIDEST_TEXT}pt}}{{\raggedright {c}\strut}}" for c in spelled]
        if wraps
        else spelled,
        side,
        _GAP + (_WIDEST_TEXT if wraps else width),
        [1 + int(each // (0.7 * _WIDEST_TEXT)) if wraps else 1 for each in widths],
    )


def _columns(frame: pd.DataFrame, units: dict[str, str]) -> list[_Column]:
    names = [str(name) for name in frame.columns]
    floats = {name: i for i, name in enumerate(names) if frame.dtypes.iloc[i].kind == "f"}
    errors = {
        i: floats[other]
        for name, i in floats.items()
        for other in (f"{name}_error", _ERRORS.get(name))
        if other in floats
    }
    columns = []
    for i, name in enumerate(names):
        if i not in errors.values():
            is_probability = name.startswith("p_") and "class" in names and name in floats
            heading = _heading(name, units.get(name, ""), is_probability)
            error = frame.iloc[:, errors[i]].astype(float) if i in errors else None
            spread = [math.nan] * len(frame) if error is None else error
            columns.append(
                _column(heading, frame.iloc[:, i], spread, 3 if is_probability else None)
            )
    return columns


def _runs(sizes: list[Any], room: float) -> list[list[int]]:
    """Consecutive groups of items, each filling at most `room` unless it is a single item."""
    runs: list[list[int]] = [[]]
    used = 0.0
    for i, size in enumerate(sizes):
        if runs[-1] and used + size > room:
            runs.append([])
            used = 0
        runs[-1].append(i)
        used += size
    return runs


def _tabular(columns: list[_Column], rows: list[int]) -> str:
    header, *body = (
        " & ".join(cells) + r" \\"
        for cells in [[c.heading for c in columns], *([c.cells[i] for c in columns] for i in rows)]
    )
    opening = rf"\noindent\begin{{tabular}}{{{''.join(c.layout for c in columns)}}}"
    return "\n".join([opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"])


def as_latex(frame: pd.DataFrame, keys: int, units: dict[str, str]) -> str:
    """The first `keys` columns name the rows."""
    columns = _columns(frame, units)
    while keys and sum(c.width for c in columns[:keys]) > _PAGE - _WIDEST_TEXT - _GAP:
        keys -= 1
    names, rest = columns[:keys], columns[keys:]
    tabulars = []
    for panel in _runs([c.width for c in rest], _PAGE - sum(c.width for c in names)):
        shown = names + [rest[i] for i in panel]
        heights = [max(lines) for lines in zip(*(c.lines for c in shown), strict=True)]
        room = _LINES - max(c.heading_lines for c in shown)
        tabulars += [_tabular(shown, rows) for rows in _runs(heights, room)]
    body = "\n\\par\\medskip\n".join(tabulars)
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{{_GAP // 2}pt}}%\n{body}}}\n"
