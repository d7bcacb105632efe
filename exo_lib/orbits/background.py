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

MAX_ROWS = 2000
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
        rows = observations.positions.select(observations.positions.companion == index)
        if not (len(np.unique(rows.epoch)) > 1 and len(rows) <= MAX_ROWS):
            raise InputError(
                f"Object {number} has {len(rows)} positions on {len(np.unique(rows.epoch))} dates. "
                f"The test needs two dates or more, and at most {MAX_ROWS} rows."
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
    """Each hypothesis is a Gaussian over the offsets, laid out as east, north, east, ..."""
    from scipy.linalg import block_diag

    offsets, covariances = cartesian(rows)
    noise = block_diag(*covariances)
    years = (rows.epoch - rows.epoch.mean()) / YEAR
    drift = np.kron(np.outer(years, years), np.eye(2))
    wobble = parallax_error * star.parallax_factors(rows.epoch).ravel()
    fixed = noise + proper_motion_error**2 * drift + np.outer(wobble, wobble)
    left = offsets - star.background_track(rows.epoch, rows.epoch[0])

    # A Matern process with the spread and the speed of a circular orbit at this separation.
    radius = max(float(np.median(np.hypot(*offsets.T))), 1e-6)
    rate = 2 * math.pi / PERIOD_DAYS * math.sqrt(mass * (star.parallax / radius) ** 3)
    lag = math.sqrt(3) * rate * np.abs(rows.epoch[:, None] - rows.epoch)
    orbit = np.kron(radius**2 / 2 * (1 + lag + lag**2 / 3) * np.exp(-lag), np.eye(2))
    return (
        _score(left, fixed),
        _score(left, fixed + field_motion**2 * drift),
        _score(offsets, noise + orbit),
    )


def _score(residual: np.ndarray, covariance: np.ndarray) -> Score:
    """Score differences from the first row, which frees the candidate's unknown mean offset."""
    from scipy.linalg import solve_triangular
    from scipy.special import chdtrc

    change = (residual[1:] - residual[0]).ravel()
    blocks = covariance.reshape(len(residual), 2, len(residual), 2)
    blocks = blocks[1:] - blocks[:1]
    factor = np.linalg.cholesky((blocks[:, :, 1:] - blocks[:, :, :1]).reshape(len(change), -1))
    chi2 = float(np.sum(solve_triangular(factor, change, lower=True) ** 2))
    log_likelihood = -0.5 * chi2 - float(np.log(math.sqrt(2 * math.pi) * factor.diagonal()).sum())
    return Score(chi2, len(change), float(chdtrc(len(change), chi2)), log_likelihood)
