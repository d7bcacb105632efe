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
# # FM-MCMC for β Pic b
#
# Liang et al. (2025) fit an orbit in two steps. A flow, trained on simulations of the source's own
# dates and errors, gives rough draws. [Tempered Markov chains](02_tempering.ipynb) start from those and make them exact.
# We do both here with the paper's table and prior ranges, writing the model in NumPyro so that
# every part of it is in view. Their network trained for 22 minutes on a GPU; ours gets seconds.

# %%
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import jit, random
from numpyro.diagnostics import summary
from numpyro.infer import MCMC

from exo_lib.inference import ParallelTempering
from exo_lib.orbits import read_observations
from exo_lib.orbits.kepler import Elements, Orbit
from exo_lib.orbits.source_flow import sky_offsets, train_source_flow
from exo_lib.plots.style import BLUE, ORANGE, new_figure, use_style

numpyro.enable_x64()
use_style()
positions = read_observations("../../data/orbits/betaPic_paper.csv").positions
print(f"{len(positions)} positions over {np.ptp(positions.epoch) / 365.25:.1f} years")

# %% [markdown]
# ## Warm-up: the model
#
# The posterior is $p(\theta \mid x) \propto p(\theta)\,L(\theta)$, with independent Gaussian
# errors on each separation $\rho$ and position angle $\phi$:
#
# $$L(\theta) = p(x \mid \theta) = \prod_k
#   \mathcal N\big(\rho_k - \rho(t_k; \theta);\ 0, \sigma_{\rho,k}^2\big)\,
#   \mathcal N\big(\phi_k - \phi(t_k; \theta);\ 0, \sigma_{\phi,k}^2\big),$$
#
# where the difference of angles is wrapped into ±180°.
#
# As in [the first chapter](01_kepler.ipynb#why-walkers-move-in-position-and-velocity), the chains
# move in the position and velocity at a date amid the data. The
# prior stays on the elements, and is divided by the Jacobian
#
# $$\frac{d^3r\,d^3v}{da\,de\,di\,d\omega\,d\Omega\,d\tau} \propto M^{3/2}\,a^{1/2}\,e \sin i.$$
#
# We count $\tau$ from MJD 58849 and the authors from 50000; a uniform phase is uniform from any
# date.

# %%
PRIORS = {
    "sma": dist.LogUniform(4.0, 40.0),
    "ecc": dist.Uniform(1e-5, 0.99),
    "inc": dist.Uniform(*np.radians([81, 99])),
    "aop": dist.Uniform(0, 2 * np.pi),
    "pan": dist.Uniform(*np.radians([25, 85])),
    "tau": dist.Uniform(0, 1),
    "plx": dist.Normal(51.44, 0.12),
    "mtot": dist.Normal(1.75, 0.05),
}


def residuals(east, north):
    angle = jnp.degrees(jnp.arctan2(east, north)) - positions.value[:, 1]
    return jnp.stack(
        [jnp.hypot(east, north) - positions.value[:, 0], (angle + 180) % 360 - 180], -1
    )


EPOCH = 56_658.0  # 1 January 2014


def model():
    # These boxes, in au and au a day, hold every orbit that the prior allows.
    position = numpyro.sample("position", dist.Uniform(-80, 80).expand([3]).to_event(1))
    velocity = numpyro.sample("velocity", dist.Uniform(-0.2, 0.2).expand([3]).to_event(1))
    parallax, mass = (numpyro.sample(name, PRIORS[name]) for name in ("plx", "mtot"))
    orbit = Orbit.from_state(tuple(position), tuple(velocity), mass, EPOCH)

    elements = orbit.elements()
    log_prior = -jnp.log(mass**1.5 * elements.sma**0.5 * elements.ecc * jnp.sin(elements.inc))
    for name, value in elements._asdict().items():
        prior = PRIORS[name]
        numpyro.deterministic(name, value)
        log_prior += jnp.where(prior.support(value), prior.log_prob(value), -jnp.inf)
    numpyro.factor("prior on the elements", log_prior)

    (east, north, _), _ = orbit.state(positions.epoch)
    misses = residuals(parallax * east, parallax * north)
    numpyro.sample("residuals", dist.Normal(0, positions.error), obs=misses)


def draw_prior(count, seed):
    levels = np.random.default_rng(seed).random((len(PRIORS), count))
    pairs = zip(PRIORS.items(), levels, strict=True)
    return {name: np.asarray(prior.icdf(level)) for (name, prior), level in pairs}


# %% [markdown]
# ## Step 1: a flow for this source
#
# `train_source_flow` draws orbits from the prior, puts each on the sky at this table's dates, and
# adds this table's noise. It then minimises the paper's equation 4, as in [the last chapter](03_flow_matching.ipynb), with
# the simulated tables' principal components as the data $x$. The real table enters only when we
# draw.

# %%
source = train_source_flow(positions, draw_prior, simulations=40_000, steps=1200)
rough = source(4000)
print(f"The loss fell from {source.losses[:20].mean():.2f} to {source.losses[-100:].mean():.2f}.")

# %% [markdown]
# ## Step 2: refine with tempered chains
#
# `ParallelTempering` is the kernel that the command `exo-lib orbit fit` drives. Given `start`, it
# fits a mixture to the draws, anneals from that mixture to the posterior, and proposes from what it
# finds. Every move is accepted or refused by the true posterior, under the prior that we wrote
# above.


# %%
@jit
def to_start(draws):
    orbit = Orbit.from_elements(Elements(*map(draws.get, Elements._fields)), draws["mtot"])
    position, velocity = (jnp.stack(vector, axis=1) for vector in orbit.state(EPOCH))
    return {"position": position, "velocity": velocity, "plx": draws["plx"], "mtot": draws["mtot"]}


kernel = ParallelTempering(model, start=to_start(rough), temperatures=4, walkers=4)
mcmc = MCMC(
    kernel,
    num_warmup=300,
    num_samples=3000,
    num_chains=2,
    chain_method="sequential",
    progress_bar=False,
)
mcmc.run(random.key(0))
refined = {name: np.asarray(values) for name, values in mcmc.get_samples().items()}
chains = mcmc.get_samples(group_by_chain=True)
table = pd.DataFrame(summary({name: chains[name] for name in PRIORS})).T.astype(float)
table[["median", "std", "n_eff", "r_hat"]].round(3).astype({"n_eff": int})

# %% [markdown]
# Angles in that table are in radians. The figure shows what each step did.

# %% mystnb={"figure": {"caption": "The flow's approximate draws and the refined ones. Each histogram is scaled to its own peak. The last panel shows how well the draws fit the table."}, "image": {"alt": "Six panels of histograms. The flow's draws spread widely around the answer, and the refined draws are far narrower, with much smaller chi-squared."}}
stages = {"prior": draw_prior(4000, seed=1), "flow (approximate)": rough, "refined": refined}
for draws in stages.values():
    misses = residuals(*sky_offsets(draws, positions.epoch).swapaxes(1, 2))
    draws["chi2"] = np.sum((np.asarray(misses) / positions.error) ** 2, axis=(1, 2))

PANELS = {
    "sma": ("Semi-major axis (au)", np.linspace(6, 16, 51)),
    "ecc": ("Eccentricity", np.linspace(0, 0.5, 51)),
    "inc": ("Inclination (deg)", np.linspace(86, 92, 61)),
    "pan": ("Node (deg)", np.linspace(27, 35, 81)),
    "mtot": ("Total mass (M☉)", np.linspace(1.55, 1.95, 33)),
    "chi2": ("χ²", np.geomspace(10, 1e7, 61)),
}
figure = new_figure(8, 4.6)
for panel, (name, (label, edges)) in zip(figure.subplots(2, 3).flat, PANELS.items(), strict=True):
    styles = {"flow (approximate)": (ORANGE, "--"), "refined": (BLUE, "-")}
    for stage, (color, line) in styles.items():
        draws = stages[stage]
        counts = np.histogram(np.degrees(draws[name]) if "deg" in label else draws[name], edges)[0]
        panel.stairs(counts / counts.max(), edges, color=color, linestyle=line, lw=1.3, label=stage)
    panel.set(xlabel=label, yticks=[], xscale="log" if name == "chi2" else "linear")
figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=3)
figure

# %%
for stage, draws in stages.items():
    print(f"{stage:20} median χ² {np.median(draws['chi2']):12,.0f}")
constant = np.log(np.sqrt(2 * np.pi) * positions.error).sum()
log_likelihood = -refined["chi2"] / 2 - constant
print(f"Log-likelihood: mean {log_likelihood.mean():.1f}, maximum {log_likelihood.max():.1f}.")
print("The paper's FM-MCMC has -133.0 and -129.6.")

# %% [markdown]
# The flow finds the right neighbourhood, but its orbits fit far worse than the posterior's do: a
# small error in each element adds up to many standard deviations on the sky. The chains remove
# that.
#
# The authors go one step further, and shrink the prior to a box around the flow's draws. A mode or
# a tail outside that box is then lost for good, so we leave the prior alone.
#
# The library does the same two steps, faster, with
#
# ```python
# fit_orbit(table, mass=(1.75, 0.05), parallax=(51.44, 0.12), priors=priors, start=source)
# ```
#
# Training still takes longer than the fit. [The next chapter](05_amortised_flow.ipynb) removes it.
#
# ## Exercises
#
# **1.** Spoil the flow by adding 3 au to its semi-major axes, and refine again. What changes?
#
# ```{dropdown} Solution
# Pass `start=to_start(rough | {"sma": rough["sma"] + 3})`. The start only
# guides the search, so the table is the same within its Monte Carlo error.
# ```
#
# **2.** Suppose that the box held only the flow's central 68% in each parameter. How much of the
# posterior would it cut off?
#
# ````{dropdown} Solution
# ```python
# box = {name: np.quantile(rough[name], [0.16, 0.84]) for name in PRIORS}
# inside = [(low < refined[n]) & (refined[n] < high) for n, (low, high) in box.items()]
# print(1 - np.all(inside, axis=0).mean())
# ```
#
# A wider box cuts off less, but only the exact posterior can say how wide is enough.
# ````
