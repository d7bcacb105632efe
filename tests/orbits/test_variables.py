import numpy as np

from exo_lib.orbits.variables import to_values, to_variables


def test_mutual_inclination_is_the_angle_between_the_poles():
    inc, pan = np.random.default_rng(0).uniform(0, np.pi, (2, 3, 1, 50))
    values = {("inc", k): inc[k] for k in range(3)} | {("pan", k): pan[k] for k in range(3)}
    labels = {"companion": [1, 2, 3], "instrument": []}
    found = to_variables(values | {("plx", 0): inc[0]}, labels)["mutual_inclination"]
    poles = np.array([np.sin(inc) * np.cos(pan), np.sin(inc) * np.sin(pan), np.cos(inc)])
    for column, (a, b) in enumerate([(0, 1), (0, 2), (1, 2)]):
        np.testing.assert_allclose(np.cos(found[..., column]), np.sum(poles[:, a] * poles[:, b], 0))


def test_an_instrument_without_a_parameter_does_not_gain_one():
    ones = np.ones((2, 3))
    values = {("plx", 0): ones, ("gamma", 0): 2 * ones, ("north_offset", 1): 3 * ones}
    variables = to_variables(values, {"companion": [1], "instrument": ["A", "B"]})
    assert np.isnan(variables["gamma"][..., 1]).all()
    assert to_values(variables, slice(None)).keys() == values.keys()
