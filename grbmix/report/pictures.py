"""The figures that reports show, with their captions."""

from functools import partial
from typing import Any

from grbmix.figures.bic_plot import plot_bic
from grbmix.figures.effects_plot import effects_size, plot_effects
from grbmix.figures.membership_plot import plot_memberships
from grbmix.figures.mixture_plot import plot_mixture
from grbmix.figures.predictive_plot import MOST_PANELS, plot_predictive, predictive_size
from grbmix.figures.scene import MOST_COLUMNS, size_for
from grbmix.figures.study_plots import plot_mocks
from grbmix.inference.results.comparison import Comparison
from grbmix.report.section import Picture


def bic(grid: Comparison, bands: Any = None, name: str = "bic", lead: str = "") -> Picture:
    caption = (
        f"{lead}Each family's BIC above the best model's; lower is better. The axis is linear up "
        "to 10, and logarithmic beyond."
    )
    return Picture(name, caption, partial(plot_bic, grid, bands))


def mixture(result: Any, name: str = "mixture", lead: str = "") -> Picture:
    columns = len(result.sample.columns)
    caption = f"{lead}The components of {result.name} over the data."
    if columns > 1:
        caption += " A contour is where a component's density is half of that at its marked peak."
    if result.errors is not None:
        caption += " The curves are deconvolved, so they are narrower than the measured points."
    if not result.sample.observations().is_complete:
        caption += (
            " An arrowhead is a limit, and a tick on an axis is a row that lacks the other value."
            " Histograms count neither gaps nor limits."
        )
    draw = partial(plot_mixture, result)
    size = size_for(min(columns, MOST_COLUMNS))
    return Picture(f"{name}-{result.name}", caption, draw, size, shows_rows=True)


def memberships(result: Any) -> Picture:
    return Picture(
        f"memberships-{result.name}",
        f"The likeliest class of each row under {result.name}.",
        partial(plot_memberships, result),
        size_for(min(len(result.sample.columns), MOST_COLUMNS)),
        shows_rows=True,
    )


def effects(result: Any) -> list[Picture]:
    """One if the model has covariates."""
    if not getattr(result, "fit", result).design.terms:
        return []
    caption = "The classes' weights and locations against each covariate, the others being average."
    draw = partial(plot_effects, result)
    return [Picture(f"effects-{result.name}", caption, draw, effects_size(result))]


def predictive(result: Any) -> Picture:
    return Picture(
        f"predictive-{result.name}",
        "The data against samples drawn from the posterior. A good model leaves up to about "
        f"{1 - result.probability:.0%} of the bins outside the band, in no pattern.",
        partial(plot_predictive, result),
        predictive_size(min(len(result.sample.columns), MOST_PANELS)),
    )


def mocks(study: Any, name: str = "mocks", lead: str = "") -> Picture:
    caption = f"{lead}Mocks from {study.truth.name}. A rival wins to the left of the line."
    return Picture(f"{name}-{study.truth.name}", caption, partial(plot_mocks, study))
