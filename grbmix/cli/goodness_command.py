"""Test whether a mixture fits at all, and map where it does not."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("model", help="a count and a family, such as 2ST")
    flags.add_replicates(parser, "999")
    flags.add_fitting(parser)
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    running = flags.keywords(args, "replicates", "client", "seed", "workers")
    fitting = flags.keywords(args)
    for name in "replicates", "client":
        fitting.pop(name, None)
    fit = grbmix.fit(load_source(args), args.model, **fitting)
    found = grbmix.goodness_of_fit(fit, out=args.out, **running)
    summary = output.rows(found.table)[0] | {"verdict": found.verdict}
    output.emit(args, [found], lambda: output.about(found.sample) | summary)
