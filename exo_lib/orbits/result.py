"""A fitted orbit: its posterior together with the data, and what follows from the two."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from exo_lib.errors import InputError
from exo_lib.inference.result import Fitted, Result
from exo_lib.orbits.observations import Observations
from exo_lib.orbits.parameters import ELEMENTS, Key
from exo_lib.orbits.problem import Dataset
from exo_lib.orbits.variables import describe_variables, to_values, to_variables
from exo_lib.output import PathLike, write_json

if TYPE_CHECKING:
    import pandas

    from exo_lib.orbits.terms.base import Residuals


@dataclass(frozen=True, repr=False)
class OrbitFit(Fitted):
    """What :func:`fit_orbit` returns."""

    data: Dataset
    result: Result

    @classmethod
    def from_values(
        cls,
        data: Dataset,
        values: dict[Key, np.ndarray],
        result: Result,
        instruments: list[str],
    ) -> "OrbitFit":
        """Put parameters of shape ``(chain, draw)`` in place of a result's draws."""
        labels: dict[str, list[Any]] = {
            "companion": list(data.observations.objects),
            "instrument": instruments,
        }
        draws = to_variables(values, labels)
        return cls(data, replace(result, draws=draws, **describe_variables(list(draws), labels)))

    @property
    def observations(self) -> Observations:
        """The measurements that were fitted."""
        return self.data.observations

    @property
    def instruments(self) -> list[str]:
        """The instruments that have parameters."""
        return self.result.coords.get("instrument", [])

    def values(self, count: int | None = None) -> dict[Key, np.ndarray]:
        """Return up to ``count`` evenly spaced draws, by name and index, as in ``("sma", 0)``."""
        total = self.result.log_likelihood.size
        rows = np.linspace(0, total - 1, min(count or total, total)).astype(int)
        return to_values(self.result.draws, rows)

    def best(self) -> dict[Key, np.ndarray]:
        """Return the draw of highest likelihood, in the form of :meth:`values`."""
        return to_values(self.result.draws, [self.result.log_likelihood.argmax()])

    def predict(
        self, epochs: np.ndarray, values: dict[Key, np.ndarray] | None = None
    ) -> dict[str, np.ndarray]:
        """Return ``ra``, ``dec`` and ``rv`` as ``(companion, epoch, draw)`` on these dates (MJD).

        With fitted masses there are ``star_ra``, ``star_dec`` and ``star_rv`` too. The default
        ``values`` are 2,048 draws.
        """
        from exo_lib.orbits import forward

        return forward.predict(self.data, values or self.values(2048), epochs)

    def residuals(self, values: dict[Key, np.ndarray] | None = None) -> "dict[str, Residuals]":
        """Return the likelihood's own residuals and errors as ``(row, ..., draw)``.

        The kinds are ``positions``, ``companion_velocities``, ``star_velocities`` and
        ``proper_motions``. The default ``values`` are the best draw.
        """
        from exo_lib.orbits import forward

        return forward.residuals(self.data, self.instruments, values or self.best())

    def table(self) -> "pandas.DataFrame":
        """Return each parameter's median and 68% interval, in degrees and years."""
        import pandas

        from exo_lib.orbits.report import summarise

        return pandas.DataFrame(summarise(self)).set_index("parameter")

    def write(self, folder: PathLike) -> None:
        """Write the fit's files into an existing folder."""
        self.result.write(folder)
        write_json(self.data.to_json(), Path(folder) / "data.json")

    @classmethod
    def load(cls, folder: PathLike) -> "OrbitFit":
        """Read a saved fit."""
        result = Result.load(folder)
        if not result.draws.keys() >= {*ELEMENTS, "plx", "mtot"}:
            raise InputError(f"{folder} holds no orbits. Give a folder that `orbit fit` wrote.")
        try:
            data = Dataset.from_json(json.loads((Path(folder) / "data.json").read_bytes()))
        except (OSError, KeyError, ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{folder} holds no whole orbit fit ({error}). Fit again.") from error
        return cls(data, result)

    def __repr__(self) -> str:
        from exo_lib.orbits.report import format_report

        return format_report(self)
