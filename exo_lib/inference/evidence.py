"""The log evidence, by bridge sampling (Meng and Wong 1996) between a proposal and a posterior."""

from collections.abc import Iterable

import numpy as np


def _bridge(posterior: np.ndarray, proposal: np.ndarray) -> tuple[float, float]:
    """Return one run's estimate and variance, from log weights of shape ``(step, walker)``."""
    estimate = float(np.median(posterior))
    for _ in range(200):
        with np.errstate(over="ignore"):
            forward = 1 / (1 + np.exp(estimate - proposal))
            backward = 1 / (1 + np.exp(posterior - estimate))
        change = np.log((forward.mean() + 1e-300) / backward.mean())
        estimate += change
        if abs(change) < 1e-4:
            break
    relative = forward.mean(axis=0) / (forward.mean() + 1e-300)
    relative -= backward.mean(axis=0) / backward.mean()
    return estimate, relative.var(ddof=1) / len(relative)


def log_evidence(runs: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """Return the log evidence and its standard error.

    Each run gives log(prior x likelihood / proposal) at its posterior draws and at its proposal's
    draws. The error is the larger of those from the scatter within runs and between them.
    """
    estimates, variances = np.array([_bridge(*run) for run in runs]).T
    variance = max(variances.mean(), estimates.var(ddof=1)) / len(estimates)
    return float(estimates.mean()), float(np.sqrt(variance))
