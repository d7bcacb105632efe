"""Effective samples per CPU second beside orbitize!, in one run, on an idle machine.

The sampling rate is the extra effective samples for each extra CPU second between a short fit and
a long one, so it includes the diagnostics and saving. The whole command includes everything.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import machine, time_process
from exo_lib.orbits import OrbitFit, fit_orbit
from exo_lib.orbits.parameters import ELEMENTS
from exo_lib.output import write_json

ROOT = Path(__file__).parent.parent
RESULT = ROOT / "benchmarks" / "results" / "orbit_speed.json"
HEADLINE, JOINT = "betaPic_paper", ("HD4747", "betaPic_bc")


def command(row: pd.Series, ess: int, folder: Path) -> dict:
    """Run the command as a user would, with its compile cache in ``folder``."""
    words = ["--mass", row.mass, row.mass_err, "--parallax", row.parallax, row.parallax_err]
    words += ["--ess", ess, "--no-plots", "--overwrite", "--out", folder / "fit"]
    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
    figures = time_process("-m", "exo_lib", "orbit", "fit", row.file, *words, **cache)
    assert figures.pop("status") == 0, f"{row.file} did not converge"
    return figures | {"ess": json.loads((folder / "fit" / "summary.json").read_text())["ess"]}


def function(row: pd.Series, ess: int, folder: Path) -> tuple[OrbitFit, dict]:
    """Fit and save in this process."""
    mass = {"mass" if row.mass_of == "system" else "star_mass": (row.mass, row.mass_err)}
    began = time.process_time()
    fit = fit_orbit(row.file, parallax=(row.parallax, row.parallax_err), ess=ess, **mass)
    fit.save(folder / "fit", overwrite=True)
    assert fit.converged, f"{row.file} did not converge"
    return fit, {"cpu_seconds": time.process_time() - began, "ess": fit.summary["ess"]}


def rate(short: dict, long: dict) -> float:
    return (long["ess"] - short["ess"]) / (long["cpu_seconds"] - short["cpu_seconds"])


def peer(python: str, row: pd.Series, fit: OrbitFit, seconds: float, folder: Path) -> dict:
    """Run orbitize! from our draws, all on one side of the mirror, where it mixes best."""
    values, companions = fit.values(200), range(len(fit.observations.objects))
    for k in companions:
        if fit.observations.objects[k] in fit.summary["mirrored"]:
            flip = np.pi * (np.cos(values["pan", k] - values["pan", k][0]) < 0)
            values |= {(n, k): (values[n, k] + flip) % (2 * np.pi) for n in ("aop", "pan")}
    keys = [(name, k) for k in companions for name in ELEMENTS] + [("plx", 0)]
    keys += [(name, k) for k in range(len(fit.instruments)) for name in ("gamma", "jitter")]
    keys += [("mass", k) for k in companions] + [("m0", 0), ("mtot", 0)]
    start = np.array([values[key] for key in keys if key in values]).T
    np.save(folder / "start.npy", np.random.default_rng(0).permutation(start))
    words = [python, ROOT / "benchmarks" / "orbit_peer.py", row.file, folder / "start.npy"]
    words += [row.mass, row.mass_err, row.parallax, row.parallax_err, seconds]
    words += ["--star-mass"] * (row.mass_of == "star")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(map(str, words), check=True, capture_output=True, env=environment)
    return json.loads(done.stdout)


def headline(row: pd.Series, peer_rate: float, folder: Path) -> dict:
    cold = command(row, 10_000, folder)
    warm, long = (
        sorted((command(row, ess, folder) for _ in range(3)), key=lambda r: r["cpu_seconds"])[1]
        for ess in (10_000, 300_000)
    )
    return {
        "cold": cold,
        "warm": warm,
        "long": long,
        "sampling_rate": rate(warm, long),
        "sampling_ratio": rate(warm, long) / peer_rate,
        # Credited with the 10,000 samples asked for, not the more that it gave.
        "command_ratio": 10_000 / warm["cpu_seconds"] / peer_rate,
        "cold_command_ratio": 10_000 / cold["cpu_seconds"] / peer_rate,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", type=Path, default=ROOT / "data" / "orbits" / "systems.csv")
    parser.add_argument("--peer-python", default=sys.executable, help="one that has orbitize!")
    parser.add_argument("--only", nargs="+", metavar="STEM", help="time these, and keep the rest")
    parser.add_argument("--peer-seconds", type=float, default=240, help="for each table")
    args = parser.parse_args()
    result = json.loads(RESULT.read_text()) if args.only and RESULT.exists() else {"tables": {}}
    result["machine"] = machine()
    for _, row in pd.read_csv(args.systems).iterrows():
        row.file, name = args.systems.parent / row.file, Path(row.file).stem
        if name not in (args.only or [name]) or (row.mass_of != "system" and name not in JOINT):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            fit, _ = function(row, 10_000, folder)  # compiles
            most = 60_000 if name in JOINT else 300_000
            short, long = (function(row, ess, folder)[1] for ess in (10_000, most))
            seconds = args.peer_seconds
            peers = peer(args.peer_python, row, fit, seconds, folder)
            ours = rate(short, long)
            ratios = {f"{kind}_ratio": ours / figures["rate"] for kind, figures in peers.items()}
            result["tables"][name] = {"fit": short, "rate": ours, **peers, **ratios}
            if name == HEADLINE:
                result["headline"] = headline(row, peers["mcmc"]["rate"], folder)
                print(result["headline"])
        print(name, result["tables"][name], flush=True)
        write_json(result, RESULT)


if __name__ == "__main__":
    main()
