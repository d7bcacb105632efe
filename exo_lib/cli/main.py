"""The entry point: parse the command line, run one command, and turn its end into a status."""

import argparse
import importlib
import io
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from exo_lib import __version__
from exo_lib.cli.interrupts import interruptible
from exo_lib.cli.options import BAD_INPUT, INTERRUPTED
from exo_lib.environment import compile_cache, set_defaults
from exo_lib.errors import InputError

# Each group's help, and the modules whose ``register(subparsers)`` add its commands.
GROUPS: dict[str, tuple[str, list[str]]] = {
    "orbit": (
        "fit orbits, predict positions and run surveys",
        ["orbit_fit", "orbit_predict", "orbit_background", "orbit_survey", "orbit_train"],
    ),
    "spectra": (
        "build surrogates of simulated spectra, and use them",
        ["spectra", "spectra_retrieve", "spectra_explore"],
    ),
}


class _Parser(argparse.ArgumentParser):
    """Takes ``-1e-3`` for a value, and reports a mistake in one message."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"exo-lib: error: {message}. See '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    parser = _Parser(prog="exo-lib", description="Bayesian inference for exoplanets.")
    parser.add_argument("--version", action="version", version=f"exo-lib {__version__}")
    groups = parser.add_subparsers(required=True)
    for name, (summary, modules) in GROUPS.items():
        group = groups.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        commands = group.add_subparsers(required=True)
        for module in modules:
            importlib.import_module(f"exo_lib.cli.{module}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run ``exo-lib`` and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a name's letters
    try:
        with interruptible(), _notices():
            args = build_parser().parse_args(argv)
            set_defaults(compile_cache())
            return args.run(args)
    except InputError as error:
        message, status = f"error: {error}", BAD_INPUT
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        message, status = f"error: {cause}", BAD_INPUT
    except KeyboardInterrupt:
        message, status = "interrupted. Earlier results are unharmed.", INTERRUPTED
    print(f"exo-lib: {message}", file=sys.stderr, flush=True)
    if status == INTERRUPTED and argv is None:
        os._exit(status)  # a compiler that is still at work would crash Python's own shutdown
    return status


@contextmanager
def _notices() -> Iterator[None]:
    logger, handler = logging.getLogger("exo_lib"), logging.StreamHandler(sys.stderr)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
