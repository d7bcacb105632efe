"""Any target on the unit cube, as nested sampling wants it."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from exo_lib.inference.target import Target

_WIDTH = 3.0


class Cube(NamedTuple):
    """Maps the cube onto all of space through Cauchy quantiles, about some rough draws.

    The Cauchy density stands in for the prior, and the likelihood is the posterior over it. Their
    product is unchanged, and so are the evidence and the draws, but the walks that nested sampling
    takes are spared the thin ridges that a prior's own quantiles would give.
    """

    target: Target
    centre: np.ndarray
    root: np.ndarray

    @classmethod
    def around(cls, target: Target, points: np.ndarray) -> "Cube":
        """Return the cube whose middle half is several times as wide as these columns' scatter."""
        root = _WIDTH * np.linalg.cholesky(np.atleast_2d(np.cov(points)))
        return cls(target, points.mean(axis=1, keepdims=True), root)

    def points(self, cube: np.ndarray) -> np.ndarray:
        """Return the target's points at columns of the cube."""
        return np.asarray(self.centre) + np.asarray(self.root) @ np.tan(math.pi * (cube - 0.5))

    def __call__(self, cube: Array) -> Array:
        slope = jnp.tan(math.pi * (cube - 0.5))
        log_prior, log_likelihood = self.target.log_density(self.centre + self.root @ slope)
        stretch = jnp.diag(self.root)[:, None] * math.pi * (1 + slope**2)
        total = log_prior + log_likelihood + jnp.log(stretch).sum(axis=0)
        # Off the prior's support the value still falls outwards, so that no plateau forms.
        return jnp.where(total > -1e200, total, -1e201 * (1 + jnp.abs(cube - 0.5).sum(axis=0)))
