"""The nodes of α, the share of the population that is detected; see `selection`."""

import numpy as np

from grbmix.models.expansion import FLAT, VARIANCE, Expansion
from grbmix.models.nodes import Box, Nodes
from grbmix.models.observations import Observations
from grbmix.models.parameters import Units

MOST_STRATA = 32


def strata(observed: Observations) -> np.ndarray:
    """Each row's stratum: α depends on the covariates, and rows of one stratum share it.

    Rows with equal covariates are a stratum if there are few such sets. Otherwise the rows are
    halved, again and again, along the covariate that varies most within each part.
    """
    z = observed.covariates
    if z is None:
        return np.zeros(len(observed), dtype=int)
    distinct, which = np.unique(z, axis=0, return_inverse=True)
    if len(distinct) <= MOST_STRATA:
        return which
    z, which = z / (z.std(axis=0) + 1e-300), np.zeros(len(z), dtype=int)
    for count in 2 ** np.arange(int(np.log2(MOST_STRATA))):
        for part in np.unique(which):
            column = z[which == part, z[which == part].var(axis=0).argmax()]
            which[which == part] += count * (column > column.mean())
    return np.unique(which, return_inverse=True)[1]


def unseen_nodes(
    observed: Observations, noise: np.ndarray, units: Units, box: Box | None, rough: bool
) -> Nodes:
    """One row for each stratum, numbered up to −1, whose weight is minus that of its rows.

    `noise` (d,) is the variance that stands for the errors of the undetected rows.
    """
    assert observed.selection
    columns, d = list(observed.selection.columns), len(units.unit)
    pieces = observed.selection.coarse if rough else observed.selection.fine
    flat = np.delete(FLAT * units.unit**2, columns)
    log_weights = pieces.log_weights + np.log(2 * np.pi * flat).sum() / 2
    means = np.tile(units.shift, (len(log_weights), 1))
    covariances = np.tile(np.diag(FLAT * units.unit**2), (len(log_weights), 1, 1))
    means[:, columns] = pieces.means
    covariances[:, *np.ix_(columns, columns)] = pieces.covariances + np.diag(noise[columns])
    variances = np.einsum("mii->mi", covariances)
    level = None if box is None else Box(box.ends).log_density(means, variances, means)

    which = strata(observed)
    weights = np.ones(len(observed)) if observed.weights is None else observed.weights
    totals, covariates = np.bincount(which, weights), None
    stratum, piece = np.divmod(np.arange(len(totals) * len(means)), len(means))
    if observed.covariates is not None:
        sums = np.column_stack([np.bincount(which, weights * z) for z in observed.covariates.T])
        covariates = (sums / totals[:, None])[stratum]
    return Nodes(
        means[piece],
        covariances[:, *np.tril_indices(d)][piece],
        log_weights[piece],
        stratum - len(totals),
        -totals[stratum],
        covariates,
        None if level is None else level[piece],
        summed=True,
    )


def typical_noise(expansion: Expansion | None, d: int) -> np.ndarray:
    """Each column's median error variance."""
    return np.zeros(d) if expansion is None else np.median(expansion.single[..., VARIANCE], axis=0)
