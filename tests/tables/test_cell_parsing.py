"""Cells as values, errors and limits."""

import numpy as np
import pyarrow as pa
from numpy.testing import assert_array_equal

from grbmix.tables import cells


def test_cells_keep_their_limits_and_both_errors():
    text = ["12.3 +0.4 -0.2", "5_-1^+2", "1 ± 0.5", ">360", "<0.1", "~60", "faint"]
    found = cells.measurements(pa.table({"x": text}), "x", None)
    assert_array_equal(found.value, [12.3, 5, 1, 360, 0.1, 60, np.nan])
    assert_array_equal([found.lower[:3], found.upper[:3]], [[0.2, 1, 0.5], [0.4, 2, 0.5]])
    assert [cells.Limit(x).name for x in found.limit[2:6]] == ["NONE", "LOWER", "UPPER", "ROUGH"]


def test_any_float_survives_a_cell_with_errors():
    value, error = np.random.default_rng(0).lognormal(sigma=20, size=(2, 200)).tolist()
    text = [f"{-x!r} ± {dx!r}" for x, dx in zip(value, error, strict=True)]
    found = cells.measurements(pa.table({"x": text}), "x", None)
    assert_array_equal([-found.value, found.lower, found.upper], [value, error, error])
