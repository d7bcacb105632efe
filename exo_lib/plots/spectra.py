"""Figures of any surrogate: its bands and spread along one parameter, and predicted spectra."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from exo_lib.errors import InputError
from exo_lib.plots.style import BLACK, BLUE, COLORS, MARKERS, RED, literal, new_figure, styled
from exo_lib.spectra.points import read_points
from exo_lib.spectra.surrogate import Surrogate

_PANELS = 24  # in one figure
_Z95 = 1.96
_HEIGHT = "Height (the table's units)"


def fit_figures(model: Surrogate) -> dict[str, Figure]:
    """Return the figures that ``exo-lib spectra fit`` saves, by file stem."""
    figures: dict[str, Figure] = {}
    if model.kind == "gp":
        from exo_lib.plots.emulator import emulator_figures

        figures |= emulator_figures(model)  # type: ignore[arg-type]
    if len(model.table.parameters) == 1:
        bins = range(len(model.table.bins))
        for page, first in enumerate(bins[::_PANELS], 1):
            name = "bands" if len(bins) <= _PANELS else f"bands_{page:02}"
            figures[name] = plot_bands(model, bins=bins[first : first + _PANELS])
        picks = model.suggest(3)
        figures |= {"spread": plot_spread(model, picks), "spectrum": plot_spectra(model, picks[:1])}
    return figures


@styled
def plot_bands(
    model: Surrogate,
    truth: pd.DataFrame | None = None,
    bins: Sequence[int] | None = None,
    label: str = _HEIGHT,
) -> Figure:
    """Draw each bin's mean and 95% band over its runs.

    Args:
        model: A surrogate of one parameter.
        truth: A finer table to draw for comparison.
        bins: Indices of the bins to draw; all by default.
        label: What the heights are, with their unit.
    """
    table, x = model.table, _sweep(model)
    bins = range(len(table.bins)) if bins is None else bins
    mean, sd = model.moments(x[:, None])
    columns = min(len(bins), 3 if len(bins) <= 9 else 4)
    rows = math.ceil(len(bins) / columns)
    figure = new_figure(max(2.7 * columns, 5), 1.9 * rows + 0.9)
    for panel, b in enumerate(bins, 1):
        axes = figure.add_subplot(rows, columns, panel)
        band = mean[:, b] - _Z95 * sd[:, b], mean[:, b] + _Z95 * sd[:, b]
        axes.fill_between(x, *band, color=BLUE, alpha=0.25, linewidth=0, label="95% band")
        axes.plot(x, mean[:, b], color=BLUE, label="Mean")
        if truth is not None:
            line = truth[table.parameters[0]], truth[f"bin_{table.bins[b]}"]
            axes.plot(*line, "--", color=RED, linewidth=1, label="Truth")
        errors = table.sd[:, b] if table.sd.any() else None
        axes.errorbar(table.x[:, 0], table.y[:, b], errors, fmt="o", color=BLACK, label="Runs")
        axes.set_title(f"bin_{table.bins[b]}", size=9)
        axes.locator_params(nbins=4)
    figure.supxlabel(literal(table.parameters[0]), size=10)
    figure.supylabel(literal(label), size=10)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


@styled
def plot_spread(model: Surrogate, picks: Any = None) -> Figure:
    """Draw the variance summed over bins and its entropy, with the runs and numbered ``picks``."""
    x = _sweep(model)
    totals = model.uncertainty(x)
    figure = new_figure(6.4, 4.6)
    top, bottom = figure.subplots(2, sharex=True)
    variance, entropy = totals.to_numpy()[:, -2:].T
    top.plot(x, variance, color=BLUE)
    top.plot(model.table.x[:, 0], 0 * model.table.x[:, 0], "o", color=BLACK, label="Runs")
    top.set_ylabel("Summed variance\n(the table's units, squared)")
    bottom.plot(x, entropy, color=BLUE)
    bottom.set(xlabel=literal(model.table.parameters[0]), ylabel="Entropy (nats)")
    if picks is not None:
        at = read_points(picks, model.table)[:, 0]
        height = np.interp(at, x, variance)
        top.plot(at, height, "v", color=RED, markersize=7, label="Next runs, in order")
        for rank, point in enumerate(zip(at[:12], height, strict=False), 1):
            top.annotate(str(rank), point, (0, 6), textcoords="offset points", ha="center")
        top.margins(y=0.15)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def plot_spectra(model: Surrogate, points: Any, label: str = _HEIGHT) -> Figure:
    """Draw the predicted spectrum, with 95% intervals, at up to seven of the first ``points``."""
    table = model.table
    everywhere = read_points(points, table)
    x, order = everywhere[: len(COLORS)], np.argsort(table.wavelengths)
    figure = new_figure()
    axes = figure.subplots()
    for row, (mean, sd) in enumerate(zip(*model.moments(x), strict=True)):
        values = zip(table.parameters, x[row], strict=True)
        named = ", ".join(f"{name} = {value:.4g}" for name, value in values)
        axes.errorbar(
            table.wavelengths[order],
            mean[order],
            _Z95 * sd[order],
            marker=MARKERS[row],
            linewidth=1,
            capsize=2,
            label=literal(named) if len(table.parameters) <= 2 else f"Row {row + 1}",
        )
    axes.set(xlabel="Wavelength (µm)", ylabel=literal(label))
    shown = f": the first {len(x)} of {len(everywhere)}" if len(everywhere) > len(x) else ""
    axes.set_title(f"Prediction and 95% interval{shown}", size=10)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _sweep(model: Surrogate) -> np.ndarray:
    if len(model.table.parameters) != 1:
        raise InputError("This figure needs a model of one parameter. Leave out --plot.")
    low, high = model.table.bounds[0]
    return np.union1d(np.linspace(low, high, 401), model.table.x[:, 0])
