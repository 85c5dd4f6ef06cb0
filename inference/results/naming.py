"""What the components of a mixture are called."""

import numpy as np

from grbmix.inference.sample import Sample

OUTLIERS = "outliers"
_BURST_CLASSES = {1: ["all"], 2: ["short", "long"], 3: ["short", "intermediate", "long"]}


def least_class(n: int, d: int) -> float:
    """A component with fewer members is a few outliers, not a class."""
    return min(max(d + 3, min(0.02 * n, 50)), n / 4)


def class_names(weights: np.ndarray, sample: Sample) -> list[str]:
    """Names for components that are in order."""
    small = weights * len(sample) < least_class(*sample.values.shape)
    count = int((~small).sum())
    named = _BURST_CLASSES.get(count) if sample.is_bursts else None
    classes = iter(named or [f"class {i + 1}" for i in range(count)])
    others = (f"{OUTLIERS} {i + 1}" if small.sum() > 1 else OUTLIERS for i in range(len(weights)))
    return [next(others if is_small else classes) for is_small in small]
