"""`Classifier`: a `RowClassifier` that also knows where short bursts end and long ones begin."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from grbmix.catalogs.landmarks import DURATION
from grbmix.inference.results.classifier import RowClassifier
from grbmix.inference.results.memberships import tails
from grbmix.models.checks import GrbmixError

_LOG_DURATION = f"log10 {DURATION.column}"
_SHORT, _, _LONG = DURATION.names


class Classifier(RowClassifier):
    """A fitted model without its data. From a posterior it gives intervals too."""

    @property
    def has_boundary(self) -> bool:
        return {_SHORT, _LONG} <= set(self.classes) and self.labels[0] == _LOG_DURATION

    def boundary(
        self, hr: float | None = None, covariates: Mapping[str, Any] | None = None
    ) -> pd.Series:
        """The T90 in seconds at which short and long are equally likely: at `hr` if given, and at
        these `covariates` or else the sample's average ones."""
        if not self.has_boundary or (hr is not None and len(self.labels) != 2):
            raise GrbmixError(
                "this needs short and long classes of T90 and hardness, not "
                f"{', '.join(self.classes)}"
            )
        if hr is not None and not 0 < hr < np.inf:
            raise GrbmixError(f"hr must be above zero, not {hr}")
        others = [] if hr is None else [np.log10(hr)]
        crossings, ends = (
            10 ** self.crossings(_SHORT, _LONG, others, covariates),
            np.full(3, np.nan),
        )
        if np.isfinite(crossings).mean() > 0.5:
            ends = np.nanquantile(crossings, [0.5, *tails(self.probability)])
        return pd.Series(ends, ["t90", "low", "high"])[: 3 if len(crossings) > 1 else 1]

    def remarks(self) -> list[str]:
        if not (self.has_boundary and np.isfinite((even := self.boundary()).t90)):
            return []
        where, interval = " and at average covariates" if self.covariates else "", ""
        if len(even) > 1:
            interval = f" ({self.probability:.0%} interval {even.low:.2f} to {even.high:.2f})"
        return [
            f"On duration alone{where}, short and long are equally likely at T90 = "
            f"{even.t90:.2f} s{interval}."
        ]

    @classmethod
    def from_record(cls, record: dict) -> Self:
        """Version 1 did not say which column names the classes: it was the duration."""
        labels = record["labels"]
        naming = labels.index(_LOG_DURATION) if _LOG_DURATION in labels else None
        return super().from_record({"naming": naming} | record)
