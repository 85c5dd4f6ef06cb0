"""Download the current Swift or Fermi catalogue into the cache."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("catalogue", choices=("swift", "fermi"), type=str.lower)
    parser.add_argument("--mirror", metavar="URL", help="a copy of NASA's folder to download from")


def run(args: argparse.Namespace) -> None:
    from grbmix.catalogs.loading import load
    from grbmix.catalogs.missions.fetching import fetch

    print(f"Downloading the {args.catalogue} catalogue...", file=sys.stderr)
    folder = fetch(args.catalogue, mirror=args.mirror)
    print(load(args.catalogue))
    print(f"Saved in {folder}")
