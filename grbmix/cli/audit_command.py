"""Repeat the comparison under every choice that applies to the data, and look for artefacts."""

import argparse

import grbmix
from grbmix.cli import flags, output
from grbmix.cli.source import add_source_arguments, load_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add = flags.group(parser, "audit")
    add("--quick", action="store_true", help="skip LOO and the evidence")
    add("--brightness", metavar="COLUMN", help="default: a peak flux, or else a fluence")
    add("--client", metavar="ADDRESS", help="a Dask scheduler to run the choices on")
    flags.add_grid(parser)
    flags.add_fitting(parser)
    output.add_output(parser)


def _summary(found: "grbmix.Audit") -> dict:
    return output.about(found.sample) | {
        "verdict": found.verdict,
        "choices": output.rows(found.table),
        "support": output.rows(found.support),
        "models": output.rows(found.models),
        "skipped": found.skipped,
        "influential": output.rows(found.influential.rename_axis("name")),
        "artefacts": found.artefacts.to_dict("records"),
    }


def run(args: argparse.Namespace) -> None:
    found = grbmix.audit(load_source(args), out=args.out, **flags.keywords(args))
    output.emit(args, [found], lambda: _summary(found))
