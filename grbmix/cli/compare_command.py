"""Fit a grid of mixtures and rank them by BIC."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument(
        "--outliers",
        action="store_true",
        help="also rank the models without the most influential rows",
    )
    flags.add_grid(parser)
    flags.add_fitting(parser)
    output.add_output(parser)


def _summary(grid: "grbmix.Comparison") -> dict:
    best = grid.best.name if grid.ranked else None
    return {
        **output.about(grid.sample),
        "best": best,
        "contenders": grid.contenders,
        "verdict": grid.verdict,
        "models": output.rows(grid.table),
    }


def run(args: argparse.Namespace) -> None:
    grid = grbmix.compare(load_source(args), **flags.keywords(args))
    if not args.outliers:
        return output.emit(args, [grid], lambda: _summary(grid))
    found = grbmix.outlier_sensitivity(grid, **flags.keywords(args, "workers"))
    more = {
        "influential": output.rows(found.rows.rename_axis("name")),
        "without": _summary(found.after),
    }
    return output.emit(args, [grid, found], lambda: _summary(grid) | more)
