"""Fermi/GBM: HEASARC's `fermigbrst` table, with hardness from its time-integrated spectral fits."""

import numpy as np

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.missions.quantities import mjd, offering
from grbmix.catalogs.missions.spectra import MODELS, hardness_ratio
from grbmix.catalogs.options import Band, Hardness
from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import MISSING_WORDS

HARD_BAND: Band = (50, 300)
SOFT_BAND: Band = (10, 50)
DEFAULT_MODEL = "comp"
"""One model for all bursts: the best-fitting one changes with brightness, and hardness with it."""

_BEST = "flnc_best_fitting_model"
_BREAK_SCALE = 0.3
"""The catalogue holds `flnc_sbpl_brksc` at this value in every fit."""
_ENERGY_RANGE = (1, 100_000)


def recognises(table: Catalogue) -> bool:
    marks = (_BEST, "fluence_batse", "flux_batse_1024", "trigger_name")
    fits = [column for model in MODELS for column in _needed(model)]
    return bool(table.find(*marks, *fits) or (table.find("trigger_time") and table.find("flux_64")))


def with_quantities(table: Catalogue) -> Catalogue:
    """Fluence and peak flux are in 10-1000 keV, and Epeak is the Comptonized model's."""
    sides = [table.numbers(f"flnc_comp_epeak_{side}_err") for side in ("pos", "neg")]
    best = np.full(len(table), None)
    if table.find(_BEST):
        names = table.text(_BEST).str.lower().str.removeprefix("flnc_")
        best = np.where(names.isin(MODELS), names, best)
    return offering(
        table,
        best_model=best,
        peak_flux=table.numbers("flux_1024"),
        peak_flux_error=table.numbers("flux_1024_error"),
        epeak=table.numbers("flnc_comp_epeak"),
        epeak_pos_err=np.abs(sides[0]),
        epeak_neg_err=np.abs(sides[1]),
        epeak_error=np.abs(sides).mean(axis=0),
        trigger_mjd=mjd(table, "trigger_time"),
        position_error=table.numbers("error_radius"),
    )


def _needed(model: str) -> list[str]:
    return [f"flnc_{model}_{name}" for name in MODELS[model].parameters if name != "brksc"]


def _default_model(table: Catalogue) -> str:
    """`DEFAULT_MODEL`, unless the table holds just one other model's fits."""
    present = [model for model in MODELS if all(map(table.find, _needed(model)))]
    if DEFAULT_MODEL in present or not present:
        return DEFAULT_MODEL
    if len(present) > 1:
        raise GrbmixError(
            f"{table.source} lacks {', '.join(_needed(DEFAULT_MODEL))}: choose "
            f"{' or '.join(present)} with --spectral-model (spectral_model= in Python)"
        )
    return present[0]


def _models(table: Catalogue, choice: str, faults: np.ndarray) -> tuple[np.ndarray, str]:
    """Each row's model, and how it was chosen."""
    if choice in MODELS:
        table.require(_needed(choice), "Fermi's hardness")
        absent = np.isnan([table.numbers(name) for name in _needed(choice)]).all(axis=0)
        faults[absent] = "no spectral fit"
        return np.full(len(faults), choice), MODELS[choice].title
    if not table.find(_BEST):
        table.require([_BEST, *(x for model in MODELS for x in _needed(model))], "Fermi's hardness")
    names = table.text(_BEST).str.lower().str.removeprefix("flnc_").to_numpy(dtype=str)
    for name in set(names.tolist()) - set(MODELS):
        known = name in MISSING_WORDS
        faults[names == name] = "no spectral fit" if known else f"unknown spectral model {name!r}"
    return names, "best-fitting model"


def _fits(
    table: Catalogue, model: str, rows: np.ndarray, faults: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A model's (p, n) parameters and (2, p, n) errors. Faults are written for `rows` only."""
    parameters, errors = [], []
    for name in MODELS[model].parameters:
        column = f"flnc_{model}_{name}"
        values = table.numbers(column, default=_BREAK_SCALE)
        least = 0 if name in ("epeak", "brken", "brksc") else -np.inf
        table.blame(faults, column, values, rows & ~(values > least))
        unknown = 0 if name == "brksc" else np.nan
        sides = [table.numbers(f"{column}_{side}_err", unknown) for side in ("neg", "pos")]
        parameters.append(values)
        errors.append(np.abs(sides))
    return np.array(parameters), np.stack(errors, axis=1)


def derive(table: Catalogue, hardness: Hardness) -> Catalogue:
    """Add the ratio of each burst's photon model integrated over two bands."""
    bands = hardness.bands(HARD_BAND, SOFT_BAND)
    if np.min(bands) < _ENERGY_RANGE[0] or np.max(bands) > _ENERGY_RANGE[1]:
        raise GrbmixError("Fermi's bands must lie between {} and {} keV".format(*_ENERGY_RANGE))
    power = 0 if hardness.fluence == "photon" else 1
    faults = table.no_faults()
    chosen, title = _models(table, hardness.spectral_model or _default_model(table), faults)
    used = [name for name in MODELS if name in chosen]
    table.require([x for name in used for x in _needed(name)], "Fermi's hardness")

    ratio, error = np.full(len(faults), np.nan), np.full((2, len(faults)), np.nan)
    for name in used:
        rows = chosen == name
        parameters, errors = _fits(table, name, rows, faults)
        rows &= faults == ""
        ratio[rows], error[:, rows] = hardness_ratio(
            MODELS[name], parameters[:, rows], errors[..., rows], bands, power
        )
    return table.with_fitted_hardness(ratio, error, faults, f"{hardness.describe(*bands)}, {title}")
