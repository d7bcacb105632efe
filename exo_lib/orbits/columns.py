"""The columns of a table of observations, and the measurements of each form that they hold."""

import re
from dataclasses import dataclass

import numpy as np

from exo_lib.errors import InputError
from exo_lib.orbits.units import column_factor
from exo_lib.tables import Table, column_key

_VALUES = {
    "raoff": ("raoff", "ra_off", "ra_offset", "dra", "delta_ra"),
    "decoff": ("decoff", "dec_off", "dec_offset", "ddec", "delta_dec"),
    "sep": ("sep", "separation", "rho"),
    "pa": ("pa", "position_angle", "theta"),
    "rv": ("rv", "radial_velocity"),
    "quant1": ("quant1",),
    "quant2": ("quant2",),
}
_ERRORS = ("{}_err", "{}_error", "{}err", "e_{}", "err_{}", "sigma_{}", "{}_sigma", "{}_unc")

SPELLINGS: dict[str, tuple[str, ...]] = {
    "epoch": ("epoch", "mjd", "jd", "bjd", "date", "time", "year"),
    "object": ("object",),
    "instrument": ("instrument", "inst"),
    "quant_type": ("quant_type",),
    **{f"{n}_corr": (f"{n}_corr", f"{n}_correlation") for n in ("radec", "seppa", "quant12")},
    **_VALUES,
    **{
        f"{n}_err": tuple(e.format(s) for s in all_ for e in _ERRORS) for n, all_ in _VALUES.items()
    },
}
"""Each column's own name, and the others that it may go by, in order of preference."""

KNOWN = frozenset(spelling for spellings in SPELLINGS.values() for spelling in spellings)

# As in BJD_TDB or JD-2450000.
_DAY_COUNT = re.compile(r"[bhm]?jd(_?(tdb|utc|tt))?(_?[-−–]_?2[\d,._]+)?(_?[(\[].*)?")

# Each form's quantities, with the kind of unit that each has.
FORMS = {
    "radec": {"raoff": "position", "decoff": "position"},
    "seppa": {"sep": "position", "pa": "angle"},
    "rv": {"rv": "velocity"},
}


@dataclass(frozen=True)
class Measurements:
    """One form's numbers for every row of the table, NaN where ``present`` is false.

    ``stated`` holds the kinds of unit that the file or the user gave.
    """

    present: np.ndarray
    value: np.ndarray
    error: np.ndarray
    correlation: np.ndarray
    stated: frozenset[str]


def find_columns(table: Table) -> dict[str, str]:
    """Map our name for each column that the table has to the table's own."""
    found = {
        name: next(filter(None, map(table.find, all_)), "") for name, all_ in SPELLINGS.items()
    }
    counts = (column for column in table.columns if _DAY_COUNT.fullmatch(column_key(column)))
    found["epoch"] = found["epoch"] or next(counts, "")
    return {name: column for name, column in found.items() if column}


def read_form(
    table: Table, columns: dict[str, str], form: str, options: dict[str, str | None]
) -> Measurements:
    """Read, check and scale one form, from its own columns or from ``quant1`` and ``quant2``."""
    kinds = list(FORMS[form].values())
    generic = "quant_type" in columns
    names = [f"quant{i + 1}" for i in range(len(kinds))] if generic else list(FORMS[form])
    needed = names + [f"{name}_err" for name in names]
    cells = np.stack([_numbers(table, columns.get(name)) for name in needed], axis=1)
    present = _rows_of_type(table, columns, form) if generic else ~np.isnan(cells).all(axis=1)
    cells[~present] = np.nan

    stated = set()
    for index, name in enumerate(needed if present.any() else []):
        if name not in columns:
            raise InputError(
                f"{table.name}: no column {name!r}. Rows of this kind need {', '.join(needed)}; "
                f"the columns are {', '.join(table.columns)}."
            )
        column, kind, values = columns[name], kinds[index % len(kinds)], cells[:, index]
        refuse(table, column, present & np.isnan(values), "no value. Give one, or remove the row")
        unit = table.unit(column) or table.unit(columns[names[index % len(kinds)]])
        values *= column_factor(table, column, kind, options[kind], unit)
        stated |= {kind} if unit or options[kind] else set()
        if name.endswith("_err"):
            refuse(table, column, values <= 0, "an error must be above zero")
        elif kind == "angle":
            refuse(table, column, np.abs(values) > 720, "a position angle is 0 to 360 degrees")
        elif form == "seppa":
            refuse(table, column, values < 0, "a separation cannot be negative")

    paired = columns.get("quant12_corr" if generic else f"{form}_corr")
    correlation = np.where(present, np.nan_to_num(_numbers(table, paired)), 0.0)
    refuse(table, paired, np.abs(correlation) >= 1, "a correlation lies strictly between -1 and 1")
    value, error = np.split(cells, 2, axis=1)
    return Measurements(present, value, error, correlation, frozenset(stated))


def refuse(table: Table, column: str | None, faulty: np.ndarray, cause: str) -> None:
    """Raise for the first faulty row, if there is one, and say where the others are."""
    rows = np.flatnonzero(faulty)
    if not rows.size:
        return
    others = ", ".join(str(table.lines[row]) for row in rows[1:9]) + ", ..." * (rows.size > 9)
    also = f" Likewise {table.row_word}{'s' * (rows.size > 2)} {others}." if others else ""
    raise InputError(f"{table.where(rows[0], column)}: {cause}.{also}")


def _numbers(table: Table, column: str | None) -> np.ndarray:
    return np.full(len(table), np.nan) if column is None else table.numbers(column)


def _rows_of_type(table: Table, columns: dict[str, str], form: str) -> np.ndarray:
    column = columns["quant_type"]
    types = np.array([text.casefold() for text in table.text(column)])
    refuse(table, column, ~np.isin(types, list(FORMS)), "write radec, seppa or rv")
    for name in FORMS[form].keys() & columns.keys():
        cause = "a table with quant_type holds every value in quant1 and quant2. Move it there"
        refuse(table, columns[name], ~np.isnan(table.numbers(columns[name])), cause)
    return types == form
