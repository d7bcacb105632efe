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
# # Fitting the splines
#
# Many [splines](01_splines.ipynb) pass through six points. Bayes' theorem keeps them all, so their mean is a
# prediction and their spread is its error. This chapter fits one bin with a nested sampler written
# on the page, and then all six with the library, to reproduce figures 3 and 4 of Trehan, Knuth and
# Way (2025).

# %%
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from exo_lib import spectra
from exo_lib.errors import InputError
from exo_lib.plots.spectra import plot_bands
from exo_lib.plots.style import BLACK, BLUE, COLORS, MARKERS, new_figure, use_style
from exo_lib.spectra.pchip import ordered_knots, pchip

use_style()
rng = np.random.default_rng(0)
results = Path("../../benchmarks/results")

# %% [markdown]
# ## Warm-up: the paper's spectra
#
# Six known functions stand in for a simulator (equations 12 to 17):
#
# $$\begin{aligned}
# F_1 &= 0.5x^2, & F_2 &= 0.3 \sin(1.5\pi x) + 0.5, \\
# F_3 &= 0.2 \cos(3\pi x) + 0.6, & F_4 &= 0.25 (x + 0.5)^{-2}, \\
# F_5 &= 0.4 \cos(\pi x) + 0.1x + 0.8, & F_6 &= 0.1 + 0.4x.
# \end{aligned}$$


# %%
def simulate(x):
    heights = [
        0.5 * x**2,
        0.3 * np.sin(1.5 * np.pi * x) + 0.5,
        0.2 * np.cos(3 * np.pi * x) + 0.6,
        0.25 * (x + 0.5) ** -2,
        0.4 * np.cos(np.pi * x) + 0.1 * x + 0.8,
        0.1 + 0.4 * x,
    ]
    return pd.DataFrame({"x": x} | {f"bin_{b}": h for b, h in enumerate(heights, 1)})


grid = np.linspace(0, 1, 201)
runs, truth = simulate(np.array([0.05, 0.30, 0.35, 0.65, 0.70, 0.95])), simulate(grid)
print("spectra.paper_table() gives the same runs:", np.allclose(runs, spectra.paper_table()))

# %% mystnb={"figure": {"caption": "The six bins and the six runs, after the paper's figure 3. The dotted line is the paper's cap on the splines."}, "image": {"alt": "Six smooth curves with six marked points on each. Bin 5 starts above a dotted line at height one."}}
figure = new_figure()
axes = figure.subplots()
for name, color, marker in zip(runs.columns[1:], COLORS, MARKERS, strict=False):
    axes.plot(grid, truth[name], color=color)
    axes.plot(runs["x"], runs[name], marker, color=color, markersize=6, label=name)
axes.axhline(1, color=BLACK, linestyle=":")
axes.set(xlabel="$x$", ylabel="Height")
figure.legend(loc="outside right center")
figure

# %% [markdown]
# The paper holds its splines between 0 and 1, but bin 5 rises above 1. No curve under that cap
# could reach the summed squared residual below $5 \times 10^{-3}$ that the paper reports, so we
# raise it to 1.5. The library refuses bounds that cut off the data.

# %%
top = truth["bin_5"].max()
print(f"Bin 5 reaches {top:.3f}: a cap of 1 leaves a squared residual of {(top - 1) ** 2:.3f}.")
try:
    spectra.fit(runs, noise=0.001, height_bounds=(0, 1))
except InputError as error:
    print(error)

# %% [markdown]
# ## Nested sampling in twenty lines
#
# The likelihood of a spline $S$ (the last chapter's $g$) for $N$ runs with noise $\sigma$ is
#
# $$\ln L = -\sum_{i=1}^N \frac{\bigl(y(x_i) - S(x_i)\bigr)^2}{2\sigma^2}
# - N \ln\bigl(\sqrt{2\pi}\,\sigma\bigr). \tag{18, corrected}$$
#
# The paper omits the factor $N$. That leaves the posterior alone, but shifts the evidence
# $Z = \int L \, du$, the likelihood's mean over the prior's unit cube.

# %%
x, y, sigma = runs["x"].to_numpy(), runs["bin_3"].to_numpy(), 0.001


def splines(u, x):
    """Columns of the ten-dimensional unit cube, as curves."""
    return pchip(ordered_knots(u[:4], 0.1), 1.5 * u[4:], x)


def log_likelihood(u):
    misfit = np.sum((y[:, None] - splines(u, x)) ** 2, axis=0) / (2 * sigma**2)
    return -misfit - len(y) * np.log(np.sqrt(2 * np.pi) * sigma)


shift = -(len(y) - 1) * np.log(np.sqrt(2 * np.pi) * sigma)
print(f"Without the factor N, each bin's log evidence would be too low by {shift:.1f}.")

# %% [markdown]
# Nested sampling keeps a population of points that are uniform above a rising floor of likelihood.
# In each round below, the worse half is retired. It stood for half of the remaining prior volume
# $X$, so a retired point has the weight $L X / n$ among $n$ live points, and the weights sum to
# $Z$. The better half is then doubled, by letting copies wander above the new floor.

# %%
n, log_volume, step = 1000, 0.0, 0.3
live = rng.random((10, n))
retired, log_weights = [], []
for _ in range(60):
    live = live[:, np.argsort(log_likelihood(live))]
    retired.append(live[:, : n // 2])
    values = log_likelihood(retired[-1])
    log_weights.append(values + log_volume - np.log(n))
    log_volume -= np.log(2)
    survivors = walkers = live[:, n // 2 :]
    for _ in range(60):
        a, b = rng.integers(n // 2, size=(2, n // 2))
        trial = walkers + step * (survivors[:, a] - survivors[:, b])
        inside = np.all((trial > 0) & (trial < 1), axis=0)
        accept = inside & (log_likelihood(np.where(inside, trial, walkers)) > values.max())
        walkers = np.where(accept, trial, walkers)
        step *= np.exp(0.2 * (accept.mean() - 0.25))
    live = np.hstack([survivors, walkers])

log_weights = np.concatenate(log_weights)
log_evidence = logsumexp(log_weights)
chosen = rng.choice(len(log_weights), 60, p=np.exp(log_weights - log_evidence))
print(f"ln Z = {log_evidence:.2f}")

# %% mystnb={"figure": {"caption": "Sixty splines from the posterior of bin 3."}, "image": {"alt": "A bundle of curves that pinches at the six runs and fans out between and beyond them."}}
figure = new_figure(6.4, 3.2)
axes = figure.subplots()
axes.plot(grid, splines(np.hstack(retired)[:, chosen], grid), color=BLUE, alpha=0.25, linewidth=1)
axes.plot(x, y, "o", color=BLACK, markersize=6)
axes.set(xlabel="$x$", ylabel="Height of bin 3")
figure

# %% [markdown]
# ## All six bins
#
# The library hands the bookkeeping to dynesty, and makes the walks in compiled batches. From a
# shell, the same fit is
#
# ```bash
# exo-lib spectra fit runs.csv --out model --noise 0.001 --bounds x 0 1 --height-bounds 0 1.5
# ```

# %% mystnb={"figure": {"caption": "Each bin's posterior against the truth, after the paper's figure 4A to F. The band is the mean plus or minus 1.96 standard deviations."}, "image": {"alt": "Six panels in which a band narrows to nothing at each run and contains the true curve everywhere."}}
paper = {"noise": 0.001, "bounds": {"x": (0, 1)}, "height_bounds": (0, 1.5)}
model = spectra.fit(runs, **paper)
plot_bands(model, truth)

# %% [markdown]
# The bands are wide because six knots have ten free numbers for six runs, and the prior lets a
# knot in a gap take any height. [The next chapter](03_adaptive_exploration.ipynb) puts that doubt to use.
#
# ### Is the evidence right?
#
# `python -m benchmarks.pchip_evidence` repeats the fit of bin 3 with many seeds, and estimates the
# same integral by sequential Monte Carlo, which shares no sampling code with it.

# %%
repeats = json.loads((results / "pchip_evidence.json").read_text())
value, error = model.report["bin_log_evidence"][2], model.report["bin_log_evidence_error"][2]
print(f"This fit: {value:.2f} ± {error:.2f}")
for method in ("nested", "annealed"):
    z = pd.Series(repeats[method])
    print(f"Mean of {len(z)} {method} runs: {z.mean():.2f} ± {z.sem():.2f} (sd {z.std():.2f})")

# %% [markdown]
# ### What does it cost?
#
# `python -m benchmarks.pchip_speed` times our fit and plain dynesty around SciPy's
# `PchipInterpolator`, in one process and with 500 live points each. Figures are for one bin. The
# first row shares the import of JAX and the compilation among six bins.

# %%
speed = json.loads((results / "pchip_speed.json").read_text())
print(f"Peak memory of our fits: {speed['peak_mb']:.0f} MB")
pd.DataFrame(speed["fits"]).T.round(2).astype({"calls": int})

# %% [markdown]
# ## How many knots?
#
# The evidence rewards a fit and charges for unused freedom, so it can choose the number of knots.
# Given several counts, `fit` tries each and keeps the one with the highest total over the bins.
# Here are the wavy bin 3 and the straight bin 6, as log evidences.

# %%
options = spectra.fit(
    runs[["x", "bin_3", "bin_6"]], knots=[2, 4, 6], live_points=150, workers=1, **paper
).report["knot_comparison"]
evidence = {option["knots"]: option["bin_log_evidence"] for option in options}
pd.DataFrame(evidence, index=["bin_3", "bin_6"]).rename_axis(columns="knots").round(1)

# %% [markdown]
# Two knots make a straight line: the best model of bin 6, and a hopeless one of bin 3.
#
# ## Exercises
#
# **1.** Estimate the evidence of a straight line for bin 6 by hand.
#
# ````{dropdown} Solution
# The line is linear in its two heights, with a design matrix $A$, and fits exactly. The Gaussian
# integral is $Z = (2\pi\sigma^2)^{-(N-2)/2} \det(A^T A)^{-1/2} / 1.5^2$.
#
# ```python
# A = np.column_stack([1 - x, x])
# -2 * np.log(2 * np.pi * sigma**2) - np.linalg.slogdet(A.T @ A)[1] / 2 - 2 * np.log(1.5)
# ```
# ````
#
# **2.** Add an observed planet at $x = 0.5$, whose heights are known to 0.05. Which bands narrow?
#
# ````{dropdown} Solution
# A row may carry its own errors in `sd_` columns, which simulations leave blank. Bands that were
# wider than the error shrink to about its size near $x = 0.5$. The others hardly change.
#
# ```python
# planet = simulate(np.array([0.5])).assign(**{f"sd_{b}": 0.05 for b in range(1, 7)})
# plot_bands(spectra.fit(pd.concat([runs, planet]), **paper), truth)
# ```
# ````
