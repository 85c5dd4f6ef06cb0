"""List the bursts that two catalogues share, by time and position."""

import argparse
import json
import sys
from pathlib import Path

from grbmix.cli.output import rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", help="batse, swift, fermi, a table's file, or a folder of a mission's tables")
    add("second", help="another of those")
    add("--seconds", type=float, help="the most between the triggers (default: 300)")
    add("--degrees", type=float, help="allowed beyond three position errors (default: 15)")
    add("--incomplete", choices=("drop", "keep"), help="keep also pairs bursts with gaps")
    add("--json", action="store_true", help="print one JSON object")
    add("--table", type=Path, metavar="FILE", help="write the pairs as .csv, .fits, .tex...")


def run(args: argparse.Namespace) -> None:
    import grbmix
    from grbmix.api.export import as_csv
    from grbmix.cli.source import announce_download
    from grbmix.inference.results.records import plain

    samples = []
    for source in args.first, args.second:
        announce_download(source)
        samples.append(grbmix.load(source, incomplete=args.incomplete))
    limits = {name: x for name in ("seconds", "degrees") if (x := getattr(args, name)) is not None}
    pairs = grbmix.crossmatch(*samples, **limits).set_index("first")
    if args.table:
        grbmix.write_table(pairs, args.table)
    if args.json:
        print(json.dumps(plain({"n": len(pairs), "pairs": rows(pairs)}), allow_nan=False))
        return
    if not args.table:
        print(as_csv(pairs.round(3)), end="")
    sizes = " and ".join(f"{len(sample):,}" for sample in samples)
    print(f"{len(pairs):,} pairs among {sizes} bursts", file=sys.stderr)
