"""Arguments that several commands share. One that is not given is left to the library's default."""

import argparse
import re
from typing import Any


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def counts(text: str) -> list[int]:
    """From "2", "1-3" or "1,3-5"."""
    numbers: list[int] = []
    for part in names(text):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,3}))?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise argparse.ArgumentTypeError(f"{text!r} is not like 2, 1-3 or 1,3,5")
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return numbers


def _starts(text: str) -> int | None:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor auto")
    return None if text == "auto" else int(text)


def group(parser: argparse.ArgumentParser, title: str) -> Any:
    """The `add_argument` of a group whose arguments `keywords` collects."""
    arguments = parser.add_argument_group(title, argument_default=argparse.SUPPRESS)

    def add(flag: str, **details: Any) -> None:
        name = flag.removeprefix("--").replace("-", "_")
        if "choices" not in details and "action" not in details:
            details.setdefault("metavar", "N")
        arguments.add_argument(flag, dest=f"keyword_{details.pop('dest', name)}", **details)

    return add


def keywords(args: argparse.Namespace, *only: str) -> dict[str, Any]:
    """The given arguments, as keywords for the library."""
    given = {
        name.removeprefix("keyword_"): v
        for name, v in vars(args).items()
        if name.startswith("keyword_")
    }
    return {name: v for name, v in given.items() if name in only or not only} | {
        "progress": not args.quiet
    }


def add_grid(parser: argparse.ArgumentParser) -> None:
    add = group(parser, "models")
    add("--families", type=names, metavar="N,T", help="of N, SN, T and ST (default: all)")
    add(
        "--components",
        type=counts,
        metavar="1-3",
        help="numbers of components (default: 1-5; compare adds more while the largest wins)",
    )
    add("--models", type=names, metavar="2ST,3T", help="just these, in place of a grid")
    add(
        "--either-nu",
        dest="own_nu",
        action="store_const",
        const=(False, True),
        help="rank a shared ν against one for each component",
    )


def add_running(parser: argparse.ArgumentParser, errors: bool = True) -> Any:
    add = group(parser, "fitting")
    add("--seed", type=int, help="default: 0")
    add("--workers", type=int, help="threads (default: one for each core)")
    if errors:
        add(
            "--errors", action="store_true", help="fit the population behind the measurement errors"
        )
        add("--background", action="store_true", help="add a flat component for outliers")
        add("--weights-on", type=names, metavar="A,B", help="columns that the weights depend on")
        add("--locations-on", type=names, metavar="A,B", help="columns that locations depend on")
        add("--effort", type=int, help="how hard the search tries (default: 24)")
    return add


def add_fitting(parser: argparse.ArgumentParser) -> None:
    add = add_running(parser)
    add(
        "--scales",
        type=names,
        metavar="A,B",
        help="of full, tied, diagonal and spherical, or all (default: full)",
    )
    add("--own-nu", action="store_true", help="give each component its own ν")
    add("--method", choices=("both", "em", "map"), help="EM checked by PyMC's MAP, or one alone")
    add("--protocol", choices=("maximum", "paper"), help="paper: one loosely stopped fit")
    add(
        "--starts", type=_starts, help="for each model; auto: until they stop finding better maxima"
    )
    add("--max-iterations", type=int, help="for each start (default: 2000)")
    add("--max-shape", type=float, metavar="X", help="the bound on a shape's length (default: 20)")
    add("--min-members", type=float, help="ignore maxima that have a smaller component")


def add_replicates(parser: argparse.ArgumentParser, default: str = "1000") -> None:
    add = group(parser, "replicates")
    add("--replicates", type=int, help=f"default: {default}")
    add("--client", metavar="ADDRESS", help="a Dask scheduler to run them on")
