"""The protocol of Zhang et al. (2022): one k-means start, then plain EM, loosely stopped."""

from collections.abc import Sequence

import numpy as np

from grbmix.inference.maximum.batch import FAULT, KIND, LOGLIK, OUTCOME, STEPS
from grbmix.inference.maximum.climb import COLLAPSED, CONVERGED, UNCONVERGED
from grbmix.inference.maximum.collapse import DEGENERATE, SOUND, fault_of
from grbmix.inference.maximum.em import em_in_turn, plain_em
from grbmix.inference.maximum.kmeans import kmeans, transfer
from grbmix.inference.maximum.peaks import Peak, Solution, best_distinct, generator
from grbmix.inference.maximum.starts import KMEANS
from grbmix.inference.problem import Problem
from grbmix.inference.settings import Settings
from grbmix.inference.threads import Threads
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.kernel.lanes import WIDTH
from grbmix.models.kernel.points import lay_out
from grbmix.models.mixture import Mixture
from grbmix.models.nodes import Nodes
from grbmix.models.parameters import ETA, FACTOR, WEIGHT, from_public, unpack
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
        "a selection": observed.selection,
        "gaps or limits": not observed.is_complete,
    }
    if names := [name for name, present in unknown.items() if present]:
        raise GrbmixError(f"plain EM, which the paper's protocol uses, cannot fit {names[0]}")


def kmeans_start(problem: Problem, model: Model, rng: np.random.Generator) -> np.ndarray | None:
    """`cluster_start` from rows drawn at random."""
    require_plain(problem, model)
    weights = problem.observed.weights
    chances = None if weights is None else weights / weights.sum()
    if len(problem) < model.components:
        return None
    rows = rng.choice(len(problem), model.components, replace=False, p=chances)
    return cluster_start(problem, model, problem.census.values[rows])


def cluster_start(problem: Problem, model: Model, centres: np.ndarray) -> np.ndarray | None:
    """The means and covariances of k-means clusters grown from these standardised `centres`, with
    the signs of the third moments for shapes.

    Distances and shapes are in the data's own units. None if a cluster is singular.
    """
    (n, d), stretch = problem.census.values.shape, problem.units.unit / problem.units.unit.max()
    theta = np.zeros((model.components, FACTOR + d, d))
    third = np.zeros((model.components, d))
    weights = np.zeros(n + -n % WIDTH)
    weights[:n] = 1 if problem.observed.weights is None else problem.observed.weights
    rows = Nodes(problem.observed.values)
    cells = problem.points if problem.expansion is None else lay_out([rows], n, problem.units)
    if not kmeans(cells.store, weights, stretch, centres, theta, third):
        return None
    centres = centres * stretch
    moved = model.components > 1 and transfer(problem.census.values * stretch, weights, centres)
    if moved and not kmeans(cells.store, weights, stretch, centres / stretch, theta, third):
        return None
    if model.family.skewed:
        log_weights, centres, factors, *_ = unpack(problem.units.restore(theta))
        scales = factors @ factors.mT
        theta = from_public(np.exp(log_weights), centres, scales, np.sign(third))
        theta = problem.units.standardise(theta)
    theta[:, ETA, 0] = model.family.heavy / FIRST_NU
    return theta


def iterate(
    problem: Problem, model: Model, theta: np.ndarray, iterations: int = ITERATIONS
) -> tuple[np.ndarray, bool]:
    """Take a k-means start to where mixsmsn stops, in place. Return the standardised
    log-likelihoods, and False if a component degenerated."""
    if model.components > 1:  # mixsmsn divides the clusters' sizes by the number of cells.
        theta[:, WEIGHT, 0] -= np.log(problem.columns)
    trace = np.empty(iterations + 1)
    count = em_in_turn(
        problem.points, theta, model.family.skewed, TOLERANCE, problem.jacobian, trace
    )
    return trace[: abs(count)], count > 0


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
        trace, is_whole = iterate(problem, model, theta, min(ITERATIONS, settings.max_iterations))
        record[STEPS], record[LOGLIK] = len(trace) - 1, trace[-1]
        least = float(settings.min_members)
        if is_whole:
            record[FAULT] = fault_of(problem.points, problem.census, theta, skewed, least)
        if record[FAULT] == SOUND:
            finished = len(trace) <= settings.max_iterations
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
        count = plain_em(problem.points, theta, model.family.skewed, trace)
        steps.append((float(trace[0]) + problem.jacobian, mixture))
        if count < 0:
            break
    return steps
