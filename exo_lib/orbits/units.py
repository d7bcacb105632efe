"""Units of a table's columns: those that are stated, and the marks of a wrong one that is not."""

import math

import numpy as np

from exo_lib.errors import InputError
from exo_lib.orbits.constants import JUPITER
from exo_lib.orbits.observations import Positions, Velocities
from exo_lib.orbits.sky import cartesian, standard_errors
from exo_lib.tables import Table, unit_factor

_ARCSEC = dict.fromkeys(("arcsec", "arcsecond", "as", '"', "''", "″"), 1e3)
_MAS = dict.fromkeys(("mas", "milliarcsec", "milliarcsecond", "marcsec"), 1.0)

# The factors that give mas, degrees, km/s and solar masses.
UNITS = {
    "position": {**_MAS, **_ARCSEC, "uas": 1e-3, "μas": 1e-3, "arcmin": 6e4, "deg": 3.6e6},
    "angle": {"deg": 1.0, "degree": 1.0, "°": 1.0}
    | dict.fromkeys(("rad", "radian"), math.degrees(1)),
    "velocity": {"km/s": 1.0, "m/s": 1e-3, "cm/s": 1e-5},
    "mass": dict.fromkeys(("msun", "msol", "m☉", "m⊙", "solmass", "solar", "solarmass"), 1.0)
    | {"solarmasses": 1.0, "mjup": JUPITER, "jupitermass": JUPITER},
}


def column_factor(table: Table, column: str, kind: str, option: str | None, own: str) -> float:
    """The factor for a column whose file states the unit ``own``, and whose user ``option``."""
    where = f"{table.name}, column {column!r}"
    factors = {unit_factor(unit, UNITS[kind], where) for unit in (own, option) if unit}
    if len(factors) > 1:
        raise InputError(f"{where} is in {own}, but --{kind}-unit says {option}. Drop the option.")
    return factors.pop() if factors else 1.0


def _offsets(positions: Positions) -> tuple[np.ndarray, np.ndarray]:
    """Each row as Dec + i RA, and the larger of its two errors, in mas."""
    value, covariance = cartesian(positions)
    return value[:, 1] + 1j * value[:, 0], standard_errors(covariance).max(axis=1)


def looks_like_radians(positions: Positions) -> bool:
    """Angles within 2 pi whose errors, as degrees, are far finer than the separations' allow.

    A short arc just east of north also has small angles, but errors of a like size both ways.
    """
    polar = positions.select(positions.polar)
    if not len(polar) or np.abs(polar.value[:, 1]).max() > 2 * np.pi + 0.01:
        return False
    across = polar.value[:, 0] * np.radians(polar.error[:, 1])
    return bool(np.median(across / polar.error[:, 0]) < 0.1)


def looks_like_arcsec(positions: Positions, mass: float, parallax: float) -> bool:
    """Small offsets of one companion that move as a bound orbit would if they were arcseconds.

    In mas they would be a thousand times closer, with a period 30,000 times shorter. So a truly
    tight pair is found far round its orbit after a quarter of that period, and these are not.
    """
    order = np.argsort(positions.epoch)
    positions = positions.select(order[:: len(order) // 100 + 1])
    point, error = _offsets(positions)
    radius = np.abs(point).max()
    if not 0 < radius < 60 or np.median(error) > 0.15:
        return False
    period = 365.25 * math.sqrt((radius / parallax) ** 3 / mass)
    gap = positions.epoch[:, None] - positions.epoch
    slack = 3 * np.hypot(error[:, None], error)
    telling = (gap > period / 4) & (slack < radius / 2)
    escape_speed = 2 * math.pi * math.sqrt(2) * radius / (period * 1e3**1.5)
    bound = np.abs(point[:, None] - point) < slack + 3 * escape_speed * gap
    return bool(telling.any() and bound[telling].mean() > 0.75)


def rows_in_arcsec(positions: Positions) -> np.ndarray:
    """Rows of one companion whose offsets and errors are both far below those of the rest."""
    point, error = _offsets(positions)
    return (np.abs(point) < np.abs(point).max() / 300) & (
        error < error[np.abs(point).argmax()] / 50
    )


def looks_like_metres(velocities: Velocities, orbital_speed: float) -> bool:
    """Velocities that, as km/s, would leave the Galaxy or far outrun the imaged orbit."""
    if not len(velocities):
        return False
    spans = [
        np.ptp(velocities.value[velocities.instrument == name])
        for name in np.unique(velocities.instrument)
    ]
    error = float(np.median(velocities.error))
    limit = min(700.0, (5 if error > 0.3 else 10) * orbital_speed + 8 * error + 5)
    return bool(np.abs(velocities.value).max() > 1000 or max(spans) > limit)


def orbital_speed(positions: Positions, mass: float, parallax: float) -> float:
    """The speed of a circular orbit through one companion's widest offset, in km/s."""
    radius = np.abs(_offsets(positions)[0]).max()
    return 29.8 * math.sqrt(mass * parallax / radius) if radius else math.inf
