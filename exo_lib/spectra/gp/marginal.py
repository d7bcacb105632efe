"""One kernel's marginal likelihood, and its gradient in closed form.

The covariance is built and differentiated in tiles of one size, on one side of its diagonal. That
halves the work, keeps it in the processor's cache, and compiles once for tables of any length.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import blas, lapack

from exo_lib.inference.compiling import compiled
from exo_lib.spectra.gp.kernel import Array, matern

_SMALL_TILE, _TILE = 32, 128


class Terms(NamedTuple):
    """A kernel evaluated as far as single runs allow.

    Attributes:
        scaled: The runs in each term's length scales, ``(term, padded run, parameter)``.
        log_amplitude: ``(term,)``.
        diagonal: The prior variance with the nugget.
    """

    scaled: Array
    log_amplitude: Array
    diagonal: Array


def padding(count: int) -> int:
    """Return how many rows fill up the last tile."""
    return -count % (_SMALL_TILE if count <= _SMALL_TILE else _TILE)


def loss_and_gradient(terms: Terms, z: np.ndarray, noise: np.ndarray) -> tuple[float, Terms]:
    """Return the negative log marginal likelihood of the mean column of ``z``, less a constant.

    With ``W`` the precision minus the outer product of the weights, its change is half the sum of
    ``W`` times the covariance's change.
    """
    (count, members), size = z.shape, terms.scaled.shape[1]
    matrix = np.zeros((size, size))
    for rows, columns in _tiles(size):
        pair = terms.scaled[:, rows], terms.scaled[:, columns]
        matrix[rows, columns] = _covariance(*pair, terms.log_amplitude)
    np.fill_diagonal(matrix[:count, :count], terms.diagonal + noise)

    # LAPACK's upper triangle of the transpose is our lower one.
    factor, failed = lapack.dpotrf(matrix[:count, :count].T, overwrite_a=True)
    if failed:
        return np.inf, terms
    weights = lapack.dpotrs(factor, z)[0]
    loss = np.sum(weights * z) / (2 * members) + np.log(np.diag(factor)).sum()
    precision = lapack.dpotri(factor, overwrite_c=True)[0]
    slope = blas.dsyrk(-1 / members, weights, 1.0, precision, overwrite_c=True).T
    trace = np.trace(slope)
    matrix[:count, :count], matrix[count:], matrix[:, count:] = slope, 0, 0
    np.fill_diagonal(matrix, 0)

    scaled, log_amplitude = np.zeros_like(terms.scaled), np.zeros_like(terms.log_amplitude)
    for rows, columns in _tiles(size):
        pair = terms.scaled[:, rows], terms.scaled[:, columns]
        parts = _gradient(*pair, terms.log_amplitude, matrix[rows, columns])
        by_row, by_column, by_amplitude = map(np.asarray, parts)
        scaled[:, rows] += by_row
        scaled[:, columns] += by_column
        log_amplitude += by_amplitude
    return loss, Terms(scaled, log_amplitude, trace / 2)


def _tiles(size: int) -> Iterator[tuple[slice, slice]]:
    blocks = [slice(start, start + _TILE) for start in range(0, size, _TILE)]
    return itertools.combinations_with_replacement(reversed(blocks), 2)


@compiled
def _covariance(p: jax.Array, q: jax.Array, log_amplitude: jax.Array) -> jax.Array:
    terms = (matern(*term)[0] for term in zip(p, q, log_amplitude, strict=True))
    return jax.numpy.asarray(1 + sum(terms))


@compiled
def _gradient(
    p: jax.Array, q: jax.Array, log_amplitude: jax.Array, slope: jax.Array
) -> list[jax.Array]:
    """Differentiate ``sum(slope * covariance)``. Sums are matrix products, which are faster."""
    parts, ones = [], jnp.ones(len(slope))
    for a, b, amplitude in zip(p, q, log_amplitude, strict=True):
        value, derivative = matern(a, b, amplitude)
        pull = 2 * slope * derivative
        across, down = pull @ jnp.c_[b, ones], (jnp.c_[a, ones].T @ pull).T
        by_row, by_column = a * across[:, -1:] - across[:, :-1], b * down[:, -1:] - down[:, :-1]
        parts.append((by_row, by_column, ((slope * value) @ ones).sum()))
    return [jnp.stack(part) for part in zip(*parts, strict=True)]
