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
# # One flow for any system
#
# [The last chapter's flow](04_fm_mcmc.ipynb) served one table. This one was trained once, on simulations alone, and
# comes with the package. The network is small, because all that can be worked out exactly is done
# before it sees a table. We go through those steps, then ask how right the flow is: against exact
# posteriors, on hundreds of simulated systems, and beside plain neural posterior estimation.
# Its [model card](../../book/reference/flow.md) gives the training distribution.

# %%
import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from exo_lib.orbits import read_observations
from exo_lib.orbits.amortised import draw_orbits
from exo_lib.orbits.arc.scaling import LogNormal, scale_tables
from exo_lib.orbits.arc.search import find_modes, whitened
from exo_lib.orbits.arc.start import LeastSquaresStart
from exo_lib.plots.style import BLACK, BLUE, COLORS, GREY, ORANGE, new_figure, use_style

use_style()
ROOT = Path("../..")


def stored(name):
    return json.loads((ROOT / "benchmarks" / "results" / f"{name}.json").read_text())


# %% [markdown]
# ## Warm-up: what the network need not learn
#
# **Units.** Take the weighted mean separation $\bar\rho$ as the unit of length, and count time from the
# weighted mean epoch in units of $\sqrt{\bar\rho^3 / GM}$. A log-uniform prior on the semi-major axis has
# no scale of its own, so tables that agree in these units have the same posterior.
#
# **The fit.** Near its best orbit, a table of any length acts through that orbit and its
# covariance. We describe the orbit by its position, its velocity and $GM$. The flow then works in
# standard deviations from the best fit, where an untrained network already gives the least-squares
# answer.
#
# **Orientation.** Turning or reflecting the sky, reversing time, and the mirror
# $(z, v_z) \to (-z, -v_z)$ change neither the prior nor the likelihood. Each fit is put in one
# standard orientation.
#
# We check this by disguising a real table: turned by 70°, three times as large and twice as slow.


# %%
def context_of(epoch, offset, whitener, mass, parallax):
    priors = (LogNormal.like(*np.array(prior)[:, None]) for prior in (mass, parallax))
    arc, _ = scale_tables(epoch[:, None], offset[..., None], whitener[..., None], *priors)
    return find_modes(arc).frames.context[0]


positions = read_observations(ROOT / "data/orbits/betaPic_paper.csv").positions
offset, whitener = whitened(positions)
angle = np.radians(70)
change = 3 * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
changed_whitener = np.einsum("ijr,jk->ikr", whitener, np.linalg.inv(change))

mass, parallax = np.array([1.75, 0.05]), np.array([51.44, 0.12])
plain = context_of(positions.epoch, offset, whitener, mass, parallax)
disguised = context_of(
    2 * positions.epoch, change @ offset, changed_whitener, mass / 4, 3 * parallax
)
print(f"The network sees {len(plain)} numbers, of typical size {plain.std():.1f}.")
print(f"The disguise changes them by at most {np.abs(plain - disguised).max():.2f}.")

# %% [markdown]
# What is left comes from the fit's stopping tolerance.
#
# One thing more is done by formula. A uniform prior on the eccentricity makes the density of
# positions and velocities rise as $1/e$ towards circular orbits, a spike that a network learns
# badly. So it is trained with the spike rounded off, and its draws are resampled by the ratio of
# the two priors. The likelihood has no part in that.
#
# ## Real systems
#
# The exact posteriors here come from an importance sampler that shares no code with this library.

# %% mystnb={"figure": {"caption": "Cumulative distributions from the flow alone, which is approximate, from Gaussian scatter about the least-squares fit, and from the exact posterior."}, "image": {"alt": "Nine panels of rising curves for three systems. The flow follows the exact curves for GJ 504 b and HIP 65426 b, and departs from them for beta Pic c."}}
LEVELS = np.linspace(0.005, 0.995, 199)
LABELS = {"sma": "Semi-major axis (au)", "ecc": "Eccentricity", "inc": "Inclination (deg)"}
SYSTEMS = {"GJ504": "GJ 504 b", "HIP65426b": "HIP 65426 b", "betaPic_c": "β Pic c"}

figure = new_figure(8, 6)
grid = figure.subplots(3, 3, sharey=True)
for row, (system, title) in zip(grid, SYSTEMS.items(), strict=True):
    reference = json.loads((ROOT / f"tests/data/reference/{system}.json").read_text())
    table = read_observations(ROOT / f"data/orbits/{system}.csv").positions
    problem = table, reference["mass"], reference["parallax"]
    flow, scatter = draw_orbits(*problem, count=4000), LeastSquaresStart(*problem)(4000)
    for panel, (name, label) in zip(row, LABELS.items(), strict=True):
        scale = np.degrees(1) if name == "inc" else 1
        exact = scale * np.array(reference["quantiles"][name])
        panel.plot(exact, LEVELS, color=BLACK, label="exact")
        panel.plot(scale * np.quantile(flow[name], LEVELS), LEVELS, "--", color=BLUE, label="flow")
        fitted = scale * np.quantile(scatter[name], LEVELS)
        panel.plot(fitted, LEVELS, ":", color=ORANGE, label="least squares")
        panel.set(xlabel=label, xlim=(exact[0] - 0.1 * np.ptp(exact[:-10]), exact[-4]))
    row[0].set_ylabel(f"{title}\nProbability below")
figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3)
figure

# %% [markdown]
# The largest vertical gap between two such curves is their Kolmogorov–Smirnov (KS) distance. Here
# is each reference's worst over the eight parameters, from `python -m benchmarks.flow_references`.

# %%
scores = stored("flow_references")


def worst(score):
    each = {system: max(row.values()) for system, row in score["systems"].items()}
    return each | {"median": score["median_worst"]}


pd.DataFrame({"flow": worst(scores["flow"]), "least squares": worst(scores["untrained"])}).round(3)

# %% [markdown]
# Some rows need a word. `betaPic` includes one radial velocity, which rules out a mirror solution.
# The network sees only positions and keeps both, so half its nodes are wrong; `--method flow`
# weighs them by the velocity afterwards. `betaPic_c` has four very precise positions, three of them
# within a month. Its posterior is a long curved thread, which a fit and its covariance describe
# poorly.
#
# HR 8799 e, where one precise position joins many rough ones, is also drawn badly. And where the
# posterior is Gaussian already, as for `betaPic_paper`, the network can only add error.
#
# ## Calibration: the P-P plot
#
# Draw an orbit from the prior, simulate a table, and note the share of the posterior that lies
# below the true value. For exact posteriors that share is uniform. The paper's figure 2 makes this
# test on simulations of β Pic b. Ours uses a new table each time, with its own dates, errors and
# priors (`python -m benchmarks.flow_calibration flow`, then `fm-mcmc`).

# %% mystnb={"figure": {"caption": "P-P plots for the flow alone and after refinement. An exact method keeps a curve inside the grey band 99% of the time."}, "image": {"alt": "Two square panels, each with eight curves that run along the diagonal within a narrow grey band."}}
runs = {"flow alone": "flow_calibration_flow", "refined (fm-mcmc)": "flow_calibration_fm_mcmc"}
runs = {title: stored(name) for title, name in runs.items()}

figure = new_figure(8, 3.9)
for panel, (title, run) in zip(figure.subplots(1, 2, sharey=True), runs.items(), strict=True):
    count, ends = run["systems"], np.array([0, 1])
    band = stats.kstwo.ppf(0.99, count)
    panel.fill_between(ends, ends - band, ends + band, color=GREY, alpha=0.25, linewidth=0)
    styles = product(["-", "--"], COLORS[:4])
    for (name, ranks), (line, color) in zip(run["ranks"].items(), styles, strict=True):
        panel.plot(np.sort(ranks), np.arange(count) / count, line, color=color, lw=1, label=name)
    panel.set(xlim=ends, ylim=ends, aspect=1, title=f"{title}, {count} systems")
    panel.set_xlabel("Share of the posterior below the truth")
figure.axes[0].set_ylabel("Share of systems")
figure.legend(*panel.get_legend_handles_labels(), loc="outside right center")
figure

# %%
for title, run in runs.items():
    least = min(run["p_values"], key=run["p_values"].get)
    outside = sum(p < 0.01 for p in run["p_values"].values())
    print(f"{title}: {outside} of 8 curves leave the band;", end=" ")
    print(f"the smallest KS p-value is {run['p_values'][least]:.3f}, for {least}.")
print(f"Refined fits that did not converge, and are included: {run['unconverged']}.")

# %% [markdown]
# A straight P-P plot is needed, but it is not enough: errors of opposite sign in different systems
# cancel, and the prior itself would pass. The distances above are the sharper test.
#
# ## Beside plain neural posterior estimation
#
# Neural posterior estimation (NPE) trains a density $q$ directly, by minimising
# $-\mathbb E \ln q(\theta \mid x)$. Ours is a mixture of ten Gaussians whose weights, means and
# covariances a network predicts. `python -m benchmarks.flow_npe` trains it and a fresh flow of like
# size on the same simulations and features, for the same steps. Both train for much less time than
# the shipped flow did.

# %%
comparison = stored("flow_npe")
rows = {
    label: {
        "weights": f"{result['weights']:,}",
        "mean log density of held-out truths": f"{result['held_out_log_density']:.2f}",
        "median worst KS distance": f"{result['median_worst']:.3f}",
        "worst KS distance, β Pic b": f"{worst(result)['betaPic_paper']:.3f}",
    }
    for label, result in (("flow matching", comparison["flow"]), ("NPE", comparison["npe"]))
}
gain = comparison["flow"]["held_out_log_density"] - comparison["npe"]["held_out_log_density"]
pairs = (worst(comparison[label]) for label in ("flow", "npe"))
nearer = pd.DataFrame(pairs).drop(columns="median").diff().iloc[1] > 0
print(f"{comparison['simulations']:,} simulations, {comparison['steps']:,} steps.")
print(f"Log density, flow minus NPE: {gain:+.2f} ± {comparison['density_difference_error']:.2f}.")
print(f"The flow is nearer on {nearer.sum()} of {len(nearer)} references.")
pd.DataFrame(rows)

# %% [markdown]
# The paper finds its flow more precise than NPE. Here the two are close: both start from the
# least-squares frame, where the posterior is simple, and that matters more than the kind of
# network. Each figure comes from one training run, so small gaps in KS distance mean little.
#
# ## Exercises
#
# **1.** Keep only the first three rows of β Pic b. How wide is the flow's semi-major axis now, and did
# the network need any change?
#
# ````{dropdown} Solution
# ```python
# draws = draw_orbits(positions.select(np.arange(3)), mass, parallax, count=4000)
# print(np.quantile(draws["sma"], [0.16, 0.5, 0.84]))
# ```
#
# None: the network sees a fit and its covariance, whatever the number of rows.
# ````
#
# **2.** Show that a "posterior" that ignores the data has a perfect P-P plot.
#
# ```{dropdown} Solution
# If the truth is drawn from the prior with cumulative distribution $F$, and the answer is always
# the prior, the share below the truth is $F(\theta)$, which is uniform. Try
# `stats.kstest(stats.norm.cdf(np.random.default_rng(0).normal(size=500)), "uniform")`.
# ```
#
# **3.** The training tables have spans drawn relative to the observed separation. Why not relative to
# the true period?
#
# ```{dropdown} Solution
# The span would then say something about the period. The network would learn to use it, and so
# learn a prior that real observers, who choose dates without knowing the period, do not obey.
# ```
