import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC
from scipy import stats

from exo_lib import InputError
from exo_lib.inference import ParallelTempering


def model(counts):
    """A rate with a conjugate prior, beside a vector with two modes of weights 1/4 and 3/4."""
    rate = numpyro.sample("rate", dist.Gamma(2.0, 1.0))
    numpyro.sample("counts", dist.Poisson(rate), obs=counts)
    x = numpyro.sample("x", dist.Uniform(-10.0, 10.0).expand([2]).to_event(1))
    modes = dist.Normal(jnp.array([[-5.0], [5.0]]), 0.3).log_prob(x).sum(axis=1)
    numpyro.factor("modes", jax.nn.logsumexp(modes + jnp.log(jnp.array([0.25, 0.75]))))
    numpyro.deterministic("double", 2 * rate)


def run(kernel, **options):
    mcmc = MCMC(kernel, num_warmup=200, num_samples=4000, progress_bar=False, **options)
    mcmc.run(jax.random.key(0), np.array([3, 5, 4, 6]))
    return mcmc


def test_kernel_matches_closed_forms_and_adapts_its_ladder():
    mcmc = run(ParallelTempering(model, temperatures=6))
    draws = mcmc.get_samples()
    assert stats.kstest(draws["rate"], stats.gamma(20, scale=1 / 5).cdf).statistic < 0.035
    assert np.mean(draws["x"][:, 0] > 0) == pytest.approx(0.75, abs=0.03)
    np.testing.assert_allclose(draws["double"], 2 * draws["rate"], rtol=1e-6)
    gaps = np.asarray(mcmc.last_state.ladder.tuning.log_gap)
    assert np.ptp(gaps) > 0.2  # they start equal


def test_chains_that_cannot_search_alone_are_refused():
    with pytest.raises(InputError, match="sequential"):
        run(ParallelTempering(model), num_chains=2, chain_method="vectorized")


def test_discrete_parameters_are_refused_by_name():
    def coin(_):
        numpyro.sample("heads", dist.Bernoulli(0.5))

    with pytest.raises(InputError, match="heads"):
        run(ParallelTempering(coin))
