"""What a ranking by BIC says, in plain words: first what is settled, then what is not."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from grbmix.inference.results.fit import Fit
from grbmix.inference.results.naming import OUTLIERS
from grbmix.models.spec import Family, Model

if TYPE_CHECKING:
    from grbmix.inference.results.comparison import Comparison

_SCALE = {
    "substantial support": "weak",
    "significant evidence against": "signif.",
    "strong evidence against": "strong",
    "essentially rejected": "rejected",
}
NO_PROPER_FIT = "no proper fit"
EVIDENCE = {"best": "best", **_SCALE, NO_PROPER_FIT: "no fit"}
"""The verbal scale of Zhang et al. (2022), and its short forms."""
_FAMILIES = {
    Family.N: "normal",
    Family.SN: "skew-normal",
    Family.T: "Student-t",
    Family.ST: "skew-t",
}
_FORMS = {
    "tied": "one scale matrix for all",
    "diagonal": "diagonal scales",
    "spherical": "spherical scales",
}
_QUESTIONS = {
    "family": "which family fits best",
    "scales": "which form the scales have",
    "own_nu": "whether each component needs its own ν",
    "background": "whether there is a background",
}
_MOST_QUOTED = 5


def evidence(delta_bic: float) -> str:
    return list(_SCALE)[bisect((2, 6, 10), delta_bic)]


def is_proper(fit: Fit) -> bool:
    """False if the fit only repeats one with fewer components."""
    return fit.distinct == fit.model.components


def count_classes(fit: Fit) -> int:
    """The components that differ and are more than a few outliers."""
    return max(1, fit.distinct - sum(name.startswith(OUTLIERS) for name in fit.classes))


def _listed(items: Iterable[object], last: str = "and") -> str:
    *others, final = map(str, items)
    return f"{', '.join(others)} {last} {final}" if others else final


def _classes(count: int) -> str:
    return "one class" if count == 1 else f"{count} classes"


def _unrepeated(fits: Iterable[Fit]) -> list[Fit]:
    """Without those that are an earlier model under another name, as 1N-tied is 1N."""
    first: dict[bytes, Fit] = {}
    for fit in fits:
        first.setdefault(fit.model.slots(fit.mixture.dimensions).tobytes(), fit)
    return list(first.values())


def _described(model: Model) -> str:
    k = model.components
    text = f"{k} {_FAMILIES[model.family]} component{'s' if k > 1 else ''}"
    extras = {
        _FORMS.get(model.scales): model.scales != "full",
        "a ν each": model.own_nu,
        "a flat background": model.background,
    }
    present = [words for words, applies in extras.items() if applies]
    return f"{text} with {_listed(present)}" if present else text


def _what_is_settled(grid: "Comparison") -> Iterator[str]:
    """A number of classes is ruled out only by a proper fit that has it and clearly trails."""
    judged = _unrepeated(fit for fit in grid.ranked if is_proper(fit) or fit is grid.best)
    if len(judged) < 2:
        return
    if not grid.best.mostly_unseen.empty:
        yield "Nothing is settled, since the best fit rests on rows that would not be detected."
        return
    close = _unrepeated(grid[name] for name in grid.contenders)
    counts = sorted({count_classes(fit) for fit in close})
    fewer = [fit for fit in judged if count_classes(fit) < counts[0]]
    more = [fit for fit in judged if fit.model.components > counts[-1] and fit not in close]
    at_edge = grid.largest_wins and count_classes(grid.best) == counts[-1]

    settled = []
    if fewer:
        below, name = _classes(max(map(count_classes, fewer))), fewer[0].name
        settled.append(f"more than {below} ({name} trails by {grid.leads[name]} in BIC)")
    if len(counts) == 1 and more and not at_edge:
        enough, name = _classes(counts[0]), more[0].name
        settled.append(f"no need for more than {enough} ({name} trails by {grid.leads[name]})")
    if settled:
        yield f"Settled, among these models: {', and '.join(settled)}."
    if len(close) == 1:
        runner_up = judged[1].name
        yield (
            f"{grid.best.name} is clearly ahead of every other model fitted (next is {runner_up}, "
            f"at ΔBIC {grid.leads[runner_up]})."
        )
        return
    questions = []
    if len(counts) > 1:
        questions.append(f"whether there are {_listed(counts, 'or')} classes")
    elif len({fit.model.components for fit in close}) > 1:
        questions.append("whether a few outliers need a component")
    for trait, question in _QUESTIONS.items():
        asked = [fit.model for fit in close if trait != "own_nu" or fit.model.family.heavy]
        if len({getattr(model, trait) for model in asked}) > 1:
            questions.append(question)
    rivals = [f"{fit.name} (ΔBIC {grid.leads[fit.name]})" for fit in close[1 : _MOST_QUOTED + 1]]
    rivals += [fit.name for fit in close[_MOST_QUOTED + 1 :]]
    if len(questions) > 1:
        questions[-1] = f"and {questions[-1]}"
    yield (
        f"Not settled: {', '.join(questions)}. The data cannot tell {grid.best.name} from "
        f"{_listed(rivals, 'or')}."
    )


def _carrying_rows(grid: "Comparison") -> Iterator[str]:
    """Against the runner-up, and against the nearest with another number of classes."""
    best = grid.best
    others = [fit for fit in _unrepeated(grid.ranked)[1:] if is_proper(fit)]
    unlike = [fit for fit in others if count_classes(fit) != count_classes(best)]
    for name in dict.fromkeys(fit.name for fit in others[:1] + unlike[:1]):
        lead = grid.leads[name]
        if rows := [f"row {row} alone supplies {by:.1f}" for row, by in lead.carriers.items()]:
            yield f"It leads {name} by {lead.delta:.1f}, of which {_listed(rows)}."


def _about_the_best(grid: "Comparison") -> Iterator[str]:
    best, *others = _unrepeated(grid.ranked)
    k = best.model.components
    yield f"Fitted{best.settings.label}, the" if best.settings.label else "The"
    yield f"best model is {best.name} ({_described(best.model)}), with BIC {best.bic:.2f}."
    yield from _carrying_rows(grid)
    if grid.largest_wins and others:
        yield (
            f"It has the most components of any model ranked, so more than {k} may fit better "
            "still."
        )
    if best.has_outlier_component:
        yield (
            f"{best.name} spends a component on about {best.smallest:.0f} outlying rows, "
            "which are not a class."
        )
        if clean := next((fit for fit in others if not fit.has_outlier_component), None):
            yield (
                f"The best fit without such a component is {clean.name}, with BIC {clean.bic:.2f}."
            )
    if limited := [fit.name for fit in grid.ranked[:2] if fit.at_shape_limit]:
        yield (
            f"The fit of {' and of '.join(limited)} is at the shape limit, |λ| = "
            f"{best.settings.max_shape:g}, so the ranking depends on that limit."
        )
    if not (unseen := best.mostly_unseen).empty:
        shares = _listed(f"{share:.0%} of {name}" for name, share in unseen.items())
        yield (
            f"Only {shares} would be detected. The data cannot constrain what lies below the "
            "threshold: those weights and locations are the family's shape, carried on unseen."
        )
    if best.has_zero_width:
        yield f"A component of {best.name} has no width of its own in some direction."
    if best.settings.protocol == "paper":
        yield "That protocol stops short of the maxima, above all for skewed families."


def _left_out(grid: "Comparison") -> Iterator[str]:
    """The models that were not judged, and the maxima that would have won had they counted."""
    if improper := [fit.name for fit in grid.ranked if not is_proper(fit)]:
        yield f"No proper fit was found, which is no evidence against them: {', '.join(improper)}."
    by_reason: dict[str, list[str]] = {}
    for fit in grid.ranked:
        loglik, why = fit.set_aside or (fit.loglik, "")
        if why and (fit.bic - 2 * (loglik - fit.loglik) < grid.best.bic or not is_proper(fit)):
            by_reason.setdefault(why, []).append(fit.name)
    for why, names in by_reason.items():
        yield f"A higher maximum was set aside for {_listed(names)}: {why}."
    if unranked := [name for name, fit in grid.fits.items() if not fit.converged]:
        yield f"Not converged, and left out of the ranking: {', '.join(unranked)}."
    if grid.unfitted:
        yield f"Not fitted, and so not judged: {', '.join(grid.unfitted)}."


def verdict(grid: "Comparison") -> str:
    sentences = []
    if disputed := [name for name, fit in grid.fits.items() if not fit.agrees]:
        sentences.append(
            f"WARNING: EM AND MAP DISAGREE on {', '.join(disputed)}. Do not rely on those rows."
        )
    if not grid.ranked:
        return " ".join([*sentences, "No model converged, so there is no ranking."])
    return " ".join([*sentences, *_what_is_settled(grid), *_about_the_best(grid), *_left_out(grid)])
