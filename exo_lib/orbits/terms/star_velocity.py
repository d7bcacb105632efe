"""The star's radial velocities, with an offset and a jitter for each instrument."""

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


@pytree
class StarVelocity(RowTerm):
    """One instrument's velocities.

    The offset is linear in the model. Where the system holds ``gamma_sd`` for this instrument, the
    offset has a Gaussian prior of that width about ``gamma``, and is integrated out.
    """

    kind: ClassVar[str] = "star_velocities"

    instrument: int = static()

    def _compare(self, system: System, row: Array) -> tuple[Array, Array]:
        epoch, value, error = row
        model = system.star_velocity(epoch) + system.values["gamma", self.instrument]
        return value - model, error**2 + system.values["jitter", self.instrument] ** 2

    def _sums(self, system: System) -> tuple[Array, Array, Array]:
        """Return the sums of the weights, the weighted residuals, and the deviances."""

        def parts(row: Array) -> tuple[Array, Array, Array]:
            residual, variance = self._compare(system, row)
            weight = 1 / variance
            return weight, weight * residual, weight * residual**2 + jnp.log(variance) + LOG_TURN

        return self.rows.total(parts, (zeros(system),) * 3)

    def _prior_variance(self, system: System) -> Any:
        return system.values.get(("gamma_sd", self.instrument), 0.0) ** 2

    def log_likelihood(self, system: System) -> Array:
        weight, pull, deviance = self._sums(system)
        variance = self._prior_variance(system)
        gain = 1 + variance * weight
        return -0.5 * (deviance - variance * pull**2 / gain + jnp.log(gain))

    def offset(self, system: System) -> tuple[Array, Array]:
        """Return the mean and standard deviation of the offset, given all else."""
        weight, pull, _ = self._sums(system)
        variance = self._prior_variance(system)
        variance /= 1 + variance * weight
        return system.values["gamma", self.instrument] + variance * pull, jnp.sqrt(variance)

    def residuals(self, system: System) -> Residuals:
        residual, variance = self._compare(system, self.rows.columns)
        return Residuals(residual, jnp.sqrt(variance))


def terms(data: Dataset, instruments: list[str], keys: set[Key]) -> Iterator[StarVelocity]:
    """Yield a term for each instrument that measured the star."""
    rows = data.observations.star_velocities
    for name in np.unique(rows.instrument).tolist():
        table = Rows.of(rows.instrument == name, rows.epoch, rows.value, rows.error)
        yield StarVelocity(table, instruments.index(name))
