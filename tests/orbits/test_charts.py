"""A chart's density must be the prior's, times the Jacobian that autodiff finds."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from exo_lib.orbits import define_problem, forward, layout
from exo_lib.orbits.charts import in_window
from exo_lib.orbits.layout import build_model
from exo_lib.orbits.model import _to_points, _to_values
from exo_lib.orbits.priors import Fixed, LogUniform, Normal, Sine, Uniform

SHAPED = {"inc": Sine(0.3, 1.4), "pan": Uniform(-0.5, 0.7), "tau": Normal.of(0.9, 0.2)}
WIDE, CLOSE = {"sma": LogUniform(5, 50)}, {"sma": LogUniform(0.5, 2)}
CASES = {
    "state": ("clean_seppa", "mass", WIDE, "StateChart", 2),
    "state with shaped priors": ("clean_seppa", "mass", WIDE | SHAPED, "StateChart", 1),
    "nearly circular": ("short_arc", "mass", WIDE | {"ecc": Uniform(0, 0.01)}, "StateChart", 2),
    "many orbits": ("clean_seppa", "mass", CLOSE, "ElementChart", 2),
    "fixed elements": (
        "clean_seppa",
        "mass",
        {"ecc": 0.0, "aop": 1.0, "mtot": 1.2},
        "PlaceChart",
        1,
    ),
    "a fixed eccentricity": ("short_arc", "mass", WIDE | {"ecc": 0.3}, "PlaceChart", 2),
    "many orbits, one fixed element": (
        "clean_seppa",
        "mass",
        CLOSE | {"inc": 1},
        "ElementChart",
        2,
    ),
    "two places": ("short_arc", "star_mass", {"sma": LogUniform(0.2, 5)}, "ChordChart", 2),
    "velocities alone": ("rv_only", "star_mass", WIDE, "ElementChart", 1),
}


def scipy_log_density(prior, value):
    low, high = float(prior.low), float(prior.high)
    if isinstance(prior, Normal):
        limits = (np.array([low, high]) - prior.mean) / prior.sd
        return stats.truncnorm(*limits, prior.mean, prior.sd).logpdf(value)
    if isinstance(prior, Sine):
        return np.log(np.sin(value) / (np.cos(low) - np.cos(high)))
    family = (
        stats.loguniform(low, high)
        if isinstance(prior, LogUniform)
        else stats.uniform(low, high - low)
    )
    return family.logpdf(value)


@pytest.mark.parametrize("case", CASES)
def test_density_is_the_prior_times_the_jacobian(case, inputs, monkeypatch):
    table, mass, priors, chart, copies = CASES[case]
    monkeypatch.setattr(layout, "_bend", lambda *_: 100 * (chart == "ChordChart"))
    problem = define_problem(
        inputs / f"{table}.csv", parallax=(40, 3), priors=priors, **{mass: (1, 0.6)}
    )
    values = problem.parameters.sample(np.random.default_rng(0), 16)
    model = replace(build_model(problem, values), terms=())
    assert type(model.charts[0]).__name__ == chart
    free = {k: p for k, p in model._priors().items() if not isinstance(p, Fixed)}

    @jax.jit
    def trip(values):
        def decode(point):
            decoded = _to_values(model, point[:, None])
            return jnp.concatenate([decoded[key] for key in free])

        points = _to_points(model, values)
        return (
            points,
            _to_values(model, points),
            model.log_density(points)[0],
            jax.vmap(jax.jacfwd(decode))(points.T),
        )

    with jax.enable_x64(True):
        points, decoded, log_prior, jacobian = jax.tree.map(np.asarray, trip(values))
    expected = np.log(copies)
    if chart == "ChordChart":  # the branch is the sinh of a coordinate, and evenly filled
        assert len(np.unique(np.sinh(points[6]) // 1)) > 4
        expected, jacobian = expected + np.log(np.cosh(points[6])), np.delete(jacobian, 6, axis=2)
    expected += np.linalg.slogdet(jacobian)[1]
    expected += sum(scipy_log_density(prior, values[key]) for key, prior in free.items())
    np.testing.assert_allclose(log_prior, expected, atol=1e-6)
    for key, prior in free.items():
        twice = copies if key[0] in ("aop", "pan") else 1
        back = in_window(key[0], prior, decoded[key])
        np.testing.assert_allclose(np.cos(twice * back), np.cos(twice * values[key]), atol=1e-6)


def test_the_density_stays_finite_towards_a_circular_orbit(inputs):
    problem = define_problem(inputs / "short_arc.csv", mass=(1, 0.1), parallax=(40, 1), priors=WIDE)
    values = problem.parameters.sample(np.random.default_rng(0), 64)
    model = replace(build_model(problem, values), terms=())
    assert model.charts[0].reach > 0.01  # so the Jacobian's case of such orbits is within it
    values = {key: np.repeat(value[0], 3) for key, value in values.items()}
    values["ecc", 0] = np.array([1e-4, 1e-6, 1e-8])
    with jax.enable_x64(True):
        log_prior = np.asarray(model.log_density(_to_points(model, values))[0])
    assert np.ptp(log_prior) < 0.1


def test_orbits_that_swap_order_get_their_true_periods(inputs):
    table = pd.read_csv(inputs / "clean_seppa.csv")
    priors = WIDE | {"mass": LogUniform(0.1, 0.5)}
    table = pd.concat([table, table.assign(object=2, pa=table.pa / 2)])
    problem = define_problem(table, star_mass=(1, 0.1), parallax=(40, 1), priors=priors)
    values = problem.parameters.sample(np.random.default_rng(0), 16)
    assert 0 < np.sum(values["sma", 0] < values["sma", 1]) < 16
    model = build_model(problem, values)
    with jax.enable_x64(True):
        found = jax.jit(lambda v: model.log_density(_to_points(model, v))[1])(values)
    np.testing.assert_allclose(
        found, forward.total_log_likelihood(problem.data, [], values), rtol=1e-8
    )
