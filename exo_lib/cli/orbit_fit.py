"""``exo-lib orbit fit``."""

import argparse
import gc
import sys
from pathlib import Path
from typing import Any

from exo_lib.cli import options
from exo_lib.environment import CPU_ONLY, ONE_THREAD, set_defaults
from exo_lib.errors import InputError
from exo_lib.output import check_free, new_folder


def register(subparsers: Any) -> None:
    """Add the command."""
    parser = subparsers.add_parser(
        "fit",
        help="fit the orbits in a table of observations",
        description="Sample the posterior of a system's orbits, and say whether it converged.",
    )
    parser.add_argument("data", type=Path, metavar="DATA.csv", help="positions and velocities")
    masses = parser.add_mutually_exclusive_group()
    for group, flag, symbol, meaning in (
        (masses, "--mass", "M", "the system's mass in solar masses"),
        (masses, "--star-mass", "M", "to fit the companions' masses, the star's mass"),
        (parser, "--parallax", "P", "the parallax in mas"),
    ):
        explanation = f"{meaning}, and its error (0 fixes it)"
        group.add_argument(
            flag, nargs=2, type=options.finite, metavar=(symbol, "ERR"), help=explanation
        )
    options.add_out(parser)
    options.add_sampling(parser)
    options.add_no_plots(parser)
    model = parser.add_argument_group("the model")
    model.add_argument("--config", type=Path, metavar="FILE.toml", help="priors and conventions")
    model.add_argument(
        "--calibrate",
        action="store_true",
        help="fit each imaging instrument's north offset, plate scale and jitter",
    )
    model.add_argument(
        "--hgca",
        nargs=2,
        metavar=("CATALOGUE", "STAR"),
        help="add a star's proper motions from the Hipparcos-Gaia Catalog of Accelerations",
    )
    options.add_table_options(parser)
    parser.set_defaults(run=run)


def _tune_process() -> None:
    """Suit a new process to one brief fit. The libraries read these settings as they load."""
    if "numpy" not in sys.modules:
        # Each operation is too small to share out; a hard fit gives its runs a thread each.
        set_defaults(ONE_THREAD | CPU_ONLY)
        gc.set_threshold(200_000)  # imports make many objects and little garbage


def run(args: argparse.Namespace) -> int:
    """Fit, save, and print the table."""
    _tune_process()
    from exo_lib import orbits

    check_free(args.out, args.overwrite, folder=True)
    config = orbits.read_config(args.config) if args.config else {}
    estimates = {"mtot": args.mass, "m0": args.star_mass, "plx": args.parallax}
    if not (args.parallax or "plx" in config.get("priors", ())):
        raise InputError("Give --parallax P ERR, in mas.")
    if not any(estimates[name] or name in config.get("priors", ()) for name in ("mtot", "m0")):
        raise InputError("Give --mass M ERR, or --star-mass M ERR to fit the companions' masses.")
    observations = orbits.read_observations(
        args.data,
        mass=(args.mass or args.star_mass or [None])[0],
        parallax=(args.parallax or [None])[0],
        **options.table_options(args),
    )
    fit = orbits.fit_orbit(
        observations,
        mass=args.mass,
        star_mass=args.star_mass,
        parallax=args.parallax,
        proper_motions=orbits.read_hgca(*args.hgca) if args.hgca else None,
        calibrate=args.calibrate,
        method=args.method,
        ess=args.ess,
        seed=args.seed,
        max_seconds=args.max_seconds,
        progress=True,
        **config,
    )
    with new_folder(args.out, args.overwrite) as folder:
        fit.write(folder)
        if not args.no_plots:
            from exo_lib.plots.orbits import save_figures

            save_figures(fit, folder)
    print(fit)
    return options.NOT_CONVERGED if fit.converged is False else options.DONE
