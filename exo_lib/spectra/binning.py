"""From detailed spectra to a table of bins."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from exo_lib.errors import InputError


def bin_spectra(parameters: Any, spectra: Iterable[Any], edges: ArrayLike) -> pd.DataFrame:
    """Average detailed spectra over bins, giving a table that `fit` takes.

    A height is the integral of the spectrum's straight-line interpolation over the bin, divided by
    the bin's width. A bin is named by the geometric mean of its edges.

    Args:
        parameters: A DataFrame or a mapping of columns, with a row for each spectrum.
        spectra: Each is ``(wavelength, value)`` or ``(wavelength, value, error)``, or a DataFrame
            with those columns. Wavelengths are in micron, and may differ between spectra. Errors,
            taken as independent, become ``sd_<micron>`` columns.
        edges: Rising wavelengths in micron, one more than the bins. Every spectrum must span them.
    """
    table, spectra = pd.DataFrame(parameters).reset_index(drop=True), list(spectra)
    edges = np.asarray(edges, dtype=float)
    if edges.ndim != 1 or len(edges) < 2 or not np.all(np.diff(edges, prepend=0) > 0):
        raise InputError("The edges must be two or more positive wavelengths, rising.")
    if len(spectra) != len(table) or not spectra:
        raise InputError(
            f"There are {len(spectra)} spectra and {len(table)} rows of parameters. "
            "Give one row for each spectrum."
        )
    columns = (_columns(each, edges, f"Spectrum {i + 1}") for i, each in enumerate(spectra))
    binned = np.array([_average(x, y, error, edges) for x, y, error in columns])
    labels = _labels(np.sqrt(edges[:-1] * edges[1:]))
    heights, errors = (
        pd.DataFrame(binned[:, i], columns=[f"{prefix}_{label}" for label in labels])
        for i, prefix in enumerate(("bin", "sd"))
    )
    return pd.concat([table, heights, *([errors] if binned[:, 1].any() else [])], axis=1)


def _columns(spectrum: Any, edges: np.ndarray, name: str) -> np.ndarray:
    """Return wavelengths, values and errors, checked and in order of wavelength."""
    if isinstance(spectrum, pd.DataFrame):
        spectrum = [spectrum[c] for c in ("wavelength", "value", "error") if c in spectrum]
    shapes = {np.shape(column) for column in spectrum}
    if len(spectrum) not in (2, 3) or len(shapes) > 1 or len(shapes.pop()) != 1:
        raise InputError(f"{name}: give wavelength, value and optionally error, equally long.")
    columns = np.zeros((3, len(spectrum[0])))
    columns[: len(spectrum)] = spectrum
    for point in np.flatnonzero(~np.isfinite(columns).all(axis=0) | (columns[2] < 0)):
        raise InputError(f"{name}, point {point + 1}: not finite, or a negative error. Remove it.")
    columns = columns[:, np.argsort(columns[0], kind="stable")]
    low, high = columns[0].min(initial=np.inf), columns[0].max(initial=0)
    if low > edges[0] * (1 + 1e-12) or high < edges[-1] * (1 - 1e-12):
        raise InputError(
            f"{name} spans {low:g} to {high:g} micron, and the bins {edges[0]:g} to "
            f"{edges[-1]:g}. Nothing is extrapolated: narrow the bins."
        )
    return columns


def _average(
    wavelength: np.ndarray, value: np.ndarray, error: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return each bin's mean and its error. The mean is a weighted sum of nearby samples."""
    starts = np.maximum(np.searchsorted(wavelength, edges[:-1], side="right") - 1, 0)
    stops = np.searchsorted(wavelength, edges[1:]) + 1
    result = []
    for low, high, near in zip(edges[:-1], edges[1:], map(slice, starts, stops), strict=True):
        nodes = wavelength[near]
        inside, step = np.clip(nodes, low, high), np.diff(nodes)
        share = np.diff(inside) / (high - low)
        along = ((inside[1:] + inside[:-1]) / 2 - nodes[:-1]) / np.where(step > 0, step, 1)
        weights = np.append(share * (1 - along), 0) + np.append(0, share * along)
        result.append((weights @ value[near], np.linalg.norm(weights * error[near])))
    return np.transpose(result)


def _labels(centres: np.ndarray) -> list[str]:
    """Write centres to four decimals, or to a hundredth of the closest two's distance."""
    closest = np.diff(centres, prepend=0).min()
    decimals = max(4, int(np.ceil(-np.log10(closest / 100))))
    return [f"{centre:.{decimals}f}" for centre in centres]
