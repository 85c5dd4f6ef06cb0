"""How the classes' weights and locations move with the covariates."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from grbmix.figures.column import Column
from grbmix.figures.scene import Columns, Scene
from grbmix.figures.style import axes, legend, literal, panel
from grbmix.inference.design import Design
from grbmix.inference.results.memberships import tails
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture

MOST_COVARIATES, _MOST_LOCATIONS = 4, 3


def _names(design: Design) -> list[str]:
    return list(dict.fromkeys(term.column for term in design.terms))


def effects_size(result: Any) -> tuple[float, float]:
    fit = getattr(result, "fit", result)
    rows = 1 if fit.settings.weights_on else 0
    rows += bool(fit.settings.locations_on) * min(len(fit.sample.columns), _MOST_LOCATIONS)
    return 1.8 + 3.2 * min(len(_names(fit.design)), MOST_COVARIATES), 1.2 + 2.1 * rows


def _sweep(design: Design, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Values of one covariate, and the (m, p) terms there with the others at their averages."""
    own = [term.column == values.name for term in design.terms]
    if design.terms[own.index(True)].level is None:
        steps = np.linspace(values.min(), values.max(), 25)
    else:
        steps = np.array(sorted(values.astype(str).unique()))
    table, terms = pd.DataFrame({values.name: steps}), np.zeros((len(steps), len(own)))
    for i in np.flatnonzero(own):
        terms[:, i] = design.terms[i].of(table)
    return steps, terms


def _effects(mixture: Mixture, terms: np.ndarray) -> np.ndarray:
    """(1 + d, K, m): the weights, and then the locations in each column."""
    moved = [mixture.at(each) for each in terms]
    return np.array([np.column_stack([each.weights, each.locations]) for each in moved]).T


def _around(column: Column, effects: list[np.ndarray]) -> Column:
    """With an axis that spans the locations, and not the rows."""
    places = np.concatenate([each[:, 1 + column.index].ravel() for each in effects])
    margin = 0.1 * np.ptp(places) + 0.01 * (column.high - column.low)
    return replace(column, low=places.min() - margin, high=places.max() + margin)


def _draw(ax: Axes, scene: Scene, steps: np.ndarray, draws: np.ndarray) -> None:
    """`draws` is (draws, K, m)."""
    middle, low, high = np.quantile(draws, [0.5, *tails(scene.probability)], axis=0)
    for k, (name, look) in enumerate(zip(scene.classes, scene.looks, strict=False)):
        if steps.dtype.kind == "f":
            ax.plot(steps, middle[k], color=look.color, linestyle=look.linestyle, label=name)
            ax.fill_between(steps, low[k], high[k], color=look.color, alpha=0.25, lw=0)
        else:
            places = np.arange(len(steps)) + 0.3 * ((k + 0.5) / len(middle) - 0.5)
            ax.plot(places, middle[k], color=look.color, marker=look.marker, ls="", label=name)
            ax.vlines(places, low[k], high[k], color=look.color)
    if steps.dtype.kind != "f":
        crowded = sum(map(len, steps)) > 30
        ax.set_xticks(range(len(steps)), map(literal, steps), rotation=90 if crowded else 0)
        ax.set_xlim(-0.5, len(steps) - 0.5)


def plot_effects(
    result: Any,
    covariates: str | list[str] | None = None,
    *,
    columns: Columns = None,
    ax: Axes | None = None,
) -> Axes:
    """Each class's weight and location against each covariate, with the others at their averages.

    `result` is a fit with `weights_on` or `locations_on`, or its posterior, which adds intervals.
    By default the first four `covariates` are shown, and the locations in up to three `columns`.
    """
    scene, fit = Scene.of(result), getattr(result, "fit", result)
    if scene.problem is None or not fit.design.terms:
        raise GrbmixError("there are no effects to draw: fit with weights_on or locations_on")
    known = _names(fit.design)
    names = [covariates] if isinstance(covariates, str) else covariates or known[:MOST_COVARIATES]
    if not set(names) <= set(known):
        raise GrbmixError(f"covariates must be among {', '.join(known)}, not {covariates}")
    shown: list[Column | None] = [None] if fit.settings.weights_on else []
    shown += scene.columns(columns, _MOST_LOCATIONS) if fit.settings.locations_on else []
    host, shape = axes(ax, effects_size(result)), (len(shown), len(names))
    sweeps = [_sweep(fit.design, fit.sample.covariates[name]) for name in names]
    found = [np.array([_effects(each, terms) for each in scene.mixtures]) for _, terms in sweeps]
    for j, (name, (steps, _), effects) in enumerate(zip(names, sweeps, found, strict=True)):
        for i, column in enumerate(shown):
            ax = host if shape == (1, 1) else panel(host, i, j, shape, (0.1, 0.08))
            if column is None:
                _draw(ax, scene, steps, effects[:, 0])
                ax.set(ylim=(-0.03, 1.03), ylabel="Weight")
                ax.yaxis.set_major_formatter(PercentFormatter(1))
            else:
                _around(column, found).lay(ax, "y")
                ax.yaxis.label.set_text(column.label.replace(", ", "\n"))
                _draw(ax, scene, steps, column.physical(effects[:, 1 + column.index]))
            ax.tick_params(labelbottom=i == len(shown) - 1, labelleft=j == 0)
            ax.set_xlabel(literal(name), visible=i == len(shown) - 1)
            ax.yaxis.label.set_visible(j == 0)
            if i == j == 0:
                legend(ax, title=scene.title, loc="best")
    return host
