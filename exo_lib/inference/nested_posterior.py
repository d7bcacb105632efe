"""Independent runs of nested sampling, added until they agree and hold enough samples."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from exo_lib.inference.diagnostics import Diagnosis, diagnose
from exo_lib.inference.nested import NestedRun, run_nested
from exo_lib.inference.nested_walk import LogLikelihood
from exo_lib.inference.result import Result, new_summary
from exo_lib.precision import double_precision

CHAINS = 4

Report = Callable[[np.ndarray], Mapping[str, Any]]


@double_precision
def sample_nested(
    log_likelihood: LogLikelihood,
    dimension: int,
    report: Report,
    *,
    ess: float,
    seed: int = 0,
    periodic: Sequence[int] = (),
    live_points: int = 500,
    max_steps: int = 1000,
    max_seconds: float = 3600.0,
    progress: bool = False,
) -> Result:
    """Sample a posterior and its evidence to convergence.

    Each round adds one run to each of four chains, so the chains stay independent and their R-hat
    falls as rounds are added. A run gives half as many draws as its effective number of weighted
    points, which leaves them nearly independent.

    Args:
        log_likelihood: On the unit cube, as for `run_nested`.
        dimension: Of the cube.
        report: Maps ``(dimension, count)`` points of the cube to named ``(count, ...)`` arrays.
        ess: The smallest effective sample size to stop at.
        seed: Of all the runs.
        periodic: Dimensions whose two ends meet.
        live_points: In each run.
        max_steps: The longest walk to a new live point.
        max_seconds: After this long, return what there is, marked as not converged.
        progress: Show a progress bar.
    """
    started = time.perf_counter()
    rng = np.random.default_rng(seed)
    settings = {"periodic": list(periodic), "live_points": live_points, "max_steps": max_steps}
    runs: list[NestedRun] = []
    with tqdm(desc="Nested sampling", unit="run", disable=not progress) as bar:

        def run_once(index: int) -> NestedRun:
            left = max_seconds - (time.perf_counter() - started)
            run = run_nested(
                log_likelihood,
                dimension,
                seed=[seed, index],
                max_seconds=left,
                **settings,  # type: ignore[arg-type]
            )
            bar.update()
            return run

        for first in itertools.count(1, CHAINS):
            latest = [run_once(first + chain) for chain in range(CHAINS)]
            finished = all(run.finished for run in latest)
            if runs and not finished:
                break
            runs += latest
            draws, values = _draw(runs, report, rng)
            diagnosis = _diagnose([values, *draws.values()])
            bar.set_postfix(ess=round(diagnosis.ess), r_hat=diagnosis.r_hat)
            if not finished or diagnosis.meets(ess):
                break

    summary = new_summary(
        converged=finished and diagnosis.meets(ess),
        ess=diagnosis.ess,
        r_hat=diagnosis.r_hat,
        mean_log_likelihood=float(values.mean()),
        **_evidence(runs),
        method="nested",
        seconds=time.perf_counter() - started,
        burn_in_evaluations=sum(_calls_before_posterior(run) for run in runs),
        evaluations=sum(run.calls for run in runs),
        seed=seed,
        settings={"ess": ess, "max_seconds": max_seconds, "runs": len(runs), **settings},
    )
    return Result(draws, values, summary)


def _draw(
    runs: list[NestedRun], report: Report, rng: np.random.Generator
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the reported quantities and log likelihoods, as ``(chain, draw, ...)``."""
    each = 2 * max(int(min(run.ess for run in runs) / 4), 4)
    table = np.array(
        [np.vstack([run.points, run.log_likelihood]).T[run.resample(each, rng)] for run in runs]
    )
    chains = [rng.permutation(np.concatenate(table[chain::CHAINS])) for chain in range(CHAINS)]
    rows = np.concatenate(chains)
    draws = {
        name: np.asarray(values).reshape(CHAINS, -1, *np.shape(values)[1:])
        for name, values in report(rows[:, :-1].T).items()
    }
    return draws, rows[:, -1].reshape(CHAINS, -1)


def _diagnose(quantities: list[np.ndarray]) -> Diagnosis:
    """Treat each chain's shuffled draws as walkers of two steps."""
    return diagnose(
        component.reshape(CHAINS, 2, -1)
        for values in quantities
        for component in np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0)
    )


def _evidence(runs: list[NestedRun]) -> dict[str, float]:
    """Average the runs. The error is dynesty's or that from their scatter, whichever is larger."""
    if not all(run.finished for run in runs):
        return {}
    values = np.array([run.log_evidence for run in runs])
    variance = max(values.var(ddof=1), np.mean([run.log_evidence_error**2 for run in runs]))
    return {
        "log_evidence": float(values.mean()),
        "log_evidence_error": math.sqrt(variance / len(runs)),
    }


def _calls_before_posterior(run: NestedRun) -> int:
    """Estimate the calls spent reaching the first thousandth of the posterior's weight."""
    return int(run.calls * np.mean(np.cumsum(run.weights) < 1e-3))
