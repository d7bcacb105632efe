"""The table that lists a survey's systems."""

import hashlib
import math
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from exo_lib.errors import InputError
from exo_lib.orbits.units import column_factor
from exo_lib.tables import Table, TableSource, read_table

_NUMBERS = ("mass", "mass_err", "parallax", "parallax_err")
_REQUIRED = ("file", *_NUMBERS)
_MASS_KEYWORDS = {"": "mass", "system": "mass", "star": "star_mass"}


@dataclass(frozen=True)
class Entry:
    """One row: the name of its results' folder, its file as written, and what it says."""

    name: str
    file: str
    table: Table
    row: int
    base: Path

    def text(self, name: str) -> str:
        """The cell in this column, or nothing if the table has no such column."""
        column = self.table.find(name)
        cell = self.table.cells[column][self.row] if column else ""
        return cell if isinstance(cell, str) else "" if math.isnan(cell) else f"{cell:.0f}"

    def path(self, name: str) -> Path | None:
        """The file that a column names, relative to the table."""
        text = self.text(name).replace("\\", "/")
        return self.base / os.path.expanduser(text) if text else None

    def estimates(self) -> dict[str, tuple[float, float]]:
        """The mass and the parallax, as keywords for a fit."""
        mass, mass_err, parallax, parallax_err = map(self._number, _NUMBERS)
        keyword = _MASS_KEYWORDS.get(self.text("mass_of").casefold())
        if keyword is None:
            raise InputError(f"{self.table.where(self.row, 'mass_of')}: write system or star.")
        return {keyword: (mass, mass_err), "parallax": (parallax, parallax_err)}

    def _number(self, name: str) -> float:
        column = self.table.find(name) or name
        value = self.table.number(self.row, column)
        if not (value >= 0 if name.endswith("_err") else value > 0):
            least = "zero or more" if name.endswith("_err") else "above zero"
            raise InputError(f"{self.table.where(self.row, column)}: give a number, {least}.")
        quantity = name.removesuffix("_err")
        unit = self.table.unit(column) or self.table.unit(self.table.find(quantity) or quantity)
        kind = "mass" if quantity == "mass" else "position"
        return value * column_factor(self.table, column, kind, None, unit)


def read_systems(source: TableSource) -> list[Entry]:
    """List the systems. A fault in one row shows only when that row's numbers are asked for."""
    table = read_table(source, expect=_REQUIRED.__contains__)
    if missing := [name for name in _REQUIRED if table.find(name) is None]:
        raise InputError(
            f"{table.name}: no column {missing[0]!r}. A table of systems has the columns "
            f"{', '.join(_REQUIRED)}, and optionally mass_of."
        )
    base = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
    files = table.text(table.find("file") or "file")
    names = _folder_names(files)
    return [
        Entry(*pair, table, row, base) for row, pair in enumerate(zip(names, files, strict=True))
    ]


def _folder_names(files: list[str]) -> list[str]:
    """Each file's stem. Files that share one get a tag from their path, whatever their order."""
    stems = [Path(file.replace("\\", "/")).stem.strip(". ") or "unnamed" for file in files]
    shared = Counter(stem.casefold() for stem in [*stems, "summary.csv"])
    seen: Counter[str] = Counter()
    names = []
    for stem, file in zip(stems, files, strict=True):
        seen[file] += 1
        tag = hashlib.sha256(file.encode()).hexdigest()[:8] + f"-{seen[file]}" * (seen[file] > 1)
        names.append(stem if shared[stem.casefold()] == 1 else f"{stem}-{tag}")
    return names
