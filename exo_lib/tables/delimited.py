"""Delimited text as people and spreadsheets save it. The standard library's csv parses it."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator

from exo_lib.errors import InputError
from exo_lib.tables.table import MISSING, Table, column_key, without_unit

_log = logging.getLogger(__name__)

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_WITHIN = 500  # lines

# A spreadsheet's error value starts like a comment, but stands in a row of data.
_COMMENT = re.compile(r'\s*("?#(?!N/A|[A-Z/0]+[!?]|#+"?[,;\t]\s*"?[-\d])|```)')
_DIGITS = re.compile(r"[-+−.]*\d[-+−.,;:/|\s\deE]*")
_UNIT = re.compile(r"[-=:]+|[(\[].*[)\]]|[^\d.\s][^.\s]{0,15}( [^.\s]{1,6})*")
_ESCAPED = re.compile(r"^'(?=[-=+@#])")

Row = tuple[int, list[str]]


def parse_delimited(text: str, name: str, expect: Callable[[str], bool] | None) -> Table:
    """Find the header and the separator, then read the rows beneath."""
    lines = text.split("\n")
    start, separator, header = _find_header(lines, name, expect)
    rows = list(_rows(lines, start + 1, separator, name))
    units: dict[str, str] = {}
    while len(rows) > 1 and _holds_units(rows[0][1]):
        line, cells = rows.pop(0)
        _log.info("%s: line %d holds units or a rule, not data.", name, line)
        stated = zip(header, (cell.strip("()[]-=: ") for cell in cells), strict=False)
        units |= {column: unit for column, unit in stated if unit}
    for line, cells in rows:
        if any(cells[len(header) :]) or (separator == " " and any(header[len(cells) :])):
            raise InputError(
                f"{name}, line {line}: {len(cells)} values under {len(header)} column names. "
                "Give each column one value, with quotes around any that holds the separator."
            )
        cells += [""] * (len(header) - len(cells))
    check_distinct([column for column in header if column], name)
    columns = {c: [cells[i] for _, cells in rows] for i, c in enumerate(header) if c}
    for index, column in enumerate(header):
        if not column and any(cells[index] for _, cells in rows):
            _log.warning("%s: column %d has no name, and is not used.", name, index + 1)
    return Table(name, columns, [line for line, _ in rows], units)


def check_distinct(columns: list[str], name: str) -> None:
    """Refuse a name that heads two columns."""
    for column, count in Counter(columns).items():
        if count > 1:
            raise InputError(f"{name}: {count} columns are named {column!r}. Rename or remove one.")


def _find_header(
    lines: list[str], name: str, expect: Callable[[str], bool] | None
) -> tuple[int, str, list[str]]:
    """Choose the line and separator that give the most expected names, then the fullest row.

    A comment line is a header only for want of a better one, as NumPy's ``savetxt`` writes.
    """
    head = [(i, line) for i, line in enumerate(lines[:HEADER_WITHIN]) if line.strip(",;|\t ")]
    plain = [line for _, line in head if not _COMMENT.match(line)]
    best, best_score = None, (False, False, 0, False, False, 0)
    for separator in SEPARATORS:
        widths = Counter(len(_split(line, separator)) for line in plain[:30])
        for index, line in head:
            commented = bool(_COMMENT.match(line))
            cells = _split(line.lstrip("# ") if commented else line, separator)
            filled = [cell for cell in cells if cell]
            numeric = sum(bool(_DIGITS.fullmatch(cell.split()[0])) for cell in filled)
            if numeric == len(filled) > 1 and not commented:
                break
            hits = sum(_expected(cell, expect) for cell in filled)
            fits = widths[len(cells)] >= max(widths.values(), default=1)
            if (numeric and not hits) or ((commented or separator == " ") and not fits):
                continue
            if separator == " " and any(cell.endswith(SEPARATORS) for cell in filled):
                continue
            score = (hits > 0, not commented, hits, len(filled) > 1, fits, len(filled))
            if filled and score > best_score:
                best, best_score = (index, separator, cells), score
    if best is None:
        raise InputError(f"{name}: found no row of column names. Put one above the data.")
    return best


def _expected(cell: str, expect: Callable[[str], bool] | None) -> bool:
    return expect is not None and bool(expect(cell) or expect(column_key(without_unit(cell))))


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([_even(line, separator)], **_dialect(separator)), [])
    except csv.Error:
        return []
    return [_ESCAPED.sub("", cell.strip()) for cell in cells]


def _dialect(separator: str) -> dict:
    return {"delimiter": separator, "skipinitialspace": True}


def _even(line: str, separator: str) -> str:
    return line.replace("\t", " ").strip() if separator == " " else line.rstrip(" ")


def _rows(lines: list[str], start: int, separator: str, name: str) -> Iterator[Row]:
    kept = ("" if _COMMENT.match(line) else _even(line, separator) for line in lines[start:])
    reader = csv.reader((line + "\n" for line in kept), strict=True, **_dialect(separator))
    line = start + 1
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield line, [_ESCAPED.sub("", c) if c[:1] == "'" else c for c in stripped]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. Check its quotation marks.") from None


def _holds_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return all(
        _UNIT.fullmatch(cell) and (cell.casefold() not in MISSING or "-" in cell) for cell in filled
    ) and not any(_DIGITS.fullmatch(cell) or cell.startswith("#") for cell in filled)
