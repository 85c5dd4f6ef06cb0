"""Whether the model that drew a mock is among its contenders, and whether ΔBIC's error is true."""

from collections.abc import Iterator

import numpy as np

import grbmix
from benchmarks.timing import header, row


def _grids(truth: grbmix.Mixture, size: int, mocks: int) -> Iterator[grbmix.Comparison]:
    for seed in range(1000, 1000 + mocks):
        rows = truth.rvs(size, seed)
        yield grbmix.compare(rows, components=range(1, 5), method="em", starts=24, seed=seed)


def main(mocks: int = 400) -> None:
    """Mocks of BATSE's size from its leading fits, each ranked over 1 to 4 components."""
    leaders = grbmix.compare("batse", models=["2ST", "3T", "3N"], method="em")
    scatter = []
    header("Drawn from", "Mocks", "It is best", "It is a contender", "Contenders: median (range)")
    for name, fit in leaders.fits.items():
        grids = list(_grids(fit.mixture, len(fit.sample), mocks))
        counts = [len(grid.contenders) for grid in grids]
        row(
            name,
            mocks,
            f"{np.mean([grid.best.name == name for grid in grids]):.1%}",
            f"{np.mean([name in grid.contenders for grid in grids]):.1%}",
            f"{np.median(counts):g} ({min(counts)} to {max(counts)})",
        )
        for rival in {"2N", "2T", "2ST", "3N", "3T", "3ST", "4N"} - {name}:
            pairs = [grbmix.compare_fits([grid[name], grid[rival]]) for grid in grids]
            gaps = [pair[rival].bic - pair[name].bic for pair in pairs]
            errors = [pair.table.delta_bic_error.max() for pair in pairs]
            scatter.append((name, rival, np.mean(gaps), np.std(gaps, ddof=1), np.mean(errors)))
    header("Drawn from", "Rival", "Mean ΔBIC", "Its scatter over mocks", "Mean stated error")
    for name, rival, *values in sorted(scatter):
        row(name, rival, *(f"{value:.1f}" for value in values))
