"""A companion's positions: Gaussians in each row's own coordinates."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from exo_lib.orbits.parameters import Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.pytrees import pytree, static
from exo_lib.orbits.system import System
from exo_lib.orbits.terms.base import LOG_TURN, Residuals, Rows, RowTerm, zeros
from exo_lib.orbits.trigonometry import arctan2, sine_cosine

_DEGREES = 180 / math.pi


@pytree
class Positions(RowTerm):
    """One companion's rows in one form. ``imagers`` indexes the calibrated instruments, if any."""

    kind: ClassVar[str] = "positions"

    log_norm: Any
    companion: int = static()
    polar: bool = static()
    imagers: tuple[int, ...] = static()

    def _compare(self, system: System, row: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Return the two residuals, their variances and their covariance."""
        epoch, first, second, sine, cosine, variance_1, variance_2, covariance, imager = row
        east, north = system.offset(self.companion, epoch)
        if self.imagers:
            turn, scale, jitter = self._calibration(system, imager)
            east, north = east * turn[1] + north * turn[0], north * turn[1] - east * turn[0]
            east, north = east * scale, north * scale
            variance_1 += jitter**2
            variance_2 += (jitter * _DEGREES / first if self.polar else jitter) ** 2
        if not self.polar:
            return first - east, second - north, variance_1, variance_2, covariance
        # Turned to the measured direction, the model's position angle is the residual itself.
        along, across = east * sine + north * cosine, north * sine - east * cosine
        separation = jnp.sqrt(along * along + across * across)
        angle = arctan2(across, along) * _DEGREES
        return first - separation, angle, variance_1, variance_2, covariance

    def _calibration(self, system: System, imager: Array) -> tuple[tuple, Array, Array]:
        def pick(name: str) -> Array:
            return jnp.stack([system.values[name, k] for k in self.imagers])

        index = imager.reshape(imager.shape[:1]).astype(int)
        turn = tuple(part[index] for part in sine_cosine(pick("north_offset")))
        return turn, pick("plate_scale")[index], pick("astrometric_jitter")[index]

    def log_likelihood(self, system: System) -> Array:
        def deviance(row: Array) -> Array:
            one, two, variance_1, variance_2, covariance = self._compare(system, row)
            determinant = variance_1 * variance_2 - covariance**2
            square = one * (one * variance_2 - 2 * covariance * two) + two * two * variance_1
            return square / determinant + (jnp.log(determinant) if self.imagers else 0)

        return self.log_norm - 0.5 * self.rows.total(deviance, zeros(system))

    def residuals(self, system: System) -> Residuals:
        parts = jnp.broadcast_arrays(*self._compare(system, self.rows.columns)[:4])
        return Residuals(jnp.stack(parts[:2], 1), jnp.stack(parts[2:], 1) ** 0.5)


def terms(data: Dataset, instruments: list[str], keys: set[Key]) -> Iterator[Positions]:
    """Yield a term for each companion with positions, in each form."""
    rows = data.observations.positions
    imagers = tuple(sorted(index for name, index in keys if name == "north_offset"))
    slots = {instruments[index]: slot for slot, index in enumerate(imagers)}
    angle, product = np.radians(rows.value[:, 1]), rows.error.prod(axis=1)
    columns = (
        rows.epoch,
        *rows.value.T,
        np.sin(angle),
        np.cos(angle),
        *rows.error.T**2,
        rows.correlation * product,
        np.array([slots.get(name, 0) for name in rows.instrument], float),
    )
    log_norm = -LOG_TURN - np.log(product * np.sqrt(1 - rows.correlation**2)) * (not imagers)
    for companion in np.unique(rows.companion).tolist():
        # Both forms, even if one is empty: all one-companion tables then share a program.
        for polar in (False, True):
            chosen = (rows.companion == companion) & (rows.polar == polar)
            yield Positions(
                Rows.of(chosen, *columns), log_norm[chosen].sum(), companion, polar, imagers
            )
