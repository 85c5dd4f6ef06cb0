"""`load`: one call from any source to a stated, reproducible sample."""

import inspect
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grbmix.catalogs import memory, rows
from grbmix.catalogs.annotated import Catalogue, read_catalogue
from grbmix.catalogs.efficiency import seen_through
from grbmix.catalogs.missions import fetching
from grbmix.catalogs.missions import recognition as missions
from grbmix.catalogs.options import (
    FLUENCES,
    SPECTRAL_MODELS,
    Band,
    Hardness,
    Names,
    Options,
    as_band,
    as_choice,
    as_conditions,
    as_day,
    as_formulas,
    as_matrices,
    as_names,
    as_units,
)
from grbmix.catalogs.origin import Origin, origin_of, table_of
from grbmix.catalogs.redshifts import REST_FRAME
from grbmix.inference.sample import Sample
from grbmix.models.checks import GrbmixError

_ONE_AT_A_TIME = threading.RLock()
"""pandas and Astropy swap the process's warning filters as they work, and threads that do so
together can leave the wrong ones in place."""


def load(
    source: Any,
    *,
    columns: Names | None = None,
    log: bool | Names | None = None,
    error_columns: Names | None = None,
    hard_band: Band | str | None = None,
    soft_band: Band | str | None = None,
    fluence: str | None = None,
    spectral_model: str | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    exclude: Names | None = None,
    decimal: str | None = None,
    header: Names | None = None,
    units: Mapping[str, object] | None = None,
    selection: Any = None,
    incomplete: str | None = None,
    weight_column: str | int | None = None,
    covariates: Names | None = None,
    error_matrices: ArrayLike | None = None,
    only: Names | None = None,
    where: str | Iterable[str] | None = None,
    derived: Mapping[str, str] | None = None,
    join: Any = None,
    redshifts: Any = None,
) -> Sample:
    """Read a sample, and record where it came from and which rows were left out.

    Parameters
    ----------
    source
        "batse" (bundled), "swift" or "fermi" (downloaded on first use); the path of a table or
        of a folder of a mission's tables; a DataFrame, an Astropy table, an array or a `Sample`.
        A sample is loaded again, with these options added to its own.
    columns
        The columns to fit, in order. By default T90 and hardness, or else every column of
        numbers. An array's are chosen by position or as x1, x2...; other names label them all.
    log
        Whether to take log10: True, False, or a list of columns. By default, of a table's T90
        and hardness, and of a mission's fluence, peak flux and Epeak. Columns that hold
        logarithms are never logged again.
    error_columns
        The 1σ errors, a name for each fitted column ("" for none). By default, columns named
        like x_err, x_error, err_x or e_x.
    hard_band, soft_band
        The bands of a mission's hardness ratio in keV, as (50, 300) or "50-300".
    fluence
        "energy" (the default) or, for Fermi, "photon".
    spectral_model
        "best" (Swift's default), "plaw", "comp" (Fermi's) or, for Fermi, "band" or "sbpl".
    since, until
        The first and the last day kept, in UTC, as "YYYY-MM-DD".
    exclude
        Names of rows to leave out.
    decimal
        "." or ",", for a table whose numbers do not show which it uses.
    header
        Names for all the columns of a file, in place of its own.
    units
        The unit of a duration or its error, as {"t90": "ms"}, in place of what the table says.
    incomplete
        "drop" (the default) leaves out rows with gaps or limits; "keep" fits what is known of them.
    weight_column
        The rows' weights. A whole number stands for so many copies; zero leaves the row out.
    covariates
        Columns of numbers or categories that are carried with the rows, but not fitted.
    error_matrices
        (n, d, d) covariances of the fitted columns' errors, for the source's rows and in its units.
    only
        Names of the rows to keep.
    where
        A condition on the source's columns, such as "flux_256 > 1 and not flagged", or several.
    derived
        New columns from formulas, as {"rate": "fluence / t90"}, with errors to first order.
    join
        A table, file or sample, or a list of them, whose columns are added to the same bursts.
    redshifts
        The same, for a list of redshifts. It adds the columns z, t90_rest and epeak_rest.
    selection
        The chance that a row is detected, so that fits describe the population behind it: a
        function of (m, d) rows on the fitted scale, or an efficiency table or its path.
    """
    as_choice("incomplete", incomplete, ("drop", "keep"))
    options = Options(
        columns=as_names(columns),
        log=bool(log) if isinstance(log, bool | np.bool_) else as_names(log),
        error_columns=as_names(error_columns),
        hardness=Hardness(
            as_band(hard_band),
            as_band(soft_band),
            as_choice("fluence", fluence, FLUENCES),
            as_choice("the spectral model", spectral_model, SPECTRAL_MODELS),
        ),
        since=as_day(since),
        until=as_day(until),
        exclude=as_names(exclude) or (),
        decimal=as_choice("decimal", decimal, (".", ",")),
        header=as_names(header),
        units=as_units(units),
        weight_column=None if weight_column is None else str(weight_column),
        keeps_incomplete={"drop": False, "keep": True}.get(incomplete or ""),
        covariates=as_names(covariates) or (),
        error_matrices=as_matrices(error_matrices),
        only=as_names(only),
        where=as_conditions(where),
        derived=as_formulas(derived),
    )
    with _ONE_AT_A_TIME:
        if join is not None:
            joined = join if isinstance(join, list | tuple) else [join]
            options = replace(options, join=tuple(map(_other_table, joined)))
        if redshifts is not None:
            options = replace(options, redshifts=_other_table(redshifts))
        sample = _load(source, options)
    earlier = source.selection if isinstance(source, Sample) else None
    if earlier and selection is None and not sample.selection:
        selection = earlier.function
        if selection is None or sample.labels != source.labels:
            raise GrbmixError("this sample was seen through a selection: give selection= again")
    return sample if selection is None else seen_through(sample, selection)


_KEYWORDS = tuple(inspect.signature(load).parameters)


def load_taking(source: Any, keywords: dict[str, Any]) -> Sample:
    """Load with those of `keywords` that are options of `load`, and take them out of it.

    The columns that a fit's weights or locations depend on are carried without being asked for.
    """
    options = {name: keywords.pop(name) for name in _KEYWORDS if name in keywords}
    used = [
        x for name in ("weights_on", "locations_on") for x in as_names(keywords.get(name)) or ()
    ]
    if isinstance(source, Sample) and source.covariates is not None:
        used = [name for name in used if name not in source.covariates]
    if used:
        options["covariates"] = [*(as_names(options.get("covariates")) or ()), *used]
    return load(source, **options)


def _read_named(name: str, options: Options) -> Catalogue:
    if name == "batse":
        return missions.read_bundled(options)
    path = fetching.location(name) if fetching.is_cached(name) else fetching.fetch(name)
    return replace(missions.read_path(path, options), source=name)


def _other_table(source: Any) -> Catalogue:
    if isinstance(source, Sample):
        return table_of(source)
    if isinstance(source, str) and source.lower() in missions.CATALOGUES:
        return _read_named(source.lower(), Options())
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        return read_catalogue(path) if path.is_file() else missions.read_path(path, Options())
    if (table := memory.as_table(source, Options())) is None:
        raise GrbmixError(f"cannot join a {type(source).__name__}: give a table, file or sample")
    return table


def _again(sample: Sample, new: Options) -> Sample:
    """Cuts and covariates leave the sample's values as they are. The rest go back to its source."""
    if new.are_default:
        return sample
    origin = origin_of(sample)
    if replace(new, exclude=(), only=None, where=(), covariates=()).are_default and (
        origin is None or not _needs_reading(origin, new)
    ):
        return rows.narrowed(sample, new)
    if origin is None:
        raise GrbmixError(
            "this sample was saved, combined or made by hand, so it takes only exclude=, only=, "
            "where= and covariates=: load its source again for the rest"
        )
    if new.decimal or new.header:
        raise GrbmixError("decimal= and header= are for reading a file: load the file again")
    options, table = origin.options.changed_by(new), origin.read
    reading = (
        options if missions.wants_hardness(options) else replace(options, hardness=new.hardness)
    )
    if table.path and (new.hardness != Hardness() or not table.hardness):
        table = missions.read_path(table.path, reading)
        if origin.read.source in missions.CATALOGUES:
            table = replace(table, source=origin.read.source)
    elif new.hardness != Hardness() or not table.hardness:
        table = missions.complete(table, reading)
    again = rows.to_sample(table, options)
    return again if sample.names.equals(origin.kept) else rows.sliced_like(again, sample)


def _needs_reading(origin: Origin, new: Options) -> bool:
    """Whether a cut or a covariate names a column that is made only when it is asked for."""
    late = new.mentioned & {"hr", *missions.LATE, *REST_FRAME}
    return not all(map(origin.table.find, late))


def _load(source: Any, options: Options) -> Sample:
    if isinstance(source, Sample):
        return _again(source, options)
    if isinstance(source, str) and source.lower() in missions.CATALOGUES:
        table = _read_named(source.lower(), options)
    elif isinstance(source, str | os.PathLike):
        table = missions.read_path(Path(source).expanduser(), options)
    elif (in_memory := memory.as_table(source, options)) is not None:
        table = missions.complete(in_memory, options)
    else:
        missions.refuse_hardness("an array", options)
        return memory.from_array(source, options)
    return rows.to_sample(table, options)
