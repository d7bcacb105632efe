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
# # Weighing a brown dwarf
#
# A companion's positions give the total mass of the system, in which its own is lost. To weigh it,
# we must see it pull on its star. This chapter does so for HD 4747 B in two ways: by the star's
# radial velocity, and by the change in the star's motion across the sky between Hipparcos and Gaia.

# %%
import numpy as np
import pandas as pd

from exo_lib import orbits, plots
from exo_lib.orbits.constants import AU_PER_DAY, GRAVITY, JUPITER, YEAR
from exo_lib.plots.style import BLACK, BLUE, ORANGE, new_figure

plots.use_style()
observations = orbits.read_observations("../../data/orbits/HD4747.csv")
velocities = observations.star_velocities
print(f"{len(observations.positions)} positions of the companion")
print(f"{len(velocities)} velocities of the star, over {np.ptp(velocities.epoch) / YEAR:.0f} years")

# %% [markdown]
# ## Warm-up: what velocities alone can say
#
# A star of mass $M_0$ and a companion of mass $m$ circle their barycentre. The star's orbit is the
# companion's, reversed and shrunk by $m / M$, where $M = M_0 + m$. Its radial velocity is
#
# $$v = \gamma - K\,[\cos(\omega + \nu) + e \cos\omega], \qquad
#   K = \frac{m \sin i}{M} \sqrt{\frac{GM}{a\,(1 - e^2)}},$$
#
# where $\nu$ is the angle from periastron and $\gamma$ the spectrograph's zero point. The mass and
# the inclination appear only as $m \sin i$. A light companion seen edge-on and a heavy one seen
# nearly face-on give the same curve.


# %%
def amplitude(mass, star_mass, sma, ecc, inc):
    """K in km/s."""
    total = star_mass + mass
    return mass * np.sin(inc) / total * np.sqrt(GRAVITY * total / (sma * (1 - ecc**2))) * AU_PER_DAY


for jupiters, degrees in (50, 90), (70, 47), (150, 20.5):
    k = amplitude(jupiters * JUPITER, 0.84, sma=10, ecc=0.73, inc=np.radians(degrees))
    print(f"{jupiters:3} Jupiter masses at {degrees:4}°: K = {k:.2f} km/s")

# %% [markdown]
# Those are a brown dwarf, an object on the boundary, and a star. A few images break the tie, because
# they show the tilt.
#
# ## Positions and velocities together
#
# Giving `star_mass` in place of `mass` makes the companion's mass a parameter. Each spectrograph
# gains two more. One is its zero point $\gamma$. The other is a *jitter* $\sigma_\mathrm{jit}$, the scatter that the
# stated errors $\sigma_k$ leave out, mostly from the star's own surface:
#
# $$\ln L = -\frac12 \sum_k \left[\frac{(v_k - v(t_k))^2}{\sigma_k^2 + \sigma_\mathrm{jit}^2}
#   + \ln 2\pi(\sigma_k^2 + \sigma_\mathrm{jit}^2)\right].$$
#
# The model is linear in $\gamma$, so the library integrates it out exactly and draws it afterwards.

# %%
star = {"star_mass": (0.84, 0.04), "parallax": (53.18, 0.12)}
joint = orbits.fit_orbit(observations, **star, ess=2000)
joint

# %% mystnb={"figure": {"caption": "The radial velocity of HD 4747, with posterior curves and the best one's residuals. Error bars include the jitter."}, "image": {"alt": "The velocity rises steeply by about one and a half kilometres a second through periastron, then falls slowly. The residuals are a few metres a second."}}
plots.star_velocity_plot(joint)

# %% [markdown]
# There is no note about [mirror images](01_kepler.ipynb#the-mirror): the velocities have chosen one. The images now rule out the
# warm-up's other two answers.

# %%
draws = {name: values for (name, _), values in joint.values().items()}
k = amplitude(*(draws[name] for name in ("mass", "m0", "sma", "ecc", "inc")))
print(f"K = {k.mean():.3f} ± {k.std():.3f} km/s")
low, high = np.quantile(draws["mass"] / JUPITER, [0.005, 0.995])
print(f"99% of the draws lie between {low:.0f} and {high:.0f} Jupiter masses.")

# %% [markdown]
# ## Adding Hipparcos and Gaia
#
# The star's reflex orbit also shows on the sky. The Hipparcos-Gaia Catalog of Accelerations (Brandt
# 2021) gives three proper motions: one from each mission, and a long-term one from the change of
# position between them. A single star would have the same in all three.

# %%
motions = orbits.read_hgca("../../data/orbits/hgca_hosts.csv", "HD 4747")
errors = np.sqrt(np.diagonal(motions.covariance, axis1=1, axis2=2))
pd.DataFrame(
    np.column_stack([motions.value - motions.value[1], errors]),
    ["Hipparcos", "long-term", "Gaia"],
    ["RA less long-term (mas/yr)", "Dec less long-term (mas/yr)", "RA error", "Dec error"],
).round(2)

# %% [markdown]
# The first fit has not seen these numbers, so it can predict them. Roughly, a mission measures the
# star's mean motion over its span, and the long-term figure is the mean between the missions.

# %%
# Hipparcos's start, middle and end, then Gaia's.
years = np.array([1989.85, 1991.25, 1993.21, 2014.56, 2016.0, 2017.40])
path = joint.predict(51544.5 + (years - 2000) * YEAR)
offset = np.array([path["star_ra"], path["star_dec"]])


def mean_motion(first, last):
    return (offset[:, last] - offset[:, first]) / (years[last] - years[first])


for name, row, span in ("Hipparcos", 0, (0, 2)), ("Gaia", 2, (3, 5)):
    predicted = mean_motion(*span) - mean_motion(1, 4)
    for axis, label in enumerate(("RA", "Dec")):
        measured = motions.value[row, axis] - motions.value[1, axis]
        print(
            f"{name:9} {label:3}  predicted {predicted[axis].mean():+.2f} ± {predicted[axis].std():.2f},"
            f"  measured {measured:+.2f} ± {errors[row, axis]:.2f} mas/yr"
        )

# %% [markdown]
# Two quite different kinds of data tell nearly the same story, which is a strong check on both. As
# the prediction is already about as sharp as Gaia's measurement, adding it will narrow the orbit
# only a little. For a companion with few velocities it can decide the mass. The library's
# likelihood is a [more careful average](../../book/conventions.md#hipparcos-and-gaia), with the
# system's own motion integrated out.

# %%
full = orbits.fit_orbit(observations, **star, proper_motions=motions, ess=2000)
full

# %% mystnb={"figure": {"caption": "The proper motion of HD 4747. Each measurement is an average over the span of its horizontal bar, and the rings are the same averages of the best orbit."}, "image": {"alt": "Two panels, for right ascension and declination, in which model curves swing sharply at periastron and their averages meet the three catalogue values."}}
plots.proper_motion_plot(full)

# %% [markdown]
# ## Against the published orbit
#
# We take the orbit of Xuan et al. (2022) as orbitize!'s tests quote it, with no error for the
# mass. Each difference is in units of both errors in quadrature.

# %%
PUBLISHED = {"sma": (10.0, 0.2), "ecc": (0.7317, 0.0014), "inc": (48.0, 1.1), "mass": (67.2, 0.0)}
fits = {"velocities": joint, "with Hipparcos-Gaia": full}
columns = {"published": [f"{v} ± {e}" if e else f"{v}" for v, e in PUBLISHED.values()]}
value, error = np.array(list(PUBLISHED.values())).T
for label, fit in fits.items():
    ours = fit.table().loc[list(PUBLISHED)]
    spread = (ours.high - ours.low) / 2
    sigmas = (ours["median"] - value) / np.hypot(spread, error)
    rows = zip(ours["median"], spread, sigmas, strict=True)
    columns[label] = [f"{median:.4g} ± {sd:.2g} ({z:+.1f}σ)" for median, sd, z in rows]
pd.DataFrame(columns, ["a (au)", "e", "i (deg)", "m (Jupiter masses)"])

# %% mystnb={"figure": {"caption": "The mass of HD 4747 B against its inclination, with and without the proper motions. The cross is the published orbit."}, "image": {"alt": "Two overlapping clouds of draws. The published point has the same mass as both, at a somewhat lower inclination."}}
figure = new_figure(6, 3.8)
panel = figure.add_subplot(xlabel="Inclination (deg)", ylabel="Mass (Jupiter masses)")
for (label, fit), color in zip(fits.items(), (ORANGE, BLUE), strict=True):
    some = fit.values(1500)
    x, y = np.degrees(some["inc", 0]), some["mass", 0] / JUPITER
    panel.plot(x, y, ".", markersize=2.5, alpha=0.6, color=color, label=label)
panel.plot(value[2], value[3], "X", color=BLACK, markersize=9, markeredgecolor="white")
panel.legend(markerscale=4)
figure

# %% [markdown]
# The second fit is this command. Our copy of the catalogue's rows has its correlations set to zero
# and its epochs rounded, so give the catalogue's own FITS file for a result that you publish.
#
# ```bash
# exo-lib orbit fit data/orbits/HD4747.csv --star-mass 0.84 0.04 --parallax 53.18 0.12 \
#     --hgca data/orbits/hgca_hosts.csv "HD 4747" --out results/HD4747
# ```
#
# ## Exercises
#
# **1.** The star's mass came from outside the fit. How much does the answer lean on it?
#
# ```{dropdown} Solution
# Fit again with `star_mass=(0.84, 0.4)` and compare `m0` and `mass`. The images give the orbit's
# size and the velocities its period, so Kepler's third law weighs the star too. The data then
# speak for themselves, with wider errors.
# ```
#
# **2.** Is the jitter needed? Compare the evidence with and without it.
#
# ````{dropdown} Solution
# ```python
# rigid = orbits.fit_orbit(observations, **star, priors={"jitter": 0}, ess=2000)
# print(joint.summary["log_evidence"] - rigid.summary["log_evidence"])
# ```
#
# A difference above about 5 is strong evidence. Without a jitter, the fit takes the star's own
# restlessness for information about the orbit, and its errors come out too small.
# ````
