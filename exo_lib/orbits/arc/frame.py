"""The frame in which the flow works: centred on a least-squares fit, and scaled by its errors.

The frame is also turned and reflected so that the fitted companion lies on the x axis and moves
outwards and anticlockwise. The prior and the likelihood are blind to all of these, so the network
learns only how a posterior departs from a standard normal.
"""

from typing import NamedTuple

import numpy as np

from exo_lib.orbits.arc.least_squares import (
    Fits,
    dynamics,
    invariants,
    misfit,
    residuals_and_slopes,
    stiffened,
    to_shape,
    with_slopes,
)
from exo_lib.orbits.arc.scaling import DIMENSION, Arcs

#: Deviations along the first three axes at which the context reports chi-squared, nearest first.
PROBES = np.array(
    [(-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1.5), (0, 0, 1.5)]
    + [(a, b, 0) for a in (-1, 1, 2.2) for b in (-1.2, 1.2)]
    + [(-2, 0, 0), (2.2, 0, 0), (0, -2, 0), (0, 2, 0)]
)
FEATURES = 72 + len(PROBES)
_KNEE = 3.0  # beyond this many standard deviations, the frame is logarithmic


class Frames(NamedTuple):
    """For each fit, a map between the flow's parameters and coordinates, and the flow's context.

    The map is affine, by ``centre`` and ``axes``, apart from a bend. A measured acceleration ties
    the mass to the depth along a curve, so ``bend`` shifts the last five coordinates, given the
    first two, to keep the orbit's invariants as a linear theory would have them.
    """

    centre: np.ndarray
    axes: np.ndarray
    bend: np.ndarray
    spread: np.ndarray
    invariants: np.ndarray
    slopes: np.ndarray
    context: np.ndarray

    def take(self, indices: np.ndarray) -> "Frames":
        """Return the frames at these indices, which may repeat."""
        return Frames(*(field[indices] for field in self))

    def _shift(self, deviations: np.ndarray) -> np.ndarray:
        step = self.axes[..., :2] @ deviations[:, :2]
        values = invariants((self.centre + step[..., 0]).T, self.spread).T
        remainder = (values - self.invariants)[..., None] - self.slopes @ step
        return self.bend @ remainder

    def encode(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the flow's parameters (batch, 7) for one orbit (7, batch) in each frame."""
        deviations = np.linalg.solve(self.axes, (coordinates.T - self.centre)[..., None])
        return _KNEE * np.arcsinh((deviations - self._shift(deviations))[..., 0] / _KNEE)

    def decode(self, parameters: np.ndarray) -> np.ndarray:
        """Invert :meth:`encode`."""
        deviations = _KNEE * np.sinh(parameters[..., None] / _KNEE)
        return (self.centre + (self.axes @ (deviations + self._shift(deviations)))[..., 0]).T


def _bend(arcs: Arcs, best: np.ndarray, axes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the deviations (batch, 7, 3) that best make up for a change in each invariant."""
    _, jacobian, along_shape = residuals_and_slopes(arcs, best)
    overlap = np.einsum("irb,srb->bis", jacobian[:, : along_shape.shape[1]], along_shape)
    bend = -axes.mT @ overlap @ np.moveaxis(with_slopes(to_shape, values)[1], -1, 0)
    bend[:, :2] = 0
    return bend


def _symmetry(best: np.ndarray) -> np.ndarray:
    """Return the orthogonal matrices (batch, 7, 7) that take fits to the standard orientation."""
    vx, vy, x, y = best[3:]
    angle = np.arctan2(y, x)
    cosine, sine = np.cos(angle), np.sin(angle)
    outwards = np.copysign(1.0, vx * cosine + vy * sine)  # -1 reverses time
    handed = np.copysign(1.0, vy * cosine - vx * sine) * outwards  # -1 reflects the sky
    turn = np.moveaxis(np.array([[cosine, sine], [-sine * handed, cosine * handed]]), -1, 0)
    matrix = np.zeros((len(angle), DIMENSION, DIMENSION))
    matrix[:, 0, 0] = matrix[:, 2, 2] = 1
    matrix[:, 1, 1] = outwards
    matrix[:, 3:5, 3:5] = turn * outwards[:, None, None]
    matrix[:, 5:, 5:] = turn
    return matrix


def _landmarks(centre: np.ndarray, root: np.ndarray, spread: np.ndarray) -> list[np.ndarray]:
    """Give e cos E and e sin E, which shape the prior, and how they change across the frame."""
    values, slopes = with_slopes(dynamics, centre, spread)
    vector, gradient = values[1:3].T, np.einsum("sib,bij->bsj", slopes[1:3], root)
    sizes = np.linalg.norm(gradient, axis=2) + 1e-12
    to_escape = (1 - vector[:, 0]) / sizes[:, 0]
    directions = gradient[..., :5] / sizes[..., None]
    return [2 * vector, _logarithm(sizes), 2 * directions, 2 * np.tanh(to_escape / 4)]


def _logarithm(size: np.ndarray) -> np.ndarray:
    """Return a logarithm of order one, which stops falling where a size no longer matters."""
    return np.log(size + 1e-4) / 2 + 1.5


@np.errstate(invalid="ignore")
def _probe(arcs: Arcs, fits: Fits, frames: Frames) -> np.ndarray:
    """Say how chi-squared rises around each fit: 2 for not at all, 0 for steeply, -1 if unbound."""
    parameters = np.pad(PROBES, ((0, 0), (0, DIMENSION - 3)))
    rise = np.stack([misfit(arcs, frames.decode(p[None])) - fits.misfit for p in parameters], 1)
    return np.nan_to_num(2 / np.sqrt(1 + np.maximum(rise, -1.5) / 3), nan=-1.0)


def build_frames(arcs: Arcs, fits: Fits) -> Frames:
    """Return the frame of each fit."""
    symmetry = _symmetry(fits.best)
    centre = np.einsum("bij,jb->ib", symmetry, fits.best)
    floor = np.maximum(0.05, 4e-15 * np.einsum("bii->b", fits.precision))  # rounding in the turn
    precision = stiffened(symmetry @ fits.precision @ symmetry.mT, floor)
    # The covariance's lower Cholesky factor, without forming the covariance.
    root = np.linalg.inv(np.linalg.cholesky(precision[:, ::-1, ::-1]).mT)[:, ::-1, ::-1]
    marginal, conditional = np.linalg.norm(root, axis=2), np.einsum("bii->bi", root)
    below = np.tril_indices(DIMENSION, -1)
    parts = [
        2 * np.arcsinh(centre[:6].T),
        np.log(centre[0] + 1e-3) / 2,
        2 * np.tanh(centre[:2].T / marginal[:, :2] / 3),
        2 * np.sqrt(arcs.spreads.T),
        3 * arcs.spread,
        _logarithm(marginal),
        _logarithm(conditional[:, 1:]),
        2 * np.tanh(2 * marginal[:, :5]),
        2 * np.tanh(2 * conditional[:, 1:5]),
        2 * np.tanh(3 * root[:, 3:5, 0]),
        2 * (root / marginal[..., None])[:, below[0], below[1]],
        *_landmarks(centre, root, arcs.spread),
    ]
    context = np.hstack([part.reshape(len(root), -1) for part in parts])
    axes = symmetry.mT @ root
    values, slopes = with_slopes(invariants, fits.best, arcs.spread)
    bend = _bend(arcs, fits.best, axes, values)
    slopes = np.moveaxis(slopes, -1, 0)
    frames = Frames(fits.best.T, axes, bend, arcs.spread, values.T, slopes, context)
    return frames._replace(context=np.hstack([context, _probe(arcs, fits, frames)]))
