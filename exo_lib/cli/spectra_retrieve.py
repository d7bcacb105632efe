"""``exo-lib spectra retrieve``."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from exo_lib import spectra
from exo_lib.cli import options
from exo_lib.errors import InputError
from exo_lib.output import check_free, new_folder
from exo_lib.spectra.retrieval_settings import DEFAULT_ESS, MCMC_PARAMETERS, METHODS

# Each option's values after the name, the prior that it makes, and its help.
_PRIORS = {
    "--prior": (("LOW", "HIGH"), "Uniform", "a uniform prior"),
    "--log-prior": (("LOW", "HIGH"), "LogUniform", "a prior uniform in the logarithm"),
    "--normal-prior": (("MEAN", "SD"), "Normal", "a Gaussian prior, cut off at the model's range"),
    "--fix": (("VALUE",), None, "hold a parameter fixed"),
}


def register(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser("retrieve", help="infer a planet's parameters from its spectrum")
    parser.add_argument("model", type=Path, metavar="DIR", help="a folder written by fit")
    parser.add_argument(
        "spectrum", type=Path, metavar="SPECTRUM.csv", help="wavelength (micron), value, error"
    )
    options.add_out(parser, "DIR2")
    parser.add_argument(
        "--method",
        choices=METHODS,
        help=f"default: ptmcmc up to {MCMC_PARAMETERS} free parameters, else nested",
    )
    options.add_limits(parser, DEFAULT_ESS)
    options.add_no_plots(parser)
    group = parser.add_argument_group("priors (default: uniform over the model's ranges)")
    for flag, (values, _, summary) in _PRIORS.items():
        group.add_argument(
            flag,
            dest=flag,
            nargs=1 + len(values),
            action="append",
            default=[],
            metavar=("NAME", *values),
            help=summary,
        )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Retrieve, save, and print the table."""
    if os.path.realpath(args.out) == os.path.realpath(args.model):
        raise InputError(f"--out {args.out} is the model's own folder. Choose another.")
    check_free(args.out, args.overwrite, folder=True)
    retrieval = spectra.retrieve(
        args.model,
        args.spectrum,
        priors=_priors(args),
        method=args.method,
        ess=args.ess,
        seed=args.seed,
        max_seconds=args.max_seconds,
        progress=sys.stderr.isatty(),
    )
    retrieval.summary["inputs"] = {"model": str(args.model), "spectrum": str(args.spectrum)}
    with new_folder(args.out, args.overwrite) as folder:
        retrieval.write(folder)
        if not args.no_plots:
            from exo_lib.plots.retrieval import retrieval_figures
            from exo_lib.plots.style import save

            for name, figure in retrieval_figures(retrieval).items():
                save(figure, folder / f"{name}.png")
    print(retrieval)
    return options.DONE if retrieval.converged else options.NOT_CONVERGED


def _priors(args: argparse.Namespace) -> dict[str, Any]:
    priors = {}
    for flag, (values, kind, _) in _PRIORS.items():
        for name, *texts in getattr(args, flag):
            if name in priors:
                raise InputError(f"{name} has two priors. Keep one.")
            try:
                numbers = [options.finite(text) for text in texts]
            except argparse.ArgumentTypeError as error:
                raise InputError(f"{flag} {name}: {error}. Give NAME {' '.join(values)}.") from None
            priors[name] = getattr(spectra, kind)(*numbers) if kind else numbers[0]
    return priors
