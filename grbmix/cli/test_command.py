"""Test one model against another by a bootstrap of their likelihood ratio."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("null", help="such as 2N")
    parser.add_argument("alternative", help="such as 3N")
    flags.add_replicates(parser)
    flags.add_fitting(parser)
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    test = grbmix.lr_test(
        load_source(args), args.null, args.alternative, out=args.out, **flags.keywords(args)
    )
    fields = "null", "alternative", "statistic", "p_value", "reverse_p_value", "verdict"
    summary = {name: getattr(test, name) for name in fields} | {"nulls": output.rows(test.table)}
    output.emit(args, [test], lambda: output.about(test.sample) | summary)
