"""Orbits and measurements on the sky, with east to the left."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from exo_lib.orbits import sky
from exo_lib.orbits.observations import Positions
from exo_lib.orbits.prediction import OrbitSource, load_orbits
from exo_lib.plots import _panels as panels
from exo_lib.plots.style import BLACK, COLORS, ORANGE, styled

COMPANION_COLORS = (COLORS[0], COLORS[4], COLORS[2], COLORS[5], COLORS[1], COLORS[3])


@styled
def sky_plot(source: OrbitSource) -> Figure:
    """Posterior orbits on the sky, whole and close up, with each position's error ellipse."""
    draws = load_orbits(source).thinned(panels.CURVES)
    positions = draws.data.observations.positions
    figure, ((whole, close),) = panels.grid([3.3], 2, 3.3)
    tracks = draws.ellipses()
    styles = panels.instrument_styles(positions.instrument)
    for axes in (whole, close):
        for index, (east, north) in enumerate(tracks):
            panels.curves(axes, east, north, COMPANION_COLORS[index % len(COMPANION_COLORS)])
        draw_positions(axes, positions, styles)
    place, covariance = sky.cartesian(positions)
    error = sky.standard_errors(covariance)
    measured = np.concatenate([place - error, place + error])
    lows, highs = np.quantile(tracks.min(2), 0.25, axis=2), np.quantile(tracks.max(2), 0.75, axis=2)
    frame(whole, np.concatenate([measured, lows, highs]))
    frame(close, measured if len(measured) else np.concatenate([lows, highs]))
    panels.legend(close, styles)
    if len(tracks) > 1:
        for index, number in enumerate(draws.objects):
            color = COMPANION_COLORS[index % len(COMPANION_COLORS)]
            whole.plot([], [], color=color, label=f"Object {number}")
        whole.legend(fontsize=8)
    return panels.stamp(figure, draws.status)


def draw_positions(axes: Axes, positions: Positions, styles: dict) -> None:
    """Each measurement, inside the ellipse that lies one standard error from it."""
    place, covariance = sky.cartesian(positions)
    variances, directions = np.linalg.eigh(covariance)
    turn = np.linspace(0, 2 * np.pi, 33)
    outline = (directions * np.sqrt(np.abs(variances))[:, None]) @ [np.cos(turn), np.sin(turn)]
    colors = [styles[name]["color"] for name in positions.instrument]
    ellipses = list(place[:, None] + outline.swapaxes(1, 2))
    faint = {"lw": 0.5, "alpha": float(np.clip(25 / max(len(place), 1), 0.15, 0.8)), "zorder": 3}
    axes.add_collection(LineCollection(ellipses, colors=colors, **faint), autolim=False)  # type: ignore[arg-type]
    panels.markers(axes, place[:, 0], place[:, 1], positions.instrument, styles)


def frame(axes: Axes, shown: np.ndarray) -> None:
    """Mark the star, label the axes, and show these ``(point, 2)`` offsets."""
    axes.plot(0, 0, marker="*", ms=11, color=ORANGE, mec=BLACK, mew=0.4, zorder=2.5)
    axes.set(xlabel="RA offset (mas)", ylabel="Dec offset (mas)")
    square(axes, shown)


def square(axes: Axes, shown: np.ndarray) -> None:
    """Fit a square view around these offsets."""
    low, high = shown.min(axis=0), shown.max(axis=0)
    (east, north), half = (low + high) / 2, 0.56 * (high - low).max() or 1.0
    axes.set(xlim=(east + half, east - half), ylim=(north - half, north + half))
