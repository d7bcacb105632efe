"""The posterior of one bin's spline, with the parameter and the height each scaled to 0 to 1."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import eigh

from exo_lib.inference.nested import run_nested
from exo_lib.spectra.pchip import Array, ordered_knots, pchip

DRAWS = 1000
_RANK = 24
_STEPS_PER_DIMENSION = 15


class BinLikelihood(NamedTuple):
    """The likelihood of a spline's inner knots, its heights and, if unknown, the noise.

    Unknown noise lies between ``least_noise`` and the whole range of heights, with a density that
    falls as its inverse cube: the spline passes through the runs unless it cannot. That coordinate
    is logarithmic, and the likelihood carries the ratio of the two densities.

    Attributes:
        x: The runs' parameter values, padded so that tables of like size share compiled code.
        y: Their heights.
        variance: The known part of each height's variance.
        weight: One for a run, zero for padding.
        spacing: The least distance between knots.
        least_noise: None if ``variance`` is all the noise.
    """

    x: np.ndarray
    y: np.ndarray
    variance: np.ndarray
    weight: np.ndarray
    spacing: np.ndarray
    least_noise: np.ndarray | None

    @classmethod
    def of(
        cls, x: np.ndarray, y: np.ndarray, sd: np.ndarray, spacing: float, least_noise: float | None
    ) -> "BinLikelihood":
        """Pad one bin's runs."""
        size = max(8, 2 ** int(np.ceil(np.log2(len(x)))))
        x, y, variance, weight = (
            *(np.resize(a, size) for a in (x, y, sd**2)),
            np.arange(size) < len(x),
        )
        noise = None if least_noise is None else np.array(least_noise)
        return cls(x, y, variance, weight.astype(float), np.array(spacing), noise)

    def dimension(self, knots: int) -> int:
        """Count the free numbers of a spline with this many knots."""
        return 2 * knots - 2 + (self.least_noise is not None)

    def unpack(self, unit: Array) -> tuple[Array, Array, Array]:
        """The prior transform: map columns of the unit cube to knots, heights and unknown noise."""
        inner = len(unit) // 2 - 1
        noise = 0 * unit[0] if self.least_noise is None else self.least_noise ** (1 - unit[-1])
        return ordered_knots(unit[:inner], self.spacing), unit[inner : 2 * inner + 2], noise

    def __call__(self, unit: jax.Array) -> jax.Array:
        knots, heights, noise = self.unpack(unit)
        variance, prior_ratio = self.variance[:, None], jnp.zeros(())
        if self.least_noise is not None:
            variance = variance + noise**2
            span = -jnp.log(self.least_noise)
            prior_ratio = jnp.log(2 * span / (1 - self.least_noise**2)) - 2 * span * unit[-1]
        residual = pchip(knots, heights, self.x) - self.y[:, None]
        terms = residual**2 / variance + jnp.log(2 * np.pi * variance)
        return prior_ratio - 0.5 * jnp.sum(self.weight[:, None] * terms, axis=0)


def fit_bin(
    likelihood: BinLikelihood, knots: int, grid: np.ndarray, live_points: int, seed: list[int]
) -> dict[str, np.ndarray]:
    """Sample the spline, and summarise its curves on ``grid``.

    Returns equally weighted ``knots`` and ``heights``; the curves' ``mean``, ``sd`` and ``factors``
    (whose outer product is their covariance); the unknown ``noise``; and the sampler's figures.
    """
    dimension = likelihood.dimension(knots)
    run = run_nested(
        likelihood,
        dimension,
        seed=seed,
        live_points=live_points,
        max_steps=_STEPS_PER_DIMENSION * dimension,
    )
    draws = run.points[:, run.resample(DRAWS, np.random.default_rng(seed))]
    positions, heights, noise = likelihood.unpack(draws)
    curves = np.vstack([pchip(positions, heights, part) for part in np.array_split(grid, 32)])
    top = [len(grid) - _RANK, len(grid) - 1]
    variances, shapes = eigh(np.cov(curves, bias=True), subset_by_index=top)
    return {
        "knots": positions,
        "heights": heights,
        "mean": curves.mean(axis=1),
        "sd": curves.std(axis=1),
        "factors": shapes * np.sqrt(np.maximum(variances, 0)),
        "noise": np.sqrt(np.mean(noise**2)),
        "log_evidence": np.array(run.log_evidence),
        "log_evidence_error": np.array(run.log_evidence_error),
        "calls": np.array(run.calls),
    }
