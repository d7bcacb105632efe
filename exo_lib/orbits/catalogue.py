"""A star's row in the Hipparcos-Gaia Catalog of Accelerations (Brandt 2021)."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from exo_lib.errors import InputError
from exo_lib.tables import Table, TableSource, read_table

_MEASUREMENTS = ("hip", "hg", "gaia")
_FITS = re.compile(r"\.fits?(\.gz)?$", re.IGNORECASE)
_NAMES = ("host", "name", "star")
_HIPPARCOS, _GAIA = ("hip_id", "hip"), ("gaia_source_id", "gaia", "source_id")


@dataclass(frozen=True)
class ProperMotions:
    """Three proper motions in mas a year: Hipparcos, Hipparcos to Gaia, and Gaia.

    ``value`` is (3, 2), with RA (times cos Dec) before Dec, and ``covariance`` is (3, 2, 2).
    ``epochs`` is (2, 2): Hipparcos's and Gaia's mean epoch in RA and Dec, in Julian years.
    """

    star: str
    value: np.ndarray
    covariance: np.ndarray
    epochs: np.ndarray

    def to_json(self) -> dict[str, Any]:
        """The same as plain lists, which :meth:`from_json` reads."""
        arrays = {name: getattr(self, name).tolist() for name in ("value", "covariance", "epochs")}
        return {"star": self.star, **arrays}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Read what :meth:`to_json` made."""
        return cls(
            str(content["star"]),
            np.array(content["value"], float).reshape(3, 2),
            np.array(content["covariance"], float).reshape(3, 2, 2),
            np.array(content["epochs"], float).reshape(2, 2),
        )


def read_hgca(source: TableSource, star: str | int) -> ProperMotions:
    """Look a star up in the catalogue's FITS file, or in a table with its columns.

    ``star`` is a name in a ``host`` column, a Hipparcos number (``HIP 3850``, or ``3850``) or a
    Gaia source number.
    """
    table = read_catalogue(source)
    row = _find_star(table, str(star))

    def numbers(pattern: str, kinds: tuple[str, ...], low: float, high: float) -> np.ndarray:
        names = [[pattern.format(axis, kind) for axis in ("ra", "dec")] for kind in kinds]
        return np.array([[_number(table, row, name, low, high) for name in pair] for pair in names])

    error = numbers("pm{}_{}_error", _MEASUREMENTS, 0, np.inf)
    correlation = numbers("pmra_pmdec_{1}", _MEASUREMENTS, -1, 1)
    covariance = np.where(np.eye(2), 1, correlation[..., None]) * error[..., None] * error[:, None]
    value = numbers("pm{}_{}", _MEASUREMENTS, -np.inf, np.inf)
    epochs = numbers("epoch_{}_{}", ("hip", "gaia"), 1985, 2030)
    return ProperMotions(str(star), value, covariance, epochs)


def read_catalogue(source: TableSource) -> Table:
    """The whole catalogue, which :func:`read_hgca` can then search for many stars."""
    if isinstance(source, str | os.PathLike) and _FITS.search(os.fspath(source)):
        return _read_fits(source)
    return read_table(source, expect=lambda name: name.startswith("pm"))


def _read_fits(path: Any) -> Table:
    from astropy.table import Table as AstropyTable

    try:
        rows = AstropyTable.read(path, format="fits", unit_parse_strict="silent")
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as a FITS table ({error}).") from None
    numeric = [name for name in rows.colnames if rows[name].dtype.kind in "fiu"]
    wanted = numeric + [name for name in rows.colnames if name.casefold() in _NAMES + _GAIA]
    return replace(read_table({name: rows[name] for name in wanted}), name=os.fspath(path))


def _find_star(table: Table, star: str) -> int:
    def squeeze(text: str) -> str:
        return re.sub(r"[\s_]|\.0$", "", text.casefold())

    searches: list[tuple[tuple[str, ...], str]] = [(_NAMES, squeeze(star))]
    if match := re.fullmatch(r"(hip|gaia(?:e?dr[23])?)?0*(\d+)", squeeze(star)):
        hipparcos = match[1] == "hip" or (match[1] is None and len(match[2]) <= 6)
        searches.append((_HIPPARCOS if hipparcos else _GAIA, match[2]))
    for names, wanted in searches:
        for column in filter(None, map(table.find, names)):
            rows = [i for i, text in enumerate(table.text(column)) if squeeze(text) == wanted]
            if len(rows) > 1:
                raise InputError(f"{table.where(rows[1], column)}: a second {star!r}. Keep one.")
            if rows:
                return rows[0]
    raise InputError(
        f"{table.name}: no star {star!r}. Give its Hipparcos number, as in 'HIP 3850', its Gaia "
        "source number, or its name in a 'host' column."
    )


def _number(table: Table, row: int, name: str, low: float, high: float) -> float:
    column = table.find(name)
    if column is None:
        raise InputError(f"{table.name}: no column {name!r}. Keep the catalogue's own names.")
    value = table.number(row, column)
    if not low < value < high:
        raise InputError(f"{table.where(row, column)}: needs a number between {low} and {high}.")
    return value
