"""Keplerian least squares for a batch of scaled tables, in NumPy so that it starts at once.

A few weak extra residuals stand in for the prior. They keep the orbit bound and choose one of the
two mirror solutions, so that even a table of one row has a best fit and a finite covariance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exo_lib.orbits.arc.scaling import DIMENSION, Arcs, to_state
from exo_lib.orbits.kepler import solve_kepler
from exo_lib.precision import double_precision

_BLOCK = 2048  # anomalies a call, so that one compiled solver serves every table
_TYPICAL_DEPTH = 0.6
_TOLERANCE = 0.003  # a fit ends when the next step promises less than this in chi-squared


class Fits(NamedTuple):
    """Best coordinates (7, batch), with the precision (batch, 7, 7) and half the cost's gradient.

    ``misfit`` is chi-squared of the data alone; ``cost`` includes the stand-in prior.
    """

    best: np.ndarray
    precision: np.ndarray
    gradient: np.ndarray
    misfit: np.ndarray
    cost: np.ndarray

    def take(self, indices: np.ndarray) -> "Fits":
        """Return the fits at these indices."""
        return Fits(self.best[:, indices], *(field[indices] for field in self[1:]))

    def put(self, indices: np.ndarray, other: "Fits") -> None:
        """Replace the fits at these indices."""
        self.best[:, indices] = other.best
        for mine, theirs in zip(self[1:], other[1:], strict=True):
            mine[indices] = theirs


def invariants(coordinates: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return log(GM / r³), r·v / r² and GM^⅓ / a. Given these, the sky position is linear."""
    position, velocity, gm = to_state(coordinates, spread)
    distance = np.sqrt((position**2).sum(axis=0))
    binding = (2 / distance - (velocity**2).sum(axis=0) / gm) * np.cbrt(gm)
    recession = (position * velocity).sum(axis=0) / distance**2
    return np.stack([np.log(gm / distance**3), recession, binding])


def to_shape(values: np.ndarray) -> np.ndarray:
    """Turn :func:`invariants` into the mean motion, e cos E and e sin E."""
    reach, root = np.exp(-values[0] / 3), np.sqrt(values[2])
    return np.stack([values[2] * root, 1 - values[2] * reach, values[1] * root * reach**2])


def dynamics(coordinates: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return the mean motion, e cos E, e sin E, and the five residuals of the stand-in prior."""
    shape = to_shape(invariants(coordinates, spread))
    velocity = to_state(coordinates, spread)[1]
    # Along the velocity, with a length that grows without bound at the escape speed.
    restraint = np.sqrt(-4 * np.log((1 - shape[1]) / 2 - 1e-14) / (velocity**2).sum(axis=0))
    depth = np.log(coordinates[0] / _TYPICAL_DEPTH)
    return np.stack([*shape, depth, coordinates[2], *(velocity * restraint)])


def with_slopes(
    function: Callable[..., np.ndarray], points: np.ndarray, *args: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return values (outputs, batch) and their forward differences (outputs, inputs, batch)."""
    step, inputs = 1e-7, len(points)
    values = function(points[:, None] + step * np.eye(inputs, inputs + 1, k=1)[:, :, None], *args)
    return values[:, 0], (values[:, 1:] - values[:, :1]) / step


@double_precision
def _anomalies(mean_anomaly: np.ndarray, ecc: np.ndarray) -> np.ndarray:
    """Return sin E and 1 - cos E."""
    size, blocks = mean_anomaly.size, -(-mean_anomaly.size // _BLOCK)
    padded = np.zeros((2, blocks * _BLOCK))
    padded[0, :size] = mean_anomaly.ravel()
    padded[1, :size] = np.broadcast_to(ecc, mean_anomaly.shape).ravel()
    solved = [solve_kepler(*block) for block in np.split(padded, blocks, axis=1)]
    parts = [np.concatenate(part)[:size] for part in zip(*solved, strict=True)]
    return np.reshape(parts, (2, *mean_anomaly.shape))


def lagrange(time: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return f and g of ``r(t) = f r + g v``, and their slopes along ``shape``.

    ``shape`` is the first three rows of :func:`dynamics`.
    """
    rate, e_cos, e_sin = shape
    ecc, start = np.hypot(e_cos, e_sin), np.arctan2(e_sin, e_cos)
    sin_e, versine_e = _anomalies(start - e_sin + rate * time, ecc)
    # The sine and versine of the angle through which the eccentric anomaly has turned.
    sine = sin_e * np.cos(start) - (1 - versine_e) * np.sin(start)
    versine = 1 - (1 - versine_e) * np.cos(start) - sin_e * np.sin(start)
    lag = (rate * time + ecc * sin_e - e_sin - sine) / rate
    turn = np.stack([np.broadcast_to(time, sine.shape), sine, -versine])
    turn /= 1 - ecc + ecc * versine_e
    slopes = np.stack([turn * (sine / (e_cos - 1)), turn * (-versine / rate)])
    slopes[0, 1] -= versine / (1 - e_cos) ** 2
    slopes[1, 0] += lag / rate
    return np.stack([1 - versine / (1 - e_cos), time - lag]), slopes


def misfit(arcs: Arcs, coordinates: np.ndarray) -> np.ndarray:
    """Return chi-squared of one orbit for each table, or NaN where it is unbound."""
    (f, g), _ = lagrange(arcs.time, to_shape(invariants(coordinates, arcs.spread)))
    offset = f * coordinates[5:, None] + g * coordinates[3:5, None]
    return (((arcs.whitener * offset).sum(axis=1) - arcs.data) ** 2).sum(axis=(0, 1))


def residuals_and_slopes(arcs: Arcs, coordinates: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the residuals, the data's before the prior's, and two sets of slopes.

    The first is along the coordinates. The second, for the data alone, is along the shape.
    """
    values, slopes = with_slopes(dynamics, coordinates, arcs.spread)
    (f, g), (f_slope, g_slope) = lagrange(arcs.time, values[:3])
    east, north = arcs.whitener[:, 0], arcs.whitener[:, 1]
    vx, vy, x, y = coordinates[3:]
    position, velocity = east * x + north * y, east * vx + north * vy
    residual = f * position + g * velocity - arcs.data
    along_shape = f_slope[:, None] * position + g_slope[:, None] * velocity
    jacobian = np.einsum("scrb,sib->icrb", along_shape, slopes[:3])
    jacobian[3:] += [g * east, g * north, f * east, f * north]
    batch = coordinates.shape[1]
    return (
        np.vstack([residual.reshape(-1, batch), values[3:]]),
        np.hstack([jacobian.reshape(DIMENSION, -1, batch), slopes[3:].swapaxes(0, 1)]),
        along_shape.reshape(3, -1, batch),
    )


def _linearise(arcs: Arcs, coordinates: np.ndarray) -> Fits:
    """Return the cost at these coordinates, infinite if unbound, and its Gauss-Newton model."""
    residuals, jacobian, _ = residuals_and_slopes(arcs, coordinates)
    precision = np.einsum("irb,jrb->bij", jacobian, jacobian)
    valid = np.isfinite(precision.sum(axis=(1, 2)))
    return Fits(
        best=coordinates,
        precision=np.where(valid[:, None, None], precision, np.eye(DIMENSION)),
        gradient=np.where(valid[:, None], np.einsum("irb,rb->bi", jacobian, residuals), 0.0),
        misfit=(residuals[:-5] ** 2).sum(axis=0),
        cost=np.where(valid, (residuals**2).sum(axis=0), np.inf),
    )


def stiffened(precision: np.ndarray, damping: np.ndarray | float) -> np.ndarray:
    """Add ``damping`` to the diagonals, and enough more to outweigh rounding."""
    diagonal = np.reshape(damping, (-1, 1)) + 1e-13 * np.einsum("bii->bi", precision)
    return precision + diagonal[:, :, None] * np.eye(DIMENSION)


def _step(fits: Fits, damping: np.ndarray | float) -> np.ndarray:
    return -np.linalg.solve(stiffened(fits.precision, damping), fits.gradient[..., None])[..., 0].T


@np.errstate(all="ignore")  # a trial step may be unbound, and is then refused
def fit_arcs(arcs: Arcs, start: np.ndarray, iterations: int = 40) -> tuple[Fits, int]:
    """Fit each table from its own start, by Levenberg-Marquardt; count the orbits computed too."""
    fits = _linearise(arcs, start.copy())
    active = np.flatnonzero(np.isfinite(fits.cost))
    damping, evaluations = np.ones(len(fits.cost)), len(fits.cost)
    for _ in range(iterations):
        current = fits.take(active)
        step = _step(current, damping[active])
        going = -(step.T * current.gradient).sum(axis=1) > _TOLERANCE
        active = active[going]
        if not len(active):
            break
        tables = arcs.take(active)
        trial = _linearise(tables, (current.best + step)[:, going])
        evaluations += len(active)
        # A step along a curved valley climbs its wall: come down again before judging it.
        worse = np.flatnonzero(np.isfinite(trial.cost) & (trial.cost >= fits.cost[active]))
        if len(worse):
            climbed = trial.take(worse)
            descent = _step(climbed, 100 * damping[active[worse]])
            trial.put(worse, _linearise(tables.take(worse), climbed.best + descent))
            evaluations += len(worse)
        better = trial.cost < fits.cost[active]
        fits.put(active[better], trial.take(np.flatnonzero(better)))
        damping[active] *= np.where(better, 1 / 3, 5)
    return fits, evaluations
