import dynesty
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from exo_lib.errors import InputError
from exo_lib.inference import nested
from exo_lib.inference.nested import run_nested
from exo_lib.inference.nested_posterior import sample_nested


class Ridges(eqx.Module):
    """Two thin parabolas, one three times the other and across the periodic seam. Integral: 1."""

    floor: np.ndarray  # the likelihood is NaN where the last coordinate is below this

    def __call__(self, u):
        pdf = jax.scipy.stats.norm.logpdf
        offsets = [(u[0] - centre + 0.5) % 1 - 0.5 for centre in (0.0, 0.5)]
        modes = [pdf(d, 0, 0.04) + pdf(u[1], 0.3 + 10 * d**2, 0.002) for d in offsets]
        value = jnp.logaddexp(modes[0] + np.log(0.75), modes[1] + np.log(0.25))
        return jnp.where(u[2] >= self.floor, value, jnp.nan)


SETTINGS = {"periodic": [0], "live_points": 200, "max_steps": 100}


def report(u):
    return {"offset": (u[0] + 0.25) % 0.5 - 0.25, "all": u.T}


def test_curved_modes_have_the_right_evidence_weights_and_shape():
    result = sample_nested(Ridges(np.array(0.0)), 3, report, ess=2000, seed=1, **SETTINGS)
    summary = result.summary
    assert result.converged and summary["ess"] >= 2000 and summary["r_hat"] <= 1.01
    assert abs(summary["log_evidence"]) < 3 * summary["log_evidence_error"] < 0.25
    assert result.draws["all"].shape == (*result.log_likelihood.shape, 3)
    assert np.mean(abs(result.draws["all"][..., 0] - 0.5) < 0.25) == pytest.approx(0.25, abs=0.04)
    assert stats.kstest(result.draws["offset"].ravel(), stats.norm(0, 0.04).cdf).statistic < 0.04


def test_impossible_regions_lower_the_evidence():
    run = run_nested(Ridges(np.array(0.9)), 3, **SETTINGS)
    assert run.log_evidence == pytest.approx(np.log(0.1), abs=3 * run.log_evidence_error)
    assert run.points[2].min() >= 0.9


def test_an_impossible_likelihood_is_refused(monkeypatch):
    monkeypatch.setattr(nested, "_PRIOR_BATCHES", 5)
    with pytest.raises(InputError, match="0 of 500 draws"):
        run_nested(Ridges(np.array(2.0)), 3, **SETTINGS)


def test_a_flat_likelihood_is_integrated():
    run = run_nested(lambda u: 0 * u[0] + 2.0, 1, live_points=200)
    assert run.finished and run.log_evidence == pytest.approx(2.0, abs=0.01)


def test_running_out_of_time_is_not_convergence():
    result = sample_nested(Ridges(np.array(0.0)), 3, report, ess=1, max_seconds=0, **SETTINGS)
    assert result.converged is False and result.summary["log_evidence"] is None


def test_a_seed_repeats_and_dynestys_unaltered_loop_gives_the_same_run(monkeypatch):
    quick = run_nested(Ridges(np.array(0.0)), 3, seed=3, **SETTINGS)
    monkeypatch.setattr(nested, "_sample", dynesty.sampler.Sampler.sample)
    monkeypatch.setattr(nested, "_add_live_points", dynesty.sampler.Sampler.add_live_points)
    plain = run_nested(Ridges(np.array(0.0)), 3, seed=3, **SETTINGS)
    np.testing.assert_array_equal(quick.points, plain.points)
    assert quick.log_evidence == pytest.approx(plain.log_evidence, abs=1e-10)
