"""Runs that share their parameter values."""

import dataclasses
import logging

import numpy as np
from scipy.special import chdtrc

from exo_lib.spectra.simulations import Simulations, name_rows

logger = logging.getLogger(__name__)

RELATIVE_NOISE = 1e-3
"""The least noise assumed when none is given, as a share of each bin's range."""

_FALSE_ALARM = 1e-3


def merge_repeats(table: Simulations, noise: float | None = None) -> Simulations:
    """Leave one run at each point in parameter space.

    Identical repeats count once. Others become their weighted mean. Where they differ by more
    than ``noise`` and their own errors allow, they are named, and their scatter becomes the merged
    run's error: the surrogate is then unsure there, not sure of an average.
    """
    _, first, group = np.unique(table.x, axis=0, return_index=True, return_inverse=True)
    floor = RELATIVE_NOISE * table.scale if noise is None else np.full(len(table.bins), noise)
    y, sd = table.y.copy(), table.sd.copy()
    repeated: list = []
    conflicting: list = []
    for label in np.flatnonzero(np.bincount(group) > 1):
        members = np.flatnonzero(group == label)
        distinct = np.unique(np.hstack([y[members], sd[members]]), axis=0)
        heights, errors = np.hsplit(distinct, 2)
        y[members[0]], sd[members[0]], conflict = _combine(heights, errors, floor)
        (conflicting if conflict else repeated).append(table.rows[members].tolist())

    if repeated:
        logger.info("Repeated runs count once: data %s.", _name_groups(repeated))
    if conflicting:
        logger.warning(
            "Repeated runs conflict beyond the noise: data %s. Each set counts as one run, with "
            "its scatter as its error. Remove any row that is wrong.",
            _name_groups(conflicting),
        )
    keep = np.sort(first)
    notes = {**table.notes, "repeated_rows": repeated, "conflicting_rows": conflicting}
    return dataclasses.replace(
        table, x=table.x[keep], y=y[keep], sd=sd[keep], rows=table.rows[keep], notes=notes
    )


def _combine(
    heights: np.ndarray, errors: np.ndarray, floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    if len(heights) == 1:
        return heights[0], errors[0], False
    precision = 1 / (errors**2 + floor**2)
    weights = precision / precision.sum(axis=0)
    mean = (weights * heights).sum(axis=0)
    chi_square = (precision * (heights - mean) ** 2).sum(axis=0)
    conflict = chdtrc(len(heights) - 1, chi_square) < _FALSE_ALARM / len(floor)
    variance = ((weights * errors) ** 2).sum(axis=0)
    scatter = (weights * (heights - mean) ** 2).sum(axis=0)
    return mean, np.sqrt(variance + conflict * scatter), bool(conflict.any())


def _name_groups(groups: list[list[int]], limit: int = 10) -> str:
    rest = f"; {len(groups) - limit} more sets" if len(groups) > limit else ""
    return "; ".join(name_rows(group) for group in groups[:limit]) + rest
