"""`Comparison`: fits of the same rows, ranked by BIC."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from grbmix.inference.design import specified
from grbmix.inference.results import records
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.leads import Lead, leads_over
from grbmix.inference.results.verdict import EVIDENCE, NO_PROPER_FIT, evidence, is_proper, verdict
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.spec import Model

_COLUMNS = [
    "loglik",
    "em_loglik",
    "parameters",
    "bic",
    "delta_bic",
    "delta_bic_error",
    "contender",
    "evidence",
    "aic",
    "icl",
    "smallest",
    "converged",
    "starts_at_best",
    "starts",
    "errors",
    "note",
]
_LEGEND = (
    "p: parameters. ±: the sampling error of ΔBIC. *: a contender, within two errors of the best. "
    "least: members of the smallest component. hits: starts that reached the best value. "
    "against: the scale of Zhang et al. (2022), which ignores that error: ΔBIC under 2 is weak, "
    "2 to 6 significant, 6 to 10 strong, and over 10 rejected."
)


def require_comparable(results: Iterable[Any]) -> None:
    """Refuse fits or posteriors whose likelihoods do not describe the same thing."""
    results = list(results)
    if len({result.sample.fingerprint for result in results}) > 1:
        raise GrbmixError("these were fitted to different rows, so they cannot be compared")
    fits = [getattr(result, "fit", result) for result in results]
    if len({fit.problem.observed.fingerprint for fit in fits}) > 1:
        raise GrbmixError(
            "these do not all use the same weights, limits and measurement errors: "
            "rank those with and without separately"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Shown):
    """Fits by name: `grid["3T"]`. Those that did not converge are listed but not ranked."""

    sample: Sample
    fits: dict[str, Fit]
    unfitted: dict[str, str] = field(default_factory=dict)
    """The reason for each model that has no fit."""

    def __getitem__(self, name: str) -> Fit:
        name = str(Model.parse(name))
        if name not in self.fits and any(
            f"{name}+bg" in each for each in (self.fits, self.unfitted)
        ):
            name += "+bg"
        if name not in self.fits:
            reason = self.unfitted.get(name, f"this comparison has {', '.join(self.fits)}")
            raise GrbmixError(f"there is no fit of {name}: {reason}")
        return self.fits[name]

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    @cached_property
    def ranked(self) -> list[Fit]:
        """The converged fits, best first."""
        return sorted((fit for fit in self.fits.values() if fit.converged), key=lambda fit: fit.bic)

    @property
    def best(self) -> Fit:
        if not self.ranked:
            raise GrbmixError("no model converged, so none is best: raise max_iterations")
        return self.ranked[0]

    @cached_property
    def leads(self) -> dict[str, Lead]:
        """The best model's lead in BIC over each ranked model, with its sampling error."""
        leads = leads_over(self.best, self.ranked) if self.ranked else []
        return {fit.name: lead for fit, lead in zip(self.ranked, leads, strict=True)}

    @property
    def contenders(self) -> list[str]:
        """The best model, then those with a proper fit that the data cannot tell from it."""
        return [
            fit.name
            for fit in self.ranked
            if fit is self.best or (is_proper(fit) and not self.leads[fit.name].is_clear)
        ]

    @property
    def largest_wins(self) -> bool:
        """Whether the best model uses as many components as any that was ranked."""
        counts = [fit.model.components for fit in self.ranked]
        return bool(counts) and self.best.distinct == max(counts)

    def _evidence(self, fit: Fit) -> str:
        if not fit.converged:
            return "not ranked"
        if fit is self.best:
            return "best"
        return evidence(fit.bic - self.best.bic) if is_proper(fit) else NO_PROPER_FIT

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a model, best first."""
        rows: dict[str, dict] = {}
        contenders = self.contenders
        for fit in [*self.ranked, *(fit for fit in self.fits.values() if not fit.converged)]:
            lead = self.leads.get(fit.name)
            shared = [
                "loglik",
                "em_loglik",
                "bic",
                "aic",
                "icl",
                "smallest",
                "converged",
                "starts_at_best",
            ]
            rows[fit.name] = {name: getattr(fit, name) for name in shared} | {
                "parameters": fit.n_parameters,
                "delta_bic": lead.delta if lead else np.nan,
                "delta_bic_error": lead.error if lead else np.nan,
                "contender": fit.name in contenders,
                "evidence": self._evidence(fit),
                "starts": len(fit.start_records),
                "errors": fit.settings.errors,
                "note": "; ".join(fit.notes),
            }
        for name, reason in self.unfitted.items():
            model = Model.parse(name)
            if like := next(iter(self.fits.values()), None):
                model = specified(model, like.settings, like.design)
            rows[name] = {
                "parameters": model.parameters(len(self.sample.columns)),
                "contender": False,
                "evidence": "not fitted",
                "converged": False,
                "note": reason,
            }
            rows[name] |= {"starts": 0, "starts_at_best": 0, "errors": self.uses_errors}
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"), _COLUMNS)

    @property
    def uses_errors(self) -> bool:
        return any(fit.settings.errors for fit in self.fits.values())

    @property
    def verdict(self) -> str:
        """What the table says, in plain words."""
        return verdict(self)

    def blocks(self) -> list[Block]:
        table = self.table

        def fixed(column: Any, digits: int) -> list[str]:
            return ["-" if np.isnan(value) else f"{value:.{digits}f}" for value in column]

        by_map = [
            self.fits[name].map_loglik if name in self.fits else np.nan for name in table.index
        ]
        columns = {
            "lnL MAP": fixed(by_map, 2),
            "lnL EM": fixed(table.em_loglik, 2),
            "p": table.parameters,
            "BIC": fixed(table.bic, 2),
            "ΔBIC": fixed(table.delta_bic, 1),
            "±": fixed(table.delta_bic_error, 1),
            "": np.where(table.contender, "*", ""),
            "against": [EVIDENCE.get(words, "-") for words in table.evidence],
            "AIC": fixed(table.aic, 0),
            "ICL": fixed(table.icl, 0),
            "least": fixed(table.smallest, 0),
            "hits": [f"{row.starts_at_best}/{row.starts}" for row in table.itertuples()],
        }
        shown = pd.DataFrame(columns, index=table.index)
        notes: dict[str, list[str]] = {}
        for name, joined in table.note.items():
            for note in filter(None, joined.split("; ")):
                notes.setdefault(note, []).append(str(name))
        lines = [f"{', '.join(names)}: {note}." for note, names in notes.items()]
        shown = shown.loc[:, (shown != "-").any()]
        return [repr(self.sample), shown, "\n".join([_LEGEND, *lines]), self.verdict]

    def save(self, path: str | PathLike) -> None:
        """Write the fits and their sample as JSON, for `load_comparison`."""
        fits = [fit.to_record() for fit in self.fits.values()]
        sample = records.sample_record(self.sample)
        records.write(
            path, "comparison", {"fits": fits, "unfitted": self.unfitted, "sample": sample}
        )


def compare_fits(fits: Iterable[Fit]) -> Comparison:
    """Rank fits that were made one by one. They must be of the same rows."""
    fits = list(fits)
    require_comparable(fits)
    if not fits or len({fit.name for fit in fits}) < len(fits):
        raise GrbmixError("give at least one fit, and only one of each model")
    if len({fit.settings.protocol for fit in fits}) > 1:
        raise GrbmixError("these fits follow different protocols: rank each protocol's separately")
    return Comparison(fits[0].sample, {fit.name: fit for fit in fits})


def load_comparison(path: str | PathLike) -> Comparison:
    """Read what `Comparison.save` wrote."""
    with records.reading(path, "comparison") as record:
        sample = records.sample_from(record["sample"])
        fits = [Fit.from_record(each, sample) for each in record["fits"]]
        return Comparison(sample, {fit.name: fit for fit in fits}, dict(record["unfitted"]))
