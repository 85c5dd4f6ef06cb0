"""`Fit`: one model at its maximum."""

from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd

from grbmix.inference.design import Design, specified
from grbmix.inference.maximum.batch import FAULT, KIND, LOGLIK, OUTCOME, STEPS
from grbmix.inference.maximum.climb import COLLAPSED, OUTCOMES, SAME_MAXIMUM
from grbmix.inference.maximum.collapse import DEGENERATE, FAULTS
from grbmix.inference.maximum.curvature import curvature, spread_of_estimates
from grbmix.inference.maximum.peaks import Solution
from grbmix.inference.maximum.starts import KINDS
from grbmix.inference.problem import Problem, prepare
from grbmix.inference.results import records
from grbmix.inference.results.catalogue import catalogue
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.naming import BACKGROUND, OUTLIERS, caveats, class_names
from grbmix.inference.results.parameter_table import parameter_index, parameter_values
from grbmix.inference.results.resemblance import Rivals
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models.mixture import Mixture
from grbmix.models.parameters import CENTRE, unpack
from grbmix.models.spec import Model

UNSEEN = "a class is mostly unseen, and the data cannot constrain what lies below the threshold"


def bic(loglik: float | np.ndarray, parameters: int | np.ndarray, n: float) -> np.ndarray:
    return parameters * np.log(n) - 2 * loglik


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Shown):
    """A model fitted by maximum likelihood. Components are ordered by the first column's mean."""

    sample: Sample
    settings: Settings
    seed: int
    model: Model
    mixture: Mixture
    em_loglik: float
    """NaN with method "map"."""
    map_loglik: float
    """The maximum of the flat PyMC model; NaN where MAP did not run."""
    converged: bool
    distinct: int
    """How many components differ: fewer than K if more of them found no better proper maximum."""
    trace: np.ndarray
    """The log-likelihood after each step of the best start."""
    start_records: np.ndarray
    """What `starts` shows, as numbers."""
    other_maxima: list[tuple[float, Mixture]]
    """The next best few places where climbs ended, with their log-likelihoods."""

    @property
    def name(self) -> str:
        return str(self.model)

    @property
    def problem(self) -> Problem:
        """The rows as the likelihood saw them."""
        return prepare(self.sample, self.settings, self.model.background)

    @cached_property
    def design(self) -> Design:
        return Design.of(self.sample, self.settings)

    @property
    def loglik(self) -> float:
        """The maximum log-likelihood: PyMC's where MAP ran, and otherwise EM's."""
        return self.em_loglik if np.isnan(self.map_loglik) else self.map_loglik

    @property
    def agrees(self) -> bool:
        """False if EM and MAP both ran and differ by more than 0.01."""
        return not abs(self.em_loglik - self.map_loglik) > SAME_MAXIMUM

    @property
    def n_parameters(self) -> int:
        return self.model.parameters(self.mixture.dimensions)

    @property
    def bic(self) -> float:
        return float(bic(self.loglik, self.n_parameters, self.sample.total))

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @cached_property
    def icl(self) -> float:
        """BIC less twice the log probability of the likeliest classes (Biernacki et al. 2000)."""
        certainty = np.log(self._each_row()[1].max(axis=1))
        return self.bic - 2 * self.sample.total * float(
            np.average(certainty, weights=self.sample.weights)
        )

    @property
    def errors(self) -> np.ndarray | None:
        """The measurement errors that the fit used, as rough (n, d) half-widths."""
        errors = self.problem.observed.errors
        return None if errors is None else errors.rough

    def _each_row(self) -> tuple[np.ndarray, np.ndarray]:
        logs, shares = self.problem.each_draw(self.mixture.theta[None], self.model.background)
        return logs[0], shares[0].T

    @property
    def log_densities(self) -> np.ndarray:
        """(n,) what one copy of each row adds to the log-likelihood."""
        return self._each_row()[0]

    @cached_property
    def shares(self) -> np.ndarray:
        """(K,) each component's share of the rows: its weight, unless there is a selection."""
        if self.sample.selection is None:
            return self.mixture.weights
        seen = self._each_row()[1][:, : self.model.components]
        return np.average(seen, axis=0, weights=self.sample.weights)

    @property
    def detected(self) -> pd.Series:
        """The share of each class that the selection lets through."""
        if self.sample.selection is None:
            return pd.Series(1.0, self.classes, name="detected")
        overall = np.exp(self.problem.detected(self.mixture.theta[None])[0].mean())
        chances = overall * self.shares / np.maximum(self.mixture.weights, 1e-300)
        return pd.Series(chances.clip(0, 1), self.classes, name="detected")

    @property
    def mostly_unseen(self) -> pd.Series:
        """`detected` for the classes whose middle lies below the threshold."""
        return self.detected[self.detected < 0.5]

    @cached_property
    def classes(self) -> list[str]:
        """The components' names."""
        return class_names(self.shares, self.mixture.theta[:, CENTRE], self.sample)

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """Each row's probability of each class, and of the background if there is one."""
        columns = [*self.classes, BACKGROUND] if self.model.background else self.classes
        return pd.DataFrame(self._each_row()[1], index=self.sample.names, columns=columns)

    @cached_property
    def likeliest(self) -> pd.Series:
        """Each row's likeliest class, or else that it resembles none."""
        thetas = self.mixture.theta[None]
        return Rivals.of(self.sample).classes(self.problem, thetas, self.memberships)

    @property
    def catalogue(self) -> pd.DataFrame:
        """Each row's names, measurements, likeliest class and probabilities."""
        return catalogue(self.sample, self.name, self.likeliest, self.memberships)

    @property
    def counts(self) -> pd.Series:
        """How many rows have each class as their likeliest."""
        table = self.memberships
        counts = np.bincount(table.to_numpy().argmax(axis=1), self.sample.weights, table.shape[1])
        return pd.Series(counts, table.columns, name="rows")

    @property
    def smallest(self) -> float:
        """The expected number of members of the smallest component."""
        return float(self.shares.min() * self.sample.total)

    @property
    def has_outlier_component(self) -> bool:
        return any(name.startswith(OUTLIERS) for name in self.classes)

    @property
    def at_shape_limit(self) -> bool:
        shapes = self.mixture.shapes
        limit = 0.99 * self.settings.max_shape
        return shapes is not None and bool(np.linalg.norm(shapes, axis=1).max() > limit)

    @property
    def has_zero_width(self) -> bool:
        """Whether the errors alone account for some component's spread in some direction."""
        if self.errors is None:
            return False
        typical = np.sqrt(np.nanmean(self.errors**2, axis=0)) + 1e-300
        factors = unpack(self.mixture.theta).factors
        widths = np.linalg.svd(factors / typical[:, None], compute_uv=False)
        return bool(widths.min() < 0.01)

    @cached_property
    def starts(self) -> pd.DataFrame:
        """Each start's kind, outcome, iterations and final log-likelihood."""
        rows = self.start_records
        return pd.DataFrame(
            {
                "kind": np.array(KINDS)[rows[:, KIND].astype(int)],
                "outcome": np.array(OUTCOMES)[rows[:, OUTCOME].astype(int)],
                "iterations": rows[:, STEPS].astype(int),
                "loglik": rows[:, LOGLIK],
                "fault": np.array(FAULTS)[rows[:, FAULT].astype(int)],
            }
        )

    @property
    def set_aside(self) -> tuple[float, str] | None:
        """The log-likelihood of a higher maximum that does not count, and why it does not.

        A climb that became singular reached no maximum, so it is named only if no other is.
        """
        rows = self.start_records
        rows = rows[(rows[:, FAULT] > 0) & (rows[:, LOGLIK] > self.loglik + SAME_MAXIMUM)]
        if not len(rows):
            return None
        best = rows[np.lexsort([rows[:, LOGLIK], rows[:, FAULT] != DEGENERATE])[-1]]
        return float(best[LOGLIK]), FAULTS[int(best[FAULT])]

    @property
    def starts_at_best(self) -> int:
        """How many starts reached the best value."""
        return Solution([], self.start_records).hits(self.trace[-1])

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Each parameter's estimate and its standard error from the observed information.

        Errors are NaN away from a regular maximum, and for ν = ∞.
        """
        model, units = self.model, self.problem.units
        estimates = parameter_values(self.mixture.theta, model)
        errors = np.full_like(estimates, np.nan)
        if (
            self.converged
            and self.distinct == model.components
            and self.settings.protocol != "paper"
        ):
            theta = units.standardise(self.mixture.theta)
            errors = spread_of_estimates(
                curvature(self.problem, theta, model, self.settings),
                theta,
                lambda thetas: parameter_values(units.restore(thetas), model),
            )
            errors[np.isinf(estimates)] = np.nan
        index = parameter_index(model, self.classes, self.sample.labels, self.design.labels)
        return pd.DataFrame({"estimate": estimates, "error": errors}, index)

    @property
    def notes(self) -> list[str]:
        """What a reader should know before using this fit."""
        gap = abs(self.em_loglik - self.map_loglik)
        flags = {
            f"EM AND MAP DISAGREE by {gap:.3g}": not self.agrees,
            "not converged": not self.converged,
            f"no better than {self.distinct} component(s)": self.distinct < self.model.components,
            "at the shape limit": self.at_shape_limit,
            "has a component of a few outliers": self.has_outlier_component,
            "zero intrinsic width": self.has_zero_width,
            UNSEEN: bool(self.sample.selection) and not self.mostly_unseen.empty,
        }
        return [note for note, applies in flags.items() if applies]

    def blocks(self) -> list[Block]:
        values = {"MAP": self.map_loglik, "EM": self.em_loglik}
        logliks = ", ".join(
            f"{value:.3f} ({by})" for by, value in values.items() if np.isfinite(value)
        )
        counts = ", ".join(f"{name} {count:,.0f}" for name, count in self.counts.items())
        lines = [
            f"{self.name}{self.settings.label}: log-likelihood {logliks}",
            f"BIC {self.bic:.2f}, AIC {self.aic:.2f}, ICL {self.icl:.2f}; "
            f"{self.n_parameters} parameters; "
            f"{self.starts_at_best} of {len(self.start_records)} starts reached it",
            f"Likeliest class: {counts}",
            *(f"Note: {note}." for note in self.notes),
        ]
        return [repr(self.sample), "\n".join(lines), self.parameters, *caveats(self.classes)]

    def to_record(self) -> dict:
        """Everything but the sample, for JSON."""
        return {
            "model": self.name,
            "settings": asdict(self.settings),
            "seed": self.seed,
            "mixture": records.mixture_record(self.mixture),
            "em_loglik": self.em_loglik,
            "map_loglik": self.map_loglik,
            "converged": self.converged,
            "distinct": self.distinct,
            "trace": self.trace,
            "starts": self.start_records,
            "other_maxima": [[value, records.mixture_record(m)] for value, m in self.other_maxima],
        }

    @classmethod
    def from_record(cls, record: dict, sample: Sample) -> "Fit":
        mixture = records.mixture_from(record["mixture"])
        if mixture.dimensions != len(sample.columns):
            raise ValueError("its mixture and its rows have different columns")
        settings = Settings(**record["settings"])
        model = specified(Model.parse(record["model"]), settings, Design.of(sample, settings))
        if (model.components, model.family) != (mixture.model.components, mixture.model.family):
            raise ValueError("its mixture is not of the model that it names")
        starts = records.floats(record["starts"])
        if starts.shape[-1] == FAULT:  # Version 1 did not say why a start collapsed.
            starts = np.column_stack([starts, (starts[:, OUTCOME] == COLLAPSED) * DEGENERATE])
        fit = cls(
            sample,
            settings,
            int(record["seed"]),
            model,
            mixture,
            em_loglik=float(records.floats(record["em_loglik"])),
            map_loglik=float(records.floats(record["map_loglik"])),
            converged=bool(record["converged"]),
            distinct=int(record["distinct"]),
            trace=records.floats(record["trace"]),
            start_records=starts.reshape(-1, FAULT + 1),
            other_maxima=[(value, records.mixture_from(m)) for value, m in record["other_maxima"]],
        )
        is_sealed = "effort" in record["settings"]  # Version 1 had neither that nor a checksum.
        slack = 5 * SAME_MAXIMUM + 1e-6 * len(sample)
        if not (is_sealed or abs(fit.log_densities.sum() - fit.loglik) < slack):
            raise ValueError("its parameters do not give the log-likelihood that it states")
        return fit

    def save(self, path: str | PathLike) -> None:
        """Write the fit and its sample as JSON, for `load_fit`."""
        records.write(
            path, "fit", {**self.to_record(), "sample": records.sample_record(self.sample)}
        )


def load_fit(path: str | PathLike) -> Fit:
    """Read what `Fit.save` wrote."""
    with records.reading(path, "fit") as record:
        return Fit.from_record(record, records.sample_from(record["sample"]))
