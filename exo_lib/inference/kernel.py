"""Parallel tempering as a NumPyro kernel, for any model with continuous parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import init_to_uniform
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import compute_log_probs, constrain_fn

from exo_lib.errors import InputError
from exo_lib.inference import tempering
from exo_lib.inference.run import RUNGS, explore, first_state, population_size

_COMPONENTS = 8


def _is_latent(site: Mapping[str, Any]) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class ModelTarget:
    """A NumPyro model as a sampler's target, over its unconstrained parameters.

    Observed sites and factors make the likelihood, which is what tempering softens.
    """

    model: Callable[..., Any]
    args: tuple
    kwargs: dict[str, Any]

    def _trace(self, key: Array, fill: Callable[..., Any]) -> dict[str, Any]:
        model = handlers.substitute(handlers.seed(self.model, key), substitute_fn=fill)
        return handlers.trace(model).get_trace(*self.args, **self.kwargs)

    def _unconstrained(self, key: Array, fill: Callable[..., Any]) -> dict[str, Array]:
        sites = {name: site for name, site in self._trace(key, fill).items() if _is_latent(site)}
        for name in (name for name, site in sites.items() if site["fn"].support.is_discrete):
            raise InputError(f"{name!r} is discrete. Sum it out: tempering moves real numbers.")
        return {k: biject_to(site["fn"].support).inv(site["value"]) for k, site in sites.items()}

    @cached_property
    def unravel(self) -> Callable[[Array], dict[str, Array]]:
        """Turns one point into unconstrained values by name."""
        shapes = jax.eval_shape(lambda: self._unconstrained(jax.random.key(0), init_to_uniform))
        return ravel_pytree(jax.tree.map(lambda s: np.zeros(s.shape, s.dtype), shapes))[1]

    def _densities(self, point: Array) -> tuple[Array, Array]:
        values, volumes = self.unravel(point), []

        def constrain(site: Mapping[str, Any]) -> Array | None:
            if not _is_latent(site):
                return None
            transform, value = biject_to(site["fn"].support), values[site["name"]]
            volumes.append(jnp.sum(transform.log_abs_det_jacobian(value, transform(value))))
            return transform(value)

        model = handlers.substitute(self.model, substitute_fn=constrain)
        parts, _ = compute_log_probs(model, self.args, self.kwargs, {})
        log_prior = sum(volumes) + sum(part for name, part in parts.items() if name in values)
        observed = (part for name, part in parts.items() if name not in values)
        return jnp.asarray(log_prior), sum(observed, jnp.zeros_like(point[0]))

    def log_density(self, points: Array) -> tuple[Array, Array]:
        """Return the log prior and the log likelihood of each column."""
        return jax.vmap(self._densities, in_axes=1)(points)

    def encode(self, rng: np.random.Generator, draws: Mapping[str, Any], count: int) -> np.ndarray:
        """Return points for ``count`` draws by name. Parameters not named come from the prior."""

        def one(key: Array, given: Mapping[str, Array]) -> Array:
            return ravel_pytree(self._unconstrained(key, lambda site: given.get(site["name"])))[0]

        keys = jax.random.split(jax.random.key(rng.integers(2**31)), count)
        return np.asarray(jax.jit(jax.vmap(one, out_axes=1))(keys, dict(draws)), float)

    def sample_prior(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return independent draws from the prior."""
        return self.encode(rng, {}, count)


class KernelState(NamedTuple):
    """The step count, the reported walker's unconstrained values, and the whole ladder."""

    i: Array
    z: dict[str, Array]
    log_likelihood: Array
    ladder: tempering.State
    rng_key: Array


class ParallelTempering(MCMCKernel):
    """The sampler of :func:`sample_posterior`, as a kernel for ``numpyro.infer.MCMC``.

    Each chain is an independent run that reports one walker, so ArviZ's diagnostics hold. The
    ladder adapts during warm-up. The kernel works in the caller's precision, and takes
    ``chain_method="sequential"``.

    Args:
        model: A NumPyro model.
        start: Rough draws by parameter name, such as a flow's. By default the chains are annealed
            from the prior. Only the ladder can find a mode that the draws miss.
        temperatures: Rungs of the ladder.
        walkers: Walkers on each rung, whose acceptance rates steer the adaptation.
    """

    sample_field = "z"

    def __init__(
        self,
        model: Callable[..., Any],
        *,
        start: Mapping[str, Any] | None = None,
        temperatures: int = RUNGS,
        walkers: int = 16,
    ) -> None:
        if temperatures < 2 or walkers < 1:
            raise InputError("Tempering needs at least two temperatures and one walker.")
        self.model, self._start, self._shape = model, start, (temperatures, walkers)
        self._warmup = 0
        self._target: ModelTarget | None = None

    def _target_for(self, args: tuple, kwargs: dict[str, Any] | None) -> ModelTarget:
        """Return the last target if the arguments are the same objects, to reuse compiled code."""
        target = ModelTarget(self.model, args, kwargs or {})

        def identity(each: ModelTarget) -> Any:
            return jax.tree.map(id, (each.args, each.kwargs))

        if self._target is None or identity(self._target) != identity(target):
            self._target = target
        return self._target

    def init(
        self,
        rng_key: Array,
        num_warmup: int,
        init_params: Any,
        model_args: tuple,
        model_kwargs: Any,
    ) -> KernelState:
        """Search for the modes, and fit the global proposal to what is found."""
        bits = jax.random.key_data(rng_key)
        if isinstance(bits, jax.core.Tracer) or bits.ndim > 1:
            raise InputError('Give MCMC chain_method="sequential": each chain searches on its own.')
        if init_params is not None:
            raise InputError(
                "Give starting draws to ParallelTempering(start=...), not init_params."
            )
        self._warmup = num_warmup
        rng, target = (
            np.random.default_rng(np.asarray(bits)),
            self._target_for(model_args, model_kwargs),
        )
        if self._start is None:
            guesses, dimension = None, len(target.sample_prior(rng, 1))
        else:
            guesses = target.encode(rng, self._start, len(next(iter(self._start.values()))))
            dimension = len(guesses)
        points = explore(rng, target, guesses, 2 * population_size(dimension)).points
        ladder = jax.tree.map(
            jnp.asarray, first_state(rng, target, points, _COMPONENTS, self._shape)
        )
        return self._state(jnp.zeros((), int), target, ladder, rng_key)

    def sample(self, state: KernelState, model_args: tuple, model_kwargs: Any) -> KernelState:
        """Sweep the ladder once, then make a block of global moves."""
        key, step_key = jax.random.split(state.rng_key)
        target = ModelTarget(self.model, model_args, model_kwargs or {})
        rate = jnp.where(state.i < self._warmup, 1 / jnp.sqrt(state.i + 4.0), 0.0)
        ladder, _ = tempering.step(step_key, target, state.ladder, tempering.Schedule(1, 1, rate))
        return self._state(state.i + 1, target, ladder, key)

    @staticmethod
    def _state(i: Array, target: ModelTarget, ladder: tempering.State, key: Array) -> KernelState:
        walkers = ladder.walkers
        z = target.unravel(walkers.points[:, 0, 0])
        return KernelState(i, z, walkers.log_likelihood[0, 0], ladder, key)

    def postprocess_fn(self, model_args: tuple, model_kwargs: Any) -> Callable[..., Any]:
        """Return the map from unconstrained values to the model's own sites."""
        return partial(
            constrain_fn, self.model, model_args, model_kwargs or {}, return_deterministic=True
        )
