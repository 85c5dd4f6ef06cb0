"""The rows that most sway the choice between the leading models, and the ranking without them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from grbmix.inference.maximum.climb import SAME_MAXIMUM
from grbmix.inference.results.comparison import Comparison
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.leads import row_terms
from grbmix.inference.results.naming import OUTLIERS
from grbmix.models.checks import GrbmixError, whole_number

_NOTABLE = 4.0
"""A row is influential if it alone moves ΔBIC by this much,"""
_MOST = 10
"""and is among this many that move it most, or belongs to a component of outliers."""


def rival_of(grid: Comparison) -> Fit:
    """The next model that is really another density; one free of outliers, if the best is not."""
    best = grid.best
    others = [fit for fit in grid.ranked if abs(fit.loglik - best.loglik) > SAME_MAXIMUM]
    if not others:
        raise GrbmixError("outlier sensitivity needs two models with different fits")
    clean = [fit for fit in others if best.has_outlier_component and not fit.has_outlier_component]
    return (clean or others)[0]


def influential_rows(grid: Comparison, count: int | None) -> pd.DataFrame:
    """The rows, strongest first. A row's `pull` is what it adds to the best model's lead."""
    best, sample = grid.best, grid.sample
    (ours, weights), (theirs, _) = (row_terms(fit) for fit in (best, rival_of(grid)))
    pull = 2 * weights * (ours - theirs)
    order = np.argsort(-np.abs(pull), kind="stable")
    classes = np.array(best.memberships.columns, dtype=str)[
        best.memberships.to_numpy().argmax(axis=1)
    ]
    if count is None:
        chosen = np.char.startswith(classes, OUTLIERS)
        chosen[order[:_MOST]] |= np.abs(pull[order[:_MOST]]) >= min(_NOTABLE, np.abs(pull).max())
        order = order[chosen[order]]
    else:
        order = order[: whole_number("count", count, 1, len(sample) - 1)]
    values = sample.values[order].copy()
    values[:, sample.logged] = 10 ** values[:, sample.logged]
    table = pd.DataFrame(values, sample.names[order], list(sample.columns))
    return pd.concat(
        [table, pd.DataFrame({"pull": pull[order], "class": classes[order]}, table.index)], axis=1
    )


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Shown):
    """A comparison before and after leaving out its most influential rows."""

    rows: pd.DataFrame
    """Those rows, in their own units; see `influential_rows`."""
    before: Comparison
    after: Comparison

    @property
    def table(self) -> pd.DataFrame:
        """Each model's ΔBIC and its sampling error, with and without the rows."""
        columns = {
            "delta_bic_with": self.before.table.delta_bic,
            "delta_bic_without": self.after.table.delta_bic,
            "error_with": self.before.table.delta_bic_error,
            "error_without": self.after.table.delta_bic_error,
        }
        return pd.DataFrame(columns).sort_values("delta_bic_without")

    @property
    def verdict(self) -> str:
        old, new = self.before.best.name, self.after.best.name
        outcome = (
            f"{old} is still best" if old == new else f"the best model changes from {old} to {new}"
        )
        rows = "this row" if len(self.rows) == 1 else f"these {len(self.rows)} rows"
        return f"Without {rows}, {outcome}. {self.after.verdict}"

    def blocks(self) -> list[Block]:
        best, rival = self.before.best.name, rival_of(self.before).name
        heading = (
            f"The rows that most sway {best} against {rival}. A row's pull is what "
            f"it adds to the lead of {best} in BIC."
        )
        text = self.table.head(8).map("{:.1f}".format)
        leaders = pd.DataFrame(
            {
                "ΔBIC with": text.delta_bic_with + " ± " + text.error_with,
                "without": text.delta_bic_without + " ± " + text.error_without,
            }
        )
        return [heading, self.rows, leaders, self.verdict]
