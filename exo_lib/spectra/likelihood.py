"""The likelihood of a spectrum, with the surrogate's correlated error added to the observation's.

The covariance is ``N + g(x) E``. ``N`` is the observation's. ``E`` is the surrogate's, averaged
over parameters that fit the spectrum, and ``g`` follows its overall size from point to point. One
basis makes both diagonal, so that no point needs a factorisation.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from exo_lib.inference.compiling import BATCH, compiled, in_batches
from exo_lib.spectra.gp.kernel import Array
from exo_lib.spectra.priors import Prior
from exo_lib.spectra.rebinning import Rebinned
from exo_lib.spectra.surrogate import Forward

_PILOT_ROUNDS, _PILOT_POINTS, _PILOT_KEPT = 8, 4 * BATCH, 128
# The logistic function of this cubic is nearly the normal distribution, at a fraction of its cost.
_LINEAR, _CUBIC = 1.6, 0.07


class Likelihood(NamedTuple):
    """A callable pytree from ``(free, count)`` points of the unit cube to log likelihoods.

    Attributes:
        forward: The surrogate.
        prior: The map from the cube to its parameters.
        operator: From the surrogate's bins to the diagonal basis, ``(point, bin)``.
        observed: The spectrum in that basis, where its own errors are one, ``(point, 1)``.
        variances: ``E`` in that basis, ``(point, 1)``.
        size_weights: ``g`` is their product with the surrogate's variances, ``(bin,)``.
        normalisation: Of the Gaussian with covariance ``N``.
    """

    forward: Forward
    prior: Prior
    operator: Array
    observed: Array
    variances: Array
    size_weights: Array
    normalisation: Array

    def __call__(self, unit: jax.Array) -> jax.Array:
        return self.evaluate(unit).log_likelihood

    def evaluate(self, unit: jax.Array) -> "Evaluation":
        """Return the log likelihood with what it was made from."""
        x, allowed = self.prior(unit, jax.scipy.special)
        mean, sd = self.forward(x)
        variances = 1 + self.variances * (self.size_weights @ sd**2)
        chi_square = jnp.sum((self.observed - self.operator @ mean) ** 2 / variances, axis=0)
        value = self.normalisation - (chi_square + jnp.log(variances).sum(axis=0)) / 2
        return Evaluation(jnp.where(allowed, value, -jnp.inf), chi_square, mean, sd)


class Evaluation(NamedTuple):
    """Points on the last axis; ``mean`` and ``sd`` are the surrogate's, by bin."""

    log_likelihood: Array
    chi_square: Array
    mean: Array
    sd: Array


class UnboundedTarget(NamedTuple):
    """The posterior for MCMC, in coordinates where the prior is close to a standard normal."""

    likelihood: Likelihood

    def log_density(self, points: jax.Array) -> tuple[jax.Array, jax.Array]:
        """See `Target`."""
        logit = points * (_LINEAR + _CUBIC * points**2)
        tail = jnp.exp(-jnp.abs(logit))
        value = self.likelihood(jnp.where(logit > 0, 1, tail) / (1 + tail))
        slopes = (_LINEAR + 3 * _CUBIC * points**2) / (1 + tail) ** 2
        log_prior = jnp.log(slopes.prod(axis=0)) - jnp.abs(logit).sum(axis=0)
        log_prior -= self.likelihood.prior.log_share
        return jnp.where(value > -jnp.inf, log_prior, -jnp.inf), value

    def sample_prior(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """See `Target`. The cubic has one real root, with a closed form."""
        logit = special.logit(self.likelihood.prior.sample(rng, count))
        radius = 2 * np.sqrt(_LINEAR / (3 * _CUBIC))
        return radius * np.sinh(np.arcsinh(3 * logit / (_LINEAR * radius)) / 3)


def to_cube(points: np.ndarray) -> np.ndarray:
    """Map `UnboundedTarget`'s points to the unit cube."""
    return special.expit(points * (_LINEAR + _CUBIC * points**2))


def evaluate(likelihood: Likelihood, unit: np.ndarray) -> Evaluation:
    """Evaluate any number of points, as NumPy arrays."""
    return in_batches(lambda batch: _evaluate(likelihood, batch), unit)


def build_likelihood(forward: Forward, prior: Prior, data: Rebinned) -> Likelihood:
    """Find the parameters that fit by a short evolution, and take ``E`` from them.

    The search has its own seed, so every sampler and seed sees the same likelihood.
    """
    rng = np.random.default_rng(0)
    unit = prior.sample(rng, _PILOT_POINTS)
    likelihood = _with_errors(forward, prior, data, np.zeros((data.operator.shape[1], 1)))
    likelihood = _with_errors(forward, prior, data, evaluate(likelihood, unit).sd)
    for _ in range(_PILOT_ROUNDS):
        found = evaluate(likelihood, unit)
        best = np.argsort(-found.log_likelihood)[:_PILOT_KEPT]
        likelihood = _with_errors(forward, prior, data, found.sd[:, best])
        a, b, c = unit[:, rng.choice(best, (3, _PILOT_POINTS - _PILOT_KEPT))].swapaxes(0, 1)
        unit = np.hstack([unit[:, best], 1 - np.abs(1 - np.abs(a + 0.4 * (b - c)))])
    return likelihood


def _with_errors(forward: Forward, prior: Prior, data: Rebinned, sd: np.ndarray) -> Likelihood:
    """Take ``E`` from the surrogate's ``(bin, count)`` errors."""
    noise = np.hypot(data.spectrum.error, data.interpolation_error)
    whitened = data.operator / noise[:, None]
    typical = np.sqrt(np.mean(sd**2, axis=1))
    scaled = whitened * typical
    variances, basis = np.linalg.eigh(scaled @ np.asarray(forward.correlation) @ scaled.T)
    # A bin counts towards g as far as the surrogate's error there matters beside the noise.
    ratio = np.sum(scaled**2, axis=0)
    share = ratio / (1 + ratio)
    weights = np.divide(share, typical**2 * share.sum(), out=np.zeros_like(share), where=share > 0)
    return jax.device_put(
        Likelihood(
            forward,
            prior,
            operator=basis.T @ whitened,
            observed=basis.T @ (data.spectrum.value / noise)[:, None],
            variances=np.maximum(variances, 0)[:, None],
            size_weights=weights,
            normalisation=-np.sum(np.log(np.sqrt(2 * np.pi) * noise)),
        )
    )


_evaluate = compiled(Likelihood.evaluate)
