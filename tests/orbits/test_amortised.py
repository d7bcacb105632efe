"""The amortised flow, alone, against exact posteriors and the symmetries that it should have."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from exo_lib.errors import InputError
from exo_lib.inference.flow import Flow
from exo_lib.orbits.amortised import WEIGHTS, draw_orbits
from exo_lib.orbits.arc.search import whitened
from exo_lib.orbits.arc.start import LeastSquaresStart
from exo_lib.orbits.observations import Positions
from exo_lib.orbits.reading import read_observations
from exo_lib.orbits.source_flow import NAMES, sky_offsets, train_source_flow

REFERENCES = sorted((Path(__file__).parents[1] / "data" / "reference").glob("*.json"))
PRIORS = (1.75, 0.05), (51.44, 0.12)


@pytest.fixture(scope="module")
def beta_pic(data):
    return read_observations(data / "orbits" / "betaPic_paper.csv").positions


def table(epoch, offset, error):
    rows = len(epoch)
    flat = np.zeros(rows, int), np.zeros(rows, bool)
    errors = np.full((rows, 2), error)
    return Positions(epoch, np.full(rows, "a"), *flat, offset, errors, np.zeros(rows))


def chi_squared(positions, draws):
    offset, whitener = whitened(positions)
    distance = sky_offsets(draws, positions.epoch) - offset[..., None]
    return (np.einsum("ijr,jrn->irn", whitener, distance) ** 2).sum(axis=(0, 1))


def assert_valid(draws, count):
    assert tuple(draws) == NAMES
    highest = 1e4, 1, np.pi, 2 * np.pi, 2 * np.pi, 1, np.inf, np.inf
    for values, limit in zip(draws.values(), highest, strict=True):
        assert values.shape == (count,)
        assert ((values >= 0) & (values <= limit)).all()


def test_flow_is_near_the_references_and_nearer_than_least_squares(data):
    levels, worst = np.linspace(0.005, 0.995, 199), []
    for path in REFERENCES:
        reference = json.loads(path.read_text())
        positions = read_observations(data / "orbits" / f"{path.stem}.csv").positions
        problem = positions, reference["mass"], reference["parallax"]
        worst.append([])
        for draws in draw_orbits(*problem, 4000), LeastSquaresStart(*problem)(4000):
            below = [(draws[k][:, None] < q).mean(0) for k, q in reference["quantiles"].items()]
            worst[-1].append(np.abs(below - levels).max())
    flow, least_squares = np.median(worst, axis=0)
    assert flow < min(0.15, least_squares)


def test_weights_are_small():
    assert WEIGHTS.stat().st_size < 10e6


def test_rotation_scale_and_time_change_nothing_else(beta_pic):
    """Twice as far on the sky and twice as slow: a quarter of the mass, at twice the parallax."""
    moved = replace(
        beta_pic,
        epoch=2 * beta_pic.epoch - 70_000,
        value=beta_pic.value * [2, 1] + [0, 40],
        error=beta_pic.error * [2, 1],
    )
    first = draw_orbits(beta_pic, *PRIORS, 4000)
    second = draw_orbits(moved, (1.75 / 4, 0.05 / 4), (2 * 51.44, 2 * 0.12), 4000, seed=1)
    second["pan"] = (second["pan"] - np.radians(40)) % (2 * np.pi)
    for name in "sma", "ecc", "inc", "aop", "pan":
        assert stats.ks_2samp(first[name], second[name]).statistic < 0.05


def test_both_mirror_solutions_appear_equally(beta_pic):
    assert np.mean(draw_orbits(beta_pic, *PRIORS, 2000)["pan"] < np.pi) == pytest.approx(0.5, 0.1)


def test_a_seed_repeats(beta_pic):
    first, again, other = (draw_orbits(beta_pic, *PRIORS, 5, seed)["sma"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert not (first == other).any()


@pytest.mark.parametrize("rows", [2, 300, 3000])
@pytest.mark.parametrize("periods", [0.02, 0.7, 3.3])
def test_draws_fit_simulated_tables_with_fixed_mass_and_parallax(rows, periods):
    rng = np.random.default_rng(rows)
    truth = dict(zip(NAMES, np.array([[12, 0.3, 0.9, 1.1, 2.3, 0.4, 40, 1.2]]).T, strict=True))
    epoch = 55_000 + 365.25 * (12**3 / 1.2) ** 0.5 * periods * rng.random(rows)
    offset = sky_offsets(truth, epoch)[..., 0].T + rng.normal(0, 3.0, (rows, 2))
    positions = table(epoch, offset, 3.0)
    draws = draw_orbits(positions, (1.2, 0), (40, 0), 200)
    assert (draws["mtot"] == 1.2).all()
    assert (draws["plx"] == 40).all()
    assert np.quantile(chi_squared(positions, draws), 0.25) < chi_squared(positions, truth) + 30


@given(
    rows=st.integers(1, 6),
    span=st.sampled_from([0.0, 1.0, 1e3, 1e5]),
    size=st.sampled_from([0.0, 1e-2, 1e2, 1e6]),
    error=st.sampled_from([1e-3, 0.02, 50.0]),
    mass=st.sampled_from([(1.0, 0.0), (0.01, 0.1), (50.0, 1.0)]),
)
def test_any_table_gives_valid_orbits(rows, span, size, error, mass):
    """Even one that no orbit could have made."""
    rng = np.random.default_rng(rows)
    positions = table(58_000 + span * rng.random(rows), rng.normal(0, size, (rows, 2)), error)
    assert_valid(draw_orbits(positions, mass, (20.0, 0.1), 50), 50)


def test_bad_requests_are_refused(beta_pic):
    two = replace(beta_pic, companion=np.arange(len(beta_pic)) % 2)
    for positions in two, beta_pic.select(np.array([], int)):
        with pytest.raises(InputError, match="exactly one companion"):
            draw_orbits(positions, *PRIORS, 10)
    with pytest.raises(InputError, match="mass must be above zero"):
        draw_orbits(beta_pic, (-1, 0.1), PRIORS[1], 10)
    with pytest.raises(InputError, match="at least one draw"):
        draw_orbits(beta_pic, *PRIORS, 0)
    with pytest.raises(InputError, match="train_amortised_flow"):
        draw_orbits(beta_pic, *PRIORS, 10, flow=Flow(2, 1))


def test_a_flow_for_one_source_learns_from_its_table_and_keeps_to_its_prior(beta_pic):
    low, high = np.array(
        [[8, 0, 1.5, 0, 0.4, 0, 51.44, 1.6], [14, 0.3, 1.6, 6, 0.7, 1, 51.44, 1.9]]
    )

    def prior(count, seed):
        values = np.random.default_rng(seed).uniform(low, high, (count, 8))
        return dict(zip(NAMES, values.T, strict=True))

    draws = train_source_flow(beta_pic, prior, simulations=10_000, steps=400)(500)
    values = np.array(list(draws.values())).T
    assert ((low <= values) & (values <= high)).all()
    assert np.degrees(np.median(draws["pan"])) == pytest.approx(32, abs=1.5)
    assert draws["pan"].std() < 0.3 * prior(500, 0)["pan"].std()
    with pytest.raises(InputError, match="The prior must return"):
        train_source_flow(beta_pic, lambda count, seed: {"sma": np.ones(count)})
