"""Which rows of a table are fitted: their names, the cuts, and the record of those left out."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import name_column, resolve
from grbmix.catalogs.columns import Column, read_columns
from grbmix.catalogs.correlations import correlated
from grbmix.catalogs.lookup import matches, spellings_of
from grbmix.catalogs.options import Options
from grbmix.catalogs.uncertainty import side_by_side
from grbmix.inference.sample import Provenance, Sample
from grbmix.models.checks import MAX_ROWS, GrbmixError, whole_number
from grbmix.models.observations import Errors
from grbmix.tables.cells import MISSING_WORDS, all_differ, trimmed
from grbmix.tables.headings import key, numbered

_DATE_COLUMNS = ("trigger_time", "trig_time_utc", "date", "time", "utc", "mjd")
_MJD_ZERO = pd.Timestamp("1858-11-17")
# 1990 to 2132. A spreadsheet's day numbers, years and mission seconds all fall outside.
_MJD_RANGE = (47_892, 100_000)
_SUMMARIES = ("total", "totals", "sum", "mean", "average", "median")
_EXCLUDED = "excluded by name"


def _names(table: Catalogue) -> pd.Index:
    label = name_column(table)
    if label is None:
        return pd.RangeIndex(len(table))
    text = trimmed(table.data[label])
    if key(label) == "triggernum":
        text = pc.ascii_ltrim(text, "0")
    names = pd.array(text, dtype="str")
    if len(blank := np.flatnonzero(pc.binary_length(text).to_numpy() == 0)):
        names[blank] = [f"row {position}" for position in blank]
    return pd.Index(names, copy=False)


def _aliases(table: Catalogue) -> pd.Index | None:
    """A mission's other name for each burst."""
    labels = map(table.find, ("name", "trigger_name", "trig_id") if table.instrument else ())
    others = [label for label in labels if label not in (None, name_column(table))]
    return pd.Index(pd.array(trimmed(table.data[others[0]]), dtype="str")) if others else None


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


def _named(wanted: tuple[str, ...], *spellings: pd.Index) -> np.ndarray:
    """Which rows bear one of these names."""
    found = np.zeros(len(spellings[0]), dtype=bool)
    found[np.concatenate(matches(wanted, list(spellings), "exclude"))] = True
    return found


def _dropped(rows: list[tuple[object, str]]) -> pd.DataFrame:
    names = pd.array([str(name) for name, _ in rows], dtype="str")
    reasons = pd.array([reason for _, reason in rows], dtype="str")
    return pd.DataFrame({"name": names, "reason": reasons}, copy=False)


def _screen(table: Catalogue, options: Options, faults: np.ndarray) -> tuple[pd.Index, list[str]]:
    """Unique row names, and the cuts made. Rows that are cut get their reason in `faults`."""
    given = names = _names(table)
    if given.dtype == "str" and not all_differ(pa.chunked_array(pa.array(given))):
        names = pd.Index(numbered(given.tolist()))
        if table.is_catalogue:
            faults[table.repeats(given)] = "repeats an earlier row"
    cuts = _cut_dates(table, given, options, faults)
    for back, name in enumerate(reversed(given[-len(_SUMMARIES) :].tolist()), 1):
        if key(str(name)) in _SUMMARIES:
            faults[-back] = "a summary of the other rows"
    if options.exclude:
        aliases = [
            pd.Index(table.text(x)) for x in ("name", "trigger_name", "trig_id") if table.find(x)
        ]
        faults[_named(options.exclude, names, given, *aliases)] = _EXCLUDED
        cuts.append(f"without {', '.join(options.exclude)}")
    return names, cuts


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
        raise GrbmixError(f"{table.source} has no rows")
    whole_number("the number of rows", len(table), 1, MAX_ROWS)
    table = replace(table, carried=tuple(resolve(table, name) for name in options.carried))
    faults = table.no_faults()
    names, cuts = _screen(table, options, faults)
    columns, correlations, notes = read_columns(table, options, faults)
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
    aliases, errors = _aliases(table), _errors(columns, kept)
    if errors and correlations is not None:
        correlations = correlations[kept]
        if np.any(correlations != np.eye(len(columns))):
            notes.append("correlated errors" + (", to first order" if any(errors.linear) else ""))
            errors = correlated(errors, values, correlations, names[kept])
    is_plain = errors and not any(errors.linear) and errors.correlations is None
    is_plain = errors and is_plain and np.array_equal(errors.below, errors.above, equal_nan=True)
    covariates = {x: table.series(resolve(table, x)).array[kept] for x in options.covariates}
    return Sample(
        values=values,
        names=names[kept],
        columns=tuple(column.name for column in columns),
        logged=tuple(column.logged for column in columns),
        errors=errors.below if errors and is_plain else None,
        measurements=None if is_plain else errors,
        weights=None if weights is None else weights[kept],
        limits=limits if limits.any() else None,
        covariates=pd.DataFrame(covariates, names[kept]) if covariates else None,
        dropped=_dropped([*zip(names[~keep].tolist(), faults[~keep], strict=True), *table.skipped]),
        provenance=Provenance(
            source=table.source,
            checksum=table.checksum or hashlib.sha256(values.data).hexdigest(),
            hardness=table.hardness,
            cuts=(*cuts, *notes),
            instrument=table.instrument,
        ),
        aliases=None if aliases is None else aliases[kept],
    )


def without(sample: Sample, wanted: tuple[str, ...]) -> Sample:
    """A sample less the named rows."""
    out = _named(wanted, *spellings_of(sample))
    cuts = (*sample.provenance.cuts, f"without {', '.join(wanted)}")
    dropped = _dropped([(name, _EXCLUDED) for name in sample.names[out]])
    return replace(
        sample.subset(~out),
        dropped=pd.concat([sample.dropped, dropped], ignore_index=True),
        provenance=replace(sample.provenance, cuts=cuts),
    )
