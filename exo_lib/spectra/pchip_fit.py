"""Fitting a spline with free knots to every bin of a one-parameter table."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from exo_lib.errors import InputError
from exo_lib.parallel import default_workers, run_tasks
from exo_lib.spectra.pchip_model import PchipModel
from exo_lib.spectra.pchip_prior import default_knots, height_limits, unit_spacing
from exo_lib.spectra.repeats import RELATIVE_NOISE
from exo_lib.spectra.simulations import Simulations, name_rows

logger = logging.getLogger(__name__)

MAX_PARAMETERS, MAX_BINS, MAX_RUNS = 1, 1000, 2000
_GRID = 401
_FITS_PER_WORKER = 4  # fewer would not repay a process's start
_MAX_DEFAULT_WORKERS = 8
_MISS = 4  # standard deviations


def fit_pchip(
    table: Simulations,
    *,
    noise: float | None = None,
    knots: int | Sequence[int] | None = None,
    spacing: float | None = None,
    height_bounds: tuple[float, float] | None = None,
    live_points: int = 500,
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> PchipModel:
    """Sample each bin's knots and heights by nested sampling. Call it through `fit`.

    Args:
        table: Runs along one parameter, none repeated.
        noise: Standard deviation of every height, beside a row's own errors; inferred by default.
        knots: How many, the two fixed at the bounds included. Given several counts, all are
            fitted and the one with the highest evidence over all bins is kept.
        spacing: The least distance between knots, in the parameter's units.
        height_bounds: The range of the uniform prior on every knot's height.
        live_points: In each bin's run of nested sampling.
        workers: Processes that fit bins side by side. The result does not depend on it.
        scheduler: A Dask scheduler's address, to use its workers instead.
        seed: Of the random numbers.
        progress: Show a progress bar.
    """
    if len(table.bins) > MAX_BINS:
        raise InputError(f"{len(table.bins):,} bins are too many. Rebin to {MAX_BINS:,} or fewer.")
    counts = np.unique(default_knots(table) if knots is None else knots).tolist()
    spacings = {count: unit_spacing(table, count, spacing) for count in counts}
    errors = np.hypot(table.sd, noise or 0)
    low, high = limits = height_limits(table, errors, height_bounds)
    x = table.to_unit(table.x)[:, 0]
    grid = np.union1d(np.linspace(0, 1, _GRID), x[:: 1 + len(x) // _GRID])

    from exo_lib.spectra.pchip_bin import BinLikelihood

    tasks = {}
    for b, width in enumerate(high - low):
        least = None if noise else RELATIVE_NOISE * min(table.scale[b] / width, 1)
        runs = x, (table.y[:, b] - low[b]) / width, errors[:, b] / width
        for count in counts:
            likelihood = BinLikelihood.of(*runs, spacings[count], least)
            tasks[count, b] = likelihood, count, grid, live_points, [seed, b]
    fits = _fit_all(tasks, workers, scheduler, progress)

    options = {
        count: _in_table_units([fits[count, b] for b in range(len(low))], table, grid, limits)
        for count in counts
    }
    best = max(counts, key=lambda count: options[count]["log_evidence"].sum())
    arrays = options[best]
    arrays["scatter"], missed = _scatter(table, arrays, errors)
    report = {
        "knots": best,
        "spacing": spacings[best] * float(np.ptp(table.bounds)),
        "height_bounds": limits.T.tolist(),
        "live_points": live_points,
        **_evidence(arrays),
        "knot_comparison": [{"knots": count, **_evidence(options[count])} for count in counts],
        "scatter": arrays["scatter"].tolist(),
        "missed_rows": missed,
        "evaluations": sum(int(fit["calls"]) for fit in fits.values()),
    }
    return PchipModel(table, arrays, report)


def _fit_all(
    tasks: dict[Any, tuple], workers: int | None, scheduler: str | None, progress: bool
) -> dict[Any, dict[str, np.ndarray]]:
    from exo_lib.spectra.pchip_bin import fit_bin

    if workers is None:
        worthwhile = max(len(tasks) // _FITS_PER_WORKER, 1)
        workers = min(default_workers(), worthwhile, _MAX_DEFAULT_WORKERS)
    outcomes = (
        ((key, fit_bin(*arguments)) for key, arguments in tasks.items())
        if workers == 1 and scheduler is None
        else run_tasks(fit_bin, tasks, workers=workers, scheduler=scheduler)
    )
    fits = {}
    for key, outcome in tqdm(outcomes, "Fitting", len(tasks), unit="bin", disable=not progress):
        if isinstance(outcome, Exception):
            raise outcome
        fits[key] = outcome
    return fits


def _in_table_units(
    fits: list[dict[str, np.ndarray]], table: Simulations, grid: np.ndarray, limits: np.ndarray
) -> dict[str, np.ndarray]:
    """Stack the bins along a first axis and undo the scaling."""
    arrays = {name: np.stack([fit[name] for fit in fits]) for name in fits[0]}
    low, width = limits[0], limits[1] - limits[0]
    for name in ("heights", "mean", "sd", "factors", "noise"):
        arrays[name] = (arrays[name].T * width + low * (name in ("heights", "mean"))).T
    arrays["log_evidence"] -= len(table.x) * np.log(width)
    arrays["knots"] = table.from_unit(arrays["knots"])
    return arrays | {"grid": table.from_unit(grid)}


def _scatter(
    table: Simulations, arrays: dict[str, np.ndarray], errors: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """Return what the spline cannot follow in each bin, and name the rows that it misses."""
    fitted = np.array([np.interp(table.x[:, 0], arrays["grid"], mean) for mean in arrays["mean"]])
    residual = table.y - fitted.T
    variance = errors**2 + arrays["noise"] ** 2
    excess = np.average(residual**2 - variance, axis=0, weights=variance**-2)
    scatter = np.sqrt(arrays["noise"] ** 2 + np.maximum(excess, 0))
    tolerance = _MISS * np.sqrt(errors**2 + np.minimum(scatter, 0.01 * table.scale) ** 2)
    missed = table.rows[(np.abs(residual) > tolerance).any(axis=1)].tolist()
    if missed:
        logger.warning(
            "The spline misses data %s, by up to %.2g%% of a bin's range, and its errors allow "
            "for that. Check those runs, then try more --knots, less --spacing or --model gp.",
            name_rows(missed),
            100 * np.max(np.abs(residual) / table.scale),
        )
    return scatter, missed


def _evidence(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {
        "log_evidence": float(arrays["log_evidence"].sum()),
        "log_evidence_error": float(np.linalg.norm(arrays["log_evidence_error"])),
        "bin_log_evidence": arrays["log_evidence"].tolist(),
        "bin_log_evidence_error": arrays["log_evidence_error"].tolist(),
    }
