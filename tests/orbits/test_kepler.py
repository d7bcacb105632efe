import json

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exo_lib.orbits.kepler import Elements, Orbit, solve_kepler
from exo_lib.orbits.trigonometry import arctan2, sine_cosine


@pytest.fixture(autouse=True, scope="module")
def double_precision():
    with jax.enable_x64(True):
        yield


def test_polynomials_match_numpy():
    y, x = np.random.default_rng(0).normal(0, 5, (2, 10_000))
    np.testing.assert_allclose(jax.jit(arctan2)(y, x), np.arctan2(y, x), rtol=0, atol=3e-15)
    np.testing.assert_allclose(jax.jit(sine_cosine)(x), [np.sin(x), np.cos(x)], rtol=0, atol=5e-15)


def test_solver_inverts_keplers_equation_up_to_parabolic_orbits():
    rng = np.random.default_rng(0)
    anomaly = np.append(rng.uniform(-np.pi, np.pi, 50_000), 10 ** rng.uniform(-9, 0, 50_000))
    ecc = rng.permutation(np.append(rng.random(50_000), 1 - 10 ** rng.uniform(-17, 0, 50_000)))
    sine, versine = map(np.asarray, solve_kepler(anomaly - ecc * np.sin(anomaly), ecc))
    # Rounding the mean anomaly moves the root by this much, whatever the solver.
    limit = np.minimum(3e-14 / (1 - ecc * np.cos(anomaly) + 1e-300), 3e-7)
    assert (np.abs(sine - np.sin(anomaly)) < limit).all()
    assert (np.abs(versine - (1 - np.cos(anomaly))) < limit).all()


@jax.jit
def motion(parameters, epochs, tau_epoch):
    orbit = Orbit.from_elements(Elements(*parameters[:6]), parameters[7], tau_epoch)
    (east, north, _), _ = orbit.state(epochs)
    return east * parameters[6], north * parameters[6], orbit.radial_velocity(epochs)


def test_motion_matches_orbitize(inputs):
    for case in json.loads((inputs.parent / "golden.json").read_text())["orbits"]:
        arrays = (np.array(case[name], float) for name in ("params", "epochs", "tau_ref_epoch"))
        expected = [case[name] for name in ("ra", "dec", "rv")]
        np.testing.assert_allclose(motion(*arrays), expected, atol=1e-6, rtol=0)


@jax.jit
def through_state(elements, mass, epoch):
    return Orbit.from_state(
        *Orbit.from_elements(elements, mass).state(epoch), mass, epoch
    ).elements()


@given(st.floats(0.5, 1e3), st.tuples(*[st.floats(0.01, 0.99)] * 5), st.floats(5e4, 7e4))
def test_elements_survive_a_trip_through_position_and_velocity(sma, shares, epoch):
    elements = Elements(sma, *np.multiply(shares, [1, np.pi, 2 * np.pi, 2 * np.pi, 1]))
    np.testing.assert_allclose(through_state(elements, 1.3, epoch), elements, rtol=1e-7)
