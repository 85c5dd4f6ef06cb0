"""Fit one mixture, and show its parameters."""

import argparse

import grbmix
from grbmix.cli import options, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("model", help="a count and a family, such as 2ST")
    options.add_fitting(parser)
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from grbmix.inference.records import mixture_record

    fit = grbmix.fit(load_source(args), args.model, **options.keywords(args))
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
