"""The kernels' marginal likelihood, and its gradient in closed form.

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

_SMALL_TILES, _TILE = (32, 64), 128


class Terms(NamedTuple):
    """Kernels evaluated as far as single runs allow.

    Attributes:
        scaled: The runs in length scales, ``(kernel, term, padded run, parameter)``.
        log_amplitude: ``(kernel, term)``.
        diagonal: Each one's prior variance with the nugget.
    """

    scaled: Array
    log_amplitude: Array
    diagonal: Array


def padding(count: int) -> int:
    """Return how many rows fill up the last tile."""
    return -count % next((size for size in _SMALL_TILES if count <= size), _TILE)


def loss_and_gradient(terms: Terms, z: np.ndarray, noise: np.ndarray) -> tuple[float, Terms]:
    """Return the negative log marginal likelihood of each kernel's mean column of ``z``, summed.

    A constant is left out. ``z`` is ``(kernel, run, member)``, and ``noise`` is ``(kernel, run)``.
    """
    # Small matrices go together, to spare calls. Of large ones, only one is held at a time.
    step = len(z) if z.shape[1] <= _SMALL_TILES[-1] else 1
    parts = [
        _some_kernels(Terms(*(part[chosen] for part in terms)), z[chosen], noise[chosen])
        for chosen in (slice(start, start + step) for start in range(0, len(z), step))
    ]
    losses, slopes = zip(*parts, strict=True)
    return sum(losses), Terms(*map(np.concatenate, zip(*slopes, strict=True)))


def _some_kernels(terms: Terms, z: np.ndarray, noise: np.ndarray) -> tuple[float, Terms]:
    size = terms.scaled.shape[2]
    matrices = np.zeros((len(z), size, size))
    for rows, columns in _tiles(size):
        pair = terms.scaled[:, :, rows], terms.scaled[:, :, columns]
        matrices[:, rows, columns] = _covariance(*pair, terms.log_amplitude)
    diagonals = terms.diagonal[:, None] + noise
    losses, traces = np.transpose(list(map(_to_slope, matrices, diagonals, z)))

    scaled, log_amplitude = np.zeros_like(terms.scaled), np.zeros_like(terms.log_amplitude)
    for rows, columns in _tiles(size):
        pair = terms.scaled[:, :, rows], terms.scaled[:, :, columns]
        parts = _gradient(*pair, terms.log_amplitude, matrices[:, rows, columns])
        by_row, by_column, by_amplitude = map(np.asarray, parts)
        scaled[:, :, rows] += by_row
        scaled[:, :, columns] += by_column
        log_amplitude += by_amplitude
    return losses.sum(), Terms(scaled, log_amplitude, traces / 2)


def _to_slope(matrix: np.ndarray, diagonal: np.ndarray, z: np.ndarray) -> tuple[float, float]:
    """Replace a covariance by what lies below the diagonal of W. Return the loss and W's trace.

    W is the precision minus the outer product of the weights. The change in the loss is half the
    sum of W times the covariance's change.
    """
    count, members = z.shape
    np.fill_diagonal(matrix[:count, :count], diagonal)
    # LAPACK's upper triangle of the transpose is our lower one.
    factor, failed = lapack.dpotrf(matrix[:count, :count].T, overwrite_a=True)
    if failed:
        return np.inf, 0.0
    weights = lapack.dpotrs(factor, z)[0]
    loss = np.vdot(weights, z) / (2 * members) + np.log(factor.diagonal()).sum()
    precision = lapack.dpotri(factor, overwrite_c=True)[0]
    slope = blas.dsyrk(-1 / members, weights, 1.0, precision, overwrite_c=True).T
    trace = slope.trace()
    matrix[:count, :count], matrix[count:], matrix[:, count:] = slope, 0, 0
    np.fill_diagonal(matrix, 0)
    return loss, trace


def _tiles(size: int) -> Iterator[tuple[slice, slice]]:
    blocks = [slice(start, start + _TILE) for start in range(0, size, _TILE)]
    return itertools.combinations_with_replacement(reversed(blocks), 2)


@compiled
@jax.vmap
def _covariance(p: jax.Array, q: jax.Array, log_amplitude: jax.Array) -> jax.Array:
    terms = (matern(*term)[0] for term in zip(p, q, log_amplitude, strict=True))
    return jax.numpy.asarray(1 + sum(terms))


@compiled
@jax.vmap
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
