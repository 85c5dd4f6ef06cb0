"""Run the whole of Zhang et al. (2022), by its protocol and at the maximum."""

import argparse

import grbmix
from grbmix.cli import flags, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = flags.group(parser, "catalogues")
    add("--swift", metavar="PATH", help="the BAT tables' folder (default: a fetched copy, if any)")
    add("--fermi", metavar="PATH", help="the GBM table (default: a fetched copy, if any)")
    flags.add_replicates(parser, "10000, and a tenth as many for the converged bootstrap")
    flags.add_running(parser, errors=False)
    output.add_output(parser, needs_folder=True)


def run(args: argparse.Namespace) -> None:
    result = grbmix.reproduce(out=args.out, **flags.keywords(args))
    tables = {name: output.rows(table) for name, table in result.tables.items()}
    output.emit(args, [result], lambda: {"missing": result.missing, **tables})
