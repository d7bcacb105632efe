"""The orbit posterior on the unit cube, for nested sampling."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from exo_lib.inference.compiling import compiled, in_batches
from exo_lib.orbits.kepler import rate_of
from exo_lib.orbits.layout import circular_mean, is_mirrored, middle_epoch
from exo_lib.orbits.model import constants_of
from exo_lib.orbits.parameters import CYCLES, ISOTROPIC, TURN, Key
from exo_lib.orbits.priors import Bounded, Uniform
from exo_lib.orbits.problem import Problem
from exo_lib.orbits.pytrees import pytree, static
from exo_lib.orbits.system import System, enclosed_masses
from exo_lib.orbits.terms import build_terms, log_likelihood
from exo_lib.orbits.terms.base import Term


@pytree
class CubeModel:
    """Each side of the cube is one parameter's prior quantile.

    For companions in ``elapsed``, whose ``tau`` is uniform, the side is the mean argument of
    latitude that many days after ``tau_epoch``: just as uniform, and far better measured.
    """

    priors: dict[Key, Bounded]
    constants: dict[Key, Any]
    elapsed: dict[int, Any]
    terms: tuple[Term, ...]
    tau_epoch: Any
    periodic: tuple[int, ...] = static()

    def values(self, cube: Array) -> dict[Key, Array]:
        """Return the parameters at columns of the cube."""
        values = {key: jnp.zeros(cube.shape[1]) + value for key, value in self.constants.items()}
        for key, level in zip(sorted(self.priors), cube, strict=True):
            values[key] = self.priors[key].quantile(level)
        sizes = [value for key, value in sorted(values.items()) if key[0] == "sma"]
        masses = enclosed_masses(values, sizes)
        for k, days in self.elapsed.items():
            swept = rate_of(sizes[k], masses[k]) * days + values["aop", k]
            values["tau", k] = (swept / TURN - values["tau", k]) % 1
        return values

    def __call__(self, cube: Array) -> Array:
        return log_likelihood(self.terms, System.from_values(self.values(cube), self.tau_epoch))

    def decode(self, cube: np.ndarray) -> dict[Key, np.ndarray]:
        """Return :meth:`values` for any number of columns, as NumPy arrays."""
        return in_batches(lambda part: _values(self, part), cube)


_values = compiled(CubeModel.values)


def build_cube(problem: Problem, rough: dict[Key, np.ndarray]) -> CubeModel:
    """Return the posterior on the cube. The ``rough`` draws only place the mirror's fold."""
    given, observations = problem.parameters.priors, problem.data.observations
    constants = constants_of(given)
    priors = {k: p for k, p in given.items() if isinstance(p, Bounded) and k not in constants}
    elapsed = {}
    for k in range(len(observations.objects)):
        if is_mirrored(problem, k):
            node = circular_mean(2 * rough["pan", k]) / 2
            priors["pan", k] = Uniform(node - TURN / 4, node + TURN / 4)
        if given["tau", k] == ISOTROPIC["tau"]:
            elapsed[k] = middle_epoch(observations, k) - problem.data.tau_epoch
    periodic = tuple(
        side
        for side, key in enumerate(sorted(priors))
        if key[0] in CYCLES and priors[key] == ISOTROPIC[key[0]]
    )
    terms = build_terms(problem.data, problem.parameters.labels["instrument"], set(given))
    return CubeModel(priors, constants, elapsed, terms, problem.data.tau_epoch, periodic)
