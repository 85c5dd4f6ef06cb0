"""Sample posteriors by NUTS; with several models, rank them by LOO."""

import argparse
from typing import Any

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="such as 2ST 3T")
    add = flags.add_running(parser)
    add(
        "--draws", type=int, help="for each chain (default: 1000, thinned from as many as it takes)"
    )
    add("--tune", type=int, help="default: 1000")
    add("--chains", type=int, help="default: 4")
    add("--probability", type=float, metavar="P", help="that intervals hold (default: 0.9)")
    output.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from grbmix.api.maximum_likelihood import choose_models

    models = choose_models(",".join(args.models))
    sample = load_source(args)
    # LOO runs over blocks, so only a saved posterior needs the pointwise array.
    keywords: dict[str, Any] = flags.keywords(args) | {
        "log_likelihood": None if args.out else False
    }
    posteriors = [grbmix.posterior(sample, str(model), **keywords) for model in models]
    ranking = grbmix.compare_posteriors(posteriors)
    results: list[Any] = [ranking.best]
    if len(models) > 1:
        results = [
            ranking,
            ranking.best,
            grbmix.compare_memberships(*(ranking[m] for m in ranking.table.index[:2])),
        ]
    output.emit(
        args,
        results,
        lambda: {
            **output.about(sample),
            "best": ranking.best.name,
            "verdict": ranking.verdict,
            "models": output.rows(ranking.table),
            "estimates": {each.name: output.rows(each.parameters) for each in posteriors},
            "counts": {
                each.name: output.rows(each.counts.rename_axis("class")) for each in posteriors
            },
        },
    )
