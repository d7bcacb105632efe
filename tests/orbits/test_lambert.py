"""Lambert's problem must give back the orbit that made its two places."""

import jax
import numpy as np

from exo_lib.orbits import lambert
from exo_lib.orbits.constants import GRAVITY
from exo_lib.orbits.kepler import Elements, Orbit, rate_of


def test_it_finds_the_orbit_from_short_arcs_to_hundreds_of_turns():
    rng, count = np.random.default_rng(0), 20_000
    angles = np.arccos(rng.uniform(-1, 1, count)), *rng.uniform(0, 2 * np.pi, (2, count))
    elements = Elements(np.ones(count), rng.random(count), *angles, rng.random(count))
    swept = 2 * np.pi * 10 ** rng.uniform(-5, 2.5, count)

    @jax.jit
    def trip(elements, swept, haste):
        orbit, time = Orbit.from_elements(elements, 1.0), swept / rate_of(1.0, 1.0)
        (start, velocity), (end, _) = orbit.state(0.0), orbit.state(time)
        branch = lambert.branch_of(start, velocity, end, swept, GRAVITY)
        return velocity, *lambert.departure(start, end, time / haste, GRAVITY, branch)

    with jax.enable_x64(True):
        velocity, found, determinant = jax.tree.map(np.asarray, trip(elements, swept, 1.0))
        unbound = np.asarray(trip(elements, swept, 1e4)[2])
    np.testing.assert_allclose(found, velocity, atol=1e-7)
    assert (determinant > 0).all() and not unbound.any()
