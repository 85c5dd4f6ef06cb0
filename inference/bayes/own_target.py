"""The posterior of a user's PyMC model, compiled with the kernel for the mixture's likelihood."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, permutations
from typing import Any
from uuid import uuid4

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, ancestors, graph_replace, rewrite_graph, vectorize_graph
from scipy.optimize import least_squares

from grbmix.inference.bayes.labels import Labels
from grbmix.inference.bayes.own_labels import find_labels
from grbmix.inference.bayes.target import DENSITY, START, Target, with_function
from grbmix.inference.problem import Problem, prepare
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models import notices
from grbmix.models.checks import GrbmixError
from grbmix.models.graph.kernel_op import KernelLoglik
from grbmix.models.graph.pytensor_internals import numba_function, numpy_function
from grbmix.models.kernel.linking import LINE, Linked
from grbmix.models.kernel.symbol import flattened
from grbmix.models.parameters import CENTRE, FACTOR, unpack
from grbmix.models.spec import Model
from grbmix.models.variables import inside

_PYTENSOR = threading.RLock()
"""PyTensor's settings and random generators belong to the whole process."""


@dataclass(frozen=True, eq=False)
class Observation:
    """What the mixture's term in a PyMC model stands for. It is kept in the term's `tag.grbmix`."""

    sample: Sample
    settings: Settings
    model: Model
    theta: Any
    """A tensor of the standardised parameters."""
    compiled: dict[str, tuple] = field(default_factory=dict)
    """By `OwnTarget.describe`."""

    def __reduce__(self) -> tuple:
        return Observation, (self.sample, self.settings, self.model, self.theta)


def _term(built: pm.Model) -> Any:
    terms = [v for v in built.potentials + built.observed_RVs if hasattr(v.tag, "grbmix")]
    if len(terms) != 1:
        raise GrbmixError(f"the model must call grbmix.observe once, not {len(terms)} times")
    return terms[0]


def _callback(function: Callable) -> Any:
    """It calls by address, since a copy of the function would take seconds to optimise again."""
    linked = Linked(function, ..., LINE, np.array(1.0), LINE, name=f"own_{uuid4().hex}")
    call = linked.call

    def density(size: int, power: float, vector: Any, result: Any, data: Any) -> None:
        points = numba.carray(data, 2 * START + int(data[START]))[2 * START :]
        try:
            found = call(numba.carray(vector, size), np.array(power), points)[0]
        except Exception:  # Such as a matrix that has no factor. The point is then rejected.
            return
        for i in range(size + 2):
            result[i] = found[i]

    with notices.compiling():
        linked.link()
        return numba.cfunc(DENSITY, error_model="numpy")(density)


class OwnTarget(Target):
    """Its vector holds the model's unconstrained variables, in order."""

    priors = None

    def __init__(self, built: pm.Model) -> None:
        self.built, self.term = built, _term(built)
        self.observation: Observation = self.term.tag.grbmix
        self.model = self.observation.model
        self._check()

    def __reduce__(self) -> tuple:
        return OwnTarget, (self.built,)

    def _check(self) -> None:
        built = self.built
        if built.discrete_value_vars:
            names = ", ".join(each.name for each in built.discrete_value_vars)
            raise GrbmixError(f"{names} is discrete, and these samplers need gradients: sum it out")
        if not set(ancestors([self.observation.theta])) & set(built.free_RVs):
            raise GrbmixError(
                "the mixture depends on none of this model's variables: if the model was copied or "
                "transformed, build it afresh"
            )
        if self.term in built.observed_RVs:
            rows, given = self.problem.observed.values, built["rows"].get_value()
            if rows.shape != given.shape or not ((rows == given) | np.isnan(rows)).all():
                raise GrbmixError("the model's rows were changed: build it again from the new ones")

    @cached_property
    def problem(self) -> Problem:  # type: ignore[override]
        return prepare(self.observation.sample, self.observation.settings, self.model.background)

    @property
    def other_data(self) -> tuple[bytes, ...]:
        """What the model observes besides the rows."""
        values = [
            self.built.rvs_to_values[v] for v in self.built.observed_RVs if v is not self.term
        ]
        return tuple(sorted(each.tobytes() for each in numpy_function([], values)()))

    @cached_property
    def _initial(self) -> list[np.ndarray]:
        with _PYTENSOR, pytensor.config.change_flags(mode="FAST_COMPILE"):
            point = self.built.initial_point(0)
        return [point[each.name] for each in self.built.value_vars]

    @cached_property
    def _places(self) -> list[np.ndarray]:
        ends = np.cumsum([each.size for each in self._initial])
        pairs = zip(self._initial, ends, strict=True)
        return [np.arange(end - each.size, end).reshape(each.shape) for each, end in pairs]

    def _of_vector(self, outputs: list[Any]) -> tuple[Any, list[Any]]:
        """A vector, and these graphs of the value variables in terms of it, with data frozen."""
        vector = pt.dvector("vector")
        swaps = {
            value: vector[at.min() : at.max() + 1].reshape(at.shape).astype(value.dtype)
            for value, at in zip(self.built.value_vars, self._places, strict=True)
        }
        shared = (each for each in ancestors(outputs) if isinstance(each, SharedVariable))
        swaps |= {each: pt.constant(each.get_value()) for each in shared}
        return vector, list(graph_replace(outputs, swaps, strict=False))

    @cached_property
    def _graph(self) -> tuple[Any, list[Any]]:
        """The vector; and ln prior, the model's other terms, and `theta`."""
        built = self.built
        others = [v for v in built.observed_RVs + built.potentials if v is not self.term]
        rest = built.logp(others) if others else pt.constant(0.0)
        theta = built.replace_rvs_by_values([self.observation.theta])
        return self._of_vector([built.logp(built.free_RVs), rest, *theta])

    def describe(self) -> str:
        digest = hashlib.sha256()
        for each in ancestors(self._graph[1]):
            is_constant = isinstance(each, Constant)
            digest.update(str(each.owner and each.owner.op).encode())
            digest.update(str(np.asarray(each.data).tolist()).encode() if is_constant else b"")
        return digest.hexdigest()[:16]

    @cached_property
    def _compiled(self) -> tuple[Callable, Any]:
        """A function of the vector, the power and the points that gives `DENSITY`'s result and
        `theta`; and the C function that calls it."""
        with _PYTENSOR:
            if (key := self.describe()) not in self.observation.compiled:
                vector, outputs = self._graph
                rewrites = ["canonicalize", "stabilize", "local_check_parameter_to_ninf_switch"]
                prior, rest, theta = rewrite_graph(outputs, include=rewrites, clone=True)  # type: ignore[misc]
                vector = next(v for v in ancestors([theta]) if v.name == "vector" and not v.owner)
                power, points = pt.dscalar("power"), pt.dvector("points")
                loglik = rest + KernelLoglik(self.model.family.skewed, False)(points, theta)
                slopes: Any = pt.grad(prior + power * loglik, vector)
                result = pt.concatenate([slopes, pt.stack([prior, loglik])])
                function = numba_function([vector, power, points], [result, theta])
                self.observation.compiled[key] = function, _callback(function)
            return self.observation.compiled[key]

    @cached_property
    def data(self) -> np.ndarray:  # type: ignore[override]
        points = flattened(self.problem.points)
        return with_function(self._compiled[1], np.r_[[len(points)] * START, points])

    @cached_property
    def labels(self) -> Labels:  # type: ignore[override]
        return find_labels(self, np.concatenate(self._initial, axis=None), self._places)

    @cached_property
    def _few_points(self) -> np.ndarray:
        return flattened(self.problem.subset(slice(1)).points)

    def thetas(self, vectors: np.ndarray) -> np.ndarray:
        function, one = self._compiled[0], np.array(1.0)
        flat = np.array(vectors, dtype=float, order="C").reshape(-1, vectors.shape[-1])
        found = np.array([function(each, one, self._few_points)[1] for each in flat])
        return found.reshape(*vectors.shape[:-1], *found.shape[1:])

    def near(self, theta: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """By least squares, since the model may not be able to reach `theta`."""
        theta, d = inside(theta, self.model, self.problem.census.blur), self.problem.columns
        start, sizes = np.concatenate(self._initial, axis=None), np.ones_like(theta)
        widths = np.einsum("kii->ki", unpack(theta).factors)
        sizes[:, CENTRE], sizes[:, FACTOR : FACTOR + d] = widths, widths[..., None]

        def solved(order: list[int]) -> Any:
            def misses(vector: np.ndarray) -> np.ndarray:
                gaps = (self.thetas(vector) - theta[order]) / sizes[order]
                return np.r_[gaps.ravel(), 0.02 * np.arcsinh(vector - start)]

            return least_squares(misses, start, x_scale="jac", ftol=1e-3, max_nfev=50)

        if not np.isfinite(self.thetas(start)).all():
            raise GrbmixError(
                "at the model's initial point the mixture is not valid: its weights and nu must be "
                "above zero, and its scales positive definite"
            )
        is_symmetric = self.labels.exchangeable and self.labels.count == len(theta)
        orders = islice(permutations(range(len(theta))), 1 if is_symmetric else 24)
        ends = [solved(list(order)) for order in orders]
        best = ends[self.log_density(np.array([each.x for each in ends])).argmax()]
        spread = min(0.2, 4 / np.sqrt(self.problem.observed.total))
        spread /= np.maximum(np.linalg.norm(best.jac[: theta.size], axis=0), 1)
        return rng.normal(best.x, spread, (count, len(start)))

    @cached_property
    def _unconstrained(self) -> Any:
        """The vector, as a graph of the free random variables."""
        values = []
        for each in self.built.free_RVs:
            transform = self.built.rvs_to_transforms[each]
            values.append(transform.forward(each, *each.owner.inputs) if transform else each)
        return pt.concatenate([each.ravel() for each in values])

    def draw_prior(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if extra := [each.name for each in self.built.potentials if each is not self.term]:
            raise GrbmixError(
                f"the evidence needs a prior that sums to one, and the potential {extra[0]} leaves "
                "that unknown: write it as a distribution"
            )
        try:
            with _PYTENSOR, np.errstate(all="ignore"):
                drawn = pm.draw(self._unconstrained, count, rng, mode="FAST_COMPILE")
        except NotImplementedError as error:
            cause = str(error).partition("\n")[0]
            raise GrbmixError(f"the evidence needs proper priors to draw from: {cause}") from None
        if (lost := ~np.isfinite(drawn).all(axis=1)).mean() > 0.03:
            pairs = zip(self.built.free_RVs, self._places, strict=True)
            name = next(v.name for v, at in pairs if not np.isfinite(drawn[:, at]).all())
            raise GrbmixError(
                f"{lost.mean():.0%} of draws from the prior of {name} overflow or fall outside its "
                "transform, so the evidence is not defined: drop any ordering, which is not needed"
            )
        return drawn[~lost][np.arange(count) % (~lost).sum()]

    def vectors_of(self, draws: Any) -> np.ndarray:
        """(chains, draws, p), from a posterior group with the free variables' own values."""
        free = self.built.free_RVs
        if missing := [each.name for each in free if each.name not in draws]:
            raise GrbmixError(f"the draws lack the model's variable {missing[0]}")
        stand_ins = {each: each.type() for each in free}
        vector = graph_replace(self._unconstrained, stand_ins, strict=False)
        values = [np.asarray(draws[each.name].transpose("chain", "draw", ...)) for each in free]
        flat = [each.reshape(-1, *each.shape[2:]) for each in values]
        return _for_each(list(stand_ins.values()), [vector], flat)[0].reshape(
            *values[0].shape[:2], -1
        )

    def _computed(self, graphs: dict[str, Any], vectors: np.ndarray) -> dict[str, np.ndarray]:
        vector, outputs = self._of_vector(list(graphs.values()))
        return dict(zip(graphs, _for_each([vector], outputs, [vectors]), strict=True))

    def variables(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        named = self.built.free_RVs + self.built.deterministics
        graphs = self.built.replace_rvs_by_values(named)
        return self._computed({v.name: g for v, g in zip(named, graphs, strict=True)}, vectors)

    def dimensions(self, name: str) -> dict[str, Any]:
        dims = self.built.named_vars_to_dims.get(name) or ()
        return {dim: self.built.coords.get(dim) for dim in dims if dim is not None}

    def log_priors(self, vectors: np.ndarray) -> dict[str, np.ndarray]:
        free = self.built.free_RVs
        terms: Any = self.built.logp(free, jacobian=False, sum=False)
        return self._computed({v.name: t.sum() for v, t in zip(free, terms, strict=True)}, vectors)


def _for_each(inputs: list[Any], outputs: list[Any], values: list[np.ndarray]) -> list[np.ndarray]:
    """The outputs for each row of the inputs' values, without compiling."""
    batched = [pt.tensor(dtype=each.dtype, shape=(None, *each.type.shape)) for each in inputs]
    with _PYTENSOR:
        graphs = vectorize_graph(outputs, dict(zip(inputs, batched, strict=True)))
        found = numpy_function(batched, list(graphs))(*values)
    pairs = zip(found, outputs, strict=True)
    return [np.broadcast_to(v, (len(values[0]), *v.shape[v.ndim - o.ndim :])) for v, o in pairs]
