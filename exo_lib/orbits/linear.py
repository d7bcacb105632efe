"""Least squares for many trial orbits at once.

Given the period, the eccentricity and the phase, positions are linear in the four Thiele-Innes
constants, and the star's velocities in two more.
"""

import math
from typing import NamedTuple

import numpy as np

from exo_lib.inference.compiling import compiled, in_batches
from exo_lib.orbits.kepler import solve_kepler
from exo_lib.orbits.observations import Positions, Velocities

_solve = compiled(lambda pair: solve_kepler(*pair))
_MAX_ROWS = 96


def anomalies(mean: np.ndarray, ecc: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return sin E and cos E of mean anomalies shaped ``(time, trial)``."""
    pair = mean.ravel(), np.tile(ecc, len(mean))
    sine, versine = (part.reshape(mean.shape) for part in in_batches(_solve, pair, 8192))
    return sine, 1 - versine


class Shape(NamedTuple):
    """Trial mean motions (radians a day), eccentricities, and eccentric anomalies at time zero."""

    rate: np.ndarray
    ecc: np.ndarray
    anomaly: np.ndarray

    @property
    def phase(self) -> np.ndarray:
        return self.anomaly - self.ecc * np.sin(self.anomaly)

    def track(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return sin E and cos E as ``(time, trial)``."""
        return anomalies(self.phase + times[:, None] * self.rate, self.ecc)


def _thinned(epoch: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Return the indices of at most about ``_MAX_ROWS`` rows: spread in time, or precise."""
    spread = np.argsort(epoch)[np.linspace(0, len(epoch) - 1, _MAX_ROWS).round().astype(int)]
    return np.union1d(spread, np.argsort(error)[:8])


class SkyFit:
    """Weighted least squares for the position and velocity at time zero, given a shape.

    These four are a better-conditioned basis than the Thiele-Innes constants themselves.
    ``log_gravity`` is the prior's mean and width of log(G M parallax³). ``blur``, in mas, is
    added to every error, and stands for the pull of other companions.
    """

    def __init__(
        self, rows: Positions, epoch: float, log_gravity: tuple[float, float], blur: float
    ) -> None:
        rows = rows.select(_thinned(rows.epoch, rows.error[:, 0]))
        self.times, self.log_gravity = rows.epoch - epoch, log_gravity
        separation, angle = rows.value[:, 0], np.radians(rows.value[:, 1])
        outward = np.stack([np.sin(angle), np.cos(angle)], axis=1)
        arm = np.hypot(separation, rows.error[:, 0])[:, None] * math.pi / 180
        axes = np.stack([outward, arm * outward[:, ::-1] * [1, -1]], axis=2)
        root = np.where(rows.polar[:, None, None], axes, np.eye(2)) * rows.error[:, None, :]
        correlation = np.where(np.eye(2), 1, rows.correlation[:, None, None])
        weight = np.linalg.inv(root @ correlation @ root.transpose(0, 2, 1) + blur**2 * np.eye(2))
        place = np.where(rows.polar[:, None], separation[:, None] * outward, rows.value)
        self.weight = weight.reshape(-1, 4).T
        self.pull = np.einsum("nij,nj->in", weight, place)
        self.square = float(np.sum(self.pull.T * place))
        self.reach = (
            float(np.max(np.hypot(*place.T) - 5 * np.linalg.norm(root, axis=(1, 2)))) - 5 * blur
        )

    def draw(self, shape: Shape, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Turn four rows of normal numbers into the sky's view of each orbit's two axes, in mas.

        Also returns the log of the posterior over the density of those numbers.
        """
        ecc, (sine, cosine) = shape.ecc, shape.track(self.times)
        sine_0, cosine_0 = np.sin(shape.anomaly), np.cos(shape.anomaly)
        radius, along = 1 - ecc * cosine_0, cosine - ecc
        f = (along * cosine_0 + sine * sine_0) / radius
        g = sine * (cosine_0 - ecc) - along * sine_0
        ff, fg, gg = (self.weight @ product for product in (f * f, f * g, g * g))
        # A weak Gaussian prior, as wide as the orbit, keeps one or two epochs solvable.
        size = np.exp((self.log_gravity[0] - 2 * np.log(shape.rate)) * 2 / 3)
        ridge = np.repeat([1 / (size * radius**2), radius / (size * (2 - radius))], 2, axis=0)
        lower = [[ff[0]], [ff[1], ff[3]], [fg[0], fg[1], gg[0]], [fg[1], fg[3], gg[1], gg[3]]]
        projected = np.concatenate([self.pull @ f, self.pull @ g])
        state, explained, log_root = _gaussian_draw(lower, ridge, projected, normal)

        place, motion, flat = state[:2] / radius, state[2:], (1 - ecc) * (1 + ecc)
        major = place * cosine_0 - motion * sine_0
        minor = (place * sine_0 + motion * (cosine_0 - ecc)) / np.sqrt(flat)
        square, tilt = _axis_and_tilt(major, minor)
        excess = (np.log(square**1.5 * shape.rate**2) - self.log_gravity[0]) / self.log_gravity[1]
        # An isotropic orbit, even in log(a), has density 1 / (a⁴ sin² i) in Thiele-Innes constants.
        log_prior = -0.5 * excess**2 - np.log(square**2 * (tilt + 0.02) * flat)
        misfit = self.square - explained - np.sum(ridge * state**2, axis=0)
        return major, minor, log_prior - 0.5 * misfit - log_root


def _gaussian_draw(
    lower: list[list[np.ndarray]], ridge: np.ndarray, projected: np.ndarray, normal: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve many small normal equations at once by Cholesky's method, row by row.

    Returns a draw about each solution, the chi-square explained, and half the log determinant.
    """
    size = len(lower)
    for i in range(size):
        for j in range(i + 1):
            rest = lower[i][j] - sum(lower[i][k] * lower[j][k] for k in range(j))
            lower[i][j] = rest / lower[j][j] if j < i else np.sqrt(rest + ridge[i])
        projected[i] -= sum(lower[i][k] * projected[k] for k in range(i))
        projected[i] /= lower[i][i]
    draw = projected + normal
    for i in reversed(range(size)):
        draw[i] = (draw[i] - sum(lower[k][i] * draw[k] for k in range(i + 1, size))) / lower[i][i]
    log_root = np.log(math.prod(lower[i][i] for i in range(size)))
    return draw, np.sum(projected**2, axis=0), log_root


def _axis_and_tilt(major: np.ndarray, minor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared semi-major axis and sin² i of Thiele-Innes constants."""
    half = np.sum(major**2 + minor**2, axis=0) / 2
    gap = np.sqrt(np.abs(half**2 - (major[0] * minor[1] - major[1] * minor[0]) ** 2))
    return half + gap, 2 * gap / (half + gap)


def angles_of(major: np.ndarray, minor: np.ndarray) -> dict[str, np.ndarray]:
    """Return the angular size, inclination and one mirror image's angles of these constants."""
    (b, a), (g, f) = major, minor
    plus, minus = np.arctan2(b - f, a + g), np.arctan2(-b - f, a - g)
    square = _axis_and_tilt(major, minor)[0]
    inc = np.arccos(np.clip((a * g - b * f) / square, -1, 1))
    return {"size": square**0.5, "inc": inc, "aop": (plus + minus) / 2, "pan": (plus - minus) / 2}


class VelocityFit:
    """Least squares for the star's two velocity amplitudes and the instruments' offsets."""

    def __init__(self, rows: Velocities, epoch: float) -> None:
        rows = rows.select(_thinned(rows.epoch, rows.error))
        self.times, self.scale = rows.epoch - epoch, 1 / rows.error[:, None]
        offsets = (rows.instrument[:, None] == np.unique(rows.instrument)) * self.scale
        self.offsets = offsets / np.linalg.norm(offsets, axis=0)
        self.value = self._centred(rows.value[:, None])[:, 0]
        self.freedom = len(rows) - offsets.shape[1] - 2

    def _centred(self, columns: np.ndarray) -> np.ndarray:
        columns = columns * self.scale
        return columns - self.offsets @ (self.offsets.T @ columns)

    def _solve(self, shape: Shape, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return amplitudes drawn about the best fit, and that fit's reduced chi-square."""
        sine, cosine = shape.track(self.times)
        a, b = (self._centred(part / (1 - shape.ecc * cosine)) for part in (sine, cosine))
        lower = [[np.sum(a * a, 0)], [np.sum(a * b, 0), np.sum(b * b, 0)]]
        ridge = 1e-10 * np.array([lower[0][0], lower[1][1]])
        projected = np.array([self.value @ a, self.value @ b])
        amplitudes, explained, _ = _gaussian_draw(lower, ridge, projected, normal)
        return amplitudes, (self.value @ self.value - explained) / self.freedom

    def log_likelihood(self, shape: Shape) -> np.ndarray:
        """Return the best fit's log likelihood, with the errors inflated to match its misfit."""
        misfit = self._solve(shape, np.zeros((2, 1)))[1]
        return -0.5 * self.freedom * (np.log(np.maximum(misfit, 1)) + np.minimum(misfit, 1))

    def draw(self, rng: np.random.Generator, shape: Shape) -> dict[str, np.ndarray]:
        """Return the velocities' ``periastron`` (aop), their ``scatter`` about the fit, and
        ``speed``: the mean motion times the star's own a sin i, in km/s."""
        (sine, cosine), misfit = self._solve(shape, 2 * rng.standard_normal((2, len(shape.ecc))))
        cosine = -cosine / np.sqrt(1 - shape.ecc**2)
        scatter = np.sqrt(np.maximum(misfit, 1)) / np.median(self.scale)
        periastron, speed = np.arctan2(sine, cosine), np.hypot(sine, cosine)
        return {"periastron": periastron, "speed": speed, "scatter": scatter}
