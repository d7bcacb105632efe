"""What a sampler needs from a model."""

from typing import Protocol

import jax
import numpy as np


class Target(Protocol):
    """A posterior over real vectors, evaluated for many points at once.

    A target is a JAX pytree, so that one compiled sampler serves every data set of the same
    shape. Points are the columns of a ``(dimension, count)`` array: with the batch on the last
    axis, the compiler vectorises across points.
    """

    def log_density(self, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Return the normalised log prior, ``-inf`` off its support, and the log likelihood."""
        ...

    def sample_prior(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return independent draws from the prior."""
        ...
