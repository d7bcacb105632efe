"""Shape-preserving cubic Hermite splines (PCHIP), for many sets of knots at once.

Knots run along the first axis and splines along the last. The functions take NumPy or JAX arrays,
and return the kind that they were given.
"""

from typing import Any

Array = Any


def pchip_slopes(knots: Array, heights: Array) -> Array:
    """Return the slope at each knot, by the rules of SciPy's ``PchipInterpolator``."""
    xp = heights.__array_namespace__()
    width = knots[1:] - knots[:-1]
    secant = (heights[1:] - heights[:-1]) / width
    if len(knots) == 2:
        return xp.concat([secant, secant])
    left, right = secant[:-1], secant[1:]
    near, far = 2 * width[1:] + width[:-1], width[1:] + 2 * width[:-1]
    monotone = left * right > 0
    harmonic_mean = (near + far) * left * right / xp.where(monotone, near * right + far * left, 1)
    first = _end_slope(width[0], width[1], secant[0], secant[1])
    last = _end_slope(width[-1], width[-2], secant[-1], secant[-2])
    return xp.concat([first[None], xp.where(monotone, harmonic_mean, 0), last[None]])


def _end_slope(width: Array, next_width: Array, secant: Array, next_secant: Array) -> Array:
    """The slope of the parabola through three knots, limited so that it cannot overshoot."""
    xp = secant.__array_namespace__()
    slope = secant + width * (secant - next_secant) / (width + next_width)
    return xp.clip(slope, xp.minimum(3 * secant, 0), xp.maximum(3 * secant, 0))


def pchip(knots: Array, heights: Array, x: Array) -> Array:
    """Evaluate ``(knot, spline)`` splines at ``(point,)`` values, giving ``(point, spline)``."""
    xp = heights.__array_namespace__()
    ends = (knots, heights, pchip_slopes(knots, heights))
    x = x[:, None]
    # Selecting among a few intervals vectorises across splines, where a search would not.
    interval = [end[side] for end in ends for side in (0, 1)]
    for k in range(1, len(knots) - 1):
        beyond = x >= knots[k]
        later = [end[k + side] for end in ends for side in (0, 1)]
        interval = [xp.where(beyond, new, old) for new, old in zip(later, interval, strict=True)]
    x0, x1, y0, y1, d0, d1 = interval
    t = (x - x0) / (x1 - x0)
    return y0 + (y1 - y0) * t * t * (3 - 2 * t) + (x - x0) * (1 - t) * (d0 * (1 - t) - d1 * t)


def ordered_knots(unit: Array, spacing: float | Array) -> Array:
    """Map ``(knot - 2, spline)`` uniform numbers to knots from 0 to 1, at least ``spacing`` apart.

    The map is one to one and its image is uniform over all such knots. With the compulsory gaps
    taken out, the inner knots are sorted uniform numbers: the largest of ``k`` of those is
    ``u ** (1 / k)``, and the others are uniform below it.
    """
    xp = unit.__array_namespace__()
    inner = len(unit)
    slack = 1 - (inner + 1) * spacing
    top = xp.ones(unit.shape[1:], dtype=unit.dtype)
    knots = [top]
    for k in range(inner, 0, -1):
        top = top * xp.exp(xp.log(unit[k - 1]) / k)
        knots.append(k * spacing + slack * top)
    return xp.stack([xp.zeros_like(top), *knots[::-1]])
