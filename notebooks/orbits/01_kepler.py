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
# # From Kepler's equation to the sky
#
# An image of a planet gives two numbers: its offsets east and north of its star. An orbit fit asks
# which ellipses pass through a few such points at the right times. This chapter builds the model
# that every later one uses, checks the library's fast version against it, and meets the two things
# that make the fit hard: a mirror image, and thin curved posteriors.

# %%
import jax
import numpy as np
import pandas as pd
from scipy.optimize import brentq

from exo_lib import orbits, plots
from exo_lib.orbits.constants import AU_PER_DAY, PERIOD_DAYS, TAU_EPOCH
from exo_lib.orbits.dates import mjd_to_year
from exo_lib.orbits.kepler import Elements, Orbit, solve_kepler
from exo_lib.plots.style import BLACK, BLUE, ORANGE, new_figure

# The fitting functions do this for themselves. The bare JAX kernels below leave it to us.
jax.config.update("jax_enable_x64", True)
plots.use_style()
rng = np.random.default_rng(0)

# %% [markdown]
# ## Warm-up: Kepler's equation
#
# A body on an ellipse of semi-major axis $a$ and eccentricity $e$, about a total mass $M$, has the
# period $P = 2\pi\sqrt{a^3 / GM}$. Its *mean anomaly* grows evenly with time,
#
# $$\mathcal M = 2\pi\left(\frac{t - t_\mathrm{ref}}{P} - \tau\right),$$
#
# where $\tau$ is the date of periastron, in periods after $t_\mathrm{ref}$. Its place on the ellipse
# is given by the *eccentric anomaly* $E$, which solves
#
# $$\mathcal M = E - e \sin E.$$
#
# There is no closed form. But the right side rises steadily, so a bracketing search cannot fail.


# %%
@np.vectorize
def eccentric_anomaly(mean, ecc):
    mean = mean - 2 * np.pi * np.round(mean / (2 * np.pi))
    return brentq(lambda E: E - ecc * np.sin(E) - mean, -np.pi, np.pi, xtol=1e-15, maxiter=500)


# %% [markdown]
# A fit solves this equation tens of millions of times, so the library's `solve_kepler` has no loop.
# It starts from the cubic approximation of Markley (1995) and makes one high-order correction. It
# returns $\sin E$ and $1 - \cos E$, which is all that a position needs. Solvers tend to fail near
# periastron when $e$ is near 1, where $E$ rises almost vertically, so we test it hardest there.

# %% mystnb={"figure": {"caption": "Left: the solution of Kepler's equation. Right: how far the library's sin E and cos E are from SciPy's. Differences below 10⁻¹⁶ are drawn at that level."}, "image": {"alt": "On the left, curves of eccentric against mean anomaly that steepen at zero as the eccentricity nears one. On the right, differences between the two solvers, which stay many orders of magnitude below any measurement's error."}}
mean = np.geomspace(1e-9, np.pi, 200)
figure = new_figure(8, 3.3)
left, right = figure.subplots(1, 2)
worst = {}
for ecc, line in zip((0.1, 0.6, 0.99, 1.0), ("-", "--", "-.", ":"), strict=True):
    exact = eccentric_anomaly(mean, ecc)
    sine, versine = map(np.asarray, solve_kepler(mean, np.full_like(mean, ecc)))
    error = np.hypot(sine - np.sin(exact), 1 - versine - np.cos(exact))
    worst[ecc] = error.max()
    left.plot(mean, exact, line, label=f"e = {ecc}")
    right.loglog(mean, np.maximum(error, 1e-16), line, linewidth=1)
left.set(xlabel="Mean anomaly (rad)", ylabel="Eccentric anomaly (rad)")
right.set(xlabel="Mean anomaly (rad)", ylabel="Difference from SciPy")
left.legend()
figure

# %%
for ecc, error in worst.items():
    print(f"e = {ecc:<4}  largest difference {error:.0e}")

# %% [markdown]
# The difference grows in the corner because $E - e \sin E$ there subtracts nearly equal numbers,
# which costs both solvers digits.
#
# ## The orbit on the sky
#
# In its own plane, with the star at the origin and periastron along $X$, the companion is at
#
# $$X = a(\cos E - e), \qquad Y = a\sqrt{1 - e^2}\,\sin E.$$
#
# Three rotations put that plane on the sky. Turn by the argument of periastron $\omega$ within the
# plane. Tilt by the inclination $i$ about the line of nodes. Then turn that line to the position
# angle $\Omega$, from north through east. With complex numbers, each turn is one product. An offset
# in au times the parallax in mas is an offset in mas.


# %%
def place(elements, mass, epochs):
    """East, north and away from us, in au."""
    sma, ecc, inc, aop, pan, tau = elements
    period = PERIOD_DAYS * np.sqrt(sma**3 / mass)
    E = eccentric_anomaly(2 * np.pi * ((epochs - TAU_EPOCH) / period - tau), ecc)
    plane = sma * (np.cos(E) - ecc + 1j * np.sqrt(1 - ecc**2) * np.sin(E)) * np.exp(1j * aop)
    sky = (plane.real + 1j * plane.imag * np.cos(inc)) * np.exp(1j * pan)
    return np.array([sky.imag, sky.real, plane.imag * np.sin(inc)])


@jax.jit
def library_state(elements, mass, epochs):
    return Orbit.from_elements(elements, mass).state(epochs)


example, mass = Elements(sma=10.0, ecc=0.5, inc=1.0, aop=0.8, pan=2.0, tau=0.2), 1.5
epochs = TAU_EPOCH + np.linspace(0, PERIOD_DAYS * np.sqrt(example.sma**3 / mass), 241)
gap = np.abs(place(example, mass, epochs) - np.array(library_state(example, mass, epochs)[0]))
print(f"The library's positions differ from ours by at most {gap.max():.0e} au.")

# %% [markdown]
# ### The mirror
#
# Reflect the orbit in the plane of the sky. Every image stays the same, and every radial velocity
# changes sign. In elements, the reflection adds 180° to both $\omega$ and $\Omega$.

# %% mystnb={"figure": {"caption": "An orbit and its mirror image. The points are evenly spaced in time, so they crowd where the companion is slow."}, "image": {"alt": "On the left, two ellipses on the sky that coincide exactly. On the right, their radial velocities, which are equal and opposite."}}
mirror = example._replace(aop=example.aop + np.pi, pan=example.pan + np.pi)
figure = new_figure(8, 3.4)
left, right = figure.subplots(1, 2)
for label, elements, marker, line in ("orbit", example, "o", "-"), ("mirror", mirror, "x", "--"):
    (east, north, _), (_, _, away) = np.array(library_state(elements, mass, epochs))
    left.plot(east[::8], north[::8], marker, markersize=6)
    right.plot(mjd_to_year(epochs), away * AU_PER_DAY, line, label=label)
left.plot(0, 0, "*", color=BLACK, markersize=10)
left.set(xlabel="East (au)", ylabel="North (au)", aspect="equal")
left.invert_xaxis()
right.set(xlabel="Year", ylabel="Radial velocity (km/s)")
right.legend()
figure

# %% [markdown]
# So a posterior from positions alone always has two equal modes. The library samples one and
# reflects half of the draws at the end. A single good radial velocity breaks the tie.
#
# ## A real short arc: GJ 504 b
#
# Most imaged companions have been followed for a few years of an orbit that takes centuries. Each
# row of the table adds a Gaussian term to the log-likelihood, here in separation $\rho$ and position
# angle $\phi$:
#
# $$\ln L = \text{constant} - \frac{\chi^2}{2}, \qquad \chi^2 = \sum_k
#   \frac{(\rho_k - \rho(t_k))^2}{\sigma_{\rho,k}^2} + \frac{(\phi_k - \phi(t_k))^2}{\sigma_{\phi,k}^2}.$$
#
# `fit_orbit` draws from the posterior under the [default priors](../../book/reference/fit.md#priors).
# [The next chapter](02_tempering.ipynb) shows how. Here we look at the shape of the answer. The
# [conventions](../../book/conventions.md#elements) match its names, such as `sma`, to our symbols.

# %%
fit = orbits.fit_orbit(
    "../../data/orbits/GJ504.csv", mass=(1.22, 0.08), parallax=(56.95, 0.26), ess=2000
)
fit

# %% mystnb={"figure": {"caption": "Orbits drawn from the posterior of GJ 504 b, and a close view of the measurements in their one-sigma ellipses."}, "image": {"alt": "Many very different ellipses around a star, all passing through one short arc of measured positions."}}
plots.sky_plot(fit)

# %% [markdown]
# ## Why walkers move in position and velocity
#
# A short arc measures four things well: where the companion is, and how fast it crosses the sky.
# None of the six elements is among them, so in elements the posterior is a thin curved sheet, and
# almost any straight step leaves it. But a position $\mathbf r$ and a velocity $\mathbf v$ on one
# date define the same orbit. Four of those six numbers are just what was measured.

# %% mystnb={"figure": {"caption": "The same posterior draws of GJ 504 b in orbital elements (top) and in position and velocity amid the data (bottom). Mirror images are folded together."}, "image": {"alt": "Six scatter plots. The upper three show a fan, a filled box and a band that wraps round. The lower three show two round blobs and a wedge."}}
values = {name: draws for (name, _), draws in fit.values(4000).items()}
rows = fit.observations.positions
middle = rows.epoch.mean()
drawn = Elements(*(values[name] for name in Elements._fields))
state = np.concatenate(library_state(drawn, values["mtot"], middle))
state[[2, 5]] *= np.sign(state[2])
fold = np.pi * (np.cos(drawn.pan - np.angle(np.exp(2j * drawn.pan).mean()) / 2) < 0)
node = np.angle(np.exp(1j * (drawn.pan + fold)))
drawn = drawn._replace(aop=(drawn.aop + fold) % (2 * np.pi), pan=node)

on_sky = state * values["plx"]  # mas, and mas a day
pairs = [
    ("log₁₀ a (au)", np.log10(drawn.sma), "e", drawn.ecc),
    ("Ω (deg)", np.degrees(drawn.pan), "i (deg)", np.degrees(drawn.inc)),
    ("ω (deg)", np.degrees(drawn.aop), "τ", drawn.tau),
    ("East (mas)", on_sky[0], "North (mas)", on_sky[1]),
    ("Eastward (mas/yr)", on_sky[3] * 365.25, "Northward (mas/yr)", on_sky[4] * 365.25),
    ("Away (au)", state[2], "Receding (km/s)", state[5] * AU_PER_DAY),
]
figure = new_figure(8, 5)
for index, (x_label, x, y_label, y) in enumerate(pairs):
    panel = figure.add_subplot(2, 3, index + 1, xlabel=x_label, ylabel=y_label)
    panel.plot(x, y, ".", markersize=1.5, alpha=0.4, color=ORANGE if index < 3 else BLUE)
    panel.locator_params(nbins=4)
figure

# %% [markdown]
# A flat picture hides how thin the sheet is. To put a number on it, fit one Gaussian
# to the draws in each set of coordinates, draw from it, and count the orbits that still pass through the data.


# %%
@jax.jit
def track(orbit):
    return orbit.state(rows.epoch[:, None])[0][:2]


def chi_square(orbit):
    east, north = np.array(track(orbit)) * values["plx"]
    separation = np.hypot(east, north) - rows.value[:, :1]
    angle = (np.degrees(np.arctan2(east, north)) - rows.value[:, 1:] + 180) % 360 - 180
    return np.sum((separation / rows.error[:, :1]) ** 2 + (angle / rows.error[:, 1:]) ** 2, axis=0)


def gaussian_like(draws):
    return rng.multivariate_normal(draws.mean(axis=1), np.cov(draws), draws.shape[1]).T


from_elements, from_state = jax.jit(Orbit.from_elements), jax.jit(Orbit.from_state)
log_sma, *others = gaussian_like(np.array([np.log(drawn.sma), *drawn[1:]]))
position, velocity = (gaussian_like(on_sky) / values["plx"]).reshape(2, 3, -1)
candidates = {
    "the posterior itself": from_elements(drawn, values["mtot"]),
    "a Gaussian in elements": from_elements(Elements(np.exp(log_sma), *others), values["mtot"]),
    "a Gaussian in position and velocity": from_state(position, velocity, values["mtot"], middle),
}
limit = np.quantile(chi_square(candidates["the posterior itself"]), 0.99)
shares = {name: f"{np.mean(chi_square(orbit) < limit):.1%}" for name, orbit in candidates.items()}
pd.Series(shares).to_frame(f"orbits with χ² below {limit:.0f}")

# %% [markdown]
# A change of coordinates must not change the prior, so the prior's density is divided by the
# Jacobian,
#
# $$d^3r\,d^3v = \tfrac12\,(GM)^{3/2}\,a^{1/2}\,e \sin i\;da\,de\,di\,d\omega\,d\Omega\,d\mathcal M,$$
#
# and unbound orbits get none. When the data cover more than a whole orbit, the period is what they
# measure best, and the library moves in elements instead. It chooses from a rough first fit. Either
# way, the results are reported as elements.
#
# ## Exercises
#
# **1.** Check the Jacobian at the example orbit, by differentiating the library's model.
#
# ````{dropdown} Solution
# ```python
# def six(elements):
#     return jax.numpy.array(library_state(Elements(*elements), mass, TAU_EPOCH)).ravel()
#
# steps = 1e-6 * np.eye(6)
# slopes = [(six(np.array(example) + h) - six(np.array(example) - h)) / 2e-6 for h in steps]
# gravity = (2 * np.pi / PERIOD_DAYS) ** 2
# a, e, i = example[:3]
# print(abs(np.linalg.det(slopes)), np.pi * (gravity * mass) ** 1.5 * a**0.5 * e * np.sin(i))
# ```
#
# The extra $2\pi$ is there because we varied $\tau$ and not $\mathcal M$.
# ````
#
# **2.** How precise must one radial velocity of GJ 504 b be to choose between the mirror images?
#
# ```{dropdown} Solution
# The two differ by twice the speed along the line of sight, so look at
# `np.quantile(2 * abs(state[5]) * AU_PER_DAY, [0.16, 0.5, 0.84])`. The error must be well below
# that. For the draws with almost no such speed, no velocity measured now could choose.
# ```
