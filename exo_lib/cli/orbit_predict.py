"""``exo-lib orbit predict`` and ``export``: what follows from a fit."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from exo_lib.cli import options
from exo_lib.errors import InputError
from exo_lib.output import check_files

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 10


def register(subparsers: argparse._SubParsersAction) -> None:
    """Add ``predict`` and ``export``."""
    parser = subparsers.add_parser(
        "predict",
        help="positions and velocities on given dates, or the best dates to observe",
        description="Predict from a fit. To test a candidate, see 'exo-lib orbit background'.",
    )
    parser.add_argument("fit", type=Path, metavar="DIR", help="a fit's folder, or orbitize! HDF5")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--date", nargs="+", action="extend", help="such as 2030-01-31, or an MJD")
    what.add_argument(
        "--rank", nargs=2, metavar=("START", "END"), help="rank the dates in this range"
    )
    options.add_date_format(parser)
    options.add_out(parser, "FILE.csv", required=False)
    options.add_figure(parser, "a sky map of the dates, or the ranking against time")
    ranking = parser.add_argument_group("with --rank")
    ranking.add_argument("--precision", type=options.positive, help="error in mas, or in km/s")
    ranking.add_argument("--measure", choices=["position", "velocity"], help="default: position")
    ranking.add_argument("--step", type=options.positive, metavar="DAYS", help="between dates")
    ranking.add_argument(
        "--min-separation", type=options.finite, metavar="MAS", help="the inner working angle"
    )
    parser.set_defaults(run=run)

    export = subparsers.add_parser("export", help="write a fit as an orbitize! results file")
    export.add_argument("fit", type=Path, metavar="DIR", help="a fit's folder")
    options.add_out(export, "FILE.hdf5")
    export.set_defaults(run=run_export)


def run(args: argparse.Namespace) -> int:
    """Predict or rank, print the result, and write what was asked for."""
    names = ("precision", "measure", "step", "min_separation")
    ranking = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    if args.rank and "precision" not in ranking:
        raise InputError("--rank needs --precision: the planned measurement's error.")
    if ranking and not args.rank:
        raise InputError(f"--{next(iter(ranking)).replace('_', '-')} applies only with --rank.")
    check_files([args.out, args.figure], args.overwrite, [args.fit])

    from exo_lib.orbits.prediction import load_orbits, predict, rank_dates
    from exo_lib.tables import write_table

    draws = load_orbits(args.fit)
    if args.rank:
        table = rank_dates(draws, *args.rank, date_format=args.date_format, **ranking)
    else:
        table = predict(draws, args.date, date_format=args.date_format)
    if args.figure:
        from exo_lib.plots import planning, style

        figure = planning.ranking_plot(table) if args.rank else planning.sky_map(draws, table)
        style.save(figure, args.figure, args.overwrite)
    if args.out:
        write_table(table, args.out, args.overwrite)
    print(_ranking_text(table) if args.rank else _prediction_text(table, draws.data.velocity_frame))
    if args.out:
        print(f"Wrote {args.out}.", file=sys.stderr)
    return options.NOT_CONVERGED if draws.status == "not converged" else options.DONE


def run_export(args: argparse.Namespace) -> int:
    """Write the file for orbitize!."""
    from exo_lib.orbits.orbitize_files import write_orbitize
    from exo_lib.orbits.result import OrbitFit

    check_files([args.out], args.overwrite, [args.fit])
    fit = OrbitFit.load(args.fit)
    write_orbitize(fit, args.out, args.overwrite)
    print(f"Wrote {args.out}. The posterior is {fit.result.status}.", file=sys.stderr)
    return options.NOT_CONVERGED if fit.converged is False else options.DONE


def _prediction_text(table: "pd.DataFrame", frame: str) -> str:
    from exo_lib.intervals import format_interval

    shown = table[["date", "object"]].copy()
    headings = {"raoff": "RA (mas)", "decoff": "Dec (mas)", "sep": "sep (mas)", "pa": "PA (deg)"}
    for name, heading in (headings | {"rv": "RV (km/s)", "rv_abs": "size"}).items():
        bounds = table[[f"{name}_low", name, f"{name}_high"]].to_numpy()
        shown[heading] = [f" {format_interval(*row)}" for row in bounds]
    unsigned = " +/-" + shown.pop("size").str.lstrip()
    shown["RV (km/s)"] = shown["RV (km/s)"].where(table.rv_sign_known, unsigned)
    note = f"Medians and 68% intervals ({table.posterior[0]}). RV is from the {frame}"
    sign = "" if table.rv_sign_known.all() else "; +/- means that its sign is unknown"
    return f"{shown.to_string(index=False)}\n{note}{sign}."


def _ranking_text(table: "pd.DataFrame") -> str:
    unit = "mas" if table.measure[0] == "position" else "km/s"
    best = table.groupby("object").head(_SHOWN).sort_values("object", kind="stable")
    headings = {"spread": f"spread ({unit})", "sep": "sep (mas)", "pa": "PA (deg)"}
    shown = best[["date", "object", "bits", *headings]].rename(columns=headings)
    text = shown.to_string(index=False, float_format="{:.2f}".format)
    return f"{text}\nThe best of {table.date.nunique()} dates ({table.posterior[0]})."
