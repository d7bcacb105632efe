"""The fitted processes as a JAX pytree, which predicts."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from exo_lib.inference.compiling import compiled
from exo_lib.spectra.gp.coordinates import Inputs, Layout, Outputs
from exo_lib.spectra.gp.gaps import Gaps
from exo_lib.spectra.gp.kernel import Array, Kernel

_BLOCK = 128
_WIDEST = 2.0  # no error bar exceeds this many standard deviations of the runs themselves


class Mean(NamedTuple):
    """The predictive mean, standardised.

    Attributes:
        kernels: One for each group.
        warped: The runs as each kernel sees them, ``(group, run, parameter)``.
        weights: ``(group, run, member)``.
        layout: The groups.
    """

    kernels: Kernel
    warped: Array
    weights: Array
    layout: Layout

    def __call__(self, unit: jax.Array) -> jax.Array:
        """Map ``(point, parameter)`` to ``(point, bin)``."""

        def group_mean(group: tuple[Kernel, jax.Array, jax.Array]) -> jax.Array:
            kernel, warped, weights = group
            return kernel.between(kernel.warp(unit), warped) @ weights

        return self.layout.by_bin(
            jax.lax.map(group_mean, (self.kernels, self.warped, self.weights))
        )


class Spread(NamedTuple):
    """The predictive standard deviation of each section, before calibration.

    Attributes:
        kernels: One for each section.
        warped: The runs as each kernel sees them, ``(section, run, parameter)``.
        whiteners: Inverse Cholesky factors, ``(section, run, run)``.
    """

    kernels: Kernel
    warped: Array
    whiteners: Array

    def __call__(self, unit: jax.Array) -> jax.Array:
        """Map ``(point, parameter)`` to ``(point, section)``."""

        def section_sd(section: Spread) -> jax.Array:
            kernel, warped, whitener = section
            explained = whitener @ kernel.between(warped, kernel.warp(unit))
            left = jnp.maximum(kernel.variance - jnp.sum(explained**2, axis=0), 0)
            return jnp.sqrt(left + kernel.nugget)

        if len(self.whiteners) == 1:  # a loop would copy the matrix, which may be huge
            return section_sd(jax.tree.map(lambda part: part[0], self))[:, None]
        return jax.lax.map(section_sd, self).T


class Exact(NamedTuple):
    """The mean and the spread, from the processes themselves."""

    mean: Mean
    spread: Spread

    def __call__(self, unit: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.mean(unit), self.spread(unit)


class Predictor(NamedTuple):
    """Calibrated predictions in the table's units: the emulator's `Forward`.

    Attributes:
        inputs: The parameters' map to the unit cube.
        core: Maps rows of the cube to the standardised mean and each section's spread.
        section: Each bin's section.
        scales: Each bin's calibration of its section's spread.
        gaps: What a grid adds to that between its levels.
        outputs: The map back to heights.
        correlation: Of the errors, between bins.
        floor: The standardised variance of the core's own error, if it is an approximation.
    """

    inputs: Inputs
    core: Any
    section: Array
    scales: Array
    gaps: Gaps
    outputs: Outputs
    correlation: Array
    floor: Array = 0.0

    def __call__(self, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        mean, sd = self.by_row(points.T)
        return mean.T, sd.T

    def by_row(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Map ``(point, parameter)`` values to ``(point, bin)`` mean and sd."""
        unit = self.inputs(x)
        mean, spread = self.core(unit)
        variance = spread[:, self.section] ** 2 * (self.scales**2 + self.gaps(unit))
        sd = jnp.sqrt(variance + self.floor)
        return self.outputs.restore(mean, jnp.minimum(sd, _WIDEST))


def in_blocks(function: Any, rows: np.ndarray) -> Any:
    """Apply a callable pytree to any number of rows, in bounded memory and one compilation."""
    padded = np.pad(rows, ((0, -len(rows) % _BLOCK), (0, 0)), mode="edge")
    blocks = [_call(function, block) for block in np.split(padded, len(padded) // _BLOCK)]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(rows)], *blocks)


@compiled
def _call(function: Any, rows: jax.Array) -> Any:
    return function(rows)
