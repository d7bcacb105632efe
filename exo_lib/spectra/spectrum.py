"""An observed spectrum."""

import re
from typing import Any, NamedTuple

import numpy as np

from exo_lib.errors import InputError
from exo_lib.spectra.simulations import name_rows
from exo_lib.tables import Table, read_table, unit_factor, unit_key

_COLUMNS = ("wavelength", "value", "error")
_MICRONS = {
    **dict.fromkeys(("micron", "um", "μm", "mum", "micrometre", "micrometer"), 1.0),
    **dict.fromkeys(("nm", "nanometre", "nanometer"), 1e-3),
    **dict.fromkeys(("angstrom", "ångström", "å", "aa", "a", "0.1nm"), 1e-4),
    **{"mm": 1e3, "cm": 1e4, "m": 1e6},
}
_SIGMA = re.compile(r"^(1[ -]?)?(sigma|σ|sd)$", re.IGNORECASE)  # a remark, not a unit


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
    wavelength, value, error = columns
    return Spectrum(wavelength * _to_microns(table), value, error)


def _to_microns(table: Table) -> float:
    """The factor for the wavelengths, once the stated units are seen to agree."""
    length, value, error = (table.unit(table.find(name) or name) for name in _COLUMNS)
    if value and error and unit_key(value) != unit_key(error) and not _SIGMA.search(error):
        raise InputError(
            f"{table.name}: the values are in {value} and the errors in {error}. "
            "Give both in the unit of the model's table."
        )
    return unit_factor(length or "micron", _MICRONS, f"{table.name}, column 'wavelength'")
