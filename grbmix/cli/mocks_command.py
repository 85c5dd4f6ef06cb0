"""Draw mock samples from a fitted model, fit the candidates, and count the winners."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument(
        "truth", help="the model that is fitted to the source and drawn from, such as 3T"
    )
    add = flags.group(parser, "mocks")
    add(
        "--models",
        type=flags.names,
        metavar="2T,3T",
        help="the candidates (default: the truth, and its family with 2 and 3 components)",
    )
    add("--size", type=flags.counts, metavar="N,N", help="rows in a mock (default: the source's)")
    flags.add_replicates(parser)
    flags.add_fitting(parser)
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    shared = "seed", "workers", "errors", "protocol", "max_shape", "min_members"
    truth = grbmix.fit(load_source(args), args.truth, method="em", **flags.keywords(args, *shared))
    family = truth.model.family.name
    keywords = {"models": [f"2{family}", f"3{family}", truth.name], **flags.keywords(args)}
    study = grbmix.mock_study(truth, out=args.out, **keywords)
    summary = {"truth": truth.name, "verdict": study.verdict, "models": output.rows(study.table)}
    output.emit(args, [truth.sample, study], lambda: output.about(truth.sample) | summary)
