"""The star's three proper motions in the Hipparcos-Gaia Catalog of Accelerations.

Each mission is taken to fit a straight line to the star's path, from scans spread smoothly over
its span and tilted towards one end so that their mean date is the catalogue's. The long-term motion
joins the two fitted positions. The system's own motion is integrated out, so that the long-term
measurement counts once. The companions are taken to be dark.
"""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from exo_lib.orbits.catalogue import ProperMotions
from exo_lib.orbits.dates import year_to_mjd
from exo_lib.orbits.parameters import Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.pytrees import pytree
from exo_lib.orbits.system import System
from exo_lib.orbits.terms.base import LOG_TURN, Residuals, Rows, zeros

#: The first and last dates of Hipparcos's and Gaia EDR3's scans, in Julian years.
MISSIONS = ((1989.85, 1993.21), (2014.56, 2017.40))
#: Below this period in years, the true dates of the scans matter: twice a mission's span.
SHORTEST_PERIOD = 2 * max(end - start for start, end in MISSIONS)
_NODES = 12
#: The system's own motion is uniform over a square this wide, in mas a year.
_MOTION_RANGE = 2e4


@pytree
class ProperMotion:
    """Each row is a date, with the weight of the star's offset then in each of the six motions."""

    kind: ClassVar[str] = "proper_motions"

    rows: Rows
    value: Any
    error: Any
    precision: Any
    without_drift: Any
    log_norm: Any

    @property
    def index(self) -> np.ndarray:
        return np.arange(3)

    def _residual(self, system: System) -> Array:
        """Return measured minus modelled motions, less the best-fitting motion of the system."""

        def part(row: Array) -> Array:
            offset = jnp.stack(system.star_offset(row[0]))
            return row[1:].reshape(3, 2, 1) * offset

        motion = self.rows.total(part, jnp.zeros((3, 2, 1)) + zeros(system))
        return self.without_drift @ (self.value[:, None] - motion.reshape(6, -1))

    def log_likelihood(self, system: System) -> Array:
        residual = self._residual(system)
        return self.log_norm - 0.5 * jnp.sum(residual * (self.precision @ residual), axis=0)

    def residuals(self, system: System) -> Residuals:
        residual = self._residual(system).reshape(3, 2, -1)
        return Residuals(residual, self.error[..., None] + zeros(system))


def _scans(span: tuple[float, float], mean: float) -> tuple[np.ndarray, np.ndarray]:
    """Return quadrature dates, and weights that rise exponentially to give this mean date."""
    nodes, even = np.polynomial.legendre.leggauss(_NODES)
    middle, half = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2
    wanted, tilt = np.clip((mean - middle) / half, -0.8, 0.8), 0.0
    for _ in range(30):
        weights = even * np.exp(tilt * nodes)
        weights /= weights.sum()
        tilt += (wanted - weights @ nodes) / (weights @ nodes**2 - (weights @ nodes) ** 2)
    return middle + half * nodes, weights


def _averaging(epochs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return dates, and the ``(date, motion, axis)`` weights that turn offsets into motions."""
    dates, weights = np.empty((2, _NODES)), np.zeros((2, _NODES, 3, 2))
    for mission, axis in np.ndindex(2, 2):
        dates[mission], density = _scans(MISSIONS[mission], float(epochs[mission, axis]))
        lag = dates[mission] - density @ dates[mission]
        slope = density * lag / (density @ lag**2)
        position = density + slope * (epochs[mission, axis] - density @ dates[mission])
        weights[mission, :, 2 * mission, axis] = slope
        baseline = epochs[1, axis] - epochs[0, axis]
        weights[mission, :, 1, axis] = (2 * mission - 1) * position / baseline
    return dates.ravel(), weights.reshape(-1, 3, 2)


def _term(measured: ProperMotions) -> ProperMotion:
    dates, weights = _averaging(measured.epochs)
    rows = Rows.of(np.ones(len(dates), bool), year_to_mjd(dates), *weights.reshape(-1, 6).T)
    precision = np.einsum("ab,aij->aibj", np.eye(3), np.linalg.inv(measured.covariance))
    precision, drift = precision.reshape(6, 6), np.tile(np.eye(2), (3, 1))
    information = drift.T @ precision @ drift
    without_drift = np.eye(6) - drift @ np.linalg.solve(information, drift.T @ precision)
    log_norm = 0.5 * (np.linalg.slogdet(precision)[1] - np.linalg.slogdet(information)[1])
    log_norm -= 2 * LOG_TURN + 2 * math.log(_MOTION_RANGE)
    error = np.sqrt(np.diagonal(measured.covariance, axis1=1, axis2=2))
    return ProperMotion(rows, measured.value.ravel(), error, precision, without_drift, log_norm)


def terms(data: Dataset, instruments: list[str], keys: set[Key]) -> Iterator[ProperMotion]:
    """Yield the one term, if there are proper motions."""
    if data.proper_motions is not None:
        yield _term(data.proper_motions)
