"""``exo-lib orbit background``: is a candidate a companion, or a distant star?"""

import argparse
from pathlib import Path

from exo_lib.cli import options
from exo_lib.output import check_files

_VERDICTS = {
    "companion": "it moves with the star",
    "background": "it moves like a background star",
    "undecided": "the data cannot tell yet",
    "neither": "nothing fits: check the errors and the star's motion",
}


def register(subparsers: argparse._SubParsersAction) -> None:
    """Add ``background``."""
    parser = subparsers.add_parser("background", help="test whether a candidate is a distant star")
    parser.add_argument("data", type=Path, metavar="DATA.csv", help="the candidate's positions")
    for name, values, text in (
        ("--position", ("RA", "DEC"), "the star's, in degrees"),
        ("--proper-motion", ("PMRA", "PMDEC"), "the star's, in mas a year, as Gaia gives it"),
        ("--parallax", ("P", "ERR"), "the star's, in mas"),
    ):
        parser.add_argument(
            name, nargs=2, type=options.finite, metavar=values, required=True, help=text
        )
    for name, default, text in (
        ("--mass", 1.0, "the system's rough mass, in solar masses"),
        ("--proper-motion-error", 0.1, "in mas a year"),
        ("--field-motion", 5.0, "the scatter of field stars' own motions, in mas a year"),
    ):
        parser.add_argument(
            name, type=options.finite, default=default, metavar="X", help=f"{text} ({default})"
        )
    options.add_figure(parser, "the measurements beside a background star's track")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier figure")
    options.add_table_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Print each candidate's scores and verdict."""
    from exo_lib.orbits.background import background_test
    from exo_lib.orbits.reading import read_observations

    check_files([args.figure], args.overwrite, [args.data])
    scale = {"mass": args.mass, "parallax": args.parallax[0]}
    observations = read_observations(args.data, **scale, **options.table_options(args))  # type: ignore[arg-type]
    names = ("position", "proper_motion", "parallax", "mass", "proper_motion_error", "field_motion")
    tests = background_test(observations, **{name: getattr(args, name) for name in names})
    for test in tests:
        print(f"Object {test.object}: {test.verdict} ({_VERDICTS[test.verdict]}).")
        scores = {
            "fixed star": test.fixed,
            "field star": test.field_star,
            "companion": test.companion,
        }
        for name, (chi2, dof, p_value, _) in scores.items():
            print(
                f"  as a {name:<10}  chi2 {chi2:10.1f} on {dof} degrees of freedom, p {p_value:.2g}"
            )
        print(f"  log10 Bayes factor for a companion: {test.log10_odds:.1f}")
    if args.figure:
        from exo_lib.plots import planning, style

        style.save(planning.background_plot(tests), args.figure, args.overwrite)
    return options.DONE
