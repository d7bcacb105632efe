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
# # Retrieval: from a spectrum to a planet
#
# The last aim of Trehan, Knuth and Way (2025) is to run the model backwards. A sampler needs
# millions of spectra, which [an emulator](06_emulator.ipynb) can afford. But an emulator is wrong, often by more than the
# telescope is, and a retrieval that forgets this is confidently wrong too. This chapter builds the
# likelihood, retrieves one simulated planet, and tests the intervals on a hundred.

# %%
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from exo_lib import spectra
from exo_lib.plots import plot_constraints, plot_retrieved_spectrum
from exo_lib.plots.posterior import corner_plot
from exo_lib.plots.style import BLACK, BLUE, GREY, new_figure, use_style
from exo_lib.spectra.sbdart import BIN_NAMES, BOUNDS

use_style()
root, rng = Path("../.."), np.random.default_rng(0)
model = spectra.load(root / "data/spectra/sbdart_emulator")
planets = pd.read_csv(root / "data/spectra/sbdart_test.csv")

# %% [markdown]
# ## Warm-up: one unknown, three likelihoods
#
# The observed heights $y$ differ from the emulator's mean $\mu(x)$ by the noise $\sigma$ and by the
# emulator's error $s(x)$. The two are independent, so their covariances add:
#
# $$\ln L = -\tfrac12 (y - \mu)^\top C^{-1} (y - \mu) - \tfrac12 \ln\det 2\pi C, \qquad
# C_{ij} = \sigma_i^2\,\delta_{ij} + s_i(x)\,R_{ij}\,s_j(x).$$
#
# $R$ is the correlation of the emulator's errors between bins, measured by cross-validation. It
# matters because an emulator that misjudges a cloud misjudges many bins at once.

# %% mystnb={"figure": {"caption": "Correlation of the emulator's errors between bins."}, "image": {"alt": "A 20 by 20 matrix with a broad band of high correlation around its diagonal."}}
figure = new_figure(5.2, 3.8)
axes, wavelengths = figure.subplots(), model.table.wavelengths
image = axes.imshow(model.correlation, origin="lower", vmin=-1, vmax=1, cmap="RdBu")
ticks = range(0, 20, 4), [f"{w:.2f}" for w in wavelengths[::4]]
axes.set_xticks(*ticks), axes.set_yticks(*ticks)
axes.set(xlabel="Bin (µm)", ylabel="Bin (µm)")
figure.colorbar(image, label="Correlation")
figure

# %% [markdown]
# Suppose that we know everything about a planet but its snow cover. Then the posterior fits on a
# grid. We give 100 unseen planets 1% noise, and count how often the truth lies in the 90% interval
# when $C$ leaves out the emulator's error, includes it bin by bin, or includes $R$ as well.

# %%
snow = np.linspace(0, 1, 251)
choices = {"noise only": 0 * np.eye(20), "independent": np.eye(20), "correlated": model.correlation}
ranks = {name: [] for name in choices}
for _, planet in planets[:100].iterrows():
    clean = planet[BIN_NAMES].to_numpy()
    observed = rng.normal(clean, 0.01 * clean)
    line = pd.DataFrame(dict(planet[list(BOUNDS)]) | {"snow_fraction": snow})
    mean, sd = model.moments(line.to_numpy())
    for name, correlation in choices.items():
        total = np.diag((0.01 * clean) ** 2) + sd[:, :, None] * correlation * sd[:, None]
        misfit = (observed - mean)[..., None]
        chi_square = np.sum(misfit * np.linalg.solve(total, misfit), axis=(1, 2))
        log_likelihood = -(chi_square + np.linalg.slogdet(total)[1]) / 2
        weights = np.exp(log_likelihood - log_likelihood.max())
        below = (np.cumsum(weights) - weights / 2) / weights.sum()
        ranks[name].append(np.interp(planet["snow_fraction"], snow, below))
for name, values in ranks.items():
    print(f"{name:12} {np.mean(np.abs(np.array(values) - 0.5) < 0.45):.0%} of truths inside")

# %% [markdown]
# Only the full covariance comes near the promised share.
#
# ## All 22 parameters
#
# `retrieve` samples that likelihood by nested sampling, under uniform priors over the table's
# ranges. It takes two short cuts, described in the [reference](../../book/reference/retrieval.md):
# it factorises $C$ once, letting only the overall size of the emulator's part vary, and it calls a
# small network that copies the emulator, adding the copy's error to $C$.

# %%
planet = planets.iloc[0]
clean = planet[BIN_NAMES].to_numpy()
spectrum = {
    "wavelength": wavelengths,
    "value": rng.normal(clean, 0.01 * clean),
    "error": 0.01 * clean,
}
found = spectra.retrieve(model, spectrum)
print(found)

# %% mystnb={"figure": {"caption": "The simulated observation, the retrieved spectrum, and residuals over the combined error."}, "image": {"alt": "Twenty points follow a narrow band, with residuals within about one sigma."}}
plot_retrieved_spectrum(found, "Plane albedo")

# %% [markdown]
# Twenty numbers cannot fix 22 parameters. Where the posterior is only the prior, its median is the
# middle of the range and means nothing, so the result names those parameters.

# %% mystnb={"figure": {"caption": "How much of each prior the spectrum leaves standing."}, "image": {"alt": "Bars for 22 parameters, from short ones for snow and pressure to grey, unconstrained ones for aerosol properties."}}
plot_constraints(found)

# %% mystnb={"figure": {"caption": "The five best constrained parameters, with solid lines at the truth. Contours hold 68% and 95% of the draws."}, "image": {"alt": "A corner plot of five parameters with their true values marked. Most lie within the contours; carbon dioxide's is at the edge."}}
shares = found.summary["prior_share"]
corner_plot(found.result, sorted(shares, key=shares.get)[:5], truths=dict(planet))

# %% [markdown]
# ## Are the intervals honest?
#
# If the posterior is right, the share of its draws below the truth is uniform over planets drawn
# from the prior. A *P-P plot* shows that share's cumulative distribution, which should follow the
# diagonal. `python -m benchmarks.retrieval_calibration` retrieves simulated planets that the
# emulator never saw. To afford a hundred, it gives each one short run of the sampler,
# where `retrieve` makes four longer ones and checks that they agree.

# %% mystnb={"figure": {"caption": "P-P plot: one thin line for each parameter, and all of them pooled. The band holds 95% of perfect lines at each point."}, "image": {"alt": "Twenty-two thin lines scatter around the diagonal, mostly within a grey band, and the pooled line follows it."}}
study = json.loads((root / "benchmarks/results/retrieval_calibration.json").read_text())
rank = np.array([planet["rank"] for planet in study["by_planet"]])
levels = np.linspace(0, 1, 101)
below = np.mean(rank[..., None] <= levels, axis=0)
figure = new_figure(4.6, 4.4)
axes = figure.subplots()
band = np.array(stats.binom.interval(0.95, len(rank), levels)) / len(rank)
axes.fill_between(levels, *band, color=GREY, alpha=0.3, lw=0)
axes.plot(levels, below.T, color=BLUE, lw=0.5, alpha=0.6)
axes.plot(levels, below.mean(axis=0), color=BLACK, label="pooled")
axes.set(xlabel="Share of the posterior below the truth", ylabel="Cumulative share of planets")
axes.legend()
figure

# %% [markdown]
# A retrieval that ignored the data and returned the prior would pass this test perfectly. So we
# count again over just the intervals that claim something: those under half the prior's width.

# %%
print("{planets} planets, {noise:.0%} noise, {runs} runs".format(**study))
print("All {intervals} of the 90% intervals: {coverage:.1%} hold the truth".format(**study))
print("The {narrow_intervals} narrow ones:         {narrow_coverage:.1%}".format(**study))

# %% [markdown]
# This tests the emulator and the sampler against SBDART. Whether SBDART describes a real planet is
# [the next chapter's](09_real_planets.ipynb) question.
#
# ## Exercises
#
# **1.** Another instrument has measured the surface pressure to 0.05 dex. Use that.
#
# ```{dropdown} Solution
# Pass `priors={"log10_pressure_bar": spectra.Normal(planet["log10_pressure_bar"], 0.05)}`. Watch
# the gases too: a band measures a column, which is a mixing ratio times the pressure.
# ```
#
# **2.** Does the spectrum show methane? Compare evidences.
#
# ```{dropdown} Solution
# Retrieve again with `priors={"log10_ch4_ppm": 0.0}`, the least that the table allows, and subtract
# its `summary["log_evidence"]` from the first. The difference is the log Bayes factor for a free
# abundance against that one. Above about 5 it is strong.
# ```
#
# **3.** Would 0.1% noise give intervals ten times narrower?
#
# ```{dropdown} Solution
# No. Compare `found.fit["model_error"]` with `found.fit["error"]`. Wherever the emulator's error is
# the larger, the way to narrower intervals is more simulations, not more photons.
# ```
