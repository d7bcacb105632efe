"""Runs that the others contradict."""

import numpy as np

from exo_lib.spectra.gp.conditioning import Runs, condition
from exo_lib.spectra.gp.coordinates import Layout
from exo_lib.spectra.gp.training import to_kernels
from exo_lib.spectra.gp.validation import Solution, search

_FEWEST_RUNS, _SPARSE_RUNS = 8, 32
_SWAYED_RUNS = 128  # in a table this short, one bad run bends the kernels enough to hide itself
_NOMINATE, _CONFIRM = 3.0, 10.0  # in error bars
_TIMES_TYPICAL, _LEAST_ERROR = 5.0, 0.1  # of the other runs' errors; of the bin's spread
_IGNORED = 1e8  # a noise variance that takes a run out of every prediction


def find_suspects(runs: Runs, layout: Layout, solution: Solution) -> np.ndarray:
    """Return the indices of runs far from what the rest predict, in error bars and outright.

    A bad run spoils its neighbours' predictions too. So the worst few are set aside together,
    and only those that the remaining runs still contradict are named.
    """
    count = len(runs.z)
    if count < _FEWEST_RUNS:
        return np.array([], dtype=int)
    short = count <= _SWAYED_RUNS
    every = solution.every
    sizes = np.abs(runs.z - every.mean) / np.sqrt(every.variance + runs.noise)
    worst = np.argsort(-np.sum(sizes**2, axis=1))[: max(1, count // 8)]
    nominees = worst if short else worst[sizes[worst].max(axis=1) > _NOMINATE]
    if not nominees.size:
        return nominees

    rest = ~np.isin(np.arange(count), nominees)
    kernels = to_kernels(search(runs.take(rest), layout), layout) if short else solution.kernels
    muted = runs._replace(noise=np.where(rest[:, None], runs.noise, _IGNORED))
    predicted = condition(kernels, muted, layout)[1]
    errors = np.abs(runs.z - predicted.mean)
    sizes = errors / np.sqrt(predicted.variance + runs.noise)
    doubt = 1 + _SPARSE_RUNS / count  # few runs give error bars that are themselves unsure
    unexpected = sizes > _CONFIRM * doubt * np.maximum(_rms(sizes[rest]), 1)
    large = errors > np.maximum(_TIMES_TYPICAL * _rms(errors[rest]), _LEAST_ERROR)
    return np.flatnonzero((unexpected & large).any(axis=1) & ~rest)


def _rms(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(values**2, axis=0))
