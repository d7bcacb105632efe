"""Compile once, for one batch size, and reuse that for any number of points."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from exo_lib.inference.programs import remembered
from exo_lib.inference.target import Target

#: Points in one evaluation: enough to hide a call's overhead, few enough to stay in cache.
BATCH = 512
#: The widest vectors, and one thread for each operation: they are too small to share out.
OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return ``jax.jit(function)`` with the processor's widest vectors. For top-level calls."""
    return jax.jit(function, compiler_options=OPTIONS)


def in_batches(function: Callable[[Any], Any], columns: Any, size: int = BATCH) -> Any:
    """Apply ``function`` to fixed-size slices of the last axis of a pytree of arrays."""
    leaves, structure = jax.tree.flatten(columns)
    count = leaves[0].shape[-1]
    if count % size:
        repeated = np.arange(count + -count % size) % count
        leaves = [leaf[..., repeated] for leaf in leaves]
    parts = [
        function(
            jax.tree.unflatten(structure, [leaf[..., start : start + size] for leaf in leaves])
        )
        for start in range(0, count, size)
    ]
    return jax.tree.map(
        lambda *pieces: np.concatenate([np.asarray(p) for p in pieces], -1)[..., :count], *parts
    )


@jax.jit
def log_density(target: Target, points: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the log prior and likelihood, with a prior of zero wherever either is not finite."""
    log_prior, log_likelihood = target.log_density(points)
    valid = jnp.isfinite(log_prior + log_likelihood)
    return jnp.where(valid, log_prior, -jnp.inf), jnp.where(valid, log_likelihood, 0.0)


_log_density = compiled(remembered(log_density, lambda *_: (0, 0)))


def evaluate(target: Target, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return :func:`log_density` of any number of points, as NumPy arrays."""
    return in_batches(lambda batch: _log_density(target, batch), points)
