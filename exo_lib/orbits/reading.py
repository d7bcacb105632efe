"""Tables of observations in orbitize!'s two forms, read into checked arrays."""

import logging
import math
from collections import Counter

import numpy as np

from exo_lib.errors import InputError
from exo_lib.orbits import units
from exo_lib.orbits.columns import FORMS, KNOWN, Measurements, find_columns, read_form, refuse
from exo_lib.orbits.dates import read_epochs
from exo_lib.orbits.observations import Observations, Positions, Velocities
from exo_lib.tables import Table, TableSource, read_table

_log = logging.getLogger(__name__)

MAX_ROWS = 100_000
_TYPICAL_MASS, _TYPICAL_PARALLAX = 1.5, 20.0


def read_observations(
    source: TableSource,
    *,
    date_format: str | None = None,
    position_unit: str | None = None,
    angle_unit: str | None = None,
    velocity_unit: str | None = None,
    mass: float | None = None,
    parallax: float | None = None,
) -> Observations:
    """Read a table of positions and radial velocities. Every row is used, or refused by line.

    Args:
        source: A file, a DataFrame or a mapping of columns, of up to 100,000 rows.
        date_format: ``mjd``, ``jd``, ``year``, ``day-first``, ``month-first`` or ``excel``.
            By default the values tell, and ambiguous ones are refused.
        position_unit: ``mas`` or ``arcsec``. Where neither this nor the file states a unit, it is
            mas, and a table that looks to be in another is refused. Likewise the next two.
        angle_unit: ``deg`` or ``rad``.
        velocity_unit: ``km/s`` or ``m/s``.
        mass: A rough mass of the system in solar masses, which sharpens the check of the units.
        parallax: A rough parallax in mas, likewise.
    """
    table = read_table(source, expect=KNOWN.__contains__)
    if len(table) > MAX_ROWS:
        raise InputError(
            f"{table.name}: {len(table)} rows, over the limit of {MAX_ROWS}. Bin them."
        )
    columns = find_columns(table)
    _check_columns(table, columns)
    options = {"position": position_unit, "angle": angle_unit, "velocity": velocity_unit}
    forms = radec, seppa, rv = [read_form(table, columns, form, options) for form in FORMS]
    imaged = radec.present | seppa.present
    refuse(table, None, ~imaged & ~rv.present, "no position and no velocity. Remove the row")
    number = _object_numbers(table, columns, imaged, rv.present)
    epoch = read_epochs(table, columns["epoch"], date_format)
    named = table.text(columns["instrument"]) if "instrument" in columns else [""] * len(table)

    objects = tuple(int(n) for n in np.unique(number[number > 0])) or (1,)
    companion = np.where(number > 0, np.searchsorted(objects, number), -1)
    positions = _positions(epoch, np.array(named), companion, radec, seppa)
    instrument = np.array([name or "defrv" for name in named])
    velocities = Velocities(epoch, instrument, companion, rv.value[:, 0], rv.error[:, 0])
    observations = Observations(
        positions.select(imaged),
        velocities.select(rv.present & (number > 0)),
        velocities.select(rv.present & (number == 0)),
        objects,
    )
    stated = frozenset().union(*(form.stated for form in forms))
    _check_units(table, np.flatnonzero(imaged), observations, stated, mass, parallax)
    _remark(table, columns, forms, np.column_stack([epoch, number, positions.value, rv.value]))
    return observations


def _check_columns(table: Table, columns: dict[str, str]) -> None:
    found = f"The columns are {', '.join(table.columns)[:300]}."
    if "epoch" not in columns:
        raise InputError(f"{table.name}: no column 'epoch'. Give the dates that name. {found}")
    if table.find("month") and columns["epoch"] == table.find("year"):
        raise InputError(f"{table.name}: join the year, month and day in one column, 'epoch'.")
    if not columns.keys() & {"raoff", "decoff", "sep", "pa", "rv", "quant_type"}:
        raise InputError(
            f"{table.name}: no measurements. Name the columns raoff and decoff, sep and pa, or "
            f"rv, each with its error as in sep_err; or quant1, quant2 and quant_type. {found}"
        )


def _object_numbers(
    table: Table, columns: dict[str, str], imaged: np.ndarray, has_velocity: np.ndarray
) -> np.ndarray:
    if "object" not in columns:
        if has_velocity.any():
            raise InputError(
                f"{table.name}: no column 'object' to say whose the velocities are. "
                "Add one, with 0 for the star and 1 for the companion."
            )
        _log.warning("%s: no column 'object', so every row is of one companion.", table.name)
        return np.ones(len(table), int)
    column = columns["object"]
    number = table.numbers(column)
    whole = (number >= 0) & (number < 1e9) & (number == np.round(number))
    refuse(table, column, ~whole, "write 0 for the star, or a companion's number: 1, 2, ...")
    cause = (
        "object 0 is the star, whose own positions cannot be fitted. Remove these rows or, if they "
        "are a companion's offsets from the star, number them 1"
    )
    refuse(table, column, imaged & (number == 0), cause)
    return number.astype(int)


def _positions(
    epoch: np.ndarray,
    named: np.ndarray,
    companion: np.ndarray,
    radec: Measurements,
    seppa: Measurements,
) -> Positions:
    polar = ~radec.present
    return Positions(
        epoch,
        np.where(named == "", np.where(polar, "defsp", "defrd"), named),
        companion,
        polar,
        np.where(polar[:, None], seppa.value, radec.value),
        np.where(polar[:, None], seppa.error, radec.error),
        np.where(polar, seppa.correlation, radec.correlation),
    )


def _check_units(
    table: Table,
    rows: np.ndarray,
    observations: Observations,
    stated: frozenset[str],
    mass: float | None,
    parallax: float | None,
) -> None:
    """Refuse numbers that look to be in another unit than the one that was assumed."""

    def suspect(what: str, likely: str, option: str, default: str) -> InputError:
        return InputError(
            f"{table.name}: the {what} look like {likely}, not {default}. State the unit: pass "
            f"--{option}-unit {likely} (in Python, {option}_unit='{likely}'), or {default} if "
            "they are."
        )

    positions, speed = observations.positions, 0.0
    known = mass is not None and parallax is not None and mass > 0 and parallax > 0
    scale = (mass or 0.0, parallax or 0.0) if known else (_TYPICAL_MASS, _TYPICAL_PARALLAX)
    if "angle" not in stated and units.looks_like_radians(positions):
        raise suspect("position angles (column 'pa')", "rad", "angle", "deg")
    for index in np.unique(positions.companion):
        own = positions.of(index)
        if "position" not in stated:
            if units.looks_like_arcsec(own, *scale):
                raise suspect("separations or offsets", "arcsec", "position", "mas")
            cause = (
                "this row looks to be in arcsec, among rows in mas. Convert it or, if it is right, "
                "pass --position-unit mas"
            )
            odd = rows[positions.companion == index][units.rows_in_arcsec(own)]
            refuse(table, None, np.isin(np.arange(len(table)), odd), cause)
        speed = max(speed, units.orbital_speed(own, *scale))
    if "velocity" not in stated:
        for velocities in (observations.star_velocities, observations.companion_velocities):
            if units.looks_like_metres(velocities, speed if known and speed else math.inf):
                raise suspect("velocities (column 'rv')", "m/s", "velocity", "km/s")


def _remark(
    table: Table, columns: dict[str, str], forms: list[Measurements], numbers: np.ndarray
) -> None:
    """Say what the user might not expect: a choice of form, unused columns, repeated rows."""
    if both := int((forms[0].present & forms[1].present).sum()):
        _log.warning("%s: %d rows give both forms: RA/Dec is used, not sep/PA.", table.name, both)
    if unused := [column for column in table.columns if column not in columns.values()]:
        _log.warning("%s: columns not used: %s.", table.name, ", ".join(unused))
    keys = [row.tobytes() for row in np.nan_to_num(numbers)]
    counts = Counter(keys)
    if repeated := [str(n) for n, key in zip(table.lines, keys, strict=True) if counts[key] > 1]:
        _log.warning(
            "%s: a measurement is repeated, and counts each time (%ss %s).",
            table.name,
            table.row_word,
            ", ".join(repeated[:12]),
        )
