"""A table's cells, with enough of their origin to name them in messages."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from exo_lib.errors import InputError

MISSING = frozenset({"", "nan", "na", "n/a", "null", "none", "-", "--", "---", "...", "…", "—"})

_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")
_COMMA_NUMBER = re.compile(r"[-+−]?[\d.,\s]*,\d+([eE][-+]?\d+)?")
_POINT_NUMBER = re.compile(r"[-+−]?[\d,]*\.\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+")
_GROUPING_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))")
# Decimal commas and Fortran's exponents are read. 1_0, which Python would take for 10, is not.
_FOR_FLOAT = str.maketrans(",dD_", ".ee?")


def column_key(name: str) -> str:
    """The spelling by which names are compared: ``Sep Err`` becomes ``sep_err``."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def without_unit(name: str) -> str:
    """A column's name less a unit in brackets after it."""
    return _UNIT.sub("", name)


def _tidy(number: str) -> str:
    return _GROUPING_SPACE.sub("", number).replace("−", "-")


@dataclass(frozen=True)
class Table:
    """Named columns. Rows count from zero; ``lines`` gives the number that a user sees for each.

    ``cells`` holds text, or an array for a column that came as numbers. ``row_word`` is what
    ``lines`` counts: lines of a file, or data rows of anything else. ``descriptions`` are those
    that an ECSV or a journal's table gives its columns.
    """

    name: str
    cells: Mapping[str, Sequence[str] | np.ndarray]
    lines: Sequence[int]
    units: Mapping[str, str] = field(default_factory=dict)
    row_word: str = "line"
    descriptions: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        """The names, as written."""
        return list(self.cells)

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its letter case, spaces or unit in brackets."""
        if name in self.cells:
            return name
        key = column_key(name)
        found = [c for c in self.cells if key in (column_key(c), column_key(without_unit(c)))]
        if len(found) > 1:
            raise InputError(
                f"{self.name}: columns {found[0]!r} and {found[1]!r} both stand for {name!r}. "
                "Rename or remove one."
            )
        return found[0] if found else None

    def unit(self, column: str) -> str:
        """The unit stated in the column's name, a row of units or the file's metadata, or ''."""
        bracket = _UNIT.search(column)
        return bracket[1].strip() if bracket else self.units.get(column, "")

    def where(self, row: int | np.integer, column: str | None = None) -> str:
        """Name a row or a cell, to begin a message."""
        place = f"{self.name}, {self.row_word} {self.lines[int(row)]}"
        return place if column is None else f"{place}, column {column!r}"

    def text(self, column: str) -> list[str]:
        """The column's cells as text, blank where empty."""
        cells = self.cells[column]
        if isinstance(cells, np.ndarray):
            return ["" if math.isnan(value) else repr(value) for value in cells.tolist()]
        return [unicodedata.normalize("NFC", cell) for cell in cells]

    def numbers(self, column: str) -> np.ndarray:
        """The column as floats, NaN where a value is missing. Anything else is refused."""
        cells = self.cells[column]
        if isinstance(cells, np.ndarray) and not np.isinf(cells).any():
            return cells.astype(float)
        return np.array([self.number(row, column) for row in range(len(self))])

    def number(self, row: int, column: str) -> float:
        """One cell of :meth:`numbers`."""
        cell = self.cells[column][row]
        value = self._parse(cell, row, column) if isinstance(cell, str) else float(cell)
        if math.isinf(value):
            raise InputError(f"{self.where(row, column)}: infinite. Give a finite number.")
        return value

    def _parse(self, cell: str, row: int, column: str) -> float:
        if cell.casefold() in MISSING:
            return math.nan
        if "," in cell and _COMMA_NUMBER.fullmatch(cell) and not self._decimal_commas:
            raise InputError(
                f"{self.where(row, column)}: the comma in {cell!r} could be a decimal mark or a "
                "thousands separator. Use decimal points throughout, and no thousands separators."
            )
        plain = cell if cell.isascii() and " " not in cell else _tidy(cell)
        try:
            return float(plain.translate(_FOR_FLOAT))
        except ValueError:
            raise InputError(
                f"{self.where(row, column)}: {cell[:40]!r} is not a number. "
                "Write one number, with no unit, note or thousands separator."
            ) from None

    @cached_property
    def _decimal_commas(self) -> bool:
        """Whether some comma can only be a decimal mark, and no number has a point."""
        texts = [c for cells in self.cells.values() for c in cells if isinstance(c, str)]
        return not any(map(_POINT_NUMBER.fullmatch, texts)) and any(
            _COMMA_NUMBER.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in texts
        )
