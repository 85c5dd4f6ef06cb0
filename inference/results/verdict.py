"""What a ranking by BIC says, in plain words."""

from bisect import bisect

from grbmix.inference.results.fit import Fit
from grbmix.models.spec import Family

_SCALE = (
    "substantial support",
    "significant evidence against",
    "strong evidence against",
    "essentially rejected",
)
EVIDENCE = dict(
    zip(("best", *_SCALE), ("best", "weak", "signif.", "strong", "rejected"), strict=True)
)
"""The verbal scale, and its short forms."""
_FAMILIES = {
    Family.N: "normal",
    Family.SN: "skew-normal",
    Family.T: "Student-t",
    Family.ST: "skew-t",
}


def evidence(delta_bic: float) -> str:
    return _SCALE[bisect((2, 6, 10), delta_bic)]


def _described(fit: Fit) -> str:
    k = fit.model.components
    return f"{fit.name} ({k} {_FAMILIES[fit.model.family]} component{'s' * (k > 1)})"


def _behind(fit: Fit, best: Fit) -> str:
    return f"ΔBIC {fit.bic - best.bic:.1f}: {evidence(fit.bic - best.bic)}"


def verdict(ranked: list[Fit], fits: list[Fit]) -> str:
    """`ranked` holds those of `fits` that converged, best first."""
    sentences = []
    if disputed := [fit.name for fit in fits if not fit.agrees]:
        sentences.append(
            f"WARNING: EM AND MAP DISAGREE on {', '.join(disputed)}. Do not rely on those rows."
        )
    if not ranked:
        return " ".join([*sentences, "No model converged, so there is no ranking."])
    best, *others = ranked
    sentences.append(f"Fitted{best.settings.label}, the" if best.settings.label else "The")
    sentences.append(f"best model is {_described(best)}, with BIC {best.bic:.2f}.")
    if others:
        sentences.append(f"Next is {others[0].name}, at {_behind(others[0], best)}.")
        rival = next(
            (fit for fit in others if fit.model.components != best.model.components), others[0]
        )
        if rival is not others[0]:
            sentences.append(
                f"The best with another number of components is {rival.name}, at "
                f"{_behind(rival, best)}."
            )
    if best.has_outlier_component:
        sentences.append(
            f"{best.name} spends a component on about {best.smallest:.0f} outlying rows, "
            "which are not a class."
        )
        if clean := next((fit for fit in others if not fit.has_outlier_component), None):
            sentences.append(
                f"The best fit without such a component is {clean.name}, with BIC {clean.bic:.2f}."
            )
    if limited := [fit.name for fit in ranked[:2] if fit.at_shape_limit]:
        sentences.append(
            f"The fit of {' and of '.join(limited)} is at the shape limit, |λ| = "
            f"{best.settings.max_shape:g}, "
            "so the ranking depends on that limit."
        )
    if best.has_zero_width:
        sentences.append(f"A component of {best.name} has no width of its own in some direction.")
    if unranked := [fit.name for fit in fits if not fit.converged]:
        sentences.append(f"Not converged, and left out of the ranking: {', '.join(unranked)}.")
    if best.settings.protocol == "paper":
        sentences.append("That protocol stops short of the maxima, above all for skewed families.")
    return " ".join(sentences)
