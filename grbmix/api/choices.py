"""The choices that an audit tries. Each changes one thing, or says why it does not apply."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from grbmix.catalogs.loading import load
from grbmix.catalogs.origin import source_table
from grbmix.inference.auditing.findings import BRIGHT, FAINT
from grbmix.inference.results.fit import Fit
from grbmix.inference.sample import Sample
from grbmix.inference.settings import Settings
from grbmix.models.checks import GrbmixError

type Analysis = tuple[Sample, Settings]
type Choice = Callable[[], Analysis]
"""It raises a `GrbmixError` if it does not apply."""

_BANDS = {
    "BATSE": [("100-300", "50-100"), ("100-300", "20-100"), ("50-100", "20-50")],
    "Swift/BAT": [("50-100", "25-50"), ("50-100", "15-25"), ("100-150", "25-50")],
    "Fermi/GBM": [("50-300", "10-50"), ("100-300", "50-100"), ("50-100", "25-50")],
}
_SPECTRA = {"Swift/BAT": ["best", "plaw", "comp"], "Fermi/GBM": ["best", "comp", "band"]}
_BRIGHTNESS = ("flux_256", "flux_64", "peak_flux", "flux", "fluence")
"""In order of preference: the longer the time that it spans, the more it is tied to duration."""
_WIDER_SHAPES = 2.5


def _refusal(reason: str) -> Choice:
    def refuse() -> Analysis:
        raise GrbmixError(reason)

    return refuse


def _reloaded(fit: Fit, **options: str) -> Analysis:
    sample = load(fit.sample, **options)  # type: ignore[arg-type]
    if sample.fingerprint == fit.sample.fingerprint:
        raise GrbmixError("it gives the same sample")
    return sample, fit.settings


def without(fit: Fit, rows: np.ndarray) -> Analysis:
    """The analysis less the rows of a mask."""
    return fit.sample[~rows], fit.settings


def _errors(fit: Fit) -> Analysis:
    if fit.sample.errors is None:
        raise GrbmixError("the data have no errors")
    return fit.sample, replace(fit.settings, errors=not fit.settings.errors)


def _of_hardness(fit: Fit) -> dict[str, Choice]:
    record = fit.sample.provenance
    if not (record.hardness and "hr" in fit.sample.columns and record.instrument in _BANDS):
        return {"bands and spectra": _refusal("no hardness was derived from a mission's table")}
    bands: dict[str, Choice] = {
        f"({hard})/({soft}) keV": partial(_reloaded, fit, hard_band=hard, soft_band=soft)
        for hard, soft in _BANDS[record.instrument]
        if f"({hard})/({soft})" not in record.hardness
    }
    spectra: dict[str, Choice] = {
        f"spectral model {model}": partial(_reloaded, fit, spectral_model=model)
        for model in _SPECTRA.get(record.instrument, [])
    }
    return bands | (spectra or {"spectral models": _refusal("the catalogue has no spectral fits")})


def brightness_of(sample: Sample, name: str | None) -> pd.Series | None:
    """The named column of the source, or else the best measure of brightness that it has."""
    table = source_table(sample).select_dtypes("number")
    labels = {str(label).lower(): label for label in table}
    if name is not None and str(name).lower() not in labels:
        raise GrbmixError(f"brightness must name a column of numbers, and {name!r} is not one")
    wanted = _BRIGHTNESS if name is None else [str(name).lower()]
    return next((table[labels[each]] for each in wanted if each in labels), None)


def _with_covariate(fit: Fit, column: pd.Series) -> Analysis:
    """Logged, unless it is a logarithm or a magnitude already, as many negative values show."""
    name, values = str(column.name), column.to_numpy(float)
    if (values > 0).sum() > 0.95 * np.isfinite(values).sum():
        name, values = f"log10 {name}", np.log10(np.where(values > 0, values, np.nan))
    sample, settings = fit.sample, fit.settings
    carried = pd.DataFrame(index=sample.names) if sample.covariates is None else sample.covariates
    sample = replace(sample, covariates=carried.assign(**{name: values}))[np.isfinite(values)]
    weights_on, locations_on = (*settings.weights_on, name), (*settings.locations_on, name)
    return sample, replace(settings, weights_on=weights_on, locations_on=locations_on)


def _of_brightness(fit: Fit, column: pd.Series | None) -> dict[str, Choice]:
    if column is None:
        return {"brightness": _refusal("there is no flux or fluence; name a column as brightness")}
    if str(column.name).lower() in map(str.lower, fit.sample.columns):
        return {"brightness": _refusal(f"{column.name} is fitted")}
    middle = column.median()
    return {
        f"{BRIGHT} by {column.name}": partial(without, fit, ~(column > middle).to_numpy()),
        f"{FAINT} by {column.name}": partial(without, fit, ~(column <= middle).to_numpy()),
        f"{column.name} as covariate": partial(_with_covariate, fit, column),
    }


def choices_for(fits: list[Fit], brightness: pd.Series | None) -> dict[str, Choice]:
    """The other ways to analyse the sample of these fits. Errors, the slowest, come first."""
    fit = fits[0]
    sample, settings = fit.sample, fit.settings
    has_gaps = np.isnan(sample.values).any() or (sample.limits is not None and sample.limits.any())
    incomplete = partial(_reloaded, fit, incomplete="drop" if has_gaps else "keep")
    background = replace(settings, background=not settings.background)
    wider = replace(settings, max_shape=min(_WIDER_SHAPES * settings.max_shape, 1000))

    def turned(is_on: object, what: str) -> str:
        return f"{'without' if is_on else 'with'} {what}"

    return {
        turned(settings.errors, "errors"): partial(_errors, fit),
        turned(has_gaps, "incomplete rows"): incomplete,
        turned(settings.background, "a background"): lambda: (sample, background),
        **_of_hardness(fit),
        **_of_brightness(fit, brightness),
        f"shape limit {wider.max_shape:g}": (lambda: (sample, wider))
        if any(each.at_shape_limit for each in fits)
        else _refusal("no fit reaches the present limit"),
    }
