"""Effective sample size and R-hat for runs made of many independent walkers.

Both work on rank-normalised draws (Vehtari et al. 2021). The effective sample size comes from the
scatter of the walkers' means, so it sees every correlation up to the walkers' whole length.
"""

from collections.abc import Iterable
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

#: The largest R-hat that counts as converged.
R_HAT_LIMIT = 1.01
_LEVELS = 2048


class Diagnosis(NamedTuple):
    """The worst figures over all quantities.

    ``ess`` allows for disagreement between runs. ``walker_ess`` does not, so a gap between the two
    means that runs have settled in different places.
    """

    ess: float
    r_hat: float
    walker_ess: float

    def meets(self, ess: float) -> bool:
        """Say whether the runs agree and hold at least ``ess`` effective samples."""
        return bool(self.r_hat <= R_HAT_LIMIT and self.ess >= ess)


@cache
def _scores() -> tuple[np.ndarray, np.ndarray]:
    """Return the normal score of each level of rank, and of its distance from the median."""
    levels = (np.arange(_LEVELS) + 0.5) / _LEVELS
    quantile = np.vectorize(NormalDist().inv_cdf, otypes=[np.float32])
    return quantile(levels), quantile(np.abs(2 * levels - 1))


def _rank_levels(values: np.ndarray) -> np.ndarray:
    flat = values.ravel()
    levels = np.empty(flat.size, np.int16)
    levels[np.argsort(flat)] = np.arange(flat.size) * _LEVELS // flat.size
    return levels.reshape(values.shape)


def _split_r_hat(scores: np.ndarray) -> float:
    """Compare the early and late halves of all runs."""
    half = scores.shape[1] // 2
    parts = scores[:, : 2 * half].reshape(2 * len(scores), -1)
    means = parts.mean(axis=1, dtype=float)
    within = np.mean(np.einsum("ij,ij->i", parts, parts) / parts.shape[1] - means**2)
    return float(np.sqrt(1 + means.var(ddof=1) / max(within, 1e-12)))


def _sample_sizes(scores: np.ndarray) -> tuple[float, float]:
    """Return the effective sample size with and without allowing for offsets between runs."""
    runs, _, walkers = scores.shape
    means = scores.mean(axis=1).astype(float)
    within = means.var(axis=1, ddof=1).mean() / walkers
    between = means.mean(axis=1).var(ddof=1)
    # Few runs give a noisy scatter, so it counts only where chance would explain it one time in
    # a thousand (Wilson and Hilferty's approximation of the chi-square quantile).
    spread = 2 / (9 * (runs - 1))
    disagree = between > within * (1 - spread + 3.09 * np.sqrt(spread)) ** 3
    walker_ess = min(runs / max(within, 1e-12), scores.size)
    return (min(runs / between, walker_ess) if disagree else walker_ess), walker_ess


def diagnose(quantities: Iterable[np.ndarray]) -> Diagnosis:
    """Diagnose arrays of shape ``(run, step, walker)``, passing over constant ones."""
    central, folded = _scores()
    figures = []
    for values in quantities:
        if np.ptp(values) <= 1e-13 * abs(values.flat[0]):
            continue
        levels = _rank_levels(values)
        scores = central.take(levels)
        ess, walker_ess = _sample_sizes(scores)
        r_hat = max(_split_r_hat(scores), _split_r_hat(folded.take(levels)))
        figures.append((ess, r_hat, walker_ess) if np.isfinite(values).all() else (0, np.inf, 0))
    sizes, r_hats, walker_sizes = zip(*figures or [(0, np.inf, 0)], strict=True)
    return Diagnosis(float(min(sizes)), float(max(r_hats)), float(min(walker_sizes)))
