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
# # Moving from orbitize!
#
# exo-lib follows orbitize! 3.4.0 in its tables, angles, default priors and likelihood, so your
# files and your habits carry over. This chapter checks that against orbitize!'s own numbers,
# translates a script, and passes results in both directions. It runs without orbitize! installed.

# %%
import json
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from exo_lib import orbits, plots

plots.use_style()
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)

# %% [markdown]
# ## Warm-up: the same orbit
#
# An orbitize! results file is little more than an array `post`, with one row for each draw and the
# columns `sma ecc inc aop pan tau plx mtot`. We write one by hand, from elements for which
# orbitize! computed positions, and ask exo-lib for the positions on the same dates.

# %%
golden = json.loads(Path("../../tests/data/golden.json").read_text())
known = golden["orbits"][0]
print(dict(zip(golden["orbit_parameter_order"], known["params"], strict=True)))

with h5py.File(folder / "by_hand.hdf5", "w") as file:
    file["post"] = [known["params"]]
    file.attrs.update(sampler_name="by hand", tau_ref_epoch=known["tau_ref_epoch"])

ours = orbits.predict(folder / "by_hand.hdf5", known["epochs"], date_format="mjd")
for column, key, unit in [("raoff", "ra", "mas"), ("decoff", "dec", "mas"), ("rv", "rv", "km/s")]:
    print(f"{column:6} differs by at most {np.abs(ours[column] - known[key]).max():.0e} {unit}")

# %% [markdown]
# `tau_ref_epoch` matters. It is the date from which `tau` counts, and a file without it counts from
# MJD 0.
#
# ## Translating a script
#
# A typical orbitize! fit of GJ 504 b reads:
#
# ```python
# from orbitize import driver, priors
#
# run = driver.Driver(
#     "GJ504.csv", "MCMC", 1, 1.22, 56.95, mass_err=0.08, plx_err=0.26,
#     mcmc_kwargs={"num_temps": 20, "num_walkers": 1000},
# )
# run.system.sys_priors[run.system.param_idx["ecc1"]] = priors.UniformPrior(0, 0.8)
# run.sampler.run_sampler(10_000_000, burn_steps=10_000)
# ```
#
# Here there are no temperatures, walkers or burn-in to choose. You ask for an effective sample
# size, and the fit runs until it has that many and its independent runs agree.

# %%
import numpyro.distributions as dist

fit = orbits.fit_orbit(
    "../../data/orbits/GJ504.csv",
    mass=(1.22, 0.08),
    parallax=(56.95, 0.26),
    priors={"ecc": dist.Uniform(0, 0.8)},
    ess=4000,
)
fit

# %% mystnb={"figure": {"caption": "Posterior orbits of GJ 504 b (left), and the short arc that has been measured (right)."}, "image": {"alt": "Many ellipses of different sizes and tilts pass through one small group of measurements."}}
plots.sky_plot(fit)

# %% [markdown]
# | In orbitize! | In exo-lib |
# | --- | --- |
# | `stellar_or_system_mass`, `mass_err` | `mass=(value, error)` |
# | `fit_secondary_mass=True` | `star_mass=(value, error)` |
# | `num_secondary_bodies` | Counted from the table's `object` column |
# | `sys_priors[param_idx["ecc2"]] = ...` | `priors={"ecc.2": ...}`, or a TOML file |
# | `restrict_angle_ranges=True` | `priors={"pan": dist.Uniform(0, np.pi)}` |
# | `tau_ref_epoch` | `tau_epoch` |
# | `gamma_X`, `sigma_X` | `gamma` and `jitter`, with an `instrument` dimension |
# | `HGCALogProb` | `proper_motions=orbits.read_hgca(file, star)` |
# | `OFTI`, `MCMC` | The default method, for short arcs and long ones |
# | `NestedSampler` | `method="nested"`, though every exact method gives the evidence |
# | `results.post` | `fit.posterior`, an xarray dataset |
# | `plot_orbits`, `plot_corner` | `plots.sky_plot`, `plots.astrometry_plot`, `plots.orbit_corner_plot` |
#
# [A few differences](../../book/conventions.md#where-we-differ-from-orbitize) can change a result.
# Above all, a companion's radial velocity is measured from the star here. With fitted masses
# orbitize! takes it from the barycentre; pass `velocity_frame="barycentre"` for that.
#
# orbitize! also does things that exo-lib does not: it fits Hipparcos's individual scans and the
# star's own positions, and integrates N-body orbits.
#
# ## Handing results back
#
# `write_orbitize`, or `exo-lib orbit export`, writes a file for orbitize!'s plots and for tools
# built on it.

# %%
orbits.write_orbitize(fit, folder / "GJ504.hdf5")
with h5py.File(folder / "GJ504.hdf5") as file:
    print({name: dataset.shape for name, dataset in file.items()})
    print({name: str(value) for name, value in file.attrs.items()})

# %% [markdown]
# ```python
# from orbitize.results import Results
#
# results = Results()
# results.load_results("GJ504.hdf5")
# results.plot_orbits(start_mjd=55645)
# ```
#
# In the other direction, `predict`, `rank_dates` and the sky figures take such a file wherever they
# take a fit, so a published posterior is enough to [plan a night](09_planning.ipynb).

# %%
sources = {"the fit": fit, "the file": folder / "GJ504.hdf5"}
both = pd.concat({name: orbits.predict(source, "2030-04-01") for name, source in sources.items()})
scratch.cleanup()
both[["date", "sep", "sep_err", "pa", "pa_err"]].round(2)

# %% [markdown]
# ## Exercises
#
# **1.** Repeat the fit with the node limited to half a turn, as `restrict_angle_ranges` does. What
# happens to the predicted position, and to the predicted velocity?
#
# ````{dropdown} Solution
# The position is unchanged, because adding 180° to both $\omega$ and $\Omega$ leaves it so. The
# velocity changes sign under that turn, so the limit picks a sign for each orbit that no
# measurement supports. Leave the node free if you will predict velocities.
#
# ```python
# half = orbits.fit_orbit(
#     "../../data/orbits/GJ504.csv",
#     mass=(1.22, 0.08),
#     parallax=(56.95, 0.26),
#     priors={"ecc": dist.Uniform(0, 0.8), "pan": dist.Uniform(0, np.pi)},
#     ess=4000,
# )
# for each in (fit, half):
#     print(orbits.predict(each, "2030-04-01")[["sep", "pa", "rv_low", "rv_high"]])
# ```
# ````
#
# **2.** An old paper quotes `tau` from MJD 50000. Convert this fit's draws to that epoch.
#
# ````{dropdown} Solution
# The date of periastron, $t_\mathrm{ref} + \tau P$, must stay the same. Each draw has its own period.
#
# ```python
# draws = fit.posterior
# period = 365.2568984 * np.sqrt(draws.sma**3 / draws.mtot)  # days
# old_tau = (draws.tau + (58849 - 50000) / period) % 1
# ```
# ````
