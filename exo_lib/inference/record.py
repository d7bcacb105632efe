"""The draws that independent runs have made under one tuning."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from exo_lib.inference.diagnostics import Diagnosis, diagnose
from exo_lib.inference.evidence import log_evidence
from exo_lib.inference.tempering import Draw

#: Maps columns of points to named quantities, each with points on its first axis.
Report = Callable[[np.ndarray], Mapping[Any, np.ndarray]]

#: The latest stretches whose weights give the evidence. About as many points are kept for fitting
#: proposals, but from the whole record, so that they include where walkers stuck.
_MEMORY = 4


class Record:
    """Grows by one stretch of every run at a time. Arrays are ``(run, step, walker, ...)``."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._quantities: dict[Any, list[np.ndarray]] = {}
        self._log_likelihood: list[np.ndarray] = []
        self._weights: list[np.ndarray] = []
        self._points: list[np.ndarray] = []
        self._stride = 1

    def __len__(self) -> int:
        return len(self._log_likelihood)

    def add(self, draws: list[Draw]) -> None:
        """Keep one stretch of each run."""
        points = np.stack([draw.points.swapaxes(0, 1) for draw in draws], axis=1)
        for name, values in self._report(points.reshape(len(points), -1)).items():
            shaped = np.reshape(values, points.shape[1:] + values.shape[1:])
            self._quantities.setdefault(name, []).append(shaped)
        self._log_likelihood.append(np.stack([draw.log_likelihood for draw in draws]))
        weights = np.array([(draw.log_weight, draw.proposal_log_weight) for draw in draws])
        self._weights = [*self._weights, weights][-_MEMORY:]
        self._points.append(points[:, :, :: self._stride])
        if len(self) > _MEMORY * self._stride:
            self._points = [part[:, :, ::2].copy() for part in self._points]
            self._stride *= 2

    def points(self, run: int) -> np.ndarray:
        """Return a sample of one run's points, as columns."""
        return np.concatenate([part[:, run].reshape(len(part), -1) for part in self._points], 1)

    def diagnose(self) -> Diagnosis:
        """Return the worst figures over every component of every quantity."""
        arrays = (np.concatenate(parts, axis=1) for parts in self._quantities.values())
        return diagnose(c for a in arrays for c in np.moveaxis(a.reshape(*a.shape[:3], -1), -1, 0))

    def evidence(self) -> tuple[float, float]:
        """Return the log evidence and its error."""
        return log_evidence(np.concatenate(self._weights, axis=2))

    def chains(self) -> tuple[dict[Any, np.ndarray], np.ndarray]:
        """Return the quantities and the log likelihood as ``(run, draw, ...)``.

        Walkers lie end to end, so that other tools see each one's autocorrelation.
        """

        def join(parts: list[np.ndarray]) -> np.ndarray:
            values = np.concatenate([part.swapaxes(1, 2) for part in parts], axis=2)
            return values.reshape(len(values), -1, *values.shape[3:])

        return {k: join(parts) for k, parts in self._quantities.items()}, join(self._log_likelihood)
