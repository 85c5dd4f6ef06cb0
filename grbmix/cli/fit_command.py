"""Fit one mixture, and show its parameters."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("model", help="a count and a family, such as 2ST")
    flags.add_fitting(parser)
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from grbmix.inference.results.records import mixture_record

    fit = grbmix.fit(load_source(args), args.model, **flags.keywords(args))
    output.emit(
        args,
        [fit],
        lambda: {
            **output.about(fit.sample),
            **output.rows(grbmix.compare_fits([fit]).table)[0],
            "mixture": mixture_record(fit.mixture),
            "counts": fit.counts.to_dict(),
            "estimates": output.rows(fit.parameters),
        },
    )
