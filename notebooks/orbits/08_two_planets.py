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
# # Two planets: β Pictoris b and c
#
# Positions are measured from the star, and an inner planet makes the star wobble. So the outer
# planet's track carries a small copy of the inner planet's orbit, whose size is the inner planet's
# mass. The interferometer GRAVITY is precise enough to see it (Lacour et al. 2021). In this chapter
# we weigh β Pic c from positions alone, and ask whether the two orbits share a plane.

# %%
import numpy as np
import pandas as pd

from exo_lib import orbits, plots
from exo_lib.orbits.constants import JUPITER
from exo_lib.orbits.dates import mjd_to_year
from exo_lib.orbits.sky import cartesian
from exo_lib.plots.style import BLACK, BLUE, ORANGE, new_figure

plots.use_style()
observations = orbits.read_observations("../../data/orbits/betaPic_bc.csv")
positions = observations.positions
star = {"star_mass": (1.75, 0.05), "parallax": (51.44, 0.12)}

# %% [markdown]
# ## Warm-up: how large is the wobble?
#
# Let $\mathbf k_c$ be the Keplerian offset of c from the star. The star lies at
# $-(m_c / M_c)\,\mathbf k_c$ from the pair's barycentre, where $M_c = M_0 + m_c$. Planet b circles
# that barycentre on an ellipse of its own, $\mathbf k_b$, so from the star it is seen at
#
# $$\mathbf r_b = \mathbf k_b + \frac{m_c}{M_c}\,\mathbf k_c.$$
#
# Compare the second term with the errors in the table, where b is object 1 and c is object 2.

# %%
mass, sma = 9 * JUPITER, 2.7  # roughly c's
wobble = mass / (star["star_mass"][0] + mass) * sma * star["parallax"][0]
print(f"The wobble reaches {wobble:.2f} mas.")
rows = pd.DataFrame(
    {
        "planet": np.array(["b", "c"])[positions.companion],
        "instrument": positions.instrument,
        "error": positions.error[:, 0],
    }
)
by_instrument = rows.groupby(["planet", "instrument"]).error.agg(["size", "median"])
by_instrument.set_axis(["rows", "median error (mas)"], axis=1).round(2)

# %% [markdown]
# ## Both orbits at once
#
# Nothing new needs saying to the fitter: the table has two objects, and `star_mass` frees their
# masses. There are now sixteen parameters.

# %%
fit = orbits.fit_orbit(observations, **star, ess=2000)
fit

# %% mystnb={"figure": {"caption": "Posterior orbits of β Pic b (object 1) and c (object 2), with the measurements."}, "image": {"alt": "Two nested, almost edge-on ellipses that lie along the same line on the sky."}}
plots.sky_plot(fit)

# %% [markdown]
# The mass of c is measured. That of b is not: nothing lies outside b for it to shift, and it enters
# only by shortening its own period a little. It gets an upper limit, and below that its row in the
# table only repeats its prior.
#
# To see the evidence for c's mass, take away b's own ellipse from the GRAVITY positions. What is
# left should be the second term of the equation above.

# %% mystnb={"figure": {"caption": "The GRAVITY positions of β Pic b along the line of its orbit, less the best draw's Keplerian ellipse. Curves are the pull of c in posterior draws."}, "image": {"alt": "A wave with a period of about three years and an amplitude below one milliarcsecond, with the measurements lying on it."}}
precise = positions.select((positions.companion == 0) & (positions.instrument == "GRAVITY"))
measured, covariance = cartesian(precise)
node = fit.best()["pan", 0][0] % np.pi
along = np.array([np.sin(node), np.cos(node)])


def track_and_pull(epochs, values):
    """Planet b's offset along its line of nodes, and the part of that due to c."""
    path = fit.predict(epochs, values)
    b, c = along[0] * path["ra"] + along[1] * path["dec"]
    return b, values["mass", 1] / (values["m0", 0] + values["mass", 1]) * c


dates = np.linspace(precise.epoch.min() - 300, precise.epoch.max() + 300, 120)
track, pull = (each[:, 0] for each in track_and_pull(precise.epoch, fit.best()))
figure = new_figure(6.4, 3.4)
panel = figure.add_subplot(xlabel="Year", ylabel="Offset from b's ellipse (mas)")
panel.plot(mjd_to_year(dates), track_and_pull(dates, fit.values(60))[1], color=BLUE, alpha=0.15)
panel.errorbar(
    mjd_to_year(precise.epoch),
    measured @ along - (track - pull),
    np.sqrt(along @ covariance @ along),
    fmt="o",
    color=BLACK,
)
figure

# %% [markdown]
# ## Do the orbits share a plane?
#
# The angle between two orbital planes is their *mutual inclination*:
#
# $$\cos i_{bc} = \cos i_b \cos i_c + \sin i_b \sin i_c \cos(\Omega_b - \Omega_c).$$
#
# Here [the mirror](01_kepler.ipynb#the-mirror) returns. Reflecting one orbit and not the other changes no
# position, but turns a pair that circles together into one that circles in opposite senses.

# %% mystnb={"figure": {"caption": "The mutual inclination of β Pic b and c. Positions alone give the two panels equal weight."}, "image": {"alt": "Two narrow histograms, one within a few degrees of zero and the other within a few degrees of 180."}}
draws = fit.values()
(inc_b, inc_c), (pan_b, pan_c) = ([draws[name, k] for k in (0, 1)] for name in ("inc", "pan"))
cosine = np.cos(inc_b) * np.cos(inc_c) + np.sin(inc_b) * np.sin(inc_c) * np.cos(pan_b - pan_c)
mutual = np.degrees(np.arccos(cosine))
together = mutual < 90

figure = new_figure(7, 2.8)
sides = ("same sense", together, BLUE), ("opposite senses", ~together, ORANGE)
for panel, (title, chosen, color) in zip(figure.subplots(1, 2, sharey=True), sides, strict=True):
    panel.hist(mutual[chosen], 40, color=color)
    panel.set(title=title, xlabel="Mutual inclination (deg)")
figure.axes[0].set_ylabel("Draws")
figure

# %%
stored = np.degrees(fit.result.draws["mutual_inclination"].ravel())
print("The fit's own mutual_inclination is the same:", np.allclose(stored, mutual))
low, median, high = np.quantile(mutual[together], [0.16, 0.5, 0.84])
print(f"{together.mean():.0%} of the draws circle in the same sense.")
print(f"Among them the planes differ by {median:.2f}° (68% from {low:.2f}° to {high:.2f}°).")

# %% [markdown]
# Either way the system is flat. The small peak on the far left is a second, less probable mode of
# the posterior. To choose the sense takes radial velocities, as in the first exercise.
#
# ## Against the published orbits
#
# These are the values of Lacour et al. (2021). Ours for c are less precise, since they rest on its
# few positions and its pull alone. Each difference is in units of both errors in quadrature.

# %%
PUBLISHED = {
    "sma.1": ("a of b (au)", 9.93, 0.03),
    "ecc.1": ("e of b", 0.103, 0.003),
    "sma.2": ("a of c (au)", 2.68, 0.02),
    "ecc.2": ("e of c", 0.32, 0.02),
    "mass.2": ("m of c (Jupiter masses)", 8.89, 0.75),
}
ours, comparison = fit.table(), {}
for name, (label, value, error) in PUBLISHED.items():
    median, spread = ours["median"][name], (ours.high[name] - ours.low[name]) / 2
    comparison[label] = {
        "published": f"{value} ± {error}",
        "here": f"{median:.3g} ± {spread:.2g}",
        "difference": f"{(median - value) / np.hypot(spread, error):+.1f}σ",
    }
pd.DataFrame(comparison).T

# %% [markdown]
# The model is a sum of fixed ellipses. It leaves out the planets' slow changes to each other's
# orbits, so it is [not for](../../book/conventions.md#several-companions) resonant or tightly packed
# systems followed over many periods.
#
# ## Exercises
#
# **1.** Suppose that you could measure each planet's radial velocity once, on 1 January 2028. Would an
# error of 1 km/s settle whether they circle in the same sense?
#
# ```{dropdown} Solution
# Look at `orbits.predict(fit, "2028-01-01")[["object", "rv_abs", "rv_abs_err"]]`. Each planet's
# mirror images differ by twice `rv_abs`, so both values must be well above the error. That of b is.
# That of c is hardly known so far ahead, so the night might fail. One planet's velocity is not
# enough, since the other's orbit could still be reflected.
# ```
#
# **2.** Is the pull needed? Fit again with `mass=(1.75, 0.05)` in place of `star_mass`, which makes the
# planets massless, and compare the evidence.
#
# ````{dropdown} Solution
# ```python
# light = orbits.fit_orbit(observations, mass=(1.75, 0.05), parallax=(51.44, 0.12), ess=2000)
# print(fit.summary["log_evidence"] - light.summary["log_evidence"])
# ```
#
# The evidence for the pull is overwhelming. Compare c's orbit too: without the wobble it rests on c's
# own few positions, and its errors grow about tenfold.
# ````
