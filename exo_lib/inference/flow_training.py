"""Training a conditional density on simulations, with checkpoints to resume from."""

import hashlib
from pathlib import Path
from typing import Any, Protocol, TypeVar

import jax
import numpy as np
import optax
from jax import Array
from tqdm import tqdm

from exo_lib.errors import InputError
from exo_lib.inference.compiling import compiled
from exo_lib.inference.flow_files import fill, read_arrays, write_arrays


class Trainable(Protocol):
    """A pytree of single-precision weights with a loss, such as a :class:`Flow`."""

    def loss(self, key: Array, parameters: Array, contexts: Array) -> Array:
        """Return the mean loss of a batch."""
        ...


Model = TypeVar("Model", bound=Trainable)


def _optimiser(steps: int, learning_rate: float) -> optax.GradientTransformation:
    """Return Muon, which gets further than Adam in a short run, with a rate that ends at zero."""
    warm_up = min(200, steps // 10) + 1
    schedule = optax.join_schedules(
        [
            optax.linear_schedule(learning_rate / warm_up, learning_rate, warm_up),
            optax.linear_schedule(learning_rate, 0.0, max(steps - warm_up, 1)),
        ],
        [warm_up],
    )
    muon = optax.contrib.muon(schedule, weight_decay=0.02, consistent_rms=0.2)
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


def _fingerprint(arrays: Any, settings: tuple[float, ...]) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for array in jax.tree.leaves(arrays):
        for start in range(0, len(array), 10_000):  # in pieces, to copy little of a large view
            digest.update(np.asarray(array[start : start + 10_000]).tobytes())
    return digest.hexdigest()


def _resume(path: Path, state: Any, fingerprint: str) -> tuple[Any, list[float]]:
    leaves, header = read_arrays(path)
    if header.get("fingerprint") != fingerprint:
        raise InputError(
            f"{path} is not a checkpoint of this training run: its simulations, network or "
            "settings differ. Repeat the earlier settings or give another path."
        )
    return fill(state, leaves, path), header["losses"]


def _checked(parameters: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parameters, contexts = (np.asarray(x, np.float32) for x in (parameters, contexts))
    if not (parameters.ndim == contexts.ndim == 2 and len(parameters) == len(contexts) > 0):
        raise InputError("Give parameters and contexts as tables with one row a simulation.")
    if not (np.isfinite(parameters.sum()) and np.isfinite(contexts.sum())):
        raise InputError("Some simulations are not finite. Leave those rows out.")
    return parameters, contexts


def train_flow(
    flow: Model,
    parameters: np.ndarray,
    contexts: np.ndarray,
    *,
    steps: int = 2000,
    batch: int = 256,
    learning_rate: float = 4e-3,
    seed: int = 0,
    checkpoint: str | Path | None = None,
    checkpoint_every: int = 1000,
    progress: bool = False,
) -> tuple[Model, np.ndarray]:
    """Train on simulations, one a row, and return the trained flow and the loss at each step.

    With ``checkpoint``, the state is saved there every ``checkpoint_every`` steps. The same call
    made again goes on from that file, and ends with the same weights as an unbroken run.
    """
    data = _checked(parameters, contexts)
    optimiser = _optimiser(steps, learning_rate)

    @compiled
    def advance(state: Any, index: int, parameters: Array, contexts: Array) -> tuple[Any, Array]:
        model, moments = state
        key = jax.random.fold_in(jax.random.key(seed), index)
        loss, gradient = jax.value_and_grad(lambda m: m.loss(key, parameters, contexts))(model)
        updates, moments = optimiser.update(gradient, moments, model)
        return (optax.apply_updates(model, updates), moments), loss

    with jax.enable_x64(False):
        state, losses = (flow, jax.jit(optimiser.init)(flow)), list[float]()
        if checkpoint is not None:
            fingerprint = _fingerprint((flow, data), (steps, batch, learning_rate, seed))
            if Path(checkpoint).exists():
                state, losses = _resume(Path(checkpoint), state, fingerprint)
        remaining = range(len(losses), steps)
        for index in tqdm(remaining, "Training", steps, initial=len(losses), disable=not progress):
            rows = np.random.default_rng([seed, index]).integers(len(data[0]), size=batch)
            state, loss = advance(state, index, *(x[rows] for x in data))
            losses.append(float(loss))
            if not np.isfinite(losses[-1]):
                raise FloatingPointError("Training diverged: rescale the data or lower the rate.")
            if checkpoint is not None and (len(losses) % checkpoint_every == 0):
                header = {"fingerprint": fingerprint, "losses": losses}
                write_arrays(checkpoint, state, header, overwrite=True)
    return jax.tree.map(np.asarray, state[0]), np.array(losses)
