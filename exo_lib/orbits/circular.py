"""A change of velocity that spreads out the nearly circular orbits.

An even prior on the eccentricity has a density of 1 / e in position and velocity. No proposal
follows that spike, so walkers stick in it. Let ``gap`` be the distance of the velocity from a
circular orbit's, in units of that speed. Below ``reach``, a walker at ``gap`` stands for the orbit
at ``gap² / reach``, and the Jacobian cancels the spike.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from exo_lib.orbits.kepler import Vector, combine, dot


def spread(position: Vector, velocity: Vector, gravity: Any, reach: Any) -> Vector:
    """Return the walker's velocity for an orbit's. ``gravity`` is G M."""
    return _rescale(position, velocity, gravity, reach, -0.5)[0]


def gather(position: Vector, velocity: Vector, gravity: Any, reach: Any) -> tuple[Vector, Array]:
    """Return the orbit's velocity for a walker's, and the ratio of their volumes."""
    gathered, factor, widening = _rescale(position, velocity, gravity, reach, 1)
    return gathered, jnp.where(factor < 1, 2 * factor**2 * widening, 1.0)


def _rescale(
    position: Vector, velocity: Vector, gravity: Any, reach: Any, power: float
) -> tuple[Vector, Array, Array]:
    """Multiply the gap by a power of its ratio to ``reach``.

    Also returns that factor, and the one by which the speed across the radius grows.
    """
    square = dot(position, position)
    outward, circular = dot(position, velocity) / square, jnp.sqrt(gravity / jnp.sqrt(square))
    radial_square = outward**2 * square
    across = jnp.sqrt(jnp.maximum(dot(velocity, velocity) - radial_square, 1e-300))
    gap = jnp.sqrt(radial_square + (across - circular) ** 2) / circular
    factor = jnp.clip(gap / reach, 1e-300, 1) ** power
    widening = factor + (1 - factor) * circular / across
    return combine(velocity, widening, position, outward * (factor - widening)), factor, widening
