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
# # The alternatives, measured
#
# Section 4 of Trehan, Knuth and Way (2025) sets aside several simpler methods by argument. This
# chapter runs each on the paper's own six and nine runs, beside the free-knot spline.

# %%
import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline, PchipInterpolator, RBFInterpolator

from exo_lib import spectra
from exo_lib.plots.style import BLACK, BLUE, RED, new_figure, use_style

use_style()

# %% [markdown]
# ## Warm-up: two points at a time
#
# Linear interpolation joins neighbouring runs:
#
# $$y(x) = y_1 + \frac{y_2 - y_1}{x_2 - x_1} (x - x_1). \tag{10}$$
#
# What the paper calls logarithmic interpolation is
#
# $$y(x) = y_1 \left(\frac{x}{x_1}\right)^{\log(y_2 / y_1) / \log(x_2 / x_1)}. \tag{11}$$
#
# The paper recommends it for quantities that change exponentially. It is a power law: a straight
# line when *both* axes are logarithmic. It needs positive $x$ and $y$.


# %%
def neighbours(x, y, at):
    i = np.clip(np.searchsorted(x, at) - 1, 0, len(x) - 2)
    return x[i], x[i + 1], y[i], y[i + 1]


def linear(x, y, at):
    x1, x2, y1, y2 = neighbours(x, y, at)
    return y1 + (y2 - y1) / (x2 - x1) * (at - x1)


def power_law(x, y, at):
    x1, x2, y1, y2 = neighbours(x, y, at)
    return y1 * (at / x1) ** (np.log(y2 / y1) / np.log(x2 / x1))


ends, between = np.array([1.0, 4.0]), np.linspace(1, 4, 50)
for name, f in {"x^2": np.square, "log(1 + x)": np.log1p, "exp(x)": np.exp}.items():
    worst = abs(power_law(ends, f(ends), between) / f(between) - 1).max()
    print(f"Equation 11 on {name}: largest relative error {worst:.1%}")

# %% [markdown]
# ## All runs at once
#
# - A **cubic spline** has its knots at the runs, and a continuous second derivative.
# - A **PCHIP through the runs** is the spline of [the first chapter](01_splines.ipynb), with nothing left free.
# - **Regression** fits a straight line by least squares.
# - **Multivariate interpolation** names a family. We take its usual member for scattered points,
#   the thin-plate radial basis function.
# - **Shepard's method** (the paper's "Shepherd") averages the runs with weights
#   $w_i \propto |x - x_i|^{-p}$. The paper describes $p = 1$.


# %%
def shepard(x, y, at, p=1):
    weights = np.maximum(abs(at[:, None] - x), 1e-12) ** -p
    return weights @ y / weights.sum(axis=1)


methods = {
    "Linear": linear,
    "Power law": power_law,
    "Cubic spline": lambda x, y, at: CubicSpline(x, y)(at),
    "PCHIP through the runs": lambda x, y, at: PchipInterpolator(x, y)(at),
    "Regression": lambda x, y, at: np.polyval(np.polyfit(x, y, 1), at),
    "Thin plate": lambda x, y, at: RBFInterpolator(x[:, None], y)(at[:, None]),
    "Shepard": shepard,
}

# %% [markdown]
# ## The contest
#
# We score each method between the outer runs, so that none has to extrapolate. The score is the
# root mean square error over all six bins.

# %%
six = [0.05, 0.30, 0.35, 0.65, 0.70, 0.95]
designs = {"6 runs": six, "9 runs": sorted([*six, 0.15, 0.51, 0.85])}
grid = np.linspace(0.05, 0.95, 181)
truth = spectra.paper_table(grid).iloc[:, 1:].to_numpy()
paper = {"noise": 0.001, "bounds": {"x": (0, 1)}, "height_bounds": (0, 1.5), "live_points": 300}

predictions = {}
for label, design in designs.items():
    runs = spectra.paper_table(design)
    x, *bins = runs.to_numpy().T
    predictions[label] = {
        name: np.transpose([method(x, y, grid) for y in bins]) for name, method in methods.items()
    }
    predictions[label]["Free-knot PCHIP"] = spectra.fit(runs, **paper).moments(grid[:, None])[0]

scores = pd.DataFrame(
    {
        label: {name: np.sqrt(np.mean((mean - truth) ** 2)) for name, mean in means.items()}
        for label, means in predictions.items()
    }
)
for label in designs:
    rank = scores[label].rank()["Free-knot PCHIP"]
    print(f"{label}: {scores[label].idxmin()} wins; the free-knot PCHIP is {rank:.0f} of 8.")
scores.sort_values("9 runs").round(4)

# %% mystnb={"figure": {"caption": "Each method on bin 3, from six runs. The truth is dashed."}, "image": {"alt": "Eight panels. The splines follow the cosine, regression is a straight line, and Shepard's method sags towards the mean between runs."}}
figure = new_figure(8, 4.2)
panels = figure.subplots(2, 4, sharex=True, sharey=True).flat
for axes, (name, mean) in zip(panels, predictions["6 runs"].items(), strict=True):
    axes.plot(grid, truth[:, 2], "--", color=RED, linewidth=1)
    axes.plot(grid, mean[:, 2], color=BLUE)
    axes.plot(six, spectra.paper_table(six)["bin_3"], "o", color=BLACK)
    axes.set_title(name, size=9)
figure.supxlabel("$x$")
figure.supylabel("Height of bin 3")
figure

# %% [markdown]
# The paper's objections to regression and to Shepard's method hold. So does its remark that cubic
# splines are more accurate on smooth data, and these functions are very smooth. With as many knots
# as runs, the free-knot spline's mean is pulled towards the middle of its prior in every gap, and
# even straight lines do better.
#
# What the free knots buy is the error bar, which none of the others has, and with it the choice of
# the next run. The [Gaussian process](06_emulator.ipynb) (`--model gp`) has error bars too, and
# is the better tool for a smooth simulator.
#
# ## Exercises
#
# **1.** Repeat the contest for a step, $y = 0.5 + 0.4 \tanh(50 (x - 0.5))$. Which methods leave
# the range 0.1 to 0.9?
#
# ````{dropdown} Solution
# The cubic spline and the thin plate ring on both sides of the step, and the regression line runs
# past its ends. The others cannot leave the range of the runs.
#
# ```python
# x = np.array(designs["9 runs"])
# y = 0.5 + 0.4 * np.tanh(50 * (x - 0.5))
# {name: np.ptp(method(x, y, grid)).round(3) for name, method in methods.items()}
# ```
# ````
#
# **2.** Change equation 11 so that it is exact for an exponential.
#
# ```{dropdown} Solution
# Take the logarithm of $y$ alone, and apply equation 10:
# $y = y_1 (y_2 / y_1)^{(x - x_1) / (x_2 - x_1)}$.
# ```
