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
# # An emulator for many parameters
#
# Trehan, Knuth and Way (2025) aim at 20 bins and about 30 parameters, and stop at one. [Splines](05_sbdart_sweep.ipynb)
# cannot follow: six knots along each of 22 parameters make a mesh of $6^{22}$ nodes. A *Gaussian
# process* needs no mesh, only a rule for how alike two runs should be. This chapter builds one,
# shows why the library adds what it adds, and tries it on SBDART and on a 30-parameter function.

# %%
import json
from pathlib import Path

import numpy as np
import pandas as pd

from exo_lib import spectra
from exo_lib.plots import plot_sensitivity, plot_validation
from exo_lib.plots.style import BLACK, BLUE, ORANGE, new_figure, use_style
from exo_lib.spectra.sbdart import BIN_NAMES, BOUNDS

use_style()
root = Path("../..")

# %% [markdown]
# ## Warm-up: one bin, one parameter
#
# Take the heights $y$ at any set of points to be jointly Gaussian. Their covariance, the *kernel*,
# falls with the distance $r$ between the points in units of a length scale $\ell$. We use Matérn's
# with index 5/2:
#
# $$k(x, x') = \left(1 + \sqrt5\,r + \tfrac53 r^2\right) e^{-\sqrt5\,r}, \qquad r = |x - x'| / \ell.$$
#
# With $K$ the kernel between the runs and $k_*$ that between the runs and a new point, conditioning
# gives the prediction $\mu$ and its variance $s^2$. The density of the runs themselves, the *marginal
# likelihood* $Z$, says which kernel suits them:
#
# $$\mu = k_*^\top K^{-1} y, \qquad s^2 = 1 - k_*^\top K^{-1} k_*, \qquad
# \ln Z = -\tfrac12 y^\top K^{-1} y - \tfrac12 \ln\det 2\pi K.$$


# %%
def matern(a, b, length):
    r = np.sqrt(5) * np.abs(a[:, None] - b) / length
    return (1 + r + r**2 / 3) * np.exp(-r)


def condition(x, y, new, length):
    between_runs, to_new = matern(x, x, length) + 1e-10 * np.eye(len(x)), matern(x, new, length)
    gain = np.linalg.solve(between_runs, to_new)
    log_z = -(y @ np.linalg.solve(between_runs, y) + np.linalg.slogdet(2 * np.pi * between_runs)[1])
    return gain.T @ y, np.sqrt(np.maximum(1 - np.sum(gain * to_new, axis=0), 0)), log_z / 2


# %% [markdown]
# Our bin is the light that passes a gas, $e^{-\tau}$, and the parameter is $\log_{10}\tau$. The
# curve is flat, then steep, then flat, and no single length scale suits all of it. So we also let
# the marginal likelihood choose a *warp* of the parameter, $w(u) = (e^{cu} - 1)/(e^c - 1)$.

# %% mystnb={"figure": {"caption": "Seven runs on the true curve, and the 95% band of the best Gaussian process without and with a warp."}, "image": {"alt": "Two panels with the same falling curve. Without the warp the band is wide all along; with it the band is thin on the flat part and very wide in the last gap."}}
grid, runs = np.linspace(0, 1, 200), np.linspace(0, 1, 7)
truth, heights = (np.exp(-(10 ** (3.5 * u - 3))) for u in (grid, runs))
centre, spread = heights.mean(), heights.std()


def attempt(length, c):
    warped = [np.expm1(c * u) / np.expm1(c) for u in (runs, grid)]
    return condition(warped[0], (heights - centre) / spread, warped[1], length)


figure = new_figure(7.5, 3.0)
panels = figure.subplots(1, 2, sharey=True)
for axes, name, bends in zip(panels, ("no warp", "warp"), ([1e-6], range(1, 9)), strict=True):
    fits = [attempt(length, c) for length in np.geomspace(0.05, 5, 40) for c in bends]
    mean, sd, log_z = max(fits, key=lambda fit: fit[2])
    mean, sd = centre + spread * mean, spread * sd
    axes.fill_between(3.5 * grid - 3, mean - 1.96 * sd, mean + 1.96 * sd, color=BLUE, alpha=0.4)
    axes.plot(3.5 * grid - 3, truth, color=BLACK, lw=0.8)
    axes.plot(3.5 * runs - 3, heights, "o", color=ORANGE)
    axes.set_title(
        f"{name}: ln Z = {log_z:.1f}, rms error {np.sqrt(np.mean((mean - truth) ** 2)):.4f}",
        size=10,
    )
    axes.set_xlabel("log₁₀ optical depth")
panels[0].set_ylabel("Transmission")
figure

# %% [markdown]
# The warp wins the marginal likelihood by far, and it learns that the flat part is safe and the
# steep part is not. But compare the errors: it has stretched the last gap so wide that seven runs
# no longer bridge it. A warp pays where runs are many or can be placed where it asks. The library
# therefore puts a prior on its warps, and nearly switches them off on a grid with few levels.
#
# ## From one parameter to 22
#
# In many dimensions $r^2 = \sum_j (w_j(x_j) - w_j(x'_j))^2 / \ell_j^2$. Each parameter has its own
# warp and length scale, and one that does not matter gets a long one. The library adds four things.
#
# 1. **A kernel for each bin**, because ozone matters in the visible and methane in the infrared. Each
#    is the sum of two or three Matérn terms, so that a trend and its detail have their own scales.
# 2. **A prior that ties the bins together.** A hundred runs cannot fix so many numbers for each bin, so
#    each number is a part common to all bins plus a small part that drifts with wavelength.
# 3. **Square roots of the heights**, which tame deep absorption bands and keep albedos positive.
# 4. **Calibration.** The formula for $s$ takes the kernel as known, which it is not. Kernels
#    are learned again without a fifth of the runs, and their errors on that fifth scale the bars.
#
# We fit 100 runs and score on 500 others. The *NRMSE* is the rms error over the spread of the true
# heights, averaged in square over bins, so that always guessing the mean scores 1.

# %%
train, test = (pd.read_csv(root / f"data/spectra/sbdart_{name}.csv") for name in ("train", "test"))
model = spectra.fit(train[:100], bounds=BOUNDS)


def report(model, test):
    predicted, true = model.predict(test), test.filter(like="bin_").to_numpy()
    error = predicted.filter(like="bin_").to_numpy() - true
    covered = np.abs(error) < 1.96 * predicted.filter(regex="^sd_").to_numpy()
    nrmse = np.sqrt(np.mean(error**2 / true.var(axis=0)))
    print(f"new runs:         NRMSE {nrmse:.3f}, coverage {covered.mean():.1%}")
    print(
        "cross-validation: NRMSE {cv_nrmse:.3f}, coverage {cv_coverage:.1%}".format(**model.report)
    )


report(model, test)

# %% [markdown]
# The fit's own estimate needs no further simulation. It leans to the pessimistic side, since its
# kernels had fewer runs to learn from.

# %% mystnb={"figure": {"caption": "Cross-validation on 100 runs: every height, then each bin's error and coverage."}, "image": {"alt": "Predicted against simulated albedo follows the diagonal. The error is largest in the infrared bins, and coverage is near 95%."}}
plot_validation(model)

# %% [markdown]
# More runs help quickly. `data/spectra/sbdart_emulator` holds the fit to all 1,000, and the table
# comes from `python -m benchmarks.emulator_accuracy`. Its last rows are for another simulator's
# table, the giant planets of Batalha et al. (2018).

# %%
measured = json.loads((root / "benchmarks/results/emulator_accuracy.json").read_text())
pd.DataFrame(measured["tables"]).set_index(["table", "runs"])[["nrmse", "coverage"]].round(3)

# %% mystnb={"figure": {"caption": "Three unseen planets, and the 95% bands of emulators fitted to 100 and 1,000 runs."}, "image": {"alt": "Three spectra, each inside a wide band and a much narrower one."}}
full = spectra.load(root / "data/spectra/sbdart_emulator")
figure = new_figure(8.0, 3.0)
panels, wavelengths = figure.subplots(1, 3, sharey=True), full.table.wavelengths
for row, axes in enumerate(panels):
    for emulator, color, alpha in (model, ORANGE, 0.4), (full, BLUE, 0.8):
        mean, sd = np.split(emulator.predict(test[row : row + 1]).to_numpy()[0, len(BOUNDS) :], 2)
        band = mean - 1.96 * sd, mean + 1.96 * sd
        label = f"{len(emulator.table.x)} runs"
        axes.fill_between(wavelengths, *band, color=color, alpha=alpha, lw=0, label=label)
    axes.plot(wavelengths, test.loc[row, BIN_NAMES], ".", color=BLACK, label="SBDART")
    axes.set_xlabel("Wavelength (µm)")
panels[0].set_ylabel("Plane albedo")
panels[0].legend()
figure

# %% [markdown]
# ### Which parameters matter where
#
# Redraw one parameter, keep the others, and see how far a bin moves. Half the mean square of that
# change, over the bin's variance, is Sobol's *total index*. The emulator was told no physics, so
# each gas's bands in this figure are a check on it.

# %% mystnb={"figure": {"caption": "Total indices of the 1,000-run emulator. The colour scale is a square root."}, "image": {"alt": "A map of 22 parameters by 20 bins. Snow and cloud rule the visible, and water, carbon dioxide and methane light up single infrared bins."}}
plot_sensitivity(full)

# %% [markdown]
# ## Thirty parameters
#
# Our test function is a surface and a cloud seen through 28 gases. Each gas has one band, and each
# is weaker than the last. Here all 30 parameters matter to some degree, and we know the truth.

# %%
bounds = {"surface": (0.05, 0.6), "cloud": (0, 1)} | {f"gas_{i}": (-2, 0) for i in range(28)}
centres = np.linspace(0.5, 2.5, 10)
positions = np.random.default_rng(0).uniform(0.5, 2.5, (28, 1))
bands = 2 * 0.85 ** np.arange(28)[:, None] * np.exp(-(((centres - positions) / 0.2) ** 2))


def simulate(points):
    depth = 10 ** points.filter(like="gas_").to_numpy() @ bands
    surface, cloud = points[["surface"]].to_numpy(), points[["cloud"]].to_numpy()
    albedo = (1 - cloud) * surface * np.exp(-depth) + 0.7 * cloud * np.exp(-0.3 * depth)
    return points.join(pd.DataFrame(albedo, columns=[f"bin_{c:.2f}" for c in centres]))


large = spectra.fit(simulate(spectra.sobol_design(bounds, 128)), bounds=bounds)
report(large, simulate(spectra.sobol_design(bounds, 512, seed=1)))

# %% [markdown]
# This works because few parameters matter to any one bin, and smoothly. Thirty parameters that all
# interact strongly would defeat any emulator at this budget, and `cv_nrmse` near 1 would say so.
#
# ## Exercises
#
# **1.** In the warm-up, set the length scale to 0.02 and then to 5. What happens to the band?
#
# ```{dropdown} Solution
# Call `attempt(0.02, 1e-6)` and `attempt(5, 1e-6)`. At 0.02 the runs say nothing about each other:
# between them the mean returns to `centre` and the band to its full width. At 5 the band is far
# narrower than the error. The third value returned, $\ln Z$, is lower in both cases than at the best
# length, which is how the fit avoids both.
# ```
#
# **2.** Spoil one run with `table = train[:100].copy()` and `table.loc[41, BIN_NAMES] *= 3`, and fit
# again. Does the emulator notice?
#
# ```{dropdown} Solution
# Look at `spectra.fit(table, bounds=BOUNDS).report["suspect_rows"]`, which counts rows from one. A
# run is named only if it misses by many error bars, so the sparser the table, the worse a run must
# be. Named runs are kept: only you can tell a failed simulation from a sharp feature.
# ```
#
# **3.** Which gases of the test function could be held fixed at a cost of under 0.1% of any bin's
# variance?
#
# ```{dropdown} Solution
# `large.sensitivity.max(axis=1).loc[lambda share: share < 0.001]`. Compare it with
# `bands.max(axis=1)`: a gas is weak if it comes late in the list or its band falls between bins.
# ```
