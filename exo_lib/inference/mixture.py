"""Mixtures of Student-t densities: the samplers' global proposal.

The methods take NumPy or JAX arrays alike. Fitting is in NumPy, between compiled stretches.
"""

import math
from typing import Any, NamedTuple

import numpy as np

_BROAD_WEIGHT = 0.03
_BROAD_VARIANCE = 3.0


def freedom(dimension: int) -> int:
    """Return the degrees of freedom: near 8, and such that the density is a whole power."""
    return 8 - dimension % 2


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

    def _kernels(self, points: Any, beta: Any = 1.0) -> tuple[Any, Any]:
        """Return each component's density over the tallest one's peak, and 1 / (1 + r²/nu)."""
        xp = points.__array_namespace__()
        count, dimension = self.centre.shape
        nu = freedom(dimension)
        white = (self.whiten.reshape(-1, dimension) @ points).reshape(count, dimension, -1)
        white -= self.whiten @ self.centre[:, :, None]
        nearness = nu / (nu + beta * xp.einsum("kdn,kdn->kn", white, white))
        height = xp.exp(self.log_height - self.log_height.max())[:, None]
        return height * nearness ** ((nu + dimension) // 2), nearness

    def log_density(self, points: Any, beta: Any = 1.0) -> Any:
        """Return the log density of columns, with every scale matrix divided by ``beta``."""
        xp = points.__array_namespace__()
        total = self._kernels(points, beta)[0].sum(axis=0)
        total += xp.finfo(total.dtype).tiny
        return xp.log(total) + self.log_height.max() + len(points) / 2 * xp.log(beta)

    def place(self, uniform: Any, student: Any) -> tuple[Any, Any]:
        """Turn uniform numbers and standard Student-t columns into centres and offsets."""
        xp = student.__array_namespace__()
        count, dimension = self.centre.shape
        index = (uniform > xp.cumsum(self.weight)[:-1, None]).sum(axis=0)
        chosen = (xp.arange(count)[:, None] == index).astype(student.dtype)
        spread = (chosen[:, None] * student).reshape(count * dimension, -1)
        return self.centre.T @ chosen, self.root.transpose(1, 0, 2).reshape(dimension, -1) @ spread

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return draws as columns."""
        return np.add(*self.place(rng.random(count), student_t(rng, self.centre.shape[1], count)))


def student_t(rng: np.random.Generator, dimension: int, count: int) -> np.ndarray:
    """Return columns of the standard multivariate Student-t that the components stretch."""
    nu = freedom(dimension)
    return rng.standard_normal((dimension, count)) * np.sqrt(nu / rng.chisquare(nu, count))


def fit_mixture(
    rng: np.random.Generator,
    points: np.ndarray,
    components: int,
    iterations: int,
    guess: Mixture | None = None,
) -> Mixture:
    """Fit columns of ``points`` by expectation-maximisation, from an earlier fit if given.

    The last component is not fitted: it is wider than all the points, and covers thin tails.
    """
    dimension, count = points.shape
    mean = points.mean(axis=1, keepdims=True)
    covariance = np.atleast_2d(np.cov(points))
    covariance += np.diag(1e-12 * np.diag(covariance) + (1e-14 * mean[:, 0]) ** 2 + 1e-200)
    root = np.linalg.cholesky(covariance)
    white = np.linalg.inv(root) @ (points - mean)
    rows, columns = np.tril_indices(dimension)
    features = np.concatenate([white[rows] * white[columns], white, np.ones((1, count))])

    if guess is None or len(guess.weight) != components:
        share = nearness = _clusters(rng, white, components - 1)
    else:
        share, nearness = (part[:-1] for part in guess._kernels(points))
    for _ in range(iterations):
        share = _revive(rng, (share + 1e-300) / (share.sum(axis=0) + 1e-290), white)
        weight, centre, scale = _maximise(share, share * (nearness + 1e-12), features, dimension)
        share, nearness = _expect(Mixture.of(weight, centre, scale), features)

    # Small components get more than their share, so that minor modes are visited often.
    weight = weight / count + 0.1 / components
    return Mixture.of(
        np.append(weight / weight.sum() * (1 - _BROAD_WEIGHT), _BROAD_WEIGHT),
        np.concatenate([centre @ root.T + mean.T, mean.T]),
        np.concatenate([root @ scale @ root.T, [_BROAD_VARIANCE * covariance]]),
    )


def _clusters(rng: np.random.Generator, points: np.ndarray, count: int) -> np.ndarray:
    """Return which of ``count`` spread-out seeds each point is nearest, as in k-means++."""
    distances = np.empty((count, points.shape[1]))
    chance = np.ones(points.shape[1])
    for index in range(count):
        seed = points[:, np.searchsorted(np.cumsum(chance), rng.random() * chance.sum())]
        distances[index] = np.square(points - seed[:, None]).sum(axis=0)
        chance = np.minimum(distances[: index + 1].min(axis=0), 4 * len(points))
    return (distances == distances.min(axis=0)).astype(float)


def _revive(rng: np.random.Generator, share: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Give each component that has too few points one half of the largest component."""
    for starved in np.flatnonzero(share.sum(axis=1) < 2):
        largest = share[share.sum(axis=1).argmax()]
        side = rng.standard_normal(len(points)) @ points
        moved = largest * (side > side @ largest / largest.sum())
        largest -= moved
        share[starved] += moved
    return share


def _maximise(
    share: np.ndarray, pull: np.ndarray, features: np.ndarray, dimension: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each component's number of points, centre and scale matrix."""
    size = share.sum(axis=1) + 1e-12
    moments = pull @ features.T
    moments /= moments[:, -1:]
    centre = moments[:, -1 - dimension : -1]
    scale = np.empty((len(share), dimension, dimension))
    rows, columns = np.tril_indices(dimension)
    scale[:, rows, columns] = scale[:, columns, rows] = moments[:, : len(rows)]
    scale -= centre[:, :, None] * centre[:, None, :]
    # A component with few points borrows its shape from the others.
    pooled = np.tensordot(size / size.sum(), scale, 1)
    borrowed = (dimension**2 / (dimension**2 + size**2))[:, None, None]
    return size, centre, (1 - borrowed) * scale + borrowed * pooled + 1e-11 * np.eye(dimension)


def _expect(mixture: Mixture, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``mixture._kernels`` from the points' products, which is quicker when repeated."""
    dimension = mixture.centre.shape[1]
    nu = freedom(dimension)
    precision = mixture.whiten.transpose(0, 2, 1) @ mixture.whiten
    pulled = np.einsum("kij,kj->ki", precision, mixture.centre)
    rows, columns = np.tril_indices(dimension)
    constant = np.einsum("ki,ki->k", pulled, mixture.centre)[:, None]
    quadratic = precision[:, rows, columns] * np.where(rows == columns, 1, 2)
    distance = np.concatenate([quadratic, -2 * pulled, constant], axis=1) @ features
    nearness = nu / (nu + np.maximum(distance, 0))
    height = np.exp(mixture.log_height - mixture.log_height.max())[:, None]
    return height * nearness ** ((nu + dimension) // 2), nearness
