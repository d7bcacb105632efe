"""From one real table to the least-squares fits that the flow is conditioned on."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from exo_lib.orbits.arc.frame import PROBES, Frames, build_frames
from exo_lib.orbits.arc.least_squares import Fits, dynamics, fit_arcs, lagrange
from exo_lib.orbits.arc.scaling import DIMENSION, MIRROR, Arcs, from_state
from exo_lib.orbits.observations import Positions
from exo_lib.orbits.sky import cartesian

MAX_ROWS = 1000  # longer tables are thinned, which only widens the draws
_TRIALS = 256  # trial shapes for each unit of scaled time that the table spans
_MAX_ROUNDS = 64
_STARTS = 16
_LOOSE_SPREAD = 0.1  # a search for the period goes better with the mass held loosely
_SAME_MODE = 5.0  # standard deviations


class Modes(NamedTuple):
    """Distinct fits of one table, their shares of the draws, and the orbits computed for them."""

    frames: Frames
    shares: np.ndarray
    evaluations: int


def whitened(positions: Positions) -> tuple[np.ndarray, np.ndarray]:
    """Return sky offsets (2, rows) in mas, and what turns them into deviations (2, 2, rows)."""
    offset, covariance = cartesian(positions)
    # A position angle says nothing at zero separation, where its error ellipse would be a line.
    floor = 1e-12 * np.einsum("rii->r", covariance)[:, None, None] * np.eye(2)
    return offset.T, np.moveaxis(np.linalg.inv(np.linalg.cholesky(covariance + floor)), 0, -1)


def _linear_fits(arc: Arcs, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best vx, vy, x and y for each trial shape, and its chi-squared."""
    (f, g), _ = lagrange(arc.time, shape)
    east, north = arc.whitener[:, 0], arc.whitener[:, 1]
    design = np.stack([g * east, g * north, f * east, f * north]).reshape(4, arc.data.size, -1).T
    data = arc.data.reshape(-1, 1)
    normal = design.mT @ design * (1 + 1e-12 * np.eye(4)) + np.eye(4)
    best = np.linalg.solve(normal, design.mT @ data)
    return best[..., 0].T, ((design @ best - data) ** 2).sum(axis=(1, 2))


def _lift(sky: np.ndarray, shape: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return the coordinates of the one orbit in space that has this shape and sky motion."""
    rate, e_cos, e_sin = shape
    velocity, position = sky[:2], sky[2:]
    # r², r·v and v² are these multiples of a². Their parts in depth give a quadratic for a².
    rr, rv, vv = (1 - e_cos) ** 2, rate * e_sin, rate**2 * (1 + e_cos) / (1 - e_cos)
    ss, su, uu = (position**2).sum(0), (position * velocity).sum(0), (velocity**2).sum(0)
    lead, half = rr * vv - rv**2, (rr * uu + vv * ss) / 2 - rv * su
    square = (half + np.sqrt(np.abs(half**2 - lead * (ss * uu - su**2)))) / lead
    z = np.sqrt(np.abs(square * rr - ss)) + 1e-3
    vz = np.copysign(np.sqrt(np.abs(square * vv - uu)), square * rv - su)
    gm = rate**2 * square**1.5
    return from_state(np.vstack([position, z]), np.vstack([velocity, vz]), gm, spread)


def _trial_starts(arc: Arcs, rounds: int) -> np.ndarray:
    """Return the best of many trial periods, eccentricities and phases, as coordinates."""
    rng = np.random.default_rng(0)
    starts, costs = [], []
    for _ in range(rounds):
        size, ecc, phase = rng.random((3, _TRIALS))
        # Aliases crowd at short periods, so the trials do too.
        rate = np.exp(arc.spread / 2) * 3 * (0.002 + size**3)
        shape = np.stack([rate, ecc * np.cos(2 * np.pi * phase), ecc * np.sin(2 * np.pi * phase)])
        sky, misfit = _linear_fits(arc, shape)
        starts.append(_lift(sky, shape, arc.spread))
        costs.append(misfit)
    start, misfit = np.hstack(starts), np.concatenate(costs)
    # No trial is exact, so judge the misfit against the best that any of them reached.
    unit = max(1.0, np.nanmin(misfit) / 4)
    return start[:, np.argsort(misfit / unit + start[2] ** 2)[:_STARTS]]


def _resting_starts(arc: Arcs) -> np.ndarray:
    """Return slow orbits through the best-measured row, from which short arcs converge."""
    row = np.argmax((arc.whitener**2).sum(axis=(0, 1, 3)))
    start = np.full((DIMENSION, 4), 0.01)
    start[:2] = [[0.3, 0.3, 1.2, 1.2], [-0.5, 0.5, -0.5, 0.5]]
    start[5:] = np.linalg.solve(arc.whitener[:, :, row, 0], arc.data[:, row])
    return start


def _search(arc: Arcs) -> tuple[Fits, int]:
    """Return a fit from each start, and the number of orbits computed."""
    loose = arc._replace(spreads=np.maximum(arc.spreads, [[_LOOSE_SPREAD], [0.0]]))
    rounds = int(np.clip(np.ptp(arc.time), 1, _MAX_ROUNDS))
    resting = _resting_starts(arc)
    start = np.hstack([resting, _trial_starts(loose, rounds)])
    copies = np.zeros(start.shape[1], int)
    rough, first = fit_arcs(loose.take(copies), start, iterations=20)
    # Tighten the mass prior, moving no orbit; then change the mass but keep the orbit bound.
    start = rough.best
    if arc.spread[0] > 1e-3:
        start[2] *= loose.spread / arc.spread
    else:
        start[3:5] *= np.exp(-start[2] * loose.spread / 2)
        start[2] = 0
    start[:, 0] = resting[:, 0]  # always a valid orbit, whatever became of the others
    fits, second = fit_arcs(arc.take(copies), start)
    return fits, rounds * _TRIALS + first + second


def _log_volume(fits: Fits, frames: Frames) -> np.ndarray:
    """Return Laplace's estimate of the posterior mass of each fit, up to a constant."""
    rate, e_cos, e_sin = dynamics(fits.best, frames.spread)[:3]
    depth, _, weight = fits.best[:3]
    prior = rate * np.sqrt(np.cosh(depth) / (e_cos**2 + e_sin**2 + 0.01))
    log_prior = np.log(prior) - 1.5 * frames.spread * weight - weight**2 / 2
    return log_prior - fits.misfit / 2 + np.linalg.slogdet(frames.axes)[1]


@np.errstate(all="ignore")  # a trial orbit may be degenerate, and is then passed over
def find_modes(arc: Arcs) -> Modes:
    """Fit one scaled table from many starts, and keep each distinct fit that matters."""
    fits, evaluations = _search(arc)
    order = np.argsort(fits.cost)
    fits = fits.take(order[fits.cost[order] <= fits.cost.min() + 25])
    frames = build_frames(arc.take(np.zeros(len(fits.cost), int)), fits)
    evaluations += len(PROBES) * len(fits.cost)
    kept = [0]
    for index in range(1, len(fits.cost)):
        better, point = frames.take(np.array(kept)), fits.best[:, [index]]
        distances = [np.linalg.norm(better.encode(p), axis=1) for p in (point, MIRROR * point)]
        if np.min(distances) > _SAME_MODE:
            kept.append(index)
    log_volume = np.nan_to_num(_log_volume(fits, frames)[kept], nan=-1e300)
    return Modes(frames.take(np.array(kept)), softmax(log_volume), evaluations)
