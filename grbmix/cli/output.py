"""Where a command's result goes: standard output, as text or JSON, and a folder."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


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

    if args.json:
        print(json.dumps(plain(summary()), allow_nan=False))
    else:
        print(*results, sep="\n\n")
    if args.out:
        from grbmix.report import write_report

        sys.stdout.flush()
        print(f"Report: {write_report(results, args.out)}", file=sys.stderr)
