"""Draw mock samples from a fitted model, fit the candidates, and count the winners."""

import argparse
from dataclasses import replace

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
    shared = (
        *("seed", "workers", "errors", "protocol", "max_shape", "min_members", "effort"),
        *("background", "weights_on", "locations_on"),
    )
    keywords = flags.keywords(args)
    # One value of --scales describes the truth too; several describe only the candidates.
    is_one = len(keywords.get("scales", ())) == 1 and keywords["scales"] != ["all"]
    of_truth = flags.keywords(args, *shared, "own_nu", *["scales"] * is_one)
    truth = grbmix.fit(load_source(args), args.truth, method="em", **of_truth)
    rivals = [str(replace(truth.model, components=k)) for k in (2, 3)]
    keywords.setdefault("models", [*rivals, truth.name])
    study = grbmix.mock_study(truth, out=args.out, **keywords)
    summary = {"truth": truth.name, "verdict": study.verdict, "models": output.rows(study.table)}
    output.emit(args, [truth.sample, study], lambda: output.about(truth.sample) | summary)
