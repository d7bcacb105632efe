"""What each column of a table of simulations is: a parameter, a bin, its error or a label."""

import logging
import math
import re

import pandas as pd

from exo_lib.errors import InputError
from exo_lib.tables import Table, column_key
from exo_lib.tables.table import MISSING

logger = logging.getLogger(__name__)

_BINNED = re.compile(r"(bin|sd)(?:_|\s+(?=\d))\s*(.*?)\s*([uµ]m|microns?)?$", re.IGNORECASE)
_LABEL = re.compile(
    r"name|planet|label|source|(note|remark|comment)s?|id|index|run|unnamed:_\d+|#|no\."
    r"|(run|sim|simulation|model)_?(id|no\.?|number|#)"
)
_MISNAMED_ERROR = re.compile(r"(?:e|err|error|sigma|std|unc)_(?:bin_)?(\d+(?:\.\d+)?)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b.*")
_NUMERIC = re.compile(r"\W*\d|#")  # a spreadsheet's error values start with #


def split_columns(table: Table) -> tuple[list[str], dict[float, str], dict[float, str]]:
    """Return the parameter columns, and the height and error columns by wavelength."""
    heights, errors = _by_wavelength(table, "bin"), _by_wavelength(table, "sd")
    if not heights:
        raise InputError(f"{table.name}: no bin columns. Name them by wavelength, as bin_0.55.")
    others = [column for column in table.columns if not _BINNED.fullmatch(column)]
    names = [column for column in others if is_parameter(column) and not _is_text(table, column)]
    if labels := [column for column in others if column not in names]:
        logger.info("Taken as labels, not parameters: %s.", ", ".join(labels))
        _refuse_totals(table, labels[0])
    if not names:
        raise InputError(f"{table.name}: no parameter columns. Add at least one beside the bins.")
    for wavelength in errors.keys() - heights.keys():
        raise InputError(
            f"{table.name}: column {errors[wavelength]!r} has no bin at its wavelength. "
            "Add the bin or remove the column."
        )
    for name in names:
        if (match := _MISNAMED_ERROR.fullmatch(column_key(name))) and float(match[1]) in heights:
            raise InputError(
                f"{table.name}: column {name!r} looks like a bin's error. Name it sd_{match[1]}, "
                "or otherwise if it is a parameter."
            )
    return names, heights, errors


def is_parameter(name: str) -> bool:
    """Say whether a table would read numbers in a column of this name as a parameter."""
    return not (_BINNED.fullmatch(name) or _LABEL.fullmatch(column_key(name)))


def is_bin(name: str) -> bool:
    """Say whether a column of this name holds a bin's heights."""
    return _kind(name) == "bin"


def bin_label(name: str) -> str:
    """Return the wavelength in the name of a bin or its error, as written."""
    return _BINNED.sub(r"\2", name).replace(",", ".")


def _kind(name: str) -> str | None:
    return match[1].lower() if (match := _BINNED.fullmatch(name)) else None


def _by_wavelength(table: Table, kind: str) -> dict[float, str]:
    found: dict[float, str] = {}
    for column in (column for column in table.columns if _kind(column) == kind):
        wavelength = float(pd.to_numeric(bin_label(column), errors="coerce"))
        if not 0 < wavelength < math.inf:
            raise InputError(
                f"{table.name}: column {column!r} names no wavelength. Write it in micron, as "
                f"{kind}_0.55, or rename the column if it is a parameter."
            )
        if found.setdefault(wavelength, column) != column:
            raise InputError(
                f"{table.name}: columns {found[wavelength]!r} and {column!r} have the same "
                "wavelength. Remove one."
            )
    return found


def _is_text(table: Table, column: str) -> bool:
    """Dates, and words that differ in every row or in none, cannot be a setting of the runs."""
    cells = [cell for cell in table.text(column) if cell.casefold() not in MISSING]
    if not cells or any(_NUMERIC.match(cell) and not _DATE.fullmatch(cell) for cell in cells):
        return False
    if len(set(cells)) in (1, len(cells)) or all(map(_DATE.fullmatch, cells)):
        return True
    raise InputError(
        f"{table.name}: column {column!r} holds words, such as {cells[0][:40]!r}. If it is a "
        "setting, number its values or fit each apart. If not, name it 'label' or 'note'."
    )


def _refuse_totals(table: Table, column: str) -> None:
    word = table.text(column)[-1]
    if word.casefold() in ("total", "sum", "mean", "average"):
        raise InputError(
            f"{table.where(len(table) - 1, column)}: a last row named {word!r} looks like a "
            "spreadsheet's summary. Remove it or, if it is a run, rename it."
        )
