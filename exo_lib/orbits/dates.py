"""Dates as astronomers write them, turned into Modified Julian Dates."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from exo_lib.errors import InputError
from exo_lib.tables import Table, read_table

_log = logging.getLogger(__name__)

DATE_FORMATS = ("mjd", "jd", "year", "day-first", "month-first", "excel")
JD_OF_MJD_ZERO = 2_400_000.5
EARLIEST, LATEST = -94_553.0, 416_787.0  # the years 1600 and 3000

_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)
_MJD_OF_1900, _MJD_OF_EXCEL_ZERO = 15_020.0, 15_018.0
_NUMBER = re.compile(r"[-+−]?[\d\s]*[.,]?\d*([eE][-+]?\d+)?|[\d,]+(\.\d*)?")
_COMPACT = re.compile(r"((?:1[6-9]|2\d)\d\d[01]\d[0-3]\d)(\.0)?")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/. ])(\d{1,2})\2(\d{4})\b")
_DAY_FRACTION = re.compile(r"(\d{4}[-/ ]+\w+\.?[-/ ]+\d{1,2})(\.\d+)")
_JULIAN_NAME = re.compile(r"(?<![a-z])[bh]?jd(?![a-z])", re.IGNORECASE)
_SUBTRACTED = re.compile(r"(?:[-−–]|minus)\s*(2[, ]?4\d\d[, ]?\d{3}(?:\.\d+)?)")
_OBSERVED = (-39_782.0, 106_332.0)  # the years 1750 and 2150
_NAME_IT = "name the column for what was subtracted, as in BJD-2457000"
# Where a whole column is more likely something else than Modified Julian Dates.
_LOOKALIKES = {
    (0, _MJD_OF_1900): f"Julian Dates less 2450000, or the like: {_NAME_IT}",
    (36_526, 47_850): "a spreadsheet's day numbers: pass --date-format excel",
}
_NAMES = {
    "mjd": "Modified Julian Dates",
    "jd": "Julian Dates",
    "year": "decimal (Julian) years",
    "excel": "spreadsheet day numbers",
    "calendar": "calendar dates",
}


def mjd_to_year(mjd: np.ndarray | float) -> np.ndarray:
    """Julian years, in which 2000.0 is noon on 1 January 2000."""
    return 2000.0 + (np.asarray(mjd) - 51_544.5) / 365.25


def year_to_mjd(year: np.ndarray | float) -> np.ndarray:
    """The inverse of :func:`mjd_to_year`."""
    return 51_544.5 + (np.asarray(year) - 2000.0) * 365.25


def mjd_to_iso(mjd: float) -> str:
    """The UTC date, with the time to the second unless it is midnight."""
    moment = _MJD_ZERO + timedelta(seconds=round(float(mjd) * 86_400))
    return moment.strftime("%Y-%m-%dT%H:%M:%S").removesuffix("T00:00:00")


def read_dates(dates: Iterable[object] | str | float, date_format: str | None = None) -> np.ndarray:
    """Modified Julian Dates of strings, numbers or datetimes, read as a table's epochs are."""
    values = [dates] if isinstance(dates, str) or not isinstance(dates, Iterable) else list(dates)
    if not values:
        raise InputError("No dates were given. Give at least one, such as 2030-01-31.")
    table = read_table({"date": [str(value) for value in values]})
    return _convert(replace(table, name="the dates", row_word="item"), "date", date_format)[0]


def read_epochs(table: Table, column: str, date_format: str | None = None) -> np.ndarray:
    """One column as Modified Julian Dates, with a notice of how it was read."""
    epochs, kinds = _convert(table, column, date_format)
    if date_format not in _NAMES:
        for row in np.flatnonzero((kinds == "year") & (epochs != epochs.clip(*_OBSERVED))):
            raise InputError(
                f"{table.where(row, column)}: {table.text(column)[row]} is an unlikely year. If "
                f"these are shortened Julian Dates, {_NAME_IT}; else pass --date-format year."
            )
        how = " and ".join(_NAMES[kind] for kind in np.unique(kinds))
        first, last = mjd_to_iso(epochs.min())[:10], mjd_to_iso(epochs.max())[:10]
        _log.info("%s: dates read as %s, from %s to %s.", table.name, how, first, last)
    return epochs


def _convert(table: Table, column: str, date_format: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the Modified Julian Dates, and the kind of date that each row held."""
    if date_format not in (None, *DATE_FORMATS):
        raise InputError(f"{date_format!r} is no date format. Use {', '.join(DATE_FORMATS)}.")
    texts = table.text(column)
    written = np.array([bool(_COMPACT.fullmatch(t)) or not _NUMBER.fullmatch(t) for t in texts])
    numeric = ["" if is_text else text for text, is_text in zip(texts, written, strict=True)]
    numbers = replace(table, cells={**table.cells, column: numeric}).numbers(column)
    for row in np.flatnonzero(np.isnan(numbers) & ~written):
        raise InputError(f"{table.where(row, column)}: no date. Give one, or remove the row.")

    if date_format not in _NAMES or date_format == "jd":
        numbers = _whole_julian_dates(numbers, table, column)
    kinds = np.where(written, "calendar", _kinds(numbers, table, column, date_format))
    epochs = np.select(
        [kinds == "jd", kinds == "year", kinds == "excel"],
        [numbers - JD_OF_MJD_ZERO, year_to_mjd(numbers), numbers + _MJD_OF_EXCEL_ZERO],
        numbers,
    )
    day_first = _day_first(texts, table, column, date_format)
    for row in np.flatnonzero(written):
        epochs[row] = _calendar(texts[row], day_first, table.where(row, column))
    for row in np.flatnonzero((epochs < EARLIEST) | (epochs > LATEST)):
        raise InputError(
            f"{table.where(row, column)}: among {_NAMES[kinds[row]]}, {texts[row]} is outside the "
            "years 1600 to 3000. Correct it, or say how dates are written with --date-format."
        )
    return epochs, kinds


def _whole_julian_dates(numbers: np.ndarray, table: Table, column: str) -> np.ndarray:
    """Add back what a heading like ``BJD-2457000`` says was subtracted."""
    heading, short = f"{column} {table.unit(column)}", numbers < 2e6
    if match := _SUBTRACTED.search(f"{heading} {table.descriptions.get(column, '')}"):
        return numbers + short * float(re.sub("[, ]", "", match[1]))
    if _JULIAN_NAME.search(heading) and "mjd" not in heading.casefold() and short.any():
        raise InputError(
            f"{table.where(short.argmax(), column)}: {numbers[short][0]:g} is no whole Julian "
            f"Date. Either {_NAME_IT}, or pass --date-format mjd if these are Modified ones."
        )
    return numbers


def _kinds(numbers: np.ndarray, table: Table, column: str, stated: str | None) -> np.ndarray:
    """Tell years from the Modified Julian Dates of 1863 and 1864 by the company that they keep."""
    if stated in _NAMES:
        return np.full(len(numbers), stated)
    julian, yearlike = numbers > 2e6, (numbers >= 1600) & (numbers <= 3000)
    others = numbers[~np.isnan(numbers) & ~julian & ~yearlike]
    if not others.size:
        return np.where(julian, "jd", "year")
    for (low, high), rival in _LOOKALIKES.items():
        if ((numbers >= low) & (numbers < high)).all():
            raise InputError(
                f"{table.where(0, column)}: {numbers[0]:g} and the rest may be {rival}. "
                "If they are Modified Julian Dates, pass --date-format mjd."
            )
    if others.min() > _MJD_OF_1900:
        for row in np.flatnonzero(yearlike & (numbers > 1750) & (numbers < 2200)):
            raise InputError(
                f"{table.where(row, column)}: {numbers[row]:g} looks like a year, but other rows "
                "hold Modified Julian Dates. Write all alike or, if it is one, pass "
                "--date-format mjd."
            )
    return np.where(julian, "jd", "mjd")


def _day_first(texts: list[str], table: Table, column: str, stated: str | None) -> bool:
    """Settle the order of dates like 01/02/2024, for the whole column at once."""
    if stated in ("day-first", "month-first"):
        return stated == "day-first"
    found = {
        row: (int(match[1]), int(match[3]))
        for row, text in enumerate(texts)
        if (match := _YEAR_LAST.match(text))
    }
    if any(max(pair) > 12 for pair in found.values()):
        return any(first > 12 for first, _ in found.values())
    for row, (first, second) in found.items():
        if first != second:
            raise InputError(
                f"{table.where(row, column)}: {texts[row]!r} could have the day or the month "
                "first. Pass --date-format day-first or month-first, or write YYYY-MM-DD."
            )
    return True


def _calendar(text: str, day_first: bool, where: str) -> float:
    plain, fraction = text, 0.0
    if match := _COMPACT.fullmatch(text):
        plain = match[1]
    elif match := _YEAR_LAST.match(text):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        plain = f"{match[4]}-{month:0>2}-{day:0>2}{text[match.end() :]}"
    elif match := _DAY_FRACTION.fullmatch(text):
        plain, fraction = match[1], float(match[2])
    try:
        moment = _parse(plain)
    except (ValueError, OverflowError):
        raise InputError(
            f"{where}: {text[:40]!r} is not a complete date. Write YYYY-MM-DD, a (Modified) "
            "Julian Date or a decimal year."
        ) from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _MJD_ZERO) / timedelta(days=1) + fraction


def _parse(text: str) -> datetime:
    """dateutil fills gaps and swaps fields to make any text fit; accept neither."""
    from dateutil import parser

    year = re.search(r"(?<![\d.:])\d{4}", text)
    if year is None:
        raise ValueError(text)
    if (match := re.match(r"\d{4}[-/. ](\d+)", text)) and int(match[1]) > 12:
        raise ValueError(text)
    one, other = (parser.parse(text, default=datetime(n, n, n), tzinfos=_zone) for n in (1, 3))
    if one != other or one.year != int(year[0]):
        raise ValueError(text)
    return one


def _zone(name: str | None, offset: int | None) -> int:
    if offset is None and name not in (None, "UT", "TT", "TDB"):
        raise ValueError(name)
    return offset or 0
