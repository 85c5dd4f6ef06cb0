"""Units as people write them, read by `astropy.units`."""

import re
from functools import lru_cache
from typing import Any

_SPELLINGS = {
    r"(?i)\b(milli|micro|kilo)?[- ]?sec(?:ond)?s?\b": lambda m: f"{(m[1] or '').lower()}second",
    r"(?i)\b([mkuµμ])secs?\b": lambda m: f"{m[1].lower()}s",
    r"(?i)\b(min|minute|hr|hour|day|yr|year)s?\b": lambda m: m[1].lower(),
    r"^(S|MS)$": lambda m: m[1].lower(),  # From a header in capitals; nobody means siemens.
    r"^(?:in |units? of |[x×] ?(?=1))": lambda m: "",
}


@lru_cache(maxsize=1024)
def parse(text: str) -> Any:
    """The Astropy unit that this text names, or None."""
    from astropy.units import Unit

    text = text.strip("()[] .") if text.startswith(("(", "[")) else text.strip(" .")
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    try:
        return Unit(text) if text else None
    except (ValueError, TypeError):
        return None


def factor(unit: str, target: str) -> float | None:
    """What turns numbers in one unit into the other, or None if nothing does."""
    if unit == target or (target == "s" and unit in ("sec", "seconds")):
        return 1.0  # Without the wait for Astropy's import.
    first, second = parse(unit), parse(target)
    if first is None or second is None or not first.is_equivalent(second):
        return None
    return float(first.to(second))
