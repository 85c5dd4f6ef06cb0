"""The vectorised exp and log, and the tabulated Student CDF, against mpmath."""

import mpmath
import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from grbmix import Mixture
from grbmix.models.graph.logpdf import log_cdf
from grbmix.models.kernel.elementary import exp, log_of_sum
from grbmix.models.kernel.lanes import WIDTH, rows_of

NUS = [0.3, 1, 2.5, 11.3, 100, 1e4, 1e8]


@numba.njit
def _apply(x, out):
    for block in range(x.nbytes // (8 * WIDTH)):
        value, results = rows_of(x, block)[0], rows_of(out, 3 * block)
        results[0], results[1], results[2] = (
            exp(value),
            log_of_sum(0.0, value),
            log_of_sum(1.0, value),
        )


@pytest.mark.parametrize(
    ("row", "exact", "x", "tolerance"),
    [
        (0, mpmath.exp, np.linspace(-300, 700, 512), 1e-13),
        (0, mpmath.exp, np.linspace(-2, 2, 512), 2e-14),
        (1, mpmath.log, np.geomspace(1e-300, 1e300, 512), 2e-14),
        (1, mpmath.log, np.linspace(0.5, 2.1, 512), 2e-14),
        (2, mpmath.log1p, np.geomspace(1e-30, 1e30, 512), 2e-14),
    ],
)
def test_elementary_functions(row, exact, x, tolerance):
    out = np.empty((len(x) // WIDTH, 3, WIDTH))
    _apply(x.reshape(-1, WIDTH), out)
    np.testing.assert_allclose(out[:, row].ravel(), [float(exact(v)) for v in x], rtol=tolerance)


@pytest.mark.parametrize(
    ("row", "exact", "x"),
    [
        (0, mpmath.exp, np.linspace(-10, 10, 512)),
        (1, mpmath.log, np.geomspace(1e-30, 1e30, 512)),
        (2, mpmath.log1p, np.geomspace(1e-15, 1e15, 512)),
    ],
)
def test_elementary_functions_in_single_precision(row, exact, x):
    x, out = np.float32(x), np.empty((len(x) // (2 * WIDTH), 3, 2 * WIDTH), np.float32)
    _apply(x, out.reshape(-1))
    expected = [float(exact(float(v))) for v in x]
    np.testing.assert_allclose(out[:, row].ravel(), expected, rtol=1e-6)


def log_student(t, m):
    t, m = mpmath.mpf(t), mpmath.mpf(m)
    constant = mpmath.loggamma((m + 1) / 2) - mpmath.loggamma(m / 2) - mpmath.log(m * mpmath.pi) / 2
    return constant - (m + 1) / 2 * mpmath.log1p(t * t / m)


def log_student_cdf(t, m):
    """By quadrature of the density relative to its value at t, so that nothing underflows."""
    far, m = abs(mpmath.mpf(t)), mpmath.mpf(m)
    width = (m + far**2) / ((m + 1) * (far + 1))

    def ratio(u):
        return (1 + width * u * (2 * far + width * u) / (m + far**2)) ** (-(m + 1) / 2)

    tail = log_student(far, m) + mpmath.log(width * mpmath.quad(ratio, [0, 8, mpmath.inf]))
    return tail if t < 0 else mpmath.log1p(-mpmath.exp(tail))


@pytest.mark.parametrize("nu", NUS)
@mpmath.workdps(30)
def test_the_kernels_skew_t(nu):
    x, shape = np.array([-1e4, -30, -2, -0.3, -1e-4, 0.05, 1]), 7
    t = shape * x * np.sqrt((nu + 1) / (nu + x**2))
    expected = [
        float(mpmath.log(2) + log_student(a, nu) + log_student_cdf(b, nu + 1))
        for a, b in zip(x, t, strict=True)
    ]
    np.testing.assert_allclose(
        Mixture([1], [0], [1], [shape], nu).logpdf(x), expected, 1e-10, 1e-10
    )


@pytest.fixture(scope="module")
def graph_cdf():
    t, m = pt.dvector(), pt.dscalar()
    value = log_cdf(t, 1 / m)
    return pytensor.function([t, m], [value, pt.grad(value.sum(), t)], mode="FAST_COMPILE")


@pytest.mark.parametrize("nu", NUS)
@mpmath.workdps(30)
def test_the_graphs_student_cdf_and_its_slope(graph_cdf, nu):
    t = np.array([-1e4, -40, -5, -1, 0, 0.2, 6])
    expected = [log_student_cdf(each, nu + 1) for each in t]
    slopes = [mpmath.exp(log_student(a, nu + 1) - b) for a, b in zip(t, expected, strict=True)]
    value, slope = graph_cdf(t, nu + 1)
    np.testing.assert_allclose(value, np.array(expected, float), 1e-10, 1e-10)
    np.testing.assert_allclose(slope, np.array(slopes, float), rtol=1e-7)
