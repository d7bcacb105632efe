"""Measured positions in the form that they were not given in, for figures and rough checks.

A fit never converts: it uses each row in its own coordinates.
"""

import numpy as np

from exo_lib.orbits.observations import Positions


def to_polar(east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Separation, and position angle from 0 to 360 degrees."""
    return np.hypot(east, north), np.degrees(np.arctan2(east, north)) % 360


def near(angle: np.ndarray, centre: np.ndarray | float) -> np.ndarray:
    """The same angles, in degrees, within half a turn of ``centre``."""
    return centre + (angle - centre + 180) % 360 - 180


def cartesian(positions: Positions) -> tuple[np.ndarray, np.ndarray]:
    """Every row as RA and Dec offsets ``(row, 2)``, with its covariance ``(row, 2, 2)``."""
    separation, angle = positions.value[:, 0], np.radians(positions.value[:, 1])
    converted = separation[:, None] * np.column_stack([np.sin(angle), np.cos(angle)])
    return _convert(positions, positions.polar, converted, _jacobian(separation, angle))


def polar(positions: Positions) -> tuple[np.ndarray, np.ndarray]:
    """Every row as separation and position angle ``(row, 2)``, with its covariance."""
    separation, angle = to_polar(*positions.value.T)
    inverse = np.linalg.pinv(_jacobian(separation, np.radians(angle)))
    return _convert(positions, ~positions.polar, np.column_stack([separation, angle]), inverse)


def standard_errors(covariance: np.ndarray) -> np.ndarray:
    """The roots of each matrix's diagonal."""
    return np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))


def _jacobian(separation: np.ndarray, angle: np.ndarray) -> np.ndarray:
    sine, cosine, arc = np.sin(angle), np.cos(angle), np.radians(separation)
    return np.moveaxis(np.array([[sine, arc * cosine], [cosine, -arc * sine]]), -1, 0)


def _convert(
    positions: Positions, rows: np.ndarray, converted: np.ndarray, jacobian: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    correlation = np.where(np.eye(2), 1, positions.correlation[:, None, None])
    own = correlation * positions.error[:, :, None] * positions.error[:, None, :]
    other = jacobian @ own @ jacobian.swapaxes(1, 2)
    return np.where(rows[:, None], converted, positions.value), np.where(
        rows[:, None, None], other, own
    )
