"""The emulator's numerics against direct formulas."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from exo_lib.spectra.gp import calibration, network
from exo_lib.spectra.gp.conditioning import Runs, condition, covariance
from exo_lib.spectra.gp.coordinates import choose_inputs, choose_layout, rooted_outputs
from exo_lib.spectra.gp.gaps import Gaps
from exo_lib.spectra.gp.kernel import WARP_NODES, Kernel
from exo_lib.spectra.gp.marginal import Terms, loss_and_gradient, padding
from exo_lib.spectra.gp.process import in_blocks
from exo_lib.spectra.gp.state import State
from exo_lib.spectra.gp.validation import solve

seeds = st.integers(0, 10_000)


@pytest.fixture(autouse=True)
def double():
    with jax.enable_x64(True):
        yield


def random_kernel(rng, stack=()):
    shapes = (2, WARP_NODES), (2, 2), (2,)
    parts = (rng.normal(size=stack + shape) for shape in shapes)
    return Kernel(*parts, np.full(stack, -5.0))


@given(seeds)
def test_warps_rise_from_end_to_end(seed):
    line = np.linspace(0, 1, 200)[:, None] * np.ones(2)
    warped = random_kernel(np.random.default_rng(seed)).warp(line)
    np.testing.assert_allclose(warped[[0, -1]], [[-0.5] * 2, [0.5] * 2])
    assert (np.diff(warped, axis=0) > 0).all()


@given(seeds)
def test_covariance_is_matern_by_its_bessel_form(seed):
    rng = np.random.default_rng(seed)
    kernel, (a, b) = random_kernel(rng), rng.random((2, 1, 2))
    step = (kernel.warp(a) - kernel.warp(b)) * np.exp(kernel.log_relevance)
    r = 5**0.5 * np.linalg.norm(step, axis=1)
    terms = 2**-1.5 / special.gamma(2.5) * r**2.5 * special.kv(2.5, r)
    assert covariance(kernel, a, b).item() == pytest.approx(
        1 + np.exp(kernel.log_amplitude) @ terms
    )


@pytest.mark.parametrize("count", [20, 50, 150])
def test_marginal_likelihood_and_its_gradient(count):
    rng = np.random.default_rng(0)
    kernels, unit = [random_kernel(rng) for _ in range(2)], rng.random((count, 2))
    z, noise = rng.normal(size=(2, count, 3)), rng.uniform(0.1, 0.2, (2, count))
    padded = np.pad(unit, ((0, padding(count)), (0, 0)))
    each = [(k.scale(k.warp(padded)), k.log_amplitude, k.variance + k.nugget) for k in kernels]
    terms = Terms(*map(np.array, zip(*each, strict=True)))
    loss, gradient = loss_and_gradient(terms, z, noise)

    expected = 0
    for kernel, heights, variance in zip(kernels, z, noise, strict=True):
        matrix = covariance(kernel, unit, unit) + np.diag(kernel.nugget + variance)
        expected -= stats.multivariate_normal(cov=matrix).logpdf(heights.T).mean()
    assert loss + count * np.log(2 * np.pi) == pytest.approx(expected)
    for name, part in terms._asdict().items():
        step = 1e-6 * rng.normal(size=np.shape(part))
        up, down = (
            loss_and_gradient(terms._replace(**{name: part + s}), z, noise)[0]
            for s in (step, -step)
        )
        assert np.sum(getattr(gradient, name) * step) == pytest.approx((up - down) / 2, rel=1e-4)


def test_leave_one_out_equals_leaving_one_out():
    rng = np.random.default_rng(0)
    runs = Runs(rng.random((12, 2)), rng.normal(size=(12, 2)), np.full((12, 2), 0.01))
    kernels, layout = random_kernel(rng, (2,)), choose_layout(runs.unit, runs.z, np.array([2, 1]))
    held_out = condition(kernels, runs, layout)[1]
    kernel = kernels.take(1)  # groups are in order of wavelength
    full = covariance(kernel, runs.unit, runs.unit) + kernel.nugget * np.eye(12)
    gain = np.linalg.solve(full[1:, 1:] + 0.01 * np.eye(11), full[1:, 0])
    assert held_out.mean[0, 0] == pytest.approx(gain @ runs.z[1:, 0])
    assert held_out.variance[0, 0] == pytest.approx(full[0, 0] - gain @ full[1:, 0])


@given(seeds, st.sampled_from([1, 2, 8]))
def test_outputs_map_there_and_back(seed, degree):
    y = np.random.default_rng(seed).lognormal(size=(9, 3)) - [0, 0, 2]
    outputs = rooted_outputs(y, degree)
    mean, sd = outputs.restore(*outputs.standardise(y, 1e-4 * np.abs(y)))
    np.testing.assert_allclose(mean, y)
    np.testing.assert_allclose(sd, 1e-4 * np.abs(y), rtol=1e-5)


def test_only_parameters_that_span_decades_are_stretched():
    x = np.c_[np.linspace(1, 1e4, 9), np.geomspace(1, 1e4, 9)]
    inputs = choose_inputs(x, np.array([[1, 1e4]] * 2))
    np.testing.assert_allclose(inputs(x), np.linspace(0, 1, 9)[:, None] * np.ones(2), atol=0.08)
    np.testing.assert_allclose(inputs.invert(inputs(x)), x)


@pytest.mark.parametrize("count", [30, 200])
def test_error_correlation_is_not_overconfident(count):
    index = np.arange(40)
    truth = stats.multivariate_normal(cov=0.9 ** np.abs(index[:, None] - index), seed=0)
    estimate = calibration.error_correlation(truth.rvs(count))
    chi_square = np.trace(np.linalg.solve(estimate, truth.cov))
    assert 0.6 * 40 < chi_square < 1.15 * 40


@pytest.fixture(scope="module")
def waves():
    """A long table's path, at a small size: kernels come from 30 of its 120 runs."""
    rng = np.random.default_rng(0)
    x = rng.random((120, 2))
    y = np.sin(3 * x[:, :1] * np.linspace(0.5, 2, 6) + x[:, 1:])
    inputs, outputs = choose_inputs(x, np.array([[0.0, 1.0]] * 2)), rooted_outputs(y, 1)
    runs = Runs(x, *outputs.standardise(y, 0 * y))
    layout = choose_layout(x, runs.z, np.arange(6))
    with pytest.MonkeyPatch.context() as patch, jax.enable_x64(True):
        patch.setattr("exo_lib.spectra.gp.validation._LEARNING_RUNS", 30)
        patch.setattr("exo_lib.spectra.gp.validation._ENOUGH_HELD_OUT", 30)
        solution = solve(runs, layout, rng, progress=False)
    fit = solution.kernels, solution.weights, np.ones(6), Gaps.none(6), np.eye(6)
    return solution, State(inputs, outputs, layout, runs, *fit)


def test_a_long_table_is_checked_on_the_runs_that_taught_nothing(waves):
    solution, state = waves
    assert len(solution.checked) == 90
    assert np.std(solution.held_out.mean - state.runs.z[solution.checked]) < 0.01


def test_the_network_adds_its_own_error(waves, monkeypatch):
    monkeypatch.setattr(network, "_STEPS", 400)
    exact, rng = waves[1].predictor(), np.random.default_rng(1)
    copy = network.distil(exact, exact.core, rng.random((4096, 2)))
    points = rng.random((256, 2))
    (mean, _), (copied, sd) = (
        in_blocks(jax.tree_util.Partial(type(exact).by_row, p), points) for p in (exact, copy)
    )
    assert np.std(copied - mean) < 0.02
    assert np.sqrt(np.mean((copied - mean) ** 2) / np.mean(sd**2)) == pytest.approx(1, abs=0.3)
