"""What a retrieval returns, and how it is stored."""

import dataclasses
import os
from pathlib import Path

import numpy as np
import pandas as pd

from exo_lib.errors import InputError
from exo_lib.inference.result import Fitted, Result
from exo_lib.intervals import format_interval
from exo_lib.tables import read_table, write_table


@dataclasses.dataclass(frozen=True)
class Retrieval(Fitted):
    """A planet's parameters, inferred from its spectrum.

    Attributes:
        result: The draws, by parameter, and the summary.
        fit: A row for each rebinned point: ``wavelength``, ``value`` and ``error``; the posterior's
            median spectrum ``model``, and its 95% range ``model_low`` to ``model_high``; the
            surrogate's ``model_error``; and the ``residual`` over both errors.
    """

    result: Result
    fit: pd.DataFrame = dataclasses.field(repr=False)

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """Each parameter's ``(chain, draw)`` values."""
        return self.result.draws

    def intervals(self, level: float = 0.68) -> pd.DataFrame:
        """Return each parameter's ``low``, ``median`` and ``high`` for a central interval."""
        if not 0 < level < 1:
            raise InputError(f"The level is {level}. Give a probability between 0 and 1.")
        marks = (1 - level) / 2, 0.5, (1 + level) / 2
        rows = {name: np.quantile(values, marks) for name, values in self.draws.items()}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["low", "median", "high"])

    def __str__(self) -> str:
        summary, width = self.summary, max(map(len, self.draws))
        notes = dict.fromkeys(summary["unconstrained"], "not constrained by the data")
        notes |= dict.fromkeys(summary["at_limit"], "against a limit of its prior")
        lines = ["Median and 68% interval:"]
        for name, ends in self.intervals().iterrows():
            text = f"{ends['median']:g} (fixed)" if name in summary["fixed"] else None
            text = text or format_interval(*ends)
            lines.append(f"  {name:{width}}  {text:24}  {notes.get(name, '')}".rstrip())
        if summary["log_evidence"] is not None:
            error = max(summary["log_evidence_error"], 0.001)
            lines.append(f"Log evidence {summary['log_evidence']:.3f} +/- {error:.3f}")
        lines.append("Chi-square {chi_square:.1f} for {points} points".format(**summary))
        if summary["poor_fit"]:
            lines[-1] += ": the model does NOT describe this spectrum"
        verdict = "Converged" if self.converged else "NOT CONVERGED"
        lines.append(f"{verdict}: ESS {summary['ess']:.0f}, R-hat {summary['r_hat']:.3f}")
        return "\n".join(lines)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write ``posterior.nc``, ``summary.json`` and ``fit.csv`` into an existing folder."""
        stored = _stored_names(list(self.draws))
        draws = {stored[name]: values for name, values in self.draws.items()}
        summary = self.summary | {"variables": stored}
        dataclasses.replace(self.result, draws=draws, summary=summary).write(folder)
        write_table(self.fit, Path(folder, "fit.csv"))

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Retrieval":
        """Read what `save` or ``exo-lib spectra retrieve`` wrote."""
        result = Result.load(folder)
        try:
            draws = {name: result.draws[key] for name, key in result.summary["variables"].items()}
        except KeyError:
            raise InputError(
                f"{folder} holds no retrieval. Give a folder that `spectra retrieve` wrote."
            ) from None
        table = read_table(Path(folder, "fit.csv"))
        fit = pd.DataFrame({column: table.numbers(column) for column in table.columns})
        return cls(dataclasses.replace(result, draws=draws), fit)


def _stored_names(names: list[str]) -> dict[str, str]:
    """A netCDF variable cannot hold a slash, nor share a dimension's name."""
    stored: dict[str, str] = {}
    for name in names:
        key = name.replace("/", "_")
        while key in {"chain", "draw", ".", *stored.values(), *set(names) - {name}}:
            key += "_"
        stored[name] = key
    return stored
