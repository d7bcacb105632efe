"""The least-squares search, which finds an orbit's modes before any chain starts.

Least squares takes care of what is linear, and annealing searches the period, the eccentricity and
the phase. The result is approximate: separations and position angles are linearised, companions are
taken one at a time, and only the ranges of the priors count.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from exo_lib.inference.annealing import anneal
from exo_lib.orbits.linear import Shape, SkyFit, VelocityFit, angles_of
from exo_lib.orbits.parameters import TURN

#: Trial frequencies are even in the logarithm up to this many orbits in the data, then even.
_EVEN_BEYOND = 5.0
_TRIALS_PER_ORBIT = 20
_MAX_TRIALS = 200_000
#: Frequencies are searched in bands of this ratio, the first up to this many orbits.
_BAND = 30.0
_CHUNK = 1024


@dataclass(frozen=True)
class Search:
    """One companion's search, over mean motions and eccentricities within these limits.

    Points hold a warped frequency, the eccentricity and the anomaly, each from 0 to 1, and then
    the normal numbers for ``sky``.
    """

    sky: SkyFit | None
    velocities: VelocityFit | None
    rates: tuple[float, float]
    eccentricities: tuple[float, float]
    span: float

    @property
    def _unit(self) -> float:
        return _EVEN_BEYOND * TURN / max(self.span, 1)

    def _shape(self, points: np.ndarray) -> tuple[Shape, np.ndarray]:
        """Return the shapes, and their log prior: even in log(period) and in mean anomaly."""
        low, high = (x + np.log(-np.expm1(-x)) for x in np.divide(self.rates, self._unit))
        frequency, ecc, anomaly = points[:3].clip(1e-9, 1 - 1e-9)
        warped = np.logaddexp(0, low + (high - low) * frequency)
        ecc = self.eccentricities[0] + np.ptp(self.eccentricities) * ecc
        shape = Shape(warped * self._unit, ecc, TURN * anomaly)
        return shape, np.log(-np.expm1(-warped) / warped * (1 - ecc * np.cos(shape.anomaly)))

    def _log_posterior(self, points: np.ndarray) -> np.ndarray:
        shape, total = self._shape(points)
        total += self.sky.draw(shape, points[3:])[2] if self.sky else 0
        return total + (self.velocities.log_likelihood(shape) if self.velocities else 0)

    def _path(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = range(0, points.shape[1], _CHUNK)
        with np.errstate(all="ignore"):
            ratio = np.concatenate([self._log_posterior(points[:, k : k + _CHUNK]) for k in starts])
        valid = np.isfinite(ratio) & (np.abs(points[:3] - 0.5) < 0.5).all(axis=0)
        log_base = -0.5 * np.sum(points[3:] ** 2, axis=0)
        return np.where(valid, log_base, -np.inf), np.where(valid, ratio, 0.0)

    @property
    def bands(self) -> list[tuple[float, float]]:
        """The ranges of mean motion that are searched one by one."""
        cuts = TURN / max(self.span, 1) * _BAND ** np.arange(1, 5)
        cuts = cuts[(cuts > 2 * self.rates[0]) & (cuts < self.rates[1] / 2)]
        return list(itertools.pairwise([self.rates[0], *cuts, self.rates[1]]))

    def _anneal(
        self, rng: np.random.Generator, count: int, deadline: float
    ) -> tuple[dict[str, np.ndarray], int]:
        orbits = self.rates[1] * self.span / TURN
        trials = 2 * count + int(
            min(_TRIALS_PER_ORBIT * orbits, _MAX_TRIALS) * (count / _CHUNK) ** 0.5
        )
        normal = rng.standard_normal((4 if self.sky else 0, trials))
        points = np.concatenate([rng.random((3, trials)), normal])
        points, cost = anneal(rng, self._path, points, count, deadline)
        shape = self._shape(points)[0]
        draws = {"rate": shape.rate, "ecc": shape.ecc, "phase": shape.phase}
        draws |= angles_of(*self.sky.draw(shape, points[3:])[:2]) if self.sky else {}
        return draws | (self.velocities.draw(rng, shape) if self.velocities else {}), cost

    def run(
        self, rng: np.random.Generator, count: int, deadline: float
    ) -> tuple[dict[str, np.ndarray], int]:
        """Return rough draws and their cost.

        The draws hold ``rate``, ``ecc`` and ``phase``, and what the linear fits give.
        Each band of frequencies gives an equal share, so that a crowd of short-period aliases
        cannot smother a long period. The exact posterior weighs the bands afterwards.
        """
        found = [replace(self, rates=band)._anneal(rng, count, deadline) for band in self.bands]
        band = np.arange(count) % len(found), np.arange(count)
        draws = {k: np.array([part[k] for part, _ in found])[band] for k in found[0][0]}
        return draws, sum(cost for _, cost in found)
