"""Rows of data, laid out for the kernel."""

from math import prod
from typing import NamedTuple

import numpy as np

from grbmix.models.kernel.lanes import WIDTH


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = prod(shape)
    raw = np.zeros(size + 8)
    skip = -raw.__array_interface__["data"][0] % 64 // 8
    return raw[skip : skip + size].reshape(shape)


def to_blocks(rows: np.ndarray) -> np.ndarray:
    """(n, d) as (blocks, d, WIDTH). Copies of the last row fill the last block."""
    n, d = rows.shape
    whole, extra = divmod(n, WIDTH)
    blocks = aligned_zeros(whole + (extra > 0), d, WIDTH)
    blocks[:whole] = rows[: n - extra].reshape(whole, WIDTH, d).mT
    if extra:
        blocks[whole] = rows[-1, :, None]
        blocks[whole, :, :extra] = rows[n - extra :].T
    return blocks


def from_blocks(blocks: np.ndarray, n: int) -> np.ndarray:
    """(..., blocks, d, WIDTH) as (..., d, n)."""
    *batch, count, d, _ = blocks.shape
    return blocks.swapaxes(-2, -3).reshape(*batch, d, count * WIDTH)[..., :n]


class Points(NamedTuple):
    """n rows, in blocks."""

    n: int
    values: np.ndarray
    variances: np.ndarray | None
    """Squared measurement errors. The kernel for them is compiled only where they occur."""
    rough: bool = False
    """Whether a coarse quadrature over the errors will do, as it does to screen starts."""

    @classmethod
    def of(cls, values: np.ndarray, errors: np.ndarray | None = None) -> "Points":
        return cls(len(values), to_blocks(values), None if errors is None else to_blocks(errors**2))
