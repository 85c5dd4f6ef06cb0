"""The error that bad input raises, and the stated limits on size."""

from numbers import Integral

MAX_ROWS = 20_000_000
MAX_COLUMNS = 50
MAX_COMPONENTS = 50
MAX_PARAMETERS = 5000


class GrbmixError(ValueError):
    """Input that grbmix cannot use. The message names the cause and what to do."""


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it by `name` if it is not a whole number in range."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise GrbmixError(f"{name} must be a whole number, not {value!r}")
    number = int(value)
    if number < least:
        raise GrbmixError(f"{name} must be at least {least}, not {number}")
    if most is not None and number > most:
        raise GrbmixError(f"{name} is {number:,}, over the limit of {most:,}")
    return number
