"""`Section`: what a report says and keeps about one result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from grbmix.figures.style import CHART
from grbmix.inference.results.display import Block
from grbmix.inference.sample import Sample


@dataclass(frozen=True)
class Picture:
    name: str
    """Of its files, without the ending."""
    caption: str
    draw: Callable[..., Any]
    """Takes `ax=`."""
    size: tuple[float, float] = CHART
    shows_rows: bool = False
    """Whether its points are the rows of its section's catalogue."""


@dataclass(frozen=True, eq=False)
class Section:
    subject: Any
    """No two sections of a report have the same one."""
    title: str
    verdict: str = ""
    """Goes to the top of the page."""
    blocks: list[Block] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Written as CSV and, unless they are huge, as LaTeX."""
    listings: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Written as CSV alone."""
    saved: dict[str, Any] = field(default_factory=dict)
    """Results that `save` themselves, by file name."""
    sample: Sample | None = None
    catalogue: pd.DataFrame | None = None
    """Listed on the page, to be searched and sorted."""
