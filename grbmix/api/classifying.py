"""`classify`: class probabilities for new bursts, from a bundled, saved or fitted model."""

from dataclasses import replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from grbmix.catalogs.loading import load
from grbmix.catalogs.matching import in_order, load_like
from grbmix.inference.results import records
from grbmix.inference.results.classifier import Classifier
from grbmix.inference.results.comparison import Comparison, load_comparison
from grbmix.inference.results.fit import load_fit
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.interrupts import whole_imports
from grbmix.models.observations import Errors
from grbmix.tables.units import factor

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


def _in_seconds(time: Any, beside: Any = None) -> Any:
    """A Quantity, or a list of them, as plain seconds. Other values are seconds already."""
    if isinstance(time, list | tuple):
        return [_in_seconds(each, beside) for each in time]
    if (unit := getattr(time, "unit", None)) is None:
        if time is not None and getattr(beside, "unit", None) is not None:
            raise GrbmixError("t90 has a unit, so t90_err needs one too")
        return time
    if (seconds := factor(str(unit), "s")) is None:
        raise GrbmixError(f"a duration cannot be in {str(unit)!r}: give a unit of time")
    return np.asarray(time) * seconds


def _typed_bursts(t90: Any, hr: Any, t90_err: Any, hr_err: Any) -> Sample:
    if hr is None and hr_err is not None:
        raise GrbmixError("hr_err was given without hr")
    given = {"t90": (t90, t90_err)} | ({} if hr is None else {"hr": (hr, hr_err)})
    try:
        flat = [0.0 if each is None else each for pair in given.values() for each in pair]
        table = np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, flat))).astype(float)
    except ValueError:
        raise GrbmixError(
            "t90, hr and their errors must be numbers, or lists of one length"
        ) from None
    values, errors = table[:, ::2], table[:, 1::2]
    for name, column in zip(given, values.T, strict=True):
        if not (column > 0).all():
            raise GrbmixError(
                f"{name} must be above zero: give the value itself, not its logarithm"
            )
    names, logged = pd.RangeIndex(len(values)), (True,) * len(given)
    measured = Errors(logged, values, errors, errors)
    return Sample(np.log10(values), names, tuple(given), logged, measurements=measured)


def classify(
    model: Any,
    bursts: Any = None,
    *,
    t90: ArrayLike | None = None,
    hr: ArrayLike | None = None,
    t90_err: ArrayLike | None = None,
    hr_err: ArrayLike | None = None,
    errors: bool = True,
    **reading: Any,
) -> pd.DataFrame:
    """Each burst's likeliest class and its probability of each, with intervals from a posterior.

    `model` is anything that `load_classifier` takes. Give `bursts` as anything that `load` takes
    (a bare array holds values as fitted), or give `t90` in seconds and, if it is known, `hr`.
    The bursts' own errors are taken into account unless `errors` is False.
    A table is read as the model's own was, by column name; `reading` takes `load`'s options.
    """
    classifier = load_classifier(model)
    if (bursts is None) == (t90 is None) or (
        t90 is None and any(x is not None for x in (hr, t90_err, hr_err))
    ):
        raise GrbmixError("give either a table of bursts, or t90 with hr")
    if t90 is not None:
        if reading:
            raise GrbmixError(f"{', '.join(reading)} applies to a table, not to t90 and hr")
        typed = _typed_bursts(_in_seconds(t90), hr, _in_seconds(t90_err, t90), hr_err)
        return classifier.classify(in_order(typed, classifier.labels), errors)
    is_bare = isinstance(bursts, np.ndarray | list | tuple) and not getattr(
        getattr(bursts, "dtype", None), "names", None
    )
    if is_bare and hasattr(bursts, "unit"):
        raise GrbmixError("a bare array holds values as fitted: give a Quantity as t90=")
    if is_bare:
        sample = load(bursts, **reading)
    else:
        sample = load_like(bursts, classifier.labels, classifier.hardness, **reading)
    if is_bare and len(sample.columns) == len(classifier.labels):
        sample = replace(
            sample, columns=tuple(classifier.labels), logged=(False,) * len(sample.columns)
        )
    table = classifier.classify(sample, errors)
    if len(sample.dropped):  # They stay in the table, so that none goes missing unseen.
        left_out = "left out: " + sample.dropped.set_index("name").reason
        table = pd.concat([table, left_out.to_frame("class")])
    return table
