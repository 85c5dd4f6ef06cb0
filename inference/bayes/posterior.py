"""`Posterior`: one model's relabelled draws, and what follows from them."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from grbmix.inference.bayes.diagnostics import Diagnostics
from grbmix.inference.bayes.idata import MOST_CELLS, parameter_group, predictive_group, thetas_of
from grbmix.inference.bayes.loo import blockwise_loo
from grbmix.inference.results import records
from grbmix.inference.results.catalogue import catalogue
from grbmix.inference.results.display import Block, Shown
from grbmix.inference.results.fit import Fit
from grbmix.inference.results.memberships import Memberships, tails
from grbmix.inference.results.naming import caveats
from grbmix.inference.results.parameter_table import parameter_index, parameter_values
from grbmix.inference.results.resemblance import KEPT_DRAWS, Rivals
from grbmix.inference.sample import Sample
from grbmix.models.checks import whole_number
from grbmix.models.interrupts import whole_imports
from grbmix.models.mixture import Mixture
from grbmix.models.priors import Priors
from grbmix.models.storage import replacing

_MEMBERSHIP_DRAWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Shown):
    """Intervals are central, and hold `probability` of the posterior."""

    idata: xr.DataTree
    """For ArviZ: weights, locations and scales, and shapes and nu if the family has them."""
    fit: Fit
    """The maximum-likelihood fit, around which the chains began."""
    priors: Priors
    probability: float = 0.9

    @property
    def name(self) -> str:
        return self.fit.name

    @property
    def sample(self) -> Sample:
        return self.fit.sample

    @property
    def errors(self) -> np.ndarray | None:
        return self.fit.errors

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in np.asarray(self.idata["posterior/component"])]

    @cached_property
    def _by_chain(self) -> np.ndarray:
        return thetas_of(self.idata["posterior"])

    def thetas(self, most: int | None = None) -> np.ndarray:
        """The draws in the layout of `models.parameters`, evenly thinned to `most` of them."""
        flat = self._by_chain.reshape(-1, *self._by_chain.shape[2:])
        return flat[:: -(-len(flat) // (most or len(flat)))]

    def mixtures(self, most: int = 100) -> list[Mixture]:
        """Up to `most` evenly spaced draws."""
        model, box = self.fit.model, self.fit.mixture.box
        return [Mixture.from_theta(theta, model, box) for theta in self.thetas(most)]

    @cached_property
    def _values(self) -> np.ndarray:
        return parameter_values(self._by_chain, self.fit.model)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.of(self._values, np.asarray(self.idata["sample_stats/diverging"]))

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
        return self._summary(self._values.reshape(-1, len(index)), index)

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
        return blockwise_loo(self.idata.children["posterior"], self.thetas(), self.fit)

    def add_predictive(self, draws: int | None = None, seed: int = 0) -> xr.DataTree:
        """Add prior, prior predictive and posterior predictive groups to `idata`, and return it.

        The posterior predictive has `draws` a chain: by default all, as far as memory allows.
        """
        with whole_imports():
            import pymc as pm

            from grbmix.models.graph.pymc_model import mixture_model

        rng = np.random.default_rng(seed)
        chains, total = self._by_chain.shape[:2]
        values = self.sample.values
        fitting = max(1, MOST_CELLS // (chains * values.size))
        draws = min(total, fitting if draws is None else whole_number("draws", draws, 1))
        self.idata["posterior_predictive"] = predictive_group(
            self._by_chain[:, :draws], self.fit, rng
        )
        few = self.fit.problem.subset(slice(2))
        model = mixture_model(few.observed, few.groups, self.fit.model, self.priors, few.units)
        names = [str(name) for name in self.idata["posterior"].data_vars]
        drawn = pm.draw(
            [model[name] for name in names], max(draws, 2), random_seed=rng, mode="FAST_COMPILE"
        )
        prior = thetas_of(
            {name: xr.DataArray(each[None]) for name, each in zip(names, drawn, strict=True)}
        )
        self.idata["prior"] = parameter_group(prior, self.fit, self.classes)
        self.idata["prior_predictive"] = predictive_group(prior, self.fit, rng)
        return self.idata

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
            "Members of each class:",
            self.counts.round().astype(int),
            *caveats(self.classes),
        ]

    def save(self, path: str | PathLike) -> None:
        """Write NetCDF, which `load_posterior` and ArviZ both read."""
        record = {
            "fit": self.fit.to_record(),
            "sample": records.sample_record(self.sample),
            "priors": asdict(self.priors),
            "probability": self.probability,
        }
        tree = self.idata.copy()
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
        idata = tree.drop_nodes("grbmix").load()
        return Posterior(idata, fit, Priors(**record["priors"]), record["probability"])
