"""`classify`: class probabilities for new bursts, from a bundled, saved or fitted model."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from grbmix.api.burst_classifier import Classifier
from grbmix.catalogs.loading import load
from grbmix.catalogs.lookup import find
from grbmix.catalogs.matching import load_like
from grbmix.catalogs.options import Names
from grbmix.catalogs.typed import typed_bursts
from grbmix.inference.results import records
from grbmix.inference.results.classifier import LEFT_OUT
from grbmix.inference.results.comparison import Comparison, load_comparison
from grbmix.inference.results.fit import load_fit
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.interrupts import whole_imports

BUNDLED = ("batse", "swift", "fermi")


def _saved(path: str | PathLike) -> Any:
    if not Path(path).is_file():
        raise GrbmixError(
            f"no model {str(path)!r}: give {', '.join(BUNDLED)}, or a saved fit or posterior"
        )
    with open(path, "rb") as file:
        is_netcdf = file.read(4) == b"\x89HDF"
    if is_netcdf:
        with whole_imports():
            from grbmix.inference.bayes.posterior import load_posterior

        return load_posterior(path)
    with records.reading(path, "classifier", "fit", "comparison") as record:
        if record["format"] == "grbmix classifier":
            return Classifier.from_record(record)
    return load_fit(path) if record["format"] == "grbmix fit" else load_comparison(path)


def load_classifier(model: Any) -> Classifier:
    """From "batse", "swift" or "fermi"; a fit, comparison or posterior; or a saved one's path."""
    if isinstance(model, str) and model.lower() in BUNDLED:
        model = str(files("grbmix.data") / f"{model.lower()}_classifier.json")
    if isinstance(model, str | PathLike):
        model = _saved(model)
    if isinstance(model, Classifier):
        return model
    model = model.best if isinstance(model, Comparison) else model
    if not hasattr(model, "classes"):
        raise GrbmixError(
            f"cannot classify with a {type(model).__name__}: give a fit or a posterior"
        )
    return Classifier.of(model)


def _read(source: Any, labels: list[str], hardness: str, reading: dict[str, Any]) -> Sample:
    """Those of the model's columns that the source has."""
    try:
        return load_like(source, labels, hardness, **reading)
    except GrbmixError as error:
        names = [label.removeprefix("log10 ") for label in labels]
        rest = [
            x
            for x, name in zip(labels, names, strict=True)
            if f"no column {name};" not in str(error)
        ]
        if 0 < len(rest) < len(labels) and "columns" not in reading:
            with suppress(GrbmixError):
                return _read(source, rest, hardness, reading)
        raise


def _table(bursts: Any, classifier: Classifier, reading: dict[str, Any]) -> Sample:
    labels = classifier.labels
    if isinstance(bursts, Sample):
        return load(bursts, **reading)
    reading = {"incomplete": "keep"} | reading
    has_names = getattr(getattr(bursts, "dtype", None), "names", None)
    if has_names or not isinstance(bursts, np.ndarray | list | tuple):
        return _read(bursts, labels, classifier.hardness, reading)
    if hasattr(bursts, "unit"):
        raise GrbmixError("a bare array holds values as fitted: give a Quantity as t90=")
    sample = load(bursts, **reading)
    if len(sample.columns) != len(labels):
        return sample
    return replace(sample, columns=tuple(labels), logged=(False,) * len(labels))


def _with_covariates(sample: Sample, given: Mapping[str, Any], needed: list[str]) -> Sample:
    if strays := given.keys() - set(needed):
        raise GrbmixError(f"the model has no covariate {min(strays)}")
    table = pd.DataFrame(sample.covariates, sample.names, copy=True)
    for name, values in given.items():
        if np.size(values) not in (1, len(sample)):
            raise GrbmixError(f"give one value of {name}, or one for each of {len(sample):,} rows")
        table[name] = np.resize(np.asarray(values), len(sample))
    return replace(sample, covariates=table)


def classify(
    model: Any,
    bursts: Any = None,
    *,
    t90: ArrayLike | None = None,
    hr: ArrayLike | None = None,
    t90_err: ArrayLike | None = None,
    hr_err: ArrayLike | None = None,
    errors: bool = True,
    name: Names | None = None,
    covariates: Mapping[str, Any] | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Each burst's class and its probability of each, with intervals from a posterior.

    `model` is anything that `load_classifier` takes. Give `bursts` as anything that `load` takes
    (a bare array holds values as fitted), or give `t90` in seconds and `hr`, or either. Those may
    be limits, such as ">360", and an error may be a (2, n) array: those below, then those above.
    The bursts' own errors are taken into account unless `errors` is False.

    A table is read as the model's own was, by column name; `reading` takes `load`'s options, and
    `name` picks rows, by default from a bundled model's own catalogue.
    `covariates` gives values, by name, for those that no table supplies.
    """
    classifier, given = load_classifier(model), {} if covariates is None else covariates
    if not isinstance(given, Mapping):
        raise GrbmixError("the model names its own covariates: give only values, as {name: value}")
    is_typed = any(each is not None for each in (t90, hr, t90_err, hr_err))
    if bursts is None and name is not None and not is_typed and model in BUNDLED:
        bursts = model
    if is_typed == (bursts is not None):
        raise GrbmixError("give either a table of bursts, or t90 with hr")
    if is_typed:
        if options := [*reading, *([] if name is None else ["name"])]:
            raise GrbmixError(f"{', '.join(options)} applies to a table, not to t90 and hr")
        sample = typed_bursts(t90, hr, t90_err, hr_err)
    else:
        carried = [each for each in classifier.covariates if each not in given]
        if carried and not isinstance(bursts, Sample):
            reading["covariates"] = carried
        sample = _table(bursts, classifier, reading)
    left_out = LEFT_OUT + sample.dropped.set_index("name").reason
    if name is not None:
        sample, left_out = sample.subset(find(sample, name)), left_out[:0]
    if given:
        sample = _with_covariates(sample, given, classifier.covariates)
    table = classifier.classify(sample, errors)
    if len(left_out):  # They stay in the table, so that none goes missing unseen.
        table = pd.concat([table, left_out.to_frame("class")])
    table.attrs["lacking"] = [label for label in classifier.labels if label not in sample.labels]
    return table
