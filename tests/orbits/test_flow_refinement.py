"""A wrong flow may cost fm-mcmc time, but must leave the posterior as it is."""

import json
from pathlib import Path

import equinox as eqx
import numpy as np
import pytest

from exo_lib.orbits.amortised import OrbitFlow, draw_orbits, shipped_flow
from exo_lib.orbits.fit import fit_orbit
from exo_lib.orbits.problem import define_problem
from exo_lib.orbits.reading import read_observations

LEVELS = np.linspace(0.005, 0.995, 199)
PRIORS = {"mass": (1.22, 0.08), "parallax": (56.95, 0.26)}


def worst_distance(draws, quantiles):
    below = [(draws[name].reshape(-1, 1) < edges).mean(axis=0) for name, edges in quantiles.items()]
    return np.abs(below - LEVELS).max()


def test_a_spoiled_flow_leaves_the_posterior_exact(data):
    reference = json.loads((Path(__file__).parents[1] / "data/reference/GJ504.json").read_text())
    observations = read_observations(data / "orbits" / "GJ504.csv")
    drift = np.array([2, 0, 3, 1, 0, 4, -4], np.float32)
    spoiled = eqx.tree_at(lambda flow: flow.exit.bias, shipped_flow(), drift)
    alone = draw_orbits(observations.positions, *PRIORS.values(), 2000, flow=spoiled)
    assert worst_distance(alone, reference["quantiles"]) > 0.5

    fit = fit_orbit(observations, method="fm-mcmc", flow=spoiled, ess=10_000, **PRIORS)
    assert fit.converged
    assert worst_distance(fit.result.draws, reference["quantiles"]) < 0.03


@pytest.fixture(scope="module")
def aliased():
    """A tilted circle seen every 0.45 turn, or every 0.55 the other way about a heavier star."""
    turns = 0.45 * np.arange(6)
    table = {
        "epoch": 55_000 + 365.25 * (6**3 / 1.2) ** 0.5 * turns,
        "object": np.ones(6, int),
        "raoff": 220 * np.sin(2 * np.pi * turns),
        "decoff": 300 * np.cos(2 * np.pi * turns),
        "raoff_err": np.full(6, 5.0),
        "decoff_err": np.full(6, 5.0),
    }
    problem = define_problem(table, mass=(1.5, 0.25), parallax=(50, 0.1))
    fit = fit_orbit(problem, ess=4000)
    inc = fit.result.draws["inc"]
    assert fit.converged
    assert np.abs(np.cos(inc)).min() > 0.3, "the two modes must lie apart"
    return problem, np.mean(inc > np.pi / 2)


@pytest.mark.parametrize("sense", [1, -1])
def test_a_flow_that_misses_a_mode_leaves_the_posterior_exact(aliased, monkeypatch, sense):
    problem, clockwise = aliased
    draw, shares = OrbitFlow.__call__, []

    def one_sense(self, count, seed=0):
        draws = draw(self, count, seed)
        kept = np.flatnonzero(sense * np.cos(draws["inc"]) > 0)
        shares.append(len(kept) / count)
        return {name: values[np.resize(kept, count)] for name, values in draws.items()}

    monkeypatch.setattr(OrbitFlow, "__call__", one_sense)
    fit = fit_orbit(problem, method="fm-mcmc", ess=4000)
    assert 0.15 < np.mean(shares) < 0.85, "left alone, the flow finds both modes"
    assert fit.converged
    assert np.mean(fit.result.draws["inc"] > np.pi / 2) == pytest.approx(clockwise, abs=0.03)
