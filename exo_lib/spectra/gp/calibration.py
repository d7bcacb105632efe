"""Turning cross-validation errors into honest error bars, and their correlation between bins."""

import numpy as np
from scipy.optimize import isotonic_regression

from exo_lib.spectra.gp.conditioning import HeldOut, Runs
from exo_lib.spectra.gp.coordinates import Outputs

Z95 = 1.959964
_PRIOR_RUNS = 3  # the kernel's own error bars weigh as much as this many held-out runs
_PARTS = 5


def error_scales(runs: Runs, held_out: HeldOut, outputs: Outputs) -> np.ndarray:
    """Return the factor on each bin's pooled standard deviation that gives 95% coverage."""
    count = len(runs.z)
    trust = count / (count + _PRIOR_RUNS)
    surprise = np.mean((runs.z - held_out.mean) ** 2 / (held_out.variance + runs.noise), axis=0)
    own = np.mean(held_out.variance / held_out.pooled, axis=0)
    scales = np.sqrt(own * np.maximum(surprise, 1e-4) ** trust)
    sizes = np.abs(standard_errors(runs, held_out, outputs, scales))[:, outputs.spread > 0]
    if not sizes.any():
        return scales
    level = min(0.95 * (1 + 1 / count), 1.0)  # a new run is one more among these
    return scales * max(np.quantile(sizes, level) / Z95, 0.5) ** trust


def standard_errors(
    runs: Runs, held_out: HeldOut, outputs: Outputs, scales: np.ndarray
) -> np.ndarray:
    """Return each error in the table's units over its error bar, ``(run, bin)``."""
    truth = outputs.heights(runs.z)
    mean, sd = outputs.restore(held_out.mean, np.sqrt(scales**2 * held_out.pooled + runs.noise))
    return np.divide(truth - mean, sd, out=np.zeros_like(sd), where=sd > 0)


def coverage(runs: Runs, held_out: HeldOut, outputs: Outputs) -> np.ndarray:
    """Return each bin's share of runs inside 95% intervals that were scaled on other runs."""
    inside = np.empty(runs.z.shape)
    for part in _parts(len(runs.z)):
        scales = error_scales(runs.take(~part), held_out.take(~part), outputs)
        errors = standard_errors(runs.take(part), held_out.take(part), outputs, scales)
        inside[part] = np.abs(errors) <= Z95
    return inside.mean(axis=0)


def error_correlation(errors: np.ndarray) -> np.ndarray:
    """Estimate the correlation between the columns of zero-mean errors.

    A sample's smallest eigenvalues are too small, and a retrieval would lean on exactly those
    directions. So each is replaced by the variance of runs that did not help to find it.
    """
    count, bins = errors.shape
    errors = errors / (np.sqrt(np.mean(errors**2, axis=0)) + 1e-300)
    variances = np.zeros(bins)
    for part in _parts(count):
        directions = np.linalg.eigh(errors[~part].T @ errors[~part])[1]
        variances += np.sum((errors[part] @ directions) ** 2, axis=0) / count
    directions = np.linalg.eigh(errors.T @ errors)[1]
    variances = isotonic_regression(variances).x + 1 / count**2
    return to_correlation((directions * variances) @ directions.T)


def to_correlation(covariance: np.ndarray) -> np.ndarray:
    """Scale a covariance matrix to a unit diagonal."""
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd)


def _parts(count: int) -> list[np.ndarray]:
    return [np.arange(count) % _PARTS == part for part in range(min(_PARTS, count))]
