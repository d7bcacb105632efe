"""Flow matching against posteriors known in closed form, and its files."""

import json

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy import stats

from exo_lib.errors import InputError
from exo_lib.inference import flow_training
from exo_lib.inference.flow import Flow
from exo_lib.inference.flow_files import load_flow, save_flow
from exo_lib.inference.flow_training import train_flow

NOISE = 0.5
OBSERVED = np.array([0.8])


def simulate(count):
    """A standard normal prior on two parameters, and a noisy measurement of their sum."""
    rng = np.random.default_rng(0)
    parameters = rng.standard_normal((count, 2))
    return parameters, parameters.sum(axis=1, keepdims=True) + rng.normal(0, NOISE, (count, 1))


def exact_posterior():
    covariance = np.linalg.inv(np.eye(2) + np.ones((2, 2)) / NOISE**2)
    return stats.multivariate_normal(covariance.sum(axis=1) * OBSERVED / NOISE**2, covariance)


def small_flow():
    return Flow(2, 1, width=16, depth=1)


@pytest.fixture(scope="module")
def trained():
    return train_flow(small_flow(), *simulate(50_000), steps=1200, learning_rate=0.01)[0]


def test_draws_match_the_posterior(trained):
    draws, exact = trained.draw(OBSERVED, 5000), exact_posterior()
    np.testing.assert_allclose(draws.mean(axis=0), exact.mean, atol=0.06)
    np.testing.assert_allclose(np.cov(draws.T), exact.cov, atol=0.06)


def test_density_matches_the_posterior_and_integrates_to_one(trained):
    exact = exact_posterior()
    points = exact.rvs(500, random_state=1)
    assert np.abs(trained.log_density(points, OBSERVED) - exact.logpdf(points)).mean() < 0.08
    axis = np.linspace(-4, 4, 55)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    total = np.exp(trained.log_density(grid, OBSERVED)).sum() * (axis[1] - axis[0]) ** 2
    assert total == pytest.approx(1, abs=0.01)


def test_untrained_flow_is_the_standard_normal():
    points = small_flow().draw(OBSERVED, 600, seed=3)
    np.testing.assert_allclose(points, np.random.default_rng(3).normal(size=(600, 2)), atol=0.02)
    expected = stats.norm.logpdf(points).sum(axis=1)
    np.testing.assert_allclose(small_flow().log_density(points, OBSERVED), expected, atol=0.01)


def test_draws_do_not_depend_on_the_precision_setting(trained):
    with jax.enable_x64(True):
        wide = trained.draw(OBSERVED, 10)
    np.testing.assert_array_equal(wide, trained.draw(OBSERVED, 10))


def test_wrong_shapes_and_values_are_refused():
    with pytest.raises(InputError, match="context of 1"):
        small_flow().draw([1.0, 2.0], 5)
    with pytest.raises(InputError, match="rows of 2"):
        small_flow().log_density(np.zeros((4, 3)), OBSERVED)
    with pytest.raises(InputError, match="not finite"):
        train_flow(small_flow(), np.full((4, 2), np.nan), np.zeros((4, 1)))


def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def train(name, **changes):
        settings = {"steps": 25, "checkpoint": tmp_path / name, "checkpoint_every": 10} | changes
        return train_flow(small_flow(), *simulate(1000), **settings)

    unbroken, losses = train("unbroken")
    write, saved = flow_training.write_arrays, []

    def write_then_stop(path, state, header, overwrite):
        write(path, state, header, overwrite)
        saved.append(len(header["losses"]))
        if saved == [10]:
            raise KeyboardInterrupt

    monkeypatch.setattr(flow_training, "write_arrays", write_then_stop)
    with pytest.raises(KeyboardInterrupt):
        train("broken")
    resumed, resumed_losses = train("broken")
    assert saved == [10, 20]
    assert eqx.tree_equal(resumed, unbroken)
    np.testing.assert_array_equal(resumed_losses, losses)
    with pytest.raises(InputError, match="not a checkpoint of this training run"):
        train("broken", seed=1)


def test_weights_survive_saving_and_are_not_replaced(trained, tmp_path):
    save_flow(trained, tmp_path / "flow.npz")
    assert eqx.tree_equal(load_flow(tmp_path / "flow.npz"), trained)
    with pytest.raises(InputError, match="already exists"):
        save_flow(small_flow(), tmp_path / "flow.npz")


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"format_version": 99}, {}, "format version 99"),
        ({"width": 10**9}, {}, "does not hold a flow"),
        ({"depth": 2}, {}, "damaged"),
        ({}, {"arr_1": np.full(32, np.nan, np.float32)}, "damaged"),
        ({}, {"arr_1": np.array([{}], object)}, "cannot be read"),
    ],
)
def test_altered_files_are_refused(tmp_path, header, arrays, message):
    path = tmp_path / "flow.npz"
    save_flow(small_flow(), path)
    with np.load(path) as archive:
        content = dict(archive)
    content["header"] = json.dumps(json.loads(str(content["header"])) | header)
    np.savez(path, **content | arrays)
    with pytest.raises(InputError, match=message):
        load_flow(path)


@pytest.mark.parametrize("length", [0, 100, -30])
def test_truncated_files_are_refused(tmp_path, length):
    path = tmp_path / "flow.npz"
    save_flow(small_flow(), path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="cannot be read"):
        load_flow(path)
