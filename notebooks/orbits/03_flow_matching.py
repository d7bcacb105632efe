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
# # Flow matching from scratch
#
# A Markov chain starts afresh for every data set. A *flow* does its work beforehand: a network
# learns from simulations how to turn Gaussian noise into posterior draws, for any data that the
# simulator can make. It needs no likelihood. This chapter builds one in about thirty lines, on a
# problem small enough to solve on a grid, and then repeats it with the library.
# Equation numbers are those of Liang et al. (2025), arXiv:2510.17459.

# %%
import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from exo_lib.inference.flow import Flow
from exo_lib.inference.flow_training import train_flow
from exo_lib.plots.style import BLACK, BLUE, ORANGE, new_figure, use_style

use_style()
rng = np.random.default_rng(0)

# %% [markdown]
# ## Warm-up: a path to one point
#
# Give each draw a time $t$ from 0 to 1. For one target $\theta_1$, let a standard normal shrink
# onto it:
#
# $$p_t(\theta \mid \theta_1) = \mathcal N\!\left(\theta;\ t\,\theta_1,\ (1-t)^2 I\right). \tag{2}$$
#
# A particle that starts at $\theta_0$ does this by moving in a straight line,
# $\theta = t\,\theta_1 + (1-t)\,\theta_0$. Its velocity is $\theta_1 - \theta_0$ or, in terms of
# where it is now,
#
# $$u_t(\theta \mid \theta_1) = \frac{\theta_1 - \theta}{1 - t}. \tag{3, corrected}$$
#
# The paper prints equation 3 without the denominator. We follow both fields to see which of them
# arrives.

# %%
target, noise = 3.0, rng.standard_normal(10_000)
fields = {
    "as printed": lambda t, theta: target - theta,
    "corrected": lambda t, theta: (target - theta) / (1 - t),
}
for label, field in fields.items():
    theta = noise.copy()
    for t in np.arange(1000) / 1000:
        theta += field(t, theta) / 1000
    print(f"{label:11} ends at {theta.mean():.2f} ± {theta.std():.2f}; the target is {target:.2f}")

# %% [markdown]
# The printed field covers only the fraction $1 - 1/e$ of the way. We use the corrected one.
#
# ## The problem: a ring
#
# A companion lies at $\theta = (\text{east}, \text{north})$, in arbitrary units, with a standard
# normal prior. The data $x$ are its separation, measured well, and its offset east, measured badly.
# The sign of north stays unknown, so the posterior has two curved modes, much as an orbit has two
# mirror solutions.

# %%
ERRORS = np.array([0.15, 0.5])
observed = np.array([1.5, 0.4])


def predict(theta):
    return np.stack([np.linalg.norm(theta, axis=-1), theta[..., 0]], axis=-1)


parameters = rng.standard_normal((100_000, 2))
data = predict(parameters) + ERRORS * rng.standard_normal((100_000, 2))

axis = np.linspace(-2.4, 2.4, 61)
grid = np.stack(np.meshgrid(axis, axis), axis=-1)
cell = (axis[1] - axis[0]) ** 2
exact = np.exp(-0.5 * (grid**2 + ((predict(grid) - observed) / ERRORS) ** 2).sum(axis=-1))
exact /= exact.sum() * cell

# %% [markdown]
# ### Training
#
# Many straight paths cross at each place and time, bound for different targets. Their *average*
# velocity carries the whole normal onto the whole posterior, and least squares finds averages. So
# we regress a network $v_{t,x}(\theta)$, which also sees the data $x$, on the paths' velocities:
#
# $$\mathcal L = \mathbb E_{t \sim U(0,1)}\ \mathbb E_{\theta_1 \sim p(\theta)}\
#   \mathbb E_{x \sim p(x \mid \theta_1)}\ \mathbb E_{\theta_t \sim p_t(\cdot \mid \theta_1)}
#   \left\lVert v_{t,x}(\theta_t) - u_t(\theta_t \mid \theta_1) \right\rVert^2. \tag{4}$$


# %%
def velocity(network, t, theta, x):
    return network(jnp.concatenate([jnp.atleast_1d(t), theta, x]))


def loss(network, key, theta_1, x):
    time_key, noise_key = jax.random.split(key)
    t = jax.random.uniform(time_key, (len(x), 1))
    theta_0 = jax.random.normal(noise_key, theta_1.shape)
    theta_t = t * theta_1 + (1 - t) * theta_0  # equation 2
    v = jax.vmap(velocity, (None, 0, 0, 0))(network, t, theta_t, x)
    return jnp.mean((v - (theta_1 - theta_0)) ** 2)  # equations 3 and 4


STEPS = 3000
network = eqx.nn.MLP(5, 2, 64, 3, jax.nn.silu, key=jax.random.key(0))
optimiser = optax.adam(optax.cosine_decay_schedule(1e-2, STEPS))
moments = optimiser.init(eqx.filter(network, eqx.is_array))


@eqx.filter_jit
def step(network, moments, seed, theta_1, x):
    gradient = eqx.filter_grad(loss)(network, jax.random.key(seed), theta_1, x)
    updates, moments = optimiser.update(gradient, moments)
    return eqx.apply_updates(network, updates), moments


for seed in np.arange(STEPS):
    rows = rng.integers(len(data), size=256)
    network, moments = step(network, moments, np.array(seed), parameters[rows], data[rows])

# %% [markdown]
# ### Drawing
#
# To draw, start from noise and follow the field, with the real data in place of simulated ones:
#
# $$\frac{d\theta}{dt} = v_{t,x}(\theta), \qquad \theta(0) \sim \mathcal N(0, I). \tag{1}$$
#
# The paper states the end conditions of equation 1 on $v$. They belong on the position $\theta$.

# %% mystnb={"figure": {"caption": "Draws at four times along the flow. The black contours are the exact posterior, at 5% and 50% of its peak."}, "image": {"alt": "Four scatter plots in which a round cloud of points splits into an upper and a lower arc that match the exact contours."}}
times = np.array([0.0, 0.5, 0.8, 1.0])


def follow(start):
    term = diffrax.ODETerm(lambda t, theta, x: velocity(network, t, theta, x))
    saved = diffrax.SaveAt(ts=times)
    return diffrax.diffeqsolve(term, diffrax.Heun(), 0, 1, 0.04, start, observed, saveat=saved).ys


paths = np.asarray(jax.jit(jax.vmap(follow))(rng.standard_normal((2000, 2))))

figure = new_figure(8, 2.6)
panels = figure.subplots(1, 4, sharex=True, sharey=True)
for panel, time, points in zip(panels, times, paths.swapaxes(0, 1), strict=True):
    panel.plot(*points.T, ".", color=BLUE, markersize=1.5, alpha=0.5)
    panel.set(title=f"t = {time}", xlabel="East", xlim=(-2.5, 2.5), ylim=(-2.5, 2.5), aspect=1)
panels[0].set_ylabel("North")
panels[-1].contour(axis, axis, exact / exact.max(), [0.05, 0.5], colors=BLACK, linewidths=0.7)
figure

# %% [markdown]
# ## The library's flow, and its density
#
# `Flow` is the same idea with two savings. It encodes the data once, and not at every step of the
# equation. And it starts as the standard normal, so it learns only the departure from that.
#
# A flow also has a density. Where the field diverges, the draws thin out:
#
# $$\ln q(\theta_1 \mid x) = \ln \mathcal N(\theta_0; 0, I) - \int_0^1 \nabla \cdot v_{t,x}\,dt.$$

# %% mystnb={"figure": {"caption": "The exact posterior density, the flow's, and both along the line east = 0.4."}, "image": {"alt": "Two nearly equal maps of a pair of arcs, and a cut through them in which the flow's two peaks follow the exact ones."}}
flow, _ = train_flow(
    Flow(2, 2, width=32, depth=2), parameters, data, steps=3000, learning_rate=0.01
)
density = np.exp(flow.log_density(grid.reshape(-1, 2), observed)).reshape(exact.shape)
print(f"The flow's density integrates to {density.sum() * cell:.3f}.")
print(f"It misplaces {np.abs(density - exact).sum() * cell / 2:.1%} of the probability.")

figure = new_figure(8, 2.7)
*maps, cut = figure.subplots(1, 3)
column = np.argmin(np.abs(axis - 0.4))
for panel, values, label, color in zip(
    maps, (exact, density), ("exact", "flow"), (BLACK, ORANGE), strict=True
):
    panel.pcolormesh(axis, axis, values, vmin=0, vmax=exact.max())
    panel.set(title=label, xlabel="East", ylabel="North", aspect=1)
    cut.plot(axis, values[:, column], color=color, label=label)
cut.set(xlabel="North", ylabel="Density")
cut.legend(loc="upper center")
figure

# %% [markdown]
# The flow is close but not exact, and nothing in its output says how close. [The next chapter](04_fm_mcmc.ipynb)
# therefore uses one only to start Markov chains.
#
# ## Exercises
#
# **1.** The flow has never been shown `observed`. Use it, without training again, for a separation of
# 0.5, and then of 8. Which answer can be trusted?
#
# ```{dropdown} Solution
# `np.linalg.norm(flow.draw([0.5, 0.4], 2000), axis=1).mean()` is near the measured separation. At 8
# the flow still returns draws, but `data[:, 0].max()` shows that no simulation came near: the
# network is extrapolating, and gives no sign of it.
# ```
#
# **2.** Correct the flow with importance weights, and estimate the share of its draws that count.
#
# ````{dropdown} Solution
# Weigh each draw by prior times likelihood over the flow's density.
#
# ```python
# draws = flow.draw(observed, 4000, steps=24)
# log_p = -0.5 * (draws**2 + ((predict(draws) - observed) / ERRORS) ** 2).sum(axis=1)
# weights = np.exp(log_p - flow.log_density(draws, observed))
# print(weights.mean() ** 2 / (weights**2).mean())
# ```
#
# Weights cannot restore a mode that the flow never visits.
# ````
#
# **3.** Find the best field when the posterior is itself the standard normal. Is it zero?
#
# ```{dropdown} Solution
# No. $\theta_t$ has variance $t^2 + (1-t)^2$, and its covariance with $\theta_1 - \theta_0$ is
# $2t - 1$, so the regression gives $v = \theta\,(2t-1) / (t^2 + (1-t)^2)$. The cloud shrinks and
# grows again. `Flow` has this field built in.
# ```
