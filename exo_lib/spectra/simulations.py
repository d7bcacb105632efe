"""The table of simulations that every surrogate is fitted to."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from exo_lib.errors import InputError
from exo_lib.spectra.columns import bin_label, is_bin, split_columns
from exo_lib.tables import Table, read_table

logger = logging.getLogger(__name__)

Bounds = Mapping[str, tuple[float, float]]


@dataclasses.dataclass(frozen=True)
class Simulations:
    """Finished runs of a simulator. Every number in it is finite.

    Attributes:
        parameters: Names of the parameters that vary.
        bins: Each bin's wavelength in micron, as written after ``bin_``, in the table's order.
        x: Parameter values, ``(run, parameter)``.
        y: Bin heights, ``(run, bin)``.
        sd: Each height's own error, ``(run, bin)``; zero where the table gives none.
        bounds: Low and high limit of each parameter, ``(parameter, 2)``.
        rows: Each run's data row in the source, counted from one.
        failed: Parameter values of runs that gave no spectrum, ``(failure, parameter)``.
        fixed: Parameter columns that hold one value throughout.
        notes: Data rows that were left out or merged, by cause.
    """

    parameters: tuple[str, ...]
    bins: tuple[str, ...]
    x: np.ndarray
    y: np.ndarray
    sd: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray
    failed: np.ndarray
    fixed: dict[str, float]
    notes: dict[str, Any]

    @property
    def wavelengths(self) -> np.ndarray:
        """The bins' centres in micron."""
        return np.array([float(label) for label in self.bins])

    @property
    def scale(self) -> np.ndarray:
        """Each bin's range over the runs. A constant bin borrows the smallest of the others."""
        spread = np.ptp(self.y, axis=0)
        varies = spread > 1e-12 * np.abs(self.y).max(axis=0)
        fallback = spread[varies].min() if varies.any() else np.abs(self.y).max() or 1.0
        return np.where(varies, spread, fallback)

    def to_unit(self, x: np.ndarray) -> np.ndarray:
        """Map rows of parameter values from the bounds to the unit cube."""
        return (x - self.bounds[:, 0]) / (self.bounds[:, 1] - self.bounds[:, 0])

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Map rows of the unit cube to parameter values, never past a bound."""
        low, high = self.bounds.T
        return np.clip(low + unit * (high - low), low, high)

    def frame(self, x: np.ndarray) -> pd.DataFrame:
        """Label rows of parameter values, adding the columns that never vary."""
        return pd.DataFrame({**dict(zip(self.parameters, x.T, strict=True)), **self.fixed})


def read_simulations(source: Any, *, bounds: Bounds | None = None) -> Simulations:
    """Read parameter columns, ``bin_<micron>`` columns and optional ``sd_<micron>`` columns.

    Rows with a missing number are failed runs: they are named and left out. Repeats are kept;
    `fit` merges them once the noise is known.

    Args:
        source: A file's path, a DataFrame or a mapping of columns.
        bounds: ``(low, high)`` by parameter, where the range of the runs is too narrow.
    """
    table = read_table(source, expect=is_bin)
    names, heights, errors = split_columns(table)
    x = _stack(table, names)
    y = _stack(table, heights.values())
    sd = np.column_stack([_errors(table, errors.get(wavelength)) for wavelength in heights])

    located = np.isfinite(x).all(axis=1)
    good = located & np.isfinite(y).all(axis=1)
    rows = np.arange(1, len(table) + 1)
    if not good.all():
        logger.warning(
            "%s: left out data %s as failed: a number is missing.",
            table.name,
            name_rows(rows[~good]),
        )
    if len(np.unique(x[good], axis=0)) < 2:
        raise InputError(f"{table.name}: fewer than two distinct finished runs. Add runs.")

    limits = _limits(table, names, x, good, bounds or {})
    varies = limits[:, 1] > limits[:, 0]
    fixed = {name: float(limits[i, 0]) for i, name in enumerate(names) if not varies[i]}
    if fixed:
        logger.info("Held fixed, as they never vary: %s.", ", ".join(fixed))
    return Simulations(
        parameters=tuple(name for name in names if name not in fixed),
        bins=tuple(map(bin_label, heights.values())),
        x=x[good][:, varies],
        y=y[good],
        sd=sd[good],
        bounds=limits[varies],
        rows=rows[good],
        failed=x[located & ~good][:, varies],
        fixed=fixed,
        notes={"failed_rows": rows[~good].tolist()},
    )


def name_rows(rows: Iterable[int], limit: int = 20) -> str:
    """Write row numbers for a message: ``rows 3 and 4``."""
    numbers = [str(row) for row in rows]
    if len(numbers) == 1:
        return f"row {numbers[0]}"
    last = numbers.pop() if len(numbers) <= limit else f"{len(numbers) - limit} more"
    return f"rows {', '.join(numbers[:limit])} and {last}"


def _stack(table: Table, columns: Iterable[str]) -> np.ndarray:
    values = {column: table.numbers(column) for column in columns}
    for column in (column for column in values if np.isnan(values[column]).all()):
        raise InputError(f"{table.name}: column {column!r} is empty. Fill it or remove it.")
    return np.column_stack(list(values.values()))


def _errors(table: Table, column: str | None) -> np.ndarray:
    if column is None:
        return np.zeros(len(table))
    errors = table.numbers(column)
    for row in np.flatnonzero(errors < 0):
        raise InputError(
            f"{table.where(row, column)}: an error cannot be {errors[row]:g}. "
            "Give a standard deviation, or leave it blank."
        )
    return np.nan_to_num(errors)


def _limits(
    table: Table, names: list[str], x: np.ndarray, good: np.ndarray, bounds: Bounds
) -> np.ndarray:
    limits = np.column_stack([x[good].min(axis=0), x[good].max(axis=0)])
    for given, (low, high) in bounds.items():
        name = table.find(given)
        if name not in names:
            raise InputError(
                f"Bounds were given for {given!r}, but the parameters of {table.name} are "
                f"{', '.join(names)}."
            )
        if not -np.inf < low < high < np.inf:
            raise InputError(f"The bounds of {name} are {low:g} to {high:g}. Give low, then high.")
        values = x[:, names.index(name)]
        outside = np.flatnonzero(good & ((values < low) | (values > high)))
        if outside.size:
            raise InputError(
                f"{table.where(outside[0], name)}: the bounds {low:g} to {high:g} cut off data "
                f"{name_rows(outside + 1)}. Widen them, or remove those runs."
            )
        limits[names.index(name)] = low, high
    return limits
