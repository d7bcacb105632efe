"""Posterior draws of a system's orbits, from a fit or from another program."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from exo_lib.orbits.constants import PERIOD_DAYS, YEAR
from exo_lib.orbits.parameters import ELEMENTS, Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.report import periods
from exo_lib.orbits.result import OrbitFit

_ORBITAL = (*ELEMENTS, "mass", "plx", "mtot", "m0")


@dataclass(frozen=True)
class OrbitDraws:
    """One array of draws for each element, mass and the parallax, keyed by name and companion.

    ``status`` is ``converged``, ``not converged``, ``approximate`` or, for another program's
    draws, ``unchecked``. For the objects in ``mirrored``, nothing tells approach from recession.
    """

    values: dict[Key, np.ndarray] = field(repr=False)
    data: Dataset = field(repr=False)
    status: str
    mirrored: tuple[int, ...] = ()

    @classmethod
    def from_fit(cls, fit: OrbitFit) -> Self:
        """Take a fit's draws, chain after chain."""
        values = {key: value for key, value in fit.values().items() if key[0] in _ORBITAL}
        return cls(values, fit.data, fit.result.status, tuple(fit.summary.get("mirrored", ())))

    def __len__(self) -> int:
        return len(self.values["plx", 0])

    @property
    def objects(self) -> tuple[int, ...]:
        """The table's number for each companion."""
        return self.data.observations.objects

    @property
    def has_masses(self) -> bool:
        """Whether the star's and the companions' masses were fitted apart."""
        return ("m0", 0) in self.values

    def select(self, rows: np.ndarray) -> Self:
        """The draws at these indices."""
        return replace(self, values={key: value[rows] for key, value in self.values.items()})

    def thinned(self, count: int) -> Self:
        """At most ``count`` draws, the same ones each time."""
        return self.select(np.random.default_rng(0).choice(len(self), min(count, len(self)), False))

    def period(self, companion: int) -> np.ndarray:
        """A companion's period in days."""
        return periods(self.values)[companion] * YEAR

    def share(self, companion: int) -> np.ndarray:
        """A companion's share of the mass that it orbits, where masses were fitted."""
        enclosed = self.values["sma", companion] ** 3 * (PERIOD_DAYS / self.period(companion)) ** 2
        return self.values["mass", companion] / enclosed

    def predict(self, epochs: np.ndarray) -> dict[str, np.ndarray]:
        """What :meth:`OrbitFit.predict` returns, for these draws."""
        from exo_lib.orbits import forward

        return forward.predict(self.data, self.values, epochs)

    def ellipses(self, points: int = 600) -> np.ndarray:
        """Each Keplerian orbit on the sky in mas, as ``(companion, east/north, point, draw)``."""
        # A circular orbit of 1 au about one solar mass points along the two axes in turn.
        unit = {"sma": 1.0, "ecc": 0.0, "tau": 0.0, "mass": 0.0, "m0": 1.0, "mtot": 1.0}
        values = {k: np.full(len(self), unit.get(k[0], v)) for k, v in self.values.items()}
        circle = replace(self, values=values).predict(
            self.data.tau_epoch + np.array([0, PERIOD_DAYS / 4])
        )
        major, minor = np.split(np.stack([circle["ra"], circle["dec"]], axis=1), 2, axis=2)
        sma, ecc = (
            np.array([self.values[name, k] for k in range(len(self.objects))])[:, None, None]
            for name in ("sma", "ecc")
        )
        anomaly = np.linspace(0, 2 * np.pi, points)[:, None]
        return sma * (
            major * (np.cos(anomaly) - ecc) + minor * np.sqrt(1 - ecc**2) * np.sin(anomaly)
        )
