"""The posterior of a built-in model, from one compiled function that reads two tables.

One table holds each coordinate's law, and the other says how each entry of `theta` is made from
the coordinates. So every family, width and prior shares one compilation, and none needs PyMC. The
PyMC model is made from the same laws, and the tests hold the two equal.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numba
import numpy as np
from numba import types
from scipy.special import betaln, gammaln

from grbmix.inference.bayes.labels import MOST_LISTED, Labels
from grbmix.inference.bayes.target import DENSITY, START, Target, with_function
from grbmix.inference.problem import Problem
from grbmix.models import variables
from grbmix.models.kernel.compiling import callback
from grbmix.models.kernel.symbol import SIGNATURE, flattened, kernel_symbol
from grbmix.models.parameters import unpack
from grbmix.models.priors import (
    BETA,
    DIRICHLET,
    GAMMA,
    NORMAL,
    STUDENT,
    STUDENT_DEGREES,
    Law,
    Priors,
)
from grbmix.models.spec import Model
from grbmix.models.storage import source_digest

_COMPONENTS, _ROWS, _COLUMNS, _SKEWED, _CONSTANT, _POINTS_AT, _LENGTH, _TABLES = range(
    START, START + 8
)


@cache
def _density() -> Any:
    kernel: Any = types.ExternalFunction(kernel_symbol(), SIGNATURE)

    def density(size: int, power: float, vector: Any, result: Any, data: Any) -> None:
        k, rows, d = int(data[_COMPONENTS]), int(data[_ROWS]), int(data[_COLUMNS])
        numbers = numba.carray(data, int(data[_POINTS_AT] + data[_LENGTH]))
        points, n, entries = numbers[int(data[_POINTS_AT]) :], size + 1, k * rows * d
        laws, links = numbers[_TABLES:], numbers[_TABLES + 3 * n :]
        # Each coordinate's value, and its derivative; the last value is a constant 1.
        work = np.zeros(3 * (n + 1) + entries)
        values, rates, pulls, theta = work, work[n + 1 :], work[2 * n + 2 :], work[3 * n + 3 :]
        for i in range(k - 1):
            values[i] = vector[i]
            values[k - 1] -= vector[i]
        top, mass, prior, members = -np.inf, 0.0, data[_CONSTANT], 0.0
        for i in range(k):
            top = max(top, values[i])
        for i in range(k):
            mass += np.exp(values[i] - top)
        for i in range(k):
            values[i] -= top + np.log(mass)
            prior += laws[3 * i + 1] * values[i]
        values[n] = 1.0
        for i in range(k, n):
            x, kind, a, b = vector[i - 1], laws[3 * i], laws[3 * i + 1], laws[3 * i + 2]
            values[i], rates[i], z = x, 1.0, (x - a) / b
            if kind == STUDENT:
                prior -= (STUDENT_DEGREES + 1) / 2 * np.log1p(z * z / STUDENT_DEGREES)
                result[i - 1] = -(STUDENT_DEGREES + 1) * z / (b * (STUDENT_DEGREES + z * z))
            elif kind == GAMMA:
                values[i], rates[i] = np.exp(-x), -np.exp(-x)
                prior += a * x - b / values[i]
                result[i - 1] = a - b / values[i]
            elif kind == BETA:
                values[i] = 1 / (1 + np.exp(-x))
                rates[i] = values[i] * (1 - values[i])
                prior += (a + b) * np.log(values[i]) - b * x
                result[i - 1] = a - (a + b) * values[i]
            else:
                prior -= z * z / 2
                result[i - 1] = -z / b
                if kind != NORMAL:
                    values[i] = rates[i] = np.exp(x)
        for e in range(entries):
            theta[e] = links[3 * e] * values[int(links[3 * e + 1])] * values[int(links[3 * e + 2])]
        loglik = kernel(k, rows, d, int(data[_SKEWED]), len(points), points.ctypes, theta.ctypes)
        for e in range(entries):
            one, other = int(links[3 * e + 1]), int(links[3 * e + 2])
            if links[3 * e]:
                pulls[one] += power * theta[e] * links[3 * e] * values[other]
                pulls[other] += power * theta[e] * links[3 * e] * values[one]
        for i in range(k, n):
            result[i - 1] += pulls[i] * rates[i]
        for i in range(k):
            pulls[i] += laws[3 * i + 1]
            members += pulls[i]
        last = pulls[k - 1] - members * np.exp(values[k - 1])
        for i in range(k - 1):
            result[i] = pulls[i] - members * np.exp(values[i]) - last
        result[size], result[size + 1] = prior, loglik

    version = source_digest("inference/bayes/*target.py", "models/priors.py")
    return callback(f"standard_{version}", DENSITY, density)


_LOG_NORMAL = -1
"""The kind of a log width: normal, and its value is its exponential."""


def _log_constant(law: Law) -> float:
    """What normalises the law, with the constant of PyMC's simplex transform."""
    kind, a, b = law
    if kind == DIRICHLET:
        return gammaln(a.sum()) - gammaln(a).sum() + np.log(a.size)
    student = -betaln(STUDENT_DEGREES / 2, 0.5) - np.log(STUDENT_DEGREES) / 2
    if kind in (STUDENT, NORMAL):
        return ((student if kind == STUDENT else -np.log(2 * np.pi) / 2) - np.log(b)).sum()
    return (a * np.log(b) - gammaln(a) if kind == GAMMA else -betaln(a, b)).sum()


def _log_prior(law: Law, values: np.ndarray) -> np.ndarray:
    from scipy import stats

    kind, a, b = law
    if kind == DIRICHLET:
        return stats.dirichlet.logpdf(values.T, a)
    if kind in (STUDENT, NORMAL):
        return (stats.norm(a, b) if kind == NORMAL else stats.t(STUDENT_DEGREES, a, b)).logpdf(
            values
        )
    return (stats.gamma(a, scale=1 / b) if kind == GAMMA else stats.beta(a, b)).logpdf(values)


def _draw(law: Law, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, coordinates) unconstrained draws."""
    kind, a, b = law.kind, law.a.ravel(), law.b.ravel()
    size = count, len(a)

    def log_gamma(shape: np.ndarray) -> np.ndarray:  # A small shape would underflow directly.
        return np.log(rng.gamma(shape + 1, size=size)) - rng.exponential(size=size) / shape

    if kind in (STUDENT, NORMAL):
        noise = rng.normal(size=size) if kind == NORMAL else rng.standard_t(STUDENT_DEGREES, size)
        return a + b * noise
    logs = log_gamma(a)
    if kind == DIRICHLET:
        return (logs - logs.mean(axis=1, keepdims=True))[:, :-1]
    return logs - (np.log(b) if kind == GAMMA else log_gamma(b))


@dataclass(frozen=True, eq=False)
class StandardTarget(Target):
    """Its vectors are those of `models.variables`."""

    problem: Problem
    model: Model
    priors: Priors

    def __reduce__(self) -> tuple:
        return StandardTarget, (self.problem, self.model, self.priors)

    def describe(self) -> str:
        return f"{self.model!r} {self.priors}"

    @cached_property
    def _laws(self) -> dict[str, Law]:
        return self.priors.laws(self.model, self.problem.columns)

    @cached_property
    def _numbers(self) -> dict[str, np.ndarray]:
        """Numbers every variable's entries in turn. The vector lacks the last weight's."""
        ends = np.cumsum([law.a.size for law in self._laws.values()])
        return {
            name: np.arange(end - law.a.size, end).reshape(law.a.shape)
            for (name, law), end in zip(self._laws.items(), ends, strict=True)
        }

    @cached_property
    def labels(self) -> Labels:  # type: ignore[override]
        k, size = self.model.components, sum(each.size for each in self._numbers.values()) - 1
        own = {
            n: each.reshape(k, -1) for n, each in self._numbers.items() if each.shape[:1] == (k,)
        }
        alike = all((x == x[0]).all() for name in own for x in self._laws[name][1:])
        if k == 1 or not (alike or k <= MOST_LISTED):
            return Labels.fixed(size)
        places = np.r_[: k - 1, size, k - 1 : size][np.hstack(list(own.values()))]
        return Labels(size, places, (slice(k - 1),), alike)

    @cached_property
    def data(self) -> np.ndarray:  # type: ignore[override]
        laws = [
            np.stack(np.broadcast_arrays(_LOG_NORMAL if name == "log_widths" else kind, a, b), -1)
            for name, (kind, a, b) in self._laws.items()
        ]
        links = variables.links(self._numbers, self.model, self.problem.units.aspect)
        tables = np.concatenate([*laws, links], axis=None)
        points = flattened(self.problem.points)
        padding = np.zeros(-(_TABLES + len(tables)) % START)
        constant = sum(map(_log_constant, self._laws.values()))
        at = _TABLES + len(tables) + len(padding)
        header = [*links.shape[:3], self.model.family.skewed, constant, at, len(points)]
        return with_function(_density(), np.concatenate([header, tables, padding, points]))

    def draw_prior(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.hstack([_draw(law, count, rng) for law in self._laws.values()])

    def thetas(self, vectors: np.ndarray) -> np.ndarray:
        return variables.from_vector(vectors, self.model, self.problem.units.aspect)

    def log_priors(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        free = variables.constrained(vectors, self.model, self.problem.columns)
        return {
            name: _log_prior(law, free[name]).reshape(len(vectors), -1).sum(axis=1)
            for name, law in self._laws.items()
            if name != "weights" or self.model.components > 1
        }

    def near(self, theta: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        problem, k = self.problem, self.model.components
        theta = variables.inside(theta, self.model, problem.census.blur)
        centre = variables.to_vector(theta, self.model, problem.units.aspect)
        spread = np.full_like(centre, min(0.2, 4 / np.sqrt(problem.observed.total)))
        widths = np.einsum("kii->ki", unpack(theta).factors)  # Centres move in units of these.
        spread[k - 1 : k - 1 + widths.size] *= widths.ravel()
        if not self.labels.exchangeable:
            every = self.labels.permuted(
                np.tile(centre, (len(self.labels.orders), 1)), self.labels.orders
            )
            best = self.log_density(every).argmax()
            noise = rng.normal(0, spread, (count, len(centre)))
            return every[best] + self.labels.permuted(noise, self.labels.orders[[best] * count])
        return rng.normal(centre, spread, (count, len(centre)))
