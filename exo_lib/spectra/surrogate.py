"""What every surrogate of a simulator can do."""

import abc
import dataclasses
import os
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from exo_lib.errors import InputError
from exo_lib.output import new_folder
from exo_lib.spectra.batch import Belief, choose_batch
from exo_lib.spectra.points import read_points
from exo_lib.spectra.simulations import Simulations
from exo_lib.spectra.storage import write_model

if TYPE_CHECKING:
    import jax

MAX_SUGGESTIONS = 1000
_SAME_POINT = 1e-6  # of each parameter's range


class Forward(Protocol):
    """A surrogate as a JAX pytree, for use inside a compiled likelihood."""

    @property
    def correlation(self) -> "jax.Array":
        """Correlation of the surrogate's errors between bins, ``(bin, bin)``."""
        ...

    def __call__(self, points: "jax.Array") -> "tuple[jax.Array, jax.Array]":
        """Map ``(parameter, count)`` values in the table's units to ``(bin, count)`` mean, sd."""
        ...


@dataclasses.dataclass(frozen=True)
class Surrogate(abc.ABC):
    """A fitted model of a simulator. Make one with `fit` or `load`.

    Attributes:
        table: The runs that it was fitted to.
        arrays: Everything fitted, as plain arrays.
        report: Settings and diagnostics, as written to ``summary.json``.
    """

    kind: ClassVar[str]

    table: Simulations = dataclasses.field(repr=False)
    arrays: dict[str, np.ndarray] = dataclasses.field(repr=False)
    report: dict[str, Any] = dataclasses.field(repr=False)

    @abc.abstractmethod
    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map unchecked ``(point, parameter)`` values to ``(point, bin)`` mean and sd."""

    @abc.abstractmethod
    def candidates(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return ``(point, parameter)`` values from which ``count`` runs can be chosen well."""

    @abc.abstractmethod
    def belief(self, x: np.ndarray) -> Belief:
        """Return the joint uncertainty at ``(point, parameter)`` values."""

    @abc.abstractmethod
    def forward(self) -> Forward:
        """Return the model as a pytree. Call it under double precision."""

    @property
    def converged(self) -> bool:
        """Whether the fit finished."""
        return bool(self.report.get("converged", True))

    def choose(self, x: np.ndarray, count: int) -> np.ndarray:
        """Return the indices of the ``count`` most informative rows of ``x``, best first."""
        return choose_batch(self.belief(x), count)

    def predict(self, points: Any) -> pd.DataFrame:
        """Predict spectra: the parameters, then ``bin_<micron>`` and ``sd_<micron>`` columns.

        Args:
            points: A path, DataFrame, mapping or array of parameter values within the bounds.
        """
        x = read_points(points, self.table)
        columns = [f"{prefix}_{label}" for prefix in ("bin", "sd") for label in self.table.bins]
        spectra = pd.DataFrame(np.hstack(self.moments(x)), columns=columns)
        return pd.concat([self.table.frame(x), spectra], axis=1)

    def uncertainty(self, points: Any) -> pd.DataFrame:
        """Return the parameters with the predictive ``variance`` and ``entropy``, summed over bins.

        The entropy, in nats, is that of independent Gaussians with each bin's variance.
        """
        x = read_points(points, self.table)
        variance = self.moments(x)[1] ** 2
        with np.errstate(divide="ignore"):
            entropy = 0.5 * (1 + np.log(2 * np.pi * variance)).sum(axis=1)
        totals = pd.DataFrame({"variance": variance.sum(axis=1), "entropy": entropy})
        return pd.concat([self.table.frame(x), totals], axis=1)

    def suggest(self, count: int = 1, *, candidates: Any = None, seed: int = 0) -> pd.DataFrame:
        """Choose the runs to make next, best first. None repeats a run, finished or failed.

        Args:
            count: How many runs.
            candidates: Points to choose among, as for `predict`; anywhere in bounds by default.
            seed: For the default candidates.
        """
        if not 1 <= count <= MAX_SUGGESTIONS:
            raise InputError(f"Ask for 1 to {MAX_SUGGESTIONS} runs at a time, not {count}.")
        if candidates is None:
            x = self.candidates(count, np.random.default_rng(seed))
        else:
            x = read_points(candidates, self.table)
        x = self._untried(x)
        if len(x) < count:
            raise InputError(
                f"Only {len(x)} candidates differ from each other and from the table's runs, and "
                f"{count} were asked for. Give more candidates or ask for fewer."
            )
        return self.table.frame(x[self.choose(x, count)])

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model to a new folder, whole or not at all."""
        with new_folder(folder, overwrite) as staging:
            write_model(self, staging)

    def _untried(self, x: np.ndarray) -> np.ndarray:
        from scipy.spatial import KDTree

        unit = self.table.to_unit(x)
        first = np.sort(np.unique(np.round(unit / _SAME_POINT), axis=0, return_index=True)[1])
        tried = KDTree(self.table.to_unit(np.vstack([self.table.x, self.table.failed])))
        distance, _ = tried.query(unit[first], p=np.inf, distance_upper_bound=_SAME_POINT)
        return x[first[np.isinf(distance)]]
