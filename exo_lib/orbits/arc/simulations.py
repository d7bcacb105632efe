"""The amortised flow's training distribution: simulated tables, and the orbits behind them.

Orbits follow the default priors, but for the eccentricity: see ``scaling.prior_ratio``. A table's
span and errors are drawn relative to the separation at its weighted mean epoch and to the prior's
mass, which the table itself reveals. Drawing them relative to the period or the semi-major axis
would teach the network a different prior.
"""

from typing import NamedTuple

import jax
import numpy as np
from scipy.special import expit

from exo_lib.orbits.arc.frame import PROBES, build_frames
from exo_lib.orbits.arc.least_squares import Fits, dynamics, fit_arcs, lagrange, stiffened
from exo_lib.orbits.arc.scaling import (
    MIRROR,
    SOFTENING,
    Arcs,
    LogNormal,
    from_state,
    positive_quantile,
    row_weights,
    scale_tables,
)
from exo_lib.orbits.constants import GRAVITY
from exo_lib.orbits.kepler import Elements, Orbit
from exo_lib.precision import double_precision

ROWS = 8  # a fit summarises a long table as it would a short one with smaller errors
BATCH = 8192


class Simulated(NamedTuple):
    """Scaled tables, and the coordinates of the orbits that made them."""

    arcs: Arcs
    truth: np.ndarray


def _log_uniform(rng: np.random.Generator, low: float, high: float, shape: tuple) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))


@jax.jit
def _state(elements: Elements) -> tuple:
    return Orbit.from_elements(elements, 1 / GRAVITY, 0.0).state(0.0)


@double_precision
def prior_states(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw positions and velocities from the training prior, for GM = 1 and a separation of 1."""
    level, tilt, aop, pan, tau = rng.random((5, count))
    ecc = np.sqrt((SOFTENING + level * (np.hypot(1, SOFTENING) - SOFTENING)) ** 2 - SOFTENING**2)
    angles = np.arccos(1 - 2 * tilt), 2 * np.pi * aop, 2 * np.pi * pan
    position, velocity = np.array(_state(Elements(*np.stack([np.ones(count), ecc, *angles, tau]))))
    separation = np.hypot(*position[:2])
    return position / separation, velocity * np.sqrt(separation)


def _errors(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return whiteners for error ellipses of mixed sizes and shapes; zero for unused rows."""
    shape = (ROWS, count)
    best = 10 ** rng.triangular(-5.0, -2.3, -0.8, count)
    size = np.minimum(best * 10 ** (rng.uniform(0, 2.5, count) * rng.random(shape) ** 2), 0.25)
    stretch, angle = np.exp(rng.normal(0, 0.3, shape)), rng.uniform(0, np.pi, shape)
    cosine, sine = np.cos(angle), np.sin(angle)
    used = np.arange(ROWS)[:, None] < np.minimum(rng.integers(2, 2 * ROWS, count), ROWS)
    ellipse = [[cosine * stretch, sine * stretch], [-sine / stretch, cosine / stretch]]
    return np.array(ellipse) * used / size


def _times(rng: np.random.Generator, weight: np.ndarray) -> np.ndarray:
    """Return evenly or unevenly spread times about their weighted mean."""
    count = weight.shape[1]
    brief, long = _log_uniform(rng, 2e-3, 1.0, (count,)), _log_uniform(rng, 0.3, 20.0, (count,))
    span = np.where(rng.random(count) < 0.4, brief, long)
    time = span * rng.random(weight.shape) ** rng.uniform(1, 3, count)
    return time - (weight * time).sum(axis=0)


def _relative_prior(
    rng: np.random.Generator, low: float, high: float, count: int
) -> tuple[LogNormal, np.ndarray]:
    """Return a prior of random relative width, rescaled to a median of one, and a draw from it."""
    mean, sd = np.ones(count), _log_uniform(rng, low, high, (count,))
    prior = LogNormal.like(mean, sd)
    draw = positive_quantile(rng.random(count), mean, sd)
    return LogNormal(mean, prior.spread), draw / prior.centre


def simulate_tables(rng: np.random.Generator, count: int) -> Simulated:
    """Draw tables from the training distribution."""
    mass_prior, mass = _relative_prior(rng, 0.005, 1.0, count)
    parallax_prior, parallax = _relative_prior(rng, 0.0005, 0.1, count)
    gm = mass * parallax**3
    position, velocity = prior_states(rng, count)
    velocity *= np.sqrt(gm)
    whitener = _errors(rng, count)
    time = _times(rng, row_weights(whitener))

    unit = np.ones(count)
    with np.errstate(invalid="ignore"):  # the stand-in prior, unused here, needs a positive depth
        (f, g), _ = lagrange(time, dynamics(from_state(position, velocity, gm, unit), unit)[:3])
    # The whitener's rows are orthogonal, so each row over its squared length is an axis of error.
    axes = whitener / np.maximum((whitener**2).sum(axis=1, keepdims=True), 1e-300)
    noise = (axes * rng.standard_normal((2, 1, ROWS, count))).sum(axis=0)
    offset = f * position[:2, None] + g * velocity[:2, None] + noise

    day = 1 / np.sqrt(GRAVITY)
    arcs, units = scale_tables(time * day, offset, whitener, mass_prior, parallax_prior)
    velocity *= units.duration / day / units.length
    return Simulated(arcs, from_state(position / units.length, velocity, gm, arcs.spread))


def _forget_start(rng: np.random.Generator, arcs: Arcs, fits: Fits) -> Fits:
    """Shake the fits and fit again. The network would read the truth from their last digits."""
    root = np.linalg.cholesky(stiffened(fits.precision, 1.0))
    shake = np.linalg.solve(root.mT, rng.normal(0, 0.4, (len(root), len(fits.best), 1)))
    return fit_arcs(arcs, fits.best + shake[..., 0].T)[0]


def _fit_near(rng: np.random.Generator, arcs: Arcs, truth: np.ndarray) -> Fits:
    """Fit from the truth, which spares a search for the mode that holds it."""
    fits, _ = fit_arcs(arcs, np.where(truth[0] < 0, MIRROR * truth, truth))
    # Near the plane of the sky the mode is cut in two by the mirror. Keep the better half.
    depth_error = np.sqrt(np.abs(np.linalg.inv(fits.precision + 1e-3 * np.eye(7))[:, 0, 0]))
    near = np.flatnonzero(fits.best[0] < 2 * depth_error)
    if len(near):
        start = fits.best[:, near]
        start[1] *= -1
        other, _ = fit_arcs(arcs.take(near), start)
        better = np.flatnonzero(other.cost < fits.cost[near])
        fits.put(near[better], other.take(better))
    pending = np.arange(len(fits.cost))
    for _ in range(4):  # a shake may leave the orbit unbound, or in a worse minimum
        shaken = _forget_start(rng, arcs.take(pending), fits.take(pending))
        settled = shaken.cost < fits.cost[pending] + 0.5
        fits.put(pending[settled], shaken.take(np.flatnonzero(settled)))
        pending = pending[~settled]
        if not len(pending):
            break
    return fits


def simulate_examples(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return a row for each of up to ``count`` tables: the flow's parameters, then its context."""
    arcs, truth = simulate_tables(rng, count)
    fits = _fit_near(rng, arcs, truth)
    kept = np.flatnonzero(np.isfinite(fits.cost))
    frames, truth = build_frames(arcs.take(kept), fits.take(kept)), truth[:, kept]
    # Either mirror solution will do, since drawing unfolds them. Choosing the nearer one by
    # chance, and not always, leaves no sharp edge to learn.
    direct, mirrored = frames.encode(truth), frames.encode(MIRROR * truth)
    odds = ((mirrored**2).sum(axis=1) - (direct**2).sum(axis=1)) / 2
    parameters = np.where((rng.random(len(kept)) < expit(odds))[:, None], direct, mirrored)
    examples = np.hstack([parameters, frames.context])
    # Where the posterior is a thin curved thread, errors are large and would drown the rest of the
    # loss. Thinning those by their context alone leaves each posterior as it was.
    smooth = np.abs(frames.context[:, -len(PROBES) :][:, :6]).min(axis=1) > 0.3
    wanted = smooth | (rng.random(len(kept)) < 0.25)
    return examples[wanted & np.isfinite(examples).all(axis=1)]
