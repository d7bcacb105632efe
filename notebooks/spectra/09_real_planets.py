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
# # Real planets
#
# So far every spectrum came from the simulator that trained the emulator. Here we try Earth, which
# SBDART was written for, and Mars, which it was not. We know both answers, so we can see what a
# [retrieval](08_retrieval.ipynb) looks like when its model is roughly right and when it is wrong.
#
# The spectra ship with the `coronagraph` package (Lustig-Yaeger, Robinson and Arney 2019; MIT
# licence), part of the `book` extra. Earth's is from the Virtual Planetary Laboratory's
# three-dimensional model of the real Earth (Robinson et al. 2011), so it is not a measurement, and
# the file for Mars does not say where it comes from. Neither has errors.

# %%
import importlib.metadata
from pathlib import Path

import numpy as np
import pandas as pd

from exo_lib import spectra
from exo_lib.plots import plot_retrieved_spectrum
from exo_lib.plots.style import BLUE, GREY, RED, new_figure, use_style
from exo_lib.spectra.sbdart import BIN_EDGES

use_style()
model = spectra.load("../../data/spectra/sbdart_emulator")
files = Path(importlib.metadata.distribution("coronagraph").locate_file("coronagraph/planets"))

# %% [markdown]
# ## Warm-up: which albedo?
#
# SBDART gives a *plane albedo*: the share of sunlight that one patch reflects, with the Sun at one
# zenith angle. The files give the brightness of a whole *disc* from one direction. No exact
# conversion exists, so we make two approximations.
#
# First, we take the planet to scatter like a matt (Lambert) sphere of albedo $A$. At phase angle
# $\alpha$ its disc's reflectivity is
#
# $$\frac{\pi I}{F} = \frac23 A\,\frac{\sin\alpha + (\pi - \alpha)\cos\alpha}{\pi}.$$
#
# Earth's file is at quadrature, $\alpha = 90°$. That of Mars is a geometric albedo, $\alpha = 0$.
#
# Second, $A$ averages the plane albedo over the lit hemisphere, weighted by the sunlight received.
# The mean cosine of the zenith angle under that weight is 2/3, so we fix SBDART's Sun there.


# %%
def lambert(phase):
    return 2 / 3 * (np.sin(phase) + (np.pi - phase) * np.cos(phase)) / np.pi


earth = np.loadtxt(files / "earth_quadrature_radiance_refl.dat", comments=";")
mars = np.loadtxt(files / "Mars_geo_albedo.txt")
detailed = {
    "Earth": (earth[:, 0], earth[:, 3] / lambert(np.pi / 2)),
    "Mars": (mars[:, 0], mars[:, 1] / lambert(0)),
}
zenith = np.degrees(np.arccos(2 / 3))
print(f"Factors {1 / lambert(np.pi / 2):.2f} and {1 / lambert(0):.2f}; Sun at {zenith:.0f} degrees")

# %% [markdown]
# We average over SBDART's bins and *assume* independent errors of 5%, or 0.005 if that is more.
# Real planets are not matt, and the error of that step is shared between bins and may be larger.
# Every interval below depends on this assumption.

# %% mystnb={"figure": {"caption": "Earth and Mars as equivalent plane albedos, over 150 of the runs that trained the emulator."}, "image": {"alt": "Earth's spectrum falls with wavelength among the grey simulated ones. That of Mars starts far below all of them in the blue and rises."}}
binned = spectra.bin_spectra({"planet": list(detailed)}, detailed.values(), BIN_EDGES)
wavelengths = model.table.wavelengths
observed = {
    name: spectra.Spectrum(wavelengths, albedo, np.maximum(0.05 * albedo, 0.005))
    for name, albedo in zip(detailed, binned.filter(like="bin_").to_numpy(), strict=True)
}
figure = new_figure()
axes = figure.subplots()
axes.plot(wavelengths, model.table.y[:150].T, color=GREY, lw=0.4, alpha=0.3)
for (name, spectrum), color, style in zip(observed.items(), (BLUE, RED), ("o-", "s-"), strict=True):
    axes.errorbar(*spectrum, fmt=style, color=color, label=name)
axes.set(xlabel="Wavelength (µm)", ylabel="Plane albedo")
axes.legend()
figure

# %% [markdown]
# ## Earth
#
# Several parameters move no bin by much, and we fix them at the middle of their ranges.

# %%
middles = dict(zip(model.table.parameters, model.table.bounds.mean(axis=1), strict=True))
weak = model.sensitivity.max(axis=1).loc[lambda share: share < 0.02].index
priors = {name: middles[name] for name in weak} | {"solar_zenith_deg": zenith}
found = spectra.retrieve(model, observed["Earth"], priors=priors, ess=400)
print(found)

# %% mystnb={"figure": {"caption": "The retrieval of Earth."}, "image": {"alt": "The model band follows Earth's spectrum, including the water bands at 1.4 and 1.9 microns."}}
plot_retrieved_spectrum(found, "Plane albedo")

# %% [markdown]
# We can mark this against round values for the real Earth.

# %%
known = {
    "log10_pressure_bar": np.log10(1.0),
    "log10_h2o_g_cm2": np.log10(2.5),
    "log10_co2_ppm": np.log10(400),
    "log10_ch4_ppm": np.log10(1.8),
    "land_fraction": 0.3,
    "snow_fraction": 0.1,
}
marks = found.intervals(0.9).loc[list(known)].assign(known=pd.Series(known))
marks.assign(inside=marks["known"].between(marks["low"], marks["high"])).round(2)

# %% [markdown]
# A good fit does not make the parameters right. SBDART here is one column under an unbroken cloud.
# Earth is a patchwork of clear sky and thick cloud, and the model can imitate that only with a thin
# cloud everywhere. Its optical depth is therefore not that of any real cloud. The water bands depend
# on how much vapour lies above the reflecting layer, and we fixed the heights of both, so the water
# column is the least trustworthy number. The surface fractions are those of the visible disc, not
# of the globe. The intervals hold none of these errors.
#
# ## Mars
#
# This posterior is pressed into the corners of the prior, where nested sampling can take many
# minutes. [Tempering](../orbits/02_tempering.ipynb) is quicker there.

# %%
wrong = spectra.retrieve(model, observed["Mars"], priors=priors, ess=400, method="ptmcmc")
print(wrong)

# %% mystnb={"figure": {"caption": "The retrieval of Mars, which the model cannot describe."}, "image": {"alt": "The model lies above the spectrum in the blue and below it in the infrared, with residuals of many sigma."}}
plot_retrieved_spectrum(wrong, "Plane albedo")

# %% [markdown]
# The sampler converges and returns mostly narrow intervals, and they are nonsense. Mars is red because of
# iron oxides, and the table's only bare ground is sand. Its air is 0.006 bar, while the table stops
# at 0.3, so the model always has too much blue sky. A retrieval can only return the least bad member
# of its family. Here that lies in a far corner of the table, where the emulator's own error is
# largest and excuses the most. The signs are a $\chi^2$ far above the number of points, residuals
# with a pattern, and parameters pressed against their limits. The result flags the first and last:

# %%
columns = ["points", "chi_square", "poor_fit", "at_limit"]
pd.DataFrame({"Earth": found.summary, "Mars": wrong.summary}).loc[columns]

# %% [markdown]
# The same holds for the package's other planets. The table has no sulphuric acid for Venus, no
# hydrogen for the giants and no organic haze for the Archean Earth. Each needs its own simulator and
# its own table.
#
# ## Exercises
#
# **1.** Scale Earth's albedo by 0.8, as an error in the phase law might. Which
# parameters move by more than their intervals?
#
# ```{dropdown} Solution
# Retrieve `observed["Earth"]._replace(value=0.8 * observed["Earth"].value)` and compare
# `intervals()`. The water cloud thins, since it sets the overall brightness. Band depths are ratios,
# so the gases stay within their intervals.
# ```
#
# **2.** Retrieve Mars with errors of 50%. What becomes of the warning?
#
# ```{dropdown} Solution
# $\chi^2$ falls and `poor_fit` may clear, though the model is as wrong as before. The test asks
# whether the data can tell, not whether the physics is right.
# ```
#
# **3.** Try Venus, from `Venus_geo_albedo.txt`. What does the model use in place of sulphuric acid?
#
# ```{dropdown} Solution
# Convert and retrieve it as for Mars. The model takes its thickest water cloud, of the smallest
# drops, and a thick, bright aerosol. It is still too bright in the ultraviolet and too dark in the
# infrared, and `poor_fit` is set.
# ```
