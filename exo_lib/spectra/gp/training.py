"""Learning every group's kernel at once, under a prior that lets the groups share what they learn.

Each hyperparameter is a part common to all groups plus a part that drifts slowly from group to
group. The optimiser works on the standard normal variables behind those parts.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import minimize

from exo_lib.spectra.gp.conditioning import Runs
from exo_lib.spectra.gp.coordinates import Layout
from exo_lib.spectra.gp.kernel import WARP_NODES, Kernel
from exo_lib.spectra.gp.marginal import Terms, loss_and_gradient, padding

Latent = dict[str, np.ndarray]

# The bins of a spectrum repeat much of each other's evidence, so that n groups count as n**0.6.
_REDUNDANCY = 0.4
_DRIFT_GROUPS = 6.0


def prior_mode(groups: int, dimension: int, terms: int) -> Latent:
    """Return the latent variables at which the prior peaks."""
    shapes = {
        "slopes": (dimension, WARP_NODES),
        "relevance": (terms, dimension),
        "importance": (1, dimension),
        "amplitude": (terms,),
        "nugget": (),
    }
    return {name: np.zeros((1 + groups, *shape)) for name, shape in shapes.items()}


def to_kernels(latent: Latent, layout: Layout) -> Kernel:
    """Return the groups' kernels, as NumPy arrays."""
    return Kernel(*map(np.asarray, _kernels(latent, layout.detail)))


def learn(runs: Runs, layout: Layout, start: Latent, iterations: int) -> Latent:
    """Climb the posterior density of the hyperparameters by L-BFGS."""
    unit = np.pad(runs.unit, ((0, padding(len(runs.z))), (0, 0)))
    z, noise = runs.z[:, layout.members].swapaxes(0, 1), runs.noise[:, layout.members].mean(2).T
    weight = len(z) ** -_REDUNDANCY
    steps = _flatten({name: _step_sizes(name, part.shape) for name, part in start.items()})

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        values = position * steps
        latent = _unflatten(values, start)
        terms = Terms(*map(np.asarray, _terms(latent, layout.detail, unit)))
        misfit, slopes = loss_and_gradient(terms, z, noise)
        loss = weight * misfit + values @ values / 2
        if not np.isfinite(loss):  # a trial step went too far: the line search backs off
            return 1e12, np.zeros_like(position)
        gradient = _flatten(_pull_back(latent, layout.detail, unit, slopes))
        return loss, (weight * gradient + values) * steps

    options = {"maxiter": iterations, "maxcor": 20, "ftol": 1e-6}
    best = minimize(
        objective, _flatten(start) / steps, jac=True, method="L-BFGS-B", options=options
    )
    return _unflatten(best.x * steps, start)


def _flatten(latent: Latent) -> np.ndarray:
    return np.concatenate([np.asarray(latent[name]).ravel() for name in sorted(latent)])


def _unflatten(values: np.ndarray, like: Latent) -> Latent:
    parts = np.split(values, np.cumsum([like[name].size for name in sorted(like)]))
    return {n: part.reshape(like[n].shape) for n, part in zip(sorted(like), parts, strict=False)}


def _step_sizes(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Shorten steps in the variables on which the most data bear."""
    steps = np.full(shape, 0.3 if name in ("amplitude", "nugget") else 1.0)
    steps[0] /= np.sqrt(shape[0] - 1)
    return steps


@jax.jit
def _kernels(latent: Latent, detail: jax.Array) -> Kernel:
    groups, dimension = len(latent["nugget"]) - 1, latent["slopes"].shape[1]
    index, nodes = np.arange(groups), np.linspace(-0.5, 0.5, WARP_NODES)
    drift = 0.9 * np.exp(-np.abs(index[:, None] - index) / _DRIFT_GROUPS) + 0.1 * np.eye(groups)
    # A straight log slope is an exponential warp, which undoes a logarithmic parameter.
    bend = 9 * np.outer(nodes, nodes) + 0.5 * np.exp(-2 * np.abs(nodes[:, None] - nodes))

    def spread(name: str, common: float, own: float) -> jax.Array:
        parts = latent[name]
        return common * parts[0] + own * jnp.tensordot(np.linalg.cholesky(drift), parts[1:], 1)

    slopes = spread("slopes", 1.0, 0.15) @ np.linalg.cholesky(bend).T
    relevance = spread("relevance", 1.0, 0.4) + spread("importance", 1.0, 1.0)
    terms = relevance.shape[1]
    relevance += np.array([[-0.3], [0.3], [0.0]])[:terms] - np.log(dimension) / 2
    steepest, finest = detail[0][:, None], jnp.log(detail[1])
    return Kernel(
        log_slopes=steepest * jnp.tanh(slopes / steepest),
        log_relevance=-jnp.logaddexp(-2 * relevance, -2 * finest) / 2,
        log_amplitude=spread("amplitude", 2.0, 0.7) + np.array([1.0, -2.0, -1.0])[:terms],
        log_nugget=spread("nugget", 3.0, 1.0) - 8.0,
    )


@jax.jit
def _terms(latent: Latent, detail: jax.Array, unit: jax.Array) -> Terms:
    def one(kernel: Kernel) -> Terms:
        scaled = kernel.scale(kernel.warp(unit))
        return Terms(scaled, kernel.log_amplitude, kernel.variance + kernel.nugget)

    return jax.vmap(one)(_kernels(latent, detail))


@jax.jit
def _pull_back(latent: Latent, detail: jax.Array, unit: jax.Array, slopes: Terms) -> Latent:
    return jax.vjp(lambda latent: _terms(latent, detail, unit), latent)[1](slopes)[0]
