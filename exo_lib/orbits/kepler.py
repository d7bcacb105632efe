"""Keplerian motion of a companion relative to its star.

Vectors have three rows: east, north, and away from the observer. Every function broadcasts, is
traceable by JAX, and needs 64-bit precision.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from exo_lib.orbits.constants import AU_PER_DAY, GRAVITY, TAU_EPOCH
from exo_lib.orbits.trigonometry import TURN, arctan2, sine_cosine, sine_versine, wrap

Vector = tuple[Array, Array, Array]


def _cube_root(x: Array) -> Array:
    """Return a single-precision cube root: a third of the exponent, then one Halley step."""
    bits = lax.bitcast_convert_type(x, jnp.int32).astype(jnp.float32)
    guess = lax.bitcast_convert_type((bits * (1 / 3) + 709921077.0).astype(jnp.int32), jnp.float32)
    cube = guess * guess * guess
    return guess * ((cube + x + x) / (cube + cube + x))


def _first_guess(mean_anomaly: Array, ecc: Array) -> Array:
    """Return Markley's (1995) cubic approximation, good to 5e-4, in single precision."""
    m, e, gap = (x.astype(jnp.float32) for x in (mean_anomaly, ecc, 1 - ecc))
    slope = 1.6 * math.pi / (math.pi**2 - 6) / (1 + e)
    alpha = 3 * math.pi**2 / (math.pi**2 - 6) + slope * (math.pi - jnp.abs(m))
    d = 3 * gap + alpha * e
    q = 2 * alpha * d * gap - m * m
    r = (3 * alpha * d * (d - gap) + m * m) * m
    root = _cube_root(jnp.abs(r) + jnp.sqrt(q * q * q + r * r + 1e-36))
    w = root * root
    bottom = w * w + w * q + q * q
    return ((2 * r * w + m * bottom) / (bottom * d)).astype(mean_anomaly.dtype)


@jax.jit
def solve_kepler(mean_anomaly: Array, ecc: Array) -> tuple[Array, Array]:
    """Solve M = E - e sin E for 0 <= e <= 1, and return sin E and 1 - cos E."""
    mean_anomaly = wrap(mean_anomaly)
    guess = _first_guess(mean_anomaly, ecc)
    sine, versine = sine_versine(guess)
    cosine = 1 - versine
    # Invert the Taylor series of Kepler's equation about the guess, to fourth order.
    miss, slope = mean_anomaly - guess + ecc * sine, jnp.maximum(1 - ecc + ecc * versine, 1e-13)
    scale = 1 / slope
    x, b, c = miss * scale, 0.5 * ecc * sine * scale, (1 / 6) * ecc * cosine * scale
    # XLA stores a quotient, but would compute a product afresh in every loop that uses it.
    step = miss * (1 + x * (x * (2 * b * b - c + x * b * (5 * (c - b * b) + 1 / 12)) - b)) / slope
    square = step * step
    step_sine, step_versine = step * (1 - square * (1 / 6)), square * (0.5 - square * (1 / 24))
    return (
        sine + cosine * step_sine - sine * step_versine,
        versine + sine * step_sine + cosine * step_versine,
    )


def rate_of(sma: Any, mass: Any) -> Any:
    """Return the mean motion in radians a day, by Kepler's third law. NumPy stays NumPy."""
    return (GRAVITY * mass / sma) ** 0.5 / sma


class Elements(NamedTuple):
    """Campbell elements in au and radians, with ``tau`` in periods after a reference epoch."""

    sma: Array
    ecc: Array
    inc: Array
    aop: Array
    pan: Array
    tau: Array


class Orbit(NamedTuple):
    """An ellipse in space, traced as ``major * (cos E - ecc) + minor * sin E``, in au.

    ``major`` points to periastron. ``rate`` is the mean motion in radians a day, and ``phase``
    the mean anomaly on the date ``epoch`` (MJD).
    """

    major: Vector
    minor: Vector
    ecc: Array
    rate: Array
    phase: Array
    epoch: ArrayLike

    @classmethod
    def from_elements(
        cls, elements: Elements, mass: ArrayLike, tau_epoch: ArrayLike = TAU_EPOCH
    ) -> "Orbit":
        """Build the orbit of these elements about a total mass, in solar masses."""
        sma, ecc, inc, aop, pan, tau = map(jnp.asarray, elements)
        angles = jnp.stack(jnp.broadcast_arrays(inc, aop, pan)).astype(float)
        (sin_i, sin_w, sin_n), (cos_i, cos_w, cos_n) = sine_cosine(angles)

        def direction(length: Array, cosine: Array, sine: Array) -> Vector:
            along, across = length * cosine, length * sine
            return (
                along * sin_n + across * cos_n * cos_i,
                along * cos_n - across * sin_n * cos_i,
                across * sin_i,
            )

        major = direction(sma, cos_w, sin_w)
        minor = direction(sma * jnp.sqrt((1 - ecc) * (1 + ecc)), -sin_w, cos_w)
        return cls(major, minor, ecc.astype(float), rate_of(sma, mass), -TURN * tau, tau_epoch)

    @classmethod
    def from_state(
        cls, position: Vector, velocity: Vector, mass: ArrayLike, epoch: ArrayLike
    ) -> "Orbit":
        """Build the orbit through a position (au) and velocity (au a day). NaN if unbound."""
        distance = jnp.sqrt(dot(position, position))
        inverse_sma = 2 / distance - dot(velocity, velocity) / (GRAVITY * mass)
        rate = inverse_sma * jnp.sqrt(GRAVITY * mass * inverse_sma)
        e_cos = 1 - distance * inverse_sma
        e_sin = dot(position, velocity) * inverse_sma**2 / rate
        ecc = jnp.sqrt(e_cos**2 + e_sin**2)
        cosine, sine, stretch = e_cos / ecc, e_sin / ecc, 1 / (distance * inverse_sma)
        major = combine(position, cosine * stretch, velocity, -sine / rate)
        minor = combine(position, sine * stretch, velocity, (cosine - ecc) / rate)
        return cls(major, minor, ecc, rate, arctan2(e_sin, e_cos) - e_sin, epoch)

    def state(self, epoch: ArrayLike) -> tuple[Vector, Vector]:
        """Return the position (au) and velocity (au a day) on these dates (MJD)."""
        elapsed = jnp.asarray(epoch) - self.epoch
        sine, versine = solve_kepler(self.phase + self.rate * elapsed, self.ecc)
        speed = self.rate / (1 - self.ecc + self.ecc * versine)
        return (
            combine(self.major, 1 - self.ecc - versine, self.minor, sine),
            combine(self.major, -speed * sine, self.minor, speed * (1 - versine)),
        )

    def radial_velocity(self, epoch: ArrayLike) -> Array:
        """Return the companion's velocity away from us, relative to the star, in km/s."""
        return self.state(epoch)[1][2] * AU_PER_DAY

    def elements(self, tau_epoch: ArrayLike = TAU_EPOCH) -> Elements:
        """Return the Campbell elements, with angles from 0 to 2 pi."""
        (px, py, pz), (qx, qy, qz) = self.major, self.minor
        # The orbit's pole is major x minor. Its sky part is perpendicular to the line of nodes.
        node_east, node_north, facing = qz * px - pz * qx, qz * py - pz * qy, py * qx - px * qy
        tilt = jnp.sqrt(node_east**2 + node_north**2)
        flattening = jnp.sqrt((1 - self.ecc) * (1 + self.ecc))
        rise = jnp.stack([tilt, pz * flattening, node_east])
        inc, aop, pan = arctan2(rise, jnp.stack([facing, qz, node_north]))
        turns = (self.rate * (jnp.asarray(self.epoch) - tau_epoch) - self.phase) / TURN
        sma = jnp.sqrt(dot(self.major, self.major))
        return Elements(sma, self.ecc, inc, _cycle(aop, TURN), _cycle(pan, TURN), _cycle(turns, 1))


def _cycle(value: Array, period: float) -> Array:
    return value - period * jnp.floor(value / period)


def dot(a: Vector, b: Vector) -> Array:
    """Return the scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def combine(a: Vector, s: Any, b: Vector, t: Any) -> Vector:
    """Return ``s a + t b``."""
    return a[0] * s + b[0] * t, a[1] * s + b[1] * t, a[2] * s + b[2] * t
