"""A saved surrogate: ``model.npz`` holds all of it, ``summary.json`` is its report for readers."""

import dataclasses
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from exo_lib.errors import InputError
from exo_lib.output import write_json
from exo_lib.spectra.simulations import Simulations

if TYPE_CHECKING:
    from exo_lib.spectra.surrogate import Surrogate

FORMAT_VERSION = 1
_TABLE_ARRAYS = ("x", "y", "sd", "bounds", "rows", "failed")


class _Arrays(dict[str, np.ndarray]):
    def __missing__(self, name: str) -> np.ndarray:
        raise InputError(f"The model is damaged: it lacks {name!r}. Fit it again.")


def write_model(model: "Surrogate", folder: Path) -> None:
    """Write the model's two files into an existing folder."""
    fields = {f.name: getattr(model.table, f.name) for f in dataclasses.fields(model.table)}
    arrays = {f"table.{name}": fields.pop(name) for name in _TABLE_ARRAYS}
    arrays |= {f"model.{name}": value for name, value in model.arrays.items()}
    header = {
        "format_version": FORMAT_VERSION,
        "kind": model.kind,
        "table": fields,
        "report": model.report,
    }
    text = json.dumps(header, default=lambda value: value.tolist())
    np.savez(folder / "model.npz", allow_pickle=False, header=np.bytes_(text), **arrays)
    write_json({"format_version": FORMAT_VERSION, **model.report}, folder / "summary.json")


def read_model(
    folder: str | os.PathLike[str],
) -> tuple[str, Simulations, dict[str, np.ndarray], dict[str, Any]]:
    """Return a saved model's kind, table, arrays and report."""
    path = Path(folder, "model.npz")
    if not path.is_file():
        raise InputError(f"{folder}: no model.npz. Give a folder made by `exo-lib spectra fit`.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            stored = dict(archive)
        header = json.loads(stored["header"].item())
        if header["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"{path}: format {header['format_version']}, but this exo-lib reads format "
                f"{FORMAT_VERSION}. Upgrade exo-lib, or fit the model again."
            )
        fields = header["table"] | {name: stored[f"table.{name}"] for name in _TABLE_ARRAYS}
        fields |= {name: tuple(fields[name]) for name in ("parameters", "bins")}
        arrays = {name[6:]: value for name, value in stored.items() if name.startswith("model.")}
        return header["kind"], Simulations(**fields), _Arrays(arrays), header["report"]
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy raise many kinds for a damaged file
        raise InputError(f"{path}: the model is damaged ({error}). Fit it again.") from error
