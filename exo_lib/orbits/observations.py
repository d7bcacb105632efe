"""Measurements of one system, as checked arrays. Epochs are Modified Julian Dates."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class _Rows:
    epoch: np.ndarray
    instrument: np.ndarray

    def __len__(self) -> int:
        return len(self.epoch)

    def select(self, rows: np.ndarray) -> Self:
        """Return the rows that a mask or an array of indices picks."""
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})


@dataclass(frozen=True)
class Positions(_Rows):
    """Offsets of companions from the star, each row in the form in which it was measured.

    ``value`` and ``error`` have two columns: RA and Dec offsets in mas or, where ``polar``,
    separation in mas and position angle in degrees. ``companion`` counts from zero.
    """

    companion: np.ndarray
    polar: np.ndarray
    value: np.ndarray
    error: np.ndarray
    correlation: np.ndarray

    def of(self, companion: int) -> Self:
        """Return one companion's rows."""
        return self.select(self.companion == companion)


@dataclass(frozen=True)
class Velocities(_Rows):
    """Radial velocities in km/s. ``companion`` counts from zero, and is -1 for the star."""

    companion: np.ndarray
    value: np.ndarray
    error: np.ndarray


@dataclass(frozen=True)
class Observations:
    """Everything in one table. ``objects`` holds the table's own number for each companion."""

    positions: Positions
    companion_velocities: Velocities
    star_velocities: Velocities
    objects: tuple[int, ...]
