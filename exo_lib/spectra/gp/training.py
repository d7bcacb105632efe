"""Learning every group's kernel at once, under a prior that lets the groups share what they learn.

Each hyperparameter is a part common to all groups plus a part that drifts slowly from group to
group. The optimiser works on the standard normal variables behind those parts.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.optimize import minimize

from exo_lib.inference.compiling import compiled
from exo_lib.spectra.gp.conditioning import Runs
from exo_lib.spectra.gp.coordinates import Layout
from exo_lib.spectra.gp.kernel import WARP_NODES, Kernel

Latent = dict[str, np.ndarray]

# The bins of a spectrum repeat much of each other's evidence, so that n groups count as n**0.6.
_REDUNDANCY = 0.4
_DRIFT_GROUPS = 6.0


def prior_mode(groups: int, dimension: int) -> Latent:
    """Return the latent variables at which the prior peaks."""
    shapes = {
        "slopes": (dimension, WARP_NODES),
        "relevance": (2, dimension),
        "importance": (1, dimension),
        "amplitude": (2,),
        "nugget": (),
    }
    return {name: np.zeros((1 + groups, *shape)) for name, shape in shapes.items()}


def to_kernels(latent: Latent, layout: Layout) -> Kernel:
    """Return the groups' kernels, as NumPy arrays."""
    return Kernel(*map(np.asarray, _kernels(latent, layout.detail)))


def learn(runs: Runs, layout: Layout, start: Latent, iterations: int) -> Latent:
    """Climb the posterior density of the hyperparameters by L-BFGS."""
    groups = len(layout.members)
    padded = jax.device_put(_pad(runs, layout))
    weight, detail = groups**-_REDUNDANCY, layout.detail
    flat, unflatten = ravel_pytree(start)
    steps = np.asarray(ravel_pytree({k: _step_sizes(k, v.shape) for k, v in start.items()})[0])

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        values = position * steps
        latent = unflatten(values)
        losses, gradients = _group_losses(_kernels(latent, detail), *padded)
        loss = weight * np.sum(np.asarray(losses)) + values @ values / 2
        if not np.isfinite(loss):  # a trial step went too far: the line search backs off
            return 1e12, np.zeros_like(position)
        gradient = weight * np.asarray(_pull_back(latent, detail, gradients)) + values
        return loss, gradient * steps

    options = {"maxiter": iterations, "maxcor": 20, "ftol": 1e-6}
    best = minimize(objective, flat / steps, jac=True, method="L-BFGS-B", options=options)
    return jax.tree.map(np.asarray, unflatten(best.x * steps))


def _step_sizes(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Shorten steps in the variables on which the most data bear."""
    steps = np.full(shape, 0.3 if name in ("amplitude", "nugget") else 1.0)
    steps[0] /= np.sqrt(shape[0] - 1)
    return steps


def _pad(runs: Runs, layout: Layout) -> tuple[np.ndarray, ...]:
    """Round the number of runs up, so that tables of similar size share compiled code."""
    extra = (0, -len(runs.z) % (16 if len(runs.z) < 512 else 64))
    unit, z, noise = (np.pad(part, (extra, (0, 0))) for part in runs)
    real = np.pad(np.ones(len(runs.z)), extra)
    z, noise = z[:, layout.members], noise[:, layout.members]
    return unit, z.transpose(1, 0, 2), noise.mean(axis=2).T, real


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
    relevance += np.array([[-0.3], [0.3]]) - np.log(dimension) / 2
    steepest, finest = detail[0][:, None], jnp.log(detail[1])
    return Kernel(
        log_slopes=steepest * jnp.tanh(slopes / steepest),
        log_relevance=-jnp.logaddexp(-2 * relevance, -2 * finest) / 2,
        log_amplitude=spread("amplitude", 2.0, 0.7) + np.array([1.0, -2.0]),
        log_nugget=spread("nugget", 3.0, 1.0) - 8.0,
    )


@jax.jit
def _pull_back(latent: Latent, detail: jax.Array, gradients: Kernel) -> jax.Array:
    return ravel_pytree(jax.vjp(_kernels, latent, detail)[1](gradients)[0])[0]


@compiled
def _group_losses(
    kernels: Kernel, unit: jax.Array, z: jax.Array, noise: jax.Array, real: jax.Array
) -> tuple[jax.Array, Kernel]:
    """Return each group's negative log marginal likelihood per bin, and its gradient."""

    def group_loss(group: tuple[Kernel, jax.Array, jax.Array]) -> tuple[jax.Array, Kernel]:
        kernel, heights, known = group

        def matrix(kernel: Kernel) -> jax.Array:
            warped = kernel.warp(unit)
            diagonal = jnp.where(real, kernel.nugget + known, 1.0)
            return kernel.between(warped, warped) * real * real[:, None] + jnp.diag(diagonal)

        covariance, pull_back = jax.vjp(matrix, kernel)
        factor = jax.lax.linalg.cholesky(covariance, symmetrize_input=False)
        inverse = jax.scipy.linalg.solve_triangular(factor, jnp.eye(len(unit)), lower=True)
        precision = inverse.T @ inverse
        weights, members = precision @ heights, heights.shape[1]
        loss = jnp.sum(weights * heights) / (2 * members) + jnp.log(jnp.diag(factor)).sum()
        # The closed form is several times cheaper than differentiating the factorisation.
        return loss, pull_back((precision - weights @ weights.T / members) / 2)[0]

    return jax.lax.map(group_loss, (kernels, z, noise))
