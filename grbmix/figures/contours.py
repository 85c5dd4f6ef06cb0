"""Where a two-dimensional component's density is half of its greatest."""

import numpy as np

from grbmix.models.mixture import Mixture

_REACH = 1.8
"""In scales from the location. No family's contour goes beyond 1.6."""
_ALONG = np.sinh(np.linspace(-4, 4, 101)) / np.sinh(4)
"""Close together near zero, where a strongly skewed density has a cliff."""
_ACROSS = np.linspace(-1, 1, 61)


def _frame(component: Mixture) -> np.ndarray:
    """Rows that span the scale's ellipse, the first in the direction of the skew."""
    sizes, axes = np.linalg.eigh(component.scales[0])
    root = axes * np.sqrt(np.abs(sizes)) @ axes.T
    angle = 0.0 if component.shapes is None else np.arctan2(*component.shapes[0, ::-1])
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) @ root


def above_half(draws: list[Mixture]) -> tuple[np.ndarray, np.ndarray]:
    """A grid, (a, b, 2), and on it ln(2f / max f) for each draw of one component, (draws, a, b).

    The contour is where that is zero. The grid follows the component, so a needle is resolved as
    well as a disc.
    """
    origin, frame = draws[0].locations[0], _frame(draws[0])
    corners = _REACH * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    boxes = np.array([each.locations[0] + corners @ _frame(each) - origin for each in draws])
    reach = np.quantile(np.abs(boxes @ np.linalg.inv(frame)).max(axis=1), 0.97, axis=0)
    grid = origin + (np.stack(np.meshgrid(_ALONG, _ACROSS), axis=-1) * reach) @ frame
    heights = np.array([each.logpdf(grid) for each in draws])
    return grid, heights - heights.max(axis=(1, 2), keepdims=True) + np.log(2)
