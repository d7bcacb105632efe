"""Polynomial trigonometry, accurate to double precision.

On a CPU, XLA computes ``sin``, ``cos`` and ``arctan2`` one number at a time. These versions are
plain arithmetic, which it vectorises and fuses with their neighbours.
"""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

TURN = 2 * math.pi


def _power_series(function: np.ufunc, odd: bool, limit: float, degree: int) -> list[float]:
    """Return the coefficients in x² of the Chebyshev interpolant of f(x), or of f(x)/x if odd."""
    series = np.polynomial.Chebyshev.interpolate(
        lambda square: function(np.sqrt(square)) / np.sqrt(square) ** odd, degree, (0, limit**2)
    )
    return [float(c.real) for c in series.convert(kind=np.polynomial.Polynomial).coef]


_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(10)]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(11)]
_TAN_EIGHTH = math.tan(math.pi / 8)
_ARCTAN = _power_series(np.arctan, True, _TAN_EIGHTH, 9)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """Evaluate by Estrin's scheme, whose short chains of operations keep the processor busy."""
    terms: list = list(coefficients)
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        unpaired = terms[-1:] if len(terms) % 2 else []
        # lax, not operators: each operator is a nested jit, whose tracing slows every start-up.
        terms = [lax.add(lax.mul(x, odd), even) for even, odd in pairs] + unpaired
        x = lax.mul(x, x)
    return terms[0]


def wrap(angle: Array) -> Array:
    """Return the same angle within [-pi, pi]."""
    return angle - TURN * jnp.round(angle * (1 / TURN))


def sine_versine(angle: Array) -> tuple[Array, Array]:
    """Return sin and 1 - cos of an angle within [-pi, pi], the latter with no cancellation."""
    half = 0.5 * angle
    square = half * half
    sine = half * _polynomial(_SINE, square)
    twice = sine + sine
    return twice * _polynomial(_COSINE, square), twice * sine


def sine_cosine(angle: Array) -> tuple[Array, Array]:
    """Return sin and cos of any angle."""
    sine, versine = sine_versine(wrap(angle))
    return sine, 1 - versine


def arctan2(y: Array, x: Array) -> Array:
    """Return the angle of the point (x, y), within [-pi, pi]."""
    rise, run = jnp.abs(y), jnp.abs(x)
    small, large = jnp.minimum(rise, run), jnp.maximum(rise, run) + jnp.finfo(y.dtype).tiny
    shifted = small > _TAN_EIGHTH * large
    t = jnp.where(shifted, small - large, small) / jnp.where(shifted, small + large, large)
    angle = t * _polynomial(_ARCTAN, t * t) + jnp.where(shifted, math.pi / 4, 0.0)
    angle = jnp.where(rise > run, math.pi / 2 - angle, angle)
    angle = jnp.where(x < 0, math.pi - angle, angle)
    return jnp.where(y < 0, -angle, angle)
