"""Annealing: carry a population from an easy density to a hard one, to find its modes.

This is sequential Monte Carlo. It only starts the Markov chains, so its errors cost time and
nothing else.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.clustering import fit_mixture
from exo_lib.inference.mixture import Mixture, student_t
from exo_lib.inference.moves import LOCAL_ACCEPTANCE, propose

#: Maps columns of points to the easy log density, and the log of the hard one over it.
#: The first is ``-inf`` wherever either density is zero, and the second is always finite.
Path = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_KEPT_FRACTION = 0.35
_MAX_STAGES = 300
_MAX_STEPS = 40
#: Below this rate of accepted global moves, the mixture is clustered anew.
_POOR_FIT = 0.25


class Cloud(NamedTuple):
    """Points as columns, and the number of likelihood evaluations that they cost."""

    points: np.ndarray
    evaluations: int


class _Population(NamedTuple):
    points: np.ndarray
    log_base: np.ndarray
    log_ratio: np.ndarray

    def log_density(self, beta: float) -> np.ndarray:
        return self.log_base + beta * self.log_ratio


def anneal(
    rng: np.random.Generator,
    path: Path,
    points: np.ndarray,
    count: int,
    deadline: float = np.inf,
) -> Cloud:
    """Turn draws of the easy density into ``count`` approximate draws of the hard one.

    Once ``time.monotonic()`` passes ``deadline``, the points are returned as they stand.
    """
    population = _Population(points, *path(points))
    if not np.isfinite(population.log_base).any():
        raise InputError(
            "No starting point has a finite prior and likelihood. Check the priors and the data."
        )
    evaluations, beta, scale, mixture = points.shape[1], 0.0, 1 / np.sqrt(len(points)), None
    settled = True
    for _ in range(_MAX_STAGES):
        alive = np.flatnonzero(np.isfinite(population.log_base))
        rise, weights = _next_rise(population.log_ratio[alive], (1 - beta) * settled, count)
        beta = min(beta + rise, 1.0)
        chosen = alive[_resample(rng, weights, count)]
        # Copies count once in the fit. Else it shrinks around them, and the moves keep them there.
        parents = np.unique(chosen)
        parents = parents if len(parents) > 4 * len(points) else np.arange(len(population.log_base))
        mixture = fit_loosely(population.points[:, parents], mixture)
        population = _Population(*(part[..., chosen] for part in population))
        before = population.log_density(beta)
        population, scale, steps, fit = _refresh(rng, path, population, mixture, beta, scale)
        mixture = mixture if fit > _POOR_FIT else None
        evaluations += steps * count
        # Points that still climb have fallen behind, so beta waits for them.
        climb = population.log_density(beta) - before
        settled = climb.mean() < 2.5 * climb.std() / np.sqrt(count) + 1e-9
        if (settled and beta >= 1 - 1e-12) or time.monotonic() > deadline:
            break
    return Cloud(population.points, evaluations)


def fit_loosely(points: np.ndarray, guess: Mixture | None = None) -> Mixture:
    """Return a quick fit with as many components as the points call for."""
    most = int(np.clip(points.shape[1] // (4 * len(points)), 2, 128))
    return fit_mixture(points, most, 2 if guess else 3, guess, exactly=False)


def bridge(path: Path, reference: Mixture) -> Path:
    """Return a path to the same hard density, from ``reference``."""

    def from_reference(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_target = np.add(*path(points))
        log_base, valid = reference.log_density(points), np.isfinite(log_target)
        return np.where(valid, log_base, -np.inf), np.where(valid, log_target - log_base, 0.0)

    return from_reference


def _next_rise(log_ratio: np.ndarray, room: float, count: int) -> tuple[float, np.ndarray]:
    """Return the largest rise in beta that keeps enough effective points, and their weights."""
    deficit = log_ratio - log_ratio.max()
    wanted = _KEPT_FRACTION * min(count, len(deficit))

    def weigh(log_rise: float) -> np.ndarray:
        return np.exp(np.maximum(room * np.exp(log_rise) * deficit, -50))

    def enough(log_rise: float) -> bool:
        weights = weigh(log_rise)
        return weights.sum() ** 2 >= wanted * (weights @ weights)

    low, high = (0.0, 0.0) if enough(0) else (-np.log1p(-room * deficit.min()) - 1, 0.0)
    while high - low > 0.03:
        middle = (low + high) / 2
        low, high = (middle, high) if enough(middle) else (low, middle)
    return room * np.exp(low), weigh(low)


def _resample(rng: np.random.Generator, weights: np.ndarray, count: int) -> np.ndarray:
    marks = (np.arange(count) + rng.random()) / count * weights.sum()
    return np.minimum(np.searchsorted(np.cumsum(weights), marks), len(weights) - 1)


def _refresh(
    rng: np.random.Generator,
    path: Path,
    population: _Population,
    mixture: Mixture,
    beta: float,
    scale: float,
) -> tuple[_Population, float, int, float]:
    """Move the points until the copies that resampling made have parted.

    Also returns the new step length, the steps taken, and the rate of accepted global moves.
    """
    dimension, count = population.points.shape
    renewal, steps = 0.0, 0
    # The mixture flatters the points that it was fitted to, the more so in many dimensions.
    while renewal < max(0.6, dimension / 8 - 0.4) and steps < _MAX_STEPS:
        noise = rng.random((3, count)), student_t(rng, dimension, count)
        proposal = propose(mixture, population.points, noise, scale)
        offered = _Population(proposal.points, *path(proposal.points))
        gain = offered.log_density(beta) - population.log_density(beta) + proposal.correction
        accept = gain > -rng.exponential(size=count)
        population = _Population(
            *(np.where(accept, new, old) for new, old in zip(offered, population, strict=True))
        )
        local_rate, global_rate = accept[proposal.scaled].mean(), accept[proposal.fresh].mean()
        renewal += (global_rate + local_rate * min(scale**2, 1 / dimension)) / 2
        scale *= np.exp(2 * (local_rate - LOCAL_ACCEPTANCE))
        steps += 1
    return population, scale, steps, global_rate
