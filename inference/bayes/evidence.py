"""`Evidence`: each model's ln Z and probability, and the probability of each number of classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.bayes.averaging import averaged_memberships
from grbmix.inference.bayes.proposal import log_sum
from grbmix.inference.bayes.target import Target
from grbmix.inference.bayes.weighing import ROUGH, STRETCH, Estimate
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError

_AVERAGED_DRAWS = 256


class UnsettledEvidenceWarning(UserWarning):
    """The two estimators of an evidence disagree."""


def model_prior(given: Mapping[Any, float] | None, counts: dict[str, int]) -> pd.Series:
    """Each model's prior probability, from weights by name or by number of components."""
    names = pd.Series(counts)
    if given is None:
        return pd.Series(1 / len(names), names.index)
    if not isinstance(given, Mapping):
        raise GrbmixError("model_prior is a dict of weights, by model or by number of components")
    if all(name in given for name in counts):
        weights = pd.Series([given[name] for name in counts], names.index)
    elif all(k in given for k in counts.values()):
        weights = names.map(dict(given))
    else:
        raise GrbmixError(
            f"model_prior needs a weight for each of {', '.join(counts)}, or for each of their "
            "numbers of components"
        )
    weights = pd.to_numeric(weights, errors="coerce")
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise GrbmixError("model_prior's weights must be numbers above zero")
    if not all(name in given for name in counts):
        weights /= names.map(names.value_counts())
    return weights / weights.sum()


def _percent(probability: float) -> str:
    if 0.001 <= probability <= 0.999:
        return f"{probability:.1%}"
    return "under 0.1%" if probability < 0.5 else "over 99.9%"


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Shown):
    """Probabilities are among these models alone."""

    sample: Sample
    targets: dict[str, Target]
    estimates: dict[str, Estimate]
    model_prior: pd.Series
    label: str = ""
    """How the rows were fitted, if not plainly."""

    def _probabilities(self, log_evidences: np.ndarray) -> np.ndarray:
        """Along the last axis, which runs over the models."""
        logs = log_evidences + np.log(self.model_prior.to_numpy())
        return np.exp(logs - log_sum(logs)[..., None])

    def _each(self, name: str) -> np.ndarray:
        return np.array([getattr(each, name) for each in self.estimates.values()])

    def _by_count(self, probabilities: np.ndarray) -> pd.DataFrame:
        counts = pd.Index([t.model.components for t in self.targets.values()], name="components")
        return pd.DataFrame(probabilities.T, counts).groupby("components").sum(min_count=1)

    @cached_property
    def _scattered(self) -> np.ndarray:
        """(S, models) probabilities that the errors allow."""
        noise = np.random.default_rng(0).standard_normal((2000, len(self.estimates)))
        return self._probabilities(self._each("bridge") + noise * self._each("error"))

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a model, most probable first. `check` is the second estimator's ln Z."""
        narrower, wider = self._each("shifts").T + self._each("bridge")
        columns = {
            "log_evidence": self._each("bridge"),
            "error": self._each("error"),
            "probability": self._probabilities(self._each("bridge")),
            "probability_error": self._scattered.std(axis=0),
            "prior": self.model_prior.to_numpy(),
            "components": [target.model.components for target in self.targets.values()],
            "check": self._each("tempering"),
            "check_error": self._each("tempering_error"),
            "agrees": self._each("agrees"),
            "log_evidence_narrower": narrower,
            "log_evidence_wider": wider,
        }
        table = pd.DataFrame(columns, pd.Index(list(self.estimates), name="model"))
        return table.iloc[np.argsort(-(table.log_evidence + np.log(table.prior)).to_numpy())]

    @property
    def best(self) -> str:
        """The most probable model's name."""
        return str(self.table.index[0])

    @property
    def components(self) -> pd.Series:
        """P(K), summed over the models with K components."""
        return self.table.groupby("components").probability.sum()

    @property
    def component_errors(self) -> pd.Series:
        """The Monte Carlo errors of `components`."""
        return self._by_count(self._scattered).std(axis=1).rename("error")

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """P(K) with every prior 1.5 times narrower, as it is, and 1.5 times wider. A column is NaN
        if a model with over 1% has too few draws that suit its priors."""
        logs = self._each("bridge") + np.insert(self._each("shifts"), 1, 0, axis=1).T
        minor = self._probabilities(self._each("bridge")) < 0.01
        logs = np.where(np.isnan(logs) & minor, self._each("bridge"), logs)
        return self._by_count(self._probabilities(logs)).set_axis(
            ["narrower", "stated", "wider"], axis=1
        )

    @cached_property
    def memberships(self) -> pd.DataFrame:
        """Each row's probability of each class, averaged over the models by their probability."""
        models = []
        for name, probability in self.table.probability.items():
            if probability > 1e-4:
                target, draws = (
                    self.targets[str(name)],
                    np.concatenate(self.estimates[str(name)].draws),
                )
                thetas = target.thetas(draws[:: len(draws) // _AVERAGED_DRAWS])
                models.append((probability, target.problem, target.problem.units.restore(thetas)))
        return averaged_memberships(self.sample, models)

    @property
    def doubts(self) -> list[str]:
        """A sentence for each model whose estimators disagree."""
        return [
            f"THE ESTIMATORS DISAGREE ON {name}: bridge sampling gives {each.bridge:.2f} and "
            f"tempering {each.tempering:.2f}, so its error spans the difference."
            for name, each in self.estimates.items()
            if not each.agrees
        ]

    @property
    def verdict(self) -> str:
        table, counts = self.table, self.components.sort_values(ascending=False)
        first = table.iloc[0]
        if len(table) == 1:
            sentences = [f"There is only {self.best}, so nothing is ranked."]
        else:
            second = table.iloc[1]
            sentences = [
                f"{self.best} is the most probable of these models, at "
                f"{_percent(first.probability)}; its ln Z less that of {table.index[1]} is "
                f"{first.log_evidence - second.log_evidence:.2f} ± "
                f"{np.hypot(first.error, second.error):.2f}."
            ]
        if len(counts) > 1:
            k, moved = counts.index[0], self.sensitivity.loc[counts.index[0]]
            sentences.append(f"P(K = {k}) is {_percent(counts[k])}.")
            for change in "narrower", "wider":
                sentences.append(
                    f"The draws cannot tell what {change} priors would give."
                    if np.isnan(moved[change])
                    else f"With priors {STRETCH} times {change} it is {_percent(moved[change])}."
                )
            if counts[most := counts.index.max()] > 0.1:
                sentences.append(f"More than {most} components were not tried, and may matter.")
        sentences += [
            f"The components of {name} could not be made to trade places, so its ln Z counts only "
            "the labellings that tempering found."
            for name, target in self.targets.items()
            if target.labels.count < target.model.components
        ]
        if self.label:
            sentences.append(f"All were fitted{self.label}.")
        if len(rough := table.index[(table.error > ROUGH) & table.agrees]):
            sentences.append(f"ln Z is rough, and may be too low, for {', '.join(rough)}.")
        return " ".join(sentences + self.doubts)

    def blocks(self) -> list[Block]:
        rows, equal = list(self.table.itertuples()), np.ptp(self.model_prior.to_numpy()) < 1e-12
        shown = {
            "ln Z": [f"{r.log_evidence:.2f} ± {r.error:.2f}" for r in rows],
            "probability": [f"{r.probability:.3f} ± {r.probability_error:.3f}" for r in rows],
            "check": [f"{r.check:.1f} ± {r.check_error:.1f}" for r in rows],
        }
        if not equal:
            shown["prior"] = [f"{r.prior:.3f}" for r in rows]
        by_count = self.sensitivity.map(lambda value: "-" if np.isnan(value) else f"{value:.3f}")
        return [
            repr(self.sample),
            pd.DataFrame(shown, self.table.index),
            "ln Z is by bridge sampling, and its check by tempering from the prior."
            + (" Before the data, these models were equally probable." if equal else ""),
            f"P(K), under the stated priors and with them {STRETCH} times narrower and wider:",
            by_count.rename(index="K = {}".format),
            self.verdict,
        ]
