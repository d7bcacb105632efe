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
# # Tempering, and knowing when to stop
#
# A Markov chain that takes small steps explores the mode that it starts in, and gives no sign that
# there is another. This chapter cures that with parallel tempering, first by hand on a posterior
# whose answer we know. It then shows how independent runs reveal a sampler that has failed, and ends
# with the orbit of β Pictoris b.

# %%
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import random
from numpyro.infer import MCMC

from exo_lib import orbits, plots
from exo_lib.inference import ParallelTempering
from exo_lib.inference.diagnostics import R_HAT_LIMIT, diagnose
from exo_lib.plots.style import BLACK, BLUE, ORANGE, new_figure

numpyro.enable_x64()
plots.use_style()
rng = np.random.default_rng(0)

# %% [markdown]
# ## Warm-up: two modes, by hand
#
# The prior of one parameter $\theta$ is uniform from −10 to 10. The likelihood has a narrow mode and a broad one, with known
# weights. Tempering raises the likelihood to a power $\beta$ between 0 and 1:
#
# $$p_\beta(\theta) \propto p(\theta)\,L(\theta)^\beta.$$
#
# At $\beta = 1$ this is the posterior. As $\beta$ falls, the valley between the modes fills in.

# %% mystnb={"figure": {"caption": "The tempered densities, each scaled to its peak."}, "image": {"alt": "Two separate peaks at beta equal to one, which widen and merge into a nearly flat curve as beta falls."}}
WEIGHTS, CENTRES, WIDTHS = np.array([0.3, 0.7]), np.array([-5.0, 4.0]), np.array([0.2, 0.5])


def log_likelihood(theta, xp=np):
    terms = np.log(WEIGHTS / WIDTHS) - 0.5 * ((theta[..., None] - CENTRES) / WIDTHS) ** 2
    return xp.logaddexp(terms[..., 0], terms[..., 1])


grid = np.linspace(-10, 10, 1001)
figure = new_figure(6.4, 3)
panel = figure.add_subplot(xlabel="θ", ylabel="Relative density")
for beta, line in zip((1, 0.1, 0.01, 0.001), ("-", "--", "-.", ":"), strict=True):
    density = np.exp(beta * log_likelihood(grid))
    panel.plot(grid, density / density.max(), line, label=f"β = {beta}")
figure.legend(loc="outside upper center", ncols=4)
figure

# %% [markdown]
# We keep one state on each rung of a ladder of $\beta$. A step has two parts. Each state proposes a
# move from $\theta$ to $\theta'$, which Metropolis's rule accepts with probability
# $\min\{1, p_\beta(\theta') / p_\beta(\theta)\}$. Then neighbouring rungs $j$ and $k$ offer to swap states,
# and do so with probability
#
# $$\min\left\{1, \left(\frac{L(\theta_k)}{L(\theta_j)}\right)^{\beta_j - \beta_k}\right\}.$$
#
# Both parts leave every rung's distribution as it is. Hot states cross the valley, and swaps hand
# them down. We keep only the cold rung. One whole ladder is a *walker*; we make four *runs* of 32
# walkers, and start each run at a place of its own.


# %%
def temper(betas, starts, steps=3000, walkers=32):
    """Return the cold rung's second half, as (run, step, walker)."""
    betas = np.array(betas)[:, None, None]
    theta = np.zeros((len(betas), len(starts), walkers)) + np.array(starts)[:, None]
    cold = []
    for step in range(steps):
        offer = theta + rng.normal(size=theta.shape) * 0.7 / np.sqrt(betas)
        gain = betas * (log_likelihood(offer) - log_likelihood(theta))
        theta = np.where((abs(offer) < 10) & (np.log(rng.random(theta.shape)) < gain), offer, theta)

        j = np.arange(step % 2, len(betas) - 1, 2)  # even pairs, then odd ones
        gain = (betas[j] - betas[j + 1]) * (log_likelihood(theta[j + 1]) - log_likelihood(theta[j]))
        swap = np.log(rng.random(gain.shape)) < gain
        theta[j], theta[j + 1] = np.where(swap, [theta[j + 1], theta[j]], [theta[j], theta[j + 1]])
        cold.append(theta[0].copy())
    return np.stack(cold[steps // 2 :], axis=1)


ladder, scattered = 0.2 ** np.arange(4), [-8.0, -4.0, 2.0, 7.0]
trials = {
    "one rung, scattered starts": temper([1.0], scattered),
    "one rung, one start": temper([1.0], [2.0] * 4),
    "tempered, one start": temper(ladder, [2.0] * 4),
}

# %% mystnb={"figure": {"caption": "One walker from each of the four runs, each in its own colour."}, "image": {"alt": "Three trace plots. With one rung, each walker stays in the mode where it began. With tempering, all walkers hop between both modes."}}
figure = new_figure(8, 2.8)
for panel, name in zip(figure.subplots(1, 3, sharey=True), trials, strict=True):
    panel.plot(trials[name][:, :400, 0].T, ".", markersize=1.5)
    panel.set(title=name, xlabel="Step")
figure.axes[0].set_ylabel("θ")
figure

# %% [markdown]
# ## Has it converged?
#
# Two numbers answer that, and both come from comparing things that are independent.
#
# $\hat R$ compares the runs. If $W$ is the variance within a run and $B$ that of the runs' means,
#
# $$\hat R = \sqrt{1 + B / W},$$
#
# which falls to 1 once the runs agree. The *effective sample size* is the number of independent
# draws whose mean would be as precise as ours. Our walkers never look at one another, so the scatter
# of their means measures that precision directly:
#
# $$\mathrm{ESS} = \text{walkers} \times \frac{\text{variance of the draws}}{\text{variance of the walkers' means}}.$$
#
# The library's `diagnose` does the same on ranks, so that heavy tails cannot mislead it (Vehtari et
# al. 2021). It also splits each run in two to catch a drift, and lowers the ESS when runs disagree.


# %%
def judge(draws):
    runs, _, walkers = draws.shape
    library = diagnose([draws])
    return {
        "left mode's weight": np.mean(draws < 0),
        "R-hat": np.sqrt(1 + draws.mean(axis=(1, 2)).var(ddof=1) / draws.var(axis=(1, 2)).mean()),
        "ESS": round(runs * walkers * draws.var() / draws.mean(axis=1).var(ddof=1)),
        "library's R-hat": library.r_hat,
        "library's ESS": round(library.ess),
        "passes": library.meets(1000),
    }


print(f"The true weight is {WEIGHTS[0]}. To pass, R-hat must be at most {R_HAT_LIMIT}.")
pd.DataFrame([judge(draws) for draws in trials.values()], list(trials)).round(3)

# %% [markdown]
# The first trial is wrong, and $\hat R$ says so. The second is the dangerous one: it is wrong and
# passes, because every run missed the same mode. No diagnostic can see a place that no run has
# visited. That is why each of the library's runs makes its own search of the prior, and why a guess
# that you supply is never given to all of them.
#
# ## The library's kernel, on any NumPyro model
#
# `ParallelTempering` adds three things to our loop. The ladder and the step lengths adapt during
# warm-up. Local steps take the posterior's shape. And there is a *global* move: a fresh point from
# a mixture $q$ of Student-t densities fitted to earlier draws, accepted with probability
#
# $$\min\left\{1, \frac{p(\theta')\,L(\theta')\,/\,q(\theta')}{p(\theta)\,L(\theta)\,/\,q(\theta)}\right\}.$$
#
# Where $q$ is close to the posterior, nearly every such move succeeds, and gives a draw that owes
# nothing to the last. That is the source of the speed. Where $q$ is poor, the rule above still
# makes the draws exact, and the ladder does the exploring.


# %%
def model():
    theta = numpyro.sample("theta", dist.Uniform(-10, 10))
    numpyro.factor("likelihood", log_likelihood(theta, jnp))


mcmc = MCMC(
    ParallelTempering(model, temperatures=4, walkers=4),
    num_warmup=200,
    num_samples=10_000,
    progress_bar=False,
)
mcmc.run(random.key(0))
draws = np.asarray(mcmc.get_samples()["theta"])
print(f"The left mode's weight is {np.mean(draws < 0):.3f}, and should be {WEIGHTS[0]}.")

# %% mystnb={"figure": {"caption": "Both tempered samplers against the exact posterior."}, "image": {"alt": "Two histograms that both follow the exact curve with its narrow and its broad peak."}}
figure = new_figure(6.4, 3)
panel = figure.add_subplot(xlabel="θ", ylabel="Density", xlim=(-7, 7))
edges = np.linspace(-7, 7, 141)
panel.hist(draws, edges, density=True, color=BLUE, alpha=0.5, label="the library's kernel")
by_hand = np.histogram(trials["tempered, one start"], edges, density=True)[0]
panel.stairs(by_hand, edges, color=ORANGE, linewidth=1.5, label="by hand")
exact = np.exp(log_likelihood(grid)) / np.sqrt(2 * np.pi)
panel.plot(grid, exact, "--", color=BLACK, linewidth=1, label="exact")
panel.legend(loc="upper center")
figure

# %% [markdown]
# ## β Pictoris b
#
# `fit_orbit` drives that kernel in [position and velocity](01_kepler.ipynb). It makes four runs,
# freezes their tuning, and keeps draws until every parameter passes both tests. If they do not pass,
# it [raises the effort](../../book/reference/fit.md#how-the-sampler-works) by itself. We give it only
# the table (Nielsen et al. 2020), the system's mass and the parallax. One row is the planet's own
# radial velocity, which chooses between the mirror images.

# %%
problem = orbits.define_problem(
    "../../data/orbits/betaPic.csv", mass=(1.75, 0.05), parallax=(51.44, 0.12)
)
fit = orbits.fit_orbit(problem, ess=2000)
fit

# %% mystnb={"figure": {"caption": "β Pic b's separation and position angle, with posterior orbits and the residuals of the best one."}, "image": {"alt": "The separation falls almost to zero twice as the planet passes the star, and each time the position angle flips by half a turn. The residuals scatter about zero."}}
plots.astrometry_plot(fit)

# %% mystnb={"figure": {"caption": "The posterior of β Pic b. Contours hold 68% and 95% of the draws."}, "image": {"alt": "A corner plot of eight parameters, in which the semi-major axis and the eccentricity are strongly correlated."}}
plots.orbit_corner_plot(fit)

# %% [markdown]
# The fit above also printed the log of the *evidence*, $Z = \int p(\theta)\,L(\theta)\,d\theta$. It comes free: the global
# move's ratios $pL/q$ are importance weights, which bridge sampling (Meng and Wong 1996) turns into
# an estimate with an error.
#
# An ESS is a promise about what another seed would give: a mean should move by about its standard
# deviation over $\sqrt{\mathrm{ESS}}$. We can hold the fit to that.

# %%
again = orbits.fit_orbit(problem, ess=2000, seed=1)
promised = np.hypot(fit.summary["ess"] ** -0.5, again.summary["ess"] ** -0.5)
for name in "sma", "ecc", "inc", "plx", "mtot":
    first, second = fit.result.draws[name], again.result.draws[name]
    shift = (second.mean() - first.mean()) / (promised * first.std())
    print(f"{name:5} moved by {shift:+.1f} of its promised error")

# %% [markdown]
# ## Exercises
#
# **1.** Temper with only two rungs, 1 and 0.5. Is the answer right, and do the diagnostics say?
#
# ```{dropdown} Solution
# Run `judge(temper([1.0, 0.5], scattered))`. The hot rung is too cold to cross the valley, so each
# run stays in its first mode, and $\hat R$ is far above the limit. The top of a ladder must be hot
# enough to roam the prior.
# ```
#
# **2.** Lay the walkers of the first trial side by side as one long chain, step after step, and give it
# to `numpyro.diagnostics.effective_sample_size`. Then shuffle the walkers at each step. Why are
# both figures so much larger than ours?
#
# ````{dropdown} Solution
# ```python
# from numpyro.diagnostics import effective_sample_size
#
# steps = trials["one rung, scattered starts"].swapaxes(0, 1).reshape(1500, -1)
# for chain in steps, rng.permuted(steps, axis=1):
#     print(effective_sample_size(chain.reshape(1, -1)))
# ```
#
# Neighbours in either chain come from different walkers and look independent, although no
# walker has ever changed its mode. An ensemble must not be passed off as a chain.
# ````
