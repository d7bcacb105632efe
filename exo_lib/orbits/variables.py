"""Between a model's values by key and a posterior's named variables."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from exo_lib.orbits.parameters import KINDS, Key

#: Units and further dimensions of the variables that follow from the parameters.
DERIVED = {"msini": ("Msun", "companion"), "mutual_inclination": ("rad", "pair")}


def _labels(labels: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """Return the dimensions that a posterior has. One companion needs none."""
    pairs = [f"{a}-{b}" for a, b in itertools.combinations(labels["companion"], 2)]
    several = {"companion": labels["companion"], "pair": pairs} if pairs else {}
    return several | ({"instrument": labels["instrument"]} if labels["instrument"] else {})


def mutual_inclination(first: np.ndarray, second: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Return the angle between orbits of these inclinations, whose nodes differ by ``turn``."""
    cosine = np.cos(first) * np.cos(second) + np.sin(first) * np.sin(second) * np.cos(turn)
    return np.arccos(cosine.clip(-1, 1))


def to_variables(
    values: Mapping[Key, np.ndarray], labels: Mapping[str, list[Any]]
) -> dict[str, np.ndarray]:
    """Stack each parameter along a last axis, with NaN for instruments that do not have it."""
    coords, variables = _labels(labels), {}
    absent = np.full_like(values["plx", 0], np.nan)
    for name, kind in KINDS.items():
        if any(key[0] == name for key in values):
            count = len(coords.get(kind.dimension or "", ()))
            columns = [values.get((name, index), absent) for index in range(count)]
            variables[name] = np.stack(columns, axis=-1) if count else values[name, 0]
    if "m0" in variables:
        masses = (value for key, value in values.items() if key[0] == "mass")
        variables["mtot"] = variables["m0"] + sum(masses)
        variables["msini"] = variables["mass"] * np.sin(variables["inc"])
    if "pair" in coords:
        first, second = np.triu_indices(len(coords["companion"]), 1)
        inc, pan = variables["inc"], variables["pan"]
        turn = pan[..., first] - pan[..., second]
        variables["mutual_inclination"] = mutual_inclination(
            inc[..., first], inc[..., second], turn
        )
    return variables


def describe_variables(names: list[str], labels: Mapping[str, list[Any]]) -> dict[str, Any]:
    """Return the ``dims``, ``coords`` and ``units`` of a result with these variables."""
    coords = _labels(labels)
    kinds = {name: (kind.unit, kind.dimension) for name, kind in KINDS.items()} | DERIVED
    return {
        "dims": {name: (kinds[name][1],) for name in names if kinds[name][1] in coords},
        "coords": coords,
        "units": {name: kinds[name][0] for name in names if kinds[name][0]},
    }


def to_values(variables: Mapping[str, np.ndarray], rows: Any) -> dict[Key, np.ndarray]:
    """Return the parameters of some draws, from variables of shape ``(chain, draw, ...)``."""
    values: dict[Key, np.ndarray] = {}
    for name in KINDS.keys() & variables.keys() - ({"mtot"} if "m0" in variables else set()):
        array = variables[name]
        columns = array.reshape(array.shape[0] * array.shape[1], -1)[rows].T
        values |= {(name, k): c for k, c in enumerate(columns) if not np.isnan(c).all()}
    return values
