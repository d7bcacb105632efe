"""Figures of a retrieval."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from exo_lib.plots.posterior import corner_plot
from exo_lib.plots.style import BLACK, BLUE, GREY, RED, literal, mark, new_figure, styled

if TYPE_CHECKING:
    from exo_lib.spectra.retrieval_result import Retrieval

_CORNER_PARAMETERS = 10


def retrieval_figures(retrieval: "Retrieval") -> dict[str, Figure]:
    """The figures that ``exo-lib spectra retrieve`` saves, by file name.

    The corner plot holds the ten best constrained parameters; ``constraints`` shows them all.
    """
    shares = retrieval.summary["prior_share"]
    best = sorted(shares, key=shares.get)[:_CORNER_PARAMETERS]
    return {
        "fit": plot_retrieved_spectrum(retrieval),
        "corner": corner_plot(retrieval.result, [name for name in shares if name in best]),
        "constraints": plot_constraints(retrieval),
    }


@styled
def plot_retrieved_spectrum(retrieval: "Retrieval", label: str = "Value (table's units)") -> Figure:
    """The observed spectrum over the posterior's, and the residuals below."""
    fit, summary = retrieval.fit, retrieval.summary
    wavelength, model = fit["wavelength"], fit["model"]
    figure = new_figure(6.4, 4.8)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    below, above = (
        np.hypot(fit[end] - model, 1.96 * fit["model_error"]) for end in ("model_low", "model_high")
    )
    bands = {
        "with the surrogate's error": (model - below, model + above, 0.15),
        "95% of the posterior": (fit["model_low"], fit["model_high"], 0.35),
    }
    top.errorbar(
        wavelength, fit["value"], fit["error"], fmt="o", color=BLACK, lw=0.8, label="observed, ±1σ"
    )
    top.plot(wavelength, model, ".-", color=BLUE, lw=1, label="posterior median")
    for name, (low, high, alpha) in reversed(bands.items()):
        top.fill_between(wavelength, low, high, color=BLUE, alpha=alpha, lw=0, label=name)
    top.set_ylabel(literal(label))
    figure.legend(loc="outside lower center", ncols=2)
    title = "χ² = {chi_square:.1f} for {points} points".format(**summary)
    if summary["poor_fit"]:
        title += ": the model does not describe this spectrum"
    top.set_title(title, loc="left", size=10, color=RED if summary["poor_fit"] else BLACK)

    bottom.axhspan(-1, 1, color=GREY, alpha=0.15, lw=0)
    bottom.axhline(0, color=GREY, lw=0.6)
    bottom.plot(wavelength, fit["residual"], "o", color=BLACK)
    reach = 1.15 * max(2.5, fit["residual"].abs().max())
    bottom.set(xlabel="Wavelength (µm)", ylabel="Residual (σ)", ylim=(-reach, reach))
    mark(figure, retrieval.converged)
    return figure


@styled
def plot_constraints(retrieval: "Retrieval") -> Figure:
    """How much of each parameter's prior is left inside the posterior's 90% interval."""
    shares, loose = retrieval.summary["prior_share"], retrieval.summary["unconstrained"]
    names = sorted(shares, key=shares.get)
    figure = new_figure(6.4, 1.3 + 0.22 * len(names))
    axes = figure.subplots()
    bars = axes.barh(
        range(len(names)),
        [shares[name] for name in names],
        color=[GREY if name in loose else BLUE for name in names],
    )
    notes = ["not constrained" if name in loose else "" for name in names]
    axes.bar_label(bars, notes, label_type="center", color="white", size=8)
    axes.axvline(0.9, color=BLACK, ls="--", lw=0.8, label="the prior itself")
    axes.set_yticks(range(len(names)), [literal(name) for name in names])
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6))
    axes.set_xlabel("Prior probability inside the 90% interval")
    figure.legend(loc="outside lower right")
    mark(figure, retrieval.converged)
    return figure
