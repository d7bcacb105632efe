"""Exact conditioning on the runs, one kernel at a time and in place, so that one matrix is held."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from exo_lib.spectra.gp.coordinates import Layout
from exo_lib.spectra.gp.kernel import Kernel, pool

_BLOCK = 50_000  # elements of the covariance built at a time, to stay in the processor's cache


class Runs(NamedTuple):
    """Runs in the processes' coordinates.

    Attributes:
        unit: Parameters, ``(run, parameter)``.
        z: Heights, ``(run, bin)``.
        noise: Their known variance, ``(run, bin)``.
    """

    unit: np.ndarray
    z: np.ndarray
    noise: np.ndarray

    def take(self, index: np.ndarray) -> "Runs":
        """Select runs."""
        return Runs(*(part[index] for part in self))


class HeldOut(NamedTuple):
    """Each run as predicted from the others. All are ``(run, bin)``.

    Attributes:
        mean: The prediction.
        variance: Its variance under the bin's own kernel, without the known noise.
        pooled: The same under its section's kernel.
    """

    mean: np.ndarray
    variance: np.ndarray
    pooled: np.ndarray

    def take(self, index: np.ndarray) -> "HeldOut":
        """Select runs."""
        return HeldOut(*(part[index] for part in self))


def covariance(kernel: Kernel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the prior covariance between two sets of rows of the unit cube."""
    a, b = kernel.warp(a), kernel.warp(b)
    result = np.empty((len(a), len(b)))
    step = max(32, _BLOCK // len(b))
    for start in range(0, len(a), step):
        result[start : start + step] = kernel.between(a[start : start + step], b)
    return result


def whitener(kernel: Kernel, unit: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the inverse of the lower Cholesky factor of the runs' covariance."""
    matrix = covariance(kernel, unit, unit)
    matrix.flat[:: len(unit) + 1] = kernel.variance + kernel.nugget + noise
    # LAPACK works in place on the transpose, which is in its own order.
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The runs' covariance is not positive definite.")
    return lapack.dtrtri(factor, overwrite_c=True)[0].T


def section_noise(runs: Runs, layout: Layout) -> np.ndarray:
    """Return the known variance of each run in each section, ``(section, run)``."""
    bins = [layout.members[layout.sections == s].ravel() for s in np.unique(layout.sections)]
    return np.array([runs.noise[:, members].mean(axis=1) for members in bins])


def condition(kernels: Kernel, runs: Runs, layout: Layout) -> tuple[np.ndarray, HeldOut]:
    """Return the mean's weights, ``(group, run, member)``, and the leave-one-out predictions."""
    solved = [
        _solve(kernels.take(g), runs.unit, runs.z[:, bins], runs.noise[:, bins].mean(axis=1))
        for g, bins in enumerate(layout.members)
    ]
    weights, mean, variance = (np.array(part) for part in zip(*solved, strict=True))
    shared = pool(kernels, layout.sections)
    pooled = np.array(
        [
            _solve(shared.take(s), runs.unit, runs.z[:, :0], noise)[2]
            for s, noise in enumerate(section_noise(runs, layout))
        ]
    )
    group = layout.group
    return weights, HeldOut(
        layout.by_bin(mean), variance[group].T, pooled[layout.sections[group]].T
    )


def _solve(
    kernel: Kernel, unit: np.ndarray, z: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    inverse = whitener(kernel, unit, noise)
    weights = inverse.T @ (inverse @ z)
    precision = np.einsum("ij,ij->j", inverse, inverse)
    variance = np.maximum(1 / precision - noise, kernel.nugget)
    return weights, z - weights / precision[:, None], variance
