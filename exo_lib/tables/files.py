"""Tables from files and from memory, and tables to files."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from exo_lib.errors import InputError
from exo_lib.output import new_file
from exo_lib.tables.delimited import check_distinct, parse_delimited
from exo_lib.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Table"

MAX_BYTES = 200 * 2**20


def read_table(source: TableSource, *, expect: Callable[[str], bool] | None = None) -> Table:
    """Read a file, a DataFrame, an astropy table or a mapping of columns.

    A file is UTF-8 text of up to 200 MB: delimited, ECSV or a journal's machine-readable table.
    ``expect`` says whether a column's name is one that the caller knows, which tells the header
    from titles above it.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        table = _read_file(Path(source), expect)
    elif hasattr(source, "keys"):
        table = from_columns(source, "the table")
    else:
        raise InputError(
            f"A table is a path, a DataFrame or a mapping of columns, not {type(source).__name__}."
        )
    if not len(table):
        raise InputError(f"{table.name}: no rows of data. Put them beneath the column names.")
    return table


def write_table(
    frame: "pd.DataFrame", path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    """Write a CSV file whole or not at all. Text that looks like a formula gets an apostrophe."""
    safe = frame.rename(columns=_as_text)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(_as_text)
    text = safe.to_csv(index=False, lineterminator="\n")
    with new_file(path, overwrite) as temporary:
        # Excel needs the byte-order mark to show accents.
        temporary.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig")


def from_columns(source: Any, name: str) -> Table:
    """Wrap anything that maps names to columns."""
    keys = list(source.keys())
    check_distinct([str(key).strip() for key in keys], name)
    cells = {str(key).strip(): _column(source[key], f"{name}, column {key!r}") for key in keys}
    lengths = {len(column) for column in cells.values()}
    if len(lengths) > 1:
        raise InputError(f"{name}: its columns differ in length. Give each one value a row.")
    units, descriptions = (
        {str(key).strip(): str(getattr(source[key], what, None) or "") for key in keys}
        for what in ("unit", "description")
    )
    rows = range(1, max(lengths, default=0) + 1)
    return Table(name, cells, rows, units, "data row", descriptions)


def _column(values: Any, name: str) -> np.ndarray | list[str]:
    if hasattr(values, "jd1") and values.format not in ("jd", "mjd"):  # an astropy Time
        values = values.isot
    array = np.atleast_1d(np.asarray(values))
    if array.ndim != 1:
        raise InputError(f"{name}: has shape {array.shape}. Give one value a row.")
    masked = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    if array.dtype.kind in ("fiu" if masked is None else "f"):  # a float cannot hold a Gaia number
        return array if masked is None else np.where(masked, np.nan, array)
    texts = [(v.decode() if isinstance(v, bytes) else str(v)).strip() for v in array]
    blank = np.isin(texts, ["nan", "None", "<NA>", "NaT"]) if masked is None else masked
    return ["" if empty else text for text, empty in zip(texts, blank, strict=True)]


def _read_file(path: Path, expect: Callable[[str], bool] | None) -> Table:
    try:
        with path.open(encoding="utf-8-sig") as file:
            oversized = os.fstat(file.fileno()).st_size > MAX_BYTES
            text = "" if oversized else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a table.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    if oversized or len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for a table.")
    if not text.strip():
        raise InputError(f"{path}: the file is empty. Save the table again.")
    if text.startswith("# %ECSV"):
        return _read_with_astropy(text, "ascii.ecsv", str(path))
    if re.search(r"^Byte-by-byte Description", text[:20_000], re.MULTILINE | re.IGNORECASE):
        return _read_with_astropy(text, "ascii.mrt", str(path))
    return parse_delimited(text, str(path), expect)


def _read_with_astropy(text: str, kind: str, name: str) -> Table:
    from astropy.table import Table as AstropyTable

    try:
        table = AstropyTable.read(text.rstrip().split("\n"), format=kind)
    except Exception as error:  # astropy's parsers raise many kinds for a damaged file
        raise InputError(f"{name}: not a valid {kind[6:].upper()} table: {error}") from error
    return from_columns(table, name)


def _as_text(value: object) -> object:
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@", "#"))
    return f"'{value}" if risky else value
