"""Read priors and model options from a TOML file. Angles there are in degrees."""

import math
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from exo_lib.errors import InputError
from exo_lib.orbits.parameters import KINDS
from exo_lib.orbits.priors import Fixed, LogUniform, Normal, Prior, Sine, Uniform

_FORMS: dict[str, tuple[Callable[..., Prior], list[str]]] = {
    "uniform": (Uniform, ["low", "high"]),
    "log_uniform": (LogUniform, ["low", "high"]),
    "sine": (Sine, ["low", "high"]),
    "normal": (Normal.of, ["mean", "sd"]),
    "truncated_normal": (Normal.of, ["mean", "sd", "low", "high"]),
    "fixed": (Fixed, ["value"]),
}
_OPTIONS = {"tau_epoch": (int, float), "velocity_frame": (str,), "reference_instrument": (str,)}


def read_config(path: str | Path) -> dict[str, Any]:
    """Return the keywords for :func:`fit_orbit` that a configuration file sets."""
    try:
        content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}.") from None
    types = _OPTIONS | {"priors": (dict,)}
    for key, value in content.items():
        if key not in types:
            raise InputError(f"{path}: unknown key {key!r}. The keys are {', '.join(types)}.")
        if type(value) not in types[key]:
            wanted = {int: "number", str: "quoted name", dict: "table"}[types[key][0]]
            raise InputError(f"{path}: {key!r} must be a {wanted}.")
    priors: dict[str, Prior] = {}
    for label, entry in content.get("priors", {}).items():
        # TOML reads ecc.2 = {...} as a table within a table.
        nested = isinstance(entry, dict) and entry and all(type(v) is dict for v in entry.values())
        entries = {f"{label}.{k}": v for k, v in entry.items()} if nested else {label: entry}
        priors |= {name: _prior(f"{path}: priors.{name}", name, e) for name, e in entries.items()}
    return content | {"priors": priors}


def _prior(where: str, label: str, entry: Any) -> Prior:
    name = label.partition(".")[0]
    if name not in KINDS:
        raise InputError(f"{where}: unknown parameter. The parameters are {', '.join(KINDS)}.")
    if not (isinstance(entry, dict) and len(entry) == 1 and entry.keys() <= _FORMS.keys()):
        raise InputError(
            f"{where}: cannot read {entry!r}. Write one of {', '.join(_FORMS)} with its numbers, "
            "as in { uniform = [0, 1] }."
        )
    ((form, numbers),) = entry.items()
    build, arguments = _FORMS[form]
    numbers = numbers if isinstance(numbers, list) else [numbers]
    if len(numbers) != len(arguments) or any(type(x) not in (int, float) for x in numbers):
        raise InputError(f"{where}: {form} takes the numbers [{', '.join(arguments)}].")
    return build(*map(math.radians if KINDS[name].unit == "rad" else float, numbers))
