"""`Classifier`: a fitted model without its data, for classifying new rows."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.problem import Problem
from grbmix.inference.results import records
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import Memberships, tails
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.observations import Observations
from grbmix.models.parameters import CENTRE, Units, from_public, to_public

_DRAWS = 400
_DESCRIPTORS = ("description", "classes", "labels", "hardness", "probability")


@dataclass(frozen=True, eq=False, repr=False)
class Classifier(Shown):
    """From a posterior it gives intervals too, which hold `probability`."""

    description: str
    classes: list[str]
    labels: list[str]
    """The columns that it expects, as fitted."""
    hardness: str
    """The definition of hardness that it expects, if that is known."""
    thetas: np.ndarray
    """Posterior draws, or one maximum; see `models.parameters`."""
    ranges: np.ndarray
    """(2, d): the least and greatest values that it was fitted to."""
    probability: float = 0.9

    @classmethod
    def of(cls, result: Any) -> "Classifier":
        """From a `Fit` or a `Posterior`."""
        fit = result if isinstance(result, Fit) else result.fit
        sample = result.sample
        kind = "fit" if fit is result else "posterior"
        return cls(
            f"{fit.name} {kind}{fit.settings.label} of {len(sample):,} rows from "
            f"{sample.provenance.source}",
            result.classes,
            sample.labels,
            sample.provenance.hardness,
            fit.mixture.theta[None] if fit is result else result.thetas(_DRAWS),
            sample.observations().box,
            getattr(result, "probability", cls.probability),
        )

    def classify(self, sample: Sample, errors: bool = True) -> pd.DataFrame:
        """Each row's class probabilities. A sample of the first column alone is judged on that.

        With `errors`, each component is convolved with the row's own; a missing one counts as zero.
        A value beyond those fitted is judged at their edge: farther out, the class with the heavier
        tail would win, on no evidence.
        """
        if sample.labels not in (self.labels, self.labels[:1]):
            raise GrbmixError(
                f"the model expects {', '.join(self.labels)}, but the data has "
                f"{', '.join(sample.labels)}"
            )
        theirs = sample.provenance.hardness
        if theirs and self.hardness and theirs != self.hardness:
            raise GrbmixError(
                f"the model expects hardness {self.hardness}, but the data's is {theirs}"
            )
        observed = sample.observations()
        if errors and sample.errors is not None:
            observed = replace(
                observed, errors=sample.checked_errors().filled(np.zeros(len(sample.columns)))
            )
        values = np.clip(sample.values, *self.ranges[:, : len(sample.columns)])
        beyond = (values != sample.values).any(axis=1)
        problem = self._problem(replace(observed, values=values, weights=None))
        found = Memberships.of(problem, self.thetas, self.probability)
        table = found.table(sample.names, self.classes, intervals=len(self.thetas) > 1)
        return table.assign(beyond_range=beyond) if beyond.any() else table

    def _problem(self, observed: Observations) -> Problem:
        """Columns that the rows lack at the end are gaps."""
        d = len(self.labels)
        return Problem.of(
            observed.placed(range(observed.values.shape[1]), d), None, Units.around(self.thetas[0])
        )

    @property
    def has_boundary(self) -> bool:
        return {"short", "long"} <= set(self.classes) and self.labels[0] == "log10 t90"

    def boundary(self, hr: float | None = None) -> pd.Series:
        """The T90 in seconds at which short and long are equally likely, at `hr` if given."""
        if not self.has_boundary or (hr is not None and len(self.labels) != 2):
            raise GrbmixError(
                "this needs short and long classes of T90 and hardness, not "
                f"{', '.join(self.classes)}"
            )
        if hr is not None and not 0 < hr < np.inf:
            raise GrbmixError(f"hr must be above zero, not {hr}")
        short, long = self.classes.index("short"), self.classes.index("long")
        centres = self.thetas[:, [short, long], CENTRE, 0]
        grid = np.linspace(centres.min() - 1.5, centres.max() + 1.5, 512)
        rows = (
            grid[:, None]
            if hr is None
            else np.column_stack([grid, np.full_like(grid, np.log10(hr))])
        )
        shares = self._problem(Observations(rows)).each_draw(self.thetas, False)[1]
        odds = np.log(shares[:, short] / shares[:, long])
        falls = (odds[:, :-1] > 0) & (odds[:, 1:] <= 0)
        crossings = np.full(len(odds), np.nan)
        for draw in np.flatnonzero(
            falls.any(axis=1)
        ):  # The crossing nearest midway between the classes.
            at = min(np.flatnonzero(falls[draw]), key=lambda i: abs(grid[i] - centres.mean()))
            crossings[draw] = 10 ** np.interp(0, odds[draw, [at + 1, at]], grid[[at + 1, at]])
        ends = np.full(3, np.nan)
        if np.isfinite(crossings).mean() > 0.5:
            ends = np.nanquantile(crossings, [0.5, *tails(self.probability)])
        return pd.Series(ends, ["t90", "low", "high"])[: 3 if len(odds) > 1 else 1]

    def blocks(self) -> list[Block]:
        lines = [f"Model: {self.description}."] + [f"It expects hardness {self.hardness}."] * bool(
            self.hardness
        )
        if self.has_boundary and np.isfinite((even := self.boundary()).t90):
            interval = (
                f" ({self.probability:.0%} interval {even.low:.2f} to {even.high:.2f})"
                if len(even) > 1
                else ""
            )
            lines.append(
                "On duration alone, short and long are equally likely at T90 = "
                f"{even.t90:.2f} s{interval}."
            )
        return ["\n".join(lines)]

    def save(self, path: str | PathLike) -> None:
        """Write JSON, which `load_classifier` reads."""
        record = {name: getattr(self, name) for name in _DESCRIPTORS}
        draws = to_public(self.thetas)
        records.write(path, "classifier", {**record, "ranges": self.ranges, "draws": draws})

    @classmethod
    def from_record(cls, record: dict) -> "Classifier":
        draws = {name: records.floats(values) for name, values in record["draws"].items()}
        if "eta" in draws:  # Version 1 held 1/ν.
            with np.errstate(divide="ignore"):
                draws["nu"] = 1 / draws.pop("eta")
        locations = draws["locations"]
        draws = {name: values for name, values in draws.items() if values.size}
        ranges = records.floats(record["ranges"]).reshape(2, len(record["labels"]))
        thetas = from_public(**draws)
        if (
            locations.shape[1:] != (len(record["classes"]), len(record["labels"]))
            or not np.isfinite(thetas).all()
        ):
            raise ValueError("its parameters do not match its classes and columns")
        return cls(**{name: record[name] for name in _DESCRIPTORS}, thetas=thetas, ranges=ranges)


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Shown):
    """A classifier with what it said of some rows."""

    classifier: Classifier
    table: pd.DataFrame

    def blocks(self) -> list[Block]:
        if len(self.table) > 1:
            return [*self.classifier.blocks(), self.table.round(3)]
        row, lines = self.table.iloc[0], []
        for name in self.classifier.classes:
            lines.append(f"P({name}) = {row[name]:.3f}")
            if f"{name} low" in row:
                ends = f"{row[f'{name} low']:.3f} to {row[f'{name} high']:.3f}"
                lines[-1] += f" ({self.classifier.probability:.0%} interval {ends})"
        if "beyond_range" in row:
            lines.append("It lies beyond the rows that were fitted, so it is judged at their edge.")
        return ["\n".join([f"Likeliest class: {row['class']}", *lines]), *self.classifier.blocks()]
