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
# # Planning an observation
#
# A fit ends with a question for the next telescope proposal. Where will the planet be? Which night
# would teach most? And for a new candidate, is it a planet at all? This chapter answers the three
# in turn. The first two need nothing but posterior draws: each draw is one possible future.

# %%
import numpy as np
import pandas as pd

from exo_lib import orbits, plots
from exo_lib.orbits.dates import year_to_mjd
from exo_lib.orbits.information import expected_information
from exo_lib.plots.style import BLUE, ORANGE, new_figure

plots.use_style()
rng = np.random.default_rng(0)

# %% [markdown]
# ## Warm-up: what one number can teach
#
# Suppose that the draws predict a quantity with a scatter $s$, and that we measure it with an error
# $\sigma$. The measurement $x$ is then uncertain for two reasons, our ignorance and the noise. What
# we expect to learn about the orbit $\theta$ is the first part, the *mutual information*:
#
# $$I = H(x) - H(x \mid \theta),$$
#
# where $H$ is entropy. If the prediction is Gaussian,
#
# $$I = \tfrac12 \log_2\!\left(1 + s^2/\sigma^2\right) \text{ bits}.$$
#
# A prediction need not be Gaussian. If the draws fall in two narrow clumps, the measurement tells
# us which is right, and that is one bit however far apart they lie. The library estimates $H(x)$
# from the distances between neighbouring draws, so it needs no such assumption.

# %%
scatter, error = 20.0, 1.0
shapes = {
    "Gaussian": scatter * rng.standard_normal(4000),
    "two clumps": scatter * rng.choice([-1.0, 1.0], 4000),
}
for name, predicted in shapes.items():
    formula = 0.5 * np.log2(1 + predicted.var() / error**2)
    (estimate,) = expected_information(predicted[None, :, None], error)
    print(f"{name:10}  the Gaussian formula: {formula:.2f} bits; the estimate: {estimate:.2f} bits")

# %% [markdown]
# ## Where will β Pictoris b be?
#
# We repeat [the fit](02_tempering.ipynb) to the positions up to 2018, and carry every draw
# forward to three dates.

# %%
priors = {"mass": (1.75, 0.05), "parallax": (51.44, 0.12)}
fit = orbits.fit_orbit("../../data/orbits/betaPic.csv", ess=4000, **priors)
print(fit.result.status)

future = fit.predict(year_to_mjd(np.array([2020.0, 2024.0, 2028.0])))
separation = np.hypot(future["ra"][0], future["dec"][0])  # (date, draw)
print("16%, 50% and 84% of the separation, in mas:")
print(np.quantile(separation, [0.16, 0.5, 0.84], axis=1).T.round(1))

# %% [markdown]
# `predict` does the same for calendar dates, and adds the position angle and the velocity. On the
# command line it is `exo-lib orbit predict DIR --date ... --map FILE.png`.

# %%
prediction = orbits.predict(fit, ["2020-01-01", "2024-01-01", "2028-01-01"])
prediction[["date", "sep", "sep_low", "sep_high", "pa", "pa_err", "rv", "rv_err"]].round(2)

# %% mystnb={"figure": {"caption": "Posterior draws of β Pic b on three dates. Left: on the sky, with the measurements in black. Right: about each date's median."}, "image": {"alt": "Three clouds of points along a nearly edge-on orbit. The later the date, the longer its cloud."}}
plots.sky_map(fit, prediction)

# %% [markdown]
# The clouds are needles. The orbit's plane is well known and its period is not, so the error grows
# along the track. To place a fibre, read the map and not two separate error bars.
#
# ## Which date would teach most?
#
# A position is two numbers, so the Gaussian formula becomes
# $I = \tfrac12 \log_2 \det(\mathbf 1 + C/\sigma^2)$, with $C$ the covariance of the predicted
# position. We compute that by hand for an error of 1 mas, beside the library's estimate.

# %%
precision = 1.0
ranking = orbits.rank_dates(fit, "2019-01-01", "2035-01-01", precision)
in_order = ranking.sort_values("mjd")
future = fit.predict(in_order.mjd.to_numpy())
gaussian = [
    0.5 * np.log2(np.linalg.det(np.eye(2) + np.cov(east, north) / precision**2))
    for east, north in zip(future["ra"][0], future["dec"][0], strict=True)
]
ranking.head(3)[["date", "bits", "spread", "sep"]].round(2)

# %% mystnb={"figure": {"caption": "What one position with an error of 1 mas would teach about β Pic b's orbit, given the data up to 2018."}, "image": {"alt": "Two curves of information against date. They rise together at first; later the Gaussian formula lies above the estimate."}}
figure = new_figure(6.4, 3.2)
axes = figure.subplots()
years = pd.to_datetime(in_order.date)
axes.plot(years, gaussian, color=ORANGE, ls="--", label="Gaussian formula")
axes.plot(years, in_order.bits, color=BLUE, label="From the draws")
axes.set(xlabel="Date", ylabel="Expected information (bits)")
axes.legend()
figure

# %% [markdown]
# The formula is an upper bound, since a Gaussian has the most entropy for its covariance. It
# overshoots where the cloud bends round the end of the orbit.
#
# The best date on paper may find the planet behind the coronagraph. `min_separation` keeps only the
# dates on which it is very likely to be outside it.

# %%
visible = orbits.rank_dates(fit, "2019-01-01", "2035-01-01", precision, min_separation=150)
visible.head(3)[["date", "bits", "spread", "sep"]].round(2)

# %% [markdown]
# ## Is it a companion at all?
#
# A distant star stays put while the host moves, so its offset from the host changes by minus the
# host's proper motion $\mu$ and parallax $\varpi$:
#
# $$\Delta(t) = \Delta(t_0) - \mu\,(t - t_0) - \varpi\,[f(t) - f(t_0)],$$
#
# where $f$ is the ellipse that the Earth's orbit traces for a star of unit parallax. GJ 504 moves
# quickly, so about a year of data is enough. The test needs the star's place and motion, which we
# take from the Hipparcos-Gaia catalogue, and no orbit fit.

# %%
star = pd.read_csv("../../data/orbits/hgca_hosts.csv", index_col="host").loc["GJ 504"]
(test,) = orbits.background_test(
    orbits.read_observations("../../data/orbits/GJ504.csv"),
    position=(star.RA_ICRS, star.DE_ICRS),
    proper_motion=(star.pmra_gaia, star.pmdec_gaia),
    parallax=(star.plx, star.e_plx),
    mass=1.22,
)
print("Verdict:", test.verdict)
pd.DataFrame([test.fixed, test.field_star, test.companion], ["fixed", "field star", "companion"])

# %% mystnb={"figure": {"caption": "GJ 504 b, and the track that a fixed background star would have followed from its first position."}, "image": {"alt": "The measurements stay in one small group, while the background track runs hundreds of milliarcseconds away from them."}}
plots.background_plot([test])

# %% [markdown]
# Background stars have motions of their own, and one that moves can mimic a companion of a slow
# host. The second row allows for that.
#
# ## Exercises
#
# **1.** An interferometer measures positions to 0.05 mas. How many more bits than at 1 mas do you
# expect on the best date? Check your guess.
#
# ````{dropdown} Solution
# Each direction in which the prediction is wider than the error gains $\log_2 20$ bits, so the gain
# lies between once and twice that, according to the width of the needle.
#
# ```python
# fine = orbits.rank_dates(fit, "2019-01-01", "2035-01-01", 0.05)
# print(fine.bits[0] - ranking.bits[0], np.log2(20))
# ```
# ````
#
# **2.** `betaPic_paper.csv` is this table less its one radial velocity. What would a first velocity
# with an error of 1.7 km/s have taught in 2013, and why?
#
# ````{dropdown} Solution
# About one bit. Positions already fix the speed, and the velocity gives its sign: two clumps, as in
# the warm-up.
#
# ```python
# unsigned = orbits.fit_orbit("../../data/orbits/betaPic_paper.csv", ess=4000, **priors)
# print(orbits.rank_dates(unsigned, 2013, 2014, 1.7, measure="velocity").head(1))
# ```
# ````
