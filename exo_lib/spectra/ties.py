"""Linear relations that every run of a table obeys, such as fractions that sum to one."""

import itertools
from typing import NamedTuple

import numpy as np

from exo_lib.spectra.design import sobol_points
from exo_lib.spectra.simulations import Simulations

TOLERANCE = 0.03
"""How far a point may lie from a tie, in the unit cube. Tables are often rounded."""

_EXACT, _ROUNDED = 1e-6, 0.007  # the runs' scatter about a tie
_WALK_STEPS = 30  # for each parameter


class Ties(NamedTuple):
    """The plane ``normals @ u == offsets`` in the unit cube. The normals are orthonormal rows."""

    normals: np.ndarray
    offsets: np.ndarray

    @property
    def involved(self) -> np.ndarray:
        """Whether each parameter takes part in a tie."""
        return np.linalg.norm(self.normals, axis=0) > TOLERANCE

    def distance(self, unit: np.ndarray) -> np.ndarray:
        """Return each row's distance from the plane."""
        return np.linalg.norm(unit @ self.normals.T - self.offsets, axis=1)


def find_ties(table: Simulations) -> Ties:
    """Find the directions in which the runs have no spread.

    As few runs as there are parameters lie in a plane by necessity. Among so few, only
    neighbouring columns that sum to 1 or 100 count as tied.
    """
    unit = table.to_unit(table.x)
    count, dimension = unit.shape
    centre = unit.mean(axis=0)
    if count <= dimension:
        normals = _whole_sums(table)
    else:
        scale = unit.std(axis=0) + _EXACT
        _, spread, directions = np.linalg.svd((unit - centre) / scale, full_matrices=False)
        limit = _ROUNDED * np.sqrt(12) if count >= 2 * dimension + 4 else _EXACT
        directions = directions[spread < limit * np.sqrt(count)]
        shared = np.sort(np.abs(directions), axis=1)[:, -2:].min(axis=1) > 0.1
        normals = directions[shared] / scale if dimension > 1 else directions[:0]
    normals = np.linalg.qr(normals.T)[0].T
    return Ties(normals, normals @ centre)


def fill_domain(table: Simulations, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return ``(count, parameter)`` values spread evenly within the bounds and the ties."""
    ties, dimension = find_ties(table), len(table.parameters)
    if not len(ties.normals):
        return table.from_unit(sobol_points(dimension, count, rng))
    along = np.eye(dimension) - ties.normals.T @ ties.normals
    unit = np.tile(table.to_unit(table.x).mean(axis=0), (count, 1))
    for _ in range(_WALK_STEPS * dimension):  # hit and run: a uniform point on a random chord
        direction = rng.normal(size=unit.shape) @ along
        ends = np.array([-unit, 1 - unit]) / direction
        step = rng.uniform(ends.min(axis=0).max(axis=1), ends.max(axis=0).min(axis=1))
        unit += step[:, None] * direction
    return table.from_unit(unit)


def _whole_sums(table: Simulations) -> np.ndarray:
    widths = np.ptp(table.bounds, axis=1)
    index = np.arange(len(widths))
    found = [
        widths * ((index >= first) & (index <= last))
        for first, last in itertools.combinations(index, 2)
        for whole in (1, 100)
        if np.allclose(table.x[:, first : last + 1].sum(axis=1), whole, rtol=_EXACT, atol=0)
    ]
    return np.reshape(found, (-1, len(widths)))
