"""A small network that copies the processes, for the million calls of a retrieval.

The processes cost thousands of exponentials a call, more with every run. The copy costs the same
for any table. It is trained on the processes' predictions, not on the runs, and its own error is
measured and added to theirs.
"""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from exo_lib.spectra.gp.calibration import to_correlation
from exo_lib.spectra.gp.kernel import Array, Kernel, pool
from exo_lib.spectra.gp.process import Exact, Predictor, in_blocks

EXAMPLES = 2**15
_CHECKS = 2048
_WIDTH, _DEPTH = 96, 3
_STEPS, _BATCH, _RATE = 12_000, 128, 1e-2
_SPREAD_TOLERANCE = 0.3  # an error of this much in log sd weighs as one error bar in the mean

Layers = list[tuple[Array, Array]]


class Network(NamedTuple):
    """Stands in for `Exact`.

    Attributes:
        kernel: Supplies the warp of the inputs.
        layers: Weights and biases, in single precision.
        centre: The mean of the outputs: the bins, then each section's log spread.
        bin_index: ``arange(bins)``, whose length says where the bins end.
    """

    kernel: Kernel
    layers: Layers
    centre: Array
    bin_index: Array

    def __call__(self, unit: jax.Array) -> tuple[jax.Array, jax.Array]:
        values = _apply(self.layers, _features(self.kernel, unit)) + self.centre
        mean, log_spread = jnp.split(values, [len(self.bin_index)], axis=1)
        return mean, jnp.exp(log_spread)


def distil(predictor: Predictor, exact: Exact, x: np.ndarray) -> Predictor:
    """Return ``predictor`` with a network in place of ``exact``, trained at the rows of ``x``."""
    unit = np.asarray(predictor.inputs(jnp.asarray(x)))
    mean, spread = in_blocks(exact, unit)
    targets, bins = np.hstack([mean, np.log(spread)]), mean.shape[1]
    centre = targets.mean(axis=0)
    sd = np.sqrt(np.mean(spread**2, axis=0))[predictor.section] * np.asarray(predictor.scales)
    covariance = np.asarray(predictor.correlation) * np.outer(sd, sd)

    kernels = jax.tree.map(np.asarray, exact.mean.kernels)
    kernel = pool(kernels, np.zeros(len(kernels.log_nugget), dtype=int)).take(0)
    metric = _metric(covariance, spread.shape[1])
    training = _features(kernel, unit[_CHECKS:]), (targets - centre)[_CHECKS:], metric
    layers = _train(*(part.astype(np.float32) for part in training))
    network = jax.device_put(Network(kernel, layers, centre, np.arange(bins)))

    errors = in_blocks(network, unit[:_CHECKS])[0] - mean[:_CHECKS]
    own = errors.T @ errors / _CHECKS
    correlation = to_correlation(covariance + own)
    return jax.device_put(
        predictor._replace(core=network, correlation=correlation, floor=np.diag(own))
    )


def _metric(covariance: np.ndarray, sections: int) -> np.ndarray:
    """Weigh the copy's errors by how they compare with the processes' own, direction by direction.

    Only the fourth root is taken, and the range is limited: full whitening trains too slowly.
    """
    from scipy.linalg import block_diag

    variances, directions = np.linalg.eigh(covariance)
    weights = np.maximum(variances / variances.mean(), 1e-3) ** -0.25
    spread_weight = np.sqrt(variances.mean()) / _SPREAD_TOLERANCE
    return block_diag(directions * weights, spread_weight * np.eye(sections))


def _features(kernel: Kernel, unit: Array) -> Array:
    return (12**0.5 * kernel.warp(unit)).astype(np.float32)


def _apply(layers: Layers, values: jax.Array) -> jax.Array:
    for weights, biases in layers[:-1]:
        values = jax.nn.silu(values @ weights + biases)
    return values @ layers[-1][0] + layers[-1][1]


def _train(features: np.ndarray, targets: np.ndarray, metric: np.ndarray) -> Layers:
    rng = np.random.default_rng(0)
    sizes = [features.shape[1], *[_WIDTH] * _DEPTH, targets.shape[1]]
    layers = [
        (rng.standard_normal((m, n), np.float32) * (0.7 / m**0.5), np.zeros(n, np.float32))
        for m, n in itertools.pairwise(sizes)
    ]
    batches = rng.integers(len(features), size=(_STEPS, _BATCH), dtype=np.int32)
    with jax.enable_x64(False):
        return jax.tree.map(np.asarray, _descend(layers, features, targets, metric, batches))


@jax.jit
def _descend(
    layers: Layers, features: Array, targets: Array, metric: Array, batches: Array
) -> Layers:
    optimiser = optax.adam(optax.cosine_onecycle_schedule(_STEPS, _RATE, 0.1), b2=0.99)

    def loss(layers: Layers, batch: jax.Array) -> jax.Array:
        return jnp.mean(((_apply(layers, features[batch]) - targets[batch]) @ metric) ** 2)

    def step(state: tuple, batch: jax.Array) -> tuple[tuple, None]:
        layers, moments = state
        updates, moments = optimiser.update(jax.grad(loss)(layers, batch), moments)
        return (optax.apply_updates(layers, updates), moments), None

    return jax.lax.scan(step, (layers, optimiser.init(layers)), batches)[0][0]
