"""An observed spectrum."""

from typing import Any, NamedTuple

import numpy as np

from exo_lib.errors import InputError
from exo_lib.spectra.simulations import name_rows
from exo_lib.tables import read_table

_COLUMNS = ("wavelength", "value", "error")


class Spectrum(NamedTuple):
    """Wavelengths in micron, values and their standard deviations, in the source's row order."""

    wavelength: np.ndarray
    value: np.ndarray
    error: np.ndarray


def read_spectrum(source: Any) -> Spectrum:
    """Read ``wavelength,value,error`` from a path, DataFrame, mapping or `Spectrum`."""
    if isinstance(source, Spectrum):
        source = source._asdict()
    table = read_table(source, expect=lambda name: name.lower() in _COLUMNS)
    columns, faults = [], []
    for name in _COLUMNS:
        column = table.find(name)
        if column is None:
            raise InputError(
                f"{table.name}: no column {name!r}. A spectrum needs {','.join(_COLUMNS)}."
            )
        values = table.numbers(column)
        floor, kind = (-np.inf, "finite") if name == "value" else (0, "positive")
        bad = np.flatnonzero(~(np.isfinite(values) & (values > floor)))
        if bad.size:
            faults.append(
                f"{table.where(bad[0], column)}: not a {kind} number in data {name_rows(bad + 1)}"
            )
        columns.append(values)
    if faults:
        raise InputError(f"{'; '.join(faults)}. Correct or remove those rows.")
    return Spectrum(*columns)
