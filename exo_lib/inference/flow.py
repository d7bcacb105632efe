"""Conditional flow matching: a vector field that carries a standard normal to a posterior.

The network works in single precision whatever the caller's setting, and learns fastest where the
parameters are scaled so that the posterior is of order one.
"""

from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from exo_lib.errors import InputError
from exo_lib.inference.compiling import in_batches

TIMES_PER_SIMULATION = 3  # points on the path for each encoding of a context
_HARMONICS = np.pi * np.array([0.5, 1.0, 2.0, 4.0], np.float32)


class Dense(eqx.Module):
    """An affine layer on the last axis. NumPy initialises it, so building one compiles nothing."""

    weight: Any
    bias: Any

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0):
        self.weight = rng.standard_normal((inputs, outputs), np.float32) * (gain / inputs**0.5)
        self.bias = np.zeros(outputs, np.float32)

    def __call__(self, x: Array) -> Array:
        return x @ self.weight + self.bias


class Encoder(eqx.Module):
    """A residual network that digests the context once, outside the differential equation."""

    entry: Dense
    hidden: list[Dense]
    exit: Dense

    def __init__(self, inputs: int, width: int, outputs: int, rng: np.random.Generator):
        self.entry = Dense(inputs, width, rng)
        self.hidden = [Dense(width, width, rng) for _ in range(2)]
        self.exit = Dense(width, outputs, rng, gain=0.1)

    def __call__(self, context: Array) -> Array:
        x = self.entry(context)
        for layer in self.hidden:
            x = x + layer(jax.nn.silu(x))
        return self.exit(jax.nn.silu(x))


class Flow(eqx.Module):
    """A density over ``dimension`` parameters, given a context of ``features`` numbers.

    An untrained flow is the standard normal. Train it with :func:`train_flow`.
    """

    encoder: Encoder
    entry: Dense
    blocks: list[tuple[Dense, Dense]]
    exit: Dense
    dimension: int = eqx.field(static=True)
    features: int = eqx.field(static=True)
    width: int = eqx.field(static=True)
    depth: int = eqx.field(static=True)

    def __init__(
        self, dimension: int, features: int, *, width: int = 80, depth: int = 3, seed: int = 0
    ):
        rng = np.random.default_rng(seed)
        self.dimension, self.features, self.width, self.depth = dimension, features, width, depth
        self.encoder = Encoder(features, 2 * width, 2 * depth * width, rng)
        self.entry = Dense(dimension + 2 * len(_HARMONICS), width, rng)
        self.blocks = [
            (Dense(width, width, rng), Dense(width, width, rng, gain=0.5)) for _ in range(depth)
        ]
        self.exit = Dense(width, dimension, rng, gain=0.0)

    def velocity(self, time: Array, points: Array, code: Array) -> Array:
        """Return the field at ``points`` (rows), at one time a row, for an encoded context."""
        phase = time * _HARMONICS
        x = self.entry(jnp.concatenate([points, jnp.sin(phase), jnp.cos(phase)], axis=-1))
        parts = jnp.split(code, 2 * self.depth, axis=-1)
        for (first, second), gain, shift in zip(self.blocks, parts[::2], parts[1::2], strict=True):
            x = x + second(jax.nn.silu(first(x) * (1 + gain) + shift))
        # The first term is the exact field for a standard normal; the network learns the rest.
        return points * (2 * time - 1) / (time**2 + (1 - time) ** 2) + self.exit(x)

    def loss(self, key: Array, parameters: Array, contexts: Array) -> Array:
        """Return the mean squared error of the field along straight paths from noise to data."""
        noise_key, time_key = jax.random.split(key)
        repeats = TIMES_PER_SIMULATION
        noise = jax.random.normal(noise_key, (repeats, *parameters.shape), jnp.float32)
        offset = jax.random.uniform(time_key, (len(parameters), 1), jnp.float32)
        time = (jnp.arange(repeats)[:, None, None] + offset) / repeats
        points = time * parameters + (1 - time) * noise
        velocity = self.velocity(time, points, self.encoder(contexts))
        return jnp.mean((velocity - (parameters - noise)) ** 2)

    def draw(
        self, context: ArrayLike, count: int, seed: int | np.random.Generator = 0, steps: int = 6
    ) -> np.ndarray:
        """Return ``count`` draws as rows, given one context or one a draw.

        The equation is solved in ``steps`` steps of the midpoint rule.
        """
        noise = np.random.default_rng(seed).standard_normal((count, self.dimension))
        return self._in_batches(_transport, noise, context, steps)

    def log_density(self, points: ArrayLike, context: ArrayLike, steps: int = 24) -> np.ndarray:
        """Return the log density at ``points`` (rows), from the field's exact divergence."""
        return self._in_batches(_log_density, np.asarray(points), context, steps)

    def _in_batches(
        self, function: Any, points: np.ndarray, context: ArrayLike, steps: int
    ) -> np.ndarray:
        if points.ndim != 2 or points.shape[1] != self.dimension or not len(points):
            raise InputError(f"Give one or more rows of {self.dimension} parameters.")
        if np.shape(context) not in ((self.features,), (len(points), self.features)):
            raise InputError(f"Give a context of {self.features} numbers, or one for each row.")
        contexts = np.broadcast_to(context, (len(points), self.features))
        columns = [x.T.astype(np.float32) for x in (points, contexts)]
        with jax.enable_x64(False):
            result = in_batches(
                lambda x: np.asarray(function(self, x[0].T, x[1].T, steps)).T, columns
            )
        return result.T.astype(float)


def _solve(field: Any, state: Any, start: float, end: float, steps: int) -> Any:
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(field),
        diffrax.Midpoint(),
        start,
        end,
        (end - start) / steps,
        state,
        max_steps=steps + 1,
        adjoint=diffrax.ForwardMode(),  # the plainest loop, and so the quickest to trace
        throw=False,  # fixed steps cannot fail, and the check would prevent caching the program
    )
    return jax.tree.map(lambda x: x[-1], solution.ys)


@eqx.filter_jit
def _transport(flow: Flow, noise: Array, contexts: Array, steps: int) -> Array:
    code = flow.encoder(contexts)

    def field(time: Array, points: Array, _: None) -> Array:
        return flow.velocity(jnp.full((len(points), 1), time), points, code)

    return _solve(field, noise, 0.0, 1.0, steps)


@eqx.filter_jit
def _log_density(flow: Flow, points: Array, contexts: Array, steps: int) -> Array:
    code = flow.encoder(contexts)
    axes = jnp.broadcast_to(jnp.eye(flow.dimension)[:, None], (flow.dimension, *points.shape))

    def field(time: Array, state: tuple[Array, Array], _: None) -> tuple[Array, Array]:
        times = jnp.full((len(points), 1), time)
        velocity, derivative = jax.linearize(lambda x: flow.velocity(times, x, code), state[0])
        return velocity, jnp.einsum("ini->n", jax.vmap(derivative)(axes))

    noise, change = _solve(field, (points, jnp.zeros(len(points))), 1.0, 0.0, steps)
    return jax.scipy.stats.norm.logpdf(noise).sum(axis=-1) + change
