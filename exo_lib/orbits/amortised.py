"""Approximate posterior orbits for any one companion, from one network trained on simulations."""

import functools
from pathlib import Path

import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.flow import Flow
from exo_lib.inference.flow_files import load_flow
from exo_lib.orbits.arc.frame import FEATURES
from exo_lib.orbits.arc.scaling import DIMENSION
from exo_lib.orbits.arc.start import Draws, LeastSquaresStart
from exo_lib.orbits.observations import Positions

WEIGHTS = Path(__file__).with_name("amortised.npz")


@functools.cache
def shipped_flow() -> Flow:
    """Return the network whose weights come with the package."""
    return load_flow(WEIGHTS)


class OrbitFlow(LeastSquaresStart):
    """The flow, conditioned on one table. Call it with a count and a seed for draws.

    Args:
        positions: One companion's astrometry.
        mass: The mean and error of the total mass, in solar masses. The error may be zero.
        parallax: The mean and error of the parallax, in mas. The error may be zero.
        flow: A network from :func:`train_amortised_flow`, in place of the shipped one.
    """

    def __init__(
        self,
        positions: Positions,
        mass: tuple[float, float],
        parallax: tuple[float, float],
        flow: Flow | None = None,
    ):
        self._flow = shipped_flow() if flow is None else flow
        if (self._flow.dimension, self._flow.features) != (DIMENSION, FEATURES):
            raise InputError("This flow was not made by train_amortised_flow. Train one with it.")
        super().__init__(positions, mass, parallax)

    def _deviations(self, contexts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._flow.draw(contexts, len(contexts), rng)


def draw_orbits(
    positions: Positions,
    mass: tuple[float, float],
    parallax: tuple[float, float],
    count: int,
    seed: int = 0,
    flow: Flow | None = None,
) -> Draws:
    """Draw from the approximate posterior under the default priors; see :class:`OrbitFlow`.

    Returns:
        ``sma ecc inc aop pan tau plx mtot`` in au, radians, mas and solar masses, with ``tau``
        counted from MJD 58849. Both mirror solutions appear, and every orbit is bound.
    """
    return OrbitFlow(positions, mass, parallax, flow)(count, seed)
