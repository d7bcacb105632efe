"""Points in parameter space at which a surrogate is asked something."""

from typing import Any

import numpy as np

from exo_lib.errors import InputError
from exo_lib.spectra.simulations import Simulations, name_rows
from exo_lib.tables import Table, column_key, read_table


def read_points(source: Any, runs: Simulations) -> np.ndarray:
    """Return ``(point, parameter)`` values, refusing any that are missing or out of bounds.

    Args:
        source: A path, DataFrame or mapping with a column for each parameter (other columns are
            ignored), or an array with the parameters in the table's order.
        runs: The table whose parameters and bounds apply.
    """
    if isinstance(source, np.ndarray | list | tuple | float | int):
        source = _label(np.asarray(source, dtype=float), runs.parameters)
    known = set(map(column_key, runs.parameters))
    table = read_table(source, expect=lambda name: column_key(name) in known)
    missing = [name for name in runs.parameters if table.find(name) is None]
    if missing:
        raise InputError(
            f"{table.name}: no column for {', '.join(missing)}. Give a value of each parameter."
        )
    columns = [table.find(name) for name in runs.parameters]
    for column in (column for column in columns if columns.count(column) > 1):
        raise InputError(
            f"{table.name}: column {column!r} could be either of two parameters. "
            f"Give each its own: {', '.join(runs.parameters)}."
        )
    limits = dict(zip(runs.parameters, runs.bounds, strict=True))
    limits |= {name: np.full(2, value) for name, value in runs.fixed.items()}
    values = {name: table.numbers(column) for name in limits if (column := table.find(name))}
    faults = [f for name in values for f in _faults(table, name, values[name], *limits[name])]
    if faults:
        raise InputError(
            f"{'; '.join(faults)}. A surrogate does not extrapolate: correct or remove those "
            "rows, or fit again with wider --bounds."
        )
    return np.column_stack([values[name] for name in runs.parameters])


def _label(array: np.ndarray, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    rows = array.reshape(-1, 1) if len(names) == 1 and array.ndim < 2 else np.atleast_2d(array)
    if rows.shape[1:] != (len(names),):
        raise InputError(
            f"The points have shape {array.shape}. Give a row for each, holding {', '.join(names)}."
        )
    return dict(zip(names, rows.T, strict=True))


def _faults(table: Table, name: str, values: np.ndarray, low: float, high: float) -> list[str]:
    slack = 4 * np.finfo(float).eps * max(abs(low), abs(high))
    outside = (values < low - slack) | (values > high + slack)
    causes = {
        "is missing": np.flatnonzero(np.isnan(values)),
        f"is outside its range, {low:.10g} to {high:.10g},": np.flatnonzero(outside),
    }
    return [
        f"{table.where(rows[0], table.find(name))}: {name} {cause} in data {name_rows(rows + 1)}"
        for cause, rows in causes.items()
        if rows.size
    ]
