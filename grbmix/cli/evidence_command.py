"""Find each model's Bayesian evidence, and the probability of each number of classes."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    flags.add_grid(parser)
    add = flags.add_running(parser)
    add("--tolerance", type=float, metavar="X", help="the error of ln Z to aim for (default: 0.05)")
    add("--client", metavar="ADDRESS", help="a Dask scheduler to run on")
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    sample = load_source(args)
    found = grbmix.evidence(sample, out=args.out, **flags.keywords(args))
    output.emit(
        args,
        [found],
        lambda: {
            **output.about(sample),
            "best": found.best,
            "verdict": found.verdict,
            "models": output.rows(found.table),
            "components": output.rows(found.sensitivity.rename(columns={"stated": "probability"})),
        },
    )
