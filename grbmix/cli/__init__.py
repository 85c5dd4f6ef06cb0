"""The command line. Each command is a module, which imports the package only when it runs."""

import argparse
import atexit
import gc
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import NoReturn

from grbmix.cli.output import check_folder, spell_out_symbols
from grbmix.models.checks import GrbmixError
from grbmix.models.interrupts import at_once

COMMANDS = (
    "compare",
    "audit",
    "fit",
    "posterior",
    "evidence",
    "classify",
    "bootstrap",
    "mocks",
    "test",
    "crossmatch",
    "goodness",
    "fetch",
    "reproduce",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("grbmix", import_module("importlib.metadata").version("grbmix"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="grbmix",
        description=(
            "How many classes of gamma-ray burst are there? Start with: grbmix compare batse"
        ),
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"grbmix.cli.{name}_command")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _fail(message: object) -> int:
    print(f"grbmix: error: {' '.join(str(message).splitlines())}", file=sys.stderr)
    return 1


def _take_the_process() -> None:
    """It is ours, and ends with the command."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, at_once)
    # Imports make a million lasting objects. Searching them for garbage would add half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> int:
    spell_out_symbols()
    args = build_parser().parse_args(arguments)
    if arguments is None:
        _take_the_process()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"grbmix: warning: {message}", file=sys.stderr
            )
            check_folder(args)
            args.run(args)
            sys.stdout.flush()
    except KeyboardInterrupt:
        print("\ngrbmix: interrupted", file=sys.stderr, flush=True)
        os._exit(130)  # At once: a normal exit would wait for a thread that is compiling.
    except BrokenPipeError:
        os._exit(141)
    except GrbmixError as error:
        return _fail(error)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        return _fail("there is not enough memory: use fewer rows, draws or replicates")
    return 0
