"""The covariance between runs. It takes NumPy or JAX arrays, and returns the same kind."""

from typing import Any, NamedTuple

import numpy as np

Array = Any

WARP_NODES = 9
_JITTER = 1e-10  # of the prior variance: keeps the factorisation positive


class Kernel(NamedTuple):
    """A constant plus a few Matérn 5/2 terms on warped parameters, plus a nugget.

    Several kernels are held as one, stacked on a leading axis.

    Attributes:
        log_slopes: Of each parameter's warp at evenly spaced nodes, ``(parameter, node)``.
        log_relevance: Inverse length scales, ``(term, parameter)``.
        log_amplitude: Each term's variance, ``(term,)``.
        log_nugget: Variance of whatever is too rough for the terms to follow.
    """

    log_slopes: Array
    log_relevance: Array
    log_amplitude: Array
    log_nugget: Array

    def take(self, index: Any) -> "Kernel":
        """Index a stack of kernels."""
        return Kernel(*(part[index] for part in self))

    @property
    def variance(self) -> Array:
        """The prior variance at any point, without the nugget."""
        return 1 + _namespace(self.log_amplitude).exp(self.log_amplitude).sum(axis=-1)

    @property
    def nugget(self) -> Array:
        """The nugget's variance."""
        return _namespace(self.log_amplitude).exp(self.log_nugget) + _JITTER * self.variance

    def warp(self, unit: Array) -> Array:
        """Map rows of the unit cube to [-1/2, 1/2], monotonically in each parameter.

        The warp's slope is linear between the nodes, so the warp is a sum of integrated hats.
        """
        xp = _namespace(self.log_slopes)
        slopes = xp.exp(self.log_slopes)
        total = 0.0
        for node in range(WARP_NODES):
            offset = xp.clip(unit * (WARP_NODES - 1) - node, -1, 1)
            total = total + slopes[:, node] * (0.5 + offset * (1 - xp.abs(offset) / 2))
        start, end = slopes[:, 0] / 2, slopes.sum(axis=-1) - slopes[:, -1] / 2
        return (total - start) / (end - start) - 0.5

    def scale(self, warped: Array) -> Array:
        """Express warped rows in each term's length scales, as ``(term, row, parameter)``."""
        return 5**0.5 * _namespace(self.log_slopes).exp(self.log_relevance)[:, None] * warped

    def between(self, a: Array, b: Array) -> Array:
        """Return the covariance between two sets of rows that `warp` has mapped."""
        terms = zip(self.scale(a), self.scale(b), self.log_amplitude, strict=True)
        return 1 + sum(matern(*term)[0] for term in terms)


def matern(p: Array, q: Array, log_amplitude: Array) -> tuple[Array, Array]:
    """Return one term between scaled rows, and its derivative in the squared distance."""
    xp = _namespace(p)
    square = (p * p).sum(axis=1)[:, None] + (q * q).sum(axis=1) - (2 * p) @ q.T
    square = xp.maximum(square, 0)
    distance = xp.sqrt(square)
    decay = xp.exp(log_amplitude - distance)
    return (1 + distance + square * (1 / 3)) * decay, (1 + distance) * decay * (-1 / 6)


def pool(kernels: Kernel, sections: np.ndarray) -> Kernel:
    """Average the kernels of each section. A parameter that matters to one matters to the pool."""
    members = sections == np.arange(sections.max() + 1)[:, None]
    weights = members / members.sum(axis=1, keepdims=True)
    mean = Kernel(*(np.tensordot(weights, part, axes=1) for part in kernels))
    square = np.tensordot(weights, np.exp(2 * kernels.log_relevance), axes=1)
    return mean._replace(log_relevance=np.log(square) / 2)


def put_columns(array: Array, index: Array, values: Array) -> Array:
    """Return a copy with some columns replaced. Costly maps are applied to those columns alone."""
    if not len(index):
        return array
    if not isinstance(array, np.ndarray):
        return array.at[:, index].set(values)
    array = array.copy()
    array[:, index] = values
    return array


def _namespace(array: Array) -> Any:
    return array.__array_namespace__()
