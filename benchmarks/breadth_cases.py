"""Every command and its public function, on simulated inputs of a given size.

Each case writes its inputs into the working folder, and may use what an earlier one left there.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import breadth_peers as peers
from benchmarks.orbit_simulations import single
from benchmarks.pchip_speed import PAPER
from exo_lib import orbits, plots, spectra

WAVELENGTHS = np.linspace(0.5, 1.9, 8)
SIMULATOR = """
import math

def simulate(point):
    return {f"bin_{w}": math.sin(w * point["a"]) + point["b"] ** w for w in (1, 2, 3)}
"""


class Job(NamedTuple):
    """The words after ``exo-lib``, a call that does the same, and one that times the peers."""

    command: str | None
    function: Callable[[], Any] | None
    peers: Callable[[], dict[str, Any]] | None = None


class Case(NamedTuple):
    """What is counted, a small and a usual count, and the job for a count and a seed."""

    unit: str
    small: int
    usual: int
    job: Callable[[int, int], Job]


def _table(epochs: int, seed: int, name: str = "orbit.csv") -> dict[str, Any]:
    table, model, _ = single(np.random.default_rng(seed), epochs)
    table.to_csv(name, index=False)
    return {key: model[key] for key in ("mass", "parallax")}


def _fitted(epochs: int, seed: int) -> str:
    folder = f"fit{epochs}"
    if not Path(folder).exists():
        orbits.fit_orbit("orbit.csv", **_table(epochs, seed), max_seconds=30).save(folder)
    return folder


def _fit(method: str, epochs: int, seed: int) -> Job:
    model = _table(epochs, seed)
    rivals = {"ptmcmc": peers.orbit_chains, "nested": peers.orbit_nested}
    priors = " ".join(f"--{name} {value} {error}" for name, (value, error) in model.items())
    return Job(
        f"orbit fit orbit.csv {priors} --method {method} --max-seconds 30 --no-plots --out out",
        partial(orbits.fit_orbit, "orbit.csv", method=method, max_seconds=30, **model),
        partial(rivals[method], "orbit.csv", model) if method in rivals else None,
    )


def _read(epochs: int, seed: int) -> Job:
    _table(epochs, seed)
    return Job(
        None, partial(orbits.read_observations, "orbit.csv"), partial(peers.read, "orbit.csv")
    )


def _save_and_load(epochs: int, seed: int) -> Job:
    folder = _fitted(epochs, seed)
    return Job(
        None, lambda: orbits.OrbitFit.load(folder).save("out"), partial(peers.load_and_save, folder)
    )


def _figures(epochs: int, seed: int) -> Job:
    folder = _fitted(epochs, seed)

    def draw() -> None:
        Path("out").mkdir()
        plots.save_figures(orbits.OrbitFit.load(folder), "out")

    return Job(None, draw, partial(peers.figures, folder))


def _predict(count: int, seed: int) -> Job:
    folder, dates = _fitted(30, seed), np.linspace(61_000, 65_000, count).round(2).tolist()
    return Job(
        f"orbit predict {folder} --out out --date {' '.join(map(str, dates))}",
        partial(orbits.predict, folder, dates),
        partial(peers.positions, folder, dates),
    )


def _rank(count: int, seed: int) -> Job:
    folder, step = _fitted(30, seed), 4000 / count
    return Job(
        f"orbit predict {folder} --rank 61000 65000 --precision 1 --step {step}",
        partial(orbits.rank_dates, folder, 61_000, 65_000, 1, step=step),
    )


def _export(epochs: int, seed: int) -> Job:
    folder = _fitted(epochs, seed)
    return Job(
        f"orbit export {folder} --out out",
        lambda: orbits.write_orbitize(orbits.OrbitFit.load(folder), "out"),
    )


def _background(epochs: int, seed: int) -> Job:
    star = {"position": (80, -50), "proper_motion": (40, 90)}
    star["parallax"] = _table(epochs, seed)["parallax"]
    words = " ".join(f"--{name.replace('_', '-')} {a} {b}" for name, (a, b) in star.items())
    return Job(
        f"orbit background orbit.csv {words}",
        lambda: orbits.background_test(orbits.read_observations("orbit.csv"), **star),
    )


def _survey(count: int, seed: int) -> Job:
    models = {f"{k}.csv": _table(10, seed + k, f"{k}.csv") for k in range(count)}
    rows = [(name, *model["mass"], *model["parallax"]) for name, model in models.items()]
    columns = ["file", "mass", "mass_err", "parallax", "parallax_err"]
    pd.DataFrame(rows, columns=columns).to_csv("systems.csv", index=False)
    return Job(
        "orbit survey systems.csv --ess 2000 --max-seconds 30 --no-plots --out out",
        partial(orbits.fit_survey, "systems.csv", "out", ess=2000, max_seconds=30),
    )


def _train(steps: int, seed: int) -> Job:
    return Job(
        f"orbit train-flow --simulations {100 * steps} --steps {steps} --out out",
        partial(orbits.train_amortised_flow, simulations=100 * steps, steps=steps),
    )


def _points(count: int, seed: int, names: str = "abcd") -> pd.DataFrame:
    return spectra.sobol_design(dict.fromkeys(names, (0.0, 1.0)), count, seed=seed)


def _heights(points: pd.DataFrame, wavelengths: np.ndarray, seed: int) -> np.ndarray:
    """A smooth random function of the parameters and the wavelength."""
    slope, tilt = np.random.default_rng(seed).uniform(-1.5, 1.5, (2, points.shape[1], 1))
    return 2 + np.sin(points.to_numpy() @ (slope + tilt * wavelengths) + 3 * wavelengths)


def _runs(points: pd.DataFrame, wavelengths: np.ndarray, seed: int) -> str:
    bins = zip(wavelengths, _heights(points, wavelengths, seed).T, strict=True)
    points.assign(**{f"bin_{w:.4f}": y for w, y in bins}).to_csv("runs.csv", index=False)
    return "runs.csv"


def _emulator(seed: int) -> str:
    table = _runs(_points(40, seed), WAVELENGTHS, seed)
    if not Path("model").exists():
        spectra.fit(table, bounds=dict.fromkeys("abcd", (0.0, 1.0))).save("model")
    return "model"


def _spline(bins: int, seed: int) -> Job:
    table = _runs(_points(6, seed, "a"), np.linspace(0.5, 1.9, bins), seed)
    options = {
        "noise": PAPER["noise"],
        "bounds": {"a": (0, 1)},
        "height_bounds": (0, 4),
        "knots": 6,
    }
    words = f"--noise {PAPER['noise']} --bounds a 0 1 --height-bounds 0 4 --knots 6"
    return Job(
        f"spectra fit {table} {words} --out out",
        partial(spectra.fit, table, **options),
        partial(peers.splines, table, top=4),
    )


def _gp(runs: int, seed: int) -> Job:
    table = _runs(_points(runs, seed), WAVELENGTHS, seed)
    return Job(
        f"spectra fit {table} --out out",
        partial(spectra.fit, table),
        partial(peers.emulator, table),
    )


def _spectra(count: int, seed: int) -> Job:
    model = _emulator(seed)
    _points(count, seed + 1).to_csv("points.csv", index=False)
    return Job(
        f"spectra predict {model} points.csv --out out",
        lambda: spectra.load(model).predict("points.csv"),
        partial(peers.spectra, "runs.csv", "points.csv"),
    )


def _suggest(count: int, seed: int) -> Job:
    model = _emulator(seed)
    return Job(
        f"spectra suggest {model} --count {count} --out out",
        lambda: spectra.load(model).suggest(count),
    )


def _retrieve(count: int, seed: int) -> Job:
    model, wavelength = _emulator(seed), np.linspace(0.5, 1.9, count)
    error = 0.02 * np.sqrt(count / len(WAVELENGTHS))  # as much information at every size
    truth = _heights(_points(1, seed + 1), wavelength, seed)[0]
    value = np.random.default_rng(seed).normal(truth, error)
    spectrum = pd.DataFrame({"wavelength": wavelength, "value": value, "error": error})
    spectrum.to_csv("spectrum.csv", index=False)
    return Job(
        f"spectra retrieve {model} spectrum.csv --max-seconds 30 --out out",
        partial(spectra.retrieve, model, "spectrum.csv", max_seconds=30),
        partial(peers.retrieval, "runs.csv", np.interp(WAVELENGTHS, wavelength, truth), 0.02),
    )


def _explore(budget: int, seed: int) -> Job:
    Path("toy.py").write_text(SIMULATOR)
    options = {"budget": budget, "initial": 4, "batch": budget // 2, "seed": seed}
    words = " ".join(f"--{name} {value}" for name, value in options.items())
    bounds = dict.fromkeys("ab", (0, 1))
    words += " --bounds a 0 1 --bounds b 0 1"
    return Job(
        f"spectra explore --function toy.py:simulate {words} --out out",
        partial(spectra.explore, "toy.py:simulate", "out", bounds=bounds, **options),
    )


CASES = {
    "orbit fit": Case("epochs", 4, 30, partial(_fit, "ptmcmc")),
    "read_observations": Case("epochs", 4, 30, _read),
    "OrbitFit.load and save": Case("epochs", 4, 30, _save_and_load),
    "save_figures": Case("epochs", 4, 30, _figures),
    "orbit predict --date": Case("dates", 1, 100, _predict),
    "orbit predict --rank": Case("dates", 10, 100, _rank),
    "orbit export": Case("epochs", 4, 30, _export),
    "orbit background": Case("epochs", 4, 30, _background),
    "orbit fit --method flow": Case("epochs", 4, 30, partial(_fit, "flow")),
    "orbit fit --method fm-mcmc": Case("epochs", 4, 30, partial(_fit, "fm-mcmc")),
    "orbit fit --method nested": Case("epochs", 4, 30, partial(_fit, "nested")),
    "spectra fit (gp)": Case("runs", 16, 40, _gp),
    "spectra predict": Case("points", 10, 1000, _spectra),
    "spectra suggest": Case("picks", 1, 10, _suggest),
    "spectra retrieve": Case("points", 8, 80, _retrieve),
    "spectra fit (pchip)": Case("bins", 1, 2, _spline),
    "orbit survey": Case("systems", 1, 2, _survey),
    "spectra explore": Case("runs", 4, 6, _explore),
    "orbit train-flow": Case("steps", 10, 20, _train),
}
