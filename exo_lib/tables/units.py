"""Units as people write them above a column."""

import re
import unicodedata
from collections.abc import Mapping

from exo_lib.errors import InputError


def unit_key(unit: str) -> str:
    """The spelling by which units are compared: ``km s-1`` becomes ``km/s``."""
    plain = re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", unit).casefold())
    return re.sub(r"[.*]?s\^?[-−]1$", "/s", plain)


def unit_factor(unit: str, factors: Mapping[str, float], where: str) -> float:
    """Look a unit, or its plural, up in ``factors``, whose first entry is the usual unit."""
    key = unit_key(unit)
    for spelling in (key, key.removesuffix("s")):
        if spelling in factors:
            return factors[spelling]
    raise InputError(f"{where}: {unit!r} is no unit for this column. Use {next(iter(factors))}.")
