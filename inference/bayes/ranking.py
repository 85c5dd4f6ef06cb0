"""Posteriors ranked by PSIS-LOO."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import arviz_stats
import numpy as np
import pandas as pd

from grbmix.inference.bayes.posterior import Posterior
from grbmix.inference.results.comparison import require_comparable
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.leads import SIGMAS, Lead, leads_over
from grbmix.models.checks import GrbmixError

_LEGEND = (
    "diff: expected log predictive density (elpd) less the best model's, with its standard error. "
    "bad k: rows whose Pareto k is too high for LOO to be reliable."
)


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorComparison(Shown):
    """Posteriors by name: `ranking["3T"]`."""

    posteriors: dict[str, Posterior]

    def __getitem__(self, name: str) -> Posterior:
        return self.posteriors[name]

    @cached_property
    def _bic_leads(self) -> dict[str, Lead]:
        """The lead of the lowest BIC over each, lowest first."""
        names = sorted(self.posteriors, key=lambda name: self[name].fit.bic)
        fits = [self[name].fit for name in names]
        return dict(zip(names, leads_over(fits[0], fits), strict=True))

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a model, best first. A stacking weight is not a probability."""
        loos = {name: posterior.loo for name, posterior in self.posteriors.items()}
        ranked = arviz_stats.compare(loos, round_to="none")
        table = ranked[["elpd_diff", "dse", "elpd", "se", "p", "weight"]].rename_axis("model")
        table = table.rename(columns={"p": "p_loo", "weight": "stacking_weight"})
        each = [self.posteriors[name] for name in table.index]
        table["high_pareto_k"] = [int((p.loo.pareto_k > p.loo.good_k).sum()) for p in each]
        table["bic"] = [p.fit.bic if p.priors else np.nan for p in each]
        table["delta_bic"] = table.bic - table.bic.min()
        table["delta_bic_error"] = [self._bic_leads[name].error for name in table.index]
        if table.bic.isna().any():
            table[["delta_bic", "delta_bic_error"]] = np.nan
        for name in "r_hat", "ess_bulk", "divergent", "trusted":
            table[name] = [getattr(p.diagnostics, name) for p in each]
        return table

    @property
    def best(self) -> Posterior:
        return self.posteriors[self.table.index[0]]

    def _by_bic(self, clear_winner: str | None) -> str:
        """BIC agrees only where both criteria clearly choose the same model."""
        if not all(each.priors for each in self.posteriors.values()):
            return "Your own model has no BIC, since it was not fitted by maximum likelihood."
        first, second, *_ = self._bic_leads
        lead = self._bic_leads[second]
        margin = f"{first} leads {second} by {lead}"
        if not lead.is_clear:
            return f"In BIC {margin}, which is within its sampling error."
        if first == clear_winner:
            return f"BIC agrees: {margin}."
        return f"BIC, which charges more for each parameter, prefers {first}: {margin}."

    @property
    def verdict(self) -> str:
        table, sentences = self.table, []
        first = table.index[0]
        if len(table) > 1:
            gap, error = -table.elpd_diff.iloc[1], table.dse.iloc[1]
            clear = gap > max(4, SIGMAS * error)
            sentences.append(
                f"{first} leads {table.index[1]} by {gap:.1f} ± {error:.1f} in elpd"
                + (", a clear difference." if clear else ", too little to tell them apart.")
            )
            sentences.append(self._by_bic(first if clear else None))
        else:
            sentences.append(f"There is only {first}, so nothing is ranked.")
        if label := self.best.fit.settings.label:
            sentences.append(f"All were fitted{label}.")
        if len(unreliable := table.index[table.high_pareto_k > 0]):
            sentences.append(
                f"LOO is unreliable for some rows under {', '.join(unreliable)}: see bad k."
            )
        for name in table.index[~table.trusted]:
            problems = "; ".join(self.posteriors[name].diagnostics.problems)
            sentences.append(f"THE POSTERIOR OF {name} CANNOT BE TRUSTED: {problems}.")
        return " ".join(sentences)

    def blocks(self) -> list[Block]:
        table = self.table
        shown = {
            "diff": [f"{row.elpd_diff:.1f} ± {row.dse:.1f}" for row in table.itertuples()],
            "elpd": table.elpd.map("{:.1f}".format),
            "p_loo": table.p_loo.map("{:.1f}".format),
            "bad k": table.high_pareto_k,
            "BIC": table.bic.map("{:.1f}".format, na_action="ignore"),
            "ΔBIC": table.delta_bic.astype(object).where(
                table.delta_bic.isna(), [str(self._bic_leads[name]) for name in table.index]
            ),
            "R-hat": table.r_hat.map("{:.3f}".format),
            "ESS": np.rint(table.ess_bulk).astype(int),
            "diverg.": table.divergent.map("{:.1%}".format),
        }
        return [repr(self.best.sample), pd.DataFrame(shown, table.index), _LEGEND, self.verdict]


def compare_posteriors(
    posteriors: Iterable[Posterior] | Mapping[str, Posterior],
) -> PosteriorComparison:
    """Rank posteriors of the same rows. Give a dict to name them yourself."""
    if not isinstance(posteriors, Mapping):
        listed = list(posteriors)
        posteriors = {posterior.name: posterior for posterior in listed}
        require_comparable(listed)
        if len(posteriors) < len(listed):
            raise GrbmixError("two posteriors are of the same model: name them, in a dict")
    if not posteriors:
        raise GrbmixError("there are no posteriors to compare")
    require_comparable(posteriors.values())
    return PosteriorComparison(dict(posteriors))
