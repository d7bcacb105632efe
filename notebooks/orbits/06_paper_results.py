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
# # The orbit paper's results, made again
#
# Liang et al. (2025) report that [FM-MCMC](04_fm_mcmc.ipynb) agrees with parallel tempering and nested sampling on
# β Pic b, runs far faster than either, reaches a higher mean log-likelihood, and cuts burn-in to
# 1%. We test each claim. Slow runs are read from `benchmarks/results`, and a quick version runs
# here.

# %%
import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage, stats

from exo_lib.orbits import define_problem, fit_orbit, read_config
from exo_lib.plots.style import BLUE, GREEN, GREY, ORANGE, new_figure, use_style

use_style()
ROOT = Path("../..")
RESULTS = ROOT / "benchmarks" / "results"

# %% [markdown]
# ## Warm-up: two sets of priors
#
# The authors' priors are narrower than this library's defaults.
#
# | | The authors | Our defaults |
# | --- | --- | --- |
# | Semi-major axis | log-uniform, 4 to 40 au | log-uniform, 0.001 to 10,000 au |
# | Eccentricity | 0.00001 to 0.99 | uniform, 0 to 1 |
# | Inclination | 81° to 99° | sine, 0° to 180° |
# | Node | 25° to 85°, so one mirror solution | uniform, 0° to 360°, so both |
# | $\tau$ counts from | MJD 50000 | MJD 58849 |
#
# This chapter uses the authors' ranges, uniform where no shape is stated. We fit by `fm-mcmc`, and by
# `ptmcmc`, which is [tempering](02_tempering.ipynb) with no flow.

# %%
problem = define_problem(
    ROOT / "data/orbits/betaPic_paper.csv",
    mass=(1.75, 0.05),
    parallax=(51.44, 0.12),
    **read_config(ROOT / "data/orbits/betaPic_paper.toml"),
)
fits = {method: fit_orbit(problem, method=method) for method in ("fm-mcmc", "ptmcmc")}
for method, fit in fits.items():
    print(f"{method}: {fit.result.status}, effective sample size {fit.summary['ess']:,.0f}")

# %% [markdown]
# ## Three samplers, one posterior
#
# This is the paper's figure 3. The nested draws are stored by `python -m benchmarks.flow_paper`.

# %% mystnb={"figure": {"caption": "β Pic b under the authors' priors, from three samplers. Contours hold 68% and 95% of the draws."}, "image": {"alt": "A corner plot of eight parameters in which the histograms and contours of FM-MCMC, parallel tempering and nested sampling lie on top of one another."}}
draws = {m: {name: v for (name, _), v in fit.values(10_000).items()} for m, fit in fits.items()}
draws["nested"] = dict(np.load(RESULTS / "flow_paper_nested.npz"))
LABELS = {
    "sma": "a (au)",
    "ecc": "e",
    "inc": "i (deg)",
    "aop": "ω (deg)",
    "pan": "Ω (deg)",
    "tau": "τ",
    "plx": "ϖ (mas)",
    "mtot": "M (M☉)",
}
STYLES = {"fm-mcmc": (BLUE, "solid"), "ptmcmc": (ORANGE, "dashed"), "nested": (GREEN, "dotted")}


def shown(method, name):
    values = draws[method][name]
    return np.degrees(values) if "deg" in LABELS[name] else values


def draw_contours(panel, x, y, edges, color, line):
    density = ndimage.gaussian_filter(np.histogram2d(x, y, edges)[0], 0.9)
    ordered = np.sort(density, axis=None)[::-1]
    levels = ordered[np.searchsorted(ordered.cumsum() / ordered.sum(), [0.95, 0.68])]
    centres = [(e[1:] + e[:-1]) / 2 for e in edges]
    panel.contour(*centres, density.T, levels, colors=color, linestyles=line, linewidths=1)


edges = {
    name: np.linspace(*np.quantile(shown("ptmcmc", name), [1e-3, 0.999]), 26) for name in LABELS
}
# The few nearly circular orbits scatter these two over their whole range.
edges |= {"aop": np.linspace(175, 225, 26), "tau": np.linspace(0.5, 0.95, 26)}
figure = new_figure(9, 9, layout="none")
cells = figure.add_gridspec(
    8, 8, left=0.09, bottom=0.08, right=0.99, top=0.99, hspace=0.08, wspace=0.08
)
for row, up in enumerate(LABELS):
    for column, across in enumerate(list(LABELS)[: row + 1]):
        panel = figure.add_subplot(cells[row, column])
        for method, (color, line) in STYLES.items():
            x, y = shown(method, across), shown(method, up)
            if row == column:
                heights = np.histogram(x, edges[across], density=True)[0]
                panel.stairs(heights, edges[across], color=color, linestyle=line, label=method)
            else:
                draw_contours(panel, x, y, (edges[across], edges[up]), color, line)
        panel.set(xlim=edges[across][[0, -1]], xlabel=LABELS[across] if row == 7 else None)
        panel.set_ylabel(LABELS[up] if column == 0 and row else None)
        panel.locator_params(nbins=3)
        panel.tick_params(labelsize=8, labelbottom=row == 7, labelleft=column == 0 and row > 0)
        panel.tick_params("x", labelrotation=45)
figure.legend(*panel.get_legend_handles_labels(), loc=(0.7, 0.8), fontsize=12)
figure

# %%
for other in "ptmcmc", "nested":
    gap = max(stats.ks_2samp(draws["fm-mcmc"][n], draws[other][n]).statistic for n in LABELS)
    print(f"Largest KS distance between fm-mcmc and {other}: {gap:.3f}")

# %% [markdown]
# ## Table 1
#
# The paper's times are wall-clock seconds on its own hardware. Ours are CPU seconds in a process
# that has already compiled the Markov chains. Neither includes training: the paper's 22 minutes on
# a GPU come again with each new table, while our flow is trained once.

# %%
PAPER = {
    "fm-mcmc": (348.9, -133.0, -129.6),
    "ptmcmc": (27133.9, -285.4, -129.6),
    "nested": (127478.8, -234.3, -129.5),
}
ours = json.loads((RESULTS / "flow_paper.json").read_text())["methods"]
keys = "cpu_seconds", "mean_log_likelihood", "max_log_likelihood", "ess"
columns = ["seconds", "mean ln L", "max ln L", "ESS"]
tables = {
    "paper": pd.DataFrame(PAPER, columns[:3]).T,
    "here": pd.DataFrame({m: [row[key] for key in keys] for m, row in ours.items()}, columns).T,
}
pd.concat(tables, axis=1).round(2).astype({("here", "ESS"): int})

# %% [markdown]
# The paper reads its higher mean log-likelihood as better sampling. But the mean is a property of
# the posterior: every sampler that has converged gives the same one. For $k$ parameters that the
# data constrain, it lies about $k/2$ below the maximum. The paper's baselines reach the same
# maximum as ours with a far lower mean, so they had not converged.

# %%
log_likelihood = fits["ptmcmc"].result.log_likelihood
print(f"Our mean lies {log_likelihood.max() - log_likelihood.mean():.1f} below our maximum.")
print(f"The lowest of our {log_likelihood.size:,} draws is {log_likelihood.min():.1f}.")
for method in "ptmcmc", "nested":
    _, mean, best = PAPER[method]
    print(f"The paper's {method} mean lies {best - mean:.1f} below its maximum.")

# %% [markdown]
# ## Burn-in, with and without the flow
#
# `python -m benchmarks.flow_burn_in` fits each reference system, under the default priors, from
# four starts: the prior; the least-squares search that `ptmcmc` uses; Gaussian scatter about the
# fit that conditions the flow, with *no network*; and the flow. All get the same sampler and the
# same tests. Each cost includes the making of the start, and is measured twice:
#
# - **The search:** one run's annealing, until it reaches the posterior. This is what a start can
#   shorten.
# - **The whole fit:** `burn_in_evaluations`, which is everything before the first kept draw in all
#   runs, and the seconds of a whole short fit.

# %% mystnb={"figure": {"caption": "The cost of burn-in from four starts. Further left is cheaper."}, "image": {"alt": "Four dot plots with a row for each system, showing likelihood evaluations and CPU seconds on logarithmic axes. The starts differ widely for the search alone, and much less for the whole fit."}}
burn_in = json.loads((RESULTS / "flow_burn_in.json").read_text())
systems = burn_in["systems"]
MARKS = {
    "prior": (GREY, "s"),
    "least-squares": (ORANGE, "^"),
    "no network": (GREEN, "x"),
    "flow": (BLUE, "o"),
}
STAGES = {"search": "search", "fit": "whole fit"}
COSTS = {"evaluations": "Likelihood evaluations", "cpu_seconds": "CPU seconds"}

figure = new_figure(8, 6)
grid = figure.subplots(2, 2, sharex="col", sharey=True)
for panel, (stage, cost) in zip(grid.flat, product(STAGES, COSTS), strict=True):
    for start, (color, marker) in MARKS.items():
        values = [row[stage][start][cost] for row in systems.values()]
        panel.semilogx(values, list(systems), marker, color=color, ms=6, mfc="none", label=start)
    panel.set(title=STAGES[stage], xlabel=COSTS[cost] if stage == "fit" else None)
    panel.grid(axis="y", alpha=0.3)
figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=4)
figure

# %% [markdown]
# Each start's cost as a multiple of the flow's, at the median over the systems. The paper's figure
# is 100.

# %%
ratios = {label: pd.DataFrame(burn_in["ratios"][stage]).T for stage, label in STAGES.items()}
pd.concat(ratios, axis=1).rename(columns=COSTS).round(2)

# %%
for start in "prior", "least-squares", "no network":
    fitted = [row["fit"] for row in systems.values()]
    wins = sum(row["flow"]["cpu_seconds"] < row[start]["cpu_seconds"] for row in fitted)
    print(f"A fit from the flow is quicker than from '{start}' for {wins} of {len(fitted)}.")
for method, seconds in burn_in["command_cpu_seconds"].items():
    print(f"The {method} command on β Pic b, start-up included: {seconds:.1f} CPU seconds.")
for method, fit in fits.items():
    print(f"This page's {method} fit burnt in for {fit.summary['burn_in_evaluations']:,} calls.")

# %% [markdown]
# The flow shortens the search, but the gain belongs to the least-squares fit that conditions it:
# with no network, that fit does as well at the median. In a whole fit the search is a small part.
# Every run must still tune its ladder and its proposal. One run in four also ignores the flow and
# searches for itself, so that a missed mode shows as a disagreement between runs. And a new process
# must load the network.
#
# So the network wins where approximate draws are enough, since they need no chain at all. For an
# exact fit, a good least-squares start is as good. We do not find the paper's factor of 100 against
# any of these starts.
#
# ## Exercises
#
# **1.** Suppose that some of the paper's walkers were stuck at a log-likelihood of $-5000$. What share
# would explain its mean for parallel tempering?
#
# ```{dropdown} Solution
# `(log_likelihood.mean() - PAPER["ptmcmc"][1]) / (log_likelihood.mean() + 5000)`: a few in a
# hundred. So few hardly show in a corner plot's contours, which is how the paper's figure 3 can
# agree while its table 1 does not.
# ```
#
# **2.** Fit again under the default priors. Why does the log evidence fall while the orbit stays?
#
# ```{dropdown} Solution
# Leave `read_config` out of `define_problem` and compare `fit.summary["log_evidence"]`. The
# posterior lies well inside both priors, so its shape stays. The wider prior spends its probability
# on orbits that do not fit, and wins back only a factor of two from the mirror solution.
# ```
