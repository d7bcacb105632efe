"""What the usual tools cost for the breadth benchmark's jobs, with their imports done."""

import contextlib
import io
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import dynesty
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks import orbit_speed
from benchmarks.emulator_speed import fit_peer
from benchmarks.pchip_speed import spline_problem
from benchmarks.timing import timed
from exo_lib import orbits
from exo_lib.inference.limits import DEFAULT_ESS

#: CPU seconds after which a peer's sampler is stopped.
PATIENCE = 30


class Cost(NamedTuple):
    """CPU seconds for the whole job, and whether they are only a lower bound."""

    cpu_seconds: float
    at_least: bool = False


def _cost(function: Callable[[], Any]) -> Cost:
    with contextlib.redirect_stdout(io.StringIO()):
        return Cost(timed(function)[0])


def _nested(log_likelihood: Callable, transform: Callable, size: int) -> Cost:
    """One run of dynesty with its defaults, which gives fewer samples than we do."""
    deadline = time.process_time() + PATIENCE

    def watched(point: np.ndarray) -> float:
        if time.process_time() > deadline:
            raise TimeoutError
        return log_likelihood(point)

    def run() -> None:
        sampler = dynesty.NestedSampler(watched, transform, size, rstate=np.random.default_rng(0))
        sampler.run_nested(print_progress=False)

    try:
        with contextlib.redirect_stderr(io.StringIO()):  # dynesty prints what passes through it
            return _cost(run)
    except TimeoutError:
        return Cost(PATIENCE, at_least=True)


def orbit_chains(table: str, model: dict[str, Any]) -> dict[str, Cost]:
    """The time to the default number of effective samples, at each sampler's measured rate."""
    names = "file", "mass", "mass_err", "parallax", "parallax_err", "mass_of"
    row = pd.Series([table, *model["mass"], *model["parallax"], "system"], names)
    fit = orbits.fit_orbit(table, **model)
    rates = orbit_speed.peer(sys.executable, row, fit, PATIENCE, Path())
    return {
        f"orbitize! {name.upper()}": Cost(DEFAULT_ESS / figures["rate"], figures["upper_bound"])
        for name, figures in rates.items()
    }


def orbit_nested(table: str, model: dict[str, Any]) -> dict[str, Cost]:
    from orbitize import read_input, sampler, system

    (mass, mass_err), (parallax, plx_err) = model["mass"], model["parallax"]
    known = system.System(1, read_input.read_file(table), mass, parallax, mass_err, plx_err)
    wrapped = sampler.NestedSampler(known)
    return {"orbitize! dynesty": _nested(wrapped._logl, wrapped.ptform, len(known.sys_priors))}


def read(table: str) -> dict[str, Cost]:
    from orbitize import read_input

    return {"orbitize!": _cost(lambda: read_input.read_file(table))}


def _on_results(folder: str, action: Callable[[Any], Any]) -> dict[str, Cost]:
    """Time orbitize! loading our draws and acting on them."""
    from orbitize.results import Results

    def run() -> None:
        results = Results()
        results.load_results("peer.hdf5")
        action(results)

    Path("peer.hdf5").unlink(missing_ok=True)
    orbits.write_orbitize(orbits.OrbitFit.load(folder), "peer.hdf5")
    return {"orbitize!": _cost(run)}


def load_and_save(folder: str) -> dict[str, Cost]:
    def save(results: Any) -> None:
        results.curr_pos = None  # it loads absent walkers as something that it cannot save
        results.save_results("out")

    return _on_results(folder, save)


def figures(folder: str) -> dict[str, Cost]:
    """Its two figures: the orbits and the corner plot."""

    def draw(results: Any) -> None:
        for figure in results.plot_orbits(), results.plot_corner():
            figure.savefig("peer.png")
            plt.close(figure)

    return _on_results(folder, draw)


def positions(folder: str, dates: list[float]) -> dict[str, Cost]:
    """Quantiles of the same quantities, from as many draws."""
    from orbitize.kepler import calc_orbit
    from orbitize.system import radec2seppa

    def predict(results: Any) -> None:
        east, north, velocity = calc_orbit(np.array(dates), *results.post[:8192].T)
        values = east, north, *radec2seppa(east, north), velocity
        np.quantile(values, [0.025, 0.16, 0.5, 0.84, 0.975], axis=-1)

    return _on_results(folder, predict)


def _columns(runs: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(runs)
    heights = table.filter(like="bin_")
    return table.drop(columns=heights.columns).to_numpy(), heights.to_numpy()


def _processes(x: np.ndarray, y: np.ndarray) -> list[Any]:
    return [fit_peer(x, column) for column in y.T]


def emulator(runs: str) -> dict[str, Cost]:
    """A Gaussian process for each bin: alone, and with five-fold cross-validation like ours."""
    x, y = _columns(runs)
    _processes(x[:8], y[:8])  # imports
    alone, fold = _cost(lambda: _processes(x, y)), np.arange(len(x)) % 5
    folds = _cost(lambda: [_processes(x[fold != k], y[fold != k]) for k in range(5)])
    both = Cost(alone.cpu_seconds + folds.cpu_seconds)
    return {"scikit-learn": alone, "scikit-learn, cross-validated": both}


def spectra(runs: str, points: str) -> dict[str, Cost]:
    processes = _processes(*_columns(runs))

    def predict() -> None:
        x = pd.read_csv(points).to_numpy()
        for process in processes:
            process.predict(x, return_std=True)

    return {"scikit-learn": _cost(predict)}


def retrieval(runs: str, value: np.ndarray, error: float) -> dict[str, Cost]:
    """The spectrum is given already binned."""
    x, y = _columns(runs)
    processes = _processes(x, y)

    def log_likelihood(point: np.ndarray) -> float:
        mean, sd = np.hstack([each.predict(point[None], return_std=True) for each in processes])
        variance = error**2 + sd**2
        return -0.5 * np.sum((value - mean) ** 2 / variance + np.log(variance))

    return {"dynesty, scikit-learn": _nested(log_likelihood, lambda unit: unit, x.shape[1])}


def splines(runs: str, top: float) -> dict[str, Cost]:
    """One bin's cost, times the number of bins."""
    x, y = _columns(runs)
    one = _nested(*spline_problem(x[:, 0], y[:, 0], top))
    return {"dynesty, SciPy": one._replace(cpu_seconds=one.cpu_seconds * y.shape[1])}
