"""Refit resamples of the rows, or the same rows from new starts, and count the winners."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument(
        "--repeat-starts",
        action="store_true",
        help=(
            "keep the rows and change only the starts (by default, 10000 times by the "
            "paper's protocol)"
        ),
    )
    flags.add_grid(parser)
    flags.add_replicates(parser)
    flags.add_fitting(parser)
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    study = grbmix.repeated_starts if args.repeat_starts else grbmix.bootstrap
    sample = load_source(args)
    result = study(sample, out=args.out, **flags.keywords(args))
    summary = {
        "replicates": len(result.bic),
        "verdict": result.verdict,
        "models": output.rows(result.table),
    }
    output.emit(args, [result], lambda: output.about(sample) | summary)
