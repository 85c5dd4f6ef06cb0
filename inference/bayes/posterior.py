"""`Posterior`: one model's relabelled draws, and what follows from them."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from grbmix.inference.bayes.diagnostics import Diagnostics
from grbmix.inference.bayes.idata import (
    CLASS,
    MOST_CELLS,
    own_names,
    parameter_group,
    predictive_group,
    set_rows,
    thetas_of,
    upgraded,
    with_column,
)
from grbmix.inference.bayes.loo import blockwise_loo
from grbmix.inference.bayes.standard_target import StandardTarget
from grbmix.inference.bayes.target import Target
from grbmix.inference.bayes.walkers import resampled
from grbmix.inference.results import records
from grbmix.inference.results.catalogue import catalogue
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import Memberships, tails
from grbmix.inference.results.naming import caveats
from grbmix.inference.results.parameter_table import parameter_index, parameter_values
from grbmix.inference.results.resemblance import KEPT_DRAWS, Rivals
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError, whole_number
from grbmix.models.mixture import Mixture
from grbmix.models.priors import Priors
from grbmix.models.storage import replacing

_MEMBERSHIP_DRAWS = 1000
_MODES = (
    "There are several modes. Their weights come from bridge sampling, and the summaries above use "
    "them in place of the shares of the draws:"
)
_UNASKED = "made_on_first_use"


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Shown):
    """Intervals are central, and hold `probability` of the posterior."""

    tree: xr.DataTree
    """`idata`, without waiting for what is made on first use."""
    fit: Fit
    """The maximum-likelihood fit, around which the chains began."""
    priors: Priors | None
    """None for your own model."""
    probability: float = 0.9
    target: Target | None = None
    """What was sampled. It is not saved."""

    def __reduce__(self) -> tuple:
        return Posterior, (self.tree, self.fit, self.priors, self.probability)

    @property
    def idata(self) -> xr.DataTree:
        """For ArviZ. A posterior predictive group is added on first use, if memory allows."""
        cells = self._by_chain[..., 0, 0, 0].size * self.sample.values.size
        if "posterior_predictive" not in self.tree.children and cells <= MOST_CELLS:
            group = predictive_group(self._by_chain, self.fit, np.random.default_rng(0))
            set_rows(self.tree, "posterior_predictive", group.assign_attrs({_UNASKED: 1}))
        return self.tree

    def idata_for(self, column: str) -> xr.DataTree:
        """`idata`, but with this column in place of the first for ArviZ's predictive checks."""
        for names in self.sample.columns, self.sample.labels:
            if column in names:
                return with_column(self.idata, list(names).index(column))
        raise GrbmixError(f"no column {column!r}: choose from {', '.join(self.sample.columns)}")

    @property
    def name(self) -> str:
        return self.fit.name if self.priors else f"{self.fit.name}-own"

    @property
    def sample(self) -> Sample:
        return self.fit.sample

    @property
    def errors(self) -> np.ndarray | None:
        return self.fit.errors

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in np.asarray(self.tree[f"posterior/{CLASS}"])]

    @cached_property
    def _by_chain(self) -> np.ndarray:
        return thetas_of(self.tree["posterior"])

    @property
    def modes(self) -> pd.DataFrame:
        """Each mode's weight, its share of the draws, and its components' weights and places in the
        first column. There is one row, with no components, unless several modes were found."""
        if "modes" not in self.tree.children:
            return pd.DataFrame({"weight": 1.0, "draws": 1.0}, pd.Index([1], name="mode"))
        group, own = self.tree["modes"].to_dataset(), np.asarray(self.tree["sample_stats/mode"])
        table = group["weight"].to_pandas().to_frame("weight")
        table["draws"] = [(own == mode).mean() for mode in table.index]
        table["components"] = [
            ", ".join(f"{weight:.0%} at {centre:.3g}" for weight, centre in zip(*each, strict=True))
            for each in zip(group["weights"].values, group["centres"].values, strict=True)
        ]
        return table

    @cached_property
    def _fair(self) -> np.ndarray | slice:
        """Which draws to take, some of them twice, so that each mode has its true weight."""
        if len(modes := self.modes) == 1:
            return slice(None)
        own = np.ravel(self.tree["sample_stats/mode"])
        gains = (modes.weight / modes.draws).reindex(own).fillna(1.0).to_numpy()
        return resampled(np.log(gains), len(own), np.random.default_rng(0))

    def thetas(self, most: int | None = None) -> np.ndarray:
        """The draws in the layout of `models.parameters`, evenly thinned to `most` of them."""
        flat = self._by_chain.reshape(-1, *self._by_chain.shape[2:])[self._fair]
        return flat[:: -(-len(flat) // (most or len(flat)))]

    def mixtures(self, most: int = 100) -> list[Mixture]:
        """Up to `most` evenly spaced draws."""
        model, box = self.fit.model, self.fit.mixture.box
        return [Mixture.from_theta(theta, model, box) for theta in self.thetas(most)]

    @cached_property
    def _values(self) -> np.ndarray:
        return parameter_values(self._by_chain, self.fit.model)

    @cached_property
    def _chain_checks(self) -> Diagnostics:
        group = self.tree["posterior"]
        arrays = [self._values, *(np.asarray(group[name]) for name in own_names(group))]
        return Diagnostics.of(arrays, np.asarray(self.tree["sample_stats/diverging"]))

    @cached_property
    def diagnostics(self) -> Diagnostics:
        modes = self.modes
        return replace(self._chain_checks, missed=float(modes.weight[modes.draws == 0].sum()))

    def _summary(self, draws: np.ndarray, index: Any) -> pd.DataFrame:
        low, high = np.quantile(draws, tails(self.probability), axis=0)
        return pd.DataFrame(
            {"mean": draws.mean(0), "sd": draws.std(0), "low": low, "high": high}, index
        )

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """Each parameter's mean, standard deviation and interval."""
        index = parameter_index(
            self.fit.model, self.classes, self.sample.labels, self.fit.design.labels
        )
        return self._summary(self._values.reshape(-1, len(index))[self._fair], index)

    @property
    def variables(self) -> pd.DataFrame:
        """The same for each entry of your own model's variables."""
        group, columns = self.tree["posterior"], {}
        for name in own_names(group):
            values = np.asarray(group[name], dtype=float)
            for at in np.ndindex(values.shape[2:]):
                columns[f"{name}{list(at) or ''}"] = values[:, :, *at].ravel()[self._fair]
        if not columns:
            return pd.DataFrame(columns=["mean", "sd", "low", "high"])
        return self._summary(np.column_stack(list(columns.values())), list(columns))

    @cached_property
    def _memberships(self) -> Memberships:
        return Memberships.of(self.fit.problem, self.thetas(_MEMBERSHIP_DRAWS), self.probability)

    @property
    def memberships(self) -> pd.DataFrame:
        """(n, K): each row's posterior probability of each class."""
        found = self._memberships
        return pd.DataFrame(found.mean.T, self.sample.names, found.labels(self.classes))

    @cached_property
    def likeliest(self) -> pd.Series:
        """Each row's likeliest class, or else that it resembles none."""
        thetas = self.thetas(KEPT_DRAWS)
        return Rivals.of(self.sample).classes(self.fit.problem, thetas, self.memberships)

    @property
    def membership_intervals(self) -> pd.DataFrame:
        """Each row's likeliest class, and each class's probability with its interval."""
        return self._memberships.table(self.likeliest, self.classes)

    @property
    def catalogue(self) -> pd.DataFrame:
        """Each row's names, measurements, likeliest class, and probabilities with intervals."""
        ends = self._memberships.low, self._memberships.high, self.probability
        return catalogue(self.sample, self.name, self.likeliest, self.memberships, ends)

    @property
    def counts(self) -> pd.DataFrame:
        """How many of the rows belong to each class, with an interval."""
        return self._summary(self._memberships.counts, self._memberships.labels(self.classes))

    def ambiguous(self, count: int = 10) -> pd.DataFrame:
        """The rows whose likeliest class is least likely."""
        return self.membership_intervals.iloc[self._memberships.mean.max(axis=0).argsort()[:count]]

    @cached_property
    def loo(self) -> Any:
        """ArviZ's pointwise PSIS-LOO result."""
        return blockwise_loo(self.tree.children["posterior"], self.thetas(), self.fit)

    def add_predictive(self, draws: int | None = None, seed: int = 0) -> xr.DataTree:
        """Add prior, prior predictive and posterior predictive groups to `idata`, and return it.

        The posterior predictive has `draws` a chain: by default all, as far as memory allows. Your
        own model's priors are not saved, so once loaded it gets no prior groups.
        """
        rng = np.random.default_rng(seed)
        chains, total = self._by_chain.shape[:2]
        values = self.sample.values
        fitting = max(1, MOST_CELLS // (chains * values.size))
        draws = min(total, fitting if draws is None else whole_number("draws", draws, 1))
        set_rows(
            self.tree,
            "posterior_predictive",
            predictive_group(self._by_chain[:, :draws], self.fit, rng),
        )
        problem, model = self.fit.problem, self.fit.model
        if target := StandardTarget(problem, model, self.priors) if self.priors else self.target:
            prior = problem.units.restore(target.thetas(target.draw_prior(max(draws, 2), rng)))[
                None
            ]
            self.tree["prior"] = parameter_group(prior, self.fit, self.classes)
            set_rows(self.tree, "prior_predictive", predictive_group(prior, self.fit, rng))
        return self.tree

    def blocks(self) -> list[Block]:
        chains, draws = self._by_chain.shape[:2]
        heading = (
            f"{self.name}{self.fit.settings.label}: {chains} chains of {draws:,} "
            f"draws. {self.diagnostics}"
        )
        return [
            repr(self.sample),
            f"{heading}\nLow and high bound {self.probability:.0%} intervals.",
            self.parameters,
            *(["Your own variables:", self.variables] if len(self.variables) else []),
            "Members of each class:",
            self.counts.round().astype(int),
            *caveats(self.classes),
            *([_MODES, self.modes] if len(self.modes) > 1 else []),
        ]

    def save(self, path: str | PathLike) -> None:
        """Write NetCDF, which `load_posterior` and ArviZ both read."""
        record = {
            "fit": self.fit.to_record(),
            "sample": records.sample_record(self.sample),
            "priors": self.priors and asdict(self.priors),
            "probability": self.probability,
        }
        tree = self.tree.copy()
        tree = tree.drop_nodes(
            [name for name, each in tree.children.items() if _UNASKED in each.attrs]
        )
        text = json.dumps(records.sealed(record)).encode()
        tree["grbmix"] = xr.Dataset({"record": ("byte", np.frombuffer(text, dtype=np.uint8))})
        tree.attrs = {"format": "grbmix posterior", "version": records.VERSION}
        checksums = {
            node.path: {name: {"fletcher32": True} for name in node.data_vars}
            for node in tree.subtree
        }
        with replacing(path) as temporary:
            tree.to_netcdf(temporary, engine="h5netcdf", encoding=checksums)


def load_posterior(path: str | PathLike) -> Posterior:
    """Read what `Posterior.save` wrote."""
    with records.damage_reported(path), xr.open_datatree(path, engine="h5netcdf") as tree:
        records.check_format(tree.attrs, "posterior")
        record = json.loads(np.asarray(tree["grbmix/record"]).tobytes())
        records.check_seal(record, tree.attrs["version"])
        fit = Fit.from_record(record["fit"], records.sample_from(record["sample"]))
        idata = upgraded(tree.drop_nodes("grbmix").load())
        return Posterior(
            idata, fit, record["priors"] and Priors(**record["priors"]), record["probability"]
        )
