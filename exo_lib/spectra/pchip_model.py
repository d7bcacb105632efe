"""A fitted spline for every bin, as a surrogate."""

from typing import NamedTuple

import numpy as np

from exo_lib.errors import InputError
from exo_lib.spectra.batch import Belief, choose_batch
from exo_lib.spectra.pchip import Array, pchip
from exo_lib.spectra.repeats import RELATIVE_NOISE
from exo_lib.spectra.surrogate import Surrogate

MAX_BATCH_NUMBERS = 10**8
"""The largest product of bins, picks and candidates: choosing holds that many numbers."""


def _interpolate(grid: Array, values: Array, x: Array) -> Array:
    """Interpolate the last axis of ``values`` linearly, in NumPy or JAX."""
    xp = grid.__array_namespace__()
    left = xp.clip(xp.searchsorted(grid, x) - 1, 0, len(grid) - 2)
    width = grid[left + 1] - grid[left]
    share = (x - grid[left]) / xp.where(width > 0, width, 1)
    return values[..., left] * (1 - share) + values[..., left + 1] * share


class PchipForward(NamedTuple):
    """The posterior mean and standard deviation of each bin, tabulated as ``(bin, grid)``."""

    grid: Array
    mean: Array
    sd: Array
    correlation: Array

    def __call__(self, points: Array) -> tuple[Array, Array]:
        mean, sd = (_interpolate(self.grid, values, points[0]) for values in (self.mean, self.sd))
        return mean, sd


class PchipModel(Surrogate):
    """Posterior draws of a PCHIP spline in each bin, along one parameter.

    A prediction is the mean of the splines. Its error joins their spread to the ``scatter``, which
    is the part of the runs that no spline follows and their known errors do not explain.
    """

    kind = "pchip"

    def curves(self, x: np.ndarray) -> np.ndarray:
        """Evaluate every posterior draw at ``(point,)`` values, as ``(bin, point, draw)``."""
        splines = zip(self.arrays["knots"], self.arrays["heights"], strict=True)
        return np.array([pchip(*spline, np.asarray(x, dtype=float)) for spline in splines])

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, sd = self._tabulated()(x.T)
        return mean.T, sd.T

    def forward(self) -> PchipForward:
        import jax.numpy as jnp

        tabulated = self._tabulated()._replace(correlation=self._correlation())
        return PchipForward(*map(jnp.asarray, tabulated))

    def candidates(self, count: int, rng: np.random.Generator) -> np.ndarray:
        size = 1000 * (1 + (count + len(self.table.x)) // 500) + 1
        return self.table.from_unit(np.linspace(0, 1, size)[:, None])

    def choose(self, x: np.ndarray, count: int) -> np.ndarray:
        """Count failed runs as made, so that picks do not crowd around them."""
        failed = self.table.failed
        failed = failed[np.abs(self.table.to_unit(failed)[:, 0] - 0.5) <= 0.5]
        if len(self.table.bins) * (count + len(failed)) * len(x) > MAX_BATCH_NUMBERS:
            raise InputError(
                f"{count} picks among {len(x):,} candidates in {len(self.table.bins)} bins need "
                "too much memory. Ask for fewer at a time, or give fewer candidates."
            )
        belief = self.belief(np.vstack([failed, x]))
        return choose_batch(belief, count, made=len(failed)) - len(failed)

    def belief(self, x: np.ndarray) -> Belief:
        """The splines' covariance, plus the scatter as a random walk pinned at each run.

        The second part is small until a batch has used up the splines' few degrees of freedom.
        From then on it sends each pick to the widest gap.
        """
        grid, factors, at = self.arrays["grid"], self.arrays["factors"], x[:, 0]
        floor = RELATIVE_NOISE * self.table.scale
        roughness = 4 * len(self.table.x) * np.maximum(self.arrays["scatter"], floor)[:, None] ** 2
        unit = self.table.to_unit(at)
        pins = np.concatenate([[-1], np.sort(self.table.to_unit(self.table.x[:, 0])), [2]])
        gap = np.searchsorted(pins, unit)
        after, before = unit - pins[gap - 1], pins[gap] - unit
        width = after + before

        def covariance(i: int) -> np.ndarray:
            here = _interpolate(grid, factors.transpose(0, 2, 1), at[i])
            walk = np.minimum(after, after[i]) * np.minimum(before, before[i]) / width
            splines = _interpolate(grid, np.einsum("bgr,br->bg", factors, here), at)
            return splines + roughness * walk * (gap == gap[i])

        splines = _interpolate(grid, np.sqrt((factors**2).sum(axis=2)), at) ** 2
        noise = (self.report.get("noise") or 0) ** 2 + (floor / 100) ** 2
        return Belief(splines + roughness * after * before / width, covariance, noise)

    def _tabulated(self) -> PchipForward:
        sd = np.hypot(self.arrays["sd"], self.arrays["scatter"][:, None])
        return PchipForward(self.arrays["grid"], self.arrays["mean"], sd, None)

    def _correlation(self) -> np.ndarray:
        """Bins are fitted apart but err together, as they bend together between the runs.

        The estimate is the correlation of the changes in slope, shrunk for their small number.
        """
        order = np.argsort(self.table.x[:, 0])
        slopes = np.diff(self.table.y[order], axis=0) / np.diff(self.table.x[order], axis=0)
        bends = np.diff(slopes, axis=0) if len(slopes) > 1 else slopes
        size = np.linalg.norm(bends, axis=0)
        bends = bends / np.where(size > 0, size, 1)
        correlation = bends.T @ bends * min(len(bends) / (len(bends) + 1), 0.95)
        np.fill_diagonal(correlation, 1)
        return correlation
