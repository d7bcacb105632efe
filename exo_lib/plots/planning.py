"""Figures for planning an observation, and for judging a candidate."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from exo_lib.errors import InputError
from exo_lib.orbits import sky
from exo_lib.orbits.background import BackgroundTest
from exo_lib.orbits.dates import mjd_to_year
from exo_lib.orbits.prediction import OrbitSource, load_orbits
from exo_lib.plots import _panels as panels
from exo_lib.plots.sky import draw_positions, frame, square
from exo_lib.plots.style import BLUE, COLORS, GREY, MARKERS, RED, styled

if TYPE_CHECKING:
    import pandas as pd

MAX_MAP_DATES = 200
_CLOUD, _NAMED_DATES = 600, 6


@styled
def sky_map(source: OrbitSource, prediction: "pd.DataFrame") -> Figure:
    """Where posterior draws put each companion on the dates of a table from ``predict``.

    The left panel shows the whole system, and the right one each date's draws about their median.
    """
    dates = prediction.drop_duplicates("mjd")
    if len(dates) > MAX_MAP_DATES:
        raise InputError(f"A sky map shows at most {MAX_MAP_DATES} dates. Ask for fewer.")
    draws = load_orbits(source).thinned(_CLOUD)
    few, positions = draws.thinned(25), draws.data.observations.positions
    predicted = draws.predict(dates.mjd.to_numpy())
    places = np.stack([predicted["ra"], predicted["dec"]], axis=-1)
    figure, ((whole, close),) = panels.grid([3.3], 2, 3.3)
    tracks = few.ellipses()
    styles: list[dict] = [
        {"color": COLORS[i % _NAMED_DATES], "marker": MARKERS[i % _NAMED_DATES], "ls": "", "mew": 0}
        for i in range(len(dates))
    ]
    for east, north in tracks:
        whole.plot(east, north, color=GREY, lw=0.4, alpha=0.2)
    scatter = places - np.median(places, axis=2, keepdims=True)
    for index in np.argsort(-scatter.std(axis=(0, 2, 3))):  # the widest cloud lies beneath
        for axes, clouds in ((whole, places), (close, scatter)):
            cloud = clouds[:, index].reshape(-1, 2).T
            axes.plot(*cloud, ms=2.5, alpha=0.5, zorder=5, rasterized=True, **styles[index])
    plain = {name: {"marker": "o", "color": "black"} for name in positions.instrument}
    draw_positions(whole, positions, plain)
    reach = np.quantile(places, [0.005, 0.995], axis=2)
    square(close, np.quantile(scatter, [0.005, 0.995], axis=2).reshape(-1, 2))
    close.set(xlabel="RA less its median (mas)", ylabel="Dec less its median (mas)")
    frame(whole, np.concatenate([reach.reshape(-1, 2), sky.cartesian(positions)[0], [[0, 0]]]))
    if len(dates) <= _NAMED_DATES:
        handles = [Line2D([], [], **style) for style in styles]
        whole.legend(handles, list(dates.date), fontsize=8, handletextpad=0.1)
    else:
        for index in np.linspace(0, len(dates) - 1, _NAMED_DATES).astype(int):
            place = tuple(np.median(places[0, index], axis=0))
            whole.annotate(dates.date.iloc[index][:10], place, size=7, zorder=6, ha="center")
    return panels.stamp(figure, draws.status)


@styled
def ranking_plot(ranking: "pd.DataFrame") -> Figure:
    """The information gain and the separation against time, from ``rank_dates``."""
    figure, axes = panels.grid([2.2, 1.2], 1, 5.4)
    gain, separation = axes[:, 0]
    for index, (number, rows) in enumerate(ranking.groupby("object")):
        style = {"ls": "", "marker": MARKERS[index % len(MARKERS)], "ms": 2.5}
        gain.plot(mjd_to_year(rows.mjd), rows.bits, label=f"Object {number}", **style)
        separation.plot(mjd_to_year(rows.mjd), rows.sep, **style)
    gain.axvline(float(mjd_to_year(ranking.mjd.iloc[0])), color=RED, lw=0.8, label="Best date")
    gain.set(ylabel="Expected information (bits)", ylim=(0, 1.1 * ranking.bits.max() + 0.01))
    gain.legend(fontsize=8)
    separation.set_ylabel("Separation (mas)")
    panels.time_axis(axes[:, 0], np.array(panels.span(ranking.mjd.to_numpy(), margin=0.02)))
    return panels.stamp(figure, ranking.posterior.iloc[0])


@styled
def background_plot(tests: Sequence[BackgroundTest]) -> Figure:
    """Each candidate's positions, and where a fixed star would be on the same dates."""
    figure, (row,) = panels.grid([3.6], len(tests), 3.6)
    for axes, test in zip(row, tests, strict=True):
        rows = test.positions.select(np.argsort(test.positions.epoch, kind="stable"))
        place, covariance = sky.cartesian(rows)
        dates = np.linspace(rows.epoch[0], rows.epoch[-1], 600)
        path, expected = (
            place[0] + test.star.background_track(when, rows.epoch[0])
            for when in (dates, rows.epoch)
        )
        axes.plot(*path.T, color=BLUE, lw=0.8, label="A fixed background star")
        axes.plot(
            *expected.T, ls="", marker="o", mfc="white", color=BLUE, label="on the same dates"
        )
        draw_positions(axes, rows, {n: {"marker": "s", "color": "black"} for n in rows.instrument})
        axes.plot([], [], "ks", ms=3.5, label="Measured")
        error = sky.standard_errors(covariance)
        frame(axes, np.concatenate([path, place - error, place + error]))
        axes.set_title(f"Object {test.object}: {test.verdict}", size=10)
        axes.legend(fontsize=8)
    return figure
