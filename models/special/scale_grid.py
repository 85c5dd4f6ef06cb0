"""The quadrature over the scale U that T and ST need when rows carry measurement errors.

It is the trapezoid rule in t = log U, whose error falls exponentially with the spacing. Nodes
run downward from the top of U's range until no row has anything left to gain, so far outliers
are integrated as well as the rest. These formulas are plain arithmetic: kernel and graph share
them.
"""

from typing import Any

LEAST_ETA = 1e-14
"""What stands for ν = ∞ where formulas divide by η."""
MAX_NODES = 256
LOG_NEGLIGIBLE = -18.0
"""A node this far below the largest, in log density, adds nothing."""
TOP_NODE = 6
"""The first node, in spacings above `peak`."""


def spacing(eta: Any, d: int) -> Any:
    """The distance between nodes that keeps each row's log density within about 1e-5."""
    return (eta / ((1 + d * eta) / 2.7 + 3 * eta)) ** 0.5


def peak(eta: Any, d: int) -> Any:
    """The likeliest U for a row at a component's centre; for any other row it is lower."""
    return 1 + d * eta
