"""From the least-squares fits of a table to orbits in physical units."""

import logging
import math

import jax
import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.compiling import BATCH, in_batches
from exo_lib.orbits.arc.least_squares import invariants, to_shape
from exo_lib.orbits.arc.scaling import (
    DIMENSION,
    MIRROR,
    LogNormal,
    prior_ratio,
    scale_tables,
    to_state,
)
from exo_lib.orbits.arc.search import MAX_ROWS, find_modes, whitened
from exo_lib.orbits.kepler import Elements, Orbit
from exo_lib.orbits.observations import Positions
from exo_lib.precision import double_precision

logger = logging.getLogger(__name__)

SMA_RANGE = (1e-3, 1e4)  # au, the default prior's
_ATTEMPTS = 12
Draws = dict[str, np.ndarray]


@jax.jit
def _elements(state: tuple[jax.Array, ...]) -> Elements:
    position, velocity, mass, epoch = state
    return Orbit.from_state(tuple(position), tuple(velocity), mass, epoch).elements()


def _checked_prior(name: str, prior: tuple[float, float]) -> LogNormal:
    mean, sd = prior
    if not (0 < mean < np.inf and 0 <= sd < np.inf):
        raise InputError(f"The {name} must be above zero, with an error of zero or more: {prior}.")
    return LogNormal.like(np.array([mean], float), np.array([sd], float))


class LeastSquaresStart:
    """Gaussian scatter about a table's least-squares orbits. Call it with a count and a seed.

    Args:
        positions: One companion's astrometry.
        mass: The mean and error of the total mass, in solar masses. The error may be zero.
        parallax: The mean and error of the parallax, in mas. The error may be zero.

    Attributes:
        evaluations: Orbits compared with the table in fitting it. Drawing compares no more.
    """

    def __init__(
        self, positions: Positions, mass: tuple[float, float], parallax: tuple[float, float]
    ):
        if len(np.unique(positions.companion)) != 1:
            raise InputError("This needs positions of exactly one companion. Start from the prior.")
        self._mass = _checked_prior("mass", mass)
        self._parallax = _checked_prior("parallax", parallax)
        positions = positions.select(np.argsort(positions.epoch, kind="stable"))
        rows = np.linspace(0, len(positions) - 1, min(len(positions), MAX_ROWS)).round()
        positions = positions.select(rows.astype(int))
        epoch, offset, whitener = (x[..., None] for x in (positions.epoch, *whitened(positions)))
        self._arc, self._units = scale_tables(epoch, offset, whitener, self._mass, self._parallax)
        self._modes = find_modes(self._arc)
        self.evaluations = self._modes.evaluations

    @double_precision
    def __call__(self, count: int, seed: int = 0) -> Draws:
        """Return ``count`` draws in random order. Nearly circular orbits may be repeated."""
        if count < 1:
            raise InputError(f"Ask for at least one draw, not {count}.")
        rng = np.random.default_rng(seed)
        parts: list[Draws] = []
        found, tried = 0, 0
        while found < count and len(parts) < _ATTEMPTS:
            expected = (count - found) * min((tried + 1) / (found + 1), 4) * 1.1
            size = BATCH * math.ceil(expected / BATCH)
            coordinates = self._restore_prior(self._propose(rng, size), rng)
            parts.append(self._allowed(coordinates, rng))
            found, tried = found + len(parts[-1]["sma"]), tried + size
        if found < count:
            logger.warning(
                "Almost no orbit near the best fit is bound and within the prior, so these draws "
                "say little. Check the units, the mass and the parallax."
            )
            parts.append(self._from_prior(rng, count - found))
        return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}

    def _deviations(self, contexts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a draw in the frame of each context."""
        return rng.standard_normal((len(contexts), DIMENSION))

    @np.errstate(all="ignore")
    def _propose(self, rng: np.random.Generator, count: int) -> np.ndarray:
        shares = self._modes.shares
        frames = self._modes.frames.take(rng.choice(len(shares), count, p=shares))
        return frames.decode(self._deviations(frames.context, rng))

    @np.errstate(all="ignore")
    def _restore_prior(self, coordinates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Resample bound orbits from the training prior to the default one; unfold the mirror."""
        _, e_cos, e_sin = to_shape(invariants(coordinates, self._arc.spread))
        weights = np.nan_to_num(prior_ratio(np.hypot(e_cos, e_sin)), posinf=0.0)
        count, total = np.count_nonzero(weights), np.cumsum(weights)
        if not count:
            return coordinates
        levels = (rng.permutation(count) + rng.random()) / count
        chosen = coordinates[:, np.searchsorted(total, levels * total[-1])]
        return np.where(rng.random(count) < 0.5, MIRROR * chosen, chosen)

    @np.errstate(all="ignore")
    def _allowed(self, coordinates: np.ndarray, rng: np.random.Generator) -> Draws:
        """Return the elements of those orbits that are bound and within the prior."""
        position, velocity, gm = to_state(coordinates, self._arc.spread)
        # Astrometry measures only mass x parallax³. The priors share it between the two.
        of_mass, of_parallax = self._arc.spreads / np.maximum(self._arc.spread, 1e-300)
        weight, rest = coordinates[2], rng.standard_normal(len(gm))
        mass, parallax = (
            prior.centre * np.exp(prior.spread * deviation)
            for prior, deviation in (
                (self._mass, of_mass * weight + of_parallax * rest),
                (self._parallax, of_parallax * weight - of_mass * rest),
            )
        )
        au = self._units.length / parallax
        epoch = np.broadcast_to(self._units.epoch, mass.shape)
        state = position * au, velocity * au / self._units.duration, mass, epoch
        draws = {**in_batches(_elements, state)._asdict(), "plx": parallax, "mtot": mass}
        allowed = np.isfinite(sum(draws.values())) & (draws["ecc"] < 1) & (draws["tau"] < 1)
        allowed &= (draws["sma"] > SMA_RANGE[0]) & (draws["sma"] < SMA_RANGE[1])
        return {name: values[allowed] for name, values in draws.items()}

    def _from_prior(self, rng: np.random.Generator, count: int) -> Draws:
        size, ecc, tilt, aop, pan, tau = rng.random((6, count))
        sma = SMA_RANGE[0] * (SMA_RANGE[1] / SMA_RANGE[0]) ** size
        angles = np.arccos(1 - 2 * tilt), 2 * np.pi * aop, 2 * np.pi * pan
        plx, mtot = (rng.lognormal(np.log(c), s, count) for c, s in (self._parallax, self._mass))
        return dict(
            zip(Elements._fields, (sma, ecc, *angles, tau), strict=True), plx=plx, mtot=mtot
        )
