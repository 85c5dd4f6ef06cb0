"""The arguments that say which data a command reads."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from grbmix.cli.flags import names

if TYPE_CHECKING:
    from grbmix.inference.sample import Sample

_OPTIONS = (
    *("columns", "log", "error_columns", "hard_band", "soft_band", "fluence", "spectral_model"),
    *("selection", "since", "until", "exclude", "decimal", "header", "units"),
    *("incomplete", "weight_column", "covariates", "error_matrices"),
    *("only", "where", "derived", "join", "redshifts"),
)


def _units(text: str) -> dict[str, str]:
    pairs = [part.rpartition("=") for part in names(text)]
    if not all(name and unit for name, _, unit in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not like T90=ms")
    return {name: unit for name, _, unit in pairs}


class _Formula(argparse.Action):
    def __call__(self, parser: Any, args: Any, text: Any, *_: Any) -> None:
        name, _equals, formula = map(str.strip, text.partition("="))
        if not (name and formula):
            parser.error(f"argument --derived: {text!r} is not like rate=fluence/t90")
        args.derived = {**(args.derived or {}), name: formula}


def _array(path: str) -> Any:
    import numpy as np

    try:
        return np.load(path)
    except (OSError, ValueError, EOFError):
        raise argparse.ArgumentTypeError(f"{path} is not a readable .npy file of numbers") from None


def add_source_arguments(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    parser.add_argument(
        "source",
        nargs="?" if optional else None,
        help="batse, swift, fermi, a table's file, or a folder of a mission's tables",
    )
    add = parser.add_argument_group("data").add_argument
    add("--columns", type=names, metavar="A,B", help="columns to fit (default: T90 and hardness)")
    add(
        "--log",
        action=argparse.BooleanOptionalAction,
        help="take log10 of every column, or of none (default: of T90 and hardness)",
    )
    add("--log-columns", dest="log", type=names, metavar="A,B", help="take log10 of these only")
    add("--error-columns", type=names, metavar="A,B", help="1-sigma errors of the fitted columns")
    add("--hard-band", metavar="KEV", help="the hardness ratio's numerator, such as 100-300")
    add("--soft-band", metavar="KEV", help="its denominator, such as 50-100")
    add("--fluence", choices=("energy", "photon"), help="photon is for Fermi (default: energy)")
    add(
        "--spectral-model",
        choices=("best", "plaw", "comp", "band", "sbpl"),
        help="the fit that gives the hardness (default: best for Swift, comp for Fermi)",
    )
    add("--selection", metavar="FILE", help="a table of detection efficiency in a fitted column")
    add("--since", metavar="YYYY-MM-DD", help="first day kept")
    add("--until", metavar="YYYY-MM-DD", help="last day kept")
    add("--exclude", type=names, action="extend", metavar="A,B", help="rows to leave out, by name")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , if the file is ambiguous")
    add("--header", type=names, metavar="A,B,C", help="names for all the file's columns")
    add("--units", type=_units, metavar="A=ms", help="a duration's unit, if the file is unclear")
    add(
        "--incomplete",
        choices=("drop", "keep"),
        help="keep fits rows that have gaps or limits (default: drop)",
    )
    add("--weight-column", metavar="W", help="row weights: a whole number is so many copies")
    add("--covariates", type=names, metavar="A,B", help="columns to carry along, but not fit")
    add("--error-matrices", type=_array, metavar="NPY", help="(n, d, d) covariances of the errors")
    add("--only", type=names, action="extend", metavar="A,B", help="rows to keep, by name")
    add("--where", action="append", metavar="CUT", help='a condition, such as "flux_256 > 1"')
    add("--derived", action=_Formula, metavar="A=B/C", help="a new column, from a formula")
    add("--join", action="append", metavar="TABLE", help="add its columns to the same bursts")
    add("--redshifts", metavar="TABLE", help="a list of them: adds z, t90_rest and epeak_rest")
    if optional:
        return
    add(
        "--combine",
        action="append",
        metavar="SOURCE",
        help="add its rows, read with the same options, and the covariate instrument",
    )
    add(
        "--seen-twice",
        choices=("first", "both"),
        help="which rows to keep of a burst that combined sources share (default: first)",
    )


def announce_download(source: str | None) -> None:
    from grbmix.catalogs.missions.fetching import SITES, is_cached

    if (name := (source or "").lower()) in SITES and not is_cached(name):
        print(f"Downloading the {name} catalogue, once...", file=sys.stderr)


def source_options(args: argparse.Namespace) -> dict[str, Any]:
    """The given arguments as keywords for `load`, after a word on any download to come."""
    announce_download(args.source)
    return {name: value for name in _OPTIONS if (value := getattr(args, name)) is not None}


def load_source(args: argparse.Namespace) -> "Sample":
    from grbmix.catalogs.combining import combine
    from grbmix.catalogs.loading import load
    from grbmix.models.checks import GrbmixError

    options = source_options(args)
    given = [getattr(args, f"keyword_{name}", []) for name in ("weights_on", "locations_on")]
    if used := [*options.get("covariates", []), *given[0], *given[1]]:
        options["covariates"] = list(dict.fromkeys(used))
    if not args.combine:
        if args.seen_twice:
            raise GrbmixError("--seen-twice needs --combine")
        return load(args.source, **options)
    for source in args.combine:
        announce_download(source)
    options["covariates"] = [name for name in dict.fromkeys(used) if name != "instrument"]
    by_name = {name: options.pop(name, None) for name in ("only", "exclude")}
    samples = [load(source, **options) for source in (args.source, *args.combine)]
    return load(combine(samples, seen_twice=args.seen_twice or "first"), **by_name)
