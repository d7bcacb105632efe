"""The loop of Bayesian adaptive exploration: simulate, fit, choose the next runs, and repeat."""

import dataclasses
import functools
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from exo_lib.errors import InputError
from exo_lib.output import write_json
from exo_lib.parallel import open_client, run_tasks
from exo_lib.spectra.columns import is_parameter, split_columns
from exo_lib.spectra.design import sobol_design
from exo_lib.spectra.journal import FORMAT_VERSION, Journal, Run, open_journal
from exo_lib.spectra.models import check_fit, fit
from exo_lib.spectra.simulations import Bounds, read_simulations
from exo_lib.spectra.simulator import Simulator, as_simulator
from exo_lib.spectra.surrogate import MAX_SUGGESTIONS, Surrogate
from exo_lib.tables import read_table, write_table

logger = logging.getLogger(__name__)

_LEAST_BATCH = 4


class Exploration(NamedTuple):
    """The last surrogate, the finished runs, the failed ones with their causes, and a summary."""

    model: Surrogate
    table: pd.DataFrame
    failures: pd.DataFrame
    summary: dict[str, Any]


def explore(
    simulator: Callable[..., Any] | str | Sequence[str],
    folder: str | os.PathLike[str],
    *,
    budget: int,
    bounds: Bounds | None = None,
    table: Any = None,
    accuracy: float | None = None,
    initial: int | None = None,
    batch: int | None = None,
    wavelengths: Sequence[float] = (),
    timeout: float = 86_400.0,
    retry_failed: bool = False,
    model: str | None = None,
    noise: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Exploration:
    """Run a simulator where its surrogate is least sure. The same call resumes after a kill.

    Args:
        simulator: A function from a dict of parameters to a mapping of ``bin_<micron>`` values,
            its name (``module:function``, ``file.py:function``), or a command as a list.
        folder: Receives each run as it finishes, ``table.csv``, ``failed.csv`` and ``model/``.
        budget: The most simulations in all, those that failed or came before a resume included.
        bounds: ``(low, high)`` of each parameter; by default the ranges in ``table``.
        table: Earlier runs to build on. They do not count towards the budget.
        accuracy: Stop once the newest runs were predicted to this NRMSE before they were made.
        initial: Runs of a Sobol design to start with; four a parameter, or none with a ``table``.
        batch: Runs between fits; by default a fifth of those so far, and at least four.
        wavelengths: In micron, for a simulator that gives bare numbers.
        timeout: Seconds after which a run is stopped and counts as failed.
        retry_failed: Try once more the runs that failed before this call.
        model: As for `fit`.
        noise: As for `fit`.
        workers: Simulations at a time on this machine; one a core by default.
        scheduler: A Dask scheduler's address, to simulate on its workers instead.
        seed: Of the design and the fits.
        progress: Show a progress bar.
    """
    earlier, bounds, fixed = _starting_point(table, bounds)
    if initial is None:
        initial = 0 if len(earlier) else 4 * len(bounds)
    if min(budget, initial) + len(earlier) < 2 or not 1 <= (batch or 1) <= MAX_SUGGESTIONS:
        raise InputError(f"Start from at least 2 runs, in batches of 1 to {MAX_SUGGESTIONS}.")
    check_fit(model, len(bounds), len(earlier) + budget, noise, seed)
    design = sobol_design(bounds, max(budget, 1), seed).assign(**fixed)
    simulate = as_simulator(simulator, wavelengths, timeout)
    limits = {name: list(map(float, ends)) for name, ends in bounds.items()}
    problem = {"simulator": simulate.name, "bounds": limits, "fixed": fixed, "seed": seed}

    with open_journal(Path(folder), problem) as journal, ExitStack() as stack:
        cluster = functools.cache(lambda: stack.enter_context(open_client(workers, scheduler)))
        for run in journal.failed if retry_failed else []:
            run.failure = None
        for point in design[len(journal.runs) : initial].to_dict("records"):
            journal.plan(point, None)
        while True:
            if journal.waiting:
                _simulate(journal, simulate, earlier, cluster(), progress)
            state = _refit(journal, earlier, bounds, model=model, noise=noise, seed=seed)
            error, left = state.summary["error"], budget - len(journal.runs)
            reached = accuracy is not None and error is not None and error <= accuracy
            state.summary.update(problem, budget=budget, accuracy=accuracy)
            state.summary["converged"] = reached or (left <= 0 and accuracy is None)
            write_json(state.summary, journal.folder / "summary.json")
            if reached or left <= 0:
                return state
            size = batch or int(np.clip(len(state.table) // 5, _LEAST_BATCH, MAX_SUGGESTIONS))
            _plan(journal, state.model, min(size, left), seed)


def _starting_point(
    table: Any, bounds: Bounds | None
) -> tuple[pd.DataFrame, Bounds, dict[str, float]]:
    """Return the earlier runs, every parameter's bounds, and the parameters held fixed."""
    if table is None:
        if not bounds:
            raise InputError("Give each parameter's --bounds, or a --table of earlier runs.")
        for name in bounds:
            if name != name.strip() or not name or not is_parameter(name):
                raise InputError(f"{name!r} cannot name a parameter in a table. Rename it.")
        return pd.DataFrame(), bounds, {}
    runs = read_simulations(table, bounds=bounds)
    columns = {f"bin_{float(label)}": runs.y[:, b] for b, label in enumerate(runs.bins)}
    if runs.sd.any():
        columns |= {f"sd_{float(label)}": runs.sd[:, b] for b, label in enumerate(runs.bins)}
    earlier = pd.concat([runs.frame(runs.x), pd.DataFrame(columns)], axis=1)
    return earlier, dict(zip(runs.parameters, map(tuple, runs.bounds), strict=True)), runs.fixed


def _simulate(
    journal: Journal, simulate: Simulator, earlier: pd.DataFrame, client: Any, progress: bool
) -> None:
    """Make the waiting runs, saving each as it ends."""
    runs = {run.number: run for run in journal.waiting}
    tasks = {number: (run.parameters,) for number, run in runs.items()}
    known = journal.finished[0].spectrum if journal.finished else earlier
    bins = {name for name in known if name.startswith("bin_")}  # type: ignore[union-attr]
    outcomes = run_tasks(simulate.__call__, tasks, client=client)
    for number, outcome in tqdm(outcomes, "Simulating", len(runs), False, disable=not progress):
        run = runs[number]
        try:
            run.spectrum = _checked(outcome, run, bins)
            bins = {name for name in run.spectrum if name.startswith("bin_")}
        except (RuntimeError, InputError) as error:
            run.failure = str(error)
            logger.warning("Run %d failed: %s", number, error)
        journal.save(run)


def _checked(outcome: Any, run: Run, bins: set[str]) -> dict[str, float]:
    """Return a spectrum with its names in one spelling, or raise the cause of its failure."""
    if isinstance(outcome, Exception):
        raise RuntimeError(str(outcome))
    if bad := [name for name, value in outcome.items() if not np.isfinite(value)]:
        raise RuntimeError(f"{bad[0]} is not finite")
    row = dataclasses.replace(read_table(run.parameters | outcome), name="its output")
    _, heights, errors = split_columns(row)
    spectrum = {f"bin_{w}": float(row.numbers(name)[0]) for w, name in heights.items()}
    if bins and spectrum.keys() != bins:
        raise RuntimeError(f"its bins differ from the other runs' at {min(spectrum.keys() ^ bins)}")
    return spectrum | {f"sd_{w}": abs(float(row.numbers(name)[0])) for w, name in errors.items()}


def _refit(journal: Journal, earlier: pd.DataFrame, bounds: Bounds, **settings: Any) -> Exploration:
    """Write the tables, then fit and save the surrogate."""
    finished = pd.DataFrame([run.parameters | (run.spectrum or {}) for run in journal.finished])
    table = pd.concat([earlier, finished], ignore_index=True)
    failures = pd.DataFrame(
        [(r.number, *map(r.parameters.get, bounds), r.failure) for r in journal.failed],
        columns=["run #", *bounds, "cause of failure"],
    )
    write_table(failures, journal.folder / "failed.csv", overwrite=True)
    if journal.failed and (len(table) < 2 or not journal.finished):
        raise InputError(
            f"{len(failures)} of {len(journal.runs)} runs failed, the last with: "
            f"{journal.failed[-1].failure}. See {journal.folder / 'failed.csv'}, mend the "
            "simulator, and run again with --retry-failed."
        )
    write_table(table, journal.folder / "table.csv", overwrite=True)
    runs = read_simulations(table, bounds=bounds)
    failed = failures[list(runs.parameters)].to_numpy(float)
    model = fit(dataclasses.replace(runs, failed=failed), **settings)
    model.save(journal.folder / "model", overwrite=True)
    error = _forecast_error(journal.finished, table)
    measured = "" if error is None else f" The newest were predicted to an NRMSE of {error:.3g}."
    logger.info("%d runs finished and %d failed.%s", len(finished), len(failures), measured)
    counts = {"finished": len(finished), "failed": len(failures), "earlier": len(earlier)}
    summary = {"format_version": FORMAT_VERSION, **counts, "error": error, "model": model.kind}
    return Exploration(model, table, failures, summary)


def _forecast_error(finished: list[Run], table: pd.DataFrame) -> float | None:
    """The NRMSE of the predictions for the newest sixth of the runs, made before they were."""
    newest = [run for run in finished if run.predicted][-max(len(table) // 6, _LEAST_BATCH) :]
    if len(newest) < _LEAST_BATCH:
        return None
    predicted = pd.DataFrame([run.predicted for run in newest])
    miss = predicted - pd.DataFrame([run.spectrum for run in newest])[predicted.columns]
    heights = table[predicted.columns]
    varies = heights.nunique() > 1
    ratios = (miss**2).mean()[varies] / heights.var(ddof=0)[varies]
    return float(np.sqrt(ratios.mean())) if varies.any() else 0.0


def _plan(journal: Journal, model: Surrogate, count: int, seed: int) -> None:
    picks = model.suggest(count, seed=seed + len(journal.runs))
    expected = model.predict(picks)[[f"bin_{label}" for label in model.table.bins]]
    for point, spectrum in zip(picks.to_dict("records"), expected.to_dict("records"), strict=True):
        journal.plan(point, spectrum)
