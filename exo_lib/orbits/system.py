"""A star and its companions: what the parameters predict for each kind of measurement."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from exo_lib.orbits.kepler import Elements, Orbit
from exo_lib.orbits.parameters import ELEMENTS, Key

Values = Mapping[Key, Any]


def enclosed_masses(values: Values, sizes: Sequence[Any]) -> list[Any]:
    """Return the mass that each companion orbits: the star, itself and all with smaller orbits."""
    if ("mtot", 0) in values:
        return [values["mtot", 0]] * len(sizes)
    return [
        values["m0", 0]
        + values["mass", own]
        + sum(values["mass", k] * (size <= sizes[own]) for k, size in enumerate(sizes) if k != own)
        for own in range(len(sizes))
    ]


class System(NamedTuple):
    """Every parameter's value, and each companion's orbit, size (au) and enclosed mass.

    Arrays run over draws. Epochs broadcast against them, so a column of epochs gives
    ``(epoch, draw)``.
    """

    values: Values
    orbits: Sequence[Orbit]
    sizes: Sequence[Array]
    masses: Sequence[Array]

    @classmethod
    def from_values(cls, values: Values, tau_epoch: ArrayLike) -> "System":
        """Build the system from orbital elements, masses and the rest."""
        count = sum(name == "sma" for name, _ in values)
        elements = [Elements(*(values[name, k] for name in ELEMENTS)) for k in range(count)]
        sizes = [each.sma for each in elements]
        masses = enclosed_masses(values, sizes)
        orbits = [
            Orbit.from_elements(*pair, tau_epoch) for pair in zip(elements, masses, strict=True)
        ]
        return cls(values, orbits, sizes, masses)

    def share(self, companion: int) -> Array:
        """Return the companion's share of the mass that it orbits."""
        return self.values["mass", companion] / self.masses[companion]

    def _sky(self, weights: Mapping[int, ArrayLike], epoch: ArrayLike) -> tuple[Array, Array]:
        scaled = [
            (self.values["plx", 0] * w, self.orbits[k].state(epoch)[0]) for k, w in weights.items()
        ]
        east, north = (sum(weight * place[axis] for weight, place in scaled) for axis in (0, 1))
        return jnp.asarray(east), jnp.asarray(north)

    def offset(self, companion: int, epoch: ArrayLike) -> tuple[Array, Array]:
        """Return a companion's RA and Dec offsets from the star in mas, with inner ones' pull."""
        weights: dict[int, ArrayLike] = {companion: 1.0}
        for other, size in enumerate(self.sizes):
            if other != companion and ("mass", other) in self.values:
                weights[other] = self.share(other) * (size < self.sizes[companion])
        return self._sky(weights, epoch)

    def star_offset(self, epoch: ArrayLike) -> tuple[Array, Array]:
        """Return the star's RA and Dec offsets from the barycentre, in mas."""
        return self._sky({k: -self.share(k) for k in range(len(self.orbits))}, epoch)

    def companion_velocity(self, companion: int, epoch: ArrayLike, frame: str) -> Array:
        """Return a companion's radial velocity in km/s, from the ``star`` or the ``barycentre``."""
        velocity = self.orbits[companion].radial_velocity(epoch)
        return velocity if frame == "star" else velocity * (1 - self.share(companion))

    def star_velocity(self, epoch: ArrayLike) -> Array:
        """Return the star's radial velocity about the barycentre, in km/s."""
        parts = (
            self.share(k) * orbit.radial_velocity(epoch) for k, orbit in enumerate(self.orbits)
        )
        return -jnp.asarray(sum(parts))
