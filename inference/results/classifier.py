"""`RowClassifier`: a fitted model without its data, for classifying new rows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from grbmix.inference.design import Design, Term
from grbmix.inference.problem import Problem
from grbmix.inference.results import records
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import Memberships
from grbmix.inference.results.naming import BACKGROUND, NO_CLASS, caveats
from grbmix.inference.results.resemblance import KEPT_DRAWS, Rivals
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.mixture import Mixture
from grbmix.models.nodes import Box
from grbmix.models.observations import Observations
from grbmix.models.parameters import CENTRE, Units, from_public, to_public, unpack

LEFT_OUT = "left out: "
"""Begins the class of a row that cannot be classified."""
_DESCRIPTORS = ("description", "classes", "labels", "hardness", "probability")
_MOST_LISTED, _FEW = 30, 5


@dataclass(frozen=True, eq=False, repr=False)
class RowClassifier(Shown):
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
    naming: int | None = None
    """The column by which the classes are named."""
    background: bool = False
    design: Design = field(default_factory=Design)
    levels: dict[str, list[str]] = field(default_factory=dict)
    """Those that were fitted, for each categorical covariate."""

    @classmethod
    def of(cls, result: Any) -> Self:
        """From a `Fit` or a `Posterior`."""
        fit = result if isinstance(result, Fit) else result.fit
        sample, rivals = result.sample, Rivals.of(result.sample)
        kind = "fit" if fit is result else "posterior"
        categories = {term.column for term in fit.design.terms if term.level is not None}
        return cls(
            f"{fit.name} {kind}{fit.settings.label} of {len(sample):,} rows from "
            f"{sample.provenance.source}",
            result.classes,
            sample.labels,
            sample.provenance.hardness,
            fit.mixture.theta[None] if fit is result else result.thetas(KEPT_DRAWS),
            rivals.ranges,
            getattr(result, "probability", cls.probability),
            rivals.naming,
            fit.model.background,
            fit.design,
            {name: sorted(sample.covariates[name].astype(str).unique()) for name in categories},
        )

    @classmethod
    def of_mixture(cls, mixture: Mixture, classes: list[str], sample: Sample) -> Self:
        """From a bare mixture, for rows like those of `sample`."""
        rivals = Rivals.of(sample)
        return cls(
            mixture.name,
            classes,
            sample.labels,
            "",
            mixture.at().theta[None],
            rivals.ranges if mixture.box is None else mixture.box,
            naming=rivals.naming,
            background=mixture.box is not None,
        )

    @property
    def covariates(self) -> list[str]:
        """The names of those that it needs."""
        return list(dict.fromkeys(term.column for term in self.design.terms))

    def classify(self, sample: Sample, errors: bool = True) -> pd.DataFrame:
        """Each row's class and probabilities, from whichever of the model's columns it has.

        With `errors`, a row's own enter its likelihood; a missing one counts as zero. A row that
        resembles no class has that for its class, and probabilities that suppose it is of one.
        If any row has a gap, a column `lacks` says where.
        """
        if not set(sample.labels) <= set(self.labels):
            raise GrbmixError(
                f"the model expects {', '.join(self.labels)}, but the data has "
                f"{', '.join(sample.labels)}"
            )
        theirs = sample.provenance.hardness
        if theirs and self.hardness and theirs != self.hardness:
            raise GrbmixError(
                f"the model expects hardness {self.hardness}, but the data's is {theirs}"
            )
        observed = replace(sample.observations(), weights=None)
        measured = ~np.isnan(observed.values)
        if errors and sample.errors is not None:
            known = sample.checked_errors().filled(np.zeros(len(sample.columns)))
            observed = replace(observed, errors=known)
            measured |= np.isfinite(known.measured) & (known.above > 0)
        covariates, faults = self._terms(sample.covariates, len(sample))
        faults[~measured.any(axis=1)] = f"it has no {' or '.join(sample.columns)}"
        usable = np.flatnonzero(faults == "")
        if not len(usable):
            raise GrbmixError(f"row {sample.names[0]} cannot be classified: {faults[0]}")
        observed = replace(observed, covariates=covariates).subset(usable)
        problem = self._problem(observed, sample.labels)
        found = Memberships.of(problem, self.thetas, self.probability)
        rivals, labels = Rivals(self.ranges, self.naming), found.labels(self.classes)
        chances = pd.DataFrame(found.mean.T, usable, labels)
        table = found.table(rivals.classes(problem, self.thetas, chances), labels)
        table = table if len(self.thetas) > 1 else table[["class", *labels]]
        if len(usable) < len(sample):
            table = table.reindex(range(len(sample)))
            table["class"] = table["class"].fillna(pd.Series(LEFT_OUT + faults))
        if (has_gap := ~measured.all(axis=1) & (faults == "")).any():
            table["lacks"], names = "", np.array(sample.columns)
            table.loc[has_gap, "lacks"] = [", ".join(names[~row]) for row in measured[has_gap]]
        return table.set_axis(sample.names)

    def _terms(self, given: pd.DataFrame | None, n: int) -> tuple[np.ndarray | None, np.ndarray]:
        """The (n, p) terms of the design, and for each row why it has none, if so."""
        faults, columns = np.full(n, "", dtype=object), {}
        for name in self.covariates:
            if given is None or name not in given:
                raise GrbmixError(f"the model depends on the covariate {name}: give its values")
            if name in self.levels:
                columns[name] = given[name]
                known = given[name].astype(str).isin(self.levels[name])
                wanted = f"one of {', '.join(self.levels[name])}"
            else:
                columns[name] = pd.to_numeric(given[name], errors="coerce").astype(float)
                known, wanted = np.isfinite(columns[name]), "a number"
            faults[~np.asarray(known)] = f"covariate {name} is not {wanted}"
        return self.design.matrix(pd.DataFrame(columns)), faults

    def _problem(self, observed: Observations, labels: list[str]) -> Problem:
        """The model's other columns are gaps."""
        placed = observed.placed([self.labels.index(each) for each in labels], len(self.labels))
        box = Box(self.ranges, reaches_out=True) if self.background else None
        return Problem.of(placed, box, Units.around(self.thetas[0]))

    def crossings(
        self, lower: str, upper: str, others: list[float], covariates: Mapping[str, Any] | None
    ) -> np.ndarray:
        """For each draw, where along the first column one class gives way to another, or NaN.

        The next columns have the values `others`, and any after those are unknown.
        """
        pair = [self.classes.index(lower), self.classes.index(upper)]
        centres = self.thetas[:, pair, CENTRE, 0]
        grid = np.linspace(centres.min() - 1.5, centres.max() + 1.5, 512)
        rows = np.column_stack([grid, np.tile(others, (len(grid), 1))])
        terms: Any = np.zeros((1, len(self.design.terms)))
        if covariates is not None:
            terms, (fault,) = self._terms(pd.DataFrame([dict(covariates)]), 1)
            if fault:
                raise GrbmixError(fault)
        terms = np.repeat(terms, len(grid), axis=0) if self.design.terms else None
        problem = self._problem(Observations(rows, covariates=terms), self.labels[: rows.shape[1]])
        shares = problem.each_draw(self.thetas, False)[1]
        odds = np.log(shares[:, pair[0]] / shares[:, pair[1]])
        falls = (odds[:, :-1] > 0) & (odds[:, 1:] <= 0)
        crossings = np.full(len(odds), np.nan)
        for draw in np.flatnonzero(falls.any(axis=1)):  # The one nearest midway between them.
            at = min(np.flatnonzero(falls[draw]), key=lambda i: abs(grid[i] - centres.mean()))
            crossings[draw] = np.interp(0, odds[draw, [at + 1, at]], grid[[at + 1, at]])
        return crossings

    def remarks(self) -> list[str]:
        """What else to say of it where it is shown."""
        return []

    def blocks(self) -> list[Block]:
        lines = [f"Model: {self.description}."]
        if self.hardness:
            lines.append(f"It expects hardness {self.hardness}.")
        return ["\n".join([*lines, *self.remarks(), *caveats(self.classes)])]

    def save(self, path: str | PathLike) -> None:
        """Write JSON, which `load_classifier` reads."""
        names = *_DESCRIPTORS, "ranges", "naming", "background", "levels"
        record = {name: getattr(self, name) for name in names}
        terms = [asdict(term) for term in self.design.terms]
        records.write(
            path, "classifier", record | {"terms": terms, "draws": to_public(self.thetas)}
        )

    @classmethod
    def from_record(cls, record: dict) -> Self:
        draws = {name: records.floats(values) for name, values in record["draws"].items()}
        if "eta" in draws:  # Version 1 held 1/ν.
            with np.errstate(divide="ignore"):
                draws["nu"] = 1 / draws.pop("eta")
        locations = draws["locations"]
        draws = {name: values for name, values in draws.items() if values.size}
        ranges = records.floats(record["ranges"]).reshape(2, len(record["labels"]))
        thetas = from_public(**draws)
        design = Design(tuple(Term(**term) for term in record.get("terms", ())))
        if (
            locations.shape[1:] != (len(record["classes"]), len(record["labels"]))
            or unpack(thetas).weight_slopes.shape[-1] != len(design.terms)
            or not np.isfinite(thetas).all()
        ):
            raise ValueError("its parameters do not match its classes and columns")
        return cls(
            **{name: record[name] for name in _DESCRIPTORS},
            thetas=thetas,
            ranges=ranges,
            naming=record["naming"],
            background=record.get("background", False),
            design=design,
            levels=record.get("levels", {}),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Classification(Shown):
    """A classifier with what it said of some rows."""

    classifier: RowClassifier
    table: pd.DataFrame

    @property
    def _labels(self) -> list[str]:
        return [name for name in (*self.classifier.classes, BACKGROUND) if name in self.table]

    @property
    def verdict(self) -> str:
        if len(self.table) == 1:
            return self._one_row()
        counts = self.table["class"].str.replace(f"(?s){LEFT_OUT}.*", "left out", regex=True)
        tally = ", ".join(f"{name} {count:,}" for name, count in counts.value_counts().items())
        return f"Classes of {len(self.table):,} rows: {tally}."

    def _one_row(self) -> str:
        row = self.table.iloc[0]
        if row["class"].startswith(LEFT_OUT):
            return f"{row.name} is {row['class']}."
        lines = [f"Likeliest class: {row['class']}"]
        if row["class"] == NO_CLASS:
            lines = [
                f"Class: {NO_CLASS}",
                "It is unlike every class, so these only compare their tails:",
            ]
        for name in self._labels:
            lines.append(f"P({name}) = {row[name]:.3f}")
            if f"{name} low" in row:
                ends = f"{row[f'{name} low']:.3f} to {row[f'{name} high']:.3f}"
                lines[-1] += f" ({self.classifier.probability:.0%} interval {ends})"
        return "\n".join(lines)

    def blocks(self) -> list[Block]:
        """A long listing is summarised."""
        blocks: list[Block] = [self.verdict]
        if lacking := self.table.attrs.get("lacking"):
            blocks.append(f"Judged without {' or '.join(lacking)}, which the data lacks.")
        if len(self.table) > _MOST_LISTED:
            table = self.table.round(3)
            certainty = table[self._labels].max(axis=1).where(table["class"].isin(self._labels))
            unlike = table[table["class"] == NO_CLASS]
            blocks += ["The least certain:", table.iloc[np.argsort(certainty.to_numpy())[:_FEW]]]
            if len(unlike):
                blocks += ["Some that resemble none:", unlike.head(_FEW)]
        elif len(self.table) > 1:
            blocks.append(self.table.round(3))
        return [*blocks, *self.classifier.blocks()]
