"""The one reader, and the one writer, of every table."""

from exo_lib.tables.files import TableSource, read_table, write_table
from exo_lib.tables.table import Table, column_key
from exo_lib.tables.units import unit_factor, unit_key

__all__ = [
    "Table",
    "TableSource",
    "column_key",
    "read_table",
    "unit_factor",
    "unit_key",
    "write_table",
]
