"""What a column's name says: which quantity, on what scale, and whether it is an error."""

import re
from dataclasses import dataclass
from functools import lru_cache
from math import log

NAME_KEYS = (
    *("triggernum", "trigger", "name", "grbname", "grb", "burst", "burstname", "grbid", "id"),
    *("triggername", "triggerid", "trigid", "object", "source", "index", "row", "unnamed0"),
)
"""Columns that name rows, most specific first."""

_SECONDS = {
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
    **dict.fromkeys(("d", "days"), 86400.0),
}
_LOG = "log10|log|lg|ln|dex"
_BURST = re.compile(
    rf"(?P<before>{_LOG})?"
    r"(?:(?P<t90>(?:duration)?t90(?:duration)?)(?:in)?"
    r"(?P<unit>s|secs?|seconds|ms|msec|milliseconds)?"
    r"|hr\d*|h(?:21|31|32|43|321)|hardness(?:ratio)?\d*)"
    rf"(?:(?P<after>{_LOG})(?:s|sec)?)?"
)
_BRACKETS = re.compile(r"[(\[{](.*?)[)\]}]")
_ERROR_WORDS = {"err", "errs", "error", "errors"}
_SPREAD_WORDS = {"unc", "uncertainty", "sigma", "sig", "sd", "std"}
_SIDE_WORDS = {"pos", "neg", "plus", "minus", "lo", "low", "lower", "hi", "high", "up", "upper"}


@dataclass(frozen=True)
class Heading:
    """The meaning of a column's name."""

    quantity: str
    """"t90", "hr", or else the name without case, punctuation or unit."""
    logarithm: bool = False
    """Whether the column holds logarithms already."""
    to_log10: float = 1.0
    """The factor that turns those logarithms into base 10."""
    seconds: float | None = None
    """A duration's unit in seconds, where the name gives one other than seconds."""

    @property
    def is_burst(self) -> bool:
        return self.quantity in ("t90", "hr")


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", label.casefold())


@lru_cache(maxsize=4096)
def key(label: str) -> str:
    """A name without case, spaces or punctuation: "T90 error" and "t90_error" are one key."""
    return "".join(_words(label))


@lru_cache(maxsize=4096)
def meaning(label: str) -> Heading:
    """Read names such as "T90 (ms)", "logHR" or "log10(T_90)"."""
    bare = _BRACKETS.sub(" ", label)
    match = _BURST.fullmatch(key(label)) or _BURST.fullmatch(key(bare))
    if not match:
        logarithm = re.match(r"(?i:log10|log|lg|ln)(?![a-z])", label) is not None
        return Heading(key(label if logarithm else bare) or label, logarithm)
    bracket = _BRACKETS.search(label)
    unit = match["unit"] or (key(bracket[1]) if bracket else "")
    base = match["before"] or match["after"]
    return Heading(
        quantity="t90" if match["t90"] else "hr",
        logarithm=base is not None,
        to_log10=1 / log(10) if base == "ln" else 1.0,
        seconds=_SECONDS.get(unit) if match["t90"] else None,
    )


@lru_cache(maxsize=4096)
def error_of(label: str) -> Heading | None:
    """What this would be the error of, if it is named like x_err, err_x, e_x or x_pos_err."""
    marks = "|".join(_ERROR_WORDS | _SPREAD_WORDS)
    pattern = rf"(?i)^e[_ ]|^err(or)?|(?<![a-z])({marks})(?![a-z])|err(or)?(?![a-z])"
    stem, found = re.subn(pattern, " ", label)
    if not found:
        return None
    return meaning(re.sub(rf"(?i)(?<![a-z])({'|'.join(_SIDE_WORDS)})(?![a-z])", " ", stem).strip())


def says_error(label: str) -> bool:
    """Whether the name can only be an error's, unlike E_peak or sigma."""
    return not _ERROR_WORDS.isdisjoint(_words(label))


def is_familiar(label: str) -> bool:
    """Whether a cell reads like a heading in a table of bursts."""
    return key(label) in NAME_KEYS or meaning(label).is_burst
