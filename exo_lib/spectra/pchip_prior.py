"""The spline's prior: what the user set, checked, and the rest from the table's own scale."""

import numpy as np

from exo_lib.errors import InputError
from exo_lib.spectra.simulations import Simulations, name_rows

MAX_KNOTS = 30


def default_knots(table: Simulations) -> int:
    """A knot for each run up to six, then one for every two; at least 3 and at most 12."""
    runs = len(table.x)
    return int(np.clip(max(min(runs, 6), runs // 2), 3, 12))


def unit_spacing(table: Simulations, knots: int, spacing: float | None) -> float:
    """Return the least distance between knots, as a share of the parameter's range.

    By default it is half that of even knots, or the runs' median gap if that is smaller.
    """
    if not 2 <= knots <= MAX_KNOTS:
        raise InputError(f"A spline takes 2 to {MAX_KNOTS} knots, not {knots}.")
    span = float(np.ptp(table.bounds))
    if spacing is None:
        return min(0.5 / (knots - 1), float(np.median(np.diff(np.sort(table.x[:, 0])))) / span)
    if not 0 <= spacing / span <= (1 + 1e-12) / (knots - 1):
        raise InputError(
            f"{knots} knots cannot be {spacing:g} apart in {table.parameters[0]}'s range of "
            f"{span:g}. Give a spacing from 0 to {span / (knots - 1):g}, or fewer knots."
        )
    return spacing / span


def height_limits(
    table: Simulations, errors: np.ndarray, given: tuple[float, float] | None
) -> np.ndarray:
    """Return each bin's lowest and highest height, as ``(2, bin)``.

    By default they lie half the bin's range beyond its runs, and farther where the parameter's
    bounds reach past the runs or the heights' ``errors`` are large.
    """
    if given is None:
        reach = np.ptp(table.bounds) / np.ptp(table.x)
        margin = np.maximum(table.scale * (reach - 0.5), 3 * np.median(errors, axis=0))
        return np.array([table.y.min(axis=0) - margin, table.y.max(axis=0) + margin])
    low, high = given
    if not -np.inf < low < high < np.inf:
        raise InputError(f"The height bounds are {low:g} to {high:g}. Give low, then high.")
    outside = (table.y + 3 * errors < low) | (table.y - 3 * errors > high)
    for column in np.flatnonzero(outside.any(axis=0)):
        raise InputError(
            f"The height bounds {low:g} to {high:g} cut off bin_{table.bins[column]} in data "
            f"{name_rows(table.rows[outside[:, column]])}. The table's heights run from "
            f"{table.y.min():g} to {table.y.max():g}: widen the bounds or leave them out."
        )
    return np.outer(given, np.ones(len(table.bins)))
