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
# # Spectra as bins, bins as splines
#
# A climate model can take hours to give one planet's spectrum, and inferring a planet from its
# spectrum takes millions. Trehan, Knuth and Way (2025, arXiv:2510.08766) bridge the gap with a
# *surrogate*. They reduce a spectrum to a few bins, and treat each bin's height as a function of
# the planet's parameters:
#
# $$h_b = F_b(p_1, \dots, p_{30}). \tag{1}$$
#
# Their proof of concept has one parameter, $x$, and a spline for each $F_b$. This chapter builds the
# bins, the spline and its prior. The next four [fit it](02_fitting_splines.ipynb),
# [choose new runs](03_adaptive_exploration.ipynb) with it, [compare it](04_other_interpolators.ipynb)
# with other interpolators, and try it on [a real simulator](05_sbdart_sweep.ipynb).
# Equation and figure numbers are the paper's.

# %%
import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from exo_lib import spectra
from exo_lib.plots.style import BLACK, BLUE, GREY, ORANGE, new_figure, use_style
from exo_lib.spectra.pchip import ordered_knots, pchip

use_style()
rng = np.random.default_rng(0)

# %% [markdown]
# ## Warm-up: from a spectrum to bins
#
# The paper's figure 2 summarises a ROCKE-3D spectrum that is not public, so we draw a toy: a
# scattering slope with four water bands. A bin's height is the spectrum's mean between the bin's
# edges. `bin_spectra` does this for many spectra, and returns the table that every later step
# reads: a row for each run, with its parameters and then `bin_<micron>` columns.

# %%
wavelength = np.geomspace(0.35, 2.5, 2000)
bands = sum(
    depth * np.exp(-(((wavelength - centre) / (0.03 * centre)) ** 2))
    for centre, depth in [(0.94, 0.6), (1.13, 0.8), (1.38, 3), (1.87, 4)]
)
water = [0.1, 1.0, 10.0]
detailed = [(wavelength, (0.3 + 0.005 * wavelength**-4) * np.exp(-w * bands)) for w in water]
edges = np.geomspace(0.35, 2.5, 21)
table = spectra.bin_spectra({"water": water}, detailed, edges)
table.iloc[:, [0, 1, 2, 13, 14, 15]].round(3)

# %% mystnb={"figure": {"caption": "A detailed toy spectrum and its 20 bins, after the paper's figure 2."}, "image": {"alt": "A falling albedo curve with four absorption bands, and grey bars that follow its average."}}
figure = new_figure(6.4, 3)
axes = figure.subplots()
axes.stairs(table.iloc[1, 1:], edges, fill=True, color=GREY, alpha=0.4, label="20 bins")
axes.plot(*detailed[1], color=BLUE, label="Detailed")
axes.set(xlabel="Wavelength (µm)", ylabel="Albedo")
axes.legend()
figure

# %% [markdown]
# ## The Hermite basis
#
# The spline $g$ passes through its knots, $g(x_i) = f_i$ (equation 2), with a slope $d_i$ at each.
# Between two knots a distance $w = x_{i+1} - x_i$ apart, those four numbers fix a cubic:
#
# $$g(x) = f_i H_1(x) + f_{i+1} H_2(x) + d_i H_3(x) + d_{i+1} H_4(x). \tag{3}$$
#
# With $t = (x - x_i) / w$,
#
# $$H_1 = \varphi(1 - t), \quad H_2 = \varphi(t), \quad H_3 = -w\,\psi(1 - t), \quad
# H_4 = w\,\psi(t), \tag{4–7}$$
#
# $$\varphi(t) = 3t^2 - 2t^3, \qquad \psi(t) = t^3 - t^2. \tag{8, 9}$$


# %%
def basis(t, w):
    def phi(t):
        return 3 * t**2 - 2 * t**3

    def psi(t):
        return t**3 - t**2

    return np.array([phi(1 - t), phi(t), -w * psi(1 - t), w * psi(t)])


def hermite(knots, f, d, x):
    i = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    w = knots[i + 1] - knots[i]
    return np.sum([f[i], f[i + 1], d[i], d[i + 1]] * basis((x - knots[i]) / w, w), axis=0)


# %% mystnb={"figure": {"caption": "Each basis function carries one end's height or slope, and leaves the other three at zero."}, "image": {"alt": "Four cubics on the unit interval: one falls from one to zero, one rises, and two are small humps above and below zero."}}
x = np.linspace(0, 1, 401)
figure = new_figure(6.4, 3)
axes = figure.subplots()
for number, (curve, dashes) in enumerate(zip(basis(x, 1), ["-", "--", "-.", ":"], strict=True), 1):
    axes.plot(x, curve, dashes, label=f"$H_{number}$")
axes.set(xlabel="$t$", ylabel="Value, for $w = 1$")
axes.legend(loc="center left")
figure

# %% [markdown]
# ## Slopes that keep the shape
#
# The paper does not say how the slopes are chosen, yet they are what makes the spline a *PCHIP*, a
# piecewise cubic Hermite interpolating polynomial. We follow SciPy.
# Let $m_i$ be the slope of the straight line from knot $i$ to the next. Where that
# changes sign, the knot is a peak or a trough, and $d_i = 0$. Elsewhere $d_i$ is a weighted
# harmonic mean, which stays near the gentler side:
#
# $$\frac{a + b}{d_i} = \frac{a}{m_{i-1}} + \frac{b}{m_i}, \qquad
# a = 2 w_i + w_{i-1}, \quad b = w_i + 2 w_{i-1}.$$
#
# An end takes the slope of the parabola through its three nearest knots, held between zero and
# three times the end's own $m$.


# %%
def slopes(knots, f):
    w = np.diff(knots)
    m = np.diff(f) / w
    d = np.zeros(len(f))
    for i in range(1, len(f) - 1):
        if m[i - 1] * m[i] > 0:
            a, b = 2 * w[i] + w[i - 1], w[i] + 2 * w[i - 1]
            d[i] = (a + b) / (a / m[i - 1] + b / m[i])
    for end, inner in [(0, 1), (-1, -2)]:
        parabola = m[end] + w[end] * (m[end] - m[inner]) / (w[end] + w[inner])
        d[end] = np.clip(parabola, *sorted([0, 3 * m[end]]))
    return d


knots = np.sort(rng.random((6, 500)), axis=0)
knots[0], knots[-1] = 0, 1
heights = rng.random((6, 500))
pairs = list(zip(knots.T, heights.T, strict=True))
reference = np.transpose([PchipInterpolator(k, f)(x) for k, f in pairs])
by_hand = np.transpose([hermite(k, f, slopes(k, f), x) for k, f in pairs])
print(f"Largest difference from SciPy over {len(pairs)} random splines")
print(f"  this page:   {abs(by_hand - reference).max():.1e}")
print(f"  the library: {abs(pchip(knots, heights, x) - reference).max():.1e}")

# %% [markdown]
# The library's `pchip` evaluated all of those splines in one call. The same function compiles
# under JAX, which is where the next chapter's speed comes from.
#
# A PCHIP is monotone between neighbouring knots, so it never leaves the range of their heights.
# Bounds on the knots' heights therefore bound the whole curve.

# %% mystnb={"figure": {"caption": "Through the same knots, a cubic spline overshoots and a PCHIP does not."}, "image": {"alt": "Six points that form a step. The dashed cubic spline swings below and above the step, and the solid PCHIP stays within it."}}
k, f = np.array([0, 0.25, 0.45, 0.55, 0.75, 1]), np.array([0.1, 0.1, 0.15, 0.85, 0.9, 0.9])
figure = new_figure(6.4, 3)
axes = figure.subplots()
axes.plot(x, CubicSpline(k, f)(x), "--", color=ORANGE, label="Cubic spline")
axes.plot(x, hermite(k, f, slopes(k, f), x), color=BLUE, label="PCHIP")
axes.plot(k, f, "o", color=BLACK, label="Knots")
axes.set(xlabel="$x$", ylabel="Height")
axes.legend()
figure

# %% [markdown]
# ## A prior for free knots
#
# The paper pins the outer knots at 0 and 1, and lets $n = 4$ others move, at least $\Delta = 0.1$
# apart. It gives no prior. We take every allowed arrangement as equally likely, and the heights as
# uniform.
#
# Nested sampling wants that prior as a map from the unit cube. Remove the $n + 1$ compulsory gaps,
# and what remains are $n$ sorted uniform numbers $s_1 < \dots < s_n$. The largest of $k$ uniform
# numbers is distributed as $u^{1/k}$, and the rest are uniform beneath it. So, from the top down,
#
# $$s_k = s_{k+1}\, u_k^{1/k}, \quad s_{n+1} = 1, \qquad
# x_{k+1} = k \Delta + \bigl(1 - (n + 1) \Delta\bigr)\, s_k.$$
#
# This wastes no draw. Unlike sorting, it is also one to one, so it does not copy each mode of the
# posterior $n!$ times.

# %%
u = rng.random((4, 100_000))
order = np.arange(1, 5)[:, None]
s = np.cumprod((u ** (1 / order))[::-1], axis=0)[::-1]
direct = 0.1 * order + 0.5 * s

trials = np.sort(rng.random((4, 1_000_000)), axis=0)
kept = trials[:, np.diff(trials, axis=0, prepend=0, append=1).min(axis=0) >= 0.1]
print(f"Rejection keeps {kept.size / trials.size:.1%} of its draws.")
print("The library's transform is the same:", np.allclose(ordered_knots(u, 0.1)[1:-1], direct))

# %% mystnb={"figure": {"caption": "The prior of each inner knot, by the transform (filled) and by rejection (lines)."}, "image": {"alt": "Four overlapping humps from left to right, each outlined closely by a black line."}}
figure = new_figure(6.4, 3)
axes = figure.subplots()
cells = np.linspace(0, 1, 51)
for number, (ours, theirs) in enumerate(zip(direct, kept, strict=True), 2):
    axes.hist(ours, cells, density=True, alpha=0.5, label=f"$x_{number}$")
    axes.hist(theirs, cells, density=True, histtype="step", color=BLACK)
axes.set(xlabel="Position of the knot", ylabel="Prior density")
axes.legend(ncols=4, loc="upper center")
figure

# %% [markdown]
# ## Exercises
#
# **1.** Derive the share of draws that rejection keeps. What is it for eight knots in all?
#
# ```{dropdown} Solution
# The allowed arrangements are sorted points in an interval shortened from 1 to $1 - (n+1)\Delta$,
# so the share is $(1 - (n+1)\Delta)^n$. That is $0.5^4$ here, and $0.3^6$, less than one in a
# thousand, for eight knots.
# ```
#
# **2.** Show that a cubic that rises from 0 to 1 over $0 \le t \le 1$, and ends flat, overshoots
# if it starts with a slope above 3.
#
# ```{dropdown} Solution
# By equation 3, $g = \varphi(t) + d\, t (1 - t)^2$, so $1 - g = (1 - t)^2 (1 + 2t - d\,t)$. The
# last factor is negative near $t = 1$ exactly when $d > 3$. This is the limit on the end slopes.
# ```
