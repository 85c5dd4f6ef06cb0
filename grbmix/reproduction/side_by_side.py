"""One catalogue's tables: published figures beside ours, by its protocol and at the maximum."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from grbmix.inference.results.fit import Fit
from grbmix.models.parameters import CENTRE
from grbmix.models.spec import Model
from grbmix.reproduction.catalogue_run import VARIANTS, CatalogueRun
from grbmix.reproduction.published import MOCK_SIZE, PARAMETERS

_SIDES = ["published", "paper_protocol", "maximum"]


def _table(rows: Mapping[str, list], columns: list[str] = _SIDES) -> pd.DataFrame:
    return pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="quantity"), columns, dtype=object
    )


def parameter_counts() -> pd.DataFrame:
    counts = {
        f"{k}{family}": [a * k + b, Model.parse(f"{k}{family}").parameters(2)]
        for family, (a, b) in PARAMETERS.items()
        for k in range(1, 6)
    }
    return pd.DataFrame.from_dict(
        counts, orient="index", columns=["published", "ours"]
    ).rename_axis("model")


def bic(run: CatalogueRun) -> pd.DataFrame:
    """Each model's BIC, which the paper does not give."""
    repeated = run.repeated.table
    columns = {
        "paper_one_fit": run.one_fit.table.bic,
        "paper_best": repeated.bic_best,
        "paper_5%": repeated.bic_low,
        "paper_95%": repeated.bic_high,
        "paper_failed": repeated.failed,
        "maximum": run.maximum.table.bic,
        "bootstrap_wins_%": 100 * run.bootstrap.shares,
        "bootstrap_failed": run.bootstrap.failed,
    }
    return pd.DataFrame(columns).sort_values("maximum").round(2)


def selection(run: CatalogueRun) -> pd.DataFrame:
    published, family = run.published, run.published.family
    one = run.one_fit.table.bic
    many = run.repeated.bic.min()
    maximum = run.maximum.table.bic

    def gap(values: pd.Series) -> float:
        return round(values[f"2{family}"] - values[f"3{family}"], 2)

    def second_family(values: pd.Series) -> str:
        return list(
            dict.fromkeys(Model.parse(name).family.name for name in values.sort_values().index)
        )[1]

    wins, pair = run.bootstrap.shares, f"BIC(2{family}) − BIC(3{family})"
    return _table(
        {
            "best model, one fit": [published.best_of_one, one.idxmin(), maximum.idxmin()],
            "second-best family": [
                published.second_family,
                second_family(one),
                second_family(maximum),
            ],
            f"{pair}, one fit": [published.gap_of_one, gap(one), gap(maximum)],
            "best model, many fits": [published.best_of_many, many.idxmin(), maximum.idxmin()],
            f"{pair}, many fits": [published.gap_of_many or np.nan, gap(many), gap(maximum)],
            "commonest bootstrap winner": [np.nan, np.nan, f"{wins.idxmax()} ({wins.max():.0%})"],
        }
    )


def _members(fit: Fit, published: Mapping[str, int]) -> dict[str, int]:
    """The paper names its classes by their order alone, so beside its counts ours are too."""
    return dict(zip(published or fit.classes, fit.counts.tolist(), strict=True))


def classes(run: CatalogueRun) -> pd.DataFrame:
    """Members under the paper's best models, and under the best at the maximum."""
    rows = {}
    for model in dict.fromkeys([*run.published.members, run.maximum.best.name]):
        theirs = run.published.members.get(model, {})
        fits = [grid[model] for grid in (run.one_fit, run.maximum)]
        sides = [theirs, *(_members(fit, theirs) for fit in fits)]
        for name in dict.fromkeys(name for side in sides for name in side):
            rows[f"{model} {name}"] = [side.get(name, np.nan) for side in sides]
        if "intermediate" in theirs:
            middle, long = (
                np.array(rows[f"{model} {name}"], float) for name in ("intermediate", "long")
            )
            rows[f"{model} intermediate share, %"] = (
                (100 * middle / (middle + long)).round(1).tolist()
            )
            centres = (round(float(10 ** fit.mixture.theta[1, CENTRE, 0]), 2) for fit in fits)
            rows[f"{model} intermediate T90, s"] = [np.nan, *centres]
    return _table(rows)


def mocks(run: CatalogueRun) -> pd.DataFrame:
    """The percentage of mocks that prefer two components, with its Monte Carlo error."""
    family, rows = run.published.family, {}
    for k, published in run.published.mocks_preferring_2.items():
        studies = [run.mocks[variant, k][MOCK_SIZE] for variant in VARIANTS]
        rows[f"{k}{family} mocks that prefer 2{family}, %"] = [
            published,
            *(round(100 * study.shares[f"2{family}"], 2) for study in studies),
        ]
        rows[f"{k}{family} Monte Carlo error"] = [
            np.nan,
            *(round(100 * s.share_errors.iloc[0], 2) for s in studies),
        ]
        rows[f"{k}{family} failed fits"] = [np.nan, *(int(study.failed.sum()) for study in studies)]
    return _table(rows, ["published", *VARIANTS])


def short_bursts(run: CatalogueRun) -> pd.DataFrame:
    durations = run.maximum.sample.values[:, 0]
    totals = [run.published.bursts, len(durations)]
    short = [run.published.under_2_s, int((durations < np.log10(2)).sum())]
    shares = [round(100 * part / total, 1) for part, total in zip(short, totals, strict=True)]
    return _table(
        {"bursts": totals, "under 2 s": short, "under 2 s, %": shares}, ["published", "ours"]
    )


BY_CATALOGUE = {
    "selection": selection,
    "classes": classes,
    "mocks": mocks,
    "short_bursts": short_bursts,
    "bic": bic,
}
