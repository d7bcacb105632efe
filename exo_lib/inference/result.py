"""A posterior and its summary: what every sampler returns, and how it is stored."""

import abc
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from exo_lib import __version__
from exo_lib.errors import InputError
from exo_lib.output import PathLike, new_folder, write_json

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1
_SAMPLE_DIMS = ("chain", "draw")
_STATUS = {True: "converged", False: "not converged", None: "approximate"}
_REQUIRED = [
    "converged",
    "ess",
    "r_hat",
    "mean_log_likelihood",
    "log_evidence",
    "log_evidence_error",
    "method",
    "seconds",
    "burn_in_evaluations",
]


def new_summary(**values: Any) -> dict[str, Any]:
    """Return a summary with every standard key, ``None`` where not given, and the versions."""
    import jax

    versions = {"exo_lib": __version__, "jax": jax.__version__, "numpy": np.__version__}
    return dict.fromkeys(_REQUIRED) | values | {"versions": versions}


@dataclass(frozen=True)
class Result:
    """Posterior draws, with a verdict on them.

    ``draws`` maps each name to an array of shape ``(chain, draw, ...)``, where chains are
    independent runs. ``dims`` names a variable's further axes and ``coords`` labels them.
    """

    draws: dict[str, np.ndarray] = field(repr=False)
    log_likelihood: np.ndarray = field(repr=False)
    summary: dict[str, Any]
    dims: dict[str, tuple[str, ...]] = field(default_factory=dict)
    coords: dict[str, list[Any]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)

    @property
    def converged(self) -> bool | None:
        """Whether the draws met the stopping rule; ``None`` for an approximate method."""
        return self.summary["converged"]

    @property
    def status(self) -> str:
        """The verdict in words."""
        return _STATUS[self.converged]

    @property
    def posterior(self) -> "xarray.Dataset":
        """The draws as a dataset that ArviZ accepts."""
        import xarray

        variables = {
            name: (self._dims_of(name), values, self._attributes_of(name))
            for name, values in self.draws.items()
        }
        return xarray.Dataset(variables, self._all_coords(), {"status": self.status})

    def write(self, folder: PathLike) -> None:
        """Write ``posterior.nc`` and ``summary.json`` into an existing folder."""
        # h5netcdf directly: importing xarray would take as long as sampling does.
        import h5netcdf
        import h5py

        with h5netcdf.File(Path(folder) / "posterior.nc", "w") as file:
            file.attrs["format_version"] = FORMAT_VERSION
            group = file.create_group("posterior")
            group.attrs["status"] = self.status
            coords = self._all_coords()
            group.dimensions = {name: len(labels) for name, labels in coords.items()}
            for name, labels in coords.items():
                text = isinstance(labels[0], str)
                data = np.asarray(labels, h5py.string_dtype() if text else None)
                group.create_variable(name, (name,), data.dtype, data=data)
            for name, values in self.draws.items():
                variable = _store(group, name, self._dims_of(name), values)
                variable.attrs.update(self._attributes_of(name))
            stats = file.create_group("sample_stats")
            stats.dimensions = dict(zip(_SAMPLE_DIMS, self.log_likelihood.shape, strict=True))
            _store(stats, "total_log_likelihood", _SAMPLE_DIMS, self.log_likelihood)
        write_json(self.summary | {"format_version": FORMAT_VERSION}, Path(folder) / "summary.json")

    @classmethod
    def load(cls, folder: PathLike) -> "Result":
        """Read what :meth:`write` stored."""
        for name in ("summary.json", "posterior.nc"):
            if not (Path(folder) / name).is_file():
                raise InputError(f"{folder} holds no {name}. Give the folder that a fit wrote.")
        try:
            summary = json.loads((Path(folder) / "summary.json").read_bytes())
            version = summary.pop("format_version")
            if version <= FORMAT_VERSION:
                if summary["converged"] not in _STATUS:
                    raise ValueError("its verdict is neither true, false nor null")
                return cls._read(Path(folder) / "posterior.nc", summary)
        except Exception as error:  # HDF5 raises many kinds for a damaged file
            raise InputError(f"{folder} holds a damaged result ({error}). Fit again.") from error
        raise InputError(f"{folder} was written by a newer exo-lib. Upgrade to read it.")

    @classmethod
    def _read(cls, path: Path, summary: dict[str, Any]) -> "Result":
        import h5netcdf

        with h5netcdf.File(path, "r", decode_vlen_strings=True) as file:
            group = file["posterior"]
            variables = {k: v for k, v in group.variables.items() if k not in group.dimensions}
            return cls(
                {name: variable[...] for name, variable in variables.items()},
                file["sample_stats/total_log_likelihood"][...],
                {key: summary[key] for key in _REQUIRED} | summary,
                {k: v.dimensions[2:] for k, v in variables.items() if v.ndim > 2},
                {k: group[k][...].tolist() for k in group.dimensions if k not in _SAMPLE_DIMS},
                {k: v.attrs["units"] for k, v in variables.items() if "units" in v.attrs},
            )

    def _dims_of(self, name: str) -> tuple[str, ...]:
        unnamed = tuple(f"{name}_dim_{axis}" for axis in range(self.draws[name].ndim - 2))
        return _SAMPLE_DIMS + self.dims.get(name, unnamed)

    def _attributes_of(self, name: str) -> dict[str, str]:
        return {"units": self.units[name]} if name in self.units else {}

    def _all_coords(self) -> dict[str, Any]:
        return {
            dim: self.coords[dim] if dim in self.coords else np.arange(size)
            for name, values in self.draws.items()
            for dim, size in zip(self._dims_of(name), values.shape, strict=True)
        }


def _store(group: Any, name: str, dims: tuple[str, ...], values: np.ndarray) -> Any:
    """Add a variable with a checksum for each chain, so that damage cannot pass for a draw."""
    chunks = (1, *values.shape[1:])
    return group.create_variable(name, dims, data=values, chunks=chunks, fletcher32=True)


class Fitted(abc.ABC):
    """What an orbit fit and a retrieval share: a :class:`Result`, and a folder to save it in."""

    result: Result

    @property
    def posterior(self) -> "xarray.Dataset":
        """The draws as a dataset that ArviZ accepts. Angles are in radians."""
        return self.result.posterior

    @property
    def summary(self) -> dict[str, Any]:
        """Diagnostics, the evidence and the settings, as in ``summary.json``."""
        return self.result.summary

    @property
    def converged(self) -> bool | None:
        """Whether the draws met the stopping rule; ``None`` for an approximate method."""
        return self.result.converged

    @abc.abstractmethod
    def write(self, folder: PathLike) -> None:
        """Write the files into an existing folder."""

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write to a new folder, whole or not at all."""
        with new_folder(folder, overwrite) as staging:
            self.write(staging)
