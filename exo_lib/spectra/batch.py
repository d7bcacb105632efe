"""Choosing a batch of runs, each in the light of those chosen before it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Belief(NamedTuple):
    """What a surrogate does not know at a set of candidates, as a Gaussian in each bin.

    The bins' variances are summed, so a model scales each bin as it wants it weighted.

    Attributes:
        variance: Of the predicted height, ``(bin, candidate)``.
        covariance: Maps a candidate's index to its covariance with all, ``(bin, candidate)``.
        noise: Variance of a new run's noise, ``(bin,)``.
    """

    variance: np.ndarray
    covariance: Callable[[int], np.ndarray]
    noise: np.ndarray


def choose_batch(belief: Belief, count: int, made: int = 0) -> np.ndarray:
    """Return ``count`` distinct candidates' indices, each where the summed variance is largest.

    A Gaussian's variance after a measurement does not depend on the value measured. So each pick
    is conditioned on before the next is made: one step of a pivoted Cholesky factorisation.
    The first ``made`` candidates are conditioned on beforehand, and never returned.
    """
    variance = np.array(belief.variance, dtype=float)
    factors = np.zeros((len(variance), made + count, variance.shape[1]))
    picks: list[int] = []
    for step in range(made + count):
        score = variance.sum(axis=0)
        score[picks] = -np.inf
        pick = step if step < made else int(score.argmax())
        earlier = factors[:, :step]
        covariance = belief.covariance(pick) - (earlier[:, None, :, pick] @ earlier)[:, 0]
        spread = np.sqrt(np.maximum(covariance[:, pick], 0) + belief.noise)[:, None]
        np.divide(covariance, spread, out=factors[:, step], where=spread > 0)
        variance -= factors[:, step] ** 2
        picks.append(pick)
    return np.array(picks[made:])
