"""Which rows of a table are fitted: their names, the cuts, and the record of those left out."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import listed, resolve
from grbmix.catalogs.columns import Column, read_columns
from grbmix.catalogs.correlations import correlated
from grbmix.catalogs.expressions import UNDECIDED, condition
from grbmix.catalogs.extending import extended
from grbmix.catalogs.landmarks import landmarks_for
from grbmix.catalogs.lookup import find, matches, spellings_of
from grbmix.catalogs.options import Options
from grbmix.catalogs.origin import Origin, origin_of, table_of
from grbmix.catalogs.row_names import given_names, made_unique, other_names
from grbmix.catalogs.uncertainty import side_by_side
from grbmix.inference.sample import Provenance, Sample
from grbmix.models.checks import MAX_ROWS, GrbmixError, whole_number
from grbmix.models.observations import Errors
from grbmix.tables.cells import MISSING_WORDS
from grbmix.tables.headings import key

_DATE_COLUMNS = ("trigger_time", "trig_time_utc", "date", "time", "utc", "mjd")
_MJD_ZERO = pd.Timestamp("1858-11-17")
# 1990 to 2132. A spreadsheet's day numbers, years and mission seconds all fall outside.
_MJD_RANGE = (47_892, 100_000)
_SUMMARIES = ("total", "totals", "sum", "mean", "average", "median")


def _days(table: Catalogue, names: pd.Index) -> pd.Series:
    """Each row's day in UTC, from a column of dates or MJDs, or a name like GRB080916C."""
    label = table.find(*_DATE_COLUMNS)
    aliases = table.text("name") if table.find("name") else pd.Series(names.astype(str))
    digits = aliases.str.extract(r"^(?:GRB|4B|bn)?[ _]?(\d{6})(?:\D|\d{3}$|$)", expand=False)
    from_names = pd.to_datetime(digits, format="%y%m%d", errors="coerce")
    if label is None:
        if from_names.isna().all():
            raise GrbmixError(f"a date cut needs one of the columns {', '.join(_DATE_COLUMNS)}")
        return from_names

    column = table.text(label)
    if table.holds_numbers(label):
        mjd = pd.Series(table.numbers(label))
        times = _MJD_ZERO + pd.to_timedelta(mjd.where(mjd.between(*_MJD_RANGE)), unit="D")
    else:
        times = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
        times = times.dt.tz_localize(None)
    unread = column[times.isna()]
    unread = unread[~unread.str.lower().isin(MISSING_WORDS) & (unread != label)]
    if len(unread):
        raise GrbmixError(
            f"column {label} has {unread.iloc[0]!r}: a date cut needs YYYY-MM-DD or an MJD"
        )
    return times.dt.normalize().fillna(from_names)


def _cut_dates(
    table: Catalogue, names: pd.Index, options: Options, faults: np.ndarray
) -> list[str]:
    if not (options.since or options.until):
        return []
    days = _days(table, names)
    faults[days.isna()] = "the date is missing"
    cuts = []
    if options.since:
        faults[days < pd.Timestamp(options.since)] = f"before {options.since}"
        cuts.append(f"since {options.since}")
    if options.until:
        faults[days > pd.Timestamp(options.until)] = f"after {options.until}"
        cuts.append(f"until {options.until}")
    return cuts


def _named(wanted: tuple[str, ...], spellings: list[pd.Index], verb: str) -> np.ndarray:
    """Which rows bear one of these names."""
    found = np.zeros(len(spellings[0]), dtype=bool)
    for rows in matches(wanted, spellings, verb):
        found[rows] = True
    return found


def _cut(
    table: Catalogue, spellings: list[pd.Index], options: Options, faults: np.ndarray
) -> list[str]:
    """The cuts by condition and by name."""
    cuts = []
    for text in options.where:
        truth, standing = condition(table, text), faults == ""
        faults[standing & (truth == 0)] = f"fails {text}"
        faults[standing & (truth == UNDECIDED)] = f"not known whether {text}"
        cuts.append(f"where {text}")
    if options.only is not None:
        faults[~_named(options.only, spellings, "find")] = "not among those named"
        cuts.append(f"only {listed(list(options.only))}")
    if options.exclude:
        faults[_named(options.exclude, spellings, "exclude")] = "excluded by name"
        cuts.append(f"without {', '.join(options.exclude)}")
    return cuts


def _covariates(table: Catalogue, options: Options, names: pd.Index) -> pd.DataFrame:
    columns = {x: table.series(resolve(table, x)).array for x in options.covariates}
    return pd.DataFrame(columns, names)


def _dropped(rows: list[tuple[object, str]]) -> pd.DataFrame:
    names = pd.array([str(name) for name, _ in rows], dtype="str")
    reasons = pd.array([reason for _, reason in rows], dtype="str")
    return pd.DataFrame({"name": names, "reason": reasons}, copy=False)


def _screen(
    table: Catalogue, aliases: list[pd.Index], options: Options, faults: np.ndarray
) -> tuple[pd.Index, list[str]]:
    """Unique row names, and the cuts made. Rows that are cut get their reason in `faults`."""
    names = made_unique(given := given_names(table))
    if names is not given and table.is_catalogue:
        faults[table.repeats(given)] = "repeats an earlier row"
    cuts = _cut_dates(table, given, options, faults)
    for back, name in enumerate(reversed(given[-len(_SUMMARIES) :].tolist()), 1):
        if key(str(name)) in _SUMMARIES:
            faults[-back] = "a summary of the other rows"
    return names, cuts + _cut(table, [names, given, *aliases], options, faults)


def _weights(table: Catalogue, name: str, names: pd.Index, faults: np.ndarray) -> np.ndarray:
    label = resolve(table, name)
    weights = table.numbers(label)
    if (bad := ~(weights >= 0) & (faults == "")).any():
        cell = table.text(label)[bad.argmax()]
        raise GrbmixError(
            f"row {names[bad.argmax()]} has {repr(cell) if cell else 'nothing'} in column {label}: "
            "a weight is a finite number, zero or more"
        )
    faults[(weights == 0) & (faults == "")] = f"its weight, {label}, is zero"
    return weights


def _incomplete(columns: list[Column], keep: np.ndarray) -> list[str]:
    notes = []
    for column in columns:
        kinds = {
            "missing": ~column.is_known,
            "a limit": column.limits != 0,
            "measured as zero or less": column.is_known & np.isnan(column.values),
        }
        counts = {kind: (rows & keep).sum() for kind, rows in kinds.items()}
        notes += [f"{column.name} {kind} in {n:,} kept" for kind, n in counts.items() if n]
    return notes


def _errors(columns: list[Column], kept: np.ndarray | slice) -> Errors | None:
    if all(np.isnan(column.noise.below).all() for column in columns):
        return None
    return side_by_side([column.noise for column in columns], kept)


def to_sample(table: Catalogue, options: Options) -> Sample:
    if not len(table):
        table.refuse_arrays(lambda _: not table.labels)
        raise GrbmixError(f"{table.source} has no rows")
    whole_number("the number of rows", len(table), 1, MAX_ROWS)
    read, (table, additions) = table, extended(table, options)
    table = replace(table, carried=tuple(resolve(table, name) for name in options.carried))
    faults, aliases = table.no_faults(), other_names(table)
    names, cuts = _screen(table, aliases, options, faults)
    columns, correlations, notes = read_columns(table, options, faults)
    if table.arrays:
        notes.append(f"several values in a cell, so not read: {listed(list(table.arrays))}")
    weights = None
    if options.weight_column is not None:
        weights = _weights(table, options.weight_column, names, faults)
        notes.append(f"weighted by {options.weight_column}")
    keep = faults == ""
    if not keep.any():
        commonest = pd.Series(faults).mode()[0]
        raise GrbmixError(f"no row of {table.source} is left to fit: {commonest}")

    counts = {remark: (rows & keep).sum() for remark, rows in table.remarks.items()}
    notes += [f"{count:,} of {keep.sum():,} {remark}" for remark, count in counts.items() if count]
    kept = slice(None) if keep.all() else keep
    values = np.column_stack([column.values[kept] for column in columns])
    limits = np.column_stack([column.limits[kept] for column in columns])
    notes += _incomplete(columns, keep) if options.keeps_incomplete else []
    errors = _errors(columns, kept)
    if errors and correlations is not None:
        correlations = correlations[kept]
        if np.any(correlations != np.eye(len(columns))):
            notes.append("correlated errors" + (", to first order" if any(errors.linear) else ""))
            errors = correlated(errors, values, correlations, names[kept])
    is_plain = errors and not any(errors.linear) and errors.correlations is None
    is_plain = errors and is_plain and np.array_equal(errors.below, errors.above, equal_nan=True)
    kept_names, quantities = names[kept], tuple(column.name for column in columns)
    values.flags.writeable = False  # Or the sample would copy it.
    return Sample(
        values=values,
        names=kept_names,
        columns=quantities,
        landmarks=landmarks_for(quantities),
        logged=tuple(column.logged for column in columns),
        errors=errors.below if errors and is_plain else None,
        measurements=None if is_plain else errors,
        weights=None if weights is None else weights[kept],
        limits=limits if limits.any() else None,
        covariates=_covariates(table, options, names).iloc[kept] if options.covariates else None,
        dropped=_dropped([*zip(names[~keep].tolist(), faults[~keep], strict=True), *table.skipped]),
        provenance=Provenance(
            source=table.source,
            checksum=table.checksum or hashlib.sha256(values.data).hexdigest(),
            hardness=table.hardness,
            cuts=(*additions, *cuts, *notes),
            instrument=table.instrument,
        ),
        aliases=aliases[0][kept] if aliases and table.instrument else None,
        units=tuple(column.unit for column in columns),
        origin=Origin(read, options, table, names, kept_names),
    )


def narrowed(sample: Sample, options: Options) -> Sample:
    """A sample with further cuts and covariates."""
    table, origin = table_of(sample), origin_of(sample)
    faults = table.no_faults()
    if options.only is not None:
        find(sample, options.only)  # This says why, if one of them was left out.
    cuts = _cut(table, spellings_of(sample), options, faults)
    if options.covariates:
        new = _covariates(table, options, sample.names)
        old = pd.DataFrame(sample.covariates, sample.names)
        sample = replace(sample, covariates=old.assign(**dict(new.items())))
    result = sample.less(faults, *cuts)
    if origin is None:
        return result
    kept = result.names if sample.names.equals(origin.kept) else origin.kept
    origin = replace(origin, options=origin.options.changed_by(options), kept=kept)
    return replace(result, origin=origin)


def sliced_like(sample: Sample, model: Sample) -> Sample:
    """Those of its rows that `model` has, in that order."""
    rows = sample.names.get_indexer(model.names)
    return sample[rows[rows >= 0]]
