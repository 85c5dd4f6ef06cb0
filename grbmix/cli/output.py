"""Where a command's result goes: standard output, as text or JSON, and a folder."""

import argparse
import codecs
import io
import json
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

_SYMBOLS = {"Δ": "d", "−": "-", "–": "-", "∞": "inf", "±": "+/-", "×": "x", "·": "*", "…": "..."}
_SYMBOLS |= {"≥": ">=", "≤": "<=", "≈": "~", "→": "->"}


def _in_ascii(character: str) -> str:
    name = unicodedata.name(character, "")
    if name.startswith("GREEK SMALL LETTER "):
        return name.split()[-1].lower().replace("lamda", "lambda")
    return _SYMBOLS.get(character) or character.encode("ascii", "backslashreplace").decode()


def _spelled(error: Any) -> tuple[str, int]:
    return "".join(map(_in_ascii, error.object[error.start : error.end])), error.end


def spell_out_symbols() -> None:
    """Print what the output's encoding lacks in ASCII: ΔBIC as dBIC, and ν as nu."""
    codecs.register_error("grbmix", _spelled)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="grbmix")


def add_output(parser: argparse.ArgumentParser, needs_folder: bool = False) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        required=needs_folder,
        help=(
            "write tables, figures and report.html here; a killed run of replicates resumes from it"
        ),
    )
    add("--quiet", action="store_true", help="show no progress")


def rows(table: Any) -> list[dict]:
    """A DataFrame as a list of rows, index included."""
    return table.reset_index(allow_duplicates=True).to_dict("records")


def about(sample: Any) -> dict:
    """A sample's record."""
    from dataclasses import asdict

    record = {
        **asdict(sample.provenance),
        "columns": sample.labels,
        "dropped": sample.dropped.to_dict("records"),
    }
    return {"n": len(sample), "sample": record}


def check_folder(args: argparse.Namespace) -> None:
    """Refuse a folder that cannot take the results, before the work and not after it."""
    if getattr(args, "out", None):
        from grbmix.report.folder import check

        check(args.out)


def emit(args: argparse.Namespace, results: list[Any], summary: Callable[[], dict]) -> None:
    """Print the results or their `summary`, and write their report."""
    from grbmix.inference.results.records import plain

    try:
        if args.json:
            print(json.dumps(plain(summary()), allow_nan=False), flush=True)
        else:
            print(*results, sep="\n\n", flush=True)
    except OSError:  # Such as a pipe into `head`. The work is done, and the report still wanted.
        _report(args, results)
        raise
    _report(args, results)


def _report(args: argparse.Namespace, results: list[Any]) -> None:
    if args.out:
        from grbmix.report import write_report

        print(f"Report: {write_report(results, args.out)}", file=sys.stderr)
