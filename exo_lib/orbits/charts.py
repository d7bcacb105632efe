"""The coordinates in which walkers move, chosen so that posteriors are nearly Gaussian.

A chart maps coordinates to parameters and gives the prior's density in those coordinates.
Astrometry cannot tell an orbit from its mirror image in the plane of the sky. Where nothing else
can, a chart is *folded*: it covers one of each pair, at twice the density.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from exo_lib.orbits import circular, lambert
from exo_lib.orbits.constants import GRAVITY
from exo_lib.orbits.kepler import Elements, Orbit, combine, rate_of
from exo_lib.orbits.parameters import CYCLES, ELEMENTS, ISOTROPIC
from exo_lib.orbits.priors import Fixed, Prior
from exo_lib.orbits.pytrees import pytree, static
from exo_lib.orbits.trigonometry import TURN, arctan2, sine_cosine, wrap


class Frame(NamedTuple):
    """What an orbit's coordinates are relative to. ``epoch`` is the middle of its data."""

    mass: Array
    parallax: Array
    epoch: Any
    tau_epoch: Any


def in_window(name: str, prior: Any, value: Any) -> Any:
    """Return an angle in the turn that its prior covers, and any other value unchanged."""
    if name not in CYCLES or isinstance(prior, Fixed):
        return value
    return prior.low + (value - prior.low) % CYCLES[name]


def _log_prior(name: str, prior: Any, value: Array) -> Array:
    return prior.log_density(in_window(name, prior, value))


@pytree
class StateChart:
    """Position and velocity at the middle epoch, in mas and mas a day. It suits partial orbits.

    ``side`` picks the half that a folded chart keeps. ``shaped`` names the angles whose priors are
    not those of a randomly turned orbit. ``reach``, unless None, is as in ``circular.py``.
    """

    priors: dict[str, Prior]
    side: Any
    reach: Any
    folded: bool = static()
    shaped: tuple[str, ...] = static()

    @property
    def size(self) -> int:
        return 6

    def orbit(self, coordinates: Array, frame: Frame) -> tuple[Orbit, Any]:
        """Return the orbit, and the volume of its velocity over that of the coordinates'."""
        x, y, z, vx, vy, vz = coordinates * (1 / frame.parallax)
        place, velocity, slope = (x, y, z), (vx, vy, vz), jnp.ones(())
        if self.reach is not None:
            velocity, slope = circular.gather(place, velocity, GRAVITY * frame.mass, self.reach)
        return Orbit.from_state(place, velocity, frame.mass, frame.epoch), slope

    def _upright(self, coordinates: Any) -> Array:
        return self.side[0] * coordinates[2] + self.side[1] * coordinates[5] >= 0

    def elements(self, coordinates: Array, frame: Frame) -> Elements:
        """Return the orbital elements."""
        return self.orbit(coordinates, frame)[0].elements(frame.tau_epoch)

    def decode(self, coordinates: Array, frame: Frame) -> tuple[Orbit, Array, Array]:
        """Return the orbit, its semi-major axis and the log prior."""
        orbit, slope = self.orbit(coordinates, frame)
        sma = jnp.sqrt(sum(part * part for part in orbit.major))
        # Delaunay's variables are canonical, so that a volume of position and velocity is
        # rate³ sma⁵ ecc / 2 times that of sma, ecc, cos(inc), aop, pan and the mean anomaly.
        volume = (TURN * orbit.rate * frame.parallax**2) ** 3 * sma**5 * orbit.ecc
        log_prior = _log_prior("sma", self.priors["sma"], sma) + jnp.log(slope / volume)
        log_prior += _log_prior("ecc", self.priors["ecc"], orbit.ecc)
        angles = orbit.elements(frame.tau_epoch)._asdict() if self.shaped else {}
        for name in self.shaped:
            log_prior += _log_prior(name, self.priors[name], angles[name])
            log_prior -= _log_prior(name, ISOTROPIC[name], angles[name])
        if self.folded:
            log_prior += jnp.where(self._upright(coordinates), math.log(2), -jnp.inf)
        return orbit, sma, log_prior

    def encode(self, elements: Elements, frame: Frame) -> Array:
        """Return the coordinates of these elements."""
        orbit = Orbit.from_elements(elements, frame.mass, frame.tau_epoch)
        place, velocity = orbit.state(frame.epoch)
        if self.reach is not None:
            velocity = circular.spread(place, velocity, GRAVITY * frame.mass, self.reach)
        (x, y, z), (vx, vy, vz) = place, velocity
        sign = jnp.where(self._upright((x, y, z, vx, vy, vz)), 1, -1) if self.folded else 1
        return jnp.stack([x, y, z * sign, vx, vy, vz * sign]) * frame.parallax


@pytree
class ChordChart:
    """The positions at the middle epoch and ``lapse`` days later, and the orbit that joins them.

    It suits a few precise positions, which leave thin curved sheets in any other chart. The last
    coordinate is the arcsinh of a branch of Lambert's problem, whose fraction means nothing.
    """

    state: StateChart
    lapse: Any

    @property
    def priors(self) -> dict[str, Prior]:
        return self.state.priors

    @property
    def size(self) -> int:
        return 7

    def _state(self, coordinates: Array, frame: Frame) -> tuple[Array, Array]:
        """Return the state chart's coordinates, and its volume over this chart's."""
        x, y, z, x_end, y_end, z_end, warped = coordinates
        gravity, growth = GRAVITY * frame.mass * frame.parallax**3, jnp.exp(warped)
        branch, time = (growth - 1 / growth) / 2, jnp.abs(self.lapse)
        velocity, slope = lambert.departure((x, y, z), (x_end, y_end, z_end), time, gravity, branch)
        state = jnp.stack([x, y, z, *(jnp.sign(self.lapse) * part for part in velocity)])
        return state, slope * (growth - branch)

    def elements(self, coordinates: Array, frame: Frame) -> Elements:
        """Return the orbital elements."""
        return self.state.elements(self._state(coordinates, frame)[0], frame)

    def decode(self, coordinates: Array, frame: Frame) -> tuple[Orbit, Array, Array]:
        """Return the orbit, its semi-major axis and the log prior."""
        state, slope = self._state(coordinates, frame)
        orbit, sma, log_prior = self.state.decode(state, frame)
        return orbit, sma, log_prior + jnp.log(slope)

    def encode(self, elements: Elements, frame: Frame) -> Array:
        """Return the coordinates of these elements."""
        state = self.state.encode(elements, frame)
        orbit = self.state.orbit(state, frame)[0]
        start, velocity = orbit.state(frame.epoch)
        end, swept = orbit.state(frame.epoch + self.lapse)[0], orbit.rate * jnp.abs(self.lapse)
        velocity = combine(velocity, jnp.sign(self.lapse), velocity, 0.0)
        branch = lambert.branch_of(start, velocity, end, swept, GRAVITY * frame.mass)
        branch += (2**20 * elements.tau) % 1 - 0.5  # its last digits are as good as random
        return jnp.stack([*(part * frame.parallax for part in start + end), jnp.arcsinh(branch)])


@pytree
class ElementChart:
    """The log period, the eccentricity vector, the inclination, the node and the mean longitude.

    It suits several orbits' worth of data, velocities alone, and fixed elements, which have no
    coordinate. Longitudes count the node ``sense`` times: 1 if prograde, -1 if retrograde. Each
    angle is measured from its entry in ``centres``, and spans one turn.
    """

    priors: dict[str, Prior]
    sense: Any
    centres: dict[str, Any]
    folded: bool = static()

    @property
    def free(self) -> list[str]:
        return [name for name in ELEMENTS if not isinstance(self.priors[name], Fixed)]

    @property
    def size(self) -> int:
        return len(self.free)

    @property
    def _vector(self) -> bool:
        return "ecc" in self.free and "aop" in self.free

    def named(self, coordinates: Array) -> dict[str, Array]:
        """Return the coordinates and the fixed elements, by name."""
        blank = jnp.zeros(coordinates.shape[1:])
        fixed = {k: blank + p.value for k, p in self.priors.items() if isinstance(p, Fixed)}
        return fixed | dict(zip(self.free, coordinates, strict=True))

    def elements(self, coordinates: Array, frame: Frame) -> Elements:
        """Return the orbital elements."""
        v = self.named(coordinates)
        v |= {name: v[name] + self.centres[name] for name in CYCLES if name in self.free}
        if "sma" in self.free:
            v["sma"] = jnp.exp((2 * v["sma"] + jnp.log(GRAVITY * frame.mass)) / 3)
        if self._vector:
            h, k = v["ecc"], v["aop"] - self.centres["aop"]
            v["ecc"], v["aop"] = jnp.sqrt(h * h + k * k), arctan2(k, h)
        if "aop" in self.free:
            v["aop"] -= self.sense * v["pan"]
        if "tau" in self.free:
            anomaly = v["tau"] - v["aop"] - self.sense * v["pan"]
            v["tau"] = (_swept(v["sma"], frame) - anomaly) / TURN
        return Elements(**v)

    def decode(self, coordinates: Array, frame: Frame) -> tuple[Orbit, Array, Array]:
        """Return the orbit, its semi-major axis and the log prior."""
        named, elements = self.named(coordinates), self.elements(coordinates, frame)
        slope = jnp.full_like(elements.sma, 2.0 if self.folded else 1.0)
        slope *= 2 / 3 * elements.sma if "sma" in self.free else 1
        slope /= (elements.ecc if self._vector else 1) * (TURN if "tau" in self.free else 1)
        log_prior = jnp.log(slope)
        for name in self.free:
            log_prior += _log_prior(name, self.priors[name], getattr(elements, name))
            if name in CYCLES and not (name == "aop" and self._vector):
                reach = math.pi / 2 if name == "pan" and self.folded else math.pi
                log_prior = jnp.where(jnp.abs(named[name]) <= reach, log_prior, -jnp.inf)
        return Orbit.from_elements(elements, frame.mass, frame.tau_epoch), elements.sma, log_prior

    def encode(self, elements: Elements, frame: Frame) -> Array:
        """Return the coordinates of these elements."""
        node = elements.pan - self.centres["pan"]
        flip = math.pi * jnp.round(node / math.pi) if self.folded else 0.0
        node, periastron = node - flip, elements.aop + flip + self.sense * (elements.pan - flip)
        longitude = _swept(elements.sma, frame) - TURN * elements.tau + periastron
        v = elements._asdict() | {
            "sma": -jnp.log(rate_of(elements.sma, frame.mass)),
            "aop": wrap(periastron - self.centres["aop"]),
            "pan": wrap(node),
            "tau": wrap(longitude - self.centres["tau"]),
        }
        if self._vector:
            v["aop"], v["ecc"] = (elements.ecc * part for part in sine_cosine(periastron))
        return jnp.stack([v[name] for name in ELEMENTS])[[ELEMENTS.index(k) for k in self.free], :]


def _swept(sma: Array, frame: Frame) -> Array:
    """Return the mean anomaly gained from ``tau_epoch`` to the middle epoch."""
    return rate_of(sma, frame.mass) * (frame.epoch - frame.tau_epoch)


@pytree
class PlaceChart:
    """An element chart with the log separation for the period, and the position angle for the node.

    It suits partial orbits with some elements fixed. Both are those of the middle epoch, and the
    angle is measured from ``bearing``. The inner chart has a ``sense`` of 0, and a free ``tau``.
    """

    inner: ElementChart
    bearing: Any

    @property
    def priors(self) -> dict[str, Prior]:
        return self.inner.priors

    @property
    def size(self) -> int:
        return self.inner.size

    def _place(self, elements: Elements, frame: Frame) -> dict[str, Array]:
        orbit = Orbit.from_elements(elements, frame.mass, frame.tau_epoch)
        east, north, _ = orbit.state(frame.epoch)[0]
        log_separation = jnp.log((east * east + north * north) * frame.parallax**2) / 2
        return {"sma": 1.5 * log_separation, "pan": wrap(arctan2(east, north) - self.bearing)}

    def _with(self, coordinates: Array, rows: dict[str, Array]) -> Array:
        pairs = zip(self.inner.free, coordinates, strict=True)
        return jnp.stack([rows.get(name, row) for name, row in pairs])

    def _inner(self, coordinates: Array, frame: Frame) -> Array:
        """Scale and turn a trial orbit onto the place. That shear keeps volumes."""
        wanted, zero = self.inner.named(coordinates), jnp.zeros_like(coordinates[0])
        trial = self._with(coordinates, {"sma": zero, "pan": zero})
        found = self._place(self.inner.elements(trial, frame), frame)
        size, node = (wanted[name] - found[name] for name in ("sma", "pan"))
        return self._with(coordinates, {"sma": size, "pan": wrap(node)})

    def elements(self, coordinates: Array, frame: Frame) -> Elements:
        """Return the orbital elements."""
        return self.inner.elements(self._inner(coordinates, frame), frame)

    def decode(self, coordinates: Array, frame: Frame) -> tuple[Orbit, Array, Array]:
        """Return the orbit, its semi-major axis and the log prior."""
        orbit, sma, log_prior = self.inner.decode(self._inner(coordinates, frame), frame)
        if "pan" in self.inner.free:
            inside = jnp.abs(self.inner.named(coordinates)["pan"]) <= math.pi
            log_prior = jnp.where(inside, log_prior, -jnp.inf)
        return orbit, sma, log_prior

    def encode(self, elements: Elements, frame: Frame) -> Array:
        """Return the coordinates of these elements."""
        return self._with(self.inner.encode(elements, frame), self._place(elements, frame))


Chart = StateChart | ChordChart | ElementChart | PlaceChart
