"""A Gaussian-process emulator, for tables with any number of parameters."""

import functools
import logging
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exo_lib.errors import InputError
from exo_lib.precision import double_precision
from exo_lib.spectra.batch import Belief, choose_batch
from exo_lib.spectra.simulations import Simulations, name_rows
from exo_lib.spectra.surrogate import Forward, Surrogate
from exo_lib.spectra.ties import TOLERANCE, fill_domain, find_ties

if TYPE_CHECKING:
    from exo_lib.spectra.gp.process import Predictor
    from exo_lib.spectra.gp.state import State

logger = logging.getLogger(__name__)

MAX_PARAMETERS, MAX_BINS, MAX_RUNS = 40, 500, 10_000

_CANDIDATES = 4096
_OVERSHOOT = 0.02  # of each range: candidates that land beyond a bound are moved onto it
_REMEMBERED_FAILURES = 500
# A retrieval's cost grows as groups x runs x parameters. Past these, it calls a network instead.
_DIRECT_COST, _DIRECT_RUNS = 20_000, 1000


class Emulator(Surrogate):
    """Gaussian processes for the bins, with error bars calibrated by cross-validation.

    Its ``report`` holds ``cv_nrmse`` and ``cv_coverage``, also by bin, ``suspect_rows``,
    ``tied_parameters`` and ``sensitivity``.
    """

    kind = "gp"

    @property
    def sensitivity(self) -> pd.DataFrame:
        """The share of each bin's variance (columns) that involves each parameter (rows)."""
        columns = [f"bin_{label}" for label in self.table.bins]
        return pd.DataFrame.from_dict(self.report["sensitivity"], orient="index", columns=columns)

    @property
    def correlation(self) -> np.ndarray:
        """Correlation of the emulator's errors between bins, ``(bin, bin)``."""
        return self.arrays["correlation"]

    @double_precision
    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import jax

        from exo_lib.spectra.gp.process import Predictor, in_blocks

        return in_blocks(jax.tree_util.Partial(Predictor.by_row, self._predictor), x)

    def predict(self, points: Any) -> pd.DataFrame:
        predictions = super().predict(points)
        self._refuse_untied(predictions[list(self.table.parameters)].to_numpy(), "points")
        return predictions

    def candidates(self, count: int, rng: np.random.Generator) -> np.ndarray:
        x = fill_domain(self.table, _CANDIDATES, rng)
        overshoot = np.where(find_ties(self.table).involved, 0, _OVERSHOOT)
        x = self.table.from_unit(self.table.to_unit(x) * (1 + 2 * overshoot) - overshoot)
        return self._half_stretched(x)

    @double_precision
    def belief(self, x: np.ndarray) -> Belief:
        """Weigh each bin by its own spread over the runs, as the NRMSE does."""
        spread = np.where(self._state.outputs.spread > 0, self.table.y.std(axis=0), np.inf)
        return self._state.belief(self._predictor.core.spread, x, self.moments(x)[1] / spread)

    def choose(self, x: np.ndarray, count: int) -> np.ndarray:
        """Count failed runs as made, so that the search does not circle a region that fails."""
        self._refuse_untied(x, "candidates")
        shortlist, failed = self._shortlist(x), self.table.failed[-_REMEMBERED_FAILURES:]
        belief = self.belief(np.vstack([failed, x[shortlist]]))
        return shortlist[choose_batch(belief, count, made=len(failed)) - len(failed)]

    def forward(self) -> Forward:
        cost = len(self._state.layout.members) * self.table.x.size
        direct = cost <= _DIRECT_COST and len(self.table.x) <= _DIRECT_RUNS
        return self._predictor if direct else self._network

    @functools.cached_property
    def _state(self) -> "State":
        from exo_lib.spectra.gp.state import State

        return State.from_arrays(self.arrays)

    @functools.cached_property
    @double_precision
    def _predictor(self) -> "Predictor":
        return self._state.predictor()

    @functools.cached_property
    @double_precision
    def _network(self) -> "Predictor":
        from exo_lib.spectra.gp.network import EXAMPLES, distil

        logger.info("Copying the emulator into a small network, for speed.")
        x = self._half_stretched(fill_domain(self.table, EXAMPLES, np.random.default_rng(0)))
        np.random.default_rng(0).shuffle(x)
        return distil(self._predictor, self._predictor.core, x)

    def _half_stretched(self, x: np.ndarray) -> np.ndarray:
        """Spread half of the points over the decades of each parameter whose runs span them."""
        inputs = self._state.inputs
        if not len(inputs.stretched) or find_ties(self.table).involved.any():
            return x
        even, rest = np.array_split(x, 2)
        return np.vstack([even, inputs.invert(self.table.to_unit(rest)).clip(*self.table.bounds.T)])

    def _shortlist(self, x: np.ndarray) -> np.ndarray:
        """Bound the work: keep the least certain candidates, and a random sample of the rest."""
        if len(x) <= _CANDIDATES:
            return np.arange(len(x))
        order = np.argsort(-np.sum((self.moments(x)[1] / self.table.scale) ** 2, axis=1))
        np.random.default_rng(0).shuffle(order[_CANDIDATES // 2 :])
        return order[:_CANDIDATES]

    def _refuse_untied(self, x: np.ndarray, what: str) -> None:
        broken = find_ties(self.table).distance(self.table.to_unit(x)) > TOLERANCE
        if broken.any():
            raise InputError(
                f"Every run obeys one linear relation between "
                f"{', '.join(self.report['tied_parameters'])}, such as a fixed sum, but the {what} "
                f"break it in {name_rows(np.flatnonzero(broken) + 1)}. The emulator knows nothing "
                "there: correct those rows, or add runs like them to the table."
            )


def fit_emulator(
    table: Simulations, *, noise: float | None = None, seed: int = 0, progress: bool = False
) -> Emulator:
    """Fit the emulator. Call it through `fit`, which reads the table and merges repeats."""
    sizes = {
        "parameters": (len(table.parameters), MAX_PARAMETERS, "Hold the weakest fixed."),
        "bins": (len(table.bins), MAX_BINS, "Bin the spectra more coarsely, or split the table."),
        "runs": (len(table.x), MAX_RUNS, "Fit a random subset."),
    }
    for name, (size, limit, cure) in sizes.items():
        if size > limit:
            raise InputError(
                f"The table has {size:,} {name}, and the emulator takes at most {limit:,}. {cure}"
            )
    from exo_lib.spectra.gp.fitting import fit_state

    arrays, report = fit_state(table, noise or 0.0, seed, progress)
    involved = find_ties(table).involved
    report["tied_parameters"] = [n for n, t in zip(table.parameters, involved, strict=True) if t]
    _announce(report)
    return Emulator(table, arrays, report)


def _announce(report: dict[str, Any]) -> None:
    logger.info(
        "Cross-validated on %d runs: the error is %.3g of the spectra's spread (NRMSE), and 95%% "
        "intervals cover %.1f%%.",
        report["cv_runs"],
        report["cv_nrmse"],
        100 * report["cv_coverage"],
    )
    if report["gridded_parameters"]:
        logger.info(
            "Those figures hold on the grid's levels of %s. Between levels the errors are larger, "
            "and the error bars widen there.",
            ", ".join(report["gridded_parameters"]),
        )
    peaks = {name: max(indices) for name, indices in report["sensitivity"].items()}
    ranked = sorted(peaks, key=peaks.__getitem__, reverse=True)
    logger.info("Parameters that matter most to some bin: %s.", ", ".join(ranked[:5]))
    if report["tied_parameters"]:
        logger.info(
            "These parameters are tied in every run, and suggestions will keep the tie: %s.",
            ", ".join(report["tied_parameters"]),
        )
    if report["suspect_rows"]:
        logger.warning(
            "Suspect: data %s, far from what the other runs predict. Nothing was dropped. If the "
            "simulation went wrong there, remove it from the table and fit again.",
            name_rows(report["suspect_rows"]),
        )
