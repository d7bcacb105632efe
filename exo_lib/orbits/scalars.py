"""The coordinates of the parameters that are no orbit's elements, such as masses and jitters."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from exo_lib.orbits.priors import Bounded
from exo_lib.orbits.pytrees import pytree, static


@pytree
class Scalar:
    """One parameter, stretched over the real line by a logarithm, a logit, both or neither."""

    prior: Bounded
    log: bool = static()
    logit: bool = static()

    def _limits(self) -> tuple[Any, Any]:
        low, high = self.prior.low, self.prior.high
        return (jnp.log(low), jnp.log(high / low)) if self.log else (low, high - low)

    def decode(self, coordinate: Array, plus: Any = 0.0) -> tuple[Array, Array]:
        """Return the value and the log prior, where the coordinate is that of value + ``plus``."""
        value, log_slope = coordinate, jnp.zeros_like(coordinate)
        if self.logit:
            (low, width), odds = self._limits(), jnp.exp(-coordinate)
            share = 1 / (1 + odds)
            value, log_slope = low + width * share, jnp.log(width * share * share * odds)
        if self.log:
            value, log_slope = jnp.exp(value), log_slope + value
        return value - plus, self.prior.log_density(value - plus) + log_slope

    def encode(self, value: Array) -> Array:
        """Return the coordinate of a value."""
        value = jnp.log(value) if self.log else value
        if self.logit:
            low, width = self._limits()
            value = jnp.log((value - low) / (low + width - value))
        return value


@pytree
class Softened:
    """A mass whose coordinate is its logarithm well below ``knee``, and itself well above.

    An upper limit then has both its long flat tail and its linear pull on the other parameters.
    """

    prior: Bounded
    knee: Any
    logit: ClassVar[bool] = False

    def decode(self, coordinate: Array, plus: Any = 0.0) -> tuple[Array, Array]:
        """Return the value and the log prior, where the coordinate is that of value + ``plus``."""
        ratio = jnp.logaddexp(coordinate, 0)
        value = self.knee * ratio - plus
        return value, self.prior.log_density(value) + jnp.log(self.knee) + coordinate - ratio

    def encode(self, value: Array) -> Array:
        """Return the coordinate of a value."""
        return value / self.knee + jnp.log(-jnp.expm1(-value / self.knee))
