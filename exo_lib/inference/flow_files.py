"""Weights on disk: a NumPy archive of plain arrays with a JSON header, and never a pickle."""

import json
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.flow import Flow
from exo_lib.output import new_file

FORMAT_VERSION = 1
_SIZES = ("dimension", "features", "width", "depth")
Tree = TypeVar("Tree")


def write_arrays(path: str | Path, tree: Any, header: dict[str, Any], overwrite: bool) -> None:
    """Write the leaves of a pytree and a header, whole or not at all."""
    text = json.dumps({"format_version": FORMAT_VERSION, **header})
    with new_file(path, overwrite) as temporary, open(temporary, "wb") as file:
        np.savez(file, *map(np.asarray, jax.tree.leaves(tree)), header=text)


def read_arrays(path: str | Path) -> tuple[list[np.ndarray], dict[str, Any]]:
    """Return the leaves and the header that :func:`write_arrays` wrote."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(str(archive["header"]))
            version = header["format_version"]
            leaves = [archive[f"arr_{index}"] for index in range(len(archive) - 1)]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as network weights ({error}). Restore it or train again."
        ) from error
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, but this exo-lib reads version "
            f"{FORMAT_VERSION}. Upgrade exo-lib or train again."
        )
    return leaves, header


def fill(template: Tree, leaves: list[np.ndarray], path: str | Path) -> Tree:
    """Return ``template`` holding the leaves read from ``path``, if they fit it."""
    expected, structure = jax.tree.flatten(template)
    fits = [(x.shape, x.dtype) for x in leaves] == [(x.shape, x.dtype) for x in expected]
    if not (fits and all(np.isfinite(x).all() for x in leaves)):
        raise InputError(f"{path} holds damaged weights. Restore it or train again.")
    return jax.tree.unflatten(structure, leaves)


def save_flow(
    flow: Flow, path: str | Path, *, notes: dict[str, Any] | None = None, overwrite: bool = False
) -> None:
    """Save a flow, with any JSON ``notes`` on how it was made."""
    sizes = {name: getattr(flow, name) for name in _SIZES}
    write_arrays(path, flow, {**sizes, "notes": notes or {}}, overwrite)


def load_flow(path: str | Path) -> Flow:
    """Load a flow that :func:`save_flow` saved."""
    leaves, header = read_arrays(path)
    dimension, features, width, depth = sizes = [header.get(name, 0) for name in _SIZES]
    # Check the stated sizes against what the file holds before allocating a network for them.
    stated = all(isinstance(size, int) and size > 0 for size in sizes)
    if not stated or width * (dimension + features + width * depth) > sum(x.size for x in leaves):
        raise InputError(f"{path} does not hold a flow. Give a file that save_flow wrote.")
    return fill(Flow(dimension, features, width=width, depth=depth), leaves, path)
