"""The sections on fits and posteriors, and on what is derived from them."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from grbmix.figures.flow_plot import plot_flow
from grbmix.figures.trace_plot import plot_trace
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.display import Block
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.flow import MembershipFlow
from grbmix.inference.results.influence import Sensitivity
from grbmix.report import pictures
from grbmix.report.section import Picture, Section

if TYPE_CHECKING:
    from grbmix.inference.bayes.posterior import Posterior
    from grbmix.inference.bayes.ranking import PosteriorComparison
    from grbmix.inference.results.classifier import Classification


def _fit(fit: Fit, title: str) -> Section:
    memberships = fit.memberships.copy()
    memberships.insert(0, "class", fit.likeliest.array)
    return Section(
        fit,
        title,
        blocks=fit.blocks(),
        pictures=[pictures.mixture(fit), *pictures.effects(fit)]
        + [pictures.memberships(fit)] * (len(fit.classes) > 1),
        tables={f"parameters-{fit.name}": fit.parameters, f"memberships-{fit.name}": memberships},
        saved={"fit.json": fit},
        sample=fit.sample,
        catalogue=fit.catalogue,
    )


def of_fit(fit: Fit) -> list[Section]:
    section = _fit(fit, f"The fit of {fit.name}")
    trace = Picture(f"trace-{fit.name}", "The climb of the best start.", partial(plot_trace, fit))
    shown = section.pictures + [trace] * (len(fit.trace) > 2)
    return [replace(section, verdict=str(section.blocks[1]), pictures=shown)]


def _answer_first(block: Block) -> Block:
    """The ranking with ΔBIC and its verdict ahead of the rest, where a phone shows them."""
    if isinstance(block, str) or "ΔBIC" not in block:
        return block
    first = [name for name in ("ΔBIC", "±", "", "against") if name in block]
    return block[[*first, *block.columns.drop(first)]]


def of_comparison(grid: Comparison) -> list[Section]:
    ranking = Section(
        grid,
        "Models ranked by BIC",
        grid.verdict,
        [_answer_first(block) for block in grid.blocks()],
        [pictures.bic(grid)],
        tables={"ranking": grid.table},
        saved={"comparison.json": grid},
        sample=grid.sample,
    )
    return [ranking, *(_fit(fit, f"The best model, {fit.name}") for fit in grid.ranked[:1])]


def of_sensitivity(found: Sensitivity) -> list[Section]:
    section = Section(
        found,
        "Influential rows",
        found.verdict.replace("these", "the most influential", 1),
        found.blocks()[:-1],
        [pictures.bic(found.after, name="bic-without", lead="Without the influential rows. ")],
        tables={"influential": found.rows, "sensitivity": found.table},
        saved={"comparison-without.json": found.after},
        sample=found.before.sample,
    )
    return [section]


def _posterior(post: "Posterior", name: str, listed: bool = True) -> Section:
    return Section(
        post,
        f"The posterior of {name}",
        blocks=[
            *post.blocks(),
            "The rows whose class is least certain:",
            post.ambiguous().round(3),
        ],
        pictures=[
            pictures.mixture(post, "posterior"),
            pictures.predictive(post),
            *pictures.effects(post),
        ]
        + [pictures.memberships(post)] * (len(post.classes) > 1),
        tables={
            f"parameters-{post.name}": post.parameters,
            f"counts-{post.name}": post.counts.rename_axis("class"),
            f"memberships-{post.name}": post.membership_intervals,
        },
        saved={f"posterior-{post.name}.nc": post},
        sample=post.sample,
        catalogue=post.catalogue if listed else None,
    )


def of_posterior(post: "Posterior") -> list[Section]:
    members = ", ".join(
        f"{name} {row['mean']:,.0f} ({row.low:,.0f} to {row.high:,.0f})"
        for name, row in post.counts.iterrows()
    )
    verdict = (
        f"Members under {post.name}{post.fit.settings.label}, with {post.probability:.0%} "
        f"intervals: {members}.\n{post.diagnostics}"
    )
    return [replace(_posterior(post, post.name), verdict=verdict)]


def of_posteriors(ranking: "PosteriorComparison") -> list[Section]:
    section = Section(
        ranking,
        "Models ranked by cross-validation",
        ranking.verdict,
        ranking.blocks(),
        tables={"loo": ranking.table},
        sample=ranking.best.sample,
    )
    names = ranking.table.index
    return [section, *(_posterior(ranking[name], name, name == names[0]) for name in names)]


def of_flow(flow: MembershipFlow) -> list[Section]:
    first, second = flow.names
    caption = "Each ribbon is as wide as the number of rows that it carries."
    section = Section(
        flow,
        f"From {first} to {second}",
        f"From {first} to {second}, {flow.blocks()[-1]}",
        flow.blocks()[:-1],
        [Picture(f"flow-{first}-{second}", caption, partial(plot_flow, flow))],
        tables={f"flow-{first}-{second}": flow.counts},
        listings={f"changed-{first}-{second}": flow.changed},
    )
    return [section]


def of_classification(found: "Classification") -> list[Section]:
    tables = {"classes": found.table}
    section = Section(found, "Classification", found.verdict, found.blocks()[1:], tables=tables)
    return [replace(section, catalogue=found.table if len(found.table) > 1 else None)]
