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
# # Where to simulate next
#
# A new run teaches most where its result is hardest to predict. That is *Bayesian adaptive
# exploration*. This chapter finds those places for [the six runs](02_fitting_splines.ipynb) of Trehan, Knuth and Way (2025),
# adds them as in their figures 5 and 6, and asks whether the rule beats simpler ones.

# %%
import numpy as np
import pandas as pd
from scipy import signal, stats

from exo_lib import spectra
from exo_lib.plots.spectra import plot_bands, plot_spread
from exo_lib.plots.style import BLACK, BLUE, ORANGE, new_figure, use_style

use_style()
grid = np.linspace(0, 1, 201)
truth = spectra.paper_table(grid)
paper = {"noise": 0.001, "bounds": {"x": (0, 1)}, "height_bounds": (0, 1.5), "live_points": 300}
first = [0.05, 0.30, 0.35, 0.65, 0.70, 0.95]
model = spectra.fit(spectra.paper_table(first), **paper)

# %% [markdown]
# ## Warm-up: variance and entropy
#
# The information that a run is expected to bring is the entropy of its predicted result, less the
# entropy of the noise. The paper uses the variance summed over bins instead, and says that a
# Gaussian's entropy is proportional to its variance. It grows with the logarithm. If bin $b$ is
# predicted with a standard deviation $s_b$,
#
# $$H(x) = \sum_b \tfrac12 \ln\bigl(2\pi e\, s_b^2(x)\bigr), \qquad V(x) = \sum_b s_b^2(x).$$
#
# For one bin the two peak together. For several, $V$ follows the least certain bin, while $H$
# counts a factor of two in any bin alike. Nor is the prediction Gaussian, so $H$ is an upper bound.
# We compute both from the posterior's curves, and estimate the entropy from the draws as well.

# %%
curves = model.curves(grid)  # bin, x, draw
measured = curves + np.random.default_rng(0).normal(0, 0.001, curves.shape)
variance = curves.var(axis=2).sum(axis=0)
gaussian = 0.5 * np.log(2 * np.pi * np.e * measured.var(axis=2)).sum(axis=0)
sampled = stats.differential_entropy(measured, axis=2).sum(axis=0)
for name, score in [("variance", variance), ("entropy", sampled)]:
    peaks = signal.find_peaks(score, height=np.median(score), distance=30)[0]
    print(f"Inner peaks of the {name}:", grid[peaks].round(3))
print(f"Variance at x = 0 and 1: {variance[0]:.2f} and {variance[-1]:.2f}")
print(f"Its largest between the outer runs: {variance[10:191].max():.2f}")

# %% mystnb={"figure": {"caption": "Entropy of a new run's six heights. The Gaussian formula overstates it, but peaks in the same gaps."}, "image": {"alt": "Two curves with three broad arches between the runs. The dashed Gaussian curve lies above the solid estimate from the draws."}}
figure = new_figure(6.4, 3)
axes = figure.subplots()
axes.plot(grid, gaussian, "--", color=ORANGE, label="Gaussian formula")
axes.plot(grid, sampled, color=BLUE, label="From the draws")
axes.set(xlabel="$x$", ylabel="Entropy (nats)")
figure.legend(loc="outside upper center", ncols=2)
figure

# %% [markdown]
# The variance peaks near the paper's 0.15, 0.51 and 0.85. Which peak is highest changes with the
# seed. The ends, beyond the outer runs, are about as uncertain; the paper passes over them,
# and so will we, by offering candidates from 0.05 to 0.95 only.
#
# The paper's section 6 lists its runs as 0.15, 0.30, 0.45, 0.60, 0.75 and 0.90, unlike its section
# 5. The peaks belong to section 5's list, used here: the variance cannot peak on a run, as at 0.15.
#
# ## A batch of runs
#
# The three highest values of $V$ are neighbours on one peak. A batch must allow for what its
# earlier picks will teach. For a Gaussian with covariance $C$, a run at $x_*$ leaves
#
# $$C'(x, x') = C(x, x') - \frac{C(x, x_*)\, C(x_*, x')}{C(x_*, x_*) + \sigma^2},$$
#
# whatever its result. So we can pick, update each bin's covariance and pick again, without a fit.

# %%
candidates = grid[10:191]
covariance = np.array([np.cov(one_bin) for one_bin in curves[:, 10:191]])
by_hand = []
for _ in range(3):
    best = np.einsum("bii->i", covariance).argmax()
    by_hand.append(candidates[best])
    column = covariance[:, :, [best]]
    covariance -= column * column.transpose(0, 2, 1) / (column[:, [best]] + 0.001**2)

picks = model.suggest(3, candidates=candidates)
print("Three highest values:", candidates[np.argsort(-variance[10:191])[:3]].round(3))
print("With the update:     ", np.round(by_hand, 3))
print("The library:         ", picks["x"].to_numpy().round(3))

# %% mystnb={"figure": {"caption": "The summed variance (the paper's figure 4G) with the three picks, and its Gaussian entropy."}, "image": {"alt": "A curve with three peaks between the runs, each marked by a numbered triangle, above a panel of entropy with arches in the same places."}}
plot_spread(model, picks)

# %% [markdown]
# ## Adding the runs
#
# As in the paper, we add 0.85 alone, and then all three.

# %%
models = {"6 runs": model}
for name, more in [("7 runs", [0.85]), ("9 runs", [0.15, 0.51, 0.85])]:
    models[name] = spectra.fit(spectra.paper_table(first + more), **paper)

residuals = {}
for name, fitted in models.items():
    mean, sd = fitted.moments(grid[:, None])
    miss = mean - truth.iloc[:, 1:].to_numpy()
    residuals[name] = (miss**2).sum(axis=1)
    print(
        f"{name}: largest summed squared residual {residuals[name].max():.4f}; "
        f"the 95% bands hold {np.mean(abs(miss) < 1.96 * sd):.0%} of the truth"
    )

# %% mystnb={"figure": {"caption": "Summed variance and summed squared residual as runs are added, after panels G and H of the paper's figures 4 to 6. The thin line is the paper's 0.005."}, "image": {"alt": "Two logarithmic panels. The seventh run lowers both curves on the right, and with nine runs the residual is under the line everywhere."}}
figure = new_figure(6.4, 5)
top, bottom = figure.subplots(2, sharex=True)
for (name, fitted), dashes in zip(models.items(), [":", "--", "-"], strict=True):
    top.semilogy(grid, fitted.uncertainty(grid)["variance"], dashes, label=name)
    bottom.semilogy(grid, residuals[name], dashes)
bottom.axhline(5e-3, color=BLACK, linewidth=0.6)
top.set(ylabel="Summed variance")
bottom.set(xlabel="$x$", ylabel="Summed squared residual", ylim=(1e-7, 1))
figure.legend(loc="outside upper center", ncols=3)
figure

# %% mystnb={"figure": {"caption": "The bins with a run added at 0.85, after the paper's figure 5."}, "image": {"alt": "Six panels whose bands are now narrow on the right and still wide in the left and middle gaps."}}
plot_bands(models["7 runs"], truth)

# %% mystnb={"figure": {"caption": "The bins with all three runs added, after the paper's figure 6."}, "image": {"alt": "Six panels in which the mean follows the truth and the bands are barely visible."}}
plot_bands(models["9 runs"], truth)

# %% [markdown]
# With nine runs the residual meets the paper's figure. The bands, though, hold less of the truth
# than they should. They express doubt about *which* six-knot spline is right, and a cosine is not
# one. Left to infer the noise, as it does by default, the fit absorbs part of that mismatch.
#
# ## Does adapting pay?
#
# The paper makes no comparison, so `python -m benchmarks.pchip_exploration` does. Each seed starts
# from the two ends and four random runs. It adds three more: by `suggest`, by filling the widest
# gaps evenly, or at random. It then fits with the default prior and 100 live points, and scores the
# unseen points of a grid. NRMSE is the root mean square error in units of each bin's spread.

# %%
trials = pd.read_json("../../benchmarks/results/pchip_exploration.json").query("problem == 'paper'")
nrmse = trials.pivot(index="seed", columns="rule", values="nrmse")
for rule in ("even", "random"):
    wins = int((nrmse["adaptive"] < nrmse[rule]).sum())
    chance = stats.binomtest(wins, len(nrmse)).pvalue
    print(f"Adaptive beats {rule} for {wins} of {len(nrmse)} seeds (sign test p = {chance:.2g}).")
trials.groupby("rule").agg(
    median_nrmse=("nrmse", "median"), worst_nrmse=("nrmse", "max"), coverage=("coverage", "mean")
).round(3)

# %% [markdown]
# Most of the gain over random picks comes from not wasting runs beside old ones. Along one
# parameter, filling the widest gaps does that too, needs no model, and does at least as well.
# [A later chapter](07_designs.ipynb) asks the same question in many dimensions.
#
# ## Exercises
#
# **1.** What does `suggest` choose when it may go anywhere?
#
# ````{dropdown} Solution
# Usually at least one end. Beyond the outer runs only one side constrains the spline. If the ends
# are of no interest, narrow the bounds or pass candidates.
#
# ```python
# model.suggest(3)
# ```
# ````
#
# **2.** Multiply bin 1 by 1,000. What happens to the peaks of $V$, and of $H$?
#
# ```{dropdown} Solution
# With the default prior, the posterior of bin 1 scales by 1,000, so $V$ follows bin 1 alone. $H$
# gains the constant $\ln 1000$, and its peaks stay put. Summing variances presumes that all bins
# share a unit, and that an error matters equally in each.
# ```
