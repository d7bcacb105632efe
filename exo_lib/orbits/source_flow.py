"""A flow for one source, as in Liang et al. (2025): trained on simulations of its own epochs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np
from scipy.special import ndtr, ndtri

from exo_lib.errors import InputError
from exo_lib.inference.compiling import in_batches
from exo_lib.inference.flow import Flow
from exo_lib.inference.flow_training import train_flow
from exo_lib.orbits.arc.search import whitened
from exo_lib.orbits.arc.start import Draws
from exo_lib.orbits.kepler import Elements, Orbit
from exo_lib.orbits.observations import Positions
from exo_lib.precision import double_precision

NAMES = (*Elements._fields, "plx", "mtot")
MAX_MEASUREMENTS = 500_000_000  # rows times simulations: 4 GB
_COMPONENTS = 24
_LEVELS = np.linspace(0, 1, 1025)


@dataclass(frozen=True)
class SourceFlow:
    """A trained flow with the measurements as its context. Call it with a count and a seed.

    ``quantiles`` holds each parameter's prior quantiles. The flow works on normal scores of those,
    so no draw leaves the range of the simulations. ``losses`` is the loss at each training step.
    """

    flow: Flow = field(repr=False)
    context: np.ndarray = field(repr=False)
    quantiles: np.ndarray = field(repr=False)
    losses: np.ndarray = field(repr=False)

    def __call__(self, count: int, seed: int = 0) -> Draws:
        """Return approximate posterior draws, in the form that :func:`draw_orbits` gives."""
        levels = ndtr(self.flow.draw(self.context, count, seed, steps=16)).T
        columns = zip(NAMES, levels, self.quantiles, strict=True)
        return {name: np.interp(level, _LEVELS, values) for name, level, values in columns}


@jax.jit
def _offsets(parameters: jax.Array, epoch: jax.Array) -> jax.Array:
    *elements, parallax, mass = parameters
    (east, north, _), _ = Orbit.from_elements(Elements(*elements), mass).state(epoch[:, None])
    return jax.numpy.stack([east, north]) * parallax


@double_precision
def sky_offsets(draws: Draws, epoch: np.ndarray) -> np.ndarray:
    """Return each orbit's east and north offsets in mas, with shape (2, epochs, draws)."""
    parameters = np.stack([draws[name] for name in NAMES])
    return in_batches(lambda batch: _offsets(batch, epoch), parameters)


def _simulate(positions: Positions, draws: Draws, rng: np.random.Generator) -> np.ndarray:
    """Return a noisy table a row, as its distance from the real one in standard deviations."""
    offset, whitener = whitened(positions)
    count = len(draws["sma"])
    tables = rng.standard_normal((count, offset.size), np.float32)
    for start in range(0, count, 8192):
        part = {name: draws[name][start : start + 8192] for name in NAMES}
        distance = sky_offsets(part, positions.epoch) - offset[..., None]
        deviations = np.einsum("ijr,jrn->nir", whitener, distance)
        tables[start : start + 8192] += deviations.reshape(-1, offset.size)
    if not np.isfinite(tables.sum()):
        raise InputError("The prior gave an impossible orbit. Keep ecc below 1, and sma above 0.")
    return tables


def _compress(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading principal components of the simulations, and of the real table."""
    sample = tables[:10_000].astype(float)
    mean = sample.mean(axis=0)
    _, sizes, axes = np.linalg.svd(sample - mean, full_matrices=False)
    projection = (axes[:_COMPONENTS].T * len(sample) ** 0.5 / sizes[:_COMPONENTS]).astype("f")
    real = -mean @ projection
    return np.arcsinh(tables @ projection + real), np.arcsinh(real)


def train_source_flow(
    positions: Positions,
    prior: Callable[[int, int], Draws],
    *,
    simulations: int = 200_000,
    steps: int = 10_000,
    seed: int = 0,
    checkpoint: str | Path | None = None,
    progress: bool = False,
) -> SourceFlow:
    """Train a flow for this table alone. The result can be the ``start`` of an orbit fit.

    Args:
        positions: One companion's astrometry, whose epochs and errors the simulations share.
        prior: Given a count and a seed, returns draws of ``sma ecc inc aop pan tau plx mtot``
            with ``tau`` from MJD 58849. The narrower it is, the less there is to learn.
        simulations: Tables to simulate.
        steps: Steps of the optimiser.
        seed: Equal seeds give equal flows.
        checkpoint: A file to save progress in, and to resume from.
        progress: Show a bar on standard error.
    """
    if len(np.unique(positions.companion)) != 1:
        raise InputError("The flow needs positions of exactly one companion. Select its rows.")
    most = MAX_MEASUREMENTS // len(positions)
    if not 100 <= simulations <= most:
        raise InputError(f"Ask for 100 to {most:,} simulations of this table, not {simulations:,}.")
    draws = prior(simulations, seed)
    if any(name not in draws or np.shape(draws[name]) != (simulations,) for name in NAMES):
        raise InputError(f"The prior must return as many as it is asked of: {' '.join(NAMES)}.")
    contexts, context = _compress(_simulate(positions, draws, np.random.default_rng([seed, 1])))
    values = np.stack([draws[name] for name in NAMES])
    scores = ndtri((values.argsort(axis=1).argsort(axis=1).T + 0.5) / simulations)
    flow, losses = train_flow(
        Flow(len(NAMES), len(context), width=64, seed=seed),
        scores,
        contexts,
        steps=steps,
        seed=seed,
        checkpoint=checkpoint,
        progress=progress,
    )
    return SourceFlow(flow, context, np.quantile(values, _LEVELS, axis=1).T, losses)
