"""What given parameters predict, and how well that matches the data, as NumPy arrays.

``values`` maps keys such as ``("sma", 0)`` to arrays of draws.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from exo_lib.inference.compiling import in_batches
from exo_lib.orbits.parameters import Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.system import System
from exo_lib.orbits.terms import build_terms, log_likelihood
from exo_lib.orbits.terms.base import Residuals, Term
from exo_lib.orbits.terms.star_velocity import StarVelocity
from exo_lib.precision import double_precision

Draws = dict[Key, np.ndarray]

_DRAWS, _EPOCHS = 128, 64


@partial(jax.jit, static_argnames="frame")
def _predict(values: Draws, epochs: Any, tau_epoch: Any, frame: str) -> dict[str, jax.Array]:
    system, epochs = System.from_values(values, tau_epoch), epochs[:, None]
    companions = range(len(system.orbits))
    ra, dec = jnp.array([system.offset(k, epochs) for k in companions]).swapaxes(0, 1)
    rv = jnp.array([system.companion_velocity(k, epochs, frame) for k in companions])
    predicted = {"ra": ra, "dec": dec, "rv": rv}
    if ("m0", 0) in values:
        predicted["star_ra"], predicted["star_dec"] = system.star_offset(epochs)
        predicted["star_rv"] = system.star_velocity(epochs)
    return predicted


@double_precision
def predict(data: Dataset, values: Draws, epochs: np.ndarray) -> dict[str, np.ndarray]:
    """Return ``ra``, ``dec`` (mas) and ``rv`` (km/s) as ``(companion, epoch, draw)``.

    With fitted masses, ``star_ra``, ``star_dec`` and ``star_rv`` give the star's motion about the
    barycentre as ``(epoch, draw)``. None includes an instrument's offsets.
    """

    def at(dates: np.ndarray) -> dict[str, np.ndarray]:
        some = partial(_predict, epochs=dates, tau_epoch=data.tau_epoch, frame=data.velocity_frame)
        return {k: v.swapaxes(-1, -2) for k, v in in_batches(some, values, _DRAWS).items()}

    dates = np.asarray(epochs, float).ravel()
    return {k: v.swapaxes(-1, -2) for k, v in in_batches(at, dates, _EPOCHS).items()}


@partial(jax.jit, static_argnums=0)
def _on_system(function: Callable[..., Any], terms: Any, tau_epoch: Any, values: Draws) -> Any:
    return function(terms, System.from_values(values, tau_epoch))


@double_precision
def _apply(function: Callable[..., Any], terms: Any, data: Dataset, values: Draws) -> Any:
    return in_batches(partial(_on_system, function, terms, data.tau_epoch), values, _DRAWS)


def _residuals(terms: tuple[Term, ...], system: System) -> list[Residuals]:
    return [term.residuals(system) for term in terms]


def total_log_likelihood(data: Dataset, instruments: list[str], values: Draws) -> np.ndarray:
    """Return the log likelihood of each draw."""
    return _apply(log_likelihood, build_terms(data, instruments, set(values)), data, values)


def residuals(data: Dataset, instruments: list[str], values: Draws) -> dict[str, Residuals]:
    """Return each kind of data's residuals as ``(row, ..., draw)``, in the order of its rows."""
    terms = build_terms(data, instruments, set(values))
    kinds: dict[str, list[tuple]] = {}
    for term, (value, error) in zip(terms, _apply(_residuals, terms, data, values), strict=True):
        kinds.setdefault(term.kind, []).append((term.index, value, error))
    merged = {}
    for kind, parts in kinds.items():
        index, value, error = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        order = np.argsort(index)[np.sum(index < 0) :]
        merged[kind] = Residuals(value[order], error[order])
    return merged


def _offsets(terms: list[StarVelocity], system: System) -> dict[int, Any]:
    return {term.instrument: term.offset(system) for term in terms}


def draw_offsets(
    rng: np.random.Generator, data: Dataset, instruments: list[str], values: Draws
) -> Draws:
    """Draw the velocity offsets that the likelihood integrated out, given all else."""
    terms = build_terms(data, instruments, set(values))
    terms = tuple(term for term in terms if isinstance(term, StarVelocity))
    offsets = _apply(_offsets, terms, data, values) if terms else {}
    return {("gamma", index): rng.normal(*moments) for index, moments in offsets.items()}
