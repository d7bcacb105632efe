"""Is a candidate bound to its star, or a distant star that the nearer one is passing?"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from exo_lib.errors import InputError
from exo_lib.orbits.constants import PERIOD_DAYS, YEAR
from exo_lib.orbits.observations import Observations, Positions
from exo_lib.orbits.sky import cartesian

_DECISIVE_LOG10_ODDS, _REJECTED = 2.0, 1e-3


class Score(NamedTuple):
    """How well one hypothesis accounts for the changes in a candidate's offset."""

    chi2: float
    dof: int
    p_value: float
    log_likelihood: float


@dataclass(frozen=True)
class StarMotion:
    """A star's place (degrees), proper motion (mas a year, RA times cos Dec) and parallax (mas)."""

    ra: float
    dec: float
    proper_motion: Sequence[float]
    parallax: float

    def parallax_factors(self, epochs: np.ndarray) -> np.ndarray:
        """The star's displacement east and north for each unit of parallax, ``(epoch, 2)``."""
        from astropy.coordinates import get_body_barycentric
        from astropy.time import Time

        with warnings.catch_warnings():
            # Outside 1900 to 2100 the ephemeris warns of errors of kilometres.
            warnings.filterwarnings("ignore", message="ERFA function")
            earth = get_body_barycentric(
                "earth", Time(epochs, format="mjd", scale="tdb"), "builtin"
            )
        x, y, z = earth.xyz.to_value("au")
        (sin_a, sin_d), (cos_a, cos_d) = (
            f(np.radians([self.ra, self.dec])) for f in (np.sin, np.cos)
        )
        east, north = x * sin_a - y * cos_a, (x * cos_a + y * sin_a) * sin_d - z * cos_d
        return np.stack([east, north], axis=-1)

    def background_track(self, epochs: np.ndarray, start: float) -> np.ndarray:
        """How a fixed, distant star's offset changes from the date ``start``, ``(epoch, 2)``."""
        factors = self.parallax_factors(np.append(epochs, start))
        drift = np.outer((epochs - start) / YEAR, self.proper_motion)
        return -drift - self.parallax * (factors[:-1] - factors[-1])


@dataclass(frozen=True)
class BackgroundTest:
    """One candidate scored as a fixed star, as a drifting field star, and as a bound companion."""

    object: int
    fixed: Score
    field_star: Score
    companion: Score
    star: StarMotion = field(repr=False)
    positions: Positions = field(repr=False)

    @property
    def log10_odds(self) -> float:
        """The Bayes factor for a companion against the better of the two backgrounds."""
        background = max(self.fixed.log_likelihood, self.field_star.log_likelihood)
        return (self.companion.log_likelihood - background) / math.log(10)

    @property
    def verdict(self) -> str:
        """``companion``, ``background``, ``undecided``, or ``neither`` if nothing fits."""
        background = max(self.fixed.p_value, self.field_star.p_value)
        if max(background, self.companion.p_value) < _REJECTED:
            return "neither"
        if self.log10_odds > _DECISIVE_LOG10_ODDS and background < _REJECTED:
            return "companion"
        return "background" if self.log10_odds < -_DECISIVE_LOG10_ODDS else "undecided"


def background_test(
    observations: Observations,
    *,
    position: Sequence[float],
    proper_motion: Sequence[float],
    parallax: Sequence[float],
    mass: float = 1.0,
    proper_motion_error: float = 0.1,
    field_motion: float = 5.0,
) -> list[BackgroundTest]:
    """Test each object that has positions on two or more dates.

    Args:
        observations: The candidates' offsets from the star.
        position: The star's RA and Dec, in degrees.
        proper_motion: The star's, in mas a year, with RA multiplied by cos Dec.
        parallax: The star's, and its error, in mas.
        mass: The system's, in solar masses. It sets how fast a companion may move.
        proper_motion_error: In each component, in mas a year.
        field_motion: The scatter of field stars' own proper motions, in each component.
    """
    if not (0 <= position[0] <= 360 and abs(position[1]) <= 90):
        raise InputError("The star's position is its RA (0 to 360) and Dec (-90 to 90) in degrees.")
    errors = np.array([parallax[1], proper_motion_error, field_motion])
    if not (parallax[0] > 0 and mass > 0 and all(errors >= 0) and all(np.isfinite(proper_motion))):
        raise InputError("The parallax and the mass must be above zero, and no error below zero.")
    star = StarMotion(position[0], position[1], tuple(proper_motion), parallax[0])
    tests = []
    for index, number in enumerate(observations.objects):
        rows = observations.positions.of(index)
        if len(np.unique(rows.epoch)) < 2:
            raise InputError(
                f"Object {number} has {len(rows)} positions on {len(np.unique(rows.epoch))} dates. "
                "The test needs two dates or more."
            )
        tests.append(BackgroundTest(number, *_scores(rows, star, mass, *errors), star, rows))
    return tests


def _scores(
    rows: Positions,
    star: StarMotion,
    mass: float,
    parallax_error: float,
    proper_motion_error: float,
    field_motion: float,
) -> tuple[Score, Score, Score]:
    """Each hypothesis is a Gaussian over the offsets, about a mean offset that is free."""
    offsets, noise = cartesian(rows)
    free = np.broadcast_to(np.eye(2), noise.shape)
    drift = free * ((rows.epoch - rows.epoch.mean()) / YEAR)[:, None, None]
    wobble = parallax_error * star.parallax_factors(rows.epoch)
    left = offsets - star.background_track(rows.epoch, rows.epoch[0])
    root = np.linalg.cholesky(noise)

    def background(motion: float) -> Score:
        return _score(np.linalg.solve(root, np.dstack([free, motion * drift, wobble, left])), root)

    # A Matern process with the spread and the speed of a circular orbit at this separation.
    radius = max(float(np.median(np.hypot(*offsets.T))), 1e-6)
    rate = 2 * math.pi / PERIOD_DAYS * math.sqrt(mass * (star.parallax / radius) ** 3)
    columns = np.dstack([free, offsets - offsets[0]])
    return (
        background(proper_motion_error),
        background(math.hypot(proper_motion_error, field_motion)),
        _score(*_whiten_path(columns, noise, math.sqrt(3) * rate * rows.epoch, radius**2 / 2)),
    )


def _whiten_path(
    columns: np.ndarray, noise: np.ndarray, times: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whiten ``(row, 2, column)`` under the noise plus a Matern-5/2 path, by a Kalman filter.

    The state is the offset and its first two derivatives. Each row's Cholesky factor comes too.
    """
    order = np.argsort(times)
    lags = np.diff(times[order], prepend=times.min())[:, None, None]
    shift = np.kron([[1, 1, 0], [0, 1, 1], [-1, -3, -2]], np.eye(2))  # its cube is zero
    steps = np.exp(-lags) * (np.eye(6) + lags * shift + lags**2 / 2 * shift @ shift)
    steady = variance * np.kron([[1, 0, -1 / 3], [0, 1 / 3, 0], [-1 / 3, 0, 1]], np.eye(2))
    mean, covariance = np.zeros((6, columns.shape[2])), steady
    white, roots = np.empty_like(columns), np.empty_like(noise)
    for row, step in zip(order, steps, strict=True):
        mean = step @ mean
        covariance = step @ covariance @ step.T + (steady - step @ steady @ step.T)
        roots[row] = np.linalg.cholesky(covariance[:2, :2] + noise[row])
        inverse = np.linalg.inv(roots[row])
        white[row], gain = inverse @ (columns[row] - mean[:2]), (inverse @ covariance[:2]).T
        mean, covariance = mean + gain @ white[row], covariance - gain @ gain.T
    return white, roots


def _score(white: np.ndarray, roots: np.ndarray) -> Score:
    """Score the last column. The first two have flat priors, and the others unit Gaussians."""
    from scipy.special import chdtrc

    width, dof = white.shape[2], 2 * len(white) - 2
    stacked = np.vstack([white.reshape(-1, width), np.eye(width)[2:-1]])
    *pivots, misfit = np.abs(np.diag(np.linalg.qr(stacked, mode="r")))
    log_volume = np.log(pivots).sum() + np.log(roots.diagonal(axis1=1, axis2=2)).sum()
    log_likelihood = -0.5 * (misfit**2 + dof * math.log(2 * math.pi)) - log_volume
    return Score(float(misfit**2), dof, float(chdtrc(dof, misfit**2)), float(log_likelihood))
