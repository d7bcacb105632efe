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
# # The loop around your simulator
#
# [Earlier chapters](05_sbdart_sweep.ipynb) went round by hand: fit, suggest, simulate, add the rows. `explore` does it
# unattended, on one machine or a cluster, and survives what long jobs meet: runs that fail, runs
# that hang, and being killed.

# %%
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from exo_lib import spectra
from exo_lib.plots.spectra import plot_bands
from exo_lib.plots.style import use_style

use_style()
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name, "loop")

# %% [markdown]
# ## Warm-up: a simulator is a function
#
# It takes a dict of parameters and returns a dict of bins. SBDART is an optional extra, so this
# page looks its results up in the stored sweep of cloud optical depth, for one bin. To give the
# loop some trouble, our simulator fails in a narrow range.

# %%
name = "log10_water_cloud_tau"
sweep = pd.read_csv("../../data/spectra/sbdart_cloud_sweep.csv").iloc[:, [0, 5]]
columns = sweep.to_dict("list")


def simulator(parameters):
    if 0.86 < parameters[name] < 0.91:
        raise ArithmeticError("the solver did not converge")
    return {b: np.interp(parameters[name], columns[name], columns[b]) for b in list(columns)[1:]}


{b: round(float(albedo), 4) for b, albedo in simulator({name: 0.0}).items()}

# %% [markdown]
# ## Run, stop, resume
#
# The loop starts with a Sobol design, and then adds batches where the surrogate is least sure. We
# allow it only six runs at first.

# %%
settings = {"bounds": {name: (-1, 1.5)}, "initial": 6, "workers": 1}
first = spectra.explore(simulator, folder, budget=6, **settings)
first.failures.to_dict("records")

# %% [markdown]
# Each run has a file of its own, replaced whole the moment that it ends. Everything else in the
# folder is rebuilt from those files.

# %%
print(sorted(path.name for path in folder.glob("[!.]*")))
json.loads((folder / "runs/000001.json").read_text())

# %% [markdown]
# So the same call carries on after a kill, or with a larger budget. No finished run is repeated,
# and no failed one unless you ask.
#
# This time we also give an accuracy. Before each run is made, the loop records what the surrogate
# expects of it. It stops once the newest runs were foreseen to that NRMSE. Those runs were unseen,
# and chosen for being the hardest to predict, so the test usually errs on the safe side.

# %%
done = spectra.explore(simulator, folder, budget=20, accuracy=0.1, **settings)
truth = sweep.iloc[:, 1:]
miss = done.model.predict(sweep)[truth.columns] - truth
print(
    "{finished} runs finished, {failed} failed; stopping error {error:.3f}".format(**done.summary)
)
print(f"Error over the whole sweep: {np.sqrt(((miss**2).mean() / truth.var()).mean()):.3f}")
print(f"The largest miss is at {sweep[name][miss.abs().max(axis=1).idxmax()]:.2f}.")

# %% [markdown]
# Here it does not. The loop keeps away from the run that failed, so it never tests the gap around
# it, and that is where the surrogate is worst. Read `failed.csv` before you trust the stopping error.

# %% mystnb={"figure": {"caption": "Plane albedo at 0.54 µm, with the runs that the loop chose. The widest gap holds the run that failed, and the band is too thin to see."}, "image": {"alt": "A rising curve with runs spread along it and the mean lying on the truth."}}
scratch.cleanup()
plot_bands(done.model, sweep, label="Plane albedo")

# %% [markdown]
# ## SBDART itself
#
# Install the extra from the project's folder, and explore three parameters. The other 19 stay at
# the middle of their ranges; with no `--bounds`, all 22 vary.
#
# ```bash
# pip install '.[sbdart]'
# exo-lib spectra explore --sbdart --out clouds --budget 60 --accuracy 0.05 \
#     --bounds log10_water_cloud_tau -1 1.5 --bounds snow_fraction 0 1 \
#     --bounds solar_zenith_deg 0 75
# exo-lib spectra suggest clouds/model --count 5 --out next.csv
# ```
#
# `--sbdart` stands for the function `exo_lib.spectra.sbdart.simulate`, whose source shows how to
# wrap a Fortran program: write its input in a temporary folder, run it, and bin its output. Your
# own goes in as `--function model.py:simulate` or `--command './model {pressure}'`, and
# `--scheduler ADDRESS` sends the runs to a Dask cluster. The
# [reference](../../book/reference/explore.md) has the details.
#
# ## Exercises
#
# **1.** The loop is killed while two of a batch's four runs are in progress, and one has finished.
# What does it do when started again?
#
# ```{dropdown} Solution
# The whole batch was written to `runs/` before any of it began. The loop keeps the finished run,
# makes the other three at the same parameters, and only then fits again.
# ```
#
# **2.** You have 200 workers. Why is `--batch 200` not free?
#
# ```{dropdown} Solution
# Picks within a batch allow for each other's positions, but not for each other's results. One huge
# batch is thus designed with a surrogate that has learnt little. It saves time on the clock, and
# tends to cost more runs for the same accuracy.
# ```
