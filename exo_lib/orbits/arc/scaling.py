"""Tables and orbits with the angular scale, the origin of time and its scale removed.

The unit of length is the table's weighted mean separation. Time counts from its weighted mean
epoch, in units that make the gravitational parameter GM one at the centre of the priors.

An orbit is seven *coordinates* at that epoch, with the batch on the last axis:

0. depth, asinh z
1. depth speed, vz in units of the circular speed at that depth
2. weight, log GM in standard deviations of its prior
3. to 6. vx, vy, x and y on the sky
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from exo_lib.orbits.constants import GRAVITY

DIMENSION = 7
#: Multiplying coordinates by this gives the mirror solution, which has the same astrometry.
MIRROR = np.array([-1.0, -1, 1, 1, 1, 1, 1])[:, None]
SOFTENING = 0.5


def prior_ratio(ecc: np.ndarray) -> np.ndarray:
    """Return the default prior over the training prior, up to a constant.

    A uniform eccentricity makes the density of these coordinates rise as 1 / e towards circular
    orbits. A network learns such a spike badly, so it is trained with 1 / hypot(e, SOFTENING).
    """
    return np.hypot(ecc, SOFTENING) / np.maximum(ecc, 1e-3)


def positive_quantile(level: np.ndarray | float, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Return a quantile of a Gaussian cut off at zero, whose ``sd`` may be zero."""
    with np.errstate(divide="ignore"):
        return mean - sd * ndtri((1 - level) * ndtr(np.divide(mean, sd)))


class LogNormal(NamedTuple):
    """The median of a prior, and the width of its logarithm."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def like(cls, mean: np.ndarray, sd: np.ndarray) -> "LogNormal":
        """Match the median and the central 68% of a Gaussian cut off at zero."""
        low, centre, high = (positive_quantile(ndtr(z), mean, sd) for z in (-1, 0, 1))
        return cls(centre, np.log(high / low) / 2)


class Arcs(NamedTuple):
    """A batch of scaled tables, one on each index of the last axis.

    ``whitener`` (2, 2, rows, batch) turns an offset on the sky into standard deviations, and
    ``data`` (2, rows, batch) holds the measurements so turned. ``spreads`` (2, batch) are the
    shares that the mass and the parallax have in the width of log GM.
    """

    time: np.ndarray
    whitener: np.ndarray
    data: np.ndarray
    spreads: np.ndarray

    @property
    def spread(self) -> np.ndarray:
        """The width of the prior on log GM."""
        return np.hypot(*self.spreads)

    def take(self, indices: np.ndarray) -> "Arcs":
        """Return the tables at these indices, which may repeat."""
        return Arcs(*(field.take(indices, axis=-1) for field in self))


class Units(NamedTuple):
    """What scaling removed: the epoch (MJD), the length (mas) and the duration (days)."""

    epoch: np.ndarray
    length: np.ndarray
    duration: np.ndarray


def row_weights(whitener: np.ndarray) -> np.ndarray:
    """Return each row's share of a table's inverse variance; a row of zeros has none."""
    (a, b), (c, d) = whitener
    weight = (a * d - b * c) ** 2 / np.maximum((whitener**2).sum(axis=(0, 1)), 1e-300)
    return weight / weight.sum(axis=0)


def scale_tables(
    epoch: np.ndarray,
    offset: np.ndarray,
    whitener: np.ndarray,
    mass: LogNormal,
    parallax: LogNormal,
) -> tuple[Arcs, Units]:
    """Scale tables of epochs (rows, batch) and sky offsets in mas (2, rows, batch)."""
    weight = row_weights(whitener)
    origin = (weight * epoch).sum(axis=0)
    resolution = 0.1 / np.abs(whitener).max(axis=(0, 1, 2))
    length = np.maximum(np.sqrt((weight * offset**2).sum(axis=(0, 1))), resolution)
    duration = np.sqrt((length / parallax.centre) ** 3 / (GRAVITY * mass.centre))
    arcs = Arcs(
        time=(epoch - origin) / duration,
        whitener=whitener * length,
        data=(whitener * offset).sum(axis=1),
        spreads=np.stack([mass.spread, 3 * parallax.spread]),
    )
    return arcs, Units(origin, length, duration)


def to_state(coordinates: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the scaled position, velocity and GM."""
    depth, depth_speed, weight, vx, vy, x, y = coordinates
    gm = np.exp(spread * weight)
    vz = depth_speed * np.sqrt(gm / np.cosh(depth))
    return np.stack([x, y, np.sinh(depth)]), np.stack([vx, vy, vz]), gm


def from_state(
    position: np.ndarray, velocity: np.ndarray, gm: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """Invert :func:`to_state`."""
    depth = np.arcsinh(position[2])
    depth_speed = velocity[2] * np.sqrt(np.cosh(depth) / gm)
    weight = np.log(gm) / np.where(spread > 0, spread, np.inf)
    return np.stack([depth, depth_speed, weight, *velocity[:2], *position[:2]])
