"""Fit every system in a table, on Dask, and carry on from where an earlier run stopped.

Only this process touches the disk: workers are sent checked data, and send back files' contents.
"""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from exo_lib import __version__
from exo_lib.errors import InputError
from exo_lib.inference.limits import DEFAULT_ESS, DEFAULT_SECONDS, check_limits
from exo_lib.orbits.catalogue import read_catalogue, read_hgca
from exo_lib.orbits.config import read_config
from exo_lib.orbits.fit import METHODS, fit_orbit
from exo_lib.orbits.parameters import KINDS
from exo_lib.orbits.problem import Problem, define_problem
from exo_lib.orbits.reading import read_observations
from exo_lib.orbits.report import summarise
from exo_lib.orbits.result import OrbitFit
from exo_lib.orbits.systems import Entry, read_systems
from exo_lib.output import MANIFEST, check_free, new_folder, write_json
from exo_lib.parallel import run_tasks
from exo_lib.tables import TableSource, write_table

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)

RECORD = "survey.json"
"""In a system's folder: a digest of its inputs, its files' sizes, and its row of the summary."""

_MARKER = f"{MANIFEST}-survey"
_FIGURES = ("ess", "r_hat", "log_evidence", "log_evidence_error", "mean_log_likelihood", "seconds")

Row = dict[str, Any]
Draw = Callable[[OrbitFit, Path], None]


def fit_survey(
    systems: TableSource,
    out: str | os.PathLike[str],
    *,
    method: str = METHODS[0],
    ess: int = DEFAULT_ESS,
    seed: int = 0,
    max_seconds: float = DEFAULT_SECONDS,
    figures: Draw | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    reading: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> "pd.DataFrame":
    """Fit each system into its own folder under ``out``, and return what ``summary.csv`` holds.

    A system whose results are there, from the same inputs and settings, is not fitted again. One
    that is bad or fails gets its ``status`` and ``cause``, and stops no other.

    Args:
        systems: ``file, mass, mass_err, parallax, parallax_err`` and optionally ``mass_of``,
            ``config``, ``hgca`` and ``hgca_star``. Paths are relative to the table.
        out: A new or empty folder, or that of an earlier survey.
        method: As in :func:`fit_orbit`; likewise the next three.
        ess: The effective sample size to reach.
        seed: Every system's seed.
        max_seconds: Each system's time budget.
        figures: Draws a fit into a folder, as :func:`exo_lib.plots.save_figures` does.
        workers: The number of local processes; by default one a core.
        scheduler: The address of a Dask scheduler, to use in their place.
        overwrite: Fit every system again.
        reading: Keywords for :func:`read_observations`.
        progress: Show a bar on standard error.
    """
    from tqdm import tqdm

    check_limits(ess, max_seconds, seed)
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    entries, out = read_systems(systems), Path(out)
    _claim(out)
    settings = {"method": method, "ess": ess, "seed": seed, "max_seconds": max_seconds}
    rows: dict[str, Row] = {}
    tasks, digests, catalogue = {}, {}, cache(read_catalogue)
    for entry in entries:
        try:
            problem = _problem(entry, reading or {}, catalogue)
            digests[entry.name] = digest = _digest(problem, settings)
            check_free(
                out / entry.name, overwrite or (out / entry.name / RECORD).exists(), folder=True
            )
            row = None if overwrite else _finished(out / entry.name, digest, figures is not None)
        except Exception as error:  # whatever is wrong with one system must not stop the rest
            row = _failure(entry.name, error)
        rows[entry.name] = row or {"status": "waiting"}
        if row is None:
            tasks[entry.name] = (problem, settings, figures)
    _log.info("%d of %d systems to fit.", len(tasks), len(entries))

    due = 0.0
    try:
        with closing(run_tasks(_fit, tasks, workers=workers, scheduler=scheduler)) as outcomes:
            bar = tqdm(outcomes, total=len(tasks), unit="system", disable=not (progress and tasks))
            for name, outcome in bar:
                rows[name] = _keep(out / name, outcome, digests[name], figures is not None)
                if (began := time.monotonic()) > due:
                    _write_summary(entries, rows, out)
                    due = time.monotonic() + max(2, 20 * (time.monotonic() - began))
    finally:
        summary = _write_summary(entries, rows, out)
    return summary


def _claim(out: Path) -> None:
    """Mark a free folder as a survey's, so that a later run knows it for its own."""
    if not (out / _MARKER).is_file():
        if (out / MANIFEST).exists():
            raise InputError(f"{out} holds results that are not a survey's. Choose another folder.")
        check_free(out, folder=True)
        out.mkdir(parents=True, exist_ok=True)
        (out / _MARKER).touch()


def _problem(entry: Entry, reading: Mapping[str, Any], catalogue: Callable) -> Problem:
    estimates, data = entry.estimates(), entry.path("file")
    if data is None:
        raise InputError(f"{entry.table.where(entry.row, 'file')}: name a table of observations.")
    mass, parallax = (value for value, _ in estimates.values())
    model: dict[str, Any] = read_config(path) if (path := entry.path("config")) else {}
    if path := entry.path("hgca"):
        model["proper_motions"] = read_hgca(catalogue(path), entry.text("hgca_star"))
    observations = read_observations(data, mass=mass, parallax=parallax, **reading)
    return define_problem(observations, **estimates, **model)  # type: ignore[arg-type]


def _digest(problem: Problem, settings: dict[str, Any]) -> str:
    """Depends on the numbers that are fitted, and not on how or where their file was saved."""
    content = [asdict(problem.data), problem.parameters.describe(), settings]
    text = json.dumps(content, sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()


def _finished(folder: Path, digest: str, with_figures: bool) -> Row | None:
    """The row of an earlier fit of the same inputs, if all of its files are whole."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        whole = all(
            (folder / name).stat().st_size == size for name, size in record["sizes"].items()
        )
        same = record["digest"] == digest and record["figures"] >= with_figures
        return dict(record["row"]) if whole and same else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _fit(problem: Problem, settings: dict[str, Any], figures: Draw | None) -> tuple[Row, dict]:
    """Run on a worker."""
    began = time.process_time()
    fit = fit_orbit(problem, **settings)
    with TemporaryDirectory(prefix="exo-lib-") as folder:
        fit.write(folder)
        if figures:
            figures(fit, Path(folder))
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    row = {"status": fit.result.status, "cause": ""} | {
        name: fit.summary[name] for name in _FIGURES
    }
    if fit.converged is False:
        row["cause"] = "The time budget ran out first. Raise --max-seconds."
    row["cpu_seconds"] = time.process_time() - began
    for each in summarise(fit):
        kind = KINDS.get(each["parameter"].partition(".")[0])
        if kind is None or kind.dimension != "instrument":
            name = "_".join(filter(None, (each["parameter"], each["unit"])))
            row |= {name: each["median"], f"{name}_low": each["low"], f"{name}_high": each["high"]}
    return row, files


def _keep(folder: Path, outcome: Any, digest: str, with_figures: bool) -> Row:
    if isinstance(outcome, BaseException):
        return _failure(folder.name, outcome)
    row, files = outcome
    sizes = {name: len(content) for name, content in files.items()}
    record = {"exo_lib": __version__, "digest": digest, "figures": with_figures, "sizes": sizes}
    try:
        with new_folder(folder, overwrite=True) as staging:
            for name, content in files.items():
                (staging / name).write_bytes(content)
            write_json(record | {"row": row}, staging / RECORD)
    except InputError as error:
        return _failure(folder.name, error)
    return row


def _failure(name: str, error: BaseException) -> Row:
    bad = isinstance(error, InputError | FileNotFoundError)
    cause = str(error) if bad else f"{type(error).__name__}: {error}"
    _log.warning("%s was not fitted: %s", name, cause)
    return {"status": "bad input" if bad else "failed", "cause": cause}


def _write_summary(entries: list[Entry], rows: dict[str, Row], out: Path) -> "pd.DataFrame":
    import pandas as pd

    labels = ({"name": each.name, "file": each.file, "status": "", "cause": ""} for each in entries)
    summary = pd.DataFrame([label | rows[label["name"]] for label in labels])
    write_table(summary, out / "summary.csv", overwrite=True)
    return summary
