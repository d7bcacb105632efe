"""Nested sampling by dynesty, with its proposals made in compiled batches."""

import math
import time
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import dynesty
import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.nested_walk import LogLikelihood, Walkers
from exo_lib.precision import double_precision

_REMAINING_EVIDENCE = 0.1  # dynesty's dlogz; the last live points then account for it
_PRIOR_BATCHES = 2000


class NestedRun(NamedTuple):
    """One run of nested sampling.

    Attributes:
        points: In the unit cube, ``(dimension, count)``, in order of rising likelihood.
        weights: Each point's posterior probability.
        log_likelihood: At each point.
        log_evidence: Natural logarithm of the likelihood's integral over the cube.
        log_evidence_error: Its standard deviation, as dynesty estimates it.
        calls: Likelihood evaluations.
        finished: False if the time ran out, which leaves everything above unreliable.
    """

    points: np.ndarray
    weights: np.ndarray
    log_likelihood: np.ndarray
    log_evidence: float
    log_evidence_error: float
    calls: int
    finished: bool

    @property
    def ess(self) -> float:
        """Kish's effective number of the weighted points."""
        return float(1 / np.sum(self.weights**2))

    def resample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return the indices of ``count`` equally weighted draws, in random order."""
        marks = (rng.random() + np.arange(count)) / count
        return rng.permutation(np.searchsorted(np.cumsum(self.weights)[:-1], marks))


@double_precision
def run_nested(
    log_likelihood: LogLikelihood,
    dimension: int,
    *,
    seed: int | Sequence[int] | np.random.SeedSequence = 0,
    live_points: int = 500,
    periodic: Sequence[int] = (),
    max_steps: int = 1000,
    max_seconds: float = math.inf,
) -> NestedRun:
    """Integrate a likelihood over the unit cube, and sample it.

    Args:
        log_likelihood: Maps ``(dimension, count)`` points of the cube to ``(count,)`` values under
            JAX, applying the prior transform itself. NaN counts as zero likelihood. A callable
            pytree is compiled once for all data of its shape.
        dimension: Of the cube.
        seed: For NumPy's generator.
        live_points: The evidence's error is about ``sqrt(information / live_points)``.
        periodic: Dimensions whose two ends meet.
        max_steps: A walk to a new point lengthens until it forgets its start, up to this.
        max_seconds: Stop unfinished after this long.
    """
    deadline = time.perf_counter() + max_seconds
    if live_points < (least := max(50, 4 * dimension)):
        raise InputError(f"{live_points} live points are too few. Give at least {least}.")
    rng = np.random.default_rng(seed)
    walkers = Walkers(
        log_likelihood,
        dimension,
        count=live_points // 2,
        periodic=periodic,
        max_steps=max_steps,
        rng=rng,
    )
    points, values, support = _first_points(walkers, live_points)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*plateau")  # a flat likelihood is integrated exactly
        sampler = dynesty.NestedSampler(
            _never_called,
            _never_called,
            dimension,
            nlive=live_points,
            bound="none",
            rstate=rng,
            live_points=[points, points.copy(), values],
        )
        sampler.ncall = walkers.calls
        sampler._new_point = _Queue(sampler, walkers).pop
        iterations = _sample(sampler, dlogz=_REMAINING_EVIDENCE, save_bounds=False)
        finished = all(time.perf_counter() < deadline for _ in iterations)
    for _ in _add_live_points(sampler):
        pass
    results = sampler.results
    return NestedRun(
        points=results.samples_u.T,
        weights=results.importance_weights(),
        log_likelihood=results.logl,
        log_evidence=float(results.logz[-1]) + math.log(support),
        log_evidence_error=math.sqrt(results.logzerr[-1] ** 2 + (1 - support) / live_points),
        calls=walkers.calls,
        finished=finished,
    )


def _first_points(walkers: Walkers, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return prior draws with non-zero likelihood, their values, and their share of the prior."""
    points, values = [], []
    for batch in range(1, _PRIOR_BATCHES + 1):
        trials, trial_values = walkers.from_prior()
        points += list(trials[trial_values > -np.inf])
        values += list(trial_values[trial_values > -np.inf])
        if len(values) >= count:
            share = len(values) / (batch * walkers.count)
            return np.array(points[:count]), np.array(values[:count]), share
    raise InputError(
        f"Only {len(values)} of {walkers.calls} draws from the prior can explain the data at all. "
        "Check the data's units, or narrow the prior."
    )


class _Queue:
    """Hands dynesty one new point at a time from the latest batch.

    A batch is uniform above the threshold it was made for, so those of its points that pass a
    later threshold are uniform above that one too.
    """

    def __init__(self, sampler: Any, walkers: Walkers) -> None:
        self.sampler, self.walkers = sampler, walkers
        self.batch: Iterator[tuple[np.ndarray, float]] = iter(())

    def pop(self, threshold: float) -> tuple[np.ndarray, np.ndarray, float, int, None]:
        while True:
            for point, value in self.batch:
                if value > threshold:
                    return point, point, value, self.walkers.steps, None
            live = self.sampler.live_u, self.sampler.live_logl
            self.batch = zip(*self.walkers.above(threshold, *live), strict=True)


def _never_called(point: np.ndarray) -> float:
    raise AssertionError("dynesty evaluated a point itself")


def _with_names(function: Any, **names: Any) -> Callable[..., Any]:
    """Copy a function, giving the copy alone other values for some global names."""
    scope = function.__globals__ | names
    return types.FunctionType(function.__code__, scope, argdefs=function.__defaults__)


def _log_sum_of_two(a: Sequence[float], b: Sequence[float]) -> float:
    return a[0] + math.log(b[0] + b[1] * math.exp(a[1] - a[0]))


# Most of an iteration of dynesty's loop is one call of SciPy's logsumexp on two numbers. These are
# dynesty's own functions with a scalar one in its place; dynesty itself is left as it is.
_integrate = _with_names(dynesty.utils.progress_integration, logsumexp=_log_sum_of_two)
_sample = _with_names(dynesty.sampler.Sampler.sample, progress_integration=_integrate)
_add_live_points = _with_names(
    dynesty.sampler.Sampler.add_live_points, progress_integration=_integrate
)
