"""Fit a mixture to points, in NumPy: cut them into clusters, then refine by EM."""

import heapq
import itertools
from functools import cache

import numpy as np

from exo_lib.inference.mixture import Mixture

_BROAD_WEIGHT = 0.03
_BROAD_VARIANCE = 3.0
#: Points that are enough to choose a cut.
_CUT_SAMPLE = 768
_MOST_EMPHASIS = 10.0


def fit_mixture(
    points: np.ndarray,
    components: int,
    iterations: int,
    guess: Mixture | None = None,
    *,
    exactly: bool = True,
    log_target: np.ndarray | None = None,
) -> Mixture:
    """Fit columns of ``points``, from an earlier fit if given.

    The last component is not fitted: it is wider than all the points, and covers thin tails.
    Unless ``exactly``, there are only as many components as the points call for.

    A walker sticks where the proposal falls short of the posterior. Given ``log_target``, the
    posterior's log density at each point, the fit leans towards such places, and ``guess`` serves
    only to say where they are at first.
    """
    dimension, count = points.shape
    mean = points.mean(axis=1, keepdims=True)
    covariance = np.atleast_2d(np.cov(points))
    covariance += np.diag(1e-12 * np.diag(covariance) + (1e-14 * mean[:, 0]) ** 2 + 1e-200)
    root = np.linalg.cholesky(covariance)
    features = _features(np.linalg.inv(root) @ (points - mean))

    emphasis = np.ones(count)
    if guess is not None and log_target is not None:
        emphasis, guess = _shortfall(log_target - guess.log_density(points)), None
    if guess is None:
        share = nearness = _clusters(points, features, emphasis, components - 1, exactly)
    else:
        share, nearness = (part[:-1] for part in guess.kernels(guess.distances(points)))
    for remaining in reversed(range(iterations)):
        share = (share + 1e-200) * (emphasis / (share.sum(axis=0) + 1e-190))
        size = share.sum(axis=1) + 1e-12
        centre, scale = _moments((share * (nearness + 1e-12)) @ features.T, dimension)
        # A component with few points borrows its shape from the others.
        borrowed = (1 / (1 + (size / dimension) ** 4))[:, None, None]
        scale = (1 - borrowed) * scale + borrowed * np.tensordot(size / size.sum(), scale, 1)
        scale += 1e-11 * np.eye(dimension) * (1 + np.square(centre).sum(axis=1))[:, None, None]
        if remaining:
            mixture = Mixture.of(size, centre, scale)
            share, nearness = mixture.kernels(_distances(mixture, features))
            if log_target is not None:  # half a step, since a whole one overshoots
                log_weight = log_target - np.log(share.sum(axis=0) + 1e-190)
                emphasis = np.sqrt(emphasis * _shortfall(log_weight))

    # Small components get more than their share, so that minor modes are visited often.
    weight = size / size.sum() + 0.1 / len(size)
    return Mixture.of(
        np.append(weight / weight.sum() * (1 - _BROAD_WEIGHT), _BROAD_WEIGHT),
        np.concatenate([centre @ root.T + mean.T, mean.T]),
        np.concatenate([root @ scale @ root.T, [_BROAD_VARIANCE * covariance]]),
    )


def _shortfall(log_weight: np.ndarray) -> np.ndarray:
    """Return importance weights of mean one, capped so that a few points cannot take over."""
    weight = np.exp(np.minimum(log_weight - np.median(log_weight), np.log(_MOST_EMPHASIS)))
    return weight / weight.mean()


_triangle = cache(np.tril_indices)


def _features(points: np.ndarray) -> np.ndarray:
    """Return the products of coordinates, the coordinates, and ones: every moment is their sum."""
    rows, columns = _triangle(len(points))
    return np.concatenate([points[rows] * points[columns], points, np.ones_like(points[:1])])


def _moments(sums: np.ndarray, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a mean and a covariance for each row of summed features."""
    means = sums / sums[:, -1:]
    centre, (rows, columns) = means[:, -1 - dimension : -1], _triangle(dimension)
    second = np.empty((len(sums), dimension, dimension))
    second[:, rows, columns] = second[:, columns, rows] = means[:, : len(rows)]
    return centre, second - centre[:, :, None] * centre[:, None, :]


def _distances(mixture: Mixture, features: np.ndarray) -> np.ndarray:
    """Return ``mixture.distances`` from the points' features, which is quicker when repeated."""
    rows, columns = _triangle(mixture.centre.shape[1])
    precision = mixture.whiten.transpose(0, 2, 1) @ mixture.whiten
    pulled = np.einsum("kij,kj->ki", precision, mixture.centre)
    constant = np.einsum("ki,ki->k", pulled, mixture.centre)[:, None]
    quadratic = precision[:, rows, columns] * np.where(rows == columns, 1, 2)
    return np.maximum(np.concatenate([quadratic, -2 * pulled, constant], axis=1) @ features, 0)


def _clusters(
    points: np.ndarray, features: np.ndarray, emphasis: np.ndarray, most: int, exactly: bool
) -> np.ndarray:
    """Return which cluster each point is in, having always made the most useful cut next.

    Useful cuts part separate modes and straighten curved ridges. Nearest-centre clustering would
    spend its clusters on directions that are Gaussian already.
    """
    ticket = itertools.count()

    def entry(members: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray]:
        mass, count = np.cumsum(emphasis[members]), min(len(members), _CUT_SAMPLE)
        some = members[np.searchsorted(mass, (np.arange(count) + 0.5) / count * mass[-1])]
        gain, axis, threshold = _best_cut(points[:, some], features[:, some])
        gain += 0.25 * exactly  # where no cut is useful, halve the largest cluster
        return -gain * mass[-1], next(ticket), members, points[axis, members] <= threshold

    heap = [entry(np.arange(points.shape[1]))]
    while len(heap) < most and -heap[0][0] > (-np.inf if exactly else len(features)):
        *_, members, left = heapq.heappop(heap)
        for side in (left, ~left):
            heapq.heappush(heap, entry(members[side]))
    share = np.zeros((most if exactly else len(heap), points.shape[1]))
    for row, (*_, members, _) in zip(share, heap, strict=False):
        row[members] = 1
    return share


def _best_cut(points: np.ndarray, features: np.ndarray) -> tuple[float, int, float]:
    """Return the best cut's gain in Gaussian log likelihood per point, its axis and its place.

    Along each axis it tries the quartiles and the two widest gaps.
    """
    dimension, count = points.shape
    least = max(dimension + 2, count // 50)
    if count < 2 * least + 2:
        return -np.inf, 0, 0.0
    ordered = np.sort(points, axis=1)[:, least - 1 : count - least + 1]
    gaps = np.argpartition(np.diff(ordered, axis=1), -2, axis=1)[:, -2:]
    quartiles = np.tile(np.arange(1, 4) * (ordered.shape[1] - 1) // 4, (dimension, 1))
    thresholds = np.take_along_axis(ordered, np.concatenate([gaps, quartiles], axis=1), axis=1)
    left = (points[:, None] <= thresholds[..., None]).reshape(-1, count) @ features.T
    whole = features.sum(axis=1)[None]
    sums = np.concatenate([left, whole - left, whole])
    sums[:, -1] = size = np.maximum(sums[:, -1], 1e-9)
    covariance = _moments(sums, dimension)[1]
    # The parent's shape steadies small sides, whose own determinants are biased low.
    steady = (dimension / size)[:, None, None] ** 2 * covariance[-1] + 1e-12 * np.eye(dimension)
    volume = np.maximum(np.linalg.slogdet(covariance + steady)[1], -40 * dimension) / 2
    cost = np.where(size < least, np.inf, size * (volume - np.log(size)) + len(features) / 2)
    gain = cost[-1] - cost[:-1].reshape(2, -1).sum(axis=0)
    best = int(gain.argmax())
    return float(gain[best]) / count, best // thresholds.shape[1], float(thresholds.flat[best])
