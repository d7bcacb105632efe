"""``exo-lib spectra fit``, ``predict`` and ``suggest``."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exo_lib import spectra
from exo_lib.cli import options
from exo_lib.errors import InputError
from exo_lib.output import check_files, check_free, new_folder

if TYPE_CHECKING:
    from exo_lib.spectra.surrogate import Surrogate

_SPLINE_OPTIONS = ("knots", "spacing", "height_bounds", "live_points", "workers", "scheduler")


def register(commands: Any) -> None:
    """Add the three commands."""
    _register_fit(commands.add_parser("fit", help="fit a surrogate to a table of simulations"))

    parser = commands.add_parser("predict", help="predict spectra, with their errors")
    parser.add_argument("model", type=Path, metavar="DIR", help="a folder written by fit")
    parser.add_argument("points", type=Path, metavar="POINTS.csv", help="a column a parameter")
    options.add_out(parser, "FILE.csv")
    options.add_figure(parser, "the first few spectra", "--plot")
    parser.set_defaults(run=run_predict)

    parser = commands.add_parser("suggest", help="choose the simulations to run next")
    parser.add_argument("model", type=Path, metavar="DIR", help="a folder written by fit")
    parser.add_argument(
        "--count", type=options.count, default=1, metavar="N", help="how many runs (default 1)"
    )
    parser.add_argument(
        "--candidates", type=Path, metavar="FILE.csv", help="choose among these points only"
    )
    options.add_out(parser, "FILE.csv")
    options.add_figure(parser, "the picks (one parameter only)", "--plot")
    options.add_seed(parser)
    parser.set_defaults(run=run_suggest)


def _register_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        type=Path,
        metavar="TABLE.csv",
        help="a row a run: parameters, bin_<micron> and optionally sd_<micron> columns",
    )
    options.add_out(parser)
    add_model_options(parser)
    options.add_seed(parser)
    options.add_no_plots(parser)
    group = parser.add_argument_group("the pchip model")
    group.add_argument(
        "--knots",
        type=options.count,
        nargs="+",
        metavar="N",
        help="knots a bin; of several counts, the evidence picks one (default: 3 to 12, by runs)",
    )
    group.add_argument(
        "--spacing", type=options.finite, metavar="DX", help="least distance between knots"
    )
    group.add_argument(
        "--height-bounds",
        type=options.finite,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="range of the knots' heights (default: well beyond each bin's runs)",
    )
    group.add_argument(
        "--live-points", type=options.count, metavar="N", help="of nested sampling (default 500)"
    )
    options.add_cluster(parser)
    parser.set_defaults(run=run_fit)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add ``--model``, ``--noise`` and ``--bounds``."""
    parser.add_argument(
        "--model", choices=["pchip", "gp"], help="default: pchip for one parameter, else gp"
    )
    parser.add_argument(
        "--noise", type=options.positive, metavar="SD", help="of every height (default: inferred)"
    )
    parser.add_argument(
        "--bounds",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "LOW", "HIGH"),
        help="a parameter's range; repeat for others",
    )


def parse_bounds(given: list[list[str]]) -> dict[str, tuple[float, float]]:
    """Turn the values of ``--bounds`` into limits by name."""
    bounds = {}
    for name, low, high in given:
        if name in bounds:
            raise InputError(f"--bounds {name} is given twice. Keep one.")
        try:
            bounds[name] = options.finite(low), options.finite(high)
        except argparse.ArgumentTypeError as error:
            raise InputError(f"--bounds {name}: {error}. Give NAME LOW HIGH.") from None
    return bounds


def run_fit(args: argparse.Namespace) -> int:
    """Fit a surrogate and save it with its figures."""
    check_free(args.out, args.overwrite, folder=True)
    model = spectra.fit(
        args.table,
        model=args.model,
        noise=args.noise,
        bounds=parse_bounds(args.bounds),
        seed=args.seed,
        progress=sys.stderr.isatty(),
        **{name: value for name in _SPLINE_OPTIONS if (value := getattr(args, name)) is not None},
    )
    save_model(model, args.out, args.overwrite, plots=not args.no_plots)
    runs, bins = model.table.y.shape
    print(f"Fitted {model.kind} to {runs} runs in {bins} bins. Saved in {args.out}")
    print(f"Parameters: {', '.join(model.table.parameters)}")
    for option in model.report.get("knot_comparison", []):
        kept = " (kept)" if option["knots"] == model.report["knots"] else ""
        evidence = "{knots} knots: log evidence {log_evidence:.2f} +/- {log_evidence_error:.2f}"
        print(evidence.format(**option) + kept)
    return options.DONE if model.converged else options.NOT_CONVERGED


def save_model(model: "Surrogate", folder: Path, overwrite: bool, *, plots: bool) -> None:
    """Write a model and its figures together, whole or not at all."""
    with new_folder(folder, overwrite) as staging:
        model.save(staging)
        if plots:
            from exo_lib.plots.spectra import fit_figures
            from exo_lib.plots.style import save

            for name, figure in fit_figures(model).items():
                save(figure, staging / f"{name}.png")


def run_predict(args: argparse.Namespace) -> int:
    """Write predicted spectra."""
    check_files([args.out, args.figure], args.overwrite, [args.points])
    model = spectra.load(args.model)
    return _write(args, model, model.predict(args.points), "plot_spectra")


def run_suggest(args: argparse.Namespace) -> int:
    """Write the next runs."""
    check_files([args.out, args.figure], args.overwrite, [args.candidates])
    model = spectra.load(args.model)
    picks = model.suggest(args.count, candidates=args.candidates, seed=args.seed)
    return _write(args, model, picks, "plot_spread")


def _write(args: argparse.Namespace, model: "Surrogate", frame: Any, drawing: str) -> int:
    from exo_lib.tables import write_table

    if args.figure:
        from exo_lib.plots import spectra as plots
        from exo_lib.plots.style import save

        save(getattr(plots, drawing)(model, frame), args.figure, args.overwrite)
    write_table(frame, args.out, args.overwrite)
    print(f"Wrote {len(frame)} {'row' if len(frame) == 1 else 'rows'} to {args.out}")
    return options.DONE if model.converged else options.NOT_CONVERGED
