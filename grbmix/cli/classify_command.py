"""Give bursts their probability of each class."""

import argparse
from pathlib import Path

import grbmix
from grbmix.cli import output
from grbmix.cli.source import add_source_arguments, source_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", help="batse, swift, fermi, or a saved fit, comparison or posterior"
    )
    add_source_arguments(parser, optional=True)
    add = parser.add_argument_group("one burst").add_argument
    add("--t90", type=float, metavar="S", help="its duration, in seconds")
    add("--hr", type=float, metavar="X", help="its hardness ratio, as the model defines it")
    add("--t90-err", type=float, metavar="S", help="1-sigma")
    add("--hr-err", type=float, metavar="X", help="1-sigma")
    parser.add_argument("--no-errors", action="store_true", help="ignore the bursts' own errors")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the table and report.html here"
    )


def run(args: argparse.Namespace) -> None:
    from grbmix.inference.results.classifier import Classification

    classifier = grbmix.load_classifier(args.model)
    burst = {name: getattr(args, name) for name in ("t90", "hr", "t90_err", "hr_err")}
    options = burst | source_options(args)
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
