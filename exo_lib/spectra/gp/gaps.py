"""The error between the levels of a grid, which cross-validation cannot see.

A run left out of a grid still has others at each of its levels, so it is predicted far better than
a point between levels. There the emulator is compared with two splines through the levels, and its
error bars widen to take in their disagreement.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from exo_lib.spectra.gp.kernel import Array

_MOST_LEVELS, _LINES = 48, 32
_UNSEEN_BEND = 0.1  # of the change between only two levels

Core = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Gaps(NamedTuple):
    """Intervals between neighbouring levels, over all gridded parameters.

    Attributes:
        parameter: Each gap's parameter.
        low: Its start, in the unit cube.
        high: Its end.
        excess: What it adds to each bin's squared scale at its middle, ``(gap, bin)``.
    """

    parameter: Array
    low: Array
    high: Array
    excess: Array

    @classmethod
    def none(cls, bins: int) -> "Gaps":
        """Return the gaps of scattered runs."""
        return cls(np.zeros(0, dtype=int), np.zeros(0), np.zeros(0), np.zeros((0, bins)))

    def __call__(self, unit: Array) -> Array:
        """Return the addition to the squared scales, ``(point, bin)``."""
        xp = unit.__array_namespace__()
        along = xp.clip((unit[:, self.parameter] - self.low) / (self.high - self.low), 0, 1)
        return 4 * along * (1 - along) @ self.excess


def measure_gaps(core: Core, unit: np.ndarray, bins: int, rng: np.random.Generator) -> Gaps:
    """Compare ``core``, which gives the mean and spread by bin, with splines through the levels."""
    found = [Gaps.none(bins)]
    lines = unit[rng.permutation(len(unit))[:_LINES]]
    for parameter, column in enumerate(unit.T):
        levels = np.unique(column)
        if not 2 <= len(levels) <= min(len(unit) / 2, _MOST_LEVELS):
            continue
        middles = (levels[:-1] + levels[1:]) / 2
        at_levels, _ = _along(core, lines, parameter, levels)
        mean, spread = _along(core, lines, parameter, middles)
        splines = [kind(levels, at_levels)(middles) for kind in (CubicSpline, PchipInterpolator)]
        square = np.mean((np.array(splines) - mean) ** 2, axis=0)
        if len(levels) == 2:
            square += (_UNSEEN_BEND * np.diff(at_levels, axis=0)) ** 2
        excess = square.mean(axis=1) / np.mean(spread**2, axis=1)
        found.append(Gaps(np.full(len(middles), parameter), levels[:-1], levels[1:], excess))
    return Gaps(*map(np.concatenate, zip(*found, strict=True)))


def _along(core: Core, lines: np.ndarray, parameter: int, values: np.ndarray) -> list[np.ndarray]:
    """Evaluate with one parameter set to each value in turn: ``(value, line, bin)``."""
    points = np.tile(lines, (len(values), 1))
    points[:, parameter] = np.repeat(values, len(lines))
    return [part.reshape(len(values), len(lines), -1) for part in core(points)]
