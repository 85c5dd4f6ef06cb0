"""Stored reference values, and the densities written out with SciPy alone."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import grbmix

FAMILIES = ("N", "SN", "T", "ST")
DENSITIES, OPTIMA, BATSE_FITS, MIXSMSN = (
    json.loads((Path(__file__).parent / f"{name}.json").read_text())
    for name in ("densities", "optima", "batse_fits", "mixsmsn")
)


def batse_mixture(name):
    return grbmix.Mixture(**{key: v for key, v in BATSE_FITS[name].items() if key != "loglik"})


def random_mixture(family, k=2, d=2, seed=0, nu=5.0, gap=4.0):
    """Correlated components of unequal weight, `gap` apart along the first column."""
    rng = np.random.default_rng([seed, k, d])
    weights, roots = rng.uniform(1, 2, k), np.eye(d) + 0.25 * rng.standard_normal((k, d, d))
    locations = rng.standard_normal((k, d))
    locations[:, 0] = gap * np.arange(k)
    shapes = rng.uniform(1, 2.5, (k, d)) * rng.choice([-1, 1], (k, d))
    return grbmix.Mixture(
        weights / weights.sum(),
        locations,
        roots @ roots.mT + 0.1 * np.eye(d),
        shapes if "S" in family else None,
        nu if "T" in family else None,
    )


def covariate_rows(n=1000, d=1):
    """Two classes whose shares and centres depend on z. The last column is z."""
    rng = np.random.default_rng([n, d])
    z = rng.standard_normal(n)
    second = (rng.random(n) < special.expit(0.5 + 1.2 * z))[:, None]
    centres = np.where(second, 3 - 0.4 * z[:, None], 0.7 * z[:, None])
    values = centres + np.where(second, 0.6, 1.0) * rng.standard_normal((n, d))
    return np.column_stack([values, z])


def with_errors(values, errors):
    """A sample of plain columns a, b, ... with these errors."""
    errors, columns = np.broadcast_to(errors, values.shape), {}
    for name, column, error in zip("abcdef", values.T, errors.T, strict=False):
        columns |= {name: column, f"{name}_err": error}
    return grbmix.load(pd.DataFrame(columns))


def _power(matrix, exponent):
    sizes, axes = np.linalg.eigh(matrix)
    return axes * sizes**exponent @ axes.T


def component_logpdf(x, location, scale, shape=None, nu=None):
    z, d = (x - location) @ _power(scale, -0.5), len(location)
    if nu is None or np.isinf(nu):
        value = stats.multivariate_normal(location, scale).logpdf(x)
        return value if shape is None else value + np.log(2) + stats.norm.logcdf(z @ shape)
    value = stats.multivariate_t(location, scale, df=nu).logpdf(x)
    if shape is None:
        return value
    t = z @ shape * np.sqrt((nu + d) / (nu + (z**2).sum(-1)))
    return value + np.log(2) + stats.t.logcdf(t, nu + d)


def _parts(mixture):
    shapes = [None] * len(mixture.weights) if mixture.shapes is None else mixture.shapes
    return zip(mixture.weights, mixture.locations, mixture.scales, shapes, strict=True)


def weighted_logpdfs(mixture, x):
    """(K, n)."""
    return np.array([np.log(w) + component_logpdf(x, *p, mixture.nu) for w, *p in _parts(mixture)])


def logpdf(mixture, x):
    return special.logsumexp(weighted_logpdfs(mixture, x), axis=0)


def convolved_by_grid(mixture, x, errors, nodes=161):
    """Each row's log density with noise: the plain density summed over a fine grid of noise."""
    axis, d = np.linspace(-8, 8, nodes), x.shape[1]
    noise = np.stack(np.meshgrid(*[axis] * d), axis=-1).reshape(-1, d)
    log_weights = (stats.norm.logpdf(noise) + np.log(axis[1] - axis[0])).sum(axis=1)
    return np.array(
        [
            special.logsumexp(logpdf(mixture, row + error * noise) + log_weights)
            for row, error in zip(x, errors, strict=True)
        ]
    )


def convolved_by_scale(mixture, x, errors):
    """The same for T and ST, at any distance: skew-normals summed over a fine grid of scales."""
    nu, d = mixture.nu, x.shape[1]
    t = np.linspace(-min(45, 8 + 400 / nu), 5, int(500 + 30 * np.sqrt(nu)))
    log_weights = stats.gamma.logpdf(np.exp(t), nu / 2, scale=2 / nu) + t + np.log(t[1] - t[0])
    terms = []
    for weight, location, scale, shape in _parts(mixture):
        total = scale * np.exp(-t)[:, None, None, None] + errors[:, :, None] ** 2 * np.eye(d)
        inverse, gap = np.linalg.inv(total), x - location
        value = -np.einsum("ni,tnij,nj->tn", gap, inverse, gap) / 2
        value -= np.linalg.slogdet(2 * np.pi * total)[1] / 2
        if shape is not None:
            offset = np.outer(
                np.exp(-t / 2), _power(scale, 0.5) @ shape / np.hypot.reduce([1, *shape])
            )
            turned = np.einsum("tnij,tj->tni", inverse, offset)
            room = 1 - np.einsum("tni,ti->tn", turned, offset)
            value += np.log(2) + special.log_ndtr((turned * gap).sum(-1) / np.sqrt(room))
        terms.append(np.log(weight) + value + log_weights[:, None])
    return special.logsumexp(terms, axis=(0, 1))


def slopes(function, point, size=1e-6):
    """The gradient, by central differences."""
    point = np.asarray(point, dtype=float)
    steps = size * np.eye(point.size).reshape(point.size, *point.shape)
    rises = [function(point + step) - function(point - step) for step in steps]
    return np.reshape(rises, point.shape) / (2 * size)
