"""The protocol of Zhang et al. (2022): one k-means start, then plain EM, loosely stopped."""

from collections.abc import Sequence

import numpy as np

from grbmix.inference.maximum.batch import FAULT, KIND, LOGLIK, OUTCOME, STEPS
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, UNCONVERGED
from grbmix.inference.maximum.collapse import DEGENERATE, SOUND, fault_of
from grbmix.inference.maximum.em import plain_em
from grbmix.inference.maximum.kmeans import kmeans
from grbmix.inference.maximum.peaks import Peak, Solution, best_distinct, generator
from grbmix.inference.maximum.starts import KMEANS
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.kernel.points import lay_out
from grbmix.models.mixture import Mixture
from grbmix.models.nodes import Nodes
from grbmix.models.parameters import ETA, FACTOR, from_public, unpack
from grbmix.models.spec import Model

TOLERANCE = 1e-4
ITERATIONS = 101
FIRST_NU = 5.0


def require_plain(problem: Problem, model: Model) -> None:
    """Refuse what plain EM from k-means cannot do."""
    observed = problem.observed
    unknown = {
        "constrained scales": model.scales != "full",
        "a ν for each component": model.own_nu,
        "a background": model.background,
        "covariates": model.covariates,
        "gaps or limits": not observed.is_complete,
    }
    if names := [name for name, present in unknown.items() if present]:
        raise GrbmixError(f"plain EM, which the paper's protocol uses, cannot fit {names[0]}")


def kmeans_start(problem: Problem, model: Model, rng: np.random.Generator) -> np.ndarray | None:
    """Cluster means and covariances, with the signs of the third moments for shapes.

    Distances and shapes are in the data's own units. None if a cluster is singular.
    Each row counts once, whatever its weight.
    """
    require_plain(problem, model)
    (n, d), unit = problem.census.values.shape, problem.units.unit
    theta = np.zeros((model.components, FACTOR + d, d))
    third = np.zeros((model.components, d))
    centres = problem.census.values[rng.choice(n, model.components, replace=False)]
    rows = Nodes(problem.observed.values)
    cells = problem.points if problem.expansion is None else lay_out([rows], n, problem.units)
    if not kmeans(cells.store, n, unit / unit.max(), centres, theta, third):
        return None
    if model.family.skewed:
        log_weights, centres, factors, *_ = unpack(problem.units.restore(theta))
        scales = factors @ factors.mT
        theta = from_public(np.exp(log_weights), centres, scales, np.sign(third))
        theta = problem.units.standardise(theta)
    theta[:, ETA, 0] = model.family.heavy / FIRST_NU
    return theta


def _fit(problem: Problem, model: Model, settings: Settings, seed: Sequence[int]) -> Solution:
    rng = generator(seed, model)
    skewed = model.family.skewed
    peaks: list[Peak] = []
    records = np.zeros((settings.starts or 1, FAULT + 1))
    records[:, KIND] = KMEANS
    records[:, OUTCOME] = COLLAPSED
    records[:, LOGLIK] = np.nan
    records[:, FAULT] = DEGENERATE
    for record in records:
        if (theta := kmeans_start(problem, model, rng)) is None:
            continue
        trace = np.empty(min(ITERATIONS, settings.max_iterations) + 1)
        count = plain_em(problem.points, theta, skewed, True, TOLERANCE, problem.jacobian, trace)
        trace = trace[: abs(count)] - problem.jacobian
        record[STEPS], record[LOGLIK] = len(trace) - 1, trace[-1]
        least = float(settings.min_members)
        if count > 0:
            record[FAULT] = fault_of(problem.points, problem.census, theta, skewed, least)
        if record[FAULT] == SOUND:
            finished = count <= settings.max_iterations
            record[OUTCOME] = CONVERGED if finished else UNCONVERGED
            peaks = best_distinct([*peaks, Peak(theta, trace, finished)])
    return Solution(peaks, records)


def follow_paper(
    problem: Problem,
    models: Sequence[Model],
    settings: Settings,
    seed: Sequence[int],
    threads: Threads,
) -> dict[Model, Solution]:
    """Fit each model on its own. With `settings.starts`, keep the best of that many fits."""
    solutions = threads.map(lambda model: _fit(problem, model, settings, seed), models)
    return dict(zip(models, solutions, strict=True))


def plain_steps(
    problem: Problem, model: Model, theta: np.ndarray | None, iterations: int
) -> list[tuple[float, Mixture]]:
    """The log-likelihood and the mixture at `theta` and after each step of plain EM."""
    require_plain(problem, model)
    if theta is None:
        raise GrbmixError("a k-means cluster is singular: try another seed, or fewer components")
    steps, trace = [], np.empty(2)
    for _ in range(whole_number("iterations", iterations, 0, 100_000) + 1):
        mixture = Mixture.from_theta(problem.units.restore(theta), model)
        count = plain_em(
            problem.points, theta, model.family.skewed, False, 0.0, problem.jacobian, trace
        )
        steps.append((float(trace[0]), mixture))
        if count < 0:
            break
    return steps
