"""Several samples: the rows that they share, and one sample made of them all."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from grbmix.catalogs.coincidence import DEGREES, SECONDS, coincidences, times
from grbmix.catalogs.loading import load
from grbmix.catalogs.lookup import partners, spellings_of
from grbmix.catalogs.matching import in_order
from grbmix.catalogs.options import as_choice
from grbmix.catalogs.origin import origin_of, table_of
from grbmix.inference.sample import Provenance, Sample
from grbmix.models.checks import GrbmixError
from grbmix.models.observations import LN10, Errors
from grbmix.tables.headings import numbered


def crossmatch(
    first: Any, second: Any, *, seconds: float = SECONDS, degrees: float = DEGREES
) -> pd.DataFrame:
    """The bursts that two samples, or sources, share.

    A pair triggered within `seconds`, and lies within `degrees` plus three times its joint position
    error. `first` and `second` hold its names, `seconds` how much later the second triggered, and
    `degrees` its separation. A burst has at most one partner, the nearest in time.
    """
    for name, value in ("seconds", seconds), ("degrees", degrees):
        if not (isinstance(value, int | float | np.number) and 0 <= value < np.inf):
            raise GrbmixError(f"{name} must be a finite number, zero or more, not {value!r}")
    first, second = load(first), load(second)
    pairs = coincidences(table_of(first), table_of(second), seconds, degrees)
    return pairs.assign(first=first.names[pairs["first"]], second=second.names[pairs["second"]])


def shared_rows(first: Sample, second: Sample, numbers: bool) -> tuple[np.ndarray, np.ndarray]:
    """The positions in each of the rows that both hold.

    Two instruments' bursts are paired by time and position where those are known, and other rows
    by name. Rows that are only counted can be paired only within one source, and so can names
    that are mere numbers, unless `numbers` trusts them.
    """
    one, other = first.provenance, second.provenance
    differ = bool(one.instrument and other.instrument and one.instrument != other.instrument)
    if differ:
        tables = table_of(first), table_of(second)
        if not any(np.isnan(times(table)).all() for table in tables):
            pairs = coincidences(*tables)
            return pairs["first"].to_numpy(), pairs["second"].to_numpy()
    same = bool(one.checksum) and one.checksum == other.checksum
    if not same and (ours := origin_of(first)) and (theirs := origin_of(second)):
        same = ours.read.data.equals(theirs.read.data)
    if any(pd.api.types.is_integer_dtype(each.names) for each in (first, second)):
        found = second.names.get_indexer(first.names) if same else np.full(len(first), -1)
    else:
        numbers = same or (not differ and (numbers or bool(one.instrument and other.instrument)))
        found = partners(spellings_of(first), spellings_of(second), False, numbers)
    return np.flatnonzero(found >= 0), found[found >= 0]


def _errors(sample: Sample, linear: np.ndarray) -> Errors:
    """With every array present, and these columns on a linear scale.

    An error that is normal in a logarithm becomes that of a ratio whose two parts share it. That
    is as symmetric in the logarithm, and differs only once the error is large.
    """
    sizes = np.full(sample.values.shape, np.nan) if sample.errors is None else sample.errors
    errors = sample.measurements or Errors.normal(sample.values, sizes)
    change, (divisor, divisor_error) = linear & ~np.array(errors.linear), errors.divisors
    sides = LN10 * np.array([errors.below, errors.above])
    half, value = sides.min(axis=0) / np.sqrt(2), 10 ** np.where(change, errors.measured, 0)
    below, above = value * np.copysign(np.sqrt(np.abs(sides**2 - half**2)), sides)
    n, d = sample.values.shape
    return Errors(
        tuple(linear.tolist()),
        np.where(change, value, errors.measured),
        np.where(change, below, errors.below),
        np.where(change, above, errors.above),
        divisor,
        np.where(change, half, divisor_error),
        np.broadcast_to(np.eye(d), (n, d, d))
        if errors.correlations is None
        else errors.correlations,
    )


def _all_errors(samples: list[Sample]) -> Errors | None:
    if all(each.errors is None for each in samples):
        return None
    known = [each.measurements for each in samples if each.measurements]
    linear = np.any([(False,) * len(samples[0].columns), *(x.linear for x in known)], axis=0)
    correlated = any(each.correlations is not None for each in known)
    if correlated and any(any(x.linear) or (np.abs(x.below - x.above) > 0).any() for x in known):
        raise GrbmixError(
            "cannot combine correlated errors with errors that are unequal or on a linear scale"
        )
    parts = [_errors(each, linear) for each in samples]
    names = [field.name for field in fields(Errors)[1 : None if correlated else -1]]
    arrays = {name: np.concatenate([getattr(each, name) for each in parts]) for name in names}
    return Errors(parts[0].linear, **arrays)


def _stacked(samples: list[Sample], name: str, default: Any) -> Any:
    """`default` gives a sample's part where it has none of its own."""
    parts = [getattr(each, name) for each in samples]
    if all(part is None for part in parts):
        return None
    pairs = zip(samples, parts, strict=True)
    return np.concatenate([default(each) if part is None else part for each, part in pairs])


def _by_instrument(samples: Mapping[str, Any] | Iterable[Any]) -> dict[str, Sample]:
    if isinstance(samples, str | Sample):
        raise GrbmixError("give combine a list of samples, or a dict of them by instrument")
    if isinstance(samples, Mapping):
        named = {str(name): load(each) for name, each in samples.items()}
    else:
        loaded = [load(each) for each in samples]
        names = numbered(x.provenance.instrument or x.provenance.source for x in loaded)
        named = dict(zip(names, loaded, strict=True))
    if len(named) < 2:
        raise GrbmixError("combine needs at least two samples")
    lead, first = next(iter(named.items()))
    for name, sample in named.items():
        named[name] = sample = in_order(sample, first.labels)
        if sample.labels != first.labels:
            raise GrbmixError(
                f"{name} has {', '.join(sample.labels)} and {lead} has {', '.join(first.labels)}: "
                "load them with the same columns and logarithms"
            )
        for column, own, other in zip(sample.columns, sample.units, first.units, strict=False):
            if own and other and own != other:
                raise GrbmixError(f"{column} is in {own} for {name}, and in {other} for {lead}")
        if sample.covariates is not None and "instrument" in sample.covariates:
            raise GrbmixError(f"{name} has a covariate instrument already: combine all at once")
    return named


def _without_repeats(named: dict[str, Sample], seen_twice: str) -> tuple[list[Sample], str]:
    reasons = {name: np.full(len(each), "", dtype=object) for name, each in named.items()}
    for earlier, later in reversed(list(combinations(named, 2))):
        theirs, own = shared_rows(named[earlier], named[later], numbers=False)
        reasons[later][own] = [f"seen by {earlier} as {x}" for x in named[earlier].names[theirs]]
    count = sum((each != "").sum() for each in reasons.values())
    if seen_twice == "both":
        return list(named.values()), f"{count:,} seen twice and counted twice"
    for name, each in reasons.items():
        if (each != "").all():
            raise GrbmixError(f'every row of {name} is in an earlier one: give seen_twice="both"')
    samples = [each.less(reasons[name]) for name, each in named.items()]
    return samples, f"{count:,} seen twice, kept from the first sample that has them"


def combine(samples: Mapping[str, Any] | Iterable[Any], *, seen_twice: str = "first") -> Sample:
    """One sample of several, with the covariate `instrument` for `weights_on` and `locations_on`.

    `samples` is a list of samples or sources with the same columns, or a dict of them by
    instrument. A burst that is in several is kept from the "first", and listed in `dropped` for the
    others; with "both" it counts each time, as if those were different bursts.
    """
    as_choice("seen_twice", seen_twice, ("first", "both"))
    named = _by_instrument(samples)
    parts, note = _without_repeats(named, seen_twice)
    instrument = np.repeat(list(named), list(map(len, parts)))
    names = pd.Index(np.concatenate([each.names.astype(str) for each in parts]), dtype="str")
    names = names.where(~names.duplicated(keep=False), names + " (" + instrument + ")")
    frames = [pd.DataFrame(x.covariates, x.names).reset_index(drop=True) for x in parts]
    covariates = pd.concat(frames).set_axis(names).assign(instrument=instrument)
    aliases = _stacked(parts, "aliases", lambda each: each.names.astype(str))

    records, cuts = [each.provenance for each in parts], [note]
    hardness = {record.hardness for record in records}
    for name, record in zip(named, records, strict=True):
        own = [f"hardness {record.hardness}"] if record.hardness and len(hardness) > 1 else []
        cuts += [f"{name}: {cut}" for cut in (*own, *record.cuts)]
    return replace(
        parts[0],
        values=np.concatenate([each.values for each in parts]),
        names=names,
        aliases=None if aliases is None else pd.Index(aliases, dtype="str"),
        errors=None,
        measurements=_all_errors(parts),
        weights=_stacked(parts, "weights", lambda each: np.ones(len(each))),
        limits=_stacked(parts, "limits", lambda each: np.zeros(each.values.shape, np.int8)),
        covariates=covariates,
        dropped=pd.concat([each.dropped for each in parts], ignore_index=True),
        provenance=Provenance(
            source=" + ".join(record.source for record in records),
            checksum=hashlib.sha256("".join(x.checksum for x in records).encode()).hexdigest(),
            hardness=hardness.pop() if len(hardness) == 1 else "",
            cuts=tuple(cuts),
            instrument=" + ".join(named),
        ),
        origin=None,
    )
