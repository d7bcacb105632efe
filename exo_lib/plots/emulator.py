"""Figures that check an emulator."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from exo_lib.plots.style import BLACK, BLUE, GREY, RED, literal, new_figure, styled

if TYPE_CHECKING:
    from exo_lib.spectra.emulator import Emulator

_MOST_POINTS, _MOST_LABELS = 20_000, 20


def emulator_figures(model: "Emulator") -> dict[str, Figure]:
    """The figures that ``exo-lib spectra fit`` saves for an emulator, by file name."""
    return {"validation": plot_validation(model), "sensitivity": plot_sensitivity(model)}


@styled
def plot_validation(model: "Emulator") -> Figure:
    """Cross-validated predictions against the runs, and each bin's error and coverage."""
    table, report, checked = model.table, model.report, model.arrays["cv_runs"]
    figure = new_figure(8.4, 4.0)
    axes = figure.subplot_mosaic([["runs", "error"], ["runs", "coverage"]])
    truth, predicted = table.y[checked], model.arrays["cv_mean"]
    step = truth.size // _MOST_POINTS + 1
    axes["runs"].plot(truth[::step].ravel(), predicted[::step].ravel(), ".", color=BLUE, ms=2.5)
    if (suspect := np.isin(table.rows[checked], report["suspect_rows"])).any():
        points = truth[suspect].ravel(), predicted[suspect].ravel()
        axes["runs"].plot(*points, "x", color=RED, ms=6, label="suspect runs")
        axes["runs"].legend()
    axes["runs"].axline((truth.min(), truth.min()), slope=1, color=BLACK, lw=0.6)
    axes["runs"].set(xlabel="Simulated (table's units)", ylabel="Predicted without that run")
    axes["runs"].set_title(f"{len(checked)} of {len(table.x)} runs, every bin", size=10)

    order = np.argsort(table.wavelengths)
    for name, key, factor in ("error", "cv_nrmse", 1), ("coverage", "cv_coverage", 100):
        values = factor * np.array(report[f"{key}_by_bin"])[order]
        axes[name].plot(table.wavelengths[order], values, ".-", color=BLUE, lw=1)
        axes[name].set_title(f"all bins: {factor * report[key]:.3g}", loc="right", size=10)
    axes["error"].set(ylabel="Error / spread\n(NRMSE)", ylim=(0, None))
    axes["coverage"].axhline(95, color=GREY, ls="--", lw=0.8)
    axes["coverage"].set(xlabel="Wavelength (µm)", ylabel="Inside the 95%\ninterval (%)")
    axes["coverage"].set_ylim(min(80, axes["coverage"].get_ylim()[0]), 101)
    return figure


@styled
def plot_sensitivity(model: "Emulator") -> Figure:
    """The share of each bin's variance that involves each parameter."""
    order = np.argsort(model.table.wavelengths)
    shares = model.sensitivity.to_numpy()[:, order]
    figure = new_figure(7.6, max(2.6, 1.1 + 0.2 * len(shares)))
    axes = figure.subplots()
    image = axes.imshow(shares, aspect="auto", norm=PowerNorm(0.5, 0, 1), interpolation="nearest")
    shown = np.arange(0, len(order), -(-len(order) // _MOST_LABELS))
    axes.set_xticks(shown, [f"{w:.4g}" for w in model.table.wavelengths[order][shown]], rotation=90)
    axes.set_yticks(range(len(shares)), [literal(name) for name in model.table.parameters])
    axes.tick_params(length=0, labelsize=8)
    axes.set_xlabel("Bin (µm)")
    figure.colorbar(image, label="Share of the bin's variance", ticks=[0, 0.01, 0.1, 0.3, 0.6, 1])
    return figure
