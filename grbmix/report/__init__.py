"""A folder of results: tables, figures, saved results and one page that shows them."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from grbmix.report.writing import write_report as write_report
else:  # On first use, so that a folder can be checked without loading Matplotlib.
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, [], {"writing": ["write_report"]})
