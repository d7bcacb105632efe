"""Setting an observed spectrum beside a table's bins, which are known only by their centres."""

import logging
from typing import NamedTuple

import numpy as np

from exo_lib.errors import InputError
from exo_lib.spectra.simulations import Simulations, name_rows
from exo_lib.spectra.spectrum import Spectrum

logger = logging.getLogger(__name__)

_SAME = 0.02  # of a bin's width: a point this near the centre is that bin
_CENTRED, _SPREAD = 0.15, 0.3  # of the width: points that fill a bin, by their mean and their range
_GAP = 4.0  # a step this many times its neighbours is a hole in the table


class Rebinned(NamedTuple):
    """An observation with at most one point a bin.

    Attributes:
        spectrum: Those points, with their errors propagated.
        operator: Maps the table's bins to the points, ``(point, bin)``.
        interpolation_error: Of that map, at points that fall between bins.
        uncovered: The source's data rows that the table does not reach, counted from one.
    """

    spectrum: Spectrum
    operator: np.ndarray
    interpolation_error: np.ndarray
    uncovered: np.ndarray


def rebin(spectrum: Spectrum, table: Simulations) -> Rebinned:
    """Average the points within each bin, and name and leave out those beyond the bins.

    Points that fill a bin, or one at its centre, measure that bin. Any others are compared with
    the straight line between the two nearest bins, and so must lie between two.
    """
    order = np.argsort(table.wavelengths)
    centres = table.wavelengths[order]
    low, high = bin_edges(centres)
    nearest = np.searchsorted((high[:-1] + low[1:]) / 2, spectrum.wavelength)
    inside = (spectrum.wavelength >= low[nearest]) & (spectrum.wavelength <= high[nearest])
    # Interpolation may reach a bin's edge only where another bin lies beyond it.
    joined = high[:-1] >= low[1:]
    first = np.where(np.append(False, joined), low, centres)
    last = np.where(np.append(joined, False), high, centres)

    points, places, used = [], [], np.zeros(len(nearest), dtype=bool)
    for b in np.unique(nearest[inside]):
        rows = np.flatnonzero(inside & (nearest == b))
        whole = _fills(spectrum.wavelength[rows], centres[b], low[b], high[b])
        if not whole:
            wavelengths = spectrum.wavelength[rows]
            rows = rows[(wavelengths >= first[b]) & (wavelengths <= last[b])]
        if rows.size:
            points.append(_average(*(column[rows] for column in spectrum)))
            places.append(centres[b] if whole else points[-1][0])
            used[rows] = True

    _announce(spectrum, used, len(points), centres)
    _, value, error = np.transpose(points)
    operator = np.zeros((len(points), len(centres)))
    operator[:, order] = np.transpose([np.interp(places, centres, e) for e in np.eye(len(order))])
    return Rebinned(
        Spectrum(np.array(places), value, error),
        operator,
        _interpolation_error(centres, table.y[:, order], np.array(places), operator[:, order]),
        np.flatnonzero(~used) + 1,
    )


def bin_edges(centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the low and high edges of bins with rising centres.

    Edges lie halfway between centres, in the logarithm if the centres are more even there. A bin
    at an end of the table or of a hole in it is symmetric.
    """
    if len(centres) == 1:
        return centres * (1 - 1e-4), centres * (1 + 1e-4)
    linear, logarithmic = (np.log(np.diff(c)) for c in (centres, np.log(centres)))
    use_log = np.abs(np.diff(logarithmic)).sum() < np.abs(np.diff(linear)).sum()
    position = np.log(centres) if use_log else centres
    steps = np.diff(position)
    around = np.pad(steps, 1)
    beside = np.maximum(around[:-2], around[2:])
    hole = (steps > _GAP * beside) & (beside > 0)
    middles = np.where(hole, np.nan, (position[:-1] + position[1:]) / 2)
    low, high = np.append(np.nan, middles), np.append(middles, np.nan)
    half = np.fmin(position - low, high - position)
    half = np.where(np.isfinite(half), half, steps.min() / 2)
    low = np.where(np.isnan(low), position - half, low)
    high = np.where(np.isnan(high), position + half, high)
    return (np.exp(low), np.exp(high)) if use_log else (low, high)


def _fills(wavelengths: np.ndarray, centre: float, low: float, high: float) -> bool:
    width = high - low
    if np.abs(wavelengths - centre).max() <= _SAME * width:
        return True
    middle = (wavelengths.min() + wavelengths.max()) / 2
    centred = abs(middle - (low + high) / 2) <= _CENTRED * width
    return bool(centred and np.ptp(wavelengths) >= _SPREAD * width)


def _average(
    wavelength: np.ndarray, value: np.ndarray, error: np.ndarray
) -> tuple[float, float, float]:
    """Weigh each wavelength by the stretch that it stands for, as a bin's mean does.

    Weights by precision would lean towards the better measured side of the bin. They serve only
    among points at the same wavelength.
    """
    distinct, index = np.unique(wavelength, return_inverse=True)
    stretch = np.gradient(distinct) if len(distinct) > 1 else np.ones(1)
    precision = (error.min() / error) ** 2
    weights = precision / np.bincount(index, precision)[index] * (stretch / stretch.sum())[index]
    return weights @ wavelength, weights @ value, float(np.linalg.norm(weights * error))


def _interpolation_error(
    centres: np.ndarray, y: np.ndarray, places: np.ndarray, operator: np.ndarray
) -> np.ndarray:
    """Compare the straight lines with a cubic spline, over the table's runs."""
    from scipy.interpolate import CubicSpline

    if len(centres) < 3:
        return np.zeros(len(places))
    difference = CubicSpline(centres, np.eye(len(centres)))(places) - operator
    return np.sqrt(np.mean((y @ difference.T) ** 2, axis=0))


def _announce(spectrum: Spectrum, used: np.ndarray, kept: int, centres: np.ndarray) -> None:
    reach = f"the model's bins, centred from {centres[0]:g} to {centres[-1]:g} micron"
    if not kept:
        raise InputError(
            f"The spectrum runs from {spectrum.wavelength.min():g} to "
            f"{spectrum.wavelength.max():g}, and none of it is covered by {reach}. Check that its "
            "wavelengths are in micron."
        )
    if not used.all():
        left = spectrum.wavelength[~used]
        logger.warning(
            "Uncovered by %s, and left out: data %s, at %s%s micron.",
            reach,
            name_rows(np.flatnonzero(~used) + 1),
            ", ".join(f"{wavelength:g}" for wavelength in left[:20]),
            ", ..." if len(left) > 20 else "",
        )
    if kept < used.sum():
        logger.info("Rebinned %d points into %d.", used.sum(), kept)
