# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A real simulator, along one parameter
#
# The paper's bins are textbook functions. Here the same method meets SBDART (Ricchiazzi et al.
# 1998), a radiative-transfer code. We vary the optical depth $\tau$ of a water cloud, hold 21 other
# parameters at the middle of their ranges, and record the planet's plane albedo. A sweep of 101
# runs, kept in `data/spectra`, plays both the simulator and the truth.

# %%
import numpy as np
import pandas as pd
from scipy import stats
from scipy.interpolate import CubicSpline, PchipInterpolator, RBFInterpolator, make_interp_spline

from exo_lib import spectra
from exo_lib.plots.spectra import plot_bands, plot_spectra, plot_spread
from exo_lib.plots.style import MARKERS, new_figure, use_style

use_style()
everything = pd.read_csv("../../data/spectra/sbdart_cloud_sweep.csv")
name = everything.columns[0]

# %% [markdown]
# ## Warm-up: what a cloud does
#
# The *plane albedo* is the share of sunlight that one patch of the planet reflects. A cloud raises it
# in every bin, but hardly at all until $\tau$ nears 1.

# %% mystnb={"figure": {"caption": "SBDART's spectrum in 20 bins, for five optical depths of the water cloud."}, "image": {"alt": "Five albedo spectra that rise with the cloud's optical depth, with absorption dips in the near infrared."}}
wavelengths = spectra.read_simulations(everything).wavelengths
figure = new_figure()
axes = figure.subplots()
for (log_tau, *albedo), marker in zip(everything.to_numpy()[::25], MARKERS, strict=False):
    axes.plot(wavelengths, albedo, marker=marker, label=rf"$\tau$ = {10**log_tau:.2g}")
axes.set(xlabel="Wavelength (µm)", ylabel="Plane albedo")
axes.legend()
figure

# %% [markdown]
# ## Fit, suggest, fit again
#
# To keep the page quick we use every third bin. We begin with six uneven runs and set nothing but
# the sampler's effort: the bounds, the heights' prior and the noise all follow from the table.

# %% mystnb={"figure": {"caption": "Six bins of plane albedo, fitted to six runs."}, "image": {"alt": "Six panels of rising curves. The bands swell in the wide gaps between runs and contain the truth."}}
sweep = everything.iloc[:, [0, *range(3, 21, 3)]]
runs = sweep.iloc[[0, 12, 20, 55, 62, 100]]
model = spectra.fit(runs, live_points=200)
plot_bands(model, sweep, label="Plane albedo")

# %% mystnb={"figure": {"caption": "The summed variance of the albedo, with the next three runs."}, "image": {"alt": "A curve with one large peak in the gap at high optical depth, and the numbered picks on it."}}
picks = model.suggest(3, candidates=sweep)
plot_spread(model, picks)

# %% mystnb={"figure": {"caption": "The same bins after the three suggested runs."}, "image": {"alt": "Six panels in which the mean lies on the truth and the bands remain only in the gap at middling depth."}}
more = sweep[sweep[name].isin([*runs[name], *picks[name]])]
better = spectra.fit(more, live_points=200)
plot_bands(better, sweep, label="Plane albedo")

# %% mystnb={"figure": {"caption": "Predicted plane albedo at three optical depths that were not simulated."}, "image": {"alt": "Three spectra of six points each, with visible error bars on the thinnest cloud only."}}
plot_spectra(better, [-0.2, 0.7, 1.2], label="Plane albedo")

# %% [markdown]
# ## Against the alternatives
#
# These are the methods of [the last chapter](04_other_interpolators.ipynb), on the same runs. The power law of equation 11 acts on
# $\tau$ itself. The score is the NRMSE on the unseen runs: the root mean square error in units of
# each bin's spread.


# %%
def shepard(x, y, at):
    weights = 1 / abs(at[:, None] - x)
    return weights @ y / weights.sum(axis=1, keepdims=True)


methods = {
    "Linear": lambda x, y, at: make_interp_spline(x, y, k=1)(at),
    "Power law": lambda x, y, at: np.exp(make_interp_spline(x, np.log(y), k=1)(at)),
    "Cubic spline": lambda x, y, at: CubicSpline(x, y)(at),
    "PCHIP through the runs": lambda x, y, at: PchipInterpolator(x, y)(at),
    "Regression": lambda x, y, at: np.vander(at, 2) @ np.polyfit(x, y, 1),
    "Thin plate": lambda x, y, at: RBFInterpolator(x[:, None], y)(at[:, None]),
    "Shepard": shepard,
}
scores = {}
for table, fitted in [(runs, model), (more, better)]:
    seen, unseen = table.to_numpy(), sweep.drop(table.index).to_numpy()
    at, truth = unseen[:, 0], unseen[:, 1:]
    mean, sd = fitted.moments(at[:, None])
    means = {label: method(seen[:, 0], seen[:, 1:], at) for label, method in methods.items()}
    scores[f"{len(table)} runs"] = {
        label: np.sqrt(np.mean((values - truth) ** 2 / truth.var(axis=0)))
        for label, values in (means | {"Free-knot PCHIP": mean}).items()
    }
    covered = np.mean(abs(mean - truth) < 1.96 * sd)
    print(f"{len(table)} runs: the 95% bands hold {covered:.0%} of the unseen albedos.")
pd.DataFrame(scores).sort_values("9 runs").round(4)

# %% [markdown]
# Six uneven runs leave the free-knot spline far behind plain interpolation. Once its own picks have
# filled the worst gap, it is among the best.
#
# ## Adaptive, even or random?
#
# `python -m benchmarks.pchip_exploration` repeats the comparison of
# [the exploration chapter](03_adaptive_exploration.ipynb) on every fifth bin of this sweep: six
# runs to start, and three more by each rule.

# %%
trials = pd.read_json("../../benchmarks/results/pchip_exploration.json")
trials = trials.query("problem == 'sbdart'")
nrmse = trials.pivot(index="seed", columns="rule", values="nrmse")
for rule in ("even", "random"):
    wins = int((nrmse["adaptive"] < nrmse[rule]).sum())
    chance = stats.binomtest(wins, len(nrmse)).pvalue
    print(f"Adaptive beats {rule} for {wins} of {len(nrmse)} seeds (sign test p = {chance:.2g}).")
trials.groupby("rule")[["nrmse", "coverage"]].agg(["median", "mean"]).round(3)

# %% mystnb={"figure": {"caption": "The error for each seed, before and after three more runs. Lower is better."}, "image": {"alt": "Four columns of points on a logarithmic axis. The start is highest, random picks scatter widely, and even and adaptive picks are lowest."}}
figure = new_figure(6.4, 3.2)
axes = figure.subplots()
rules = ["start", "random", "even", "adaptive"]
for position, rule in enumerate(rules):
    axes.semilogy(position + np.linspace(-0.15, 0.15, len(nrmse)), nrmse[rule], "o")
axes.set_xticks(range(4), rules)
axes.set(ylabel="NRMSE on unseen runs")
figure

# %% [markdown]
# Random picks either close the gaps or leave the error where it began. Both other rules usually
# close them, so their medians are far lower, though seed by seed the adaptive rule's lead over
# random picks is not significant. It does not beat even filling, which seldom leaves a wide gap.
#
# ## Exercises
#
# **1.** Fit the nine runs against $\tau$ in place of its logarithm. Why is the result worse?
#
# ````{dropdown} Solution
# Most runs then crowd into the first tenth of the range, where uniform knots seldom fall, and the
# last gaps are huge. Units do not matter to the fit, but the choice of coordinate does.
#
# ```python
# def linear(table):
#     return table.assign(**{name: 10 ** table[name]}).rename(columns={name: "tau"})
#
# plot_bands(spectra.fit(linear(more), live_points=200), linear(sweep))
# ```
# ````
#
# **2.** How many runs would this density of knots need for all 22 of SBDART's parameters?
#
# ```{dropdown} Solution
# A grid of six knots a parameter has $6^{22} \approx 10^{17}$ of them, each needing about one run.
# That is why the paper stops at one parameter, and why [the next chapter](06_emulator.ipynb) changes model.
# ```
