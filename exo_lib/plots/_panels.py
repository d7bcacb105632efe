"""The parts that the orbit figures share. Layouts are fixed, since solving one doubles the time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from exo_lib.orbits.dates import mjd_to_year
from exo_lib.orbits.draws import OrbitDraws
from exo_lib.plots.style import BLACK, COLORS, GREY, MARKERS, literal, mark, new_figure

CURVES = 60
"""How many posterior draws a figure shows."""

_DEFAULT_NAMES = {"defrd": "RA/Dec", "defsp": "sep/PA", "defrv": "RV"}
_POINT_COLORS = (BLACK, COLORS[3], COLORS[2], COLORS[1], COLORS[4], GREY)
_LEFT, _RIGHT, _BOTTOM, _TOP, _GUTTER = 0.85, 0.25, 0.55, 0.35, 0.9  # inches


def grid(
    heights: list[float], columns: int, width: float, gap: float = 0.06
) -> tuple[Figure, np.ndarray]:
    """A figure with rows of these heights, and columns of this width, in inches."""
    across = _LEFT + columns * width + (columns - 1) * _GUTTER + _RIGHT
    down = _BOTTOM + sum(heights) + gap * (len(heights) - 1) + _TOP
    figure = new_figure(across, down, layout="none")
    axes = np.empty((len(heights), columns), object)
    for row, column in np.ndindex(axes.shape):
        left = _LEFT + column * (width + _GUTTER)
        bottom = down - _TOP - sum(heights[: row + 1]) - gap * row
        box = (left / across, bottom / down, width / across, heights[row] / down)
        axes[row, column] = panel = figure.add_axes(box)
        panel.set_title("", y=1.0)  # fixed places spare two more passes over the ticks
        panel.xaxis.set_label_coords(0.5, -0.25 / heights[row])
        panel.yaxis.set_label_coords(-0.62 / width, 0.5)
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_locator(
            MaxNLocator(6 if heights[row] > 1.5 else 3, steps=[1, 2, 5, 10])
        )
    return figure, axes


def stamp(figure: Figure, status: str) -> Figure:
    """Mark the figure if its draws are approximate or unconverged."""
    mark(figure, {"approximate": None, "not converged": False}.get(status, True))
    return figure


def curves(axes: Axes, x: np.ndarray, y: np.ndarray, color: str = COLORS[0]) -> None:
    """One faint line for each column of ``y``."""
    lines = np.stack(np.broadcast_arrays(x.reshape(len(x), -1), y), axis=-1).swapaxes(0, 1)
    axes.add_collection(
        LineCollection(list(lines), colors=color, lw=0.5, alpha=0.22), autolim=False
    )


def fitted_curves(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """The same, with a firm line for the first column: the best draw."""
    curves(axes, x, y)
    axes.plot(x, y[:, 0], color=COLORS[0], lw=1.0, scalex=False, scaley=False)


def instrument_styles(names: np.ndarray) -> dict[str, dict[str, Any]]:
    """A marker and a colour for each instrument."""
    return {
        name: {"marker": MARKERS[i % len(MARKERS)], "color": _POINT_COLORS[i % len(_POINT_COLORS)]}
        for i, name in enumerate(dict.fromkeys(names.tolist()))
    }


def points(
    axes: Axes, x: np.ndarray, y: np.ndarray, error: np.ndarray, names: np.ndarray, styles: dict
) -> None:
    """Measurements with their error bars, by instrument."""
    bars = np.stack([np.column_stack([x, y - error]), np.column_stack([x, y + error])], axis=1)
    colors = [styles[name]["color"] for name in names]
    axes.add_collection(LineCollection(list(bars), colors=colors, lw=0.7, zorder=3), autolim=False)
    markers(axes, x, y, names, styles)


def markers(axes: Axes, x: np.ndarray, y: np.ndarray, names: np.ndarray, styles: dict) -> None:
    """Measurements by instrument."""
    size = 3.5 if len(x) < 100 else 2.0
    for name in np.unique(names):
        rows = names == name
        axes.plot(x[rows], y[rows], ls="", ms=size, mew=0, zorder=4, **styles[name])


def residuals(
    axes: Axes,
    x: np.ndarray,
    value: np.ndarray,
    error: np.ndarray,
    names: np.ndarray,
    styles: dict,
    label: tuple[str, str],
) -> None:
    """Residuals in their unit or, where the errors differ too much for one scale, in errors."""
    quantity, unit = label
    if error.max() > 30 * error.min():
        value, error, unit = value / error, np.ones_like(error), "σ"
    points(axes, x, value, error, names, styles)
    axes.axhline(0, color=COLORS[0], lw=0.8)
    reach = 1.15 * np.max(np.abs(value) + error)
    axes.set(ylim=(-reach, reach), ylabel=f"Δ{quantity} ({unit})")


def legend(axes: Axes, styles: dict) -> None:
    """Name the instruments, if there are several."""
    if 1 < len(styles) <= 12:
        handles = [Line2D([], [], ls="", **style) for style in styles.values()]
        names = [literal(_DEFAULT_NAMES.get(name, name)[:24]) for name in styles]
        columns = 1 + len(styles) // 5
        axes.legend(handles, names, fontsize=8, handletextpad=0.1, ncols=columns, columnspacing=0.5)


def span(*values: np.ndarray, margin: float = 0.06) -> tuple[float, float]:
    """Limits that hold all these values."""
    low, high = min(map(np.nanmin, values)), max(map(np.nanmax, values))
    pad = margin * (high - low) or 0.01 * abs(high) or 1.0
    return low - pad, high + pad


def envelope(values: np.ndarray) -> np.ndarray:
    """The range of all but the wildest draws, which run along the last axis."""
    return np.sort(values, axis=-1)[:, [values.shape[-1] // 20, -1 - values.shape[-1] // 20]]


def dates_around(epochs: np.ndarray, draws: OrbitDraws) -> np.ndarray:
    """Dates that run a little past the data, close enough together to follow the quickest orbit."""
    period = min(np.median(draws.period(index)) for index in range(len(draws.objects)))
    pad = 0.1 * np.ptp(epochs) or min(365.0, period / 4)
    cycles = (np.ptp(epochs) + 2 * pad) / period
    return np.linspace(epochs.min() - pad, epochs.max() + pad, 64 * int(np.clip(2 * cycles, 3, 24)))


def time_axis(column: np.ndarray, dates: np.ndarray) -> None:
    """Give a column of panels one range of years, labelled beneath the last."""
    for axes in column:
        axes.set_xlim(*mjd_to_year(dates[[0, -1]]))
        axes.tick_params(labelbottom=axes is column[-1])
    column[-1].set_xlabel("Year")
