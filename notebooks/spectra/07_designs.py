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
# # Choosing runs in many dimensions
#
# With one parameter, the next run goes where the plotted variance peaks. With 22 there is no plot,
# but the rule survives. This chapter derives it for a batch, watches it work in two dimensions, and
# measures it on SBDART against its natural rival, a Sobol design.

# %%
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from exo_lib import spectra
from exo_lib.plots.style import BLACK, BLUE, GREY, ORANGE, new_figure, use_style

use_style()

# %% [markdown]
# ## Warm-up: a batch by hand
#
# With no runs there is nothing to adapt to, so we start with a *Sobol sequence*, which spreads
# points evenly and can be extended at any time. After that, the most informative run is the one
# whose outcome is least certain. A Gaussian's entropy is $\frac12\ln 2\pi e\,s^2$, so that is the
# run with the largest variance.
#
# The top eight variances, though, are neighbours on a peak or two. The cure is
# [the same as for one parameter](03_adaptive_exploration.ipynb#a-batch-of-runs): a Gaussian's
# covariance $C$ after a run at $x_*$ does not depend on what the run gives:
#
# $$C'(x, x') = C(x, x') - \frac{C(x, x_*)\,C(x_*, x')}{C(x_*, x_*)}.$$
#
# So we can allow for each pick before any simulation has been made.

# %% mystnb={"figure": {"caption": "Eight picks (crosses) after twelve Sobol runs (black), over the standard deviation that those runs leave."}, "image": {"alt": "Two unit squares. On the left the eight picks crowd into the corners; on the right they spread round the edges."}}
square = {"gas": (0, 1), "cloud": (0, 1)}
start = spectra.sobol_design(square, 12)
mesh = np.stack(np.meshgrid(*[np.linspace(0, 1, 31)] * 2), axis=-1).reshape(-1, 2)
points = np.vstack([start, mesh])
covariance = np.exp(-cdist(points, points, "sqeuclidean") / 0.15)


def after(covariance, pick):
    return covariance - np.outer(covariance[pick], covariance[pick]) / covariance[pick, pick]


for run in range(len(start)):
    covariance = after(covariance, run)
variance = np.maximum(covariance.diagonal(), 0)
batches = {"the largest variances": np.argsort(-variance)[:8], "each pick allowed for": []}
for _ in range(8):
    batches["each pick allowed for"].append(pick := covariance.diagonal().argmax())
    covariance = after(covariance, pick)

figure = new_figure(7.5, 3.4)
panels = figure.subplots(1, 2, sharey=True)
for axes, (name, picks) in zip(panels, batches.items(), strict=True):
    shades = axes.tricontourf(*mesh.T, np.sqrt(variance[len(start) :]), cmap="Blues")
    axes.plot(start["gas"], start["cloud"], "o", color=BLACK)
    axes.plot(*points[picks].T, "X", color=ORANGE, mec=BLACK, ms=9, clip_on=False)
    axes.set(title=name, xlabel="Parameter 1", aspect="equal")
panels[0].set_ylabel("Parameter 2")
figure.colorbar(shades, label="Standard deviation (prior = 1)")
figure

# %% [markdown]
# ## The library's loop
#
# `suggest` does the same with [the fitted kernels](06_emulator.ipynb), and sums the variance over bins, each in units of
# its own spread. Because the kernels' warps are learned, it finds out *where* the spectrum changes
# fast. In this toy planet the gas does nothing until it is abundant.

# %%
wavelengths = np.linspace(0.5, 2.0, 6)


def simulate(points):
    gas, cloud = points[["gas"]].to_numpy(), points[["cloud"]].to_numpy()
    depth = 10 ** (6 * gas - 5) * wavelengths**2
    albedo = 0.3 * (1 - cloud**2) * np.exp(-depth) + 0.7 * cloud**2 * np.exp(-depth / 5)
    return points.join(pd.DataFrame(albedo, columns=[f"bin_{w:.1f}" for w in wavelengths]))


test = simulate(spectra.sobol_design(square, 1024, seed=99))


def nrmse(model):
    true = test.filter(like="bin_")
    return np.sqrt(((model.predict(test)[true.columns] - true) ** 2 / true.var()).mean(axis=None))


rows = []
for seed in range(3):
    table = simulate(spectra.sobol_design(square, 12, seed))
    for _ in range(2):
        picks = spectra.fit(table, bounds=square).suggest(10, seed=seed)
        table = pd.concat([table, simulate(picks)], ignore_index=True)
    designs = {"adaptive": table, "Sobol": simulate(spectra.sobol_design(square, 32, seed))}
    rows.append({name: nrmse(spectra.fit(runs, bounds=square)) for name, runs in designs.items()})
pd.DataFrame(rows).rename_axis(index="seed", columns="NRMSE from 32 runs").round(4)

# %% mystnb={"figure": {"caption": "The last seed's designs of 32 runs, over contours of the albedo at 2 µm. Crosses are the emulator's picks."}, "image": {"alt": "The adaptive runs gather at high gas abundance and along the edges, while the Sobol runs cover the square evenly."}}
figure = new_figure(7.0, 3.4)
panels = figure.subplots(1, 2, sharey=True)
for axes, (name, runs) in zip(panels, designs.items(), strict=True):
    axes.tricontour(test["gas"], test["cloud"], test["bin_2.0"], colors=GREY, linewidths=0.6)
    fixed = 12 if name == "adaptive" else len(runs)
    axes.plot(runs["gas"][:fixed], runs["cloud"][:fixed], "o", color=BLACK)
    axes.plot(runs["gas"][fixed:], runs["cloud"][fixed:], "X", color=ORANGE, mec=BLACK, ms=8)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), aspect="equal")
    axes.set(title=name, xlabel="Gas (scaled logarithm)")
panels[0].set_ylabel("Cloud (scaled)")
figure

# %% [markdown]
# ## SBDART's 22 parameters
#
# `python -m benchmarks.emulator_designs` starts from 100 Sobol runs and adds 200 more, either as
# two batches of suggestions or by continuing the sequence. It needs the simulator and some
# minutes, so we read its results. Both designs are scored on the same 500 random runs.

# %% mystnb={"figure": {"caption": "Held-out error on SBDART. Both designs start from the same 100 Sobol runs."}, "image": {"alt": "Error falls with the number of runs for both designs, and the Sobol design ends lower."}}
results = Path("../../benchmarks/results/emulator_designs.json")
fits = pd.DataFrame(json.loads(results.read_text())["fits"]).query("start == 0")
figure = new_figure(5.5, 3.5)
axes = figure.subplots()
for name, line in fits.groupby("design"):
    style, color = ("o-", BLUE) if name == "adaptive" else ("s--", ORANGE)
    axes.plot(line["runs"], line["nrmse"], style, color=color, label=name)
axes.set(xlabel="Runs", ylabel="Held-out NRMSE", ylim=(0, 1.1 * fits["nrmse"].max()))
axes.legend()
figure

# %%
means = fits.groupby(["runs", "design"])[["nrmse", "coverage"]].mean()
final = means.loc[fits["runs"].max(), "nrmse"]
print(f"The adaptive design's last error is {final['adaptive'] / final['Sobol']:.0%} of Sobol's.")
means.unstack().dropna().round(3)

# %% [markdown]
# What paid in two dimensions does not pay here. The likely cause is that in 22 dimensions the least
# certain points lie in the corners of the range, far from any typical planet, and that batches this
# large leave the kernels little chance to learn between picks. This is one trial, so it shows only
# roughly the size of the effect. With many parameters and few runs, prefer a Sobol design unless the corners matter.
#
# ## Exercises
#
# **1.** Your simulator can run only the nodes of a coarse grid. Choose five of them.
#
# ```{dropdown} Solution
# `spectra.fit(table, bounds=square).suggest(5, candidates=mesh)`. The same conditioning runs over
# your list, and rows already in the table are passed over.
# ```
#
# **2.** Show that the greedy batch's total entropy is the sum of the entropies of its picks, each at
# the moment that it was made.
#
# ```{dropdown} Solution
# The batch's entropy is $\frac12\ln\det 2\pi e\,C$ over its points. The update above is one step of
# a Cholesky factorisation of $C$, whose pivots are the variances at the moment of each pick, and a
# determinant is the product of its pivots.
# ```
#
# **3.** Replace the depth by `gas * wavelengths**2`, which changes at the same pace everywhere. Does
# adapting still pay?
#
# ```{dropdown} Solution
# Yes: rerun the loop. There is now no steep region to find, but the picks still go to the edges of
# the range, which a Sobol design never reaches.
# ```
