"""Lambert's problem: the bound orbits that join two places in a given time.

The notation is Izzo's (2015). Each orbit between the two places has a number ``x`` from -1 to 1,
and takes a time T(x). With no whole turn, T falls with x. With some, it has one minimum, so each
time is taken by two orbits or none. A signed ``branch`` tells all these apart: its sign is
negative for the long way round, and its size rounds down to 0 for no whole turn, to 1 and 2 for
the two orbits with one, and so on. Any units serve, with ``gravity`` for G M.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from exo_lib.orbits.kepler import Vector, combine, dot
from exo_lib.orbits.trigonometry import TURN, arctan2

#: Four steps solved each of 100,000 random orbits, from 0.00001 to 300 turns.
_ITERATIONS = 5


class _Triangle(NamedTuple):
    """The star and the two places. ``half`` is half the perimeter, and ``lam`` is Izzo's lambda."""

    radius: Array
    chord: Vector
    length: Array
    half: Array
    lam: Array

    @classmethod
    def of(cls, start: Vector, end: Vector, way: Array) -> "_Triangle":
        chord = combine(end, 1.0, start, -1.0)
        radius, other, length = (jnp.sqrt(dot(side, side)) for side in (start, end, chord))
        half = (radius + other + length) / 2
        return cls(radius, chord, length, half, jnp.copysign(jnp.sqrt(1 - length / half), way))


def _flight(x: Array, lam: Array, turns: Array) -> tuple[Array, Array, Array, Array]:
    """Return T, its first two derivatives in x, and Izzo's y."""
    room = (1 - x) * (1 + x)
    root, y, inverse = jnp.sqrt(room), jnp.sqrt(1 - lam * lam * room), 1 / room
    angle = arctan2((y - x * lam) * root, x * y + lam * room) + math.pi * turns
    time, ratio = (angle * root * inverse - x + lam * y) * inverse, lam / y
    slope = (3 * time * x - 2 + 2 * lam * lam * x * ratio) * inverse
    return time, slope, (3 * time + 5 * x * slope + 2 * (1 - lam * lam) * ratio**3) * inverse, y


def _solve(wanted: Array, lam: Array, turns: Array, side: Array) -> Array:
    """Return the x at which T is ``wanted`` and its slope has the sign ``side``, if any.

    T^(-2/3) is nearly a parabola, so each step solves a quadratic. Bisection keeps it safe.
    """

    def improve(_: int, bracket: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        low, x, high = bracket
        time, slope, bend, _y = _flight(x, lam, turns)
        onwards = ((time > wanted) & (slope * side > 0)) ^ (side > 0)
        low, high = jnp.where(onwards, x, low), jnp.where(onwards, high, x)
        first = -2 / 3 * slope / time
        second = 2.5 * first * first - 2 / 3 * bend / time
        gap = jnp.exp(2 / 3 * jnp.log(time / wanted)) - 1
        reach = first - side * jnp.sqrt(jnp.maximum(first * first + 2 * second * gap, 1e-30))
        x += 2 * gap / reach
        return low, jnp.where((x >= low) & (x <= high), x, (low + high) / 2), high

    # A short arc is nearly a straight line, along which T is (1 - lambda²) / x.
    straight = jnp.minimum((1 - lam * lam) / wanted, 0.7)
    guess = jnp.where(turns > 0, 0.5 * side, straight)
    ones = jnp.ones_like(guess)
    return lax.fori_loop(0, _ITERATIONS, improve, (-ones, guess, ones))[1]


def departure(
    start: Vector, end: Vector, time: Array, gravity: Array, branch: Array
) -> tuple[Vector, Array]:
    """Return the velocity at ``start``, and the determinant of its derivative by ``end``.

    The determinant is Van Vleck's, and is zero where the branch has no bound orbit.
    """
    triangle, index = _Triangle.of(start, end, branch), jnp.floor(jnp.abs(branch))
    turns, lam = jnp.ceil(index / 2), triangle.lam
    side = jnp.where((index > 0) & (index == 2 * turns), 1.0, -1.0)
    speed = jnp.sqrt(gravity / (2 * triangle.half))
    pace = 2 * speed / triangle.half
    x = _solve(pace * time, lam, turns, side)
    taken, slope, _, y = _flight(x, lam, turns)
    along, outward = speed * (y / lam + x) / triangle.length, speed * (y / lam - x)
    found = (jnp.abs(taken / (pace * time) - 1) < 1e-6) & (slope * side > 0)
    determinant = jnp.where(found, along * along * pace * jnp.abs(lam / (y * slope)), 0)
    return combine(triangle.chord, along, start, outward / triangle.radius), determinant


def branch_of(start: Vector, velocity: Vector, end: Vector, swept: Array, gravity: Array) -> Array:
    """Return the middle of the branch of an orbit that gains the mean anomaly ``swept``."""
    way = dot(start, start) * dot(velocity, end) - dot(start, end) * dot(velocity, start)
    triangle, turns = _Triangle.of(start, end, way), jnp.floor(swept / TURN)
    # The velocity's parts along the chord and away from the star differ by 2 x times a speed.
    along, outward = dot(velocity, triangle.chord) / triangle.length, dot(velocity, start)
    cosine = dot(start, triangle.chord) / (triangle.radius * triangle.length)
    difference = (along - outward / triangle.radius) / (1 - cosine)
    x = difference / jnp.sqrt(2 * gravity / triangle.half)
    rising = (turns > 0) & (_flight(x, triangle.lam, turns)[1] > 0)
    return jnp.copysign(jnp.maximum(2 * turns - 1, 0) + rising + 0.5, way)
