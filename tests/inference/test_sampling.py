import math
from typing import NamedTuple

import arviz
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from exo_lib import InputError
from exo_lib.inference import sample_posterior
from exo_lib.inference.annealing import Cloud


class Modes(NamedTuple):
    """Three Gaussians inside a uniform box, so that the evidence is the prior's density."""

    centre: np.ndarray = np.array([[-6.0, -6, 2], [0, 5, 0], [6, -3, -4]])
    weight: np.ndarray = np.array([0.1, 0.3, 0.6])
    width: np.ndarray = np.array([0.1, 0.6, 0.25])

    def log_density(self, points):
        inside = jnp.all(jnp.abs(points) < 10, axis=0)
        parts = jax.scipy.stats.norm.logpdf(
            points, self.centre[..., None], self.width[:, None, None]
        )
        log_likelihood = jax.nn.logsumexp(parts.sum(axis=1), axis=0, b=self.weight[:, None])
        return jnp.where(inside, -3 * math.log(20), -jnp.inf), log_likelihood

    def sample_prior(self, rng, count):
        return rng.uniform(-10, 10, (3, count))

    def cdf(self, x):
        return stats.norm.cdf(x[:, None], self.centre[:, 0], self.width) @ self.weight


def sample(target=None, **options):
    return sample_posterior(target or Modes(), lambda points: {"x": points.T}, **options)


@pytest.mark.parametrize("weight", [(0.1, 0.3, 0.6), (0.02, 0.9, 0.08)])
def test_mode_weights_and_evidence_match_closed_forms(weight):
    target = Modes(weight=np.array(weight))
    result = sample(target)
    assert result.converged
    assert result.summary["ess"] >= 10_000 and result.summary["r_hat"] <= 1.01
    assert stats.kstest(result.draws["x"][..., 0].ravel(), target.cdf).statistic < 0.02
    miss = result.summary["log_evidence"] + 3 * math.log(20)
    assert abs(miss) < 4 * result.summary["log_evidence_error"] < 0.1


def test_reported_ess_agrees_with_the_scatter_between_seeds_and_with_arviz():
    results = [sample(ess=1000, seed=seed) for seed in range(20)]
    shares = np.array([np.mean(result.draws["x"][..., 0] > 3) for result in results])
    promised = np.mean([0.6 * 0.4 / result.summary["ess"] for result in results])
    assert 0.35 < np.mean((shares - 0.6) ** 2) / promised < 2
    theirs = float(arviz.ess(results[0].posterior)["x"].min())
    assert results[0].summary["ess"] == pytest.approx(theirs, rel=0.3)


def test_a_hint_that_misses_modes_costs_only_time():
    def one_mode(rng, count, deadline):
        return Cloud(rng.normal(Modes().centre[2, :, None], 0.25, (3, count)), 0)

    result = sample(hint=one_mode)
    assert result.converged
    assert stats.kstest(result.draws["x"][..., 0].ravel(), Modes().cdf).statistic < 0.02


def test_a_spent_budget_keeps_the_draws_and_is_not_converged():
    result = sample(ess=1_000_000, max_seconds=1e-3)
    assert result.converged is False
    assert np.isfinite(result.draws["x"]).all()


def test_a_seed_fixes_the_draws_and_the_callers_precision_is_untouched():
    first, again, other = (sample(ess=100, seed=seed).draws["x"] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert first.dtype == np.float64 and not jax.config.jax_enable_x64


@pytest.mark.parametrize("options", [{"ess": 0}, {"ess": 1e9}, {"max_seconds": 0}, {"seed": -1}])
def test_impossible_goals_are_refused(options):
    with pytest.raises(InputError):
        sample(**options)
