"""Give bursts their probability of each class."""

import argparse
from pathlib import Path

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, source_options


def _error(text: str) -> list[list[float]]:
    try:
        sizes = [[float(part)] for part in text.split(",", 1)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0.3 or 0.3,0.9") from None
    return sizes


def _values(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in flags.names(text)]
    if not all(name and value for name, _, value in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not like z=1.2")
    return {name: value for name, _, value in pairs}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", help="batse, swift, fermi, or a saved fit, comparison or posterior"
    )
    add_source_arguments(parser, optional=True)
    parser.add_argument(
        "--name",
        type=flags.names,
        action="extend",
        metavar="A,B",
        help="only these rows of the source, such as 170817A",
    )
    add = parser.add_argument_group("one burst").add_argument
    add("--t90", metavar="S", help="its duration in seconds, or a limit such as '>360'")
    add("--hr", metavar="X", help="its hardness ratio as the model defines it, or a limit")
    add("--t90-err", type=_error, metavar="S", help="1-sigma, or BELOW,ABOVE")
    add("--hr-err", type=_error, metavar="X", help="1-sigma, or BELOW,ABOVE")
    add("--at", type=_values, metavar="Z=X", help="the values of the model's covariates")
    parser.add_argument("--no-errors", action="store_true", help="ignore the bursts' own errors")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the table and report.html here"
    )


def run(args: argparse.Namespace) -> None:
    from grbmix.api.classifying import BUNDLED
    from grbmix.inference.results.classifier import Classification

    classifier = grbmix.load_classifier(args.model)
    burst = {name: getattr(args, name) for name in ("t90", "hr", "t90_err", "hr_err", "name")}
    if args.name and not args.source and args.model.lower() in BUNDLED:
        args.source = args.model  # A mission's burst, in that mission's catalogue.
    options = burst | {"covariates": args.at} | source_options(args)
    table = grbmix.classify(classifier, args.source, errors=not args.no_errors, **options)
    table = table.rename_axis("name")
    result = Classification(classifier, table)
    output.emit(
        args,
        [result],
        lambda: {
            "model": classifier.description,
            "hardness": classifier.hardness,
            "boundary": classifier.boundary().to_dict() if classifier.has_boundary else None,
            "bursts": output.rows(table),
        },
    )
