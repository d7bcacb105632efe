"""Fitting and loading a surrogate of either kind."""

import importlib.metadata
import os
import pkgutil
import time
from typing import Any

import numpy as np

from exo_lib.errors import InputError
from exo_lib.spectra.repeats import merge_repeats
from exo_lib.spectra.simulations import Bounds, Simulations, read_simulations
from exo_lib.spectra.storage import read_model
from exo_lib.spectra.surrogate import Surrogate

# Each kind's fitting function and class, imported when used.
MODELS = {
    "pchip": ("pchip_fit:fit_pchip", "pchip_model:PchipModel"),
    "gp": ("emulator:fit_emulator", "emulator:Emulator"),
}


def fit(
    table: Any,
    *,
    model: str | None = None,
    noise: float | None = None,
    bounds: Bounds | None = None,
    seed: int = 0,
    progress: bool = False,
    **options: Any,
) -> Surrogate:
    """Fit a surrogate to a table of simulations.

    Args:
        table: A path, DataFrame or mapping with parameter columns, ``bin_<micron>`` columns and
            optionally their errors, ``sd_<micron>``; or `Simulations`.
        model: ``"pchip"``, the default for one parameter, or ``"gp"``, the default for several.
        noise: Standard deviation of every height, added in quadrature to a row's own errors.
            Inferred by default.
        bounds: ``(low, high)`` by parameter; the range of the runs by default.
        seed: The same seed gives the same model.
        progress: Show a progress bar.
        **options: For ``pchip`` only: ``knots``, ``spacing``, ``height_bounds``, ``live_points``,
            ``workers`` and ``scheduler``, as in `fit_pchip`.
    """
    started = time.perf_counter()
    if isinstance(table, Simulations) and bounds:
        raise InputError("These simulations already have bounds. Give them to read_simulations.")
    runs = table if isinstance(table, Simulations) else read_simulations(table, bounds=bounds)
    kind = check_fit(model, len(runs.parameters), len(np.unique(runs.x, axis=0)), noise, seed)
    runs = merge_repeats(runs, noise)
    if options and kind != "pchip":
        raise InputError(f"Only the pchip model takes {', '.join(options)}, and this is {kind}.")

    fitted = _resolve(MODELS[kind][0])(runs, noise=noise, seed=seed, progress=progress, **options)
    report = {
        "model": kind,
        "converged": fitted.converged,
        "runs": len(runs.x),
        "bins": list(runs.bins),
        "bounds": dict(zip(runs.parameters, runs.bounds.tolist(), strict=True)),
        "fixed": runs.fixed,
        **runs.notes,
        "noise": noise,
        "seed": seed,
        **fitted.report,
        "seconds": time.perf_counter() - started,
        "versions": {
            name: importlib.metadata.version(name)
            for name in ("exo-lib", "dynesty", "jax", "numpy", "scipy")
        },
    }
    return type(fitted)(runs, fitted.arrays, report)


def check_fit(model: str | None, parameters: int, runs: int, noise: float | None, seed: int) -> str:
    """Return the kind of model to fit to a table of this size, or refuse the request."""
    if noise is not None and not 0 < noise < np.inf:
        raise InputError(f"The noise is {noise:g}. Give a positive standard deviation.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number from zero up.")
    kind = model or ("pchip" if parameters == 1 else "gp")
    if kind not in MODELS:
        raise InputError(f"There is no model {kind!r}. Choose {' or '.join(MODELS)}.")
    module = MODELS[kind][0].partition(":")[0]
    for name, size in (("parameters", parameters), ("runs", runs)):
        if size > (limit := _resolve(f"{module}:MAX_{name.upper()}")):
            cure = "Use --model gp." if kind == "pchip" else f"Use fewer {name}."
            raise InputError(
                f"{size:,} {name} are too many: {kind} takes at most {limit:,}. {cure}"
            )
    return kind


def load(folder: str | os.PathLike[str]) -> Surrogate:
    """Load a model written by `Surrogate.save` or ``exo-lib spectra fit``."""
    kind, table, arrays, report = read_model(folder)
    if kind not in MODELS:
        raise InputError(f"{folder}: this exo-lib has no model {kind!r}. Upgrade it.")
    return _resolve(MODELS[kind][1])(table, arrays, report)


def _resolve(name: str) -> Any:
    return pkgutil.resolve_name(f"exo_lib.spectra.{name}")
