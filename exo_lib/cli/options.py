"""Exit statuses, and the options that several commands share."""

import argparse
import math
from pathlib import Path

from exo_lib.inference.limits import DEFAULT_ESS, DEFAULT_SECONDS

DONE, BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 0, 2, 3, 130


def finite(text: str) -> float:
    """An option's value as a number."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")
    return value


def positive(text: str) -> float:
    """An option's value as a number above zero."""
    if (value := finite(text)) <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not above zero")
    return value


def count(text: str) -> int:
    """An option's value as a whole number above zero; ``1e4`` will do."""
    if not (value := positive(text)).is_integer():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(value)


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**32):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def add_out(parser: argparse.ArgumentParser, metavar: str = "DIR", required: bool = True) -> None:
    """Add ``--out`` and ``--overwrite``."""
    parser.add_argument(
        "--out", type=Path, metavar=metavar, required=required, help="where to write the results"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results there")


def add_seed(parser: argparse.ArgumentParser) -> None:
    """Add ``--seed``."""
    parser.add_argument(
        "--seed", type=_seed, default=0, metavar="N", help="seed of the random numbers (default 0)"
    )


def add_sampling(parser: argparse.ArgumentParser) -> None:
    """Add an orbit fit's ``--method``, ``--ess``, ``--max-seconds`` and ``--seed``."""
    parser.add_argument(
        "--method",
        choices=["ptmcmc", "fm-mcmc", "nested", "flow"],
        default="ptmcmc",
        help="all are exact but flow (default %(default)s)",
    )
    add_limits(parser)


def add_limits(parser: argparse.ArgumentParser, ess: int = DEFAULT_ESS) -> None:
    """Add ``--ess``, ``--max-seconds`` and ``--seed``."""
    parser.add_argument(
        "--ess",
        type=count,
        default=ess,
        metavar="N",
        help="the effective sample size to reach (default %(default)s)",
    )
    parser.add_argument(
        "--max-seconds",
        type=positive,
        default=DEFAULT_SECONDS,
        metavar="S",
        help="after this long, a fit stops unconverged (default %(default)g)",
    )
    add_seed(parser)


def add_no_plots(parser: argparse.ArgumentParser) -> None:
    """Add ``--no-plots``."""
    parser.add_argument("--no-plots", action="store_true", help="draw no figures")


def add_cluster(parser: argparse.ArgumentParser) -> None:
    """Add ``--workers`` and ``--scheduler``."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=count, metavar="N", help="local processes (default: one a core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="a running Dask scheduler to use")


def add_figure(parser: argparse.ArgumentParser, shows: str, alias: str = "--map") -> None:
    """Add ``--figure``, which also goes by ``alias``."""
    parser.add_argument("--figure", alias, type=_picture, metavar="FILE.png", help=f"draw {shows}")


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise argparse.ArgumentTypeError(f"{text!r} does not end in .png, .pdf or .svg")
    return Path(text)


def add_date_format(parser: argparse._ActionsContainer) -> None:
    """Add ``--date-format``."""
    parser.add_argument(
        "--date-format",
        choices=["mjd", "jd", "year", "day-first", "month-first", "excel"],
        help="how the dates are written (default: told from their values)",
    )


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how to read a table of observations."""
    group = parser.add_argument_group("reading the observations")
    add_date_format(group)
    group.add_argument(
        "--position-unit", choices=["mas", "arcsec"], help="of offsets and separations (mas)"
    )
    group.add_argument("--angle-unit", choices=["deg", "rad"], help="of position angles (deg)")
    group.add_argument("--velocity-unit", choices=["km/s", "m/s"], help="of velocities (km/s)")


def table_options(args: argparse.Namespace) -> dict[str, str | None]:
    """The keywords for ``read_observations`` from the options of :func:`add_table_options`."""
    names = ("date_format", "position_unit", "angle_unit", "velocity_unit")
    return {name: getattr(args, name) for name in names}
