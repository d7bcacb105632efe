"""The least-squares fits and frames beneath the amortised flow."""

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

from exo_lib.orbits.arc import least_squares
from exo_lib.orbits.arc.frame import FEATURES, build_frames
from exo_lib.orbits.arc.scaling import MIRROR, LogNormal, prior_ratio, to_state
from exo_lib.orbits.arc.search import find_modes
from exo_lib.orbits.arc.simulations import prior_states, simulate_examples, simulate_tables


@pytest.fixture(scope="module")
def simulated():
    arcs, truth = simulate_tables(np.random.default_rng(5), 512)
    return arcs, np.where(truth[0] < 0, MIRROR * truth, truth)


def test_lagrange_coefficients_solve_newtons_equation(simulated):
    arcs, truth = simulated
    shape = least_squares.dynamics(truth, arcs.spread)[:3]
    (f, g), _ = least_squares.lagrange(np.array([[3.0]]), shape)
    position, velocity, gm = to_state(truth, arcs.spread)

    def gravity(_, state, gm):
        return [*state[3:], *(-gm * state[:3] / np.linalg.norm(state[:3]) ** 3)]

    for i in range(8):
        start = [*position[:, i], *velocity[:, i]]
        end = solve_ivp(gravity, (0, 3), start, "DOP853", args=(gm[i],), rtol=1e-11, atol=1e-12)
        np.testing.assert_allclose((f * position + g * velocity)[:, i], end.y[:3, -1], atol=1e-6)


def test_slopes_match_central_differences(simulated):
    arcs, truth = simulated
    _, slopes, _ = least_squares.residuals_and_slopes(arcs, truth)
    for axis, step in enumerate(1e-6 * np.eye(7)[..., None]):
        up, down = (least_squares.residuals_and_slopes(arcs, truth + s)[0] for s in (step, -step))
        error = np.abs((up - down) / 2e-6 - slopes[axis]).max(axis=0)
        assert np.quantile(error / np.abs(slopes[axis]).max(axis=0), 0.95) < 1e-3


def test_simulated_noise_is_what_the_tables_state(simulated):
    arcs, truth = simulated
    measurements = 2 * np.any(arcs.whitener, axis=(0, 1)).sum(axis=0)
    levels = stats.chi2.cdf(least_squares.misfit(arcs, truth), measurements)
    assert stats.kstest(levels, "uniform").pvalue > 0.01


def test_frames_invert(simulated):
    arcs, truth = simulated
    frames = build_frames(arcs, least_squares.fit_arcs(arcs, truth)[0])
    assert frames.context.shape == (512, FEATURES)
    np.testing.assert_allclose(frames.decode(frames.encode(truth)), truth, atol=1e-7)


def test_search_does_as_well_as_a_start_at_the_truth(simulated):
    arcs, truth = simulated
    known, _ = least_squares.fit_arcs(arcs, truth)
    excess = []
    for index in range(30):
        arc = arcs.take(np.array([index]))
        best = find_modes(arc).frames.centre[:1].T
        excess.append(least_squares.misfit(arc, best)[0] - known.misfit[index])
    assert np.mean(np.array(excess) < 5) > 0.95


def test_prior_ratio_restores_a_uniform_eccentricity():
    position, velocity = prior_states(np.random.default_rng(0), 20_000)
    momentum = np.cross(position.T, velocity.T)
    direction = position.T / np.linalg.norm(position, axis=0)[:, None]
    ecc = np.linalg.norm(np.cross(velocity.T, momentum) - direction, axis=1)
    shares, _ = np.histogram(ecc, 5, (0, 1), weights=prior_ratio(ecc), density=True)
    np.testing.assert_allclose(shares, 1, atol=0.08)


def test_the_context_does_not_leak_the_true_mass():
    """Where a short arc says nothing of the mass, no function of the fit may predict it."""
    examples = simulate_examples(np.random.default_rng(1), 4000)
    truth, fitted, spread = examples[:, 2], examples[:, 7 + 2], examples[:, 7 + 11] / 3
    flat = (spread < 0.03) & (examples[:, 7 + 72 : 7 + 76].min(axis=1) > 1.9)
    assert flat.sum() > 100
    assert abs(stats.spearmanr(truth[flat], fitted[flat]).statistic) < 0.25


def test_log_normal_matches_a_gaussian_cut_at_zero():
    prior = LogNormal.like(np.array([2.0, 2.0]), np.array([3.0, 0.0]))
    assert prior.centre == pytest.approx([stats.truncnorm(-2 / 3, np.inf, 2, 3).median(), 2])
    assert prior.spread[1] == 0
