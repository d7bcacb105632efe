"""How much a new measurement would teach about an orbit."""

import numpy as np
from scipy.spatial import KDTree

_NEIGHBOUR = 5


def expected_information(predicted: np.ndarray, precision: float, seed: int = 0) -> np.ndarray:
    """The expected information gain, in bits, of measuring a quantity on each of several dates.

    ``predicted`` has shape ``(date, draw, component)``, and each component is measured with
    Gaussian noise of standard deviation ``precision``. The gain is the entropy of the measurement
    less that of its noise: a Gaussian's exact value, corrected for the true shape by distances
    between neighbouring draws. All dates share one draw of the noise, so their order is steady.
    """
    noise = np.random.default_rng(seed).standard_normal(predicted.shape[1:])
    baseline = _shape_entropy(noise)
    gains = []
    for values in predicted / precision:
        spread = np.atleast_2d(np.cov(values.T)) + np.eye(values.shape[1])
        correction = min(_shape_entropy(values + noise) - baseline, 0.0)
        gains.append(0.5 * np.linalg.slogdet(spread)[1] + correction)
    return np.maximum(gains, 0) / np.log(2)


def _shape_entropy(points: np.ndarray) -> float:
    """Kozachenko and Leonenko's entropy at unit covariance, less a constant."""
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(points.T)))
    white = np.linalg.solve(factor, (points - points.mean(axis=0)).T).T
    distance = KDTree(white).query(white, [_NEIGHBOUR + 1])[0]
    return points.shape[1] * float(np.log(distance).mean())
