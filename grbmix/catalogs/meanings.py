"""What a heading means in a table of bursts: which quantity, on what scale, in what unit."""

import re
from dataclasses import dataclass
from functools import lru_cache

from grbmix.tables import headings
from grbmix.tables.headings import key, parts

BURST_NAME_KEYS = (
    *("triggernum", "trigger", "name", "grbname", "grb", "burst", "burstname", "grbid", "id"),
    *("triggername", "triggerid", "trigid"),
)
NAME_KEYS = (*BURST_NAME_KEYS, *headings.NAME_KEYS)
"""Columns that name rows, most specific first."""
DURATIONS = ("t90", "t90_rest")

_REST = r"rest(frame)?|rf|i|z|int|intr|intrinsic|src|source"
_QUALIFIER = re.compile(
    rf"{_REST}|obs(erved|erver)?|frame|grb|burst|duration|dur|in|of|value|val|best|mean|total"
    r"|batse|cgro|swift|bat|fermi|gbm|lat|konus|kw|wind|integral|ibis|spi|acs|agile|mcal|hete"
    r"|bepposax|grbm|suzaku|wam|rhessi|astrosat|czti|hxmt|gecam|svom|grm|eclairs|[km]ev|\d+(kev)?"
)
_TIME_UNIT = re.compile(r"[mkuµμ]?s|(m|milli|micro)?sec(ond)?s?|minutes|mins|hours?|days?|h|d")
_T90 = re.compile(r"(?:^| )(?:duration|bat|gbm|batse)?t ?(?:rm )?90(?:in)?([a-zµμ]*)(?= |$)")
_HARDNESS = re.compile(r"(?:^| )(?:hr\d*|h ?(?:21|31|32|43|321)|hardness(?: ?ratio)?\d*)(?= |$)")
_ANOTHER_QUANTITY = re.compile(
    r"start|stop|end|begin|flag|lim|limit|units?|ref|fluence|flux|counts?|rate|snr|ratio|t50|min|max"
    r"|comments?|notes?|lo|low|hi|high|lower|upper|[lfnrqu]"
)


@dataclass(frozen=True)
class Meaning:
    quantity: str
    """One of `DURATIONS`, "hr", or else the name without case, punctuation or unit."""
    base: float | None = None
    """The base of the logarithms that the column holds, if it does."""
    units: tuple[str, ...] = ()
    """Whatever in the heading may be a unit."""
    vagueness: int = 0
    """0 for T90, 1 for BAT T90, 2 for Duration, and 3 beside a word that is not known."""
    spelling: str = ""
    """The name without its unit, which tells one duration or hardness from another."""

    @property
    def is_burst(self) -> bool:
        return self.quantity in (*DURATIONS, "hr")


def _qualifies(text: str) -> bool:
    """Whether a bracket names an instrument, a frame or a band, and so is no unit."""
    said = [word for word in headings.words(text) if not word.isdecimal()]
    return all(map(_QUALIFIER.fullmatch, said)) and bool(said or re.fullmatch(r"\d|\d+-\d+", text))


@lru_cache(maxsize=4096)
def meaning(label: str) -> Meaning:
    """Read names such as "BAT T90 (15-150 keV) [ms]", "logHR" or "log10(T_90)"."""
    heading = parts(label)
    text = " ".join(heading.words)
    pieces = [piece.strip() for x in heading.brackets for piece in x.split(",")]
    brackets = tuple(x for x in pieces if not _qualifies(x) and key(x) != "t90")
    other = Meaning("".join(heading.words) or label, heading.base, brackets, 0, text)
    if match := _T90.search(text):
        quantity, rest = "t90", f"{text[: match.start()]} {match[1]} {text[match.end() :]}".split()
    elif match := _HARDNESS.search(text):
        quantity, rest = "hr", f"{text[: match.start()]} {text[match.end() :]}".split()
    elif {"duration", "dur"} & set(heading.words):
        quantity, rest = "t90", list(heading.words)
    else:
        return other
    units = tuple(filter(_TIME_UNIT.fullmatch, rest)) if quantity == "t90" else ()
    rest = [word for word in rest if word not in (*units, "in")]
    unknown = [word for word in rest if not _QUALIFIER.fullmatch(word)]
    if any(map(_ANOTHER_QUANTITY.fullmatch, unknown)) or (unknown and not match):
        return other
    frames = (*rest, *(word for x in heading.brackets for word in headings.words(x)))
    if quantity == "t90" and any(re.fullmatch(_REST, word) for word in frames):
        quantity = "t90_rest"
    spelling = "".join(word for word in heading.words if word not in units)
    vagueness = 3 if unknown else 2 if not match else 1 if rest else 0
    return Meaning(quantity, heading.base, (*units, *brackets), vagueness, spelling)


def error_of(label: str) -> Meaning | None:
    """What this column would be the error of."""
    stem = headings.error_of(label)
    return None if stem is None else meaning(stem)


@lru_cache(maxsize=4096)
def is_familiar(label: str) -> bool:
    """Whether a cell reads like a heading in a table of bursts."""
    return key(label) in NAME_KEYS or (meaning(label).is_burst and meaning(label).vagueness < 3)
