"""Every figure of an orbit fit."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from exo_lib.errors import InputError
from exo_lib.orbits.report import quantities
from exo_lib.orbits.result import OrbitFit
from exo_lib.plots import series
from exo_lib.plots._panels import stamp
from exo_lib.plots.posterior import corner_plot, trace_plot
from exo_lib.plots.sky import sky_plot
from exo_lib.plots.style import save, styled

_SYMBOLS = {
    "sma": "a",
    "ecc": "e",
    "inc": "i",
    "aop": "ω",
    "pan": "Ω",
    "tau": "τ",
    "plx": "ϖ",
    "mtot": "M",
    "m0": "M star",
    "mass": "m",
    "msini": "m sin i",
    "period": "P",
    "gamma": "γ",
}
_UNITS = {"Msun": "M☉", "Mjup": "M Jup"}
_IMAGED = ("sma", "ecc", "inc", "aop", "pan", "tau", "plx", "mtot", "m0", "mass")
_UNSEEN = ("period", "ecc", "aop", "tau", "msini", "m0")
_MOST_DRAWS, _MOST_PANELS = 40_000, 16


@styled
def orbit_corner_plot(fit: OrbitFit, names: Sequence[str] | None = None) -> Figure:
    """The corner plot in degrees, of the elements and masses or of names such as ``sma.2``.

    Mirror solutions are folded onto one, as in the printed table.
    """
    return stamp(corner_plot(_columns(fit, names, _MOST_DRAWS)), fit.result.status)


@styled
def orbit_trace_plot(fit: OrbitFit, names: Sequence[str] | None = None) -> Figure:
    """The traces of what :func:`orbit_corner_plot` shows."""
    shape = fit.result.log_likelihood.shape
    columns = {label: draws.reshape(shape) for label, draws in _columns(fit, names, None).items()}
    return stamp(trace_plot(columns), fit.result.status)


def orbit_figures(fit: OrbitFit) -> Iterator[tuple[str, Figure]]:
    """Yield the name and the figure of each view that suits the fit's data."""
    observations = fit.observations
    if len(observations.positions):
        yield "sky", sky_plot(fit)
    for name, rows, plot in (
        ("astrometry", observations.positions, series.astrometry_plot),
        ("companion_velocity", observations.companion_velocities, series.companion_velocity_plot),
    ):
        for index in np.unique(rows.companion):
            number = observations.objects[index]
            yield name + f"_{number}" * (len(observations.objects) > 1), plot(fit, number)
    if len(observations.star_velocities):
        yield "star_velocity", series.star_velocity_plot(fit)
        if series.folded_companions(fit):
            yield "star_velocity_folded", series.phase_plot(fit)
    if fit.data.proper_motions:
        yield "proper_motion", series.proper_motion_plot(fit)
    labels = [quantity.label for quantity in quantities(fit, 1) if quantity.name in _IMAGED]
    groups = (
        {"": labels} if len(labels) <= _MOST_PANELS else _by_companion(labels, observations.objects)
    )
    for suffix, names in groups.items():
        chosen = names if suffix else None
        yield f"corner{suffix}", orbit_corner_plot(fit, chosen)
        yield f"traces{suffix}", orbit_trace_plot(fit, chosen)


def save_figures(fit: OrbitFit, folder: str | os.PathLike[str], file_type: str = "png") -> None:
    """Write :func:`orbit_figures` into a folder, as ``png``, ``pdf`` or ``svg``."""
    for name, figure in orbit_figures(fit):
        save(figure, Path(folder) / f"{name}.{file_type}")


def _by_companion(labels: list[str], objects: tuple[int, ...]) -> dict[str, list[str]]:
    return {
        f"_{number}": [label for label in labels if label.partition(".")[2] in ("", str(number))]
        for number in objects
    }


def _columns(
    fit: OrbitFit, names: Sequence[str] | None, count: int | None
) -> dict[str, np.ndarray]:
    """Draws by label. Those that span more than a decade or so are shown as logarithms."""
    seen = len(fit.observations.positions) or fit.data.proper_motions
    wanted = names or (_IMAGED if seen else _UNSEEN)
    available = quantities(fit, count)
    known = {each for quantity in available for each in quantity[:2]}
    if names and (unknown := set(names) - known):
        raise InputError(f"No quantity {min(unknown)!r}. Choose from {', '.join(sorted(known))}.")
    columns = {}
    for name, label, unit, draws in available:
        if name in wanted or label in wanted:
            owner = label.partition(".")[2]
            symbol, unit = (
                _SYMBOLS.get(name, name) + f" [{owner}]" * bool(owner),
                _UNITS.get(unit, unit),
            )
            low, high = np.quantile(draws, [0.01, 0.99])
            if name in ("sma", "period", "mass", "msini") and high > 12 * low and draws.min() > 0:
                symbol, draws = f"log₁₀ {symbol}", np.log10(draws)
            columns[f"{symbol} ({unit})" if unit else symbol] = draws
    return columns
