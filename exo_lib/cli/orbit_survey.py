"""``exo-lib orbit survey``."""

import argparse
from pathlib import Path
from typing import Any

from exo_lib.cli import options


def register(subparsers: argparse._SubParsersAction) -> None:
    """Add the command."""
    parser = subparsers.add_parser(
        "survey",
        help="fit every system in a table, in parallel",
        description="Fit many systems. Run the same command again to resume.",
    )
    parser.add_argument(
        "systems", type=Path, metavar="SYSTEMS.csv", help="each system's file, mass and parallax"
    )
    options.add_out(parser)
    options.add_cluster(parser)
    options.add_sampling(parser)
    options.add_no_plots(parser)
    options.add_table_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Fit what is missing, and count the systems of each status."""
    from exo_lib.orbits.survey import fit_survey

    names = ("method", "ess", "seed", "max_seconds", "workers", "scheduler", "overwrite")
    summary = fit_survey(
        args.systems,
        args.out,
        figures=None if args.no_plots else _save_figures,
        reading=options.table_options(args),
        progress=True,
        **{name: getattr(args, name) for name in names},
    )
    counts = summary.status.value_counts()
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"{tally}. See {args.out / 'summary.csv'}.")
    if "bad input" in counts:
        return options.BAD_INPUT
    return (
        options.NOT_CONVERGED if {"not converged", "failed"} & set(counts.index) else options.DONE
    )


def _save_figures(fit: Any, folder: Path) -> None:
    """Import Matplotlib on the workers alone."""
    from exo_lib.plots.orbits import save_figures

    save_figures(fit, folder)
