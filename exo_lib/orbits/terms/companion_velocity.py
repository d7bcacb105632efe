"""A companion's own radial velocities, with no offset and no jitter."""

from collections.abc import Iterator
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from exo_lib.orbits.parameters import Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.pytrees import pytree, static
from exo_lib.orbits.system import System
from exo_lib.orbits.terms.base import LOG_TURN, Residuals, Rows, RowTerm, zeros


@pytree
class CompanionVelocity(RowTerm):
    """One companion's velocities, measured from the star or from the barycentre."""

    kind: ClassVar[str] = "companion_velocities"

    companion: int = static()
    frame: str = static()

    def _compare(self, system: System, row: Array) -> tuple[Array, Array]:
        epoch, value, error = row
        return value - system.companion_velocity(self.companion, epoch, self.frame), error

    def log_likelihood(self, system: System) -> Array:
        def deviance(row: Array) -> Array:
            residual, error = self._compare(system, row)
            return (residual / error) ** 2 + 2 * jnp.log(error) + LOG_TURN

        return -0.5 * self.rows.total(deviance, zeros(system))

    def residuals(self, system: System) -> Residuals:
        parts = jnp.broadcast_arrays(*self._compare(system, self.rows.columns))
        return Residuals(*parts)


def terms(data: Dataset, instruments: list[str], keys: set[Key]) -> Iterator[CompanionVelocity]:
    """Yield a term for each companion with velocities."""
    rows = data.observations.companion_velocities
    for companion in np.unique(rows.companion).tolist():
        table = Rows.of(rows.companion == companion, rows.epoch, rows.value, rows.error)
        yield CompanionVelocity(table, companion, data.velocity_frame)
