"""Simulation-based calibration: the truth's rank in an exact posterior is uniform."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.orbit_simulations import KINDS
from exo_lib.orbits import fit_orbit
from exo_lib.output import write_json

RESULTS = Path(__file__).parent / "results"


def fit_one(kind: str, seed: int) -> dict:
    table, model, truth = KINDS[kind](np.random.default_rng([1, seed]))
    began = time.process_time()
    fit = fit_orbit(table, ess=2000, seed=seed, **model)
    ranks = {}
    for name, value in truth.items():
        below = np.atleast_1d(np.mean(fit.result.draws[name] < np.array(value), axis=(0, 1)))
        labels = [f"{name}.{k + 1}" for k in range(len(below))] if len(below) > 1 else [name]
        ranks |= dict(zip(labels, below.round(4), strict=True))
    return {"converged": fit.converged, "cpu_seconds": time.process_time() - began, "ranks": ranks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("systems", type=int)
    args = parser.parse_args()
    fits = []
    for seed in range(args.systems):
        fits.append(fit_one(args.kind, seed))
        print(seed, fits[-1]["converged"], f"{fits[-1]['cpu_seconds']:.1f} s", flush=True)
    ranks = {name: [fit["ranks"][name] for fit in fits] for name in fits[0]["ranks"]}
    seconds = [fit["cpu_seconds"] for fit in fits]
    result = {
        "systems": len(fits),
        "converged": sum(fit["converged"] for fit in fits),
        "median_cpu_seconds": np.median(seconds),
        "slowest_cpu_seconds": max(seconds),
        "p_values": {name: stats.kstest(each, "uniform").pvalue for name, each in ranks.items()},
    }
    print(result)
    write_json(result | {"ranks": ranks}, RESULTS / f"orbit_calibration_{args.kind}.json")


if __name__ == "__main__":
    main()
