"""What a column's name says, whatever the table is about: words, brackets, logarithms, errors."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import e

NAME_KEYS = ("name", "id", "object", "source", "index", "row", "unnamed0")
"""Columns that name the rows of any table, most specific first."""

_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_LOG = r"(?i:log[_ ]?(?:10|2|e)(?![a-z0-9])|log10|log|lg|ln|dex)"
_LOGARITHMS = (
    re.compile(rf"(?<![^\W_])({_LOG})(?![a-z])"),
    # Run into the quantity, as in logep, but not the start of a word such as logic or lng.
    re.compile(r"(?i)^(log10|log(?!i[cnst]|o|g|ar|book|$)|l[gn](?=[eht]|fl))"),
    re.compile(r"(?<=\d)(log10|log)$"),
)
_BASES = {"ln": e, "loge": e, "log2": 2.0}
_ERROR_WORDS = {"err", "errs", "error", "errors", "uncertainty"}
_SPREAD_WORDS = {"unc", "sigma", "sig", "sd", "std"}
_ERROR = re.compile(
    rf"(?i)^e[_ ]|^err(or)?|(?<![a-z])({'|'.join(_ERROR_WORDS | _SPREAD_WORDS)})(?![a-z])"
    r"|err(or)?(?![a-z])|±|\+/-"
)
_LOWER = re.compile(r"(?i)(?<![a-z])(neg|minus|lo|low|lower|down)(?![a-z])|-$")
_UPPER = re.compile(r"(?i)(?<![a-z])(pos|plus|hi|high|up|upper)(?![a-z])|\+$")


@dataclass(frozen=True)
class Heading:
    """The parts of a name such as "log T90 (50-300 keV) [ms]"."""

    words: tuple[str, ...]
    """In lower case, without the brackets and the mark of a logarithm."""
    brackets: tuple[str, ...]
    base: float | None
    """The base of the logarithms that the column holds, if it does."""


def words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", label).casefold())


@lru_cache(maxsize=4096)
def key(label: str) -> str:
    """A name without case, spaces or punctuation: "T90 error" and "t90_error" are one key."""
    return "".join(words(label))


@lru_cache(maxsize=4096)
def parts(label: str) -> Heading:
    base = None
    if mark := next(filter(None, (pattern.search(label) for pattern in _LOGARITHMS)), None):
        base = _BASES.get(key(mark[1]), 10.0)
        before, after = label[: mark.start()], label[mark.end() :]
        if not key(before):  # The bracket of log(T90) holds the name.
            after = re.sub(r"^\s*[(\[](.*?)[)\]](?![)\]])", r"\1 ", after)
        label = f"{before} {after}"
    brackets = tuple(filter(None, map(str.strip, _BRACKETS.findall(label))))
    return Heading(tuple(words(_BRACKETS.sub(" ", label))), brackets, base)


@lru_cache(maxsize=4096)
def error_of(label: str) -> str | None:
    """The name that this would be the error of, if it is like x_err, err_x, e_x or x_pos_err."""
    stem, found = _ERROR.subn(" ", label)
    return _UPPER.sub(" ", _LOWER.sub(" ", stem)).strip(" _") if found else None


def error_side(label: str) -> int:
    """1 for an upper error (VizieR's is E_x), -1 for a lower one, 0 if the name does not say."""
    bare = _ERROR.sub(" ", label)
    return bool(_UPPER.search(bare) or label.startswith("E_")) - bool(_LOWER.search(bare))


def says_error(label: str) -> bool:
    """Whether the name can only be an error's, unlike E_peak or sigma."""
    return not _ERROR_WORDS.isdisjoint(words(label))


def is_name(label: str) -> bool:
    return key(label) in NAME_KEYS


def numbered(names: Iterable[str]) -> list[str]:
    """Make names unique: the second "a" becomes "a (2)"."""
    names = list(names)
    taken = set(names)
    counts: dict[str, int] = {}
    for position, name in enumerate(names):
        if name not in counts:
            counts[name] = 1
            continue
        while names[position] in taken:
            counts[name] += 1
            names[position] = f"{name} ({counts[name]})"
        taken.add(names[position])
    return names


def headings(labels: Iterable[object]) -> list[str]:
    """Unique text headings. A blank one is named as pandas names it."""
    texts = (" ".join(str(label).split()) for label in labels)
    return numbered(text or f"Unnamed: {position}" for position, text in enumerate(texts))
