"""Mixtures of Student-t densities: the samplers' global proposal.

The methods take NumPy or JAX arrays alike.
"""

import math
from typing import Any, NamedTuple

import numpy as np


def freedom(dimension: int) -> int:
    """Return the degrees of freedom: near 8, and such that the density is a whole power."""
    return 8 - dimension % 2


def _power(base: Any, exponent: int) -> Any:
    """Raise to a whole power above one by squaring, which NumPy does several times faster."""
    result = base * base if exponent < 4 else _power(base * base, exponent // 2)
    return result * base if exponent % 2 else result


class Mixture(NamedTuple):
    """Components along the first axis. ``root`` is the Cholesky factor of each scale matrix."""

    weight: Any
    centre: Any
    root: Any
    whiten: Any
    log_height: Any

    @classmethod
    def of(cls, weight: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> "Mixture":
        """Build a mixture from weights, centres and scale matrices."""
        dimension = centre.shape[1]
        nu = freedom(dimension)
        root = np.linalg.cholesky(scale)
        weight = weight / weight.sum()
        log_height = (
            np.log(weight)
            - np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1)
            + (math.lgamma((nu + dimension) / 2) - math.lgamma(nu / 2))
            - dimension / 2 * math.log(nu * math.pi)
        )
        return cls(weight, centre, root, np.linalg.inv(root), log_height)

    def distances(self, points: Any) -> Any:
        """Return each column's squared Mahalanobis distance from each centre."""
        xp = points.__array_namespace__()
        count, dimension = self.centre.shape
        white = (self.whiten.reshape(-1, dimension) @ points).reshape(count, dimension, -1)
        white -= self.whiten @ self.centre[:, :, None]
        return xp.einsum("kdn,kdn->kn", white, white)

    def kernels(self, distances: Any) -> tuple[Any, Any]:
        """Return each component's density over the tallest one's peak, and 1 / (1 + r²/nu)."""
        xp, dimension = distances.__array_namespace__(), self.centre.shape[1]
        nearness = freedom(dimension) / (freedom(dimension) + distances)
        height = xp.exp(self.log_height - self.log_height.max())[:, None]
        return _power(nearness, (freedom(dimension) + dimension) // 2) * height, nearness

    def log_density(self, points: Any, beta: Any = 1.0) -> Any:
        """Return the log density of columns, with every scale matrix divided by ``beta``."""
        xp = points.__array_namespace__()
        total = self.kernels(beta * self.distances(points))[0].sum(axis=0)
        total += xp.finfo(total.dtype).tiny
        return xp.log(total) + self.log_height.max() + len(points) / 2 * xp.log(beta)

    def place(self, uniform: Any, student: Any) -> tuple[Any, Any]:
        """Turn uniform numbers and standard Student-t columns into centres and offsets."""
        xp = student.__array_namespace__()
        count, dimension = self.centre.shape
        index = (uniform > xp.cumsum(self.weight)[:-1, None]).sum(axis=0)
        offsets = (self.root.reshape(-1, dimension) @ student).reshape(count, dimension, -1)
        return self.centre.T[:, index], xp.take_along_axis(offsets, index[None, None], axis=0)[0]

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return draws as columns."""
        return np.add(*self.place(rng.random(count), student_t(rng, self.centre.shape[1], count)))


def student_t(rng: np.random.Generator, dimension: int, count: int) -> np.ndarray:
    """Return columns of the standard multivariate Student-t that the components stretch."""
    nu = freedom(dimension)
    return rng.standard_normal((dimension, count)) * np.sqrt(nu / rng.chisquare(nu, count))
