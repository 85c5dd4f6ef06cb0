"""The photon models of the Fermi/GBM spectral catalogue, and their integrals over a band.

Each model gives ln N(E) up to a constant, which cancels in a ratio of fluences. Energies are in
keV. Parameters have shape (n, 1) and energies (n, nodes).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grbmix.catalogs.options import Band
from grbmix.catalogs.uncertainty import in_quadrature

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)


def _power_law(log_e: np.ndarray, index: np.ndarray) -> np.ndarray:
    """N = E^index."""
    return index * log_e


def _comptonized(log_e: np.ndarray, epeak: np.ndarray, index: np.ndarray) -> np.ndarray:
    """N = E^index exp(−(2 + index) E / epeak)."""
    return index * log_e - (2 + index) * np.exp(log_e) / epeak


def _band_break(epeak: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    return (alpha - beta) * epeak / (2 + alpha)


def _band(log_e: np.ndarray, epeak: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    """The Comptonized model up to (α − β) epeak / (2 + α), and from there a power law E^β."""
    below = np.minimum(log_e, np.log(_band_break(epeak, alpha, beta)))
    return _comptonized(below, epeak, alpha) + beta * (log_e - below)


def _smoothly_broken(
    log_e: np.ndarray, brken: np.ndarray, indx1: np.ndarray, indx2: np.ndarray, brksc: np.ndarray
) -> np.ndarray:
    """N = E^b cosh(q)^(m Λ ln 10), with q = log10(E / brken) / Λ and Λ = brksc.

    The slope runs from indx1 = b − m to indx2 = b + m.
    """
    scale = brksc * np.log(10)
    q = (log_e - np.log(brken)) / scale
    return (indx1 + indx2) / 2 * log_e + (indx2 - indx1) / 2 * scale * np.logaddexp(q, -q)


@dataclass(frozen=True)
class PhotonModel:
    title: str
    parameters: tuple[str, ...]
    """As the catalogue's columns name them."""
    log_density: Callable[..., np.ndarray]
    bend: Callable[..., np.ndarray] | None = None
    """The energy at which the spectrum breaks."""


MODELS = {
    "plaw": PhotonModel("power law", ("index",), _power_law),
    "comp": PhotonModel("Comptonized model", ("epeak", "index"), _comptonized),
    "band": PhotonModel("Band function", ("epeak", "alpha", "beta"), _band, _band_break),
    "sbpl": PhotonModel(
        "smoothly broken power law",
        ("brken", "indx1", "indx2", "brksc"),
        _smoothly_broken,
        lambda brken, *_: brken,
    ),
}


def log_fluence(model: PhotonModel, parameters: np.ndarray, band: Band, power: int) -> np.ndarray:
    """ln ∫ E^power N(E) dE over the band, (n,), for `parameters` of shape (p, n).

    Power 0 counts photons, and 1 their energy. The rule is Gauss-Legendre in ln E, on each side
    of the break, so that no panel holds a kink.
    """
    columns = parameters[:, :, None]
    low, high = np.log(band)
    middle = np.full((1, 1), (low + high) / 2)
    if model.bend:
        bend = np.log(model.bend(*columns))
        middle = np.where((low < bend) & (bend < high), bend, middle)
    steps = (_NODES + 1) / 2
    log_e = np.hstack([low + (middle - low) * steps, middle + (high - middle) * steps])
    weights = np.hstack([(middle - low) * _WEIGHTS, (high - middle) * _WEIGHTS]) / 2
    exponent = model.log_density(log_e, *columns) + (power + 1) * log_e
    peak = exponent.max(axis=1, keepdims=True)
    return np.log((weights * np.exp(exponent - peak)).sum(axis=1)) + peak[:, 0]


def hardness_ratio(
    model: PhotonModel,
    parameters: np.ndarray,
    errors: np.ndarray,
    bands: tuple[Band, Band],
    power: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """The ratio of the hard band's fluence to the soft band's, and the errors of its ln.

    The parameters' `errors`, (2, p, n) below and above, are carried over to first order, as if
    independent, and give (2, n).
    """

    def log_ratio(at: np.ndarray) -> np.ndarray:
        return log_fluence(model, at, bands[0], power) - log_fluence(model, at, bands[1], power)

    with np.errstate(all="ignore"):
        centre = log_ratio(parameters)
        error = np.zeros((2, len(centre)))
        for position in np.flatnonzero(errors.any(axis=(0, 2))):
            moved = parameters.copy()
            step = 1e-6 * np.maximum(1, np.abs(parameters[position]))
            moved[position] += step
            slope = (log_ratio(moved) - centre) / step
            sides = np.where(slope < 0, errors[::-1, position], errors[:, position])
            error = in_quadrature(error, np.abs(slope) * sides)
        return np.exp(centre), error
