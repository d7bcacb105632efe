"""``exo-lib spectra explore``."""

import argparse
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from exo_lib import spectra
from exo_lib.cli import options
from exo_lib.cli.spectra import add_model_options, parse_bounds, save_model
from exo_lib.errors import InputError


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "explore",
        help="run a simulator where its surrogate is least sure",
        description="Simulate, fit, choose and repeat. Run the same command again to resume.",
    )
    _add_simulator_options(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="the loop's folder")
    parser.add_argument(
        "--budget", type=options.count, metavar="N", required=True, help="most simulations in all"
    )
    parser.add_argument(
        "--accuracy", type=options.positive, metavar="NRMSE", help="stop early at this error"
    )
    parser.add_argument("--table", type=Path, metavar="TABLE.csv", help="earlier runs to build on")
    parser.add_argument(
        "--initial", type=options.count, metavar="N", help="Sobol runs first (4 a parameter)"
    )
    parser.add_argument(
        "--batch", type=options.count, metavar="N", help="runs between fits (a fifth of the table)"
    )
    add_model_options(parser)
    options.add_cluster(parser)
    options.add_seed(parser)
    options.add_no_plots(parser)
    parser.set_defaults(run=run)


def _add_simulator_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the simulator")
    which = group.add_mutually_exclusive_group(required=True)
    which.add_argument(
        "--function",
        metavar="FILE.py:NAME",
        help="or MODULE:NAME; maps a dict of parameters to a dict of bin_<micron> values",
    )
    which.add_argument(
        "--command",
        metavar="'PROGRAM ARG...'",
        help="run without a shell; gets the parameters as JSON on standard input and in place of "
        "{NAME}, and prints a JSON object of bin_<micron> values",
    )
    which.add_argument(
        "--sbdart", action="store_true", help="SBDART; all 22 parameters unless some are bounded"
    )
    group.add_argument(
        "--wavelengths",
        type=options.positive,
        nargs="+",
        default=(),
        metavar="MICRON",
        help="of a simulator that gives bare numbers",
    )
    group.add_argument(
        "--timeout",
        type=options.positive,
        default=86_400.0,
        metavar="SECONDS",
        help="a longer run is stopped and counts as failed (default: a day)",
    )
    group.add_argument("--retry-failed", action="store_true", help="try earlier failures again")


def run(args: argparse.Namespace) -> int:
    """Run the loop, then draw the last surrogate."""
    simulator, bounds = args.function, parse_bounds(args.bounds)
    if args.command is not None:
        simulator = _split(args.command, local=args.scheduler is None)
    if args.sbdart:
        from exo_lib.spectra import sbdart

        sbdart.check_parameters(bounds)
        simulator, bounds = sbdart.simulate, bounds if bounds or args.table else sbdart.BOUNDS
    names = (
        "budget table accuracy initial batch wavelengths timeout retry_failed model noise workers "
        "scheduler seed"
    )
    settings = {name: getattr(args, name) for name in names.split()}
    done = spectra.explore(
        simulator, args.out, bounds=bounds, progress=sys.stderr.isatty(), **settings
    )
    if not args.no_plots:
        save_model(done.model, args.out / "model", overwrite=True, plots=True)
    print("{finished} runs finished and {failed} failed.".format(**done.summary), end=" ")
    print(f"The surrogate is in {args.out / 'model'}")
    if done.summary["converged"]:
        return options.DONE
    print("The budget ran out before the accuracy was reached. Raise it to go on.", file=sys.stderr)
    return options.NOT_CONVERGED


def _split(text: str, *, local: bool) -> list[str]:
    try:
        command = shlex.split(text, posix=os.name == "posix")
    except ValueError as error:
        raise InputError(f"--command: {error}. Check its quotes.") from None
    if not command or (local and shutil.which(command[0]) is None):
        raise InputError(f"--command {text!r} starts with no program that can be run. Give a path.")
    return command
